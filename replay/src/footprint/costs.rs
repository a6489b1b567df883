//! What a typical call of each function asks of the driver.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use hiptape_protocol::footprint::Cost;
use hiptape_trace::Call;
use serde::{Deserialize, Serialize};

use super::shape;
use crate::finding::{Contrast, FindingKind, count};

/// How many calls of one kind are counted.
const SAMPLE: u64 = 101;
/// With fewer calls, the median of the ioctls and pins is mostly what a first call sets up.
const MIN_CALLS: u64 = 3;

/// The median cost of the calls of one function that have like arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TypicalCost {
    /// The first such call.
    call: u64,
    function: String,
    /// What the arguments have in common.
    label: String,
    calls: u64,
    /// By the name of the counter.
    counts: Vec<(String, i64)>,
}

/// Collects the cost of each call.
#[derive(Default)]
pub(crate) struct CostTally {
    positions: HashMap<(u64, u64), usize>,
    /// Each kind of call, and the costs of its first calls.
    kinds: Vec<(TypicalCost, Vec<Cost>)>,
}

impl CostTally {
    /// The kind of a call for [`add`](Self::add), unless enough of its kind were counted.
    pub(crate) fn kind_of(&mut self, call: &Call) -> Option<usize> {
        let kind = *self
            .positions
            .entry((shape::mode(call), shape::size_class(call)))
            .or_insert_with(|| {
                let typical = TypicalCost {
                    call: call.index,
                    function: call.function.to_string(),
                    label: shape::label(call),
                    calls: 0,
                    counts: Vec::new(),
                };
                self.kinds.push((typical, Vec::new()));
                self.kinds.len() - 1
            });
        self.kinds[kind].0.calls += 1;
        (self.kinds[kind].0.calls <= SAMPLE).then_some(kind)
    }

    pub(crate) fn add(&mut self, kind: usize, cost: Cost) {
        // The number of pins says as much, and repeats whatever the size.
        self.kinds[kind].1.push(Cost { pinned_bytes: 0, ..cost });
    }

    /// The lower medians, which leave out what only a first call does.
    pub(crate) fn medians(self) -> Vec<TypicalCost> {
        let of_kind = |(typical, costs): (TypicalCost, Vec<Cost>)| {
            let costs: Vec<_> = costs.iter().map(Cost::named).collect();
            let names = costs.first().into_iter().flatten().enumerate();
            let counts = names.map(|(position, (name, _))| {
                let mut values: Vec<_> = costs.iter().map(|cost| cost[position].1).collect();
                values.sort_unstable();
                ((*name).to_owned(), values[(values.len() - 1) / 2])
            });
            TypicalCost { counts: counts.collect(), ..typical }
        };
        self.kinds.into_iter().map(of_kind).collect()
    }
}

/// A notice for each counter that differs, for each function's most frequent kind of call that has
/// one. The most frequent come first.
pub(crate) fn notices(
    [first, second]: [&[TypicalCost]; 2],
    counts: &dyn Fn(u64) -> bool,
) -> Vec<Contrast> {
    let second: HashMap<_, _> = second.iter().map(|it| (it.call, it)).collect();
    let pairs = first.iter().filter(|it| counts(it.call));
    let mut pairs: Vec<_> = pairs.filter_map(|it| Some((it, *second.get(&it.call)?))).collect();
    pairs.sort_by_key(|(typical, _)| Reverse(typical.calls));
    let (mut notices, mut functions) = (Vec::new(), HashSet::new());
    for (before, after) in pairs {
        let TypicalCost { call, function, label, calls, .. } = before;
        let is_telling = |name: &str| *calls >= MIN_CALLS || !matches!(name, "ioctls" | "pins");
        let both = before.counts.iter().zip(&after.counts);
        let mut changed = both.filter(|(a, b)| a != b && is_telling(&a.0)).peekable();
        if changed.peek().is_some() && functions.insert(function) {
            let separator = if label.is_empty() { "" } else { ", " };
            let line = format!("{function} ({label}{separator}{})", count(*calls, "call"));
            notices.extend(changed.map(|((name, a), (_, b))| Contrast {
                line: Some(line.clone()),
                ..Contrast::new(
                    FindingKind::Cost,
                    *call,
                    function,
                    name,
                    [a, b].map(i64::to_string),
                )
            }));
        }
    }
    notices
}
