//! The shared allocations that a kernel can reach with no pointer to them among its arguments.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

/// How many uploads of pointers stay in force past the next launch. The targets of older ones join
/// those that a kernel may have stored, so that a launch costs no more as a program goes on.
const MAX_TABLES: usize = 64;
/// How many allocations are followed in case a kernel stored a pointer to them.
const MAX_STORED: usize = 64;
/// The bytes that may be read in a row of such allocations without finding a change.
const STORED_BUDGET: u64 = 128 << 20;

/// An upload that holds pointers.
struct Table {
    /// Where the device has it, if that is known.
    place: Option<Range<u64>>,
    targets: Vec<u64>,
    thread: u64,
}

/// Allocations are named by their start.
#[derive(Default)]
pub(super) struct Reach {
    /// `__managed__` variables, which kernels reach by name.
    variables: BTreeSet<u64>,
    tables: VecDeque<Table>,
    /// What kernels could reach before, the latest first, each with the thread that launched them.
    stored: VecDeque<(u64, u64)>,
    spent: u64,
}

impl Reach {
    /// Whether a kernel reaches no more than its arguments lead to.
    pub(super) fn is_empty(&self) -> bool {
        self.variables.is_empty()
            && self.tables.is_empty()
            && (self.stored.is_empty() || self.spent >= STORED_BUDGET)
    }

    pub(super) fn add_variable(&mut self, start: u64) {
        self.variables.insert(start);
    }

    /// Takes in an upload, which replaces the tables that it covers.
    pub(super) fn upload(&mut self, place: Option<Range<u64>>, targets: Vec<u64>, thread: u64) {
        place.iter().for_each(|place| self.overwrite(place));
        if !targets.is_empty() {
            self.tables.push_back(Table { place, targets, thread });
        }
    }

    /// Takes in that memory was overwritten or freed.
    pub(super) fn overwrite(&mut self, range: &Range<u64>) {
        let is_within = |it: &Range<u64>| range.start <= it.start && it.end <= range.end;
        // Only a launch trims the list, and many uploads may come before one.
        for position in (self.tables.len().saturating_sub(2 * MAX_TABLES)..self.tables.len()).rev()
        {
            if self.tables[position].place.as_ref().is_some_and(is_within) {
                self.retire(position);
            }
        }
    }

    fn retire(&mut self, position: usize) {
        if let Some(Table { targets, thread, .. }) = self.tables.remove(position) {
            targets
                .into_iter()
                .take(MAX_STORED)
                .for_each(|start| self.may_be_stored(start, thread));
        }
    }

    /// What any kernel that is launched now can reach.
    pub(super) fn for_launch(&mut self) -> Vec<u64> {
        let tables = self.tables.iter().flat_map(|table| &table.targets);
        let reached = self.variables.iter().chain(tables).copied().collect();
        while self.tables.len() > MAX_TABLES {
            self.retire(0);
        }
        reached
    }

    /// Takes in that a kernel could reach an allocation, and so may have left a pointer to it anywhere.
    pub(super) fn may_be_stored(&mut self, start: u64, thread: u64) {
        if self.stored.front() != Some(&(start, thread)) {
            self.stored.retain(|&(other, _)| other != start);
            self.stored.push_front((start, thread));
            self.stored.truncate(MAX_STORED);
        }
    }

    /// Those that a thread's kernels may have stored pointers to. Another thread's may be in use by
    /// a call of that thread's.
    pub(super) fn stored(&self, thread: u64) -> Vec<u64> {
        let own = self.stored.iter().filter(|it| it.1 == thread && self.spent < STORED_BUDGET);
        own.map(|&(start, _)| start).collect()
    }

    /// Whether `bytes` more may be read on the chance that a pointer was stored.
    pub(super) fn afford(&mut self, bytes: u64) -> bool {
        let is_affordable = bytes <= STORED_BUDGET / 8 && self.spent < STORED_BUDGET;
        self.spent += if is_affordable { bytes } else { 0 };
        is_affordable
    }

    /// A change was found, so looking goes on for about as long again.
    pub(super) fn refund(&mut self, bytes: u64) {
        self.spent = self.spent.saturating_sub(bytes.max(256 << 10));
    }

    /// Tables keep its address, which does no harm.
    pub(super) fn forget(&mut self, start: u64) {
        self.variables.remove(&start);
        self.stored.retain(|&(other, _)| other != start);
    }
}
