//! The rules by which those who read a tape follow its allocations.

use std::collections::HashMap;

use crate::{Allocation, AllocationMap};

/// The live and the freed allocations of a recorded process.
#[derive(Clone, Debug)]
pub struct AddressSpace<T> {
    live: AllocationMap<T>,
    freed: AllocationMap<T>,
    /// The start of each host allocation's alias, by the allocation's start.
    aliases: HashMap<u64, u64>,
}

impl<T> Default for AddressSpace<T> {
    fn default() -> Self {
        let (live, freed, aliases) = Default::default();
        AddressSpace { live, freed, aliases }
    }
}

impl<T> AddressSpace<T> {
    /// The allocations that exist.
    pub fn live(&self) -> &AllocationMap<T> {
        &self.live
    }

    /// Those that were freed, and whose addresses nothing is known to have used since.
    pub fn freed(&self) -> &AllocationMap<T> {
        &self.freed
    }

    /// The data of the live allocation that holds `address`, to change.
    pub fn find_mut(&mut self, address: u64) -> Option<&mut T> {
        self.live.find_mut(address)
    }

    /// Adds an allocation, in place of all that it overlaps.
    pub fn allocate(&mut self, start: u64, size: u64, data: T) {
        self.freed.evict(start, size);
        self.live.insert(start, size, data);
    }

    /// Learns that the device sees the address `host` at `device`. Unless the two are one allocation,
    /// as on many machines, that is an alias which ends with the host's; `make` gives its data.
    pub fn alias(&mut self, device: u64, host: u64, make: impl FnOnce(&Allocation<T>) -> T) {
        if let (Some(original), None) = (self.live.find(host), self.live.find(device))
            && let Some(start) = device.checked_sub(host - original.start)
        {
            let (size, data) = (original.size, make(original));
            self.aliases.insert(original.start, start);
            self.allocate(start, size, data);
        }
    }

    /// Ends the allocation that starts here, and its alias. It joins the freed ones unless it `was_lent`:
    /// memory that was only registered is the program's again.
    pub fn free(&mut self, start: u64, was_lent: impl FnOnce(&T) -> bool) {
        let Some(Allocation { size, data, .. }) = self.live.remove(start) else { return };
        if !self.aliases.is_empty()
            && let Some(alias) = self.aliases.remove(&start)
        {
            self.live.remove(alias);
        }
        if !was_lent(&data) {
            self.freed.insert(start, size, data);
        }
    }

    /// Learns that the program has been using `address`, so no freed allocation lies there any more.
    pub fn seen_in_use(&mut self, address: u64) {
        self.freed.evict(address, 1);
    }
}
