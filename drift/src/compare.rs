//! Finds the changes between two versions of a section.

use std::collections::{BTreeMap, BTreeSet};

use similar::DiffTag;

use crate::align::{Pair, align, distance, operations};
use crate::line::{self, Call};
use crate::text::{self, Section};
use crate::{Category, Change, CudaAnswer, Direction, Row, roles};

/// The unchanged lines that are shown on each side of a changed one.
const CONTEXT: usize = 3;

/// What a section is compared in the light of.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) case: &'a str,
    /// The function that the case says it is about.
    pub(crate) subject: Option<&'a str>,
    /// Whether it is a user's program, which is about every function that it calls.
    pub(crate) is_program: bool,
    /// The section on CUDA, or why there is none. `None` if CUDA has no say.
    pub(crate) cuda: Option<Result<&'a Section<'a>, &'a str>>,
}

/// Two versions of a section, line against line.
struct Comparison<'a> {
    context: Context<'a>,
    before: &'a Section<'a>,
    after: &'a Section<'a>,
    pairs: Vec<Pair>,
}

/// The changes between two versions of a section: mostly one, and none if they mean the same.
pub(crate) fn changes(context: Context, before: &Section, after: &Section) -> Vec<Change> {
    if before == after || before.is_undefined() && after.is_undefined() {
        return Vec::new();
    }
    let comparison =
        Comparison { context, before, after, pairs: align(&before.lines, &after.lines) };
    let mut changes = match context.is_program {
        true => comparison.of_each_function(),
        false => comparison.of_behaviour(),
    };
    changes.extend(comparison.of_layouts());
    changes
}

impl<'a> Comparison<'a> {
    fn lines(&self, pair: &Pair) -> [Option<&'a str>; 2] {
        [pair.before.map(|at| self.before.lines[at]), pair.after.map(|at| self.after.lines[at])]
    }

    /// The calls that both versions make, in order.
    fn calls(&self) -> impl Iterator<Item = (&Pair, Call<'a>, Call<'a>)> {
        self.pairs.iter().filter_map(|pair| {
            let [old, new] = self.lines(pair);
            Some((pair, Call::parse(old?)?, Call::parse(new?)?))
        })
    }

    fn is_declared(&self) -> bool {
        self.before.is_undefined() || self.after.is_undefined()
    }

    fn of_behaviour(&self) -> Vec<Change> {
        let Some(first) = self.pairs.iter().find(|pair| pair.differs) else { return Vec::new() };
        let known = if self.before.is_undefined() { self.after } else { self.before };
        let call = self.lines(first).into_iter().find_map(|line| Call::parse(line?));
        let call = call.filter(|_| !self.is_declared()).or_else(|| telling_call(&known.lines));
        let function = self.context.subject.or(call.map(|it| it.function));
        let function = function.unwrap_or(self.context.case);

        // A result that differs before the case's own function is called is not that function's doing.
        let start = self.calls().position(|(_, old, _)| old.function == function).unwrap_or(0);
        let has_own_result =
            self.calls().any(|(_, old, new)| old.function == function && other_result(&old, &new));
        let start = if has_own_result { start } else { 0 };
        let mut earlier: Vec<Change> = Vec::new();
        for (_, old, new) in self.calls().take(start) {
            if other_result(&old, &new) && earlier.iter().all(|it| it.function != old.function) {
                let summary = format!("{} -> {}", old.result, new.result);
                earlier.push(self.change(old.function, Category::Result, summary, &self.pairs));
            }
        }
        let (category, summary) = self.classify(function, start, first);
        earlier.push(self.change(function, category, summary, &self.pairs));
        earlier
    }

    /// A change for each function with a call that goes differently, and one for a crash.
    fn of_each_function(&self) -> Vec<Change> {
        let mut by_function = BTreeMap::<_, Vec<_>>::new();
        for (pair, old, new) in self.calls() {
            if pair.differs && old.returned() && new.returned() {
                by_function.entry(old.function).or_default().push((pair, old, new));
            }
        }
        let mut changes = Vec::from_iter(by_function.into_iter().map(|(function, calls)| {
            let (category, summary) =
                match calls.iter().find(|(_, old, new)| other_result(old, new)) {
                    Some((_, old, new)) => {
                        (Category::Result, format!("{} -> {}", old.result, new.result))
                    }
                    None => (Category::Output, first_difference(self.lines(calls[0].0))),
                };
            let own: BTreeSet<_> = calls.iter().map(|(pair, ..)| pair.before).collect();
            let shown =
                self.pairs.iter().filter(|pair| !pair.differs || own.contains(&pair.before));
            self.change(function, category, summary, &Vec::from_iter(shown.copied()))
        }));
        if changes.is_empty() || self.before.fatality() != self.after.fatality() {
            let lines = self.after.lines.iter().chain(&self.before.lines);
            let unfinished =
                lines.filter_map(|line| Call::parse(line)).find(|call| !call.returned());
            changes.extend(self.of_behaviour().pop().map(|change| Change {
                function: unfinished.map_or(change.function, |call| call.function.to_owned()),
                ..change
            }));
        }
        changes
    }

    fn classify(&self, function: &str, start: usize, first: &Pair) -> (Category, String) {
        let result = self.calls().skip(start).find(|(_, old, new)| other_result(old, new));
        match (self.before.fatality(), self.after.fatality(), result) {
            _ if self.after.is_undefined() => {
                (Category::NowVaries, "now varies from run to run".to_owned())
            }
            (None, Some(how), _) => (Category::NewCrash, format!("now {}", present(how))),
            (Some(old), Some(how), _) if old != how => {
                (Category::OtherCrash, format!("now {}, where it {old}", present(how)))
            }
            _ if self.before.is_undefined() => {
                (Category::StoppedVarying, "no longer varies from run to run".to_owned())
            }
            (Some(how), None, _) => (Category::FixedCrash, format!("no longer {}", present(how))),
            (_, _, Some((_, old, new))) => {
                let by = (old.function != function).then(|| format!("{}: ", old.function));
                let by = by.unwrap_or_default();
                (Category::Result, format!("{by}{} -> {}", old.result, new.result))
            }
            _ => (Category::Output, first_difference(self.with_successor(first))),
        }
    }

    /// The lines of the first pair that differs. A remark that has gone is given the one that took
    /// its place, though the two have no words in common.
    fn with_successor(&self, first: &Pair) -> [Option<&'a str>; 2] {
        let next = self.pairs.iter().skip_while(|pair| !pair.differs).nth(1);
        match (self.lines(first), next.map(|pair| self.lines(pair))) {
            ([Some(old), None], Some([None, Some(new)]))
                if [old, new].iter().all(|line| line.starts_with('#')) =>
            {
                [Some(old), Some(new)]
            }
            (lines, _) => lines,
        }
    }

    /// A change for each struct whose members have the same values in another order.
    fn of_layouts(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for (pair, old, new) in self.calls().filter(|(_, old, new)| old != new) {
            for ((name, was), (_, is)) in old.members().zip(new.members()) {
                if was != is && line::sorted(was) == line::sorted(is) {
                    let summary = format!("the struct {name} has another layout");
                    let shown = [Pair { differs: true, ..*pair }];
                    let change = self.change(old.function, Category::Layout, summary, &shown);
                    changes.push(Change { cuda: None, on_cuda: None, ..change });
                }
            }
        }
        changes
    }

    fn change(&self, function: &str, category: Category, summary: String, of: &[Pair]) -> Change {
        let shown = with_context(of);
        let row = |pair: &Option<Pair>| {
            let [old, new] = pair.map_or([None; 2], |pair| self.lines(&pair));
            let old = if pair.is_some_and(|pair| pair.differs) { old } else { new };
            Row { before: old.map(str::to_owned), after: new.map(str::to_owned) }
        };
        let cuda = self.context.cuda;
        Change {
            function: function.to_owned(),
            case: self.context.case.to_owned(),
            section: (!self.before.label.is_empty()).then(|| self.before.label.to_owned()),
            kind: category.kind(),
            category,
            declared: self.is_declared(),
            summary,
            cuda: cuda
                .and_then(Result::ok)
                .filter(|_| !self.is_declared())
                .map(|it| self.direction(it)),
            on_cuda: cuda.map(|cuda| match cuda {
                Ok(cuda) => CudaAnswer::Lines(self.counterparts(cuda, &shown)),
                Err(why) => CudaAnswer::DidNotRun(why.to_owned()),
            }),
            amd: None,
            rows: shown.iter().map(row).collect(),
            lines: [self.before, self.after]
                .map(|side| side.lines.iter().map(|&line| line.to_owned()).collect()),
        }
    }

    fn direction(&self, cuda: &Section) -> Direction {
        // Results count before outputs: a line that CUDA fills differently can still agree on its result.
        fn results<'a>(section: &Section<'a>) -> Vec<(&'a str, &'a str)> {
            text::calls(&section.lines).iter().map(|call| (call.function, call.result)).collect()
        }
        fn parts<'a>(section: &Section<'a>) -> Vec<&'a str> {
            section.lines.iter().flat_map(|it| line::parts(it)).collect()
        }
        let gap =
            |side| (distance(&results(side), &results(cuda)), distance(&parts(side), &parts(cuda)));
        match gap(self.after).cmp(&gap(self.before)) {
            std::cmp::Ordering::Less => Direction::Toward,
            std::cmp::Ordering::Greater => Direction::Away,
            std::cmp::Ordering::Equal => Direction::Neither,
        }
    }

    /// For each row, the line of a third version that stands for it.
    fn counterparts(&self, third: &Section, rows: &[Option<Pair>]) -> Vec<Option<String>> {
        let [of_before, of_after] = [self.before, self.after].map(|side| {
            let pairs = align(&side.lines, &third.lines).into_iter();
            Vec::from_iter(pairs.filter(|pair| pair.before.is_some()).map(|pair| pair.after))
        });
        let line = |row: &Option<Pair>| {
            let Pair { before, after, .. } = (*row)?;
            let at = after.and_then(|at| of_after[at]).or_else(|| of_before[before?])?;
            Some(third.lines[at].to_owned())
        };
        rows.iter().map(line).collect()
    }
}

fn other_result(old: &Call, new: &Call) -> bool {
    old.result != new.result && line::sorted(old.result) != line::sorted(new.result)
}

/// The pairs that differ and their neighbours, with `None` where others are left out between them.
fn with_context(pairs: &[Pair]) -> Vec<Option<Pair>> {
    let (mut shown, mut last) = (Vec::new(), None);
    for (at, pair) in pairs.iter().enumerate() {
        if pairs[at.saturating_sub(CONTEXT)..]
            .iter()
            .take(at.min(CONTEXT) + 1 + CONTEXT)
            .any(|it| it.differs)
        {
            shown.extend(last.is_some_and(|last| last + 1 < at).then_some(None));
            shown.push(Some(*pair));
            last = Some(at);
        }
    }
    shown
}

/// The call that says most about some lines when none of them can be blamed: the first that goes
/// wrong, else the last that does not clean up.
fn telling_call<'a>(lines: &[&'a str]) -> Option<Call<'a>> {
    let calls = text::calls(lines);
    let wrong = calls.iter().find(|call| call.failed() || !call.returned());
    let last = || calls.iter().rfind(|call| !roles::cleans_up(call.function));
    wrong.or_else(last).or(calls.last()).copied()
}

/// A crash or a hang in the present tense.
fn present(fatality: &str) -> String {
    fatality.replacen("crashed", "crashes", 1).replacen("hung", "hangs", 1)
}

/// The first part that each of two lines has and the other lacks, as in `count: 0 -> count: 1`.
fn first_difference(lines: [Option<&str>; 2]) -> String {
    match lines.map(|line| line.and_then(Call::parse)) {
        [Some(call), None] => return format!("no longer calls {}", call.function),
        [None, Some(call)] => return format!("now calls {}", call.function),
        _ => {}
    }
    let [old, new] = lines.map(|it| it.map(line::parts).unwrap_or_default());
    let Some(first) = operations(&old, &new).into_iter().find(|it| it.tag() != DiffTag::Equal)
    else {
        return "its values are arranged differently".to_owned();
    };
    match (old[first.old_range()].first(), new[first.new_range()].first()) {
        (Some(old), Some(new)) => format!("{old:.80} -> {new:.80}"),
        (Some(old), None) => format!("no longer {old:.80}"),
        (None, new) => format!("now {:.80}", new.unwrap_or(&"")),
    }
}
