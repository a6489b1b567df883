//! Follows what one replay holds beyond another, from the call that takes it to the one that returns it.
//!
//! The driver sees only totals, so what is taken is matched with what is returned by its size, and
//! failing that, latest first.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Step;

/// How an excess came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// A call took more.
    Taken,
    /// A call took more, and failed.
    TakenByFailure,
    /// A call returned less.
    Withheld,
}

/// What one call made the suspect hold beyond the other replay.
#[derive(Clone, Debug)]
pub(super) struct Excess {
    pub(super) call: u64,
    pub(super) function: usize,
    pub(super) origin: Origin,
    pub(super) amount: i64,
    /// How much of it is still held at the end.
    pub(super) left: i64,
    /// How much of it served later allocations, as a cache does.
    pub(super) reused: i64,
    /// The call that ended the last of it.
    pub(super) ended: Option<u64>,
    /// How many calls had taken memory, or asked what is free, when it began and when it ended.
    pub(super) demands: [u64; 2],
}

/// The changes of one resource in both replays at one call: the other's, then the suspect's.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) call: u64,
    pub(super) function: usize,
    pub(super) amounts: [i64; 2],
    has_failed: bool,
    is_question: bool,
}

/// Lays the steps of two replays side by side.
pub(super) fn changes(
    steps: [&[Step]; 2],
    resource: usize,
    counts: &dyn Fn(u64) -> bool,
) -> Vec<Change> {
    let mut by_call = BTreeMap::new();
    for (side, steps) in steps.into_iter().enumerate() {
        for &Step { call, function, has_failed, change } in steps {
            let blank = Change { call, function, amounts: [0; 2], has_failed, is_question: false };
            let both = by_call.entry(call).or_insert(blank);
            both.amounts[side] += change[resource];
            both.is_question |= change == [0; 3];
        }
    }
    by_call.into_values().filter(|it| it.call == Step::RECLAIM || counts(it.call)).collect()
}

/// Every excess of the suspect, in order.
pub(super) fn follow(changes: &[Change]) -> Vec<Excess> {
    let mut books = Books::default();
    for change in changes {
        books.enter(change);
    }
    for excess in books.all.iter_mut().filter(|it| it.ended.is_none()) {
        excess.demands[1] = books.demands;
    }
    books.all
}

#[derive(Default)]
struct Books {
    all: Vec<Excess>,
    /// The positions in `all` of what may still be held: what was taken, and what was withheld.
    open: [Vec<usize>; 2],
    open_by_size: HashMap<i64, Vec<usize>>,
    /// What the other replay holds beyond the suspect: how much in all, and how often each size.
    credit: i64,
    credit_by_size: HashMap<i64, u64>,
    /// The sizes that both replays took at one call.
    shared_sizes: HashSet<i64>,
    demands: u64,
}

impl Books {
    fn enter(&mut self, change: &Change) {
        let [other, suspect] = change.amounts;
        self.demands += u64::from(change.is_question || other > 0 || suspect > 0);
        match suspect - other {
            0 if other > 0 => _ = self.shared_sizes.insert(other),
            0 => {}
            more @ 1.. => self.open(change, more),
            less => self.close(change, -less),
        }
    }

    fn open(&mut self, change: &Change, mut amount: i64) {
        let origin = match change.amounts {
            [other, suspect] if -other > suspect => Origin::Withheld,
            _ if change.has_failed => Origin::TakenByFailure,
            _ => Origin::Taken,
        };
        // The other replay returns what only it had taken, or the suspect catches up with it.
        if let Some(times @ 1..) =
            self.credit_by_size.get_mut(&amount).filter(|_| self.credit >= amount)
        {
            *times -= 1;
            self.credit -= amount;
            return;
        }
        if origin == Origin::Withheld && !self.shared_sizes.contains(&amount) {
            let paid = self.credit.min(amount);
            (self.credit, amount) = (self.credit - paid, amount - paid);
        }
        if amount > 0 {
            self.open[usize::from(origin == Origin::Withheld)].push(self.all.len());
            self.open_by_size.entry(amount).or_default().push(self.all.len());
            self.all.push(Excess {
                call: change.call,
                function: change.function,
                origin,
                amount,
                left: amount,
                reused: 0,
                ended: None,
                demands: [self.demands; 2],
            });
        }
    }

    fn close(&mut self, change: &Change, mut amount: i64) {
        let [other, suspect] = change.amounts;
        let is_reuse = other > -suspect;
        let size = amount;
        while amount > 0 {
            let Some(position) =
                self.candidate(size, is_reuse || self.shared_sizes.contains(&size))
            else {
                self.credit += amount;
                *self.credit_by_size.entry(amount).or_default() += 1;
                return;
            };
            let excess = &mut self.all[position];
            let part = excess.left.min(amount);
            (excess.left, amount) = (excess.left - part, amount - part);
            excess.reused += if is_reuse { part } else { 0 };
            if excess.left == 0 {
                (excess.ended, excess.demands[1]) = (Some(change.call), self.demands);
            }
        }
    }

    /// The excess that a fall of this size ends. A reuse, or the early return of what both took,
    /// cannot end what only the suspect took.
    fn candidate(&mut self, size: i64, only_withheld: bool) -> Option<usize> {
        let all = &self.all;
        let last_open = |positions: &mut Vec<usize>| {
            while positions.pop_if(|it| all[*it].left == 0).is_some() {}
            positions.last().copied()
        };
        let [taken, withheld] = self.open.each_mut().map(last_open);
        let same_size = self.open_by_size.get_mut(&size).and_then(last_open);
        same_size.or(if only_withheld { withheld } else { withheld.max(taken) })
    }
}
