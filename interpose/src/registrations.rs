//! The calls that registered the device code which is loaded now. A forked child inherits their effect.

use std::collections::BTreeMap;

/// A call that registered a fat binary, or a kernel or variable in one.
pub(crate) struct Registration {
    pub(crate) index: usize,
    pub(crate) frame: Box<[u8]>,
    pub(crate) result: Box<[u8]>,
}

#[derive(Default)]
pub(crate) struct Registrations {
    by_fat_binary: BTreeMap<u64, Vec<(u64, Registration)>>,
    count: u64,
}

impl Registrations {
    pub(crate) fn add(&mut self, fat_binary: u64, registration: Registration) {
        self.count += 1;
        self.by_fat_binary.entry(fat_binary).or_default().push((self.count, registration));
    }

    pub(crate) fn remove(&mut self, fat_binary: u64) {
        self.by_fat_binary.remove(&fat_binary);
    }

    /// All of them, in the order in which they were made.
    pub(crate) fn into_calls(self) -> impl Iterator<Item = Registration> {
        let mut calls: Vec<_> = self.by_fat_binary.into_values().flatten().collect();
        calls.sort_by_key(|&(number, _)| number);
        calls.into_iter().map(|(_, call)| call)
    }
}
