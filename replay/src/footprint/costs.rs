//! What a typical call of each function asks of the driver.

use std::collections::HashMap;

use hiptape_protocol::footprint::Cost;
use hiptape_trace::Call;
use serde::{Deserialize, Serialize};

use super::shape;

/// The most different costs that are kept for one kind of call. Any others are outliers.
const MAX_DISTINCT: usize = 64;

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
    /// Each kind of call, and how often it had each cost.
    kinds: Vec<(TypicalCost, Vec<(Cost, u64)>)>,
}

impl CostTally {
    /// The kind of a call, for [`add`](Self::add).
    pub(crate) fn kind_of(&mut self, call: &Call) -> usize {
        *self.positions.entry((shape::mode(call), shape::size_class(call))).or_insert_with(|| {
            let typical = TypicalCost {
                call: call.index,
                function: call.function.to_string(),
                label: shape::label(call),
                calls: 0,
                counts: Vec::new(),
            };
            self.kinds.push((typical, Vec::new()));
            self.kinds.len() - 1
        })
    }

    pub(crate) fn add(&mut self, kind: usize, cost: Cost) {
        // The number of pins says as much, and repeats whatever the size.
        let cost = Cost { pinned_bytes: 0, ..cost };
        let (typical, seen) = &mut self.kinds[kind];
        typical.calls += 1;
        match seen.iter().position(|(known, _)| *known == cost) {
            Some(position) => seen[position].1 += 1,
            None if seen.len() < MAX_DISTINCT => seen.push((cost, 1)),
            None => {}
        }
    }

    /// The lower medians, which leave out what only a first call does.
    pub(crate) fn medians(self) -> Vec<TypicalCost> {
        let of_kind = |(typical, seen): (TypicalCost, Vec<(Cost, u64)>)| {
            let half = seen.iter().map(|(_, times)| times).sum::<u64>().div_ceil(2);
            let names = Cost::default().named().into_iter().enumerate();
            let counts = names.filter_map(|(position, (name, _))| {
                let mut values: Vec<_> =
                    seen.iter().map(|(cost, times)| (cost.named()[position].1, *times)).collect();
                values.sort_unstable();
                let mut passed = 0;
                let (median, _) = values.into_iter().find(|(_, times)| {
                    passed += times;
                    passed >= half
                })?;
                Some((name.to_owned(), median))
            });
            TypicalCost { counts: counts.collect(), ..typical }
        };
        self.kinds.into_iter().map(of_kind).collect()
    }
}
