//! KFD's handles to memory: a buffer, its address, and the GPUs that have it mapped.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use super::buffer::Buffer;
use super::page_tables::Memory;
use super::region::Region;
use crate::os::{Errno, Result};
use crate::settings::Gpu;
use crate::uapi::kfd::KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE;

/// A buffer as the program allocated or imported it.
#[derive(Clone)]
pub(crate) struct Allocation {
    pub(crate) buffer: Arc<Buffer>,
    pub(crate) gpu: Gpu,
    /// The same on every GPU. It is 0 for memory that only a render node will map.
    pub(crate) address: u64,
    pub(crate) flags: u32,
}

#[derive(Default)]
struct Table {
    entries: BTreeMap<u64, (Allocation, BTreeSet<Gpu>)>,
    last_handle: u64,
}

/// The allocations of this process, by handle.
#[derive(Default)]
pub(crate) struct Allocations(Mutex<Table>);

impl Allocations {
    pub(crate) fn insert(&self, allocation: Allocation) -> u64 {
        let mut table = self.0.lock().unwrap();
        table.last_handle += 1;
        let handle = table.last_handle;
        table.entries.insert(handle, (allocation, BTreeSet::new()));
        handle
    }

    pub(crate) fn get(&self, handle: u64) -> Result<Allocation> {
        let table = self.0.lock().unwrap();
        table.entries.get(&handle).map(|(allocation, _)| allocation.clone()).ok_or(Errno::INVAL)
    }

    /// Gives up an allocation that no GPU has mapped.
    pub(crate) fn remove(&self, handle: u64) -> Result<Allocation> {
        match self.0.lock().unwrap().entries.entry(handle) {
            Entry::Vacant(_) => Err(Errno::INVAL),
            Entry::Occupied(entry) if entry.get().1.is_empty() => Ok(entry.remove().0),
            Entry::Occupied(_) => Err(Errno::BUSY),
        }
    }

    /// Maps an allocation to a GPU or unmaps it, unless it is in that state already.
    pub(crate) fn set_mapped(
        &self,
        memory: &Memory,
        handle: u64,
        gpu: Gpu,
        mapped: bool,
    ) -> Result {
        let mut table = self.0.lock().unwrap();
        let (allocation, mapped_on) = table.entries.get_mut(&handle).ok_or(Errno::NOMEM)?;
        let Allocation { buffer, address, flags, .. } = allocation;
        if mapped && !mapped_on.contains(&gpu) {
            let writable = *flags & KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE != 0;
            memory.map(gpu, Region::of_buffer(*address, buffer, 0, buffer.size, writable)?)?;
            mapped_on.insert(gpu);
        } else if !mapped && mapped_on.remove(&gpu) {
            memory.unmap(gpu, *address);
        }
        Ok(())
    }
}
