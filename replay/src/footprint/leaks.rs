//! Tells a leak from memory that a runtime takes once, and from a cache.
//!
//! A leak is either much memory that a call no longer returns, or an amount that grows by the same
//! step round after round while the program's own objects do not.

use std::collections::{BTreeMap, HashMap, HashSet};

use hiptape_api::model::{self, Abi, Effect, HandleKind, Life, Type};
use hiptape_trace::{Call, Tape, Value};

use super::Step;
use super::excess::{self, Change, Excess, Origin};
use crate::finding::{Contrast, EXIT, FindingKind, Leak, Resource, count};
use crate::recorded::walk;

/// Withheld memory is a leak from this much on. ROCr's own cache has blocks of 2 MiB.
const WITHHELD_BYTES: i64 = 8 << 20;
/// More than a runtime takes to start, which it may do in a call that fails.
const LARGE_BYTES: i64 = 32 << 20;
/// Growth is a leak from this many rounds on. Runtimes keep up to four hardware queues.
const ROUNDS: usize = 5;
/// The same for steps of [`LARGE_BYTES`] or more.
const LARGE_ROUNDS: usize = 3;
/// No cache fills for this many rounds. With fewer, the growth must last as long as the calls do.
const MANY_ROUNDS: usize = 16;
/// A smaller difference in the memory held at the end is not worth a notice.
const NOTICE_BYTES: i64 = 4 << 20;

/// What each of two replays seems to leak against the other, before anybody has asked the runtime
/// for its caches. Only the calls that `counts` accepts are looked at.
pub(crate) fn suspects(
    tape: &Tape,
    steps: [&[Step]; 2],
    counts: &dyn Fn(u64) -> bool,
) -> Vec<Contrast> {
    let mut found = Vec::new();
    for (position, resource) in Resource::ALL.into_iter().enumerate() {
        for side in [1, 0] {
            let changes = excess::changes([steps[1 - side], steps[side]], position, counts);
            let mut by_function = BTreeMap::<_, Vec<_>>::new();
            for excess in excess::follow(&changes).into_iter().filter(|it| it.call != Step::RECLAIM)
            {
                by_function.entry(excess.function).or_default().push(excess);
            }
            for (function, all) in by_function {
                let suspect = Suspect { resource, function, changes: &changes, all: &all };
                let owners = |steps: &[&Excess]| Owners::of(tape, function, steps, counts);
                let leak = suspect.at_once().or_else(|| suspect.by_rounds(owners));
                found.extend(leak.map(|leak| contrast(Leak { side, ..leak }, function)));
            }
        }
    }
    found.sort_by_key(|it| it.call);
    found
}

/// A notice for each kind of memory of which two replays hold other amounts in the end.
pub(crate) fn held_at_the_end(steps: [&[Step]; 2], calls: u64) -> impl Iterator<Item = Contrast> {
    Resource::ALL.into_iter().enumerate().filter_map(move |(position, resource)| {
        let held = steps.map(|steps| steps.iter().map(|it| it.change[position]).sum::<i64>());
        let values = held.map(|held| resource.amount(held.max(0) as u64));
        ((held[0] - held[1]).abs() >= NOTICE_BYTES)
            .then(|| Contrast::new(FindingKind::Memory, calls, EXIT, resource.name(), values))
    })
}

fn contrast(leak: Leak, function: usize) -> Contrast {
    let mut text = leak.resource.amount(leak.amount);
    if leak.calls.len() > 1 {
        text += &format!(" in {}", count(leak.calls.len() as u64, "call"));
    }
    text.extend(leak.until.map(|call| format!(", until call {call}")));
    let mut values = ["none".to_owned(), text];
    values.rotate_left(1 - leak.side);
    let (call, name) =
        (leak.calls[leak.calls.len() - 1], model::functions(Abi::LATEST)[function].name);
    let plain = Contrast::new(FindingKind::Leak, call, name, leak.resource.name(), values);
    Contrast { leak: Some(leak), ..plain }
}

/// The excesses of one resource at the calls of one function.
struct Suspect<'a> {
    resource: Resource,
    function: usize,
    changes: &'a [Change],
    all: &'a [Excess],
}

impl Suspect<'_> {
    /// Much memory that stays held to the end, or while the program asks for more.
    fn at_once(&self) -> Option<Leak> {
        // A stream's queue and buffers are kept for the next stream.
        let mut parameters = model::functions(Abi::LATEST)[self.function].params.fields.iter();
        let ends_stream =
            parameters.any(|it| matches!(it.ty, Type::Handle(HandleKind::Stream, Life::Destroy)));
        let is_cache = self.all.iter().any(|it| 2 * it.reused > it.amount);
        if ends_stream || self.resource == Resource::Descriptors {
            return None;
        }
        let is_lost = |it: &&Excess| match it.origin {
            Origin::Taken => false,
            Origin::TakenByFailure => it.amount >= LARGE_BYTES,
            Origin::Withheld => !is_cache,
        };
        let lost = || self.all.iter().filter(is_lost);
        let lasting: Vec<_> = lost().filter(|it| 2 * it.left > it.amount).collect();
        let amount = lasting.iter().map(|it| it.left).sum();
        if amount >= WITHHELD_BYTES {
            return Some(self.leak(&lasting, amount, 0));
        }
        let was_felt =
            |it: &&Excess| it.demands[1] > it.demands[0] && it.ended != Some(Step::RECLAIM);
        let last = lost().filter(was_felt).max_by_key(|it| it.amount)?;
        let beside =
            |it: &&Excess| it.call <= last.call && it.ended.is_some_and(|end| end > last.call);
        let passing: Vec<_> = lost().filter(was_felt).filter(beside).collect();
        let amount = passing.iter().map(|it| it.amount).sum();
        (amount >= WITHHELD_BYTES)
            .then(|| Leak { until: last.ended, ..self.leak(&passing, amount, 0) })
    }

    /// The same amount, left behind in round after round.
    fn by_rounds(&self, owners: impl Fn(&[&Excess]) -> Owners) -> Option<Leak> {
        let mut by_size = BTreeMap::<_, Vec<&Excess>>::new();
        for excess in self.all.iter().filter(|it| 2 * it.left > it.amount) {
            by_size.entry(excess.amount).or_default().push(excess);
        }
        let (size, mut steps) = by_size.into_iter().max_by_key(|(_, steps)| steps.len())?;
        let are_enough = |steps: &[&Excess]| {
            // What is returned in a row, with nothing taken in between, is one round.
            let rounds = steps.chunk_by(|a, b| a.demands[0] == b.demands[0]).count();
            rounds >= if size >= LARGE_BYTES { LARGE_ROUNDS } else { ROUNDS }
        };
        if !are_enough(&steps) {
            return None;
        }
        let owners = owners(&steps);
        steps.retain(|it| it.origin != Origin::Taken || !owners.alive.contains(&it.call));
        let (first, last) = (steps.first()?.call, steps.last()?.call);
        let amount: i64 = steps.iter().map(|it| it.left).sum();
        let since = self.changes.iter().filter(|it| it.call >= first);
        let growth: i64 = since.map(|it| it.amounts[1] - it.amounts[0]).sum();
        let ordinal = |call: u64| owners.calls.partition_point(|&it| it <= call);
        let pauses = steps.windows(2).map(|pair| ordinal(pair[1].call) - ordinal(pair[0].call));
        let goes_on = owners.calls.len() - ordinal(last) <= 2 * pauses.max()?;
        let is_leak =
            are_enough(&steps) && 2 * growth >= amount && (goes_on || steps.len() >= MANY_ROUNDS);
        let ends = steps.iter().filter_map(|it| owners.ended.get(&it.call));
        is_leak.then(|| self.leak(&steps, amount, ends.max().copied().unwrap_or(0)))
    }

    /// The leak that these excesses make, which are not none. It is not evident before `earliest`.
    fn leak(&self, excesses: &[&Excess], amount: i64, earliest: u64) -> Leak {
        let calls: Vec<_> = excesses.iter().map(|it| it.call).collect();
        let evident_at = earliest.max(calls[calls.len() - 1]);
        let own = || {
            self.changes.iter().filter(|it| it.function == self.function && it.call <= evident_at)
        };
        let totals = [0, 1].map(|side| own().map(|it| it.amounts[side]).sum());
        Leak {
            resource: self.resource,
            amount: amount as u64,
            calls,
            until: None,
            evident_at,
            totals,
            side: 1,
        }
    }
}

/// The objects for whose sake some calls may have taken memory: those that they made, and those
/// that they were the first of their function to use.
#[derive(Default)]
struct Owners {
    /// The calls that have such an object which the program never destroys.
    alive: HashSet<u64>,
    /// For the others, the call that destroys the last.
    ended: HashMap<u64, u64>,
    /// All calls of the function.
    calls: Vec<u64>,
}

impl Owners {
    fn of(tape: &Tape, function: usize, steps: &[&Excess], counts: &dyn Fn(u64) -> bool) -> Owners {
        let steps: HashSet<_> = steps.iter().map(|it| it.call).collect();
        let mut owners = Owners::default();
        // The call of the function that first met each live object.
        let mut met = HashMap::new();
        for call in tape.calls().filter(|call| counts(call.index)) {
            let Some(model) = call.model(tape.abi()) else { continue };
            if model.index == function {
                owners.calls.push(call.index);
                for object in objects(&call, model.effects) {
                    met.entry(object).or_insert(call.index);
                }
            }
            let mut end = |object| {
                let owned = met.remove(&object).filter(|owner| steps.contains(owner));
                owners.ended.extend(owned.map(|owner| (owner, call.index)));
            };
            walk(&call.args, |value| {
                if let Value::Handle { life: Life::Destroy, value, .. } = *value {
                    end(value);
                }
            });
            for effect in model.effects {
                if let Effect::Frees(address) = effect {
                    call.load(address, 0).into_iter().for_each(&mut end);
                }
            }
        }
        owners.alive.extend(met.into_values().filter(|owner| steps.contains(owner)));
        owners
    }
}

/// The handles that a call takes or returns, and the memory that it allocates.
fn objects(call: &Call, effects: &[Effect]) -> Vec<u64> {
    let mut objects = Vec::new();
    for fields in [&call.args, &call.outputs] {
        walk(fields, |value| {
            if let Value::Handle { value: value @ 1.., .. } = *value {
                objects.push(value);
            }
        });
    }
    objects.extend(effects.iter().filter_map(|effect| match effect {
        Effect::Allocates { address, .. } => call.load(address, 0),
        _ => None,
    }));
    objects
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: i64 = 1 << 20;

    /// The amount that the second replay seems to leak in `hipFree`, from each call's function and the
    /// MiB that it takes in both replays.
    fn leaked(calls: &[(&str, i64, i64)]) -> Option<i64> {
        let index = |name| model::function(Abi::LATEST, name).unwrap().index;
        let steps = [0, 1].map(|side| {
            let step = |(call, &(name, first, second))| Step {
                call,
                function: index(name),
                has_failed: false,
                change: [[first, second][side] * MIB, 0, 0],
            };
            let is_kept = |it: &Step| it.change[0] != 0 || it.function == index("hipMemGetInfo");
            (0..).zip(calls).map(step).filter(is_kept).collect::<Vec<_>>()
        });
        let changes = excess::changes([&steps[0], &steps[1]], 0, &|_| true);
        let (function, mut all) = (index("hipFree"), excess::follow(&changes));
        all.retain(|it| it.function == function);
        let suspect =
            Suspect { resource: Resource::DeviceMemory, function, changes: &changes, all: &all };
        let frees =
            (0..).zip(calls).filter(|(_, call)| call.0 == "hipFree").map(|(index, _)| index);
        let owners = |_: &[&Excess]| Owners { calls: frees.clone().collect(), ..Owners::default() };
        suspect.at_once().or_else(|| suspect.by_rounds(owners)).map(|leak| leak.amount as i64 / MIB)
    }

    const TAKE: (&str, i64, i64) = ("hipMalloc", 64, 64);
    const WITHHOLD: (&str, i64, i64) = ("hipFree", -64, 0);

    #[test]
    fn memory_that_is_not_returned_is_a_leak_whatever_the_runtimes_take_to_start() {
        for start in [("hipInit", 100, 2), ("hipInit", 2, 100)] {
            assert_eq!(leaked(&[start, TAKE, WITHHOLD, TAKE, WITHHOLD]), Some(128));
        }
    }

    #[test]
    fn memory_that_serves_the_next_allocation_is_a_cache() {
        assert_eq!(leaked(&[TAKE, WITHHOLD, ("hipMalloc", 64, 0), WITHHOLD]), None);
    }

    #[test]
    fn a_little_in_each_round_is_a_leak_unless_it_stops() {
        let (leaking, even) =
            ([("hipMalloc", 1, 1), ("hipFree", -1, 0)], [("hipMalloc", 1, 1), ("hipFree", -1, -1)]);
        assert_eq!(leaked(&leaking.repeat(4)), None);
        assert_eq!(leaked(&leaking.repeat(6)), Some(6));
        assert_eq!(leaked(&[leaking.repeat(6), even.repeat(6)].concat()), None);
    }

    #[test]
    fn an_object_that_is_smaller_returns_less() {
        assert_eq!(leaked(&[("hipMalloc", 96, 64), ("hipFree", -96, -64)]), None);
    }

    #[test]
    fn a_late_return_counts_only_if_the_program_could_feel_it() {
        let late = ("hipMemAddressFree", 0, -64);
        assert_eq!(leaked(&[TAKE, WITHHOLD, late]), None);
        assert_eq!(leaked(&[TAKE, WITHHOLD, ("hipMemGetInfo", 0, 0), late]), Some(64));
        assert_eq!(leaked(&[TAKE, WITHHOLD, ("hipMalloc", 4, 4), late]), Some(64));
    }
}
