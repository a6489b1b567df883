//! The addresses at which each GPU, and the CPU, see memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use super::buffer::{Buffer, Buffers, Kind};
use super::cpu_mappings::CpuMappings;
use super::dma_bufs::DmaBufs;
use super::region::Region;
use super::svm::{SvmAttributes, SvmRanges};
use crate::os::{Errno, PAGE, Result};
use crate::settings::{Gpu, Settings};

/// The addresses that a GPU's page table can map.
pub(crate) const ADDRESSES: Range<u64> = 0x1_0000..1 << 47;

/// A GPU's mappings, by their first address.
type PageTable = BTreeMap<u64, Region>;

/// All the memory that this process has shared with its GPUs.
pub(crate) struct Memory {
    pub(crate) buffers: Buffers,
    pub(crate) dma_bufs: DmaBufs,
    cpu_mappings: Mutex<CpuMappings>,
    page_tables: Vec<RwLock<PageTable>>,
    svm: Mutex<SvmRanges>,
    epoch: AtomicU64,
}

impl Memory {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            buffers: Buffers::new(settings),
            dma_bufs: DmaBufs::default(),
            cpu_mappings: Mutex::default(),
            page_tables: settings.each_gpu().map(|_| RwLock::default()).collect(),
            svm: Mutex::default(),
            epoch: AtomicU64::new(0),
        }
    }

    /// How many ranges are mapped for the GPUs, and how many for the CPU.
    pub(crate) fn mapping_counts(&self) -> [usize; 2] {
        let on_gpus = self.page_tables.iter().map(|table| table.read().unwrap().len()).sum();
        [on_gpus, self.cpu_mappings.lock().unwrap().count()]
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
            return Err(Errno::INVAL);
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
        action(&mut self.svm.lock().unwrap())
    }

    /// Changes the attributes of host pages, and with them which GPUs can reach the pages.
    pub(crate) fn update_svm(&self, pages: Range<u64>, change: impl Fn(&mut SvmAttributes)) {
        self.with_svm(|ranges| ranges.update(pages, change));
        self.epoch.fetch_add(1, Ordering::Release);
    }

    /// The program has unmapped these pages, or put `buffer` or something else in their place.
    /// GPUs lose what was there.
    ///
    /// The program's allocator may be the caller, so this must use no thread-local variable: the
    /// first use of one can call `malloc`.
    pub(crate) fn host_pages_changed(&self, start: u64, len: u64, buffer: Option<Arc<Buffer>>) {
        let end = start.saturating_add(len).checked_next_multiple_of(PAGE);
        let Some(end) = end.filter(|end| *end > start && start.is_multiple_of(PAGE)) else {
            return;
        };
        let _freed_outside_the_lock = self.cpu_mappings.lock().unwrap().replace(start..end, buffer);
        if self.with_svm(|ranges| ranges.remove(start..end)) {
            self.epoch.fetch_add(1, Ordering::Release);
        }
    }

    pub(super) fn translate(&self, gpu: Gpu, address: u64) -> Option<Region> {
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
