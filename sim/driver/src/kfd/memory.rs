//! Allocating memory and mapping it to GPUs.

use std::sync::Arc;

use crate::driver::Driver;
use crate::ioctl::{UserArray, plain_structs};
use crate::memory::{Allocation, Buffer, Buffers, Kind};
use crate::os::{self, Errno, PAGE, Result};
use crate::report;
use crate::settings::Feature;

plain_structs! {
    /// `mmap_offset` brings the CPU address of the program's own pages.
    struct Allocate {
        address: u64,
        size: u64,
        handle: u64,
        mmap_offset: u64,
        gpu_id: u32,
        flags: u32,
    }
    struct Free { handle: u64 }
    /// `done` counts the GPUs that have been dealt with.
    struct Mapping { handle: u64, gpu_ids: UserArray<u32>, count: u32, done: u32 }
    struct Available { bytes: u64, gpu_id: u32 }
}

pub(super) fn allocate(driver: &Driver, arguments: &mut Allocate) -> Result {
    let Allocate { address, flags, .. } = *arguments;
    let gpu = driver.gpu(arguments.gpu_id)?;
    let size = arguments.size.checked_next_multiple_of(PAGE).filter(|size| *size > 0);
    let size = size.ok_or(Errno::INVALID)?;
    let has = |flag| flags & flag != 0;
    if has(Allocation::MAPPED_TWICE) {
        return Err(report::gap("queue memory that is mapped twice"));
    }
    if address == 0 {
        driver.settings.require(Feature::Vmm)?;
    }

    let buffers = &driver.memory.buffers;
    let buffer = if has(Allocation::DEVICE) {
        buffers.create(Kind::Device(gpu), size)?
    } else if has(Allocation::HOST) || has(Allocation::REGISTERS) {
        // The registers only flush caches, so plain memory can take the writes.
        buffers.create(Kind::Host, size)?
    } else if has(Allocation::USER) {
        user_pages(buffers, arguments, size)?
    } else if has(Allocation::DOORBELLS) {
        driver.queues.doorbells.page(buffers, gpu)?
    } else {
        return Err(Errno::INVALID);
    };
    arguments.mmap_offset = buffer.mmap_offset().unwrap_or(0);
    arguments.handle = driver.allocations.insert(Allocation { buffer, gpu, address, flags });
    Ok(())
}

fn user_pages(buffers: &Buffers, arguments: &Allocate, size: u64) -> Result<Arc<Buffer>> {
    const LARGEST_BLOCK_OF_SIGNALS: u64 = 2 << 20;

    let pages = arguments.mmap_offset;
    // Pages with one address for CPU and GPU were just mapped by the runtime. Probing them would
    // make the host clear huge pages that may never be used.
    let fresh = pages == arguments.address;
    if !pages.is_multiple_of(PAGE) || !(fresh || os::probe_pages(pages, size)?) {
        return Err(Errno::FAULT);
    }
    // Signals live in such memory, and the queues' brake needs the GPUs to reach them through
    // another mapping than the CPU does.
    if fresh && arguments.flags & Allocation::UNCACHED != 0 && size <= LARGEST_BLOCK_OF_SIGNALS {
        return buffers.in_place_of_user_pages(pages, size);
    }
    buffers.of_user_pages(pages, size)
}

pub(super) fn free(driver: &Driver, arguments: &mut Free) -> Result {
    driver.allocations.remove(arguments.handle)
}

pub(super) fn map(driver: &Driver, mapping: &mut Mapping) -> Result {
    set_mapped(driver, mapping, true)
}

pub(super) fn unmap(driver: &Driver, mapping: &mut Mapping) -> Result {
    set_mapped(driver, mapping, false)
}

fn set_mapped(driver: &Driver, mapping: &mut Mapping, mapped: bool) -> Result {
    // SAFETY: `count` is the array's length.
    let ids = unsafe { mapping.gpu_ids.get(mapping.count as usize) };
    if ids.is_empty() {
        return Err(Errno::INVALID);
    }
    for id in ids.get(mapping.done as usize..).ok_or(Errno::INVALID)? {
        driver.allocations.set_mapped(&driver.memory, mapping.handle, driver.gpu(*id)?, mapped)?;
        mapping.done += 1;
    }
    Ok(())
}

pub(super) fn available(driver: &Driver, available: &mut Available) -> Result {
    let gpu = driver.gpu(available.gpu_id)?;
    available.bytes = driver.memory.buffers.device_budgets[gpu.0].available();
    Ok(())
}
