//! Memory: the buffers that hold it, and the addresses at which each GPU sees it.

mod allocations;
mod budget;
mod buffer;
mod space;
mod svm;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock};

pub(crate) use allocations::{Allocation, Allocations};
pub(crate) use buffer::{Buffer, Buffers, Kind, Label};
pub(crate) use space::{AddressSpace, Fault, Pinned, Region};
pub(crate) use svm::{Access, SvmAttributes, SvmRanges};

use crate::os::{Errno, PAGE, Result};
use crate::settings::{Gpu, Settings};

/// The addresses that a GPU's page table can map.
pub(crate) const ADDRESSES: Range<u64> = 0x1_0000..1 << 47;

/// A GPU's mappings, by their first address.
type PageTable = BTreeMap<u64, Region>;

/// All the memory that this process has shared with its GPUs.
pub(crate) struct Memory {
    pub(crate) buffers: Buffers,
    page_tables: Vec<RwLock<PageTable>>,
    svm: Mutex<SvmRanges>,
    epoch: AtomicU64,
}

thread_local! {
    /// Whether this thread holds the SVM ranges. A program's allocator may map memory meanwhile.
    static IN_SVM: Cell<bool> = const { Cell::new(false) };
}

impl Memory {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            buffers: Buffers::new(settings),
            page_tables: settings.each_gpu().map(|_| RwLock::default()).collect(),
            svm: Mutex::default(),
            epoch: AtomicU64::new(0),
        }
    }

    pub(crate) fn space(&self, gpu: Gpu) -> AddressSpace<'_> {
        AddressSpace { memory: self, gpu }
    }

    /// A number that changes after any GPU loses access to an address.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    /// Adds a mapping to a GPU's page table. It must not overlap another.
    pub(crate) fn map(&self, gpu: Gpu, region: Region) -> Result {
        let Range { start, end } = region.addresses;
        let mut table = self.page_tables[gpu.0].write().unwrap();
        let overlaps = table.range(..end).next_back().is_some_and(|(_, r)| r.addresses.end > start);
        if overlaps || start < ADDRESSES.start || end > ADDRESSES.end || (start | end) % PAGE != 0 {
            return Err(Errno::INVALID);
        }
        table.insert(start, region);
        Ok(())
    }

    /// Removes the mapping that starts at `address`.
    pub(crate) fn unmap(&self, gpu: Gpu, address: u64) {
        let _freed_outside_the_lock = self.page_tables[gpu.0].write().unwrap().remove(&address);
        self.epoch.fetch_add(1, Ordering::Release);
    }

    /// Whether `gpu` has memory that the driver allocated at any of `addresses`.
    pub(crate) fn has_driver_memory(&self, gpu: Gpu, addresses: &Range<u64>) -> bool {
        let table = self.page_tables[gpu.0].read().unwrap();
        (table.range(..addresses.end).rev().map(|(_, region)| region))
            .take_while(|region| region.addresses.end > addresses.start)
            .any(|region| region.kind() != Kind::User)
    }

    pub(crate) fn with_svm<T>(&self, action: impl FnOnce(&mut SvmRanges) -> T) -> T {
        IN_SVM.set(true);
        let result = action(&mut self.svm.lock().unwrap());
        IN_SVM.set(false);
        result
    }

    /// Changes the attributes of host pages, and with them which GPUs can reach the pages.
    pub(crate) fn update_svm(&self, pages: Range<u64>, change: impl Fn(&mut SvmAttributes)) {
        self.with_svm(|ranges| ranges.update(pages, change));
        self.epoch.fetch_add(1, Ordering::Release);
    }

    /// The program has unmapped or replaced these pages of its own, so GPUs lose them too.
    pub(crate) fn host_pages_changed(&self, start: u64, len: u64) {
        let end = start.saturating_add(len).checked_next_multiple_of(PAGE);
        if let Some(end) = end
            && start.is_multiple_of(PAGE)
            && !IN_SVM.get()
            && self.with_svm(|ranges| ranges.remove(start..end))
        {
            self.epoch.fetch_add(1, Ordering::Release);
        }
    }

    fn translate(&self, gpu: Gpu, address: u64) -> Option<Region> {
        let mapped = (self.page_tables[gpu.0].read().unwrap().range(..=address).next_back())
            .filter(|(_, region)| region.addresses.contains(&address))
            .map(|(_, region)| region.clone());
        mapped.or_else(|| {
            self.with_svm(|ranges| ranges.accessible(gpu, address)).map(Region::of_host)
        })
    }

    /// The mapping of `gpu` that holds `address` or lies closest to it.
    pub(crate) fn nearest(&self, gpu: Gpu, address: u64) -> Option<Region> {
        let table = self.page_tables[gpu.0].read().unwrap();
        let mapped = [table.range(..=address).next_back(), table.range(address..).next()];
        let shared = self.with_svm(|ranges| ranges.neighbours(gpu, address));
        let candidates = (mapped.into_iter().flatten().map(|(_, region)| region.clone()))
            .chain(shared.into_iter().flatten().map(Region::of_host));
        candidates.min_by_key(|region| {
            let Range { start, end } = region.addresses;
            start.saturating_sub(address).max(address.saturating_sub(end - 1))
        })
    }
}

/// Keeps a buffer's memory alive. Pages of the program's own have no such owner.
type Owner = Option<Arc<Buffer>>;
