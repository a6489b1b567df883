//! Which line of one version stands for which line of another.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use crate::line::{self, Call};

/// After this long a comparison settles for a coarser answer. The suite's cases take microseconds.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// A line of each version, by its position. One is missing where only the other version has the line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pair {
    pub(crate) before: Option<usize>,
    pub(crate) after: Option<usize>,
    /// Whether the two say different things.
    pub(crate) differs: bool,
}

/// The steps that turn one list into another.
pub(crate) fn operations<T: Ord + std::hash::Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Instant::now().checked_add(PATIENCE))
}

/// All the lines of both, in order. Lines that differ are paired if they are about the same thing.
pub(crate) fn align(before: &[&str], after: &[&str]) -> Vec<Pair> {
    let [old, new] =
        [before, after].map(|lines| Vec::from_iter(lines.iter().map(|it| line::canonical(it))));
    let mut pairs = Vec::new();
    for operation in operations(&old, &new) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        let (old_start, new_start) = (old_range.start, new_range.start);
        let [old, new] = [&before[old_range], &after[new_range]]
            .map(|lines| Vec::from_iter(lines.iter().map(|it| topic(it))));
        for inner in operations(&old, &new) {
            let old = inner.old_range().map(|at| Some(old_start + at));
            let new = inner.new_range().map(|at| Some(new_start + at));
            let pair = |(before, after)| Pair { before, after, differs: tag != DiffTag::Equal };
            match inner.tag() {
                DiffTag::Equal => pairs.extend(old.zip(new).map(pair)),
                _ => {
                    pairs.extend(old.map(|at| (at, None)).chain(new.map(|at| (None, at))).map(pair))
                }
            }
        }
    }
    pairs
}

/// What a line is about: a call's function, or the words of a remark before its value.
fn topic(line: &str) -> &str {
    match Call::parse(line) {
        Some(call) => call.function,
        None if line.starts_with('!') => "!",
        None => line.split(|c: char| c == ':' || c.is_ascii_digit()).next().unwrap_or(line),
    }
}

/// How many items must be added, removed or replaced to turn one list into another.
pub(crate) fn distance<T: Ord + std::hash::Hash>(left: &[T], right: &[T]) -> usize {
    let changed = operations(left, right).into_iter().filter(|it| it.tag() != DiffTag::Equal);
    changed.map(|operation| operation.old_range().len().max(operation.new_range().len())).sum()
}
