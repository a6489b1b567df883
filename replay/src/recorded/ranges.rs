//! Sets of addresses.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) const PAGE: u64 = 4096;

/// Whole pages, kept as runs that neither overlap nor touch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ranges {
    ends_by_start: BTreeMap<u64, u64>,
}

impl Ranges {
    /// Adds the pages that hold `size` bytes at `address`, and at least one.
    pub(crate) fn cover(&mut self, address: u64, size: u64) {
        let mut start = address / PAGE * PAGE;
        let mut end = address.saturating_add(size.max(1)).saturating_add(PAGE - 1) / PAGE * PAGE;
        if self.find(start).is_some_and(|run| run.end >= end) {
            return;
        }
        while let Some((&other_start, &other_end)) = self.ends_by_start.range(..=end).next_back()
            && other_end >= start
        {
            self.ends_by_start.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.ends_by_start.insert(start, end);
    }

    /// The run that holds an address.
    pub(crate) fn find(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.ends_by_start.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.ends_by_start.iter().map(|(&start, &end)| start..end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_touch_become_one() {
        let mut ranges = Ranges::default();
        ranges.cover(PAGE + 8, 0);
        ranges.cover(3 * PAGE, PAGE);
        ranges.cover(9 * PAGE - 1, 2);
        assert_eq!(ranges.iter().count(), 3);
        ranges.cover(2 * PAGE + 100, 1);
        assert_eq!(ranges.iter().collect::<Vec<_>>(), [PAGE..4 * PAGE, 8 * PAGE..10 * PAGE]);
        assert_eq!(ranges.find(4 * PAGE), None);
    }
}
