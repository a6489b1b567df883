//! What a change takes, and how like that a program's calls are.

use std::collections::BTreeSet;

use hiptape_api::model::{Property, Type};

use crate::align::align;
use crate::change::{base, is_capture_probe};
use crate::line::{self, Call};
use crate::pattern::{Argument, Outcome, Pattern, State, Tracker, Weight};
use crate::usage::Use;
use crate::{Change, Likelihood, Usage, roles, text};

/// What a program's calls say of one change.
pub(crate) struct Assessment {
    pub(crate) likelihood: Likelihood,
    /// How many functions lead up to the change in its case, and are not called by the program.
    pub(crate) unshared: usize,
    /// How often the program calls the change's function.
    pub(crate) calls: u64,
}

/// A call that shows a change.
struct Trigger<'a> {
    call: Call<'a>,
    pattern: Pattern,
    /// How it goes on each version that the program's own results are held against.
    outcomes: Vec<Outcome>,
    /// The earlier functions of the case that made or used the objects that it names.
    prelude: BTreeSet<&'a str>,
}

/// The calls of a change's function in its case.
struct Evidence<'a> {
    triggers: Vec<Trigger<'a>>,
    /// Its other calls, which go the same way on both versions.
    unchanged: Vec<Pattern>,
    /// The path of the one argument that a probe varied.
    varied: Option<&'a str>,
    /// The arguments of the function's valid call, which are therefore not odd.
    everyday: BTreeSet<Argument>,
}

/// `None` if the program never calls the change's function. `sides` says against which of the two
/// versions its results are held, and `valid` is a line with a sound call of the function.
pub(crate) fn assess(
    usage: &Usage,
    change: &Change,
    sides: [bool; 2],
    valid: Option<&str>,
) -> Option<Assessment> {
    let own = usage.functions.get(base(&change.function))?;
    let evidence = Evidence::of(change, sides, valid);
    let ranks = evidence.triggers.iter().filter_map(|trigger| {
        let likelihood = own.patterns.iter().map(|it| evidence.resemblance(trigger, it)).min()?;
        let unshared = trigger.prelude.iter().filter(|&&name| !usage.functions.contains_key(name));
        let unshared = unshared.count();
        // A variant mostly shares its code with the others, but only mostly.
        let is_same = own.symbols.iter().any(|it| text::spelling(it) == trigger.call.function);
        let best = if is_same && unshared == 0 { Likelihood::Likely } else { Likelihood::Possible };
        Some((likelihood.max(best), unshared))
    });
    let (likelihood, unshared) = ranks.min().unwrap_or_else(|| (by_enumerators(change, own), 0));
    Some(Assessment { likelihood, unshared, calls: own.calls })
}

/// For a change that shows no call, as in the footprint: if it names enumerators of the function's
/// parameters, such as a device attribute, whether the program passes one of them.
fn by_enumerators(change: &Change, own: &Use) -> Likelihood {
    let fields = roles::model(&change.function).map_or(&[][..], |it| it.params.fields);
    let is_enumerator = |word: &&str| {
        fields
            .iter()
            .any(|it| matches!(it.ty, Type::Enum { of, .. } if of.value_of(word).is_some()))
    };
    let rows = change.rows.iter().filter(|row| row.before != row.after);
    let texts = rows.flat_map(|row| [&row.before, &row.after]).chain([&change.section]).flatten();
    let words = texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let named: BTreeSet<_> = words.filter(is_enumerator).collect();
    let mut passed = own.patterns.iter().flat_map(|it| it.of_weight(Weight::Selector));
    match passed.any(|argument| named.contains(argument.shape.as_str())) {
        true => Likelihood::Likely,
        false if named.is_empty() => Likelihood::Possible,
        false => Likelihood::Unlikely,
    }
}

impl<'a> Evidence<'a> {
    fn of(change: &'a Change, sides: [bool; 2], valid: Option<&str>) -> Evidence<'a> {
        let [before, after] =
            change.lines.each_ref().map(|lines| Vec::from_iter(lines.iter().map(String::as_str)));
        let label = change.section.as_deref().unwrap_or_default();
        let reads_error =
            roles::model(&change.function).is_some_and(|it| it.has(Property::ReadsLastError));

        let (mut tracker, mut earlier) = (Tracker::default(), Vec::new());
        let (mut triggers, mut unchanged, mut suspect) = (Vec::new(), Vec::new(), None);
        let mut has_differed = false;
        for pair in align(&before, &after) {
            let lines = [pair.before.map(|at| before[at]), pair.after.map(|at| after[at])];
            let calls = lines.map(|line| line.and_then(Call::parse));
            // Where one side was not run, every line differs, and the one that goes wrong is to blame.
            let differs = match calls {
                _ if change.declared => calls.iter().flatten().any(|it| Outcome::of(it).went_wrong),
                [Some(_), None] | [None, Some(_)] => false,
                _ => pair.differs,
            };
            has_differed |= pair.differs && !change.declared;
            let Some(call) = calls[0].or(calls[1]) else { continue };
            let mut pattern = tracker.step(&call, 0);
            if base(call.function) == base(&change.function) {
                // A probe leaves the calls that set it up out of its section, and its label tells of them.
                pattern.state.in_capture |= is_capture_probe(label);
                pattern.state.after_failure &= reads_error;
                pattern.state.after_not_ready &= reads_error && !pattern.state.after_failure;
                let held = calls.iter().zip(sides).filter(|&(_, is_held)| is_held);
                let outcomes =
                    held.filter_map(|(call, _)| call.as_ref().map(Outcome::of)).collect();
                let trigger =
                    Trigger { call, pattern, outcomes, prelude: prelude(&call, &earlier) };
                if differs {
                    triggers.push(trigger);
                } else {
                    unchanged.extend((!pair.differs).then(|| trigger.pattern.clone()));
                    suspect =
                        if has_differed && suspect.is_some() { suspect } else { Some(trigger) };
                }
            }
            earlier.push(call);
        }
        // If only its effects differ, the function's last call before they show is the one.
        if triggers.is_empty() {
            triggers.extend(suspect);
            unchanged.clear();
        }
        let valid = valid.and_then(Call::parse).map(|call| Tracker::default().step(&call, 0));
        let varied =
            label.split_once(' ').filter(|_| !is_capture_probe(label)).map(|(path, _)| path);
        Evidence {
            varied: varied
                .filter(|path| triggers.iter().any(|it| it.pattern.shapes(path).count() > 0)),
            triggers,
            unchanged,
            everyday: valid.map(|valid| valid.arguments).unwrap_or_default(),
        }
    }

    fn resemblance(&self, trigger: &Trigger, own: &Pattern) -> Likelihood {
        let wanted = &trigger.pattern;
        let is_needed = |argument: &&Argument| match self.varied {
            Some(path) => argument.path == path,
            None => argument.weight == Weight::Odd && !self.everyday.contains(argument),
        };
        let needed: Vec<_> = wanted.arguments.iter().filter(is_needed).collect();
        let is_special = !needed.is_empty() || wanted.state != State::default();
        let selects_as =
            |other: &Pattern| own.of_weight(Weight::Selector).eq(other.of_weight(Weight::Selector));
        let outcomes = &trigger.outcomes;

        let is_ruled_out = !own.state.includes(wanted.state)
            || !needed.iter().all(|it| own.shapes(&it.path).any(|shape| shape == it.shape))
            || !own.outcome.went_wrong
                && !outcomes.is_empty()
                && outcomes.iter().all(|it| it.went_wrong)
            || !selects_as(wanted) && self.unchanged.iter().any(selects_as);
        // A zero that the valid call has too stands for any sound value.
        let counts = |it: &&Argument| {
            let is_free = |sound: &Argument| sound.path == it.path && sound.weight == Weight::Odd;
            it.weight != Weight::Incidental && !self.everyday.iter().any(is_free)
        };
        let is_alike =
            own.arguments.iter().filter(counts).eq(wanted.arguments.iter().filter(counts));
        if is_ruled_out {
            Likelihood::Unlikely
        } else if (is_special || is_alike)
            && (outcomes.is_empty() || outcomes.contains(&own.outcome))
        {
            Likelihood::Likely
        } else {
            Likelihood::Possible
        }
    }
}

/// The functions among `earlier` that have an object in common with a call, but for those that only set up.
fn prelude<'a>(call: &Call, earlier: &[Call<'a>]) -> BTreeSet<&'a str> {
    fn objects(list: &str) -> impl Iterator<Item = &str> {
        let words = list.split(|c: char| !c.is_ascii_alphanumeric() && !"#_".contains(c));
        words.filter(|word| word.contains('#'))
    }
    let named: BTreeSet<_> =
        line::members(call.arguments).flat_map(|(_, it)| objects(it)).collect();
    let shares =
        |it: &&Call| objects(it.arguments).chain(objects(it.outputs)).any(|it| named.contains(it));
    let functions = earlier.iter().filter(shares).map(|call| base(call.function));
    functions.filter(|name| !roles::sets_up(name)).collect()
}
