//! One difference between two versions: where it is, what kind it is, and which way it moves.

use std::collections::BTreeSet;

use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices, group_diff_ops};

use crate::text::{self, Call, Section};

/// The unchanged lines that are shown on each side of a changed one.
const CONTEXT: usize = 3;

/// What sort of change it is, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// It now crashes, hangs or makes the GPU fault.
    Crash,
    /// Its outcome now varies from run to run.
    Undefined,
    /// A call gives another result.
    Result,
    /// The results are the same, but not the outputs or the effects.
    Output,
    /// It no longer crashes, hangs, faults or varies.
    Fixed,
}

/// Which way a change moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// The new behaviour is closer to CUDA's.
    Toward,
    /// The old behaviour was closer to CUDA's.
    Away,
    /// Both are as far from CUDA's.
    Neither,
}

/// A line of the two versions, side by side. A side is missing where only the other has the line,
/// and both are where lines were left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Row {
    /// The line in the first version.
    pub before: Option<String>,
    /// The line in the second version.
    pub after: Option<String>,
}

/// A case, or a section of one, that behaves differently on two versions.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The function that the case is about, else that of the first call that differs.
    pub function: String,
    /// The case, as in `event::record_null_event`.
    pub case: String,
    /// The label of the section, if the case has several.
    pub section: Option<String>,
    /// What sort of change it is.
    pub kind: Kind,
    /// The change in a few words, as in `hipSuccess -> hipErrorInvalidValue`.
    pub summary: String,
    /// Which way it moves, if the case ran on CUDA.
    pub cuda: Option<Direction>,
    /// The lines that differ, among their neighbours.
    pub rows: Vec<Row>,
    /// The first version's lines, up to the first that differs or, if later, the function's first.
    #[serde(skip)]
    pub(crate) lead_up: Vec<String>,
}

/// The two sides of a section, and CUDA's.
pub(crate) struct Sides<'a> {
    pub(crate) before: &'a Section<'a>,
    pub(crate) after: &'a Section<'a>,
    pub(crate) cuda: Option<&'a Section<'a>>,
}

impl Change {
    /// Describes two sections that differ.
    pub(crate) fn new(case: &str, subject: Option<&str>, sides: &Sides) -> Change {
        let Sides { before, after, cuda } = *sides;
        let common = before.lines.iter().zip(&after.lines).take_while(|(a, b)| a == b).count();
        let known = if before.is_undefined() { after } else { before };
        let open_ended = before.is_undefined() || after.is_undefined();

        let first =
            [before, after].into_iter().find_map(|side| Call::parse(side.lines.get(common)?));
        let first = first.filter(|_| !open_ended).or_else(|| telling_call(&known.lines));
        let function = subject.or(first.map(|call| call.function)).unwrap_or(case);
        let is_subject =
            |line: &&str| Call::parse(line).is_some_and(|call| call.function == function);
        let last = common.max(known.lines.iter().position(is_subject).unwrap_or(0));
        let lead_up = known.lines.iter().take(if open_ended { usize::MAX } else { last + 1 });
        let (kind, summary) = classify(function, before, after, common);
        Change {
            function: function.to_owned(),
            case: case.to_owned(),
            section: (!before.label.is_empty()).then(|| before.label.to_owned()),
            kind,
            summary,
            cuda: cuda.map(|cuda| direction(before, after, cuda)),
            rows: rows(&before.lines, &after.lines),
            lead_up: lead_up.map(|&line| line.to_owned()).collect(),
        }
    }

    /// The case and the section, as people read them.
    pub fn place(&self) -> String {
        match &self.section {
            Some(section) => format!("{}, {section}", self.case),
            None => self.case.clone(),
        }
    }
}

/// The call that says most about some lines when none of them can be blamed: the first that goes
/// wrong, else the last that does not clean up.
fn telling_call<'a>(lines: &[&'a str]) -> Option<Call<'a>> {
    let calls = text::calls(lines);
    let cleans_up =
        |call: &Call| ["Free", "Destroy", "Unload"].iter().any(|end| call.function.contains(end));
    let wrong = calls.iter().find(|call| call.failed() || !call.returned());
    wrong.or_else(|| calls.iter().rfind(|call| !cleans_up(call))).or(calls.last()).copied()
}

fn classify(function: &str, before: &Section, after: &Section, common: usize) -> (Kind, String) {
    let (old, new) = (text::calls(&before.lines), text::calls(&after.lines));
    let result = old.iter().zip(&new).take_while(|(old, new)| old.function == new.function);
    let result = result.into_iter().find(|(old, new)| old.result != new.result);
    match (before.fatality(), after.fatality(), result) {
        _ if after.is_undefined() => (Kind::Undefined, "now varies from run to run".to_owned()),
        (old, Some(how), _) if old != Some(how) => (Kind::Crash, format!("now {}", present(how))),
        _ if before.is_undefined() => (Kind::Fixed, "no longer varies from run to run".to_owned()),
        (Some(how), None, _) => (Kind::Fixed, format!("no longer {}", present(how))),
        (_, _, Some((old, new))) => {
            let by = if old.function == function {
                String::new()
            } else {
                format!("{}: ", old.function)
            };
            (Kind::Result, format!("{by}{} -> {}", old.result, new.result))
        }
        _ => {
            let [old, new] = [before, after].map(|side| side.lines.get(common).copied());
            (Kind::Output, first_difference(old.unwrap_or_default(), new.unwrap_or_default()))
        }
    }
}

/// A crash or a hang in the present tense.
fn present(fatality: &str) -> String {
    fatality.replacen("crashed", "crashes", 1).replacen("hung", "hangs", 1)
}

/// The first part that each of two lines has and the other lacks, as in `count: 0 -> count: 1`.
fn first_difference(old: &str, new: &str) -> String {
    let (old, new) = (text::parts(old).collect::<Vec<_>>(), text::parts(new).collect::<Vec<_>>());
    let operations = capture_diff_slices(Algorithm::Myers, &old, &new);
    let Some(first) = operations.iter().find(|operation| operation.tag() != DiffTag::Equal) else {
        return "its values are arranged differently".to_owned();
    };
    match (old[first.old_range()].first(), new[first.new_range()].first()) {
        (Some(old), Some(new)) => format!("{old:.80} -> {new:.80}"),
        (Some(old), None) => format!("no longer {old:.80}"),
        (None, new) => format!("now {:.80}", new.unwrap_or(&"")),
    }
}

fn direction(before: &Section, after: &Section, cuda: &Section) -> Direction {
    // Results count before outputs: a line that CUDA fills differently can still agree on its result.
    let distance = |side: &Section| {
        let results = |section: &Section| -> Vec<String> {
            let calls = text::calls(&section.lines).into_iter();
            calls.map(|call| format!("{} {}", call.function, call.result)).collect()
        };
        let parts = |section: &Section| -> Vec<String> {
            section.lines.iter().flat_map(|line| text::parts(line)).map(str::to_owned).collect()
        };
        (edits(&results(side), &results(cuda)), edits(&parts(side), &parts(cuda)))
    };
    match distance(after).cmp(&distance(before)) {
        std::cmp::Ordering::Less => Direction::Toward,
        std::cmp::Ordering::Greater => Direction::Away,
        std::cmp::Ordering::Equal => Direction::Neither,
    }
}

fn edits(left: &[String], right: &[String]) -> usize {
    let operations = capture_diff_slices(Algorithm::Myers, left, right);
    let changed = operations.iter().filter(|operation| operation.tag() != DiffTag::Equal);
    changed.map(|operation| operation.old_range().len().max(operation.new_range().len())).sum()
}

fn rows(before: &[&str], after: &[&str]) -> Vec<Row> {
    let mut rows = Vec::new();
    for group in group_diff_ops(capture_diff_slices(Algorithm::Myers, before, after), CONTEXT) {
        if !rows.is_empty() {
            rows.push(Row { before: None, after: None });
        }
        for operation in group {
            let (old, new) = (&before[operation.old_range()], &after[operation.new_range()]);
            rows.extend((0..old.len().max(new.len())).map(|index| Row {
                before: old.get(index).map(|&line| line.to_owned()),
                after: new.get(index).map(|&line| line.to_owned()),
            }));
        }
    }
    rows
}

/// The distinct functions of some changes.
pub(crate) fn functions(changes: &[Change]) -> BTreeSet<&str> {
    changes.iter().map(|change| change.function.as_str()).collect()
}
