//! Which handle or allocation of one tape is which of the other.
//!
//! Names are paired where their calls are, not by their numbers, so an inserted `hipMalloc` does not
//! make every later name differ.

use std::collections::HashSet;

use crate::normal::term::{Object, State};

#[derive(Default)]
pub(super) struct Pairing {
    /// For each tape, by the serial number of an identity.
    sides: [Vec<Entry>; 2],
    /// The births of objects that only one tape made. Which of several equal calls was the extra one
    /// shows only when their objects are used.
    doubtful_births: HashSet<u32>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// One more than the partner's serial number, or 0.
    partner: u32,
    /// A hash of the arguments of the call that made it.
    birth: u32,
    /// Whether a later call has confirmed the partner.
    is_settled: bool,
}

impl Pairing {
    /// Whether two objects are partners, or may become so.
    pub(super) fn allows(&self, left: &Object, right: &Object) -> bool {
        let (a, b) = (self.entry(0, left), self.entry(1, right));
        let are_free = a.partner == 0 && b.partner == 0;
        a.partner == tag(right)
            || are_free
            || (!a.is_settled
                && !b.is_settled
                && a.birth == b.birth
                && self.doubtful_births.contains(&a.birth))
    }

    /// Whether two objects are partners for good.
    pub(super) fn are_settled(&self, left: &Object, right: &Object) -> bool {
        let entry = self.entry(0, left);
        entry.is_settled && entry.partner == tag(right)
    }

    /// Makes partners of two objects that it [`allows`](Self::allows) to be.
    pub(super) fn pair(&mut self, left: &Object, right: &Object) {
        let is_use = left.state != State::New || right.state != State::New;
        for (side, object, partner) in [(0, left, right), (1, right, left)] {
            let entry = self.entry_mut(side, object);
            entry.is_settled |= is_use;
            let former = std::mem::replace(&mut entry.partner, tag(partner));
            if former != 0 && former != tag(partner) {
                self.sides[1 - side][former as usize - 1].partner = 0;
            }
        }
    }

    /// Notes how a new object was made, and whether its call had a partner.
    pub(super) fn note_birth(&mut self, side: usize, object: &Object, birth: u32, is_paired: bool) {
        self.entry_mut(side, object).birth = birth;
        if !is_paired {
            self.doubtful_births.insert(birth);
        }
    }

    /// A number that an object shares with its settled partner alone; 0 while it has none.
    pub(super) fn shared_number(&self, side: usize, object: &Object) -> u32 {
        match self.entry(side, object) {
            Entry { is_settled: false, .. } => 0,
            _ if side == 0 => tag(object),
            entry => entry.partner,
        }
    }

    fn entry(&self, side: usize, object: &Object) -> Entry {
        self.sides[side].get(object.identity.serial).copied().unwrap_or_default()
    }

    fn entry_mut(&mut self, side: usize, object: &Object) -> &mut Entry {
        let (entries, serial) = (&mut self.sides[side], object.identity.serial);
        if entries.len() <= serial {
            entries.resize(serial + 1, Entry::default());
        }
        &mut entries[serial]
    }
}

fn tag(object: &Object) -> u32 {
    (object.identity.serial as u32).saturating_add(1)
}
