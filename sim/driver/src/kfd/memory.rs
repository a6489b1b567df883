//! Allocating memory and mapping it to GPUs.

use std::sync::Arc;

use crate::driver::Driver;
use crate::footprint::cost;
use crate::memory::{Allocation, Buffer, Buffers, Kind};
use crate::os::{self, Errno, PAGE, Result};
use crate::report;
use crate::settings::Feature;
use crate::uapi::kfd::*;

pub(super) fn allocate(
    driver: &Driver,
    arguments: &mut kfd_ioctl_alloc_memory_of_gpu_args,
) -> Result {
    let kfd_ioctl_alloc_memory_of_gpu_args { va_addr: address, flags, .. } = *arguments;
    let gpu = driver.gpu(arguments.gpu_id)?;
    let size = arguments.size.checked_next_multiple_of(PAGE).filter(|size| *size > 0);
    let size = size.ok_or(Errno::INVAL)?;
    let has = |flag| flags & flag != 0;
    if has(KFD_IOC_ALLOC_MEM_FLAGS_AQL_QUEUE_MEM) {
        return Err(report::gap("queue memory that is mapped twice"));
    }
    if address == 0 {
        driver.settings.require(Feature::Vmm)?;
    }

    let buffers = &driver.memory.buffers;
    let buffer = if has(KFD_IOC_ALLOC_MEM_FLAGS_VRAM) {
        if !buffers.device_budgets[gpu.0].has_room(size) {
            driver.memory.dma_bufs.forget_closed();
        }
        buffers.create(Kind::Device(gpu), size)?
    } else if has(KFD_IOC_ALLOC_MEM_FLAGS_GTT) || has(KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP) {
        // The registers only flush caches, so plain memory can take the writes.
        buffers.create(Kind::Host, size)?
    } else if has(KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
        user_pages(buffers, arguments, size)?
    } else if has(KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL) {
        driver.queues.doorbells.page(buffers, gpu)?
    } else {
        return Err(Errno::INVAL);
    };
    if matches!(buffer.kind, Kind::Host | Kind::User) {
        cost::count_pin(size);
    }
    arguments.mmap_offset = buffer.mmap_offset().unwrap_or(0);
    arguments.handle = driver.allocations.insert(Allocation { buffer, gpu, address, flags });
    Ok(())
}

fn user_pages(
    buffers: &Buffers,
    arguments: &kfd_ioctl_alloc_memory_of_gpu_args,
    size: u64,
) -> Result<Arc<Buffer>> {
    const LARGEST_BLOCK_OF_SIGNALS: u64 = 2 << 20;

    let pages = arguments.mmap_offset;
    // Pages with one address for CPU and GPU were just mapped by the runtime. Probing them would
    // make the host clear huge pages that may never be used.
    let fresh = pages == arguments.va_addr;
    if !pages.is_multiple_of(PAGE) || !(fresh || os::probe_pages(pages, size)?) {
        return Err(Errno::FAULT);
    }
    // Signals live in such memory, and the queues' throttle needs the GPUs to reach them through
    // another mapping than the CPU does.
    if fresh
        && arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED != 0
        && size <= LARGEST_BLOCK_OF_SIGNALS
    {
        return buffers.in_place_of_user_pages(pages, size);
    }
    buffers.of_user_pages(pages, size)
}

pub(super) fn free(driver: &Driver, arguments: &mut kfd_ioctl_free_memory_of_gpu_args) -> Result {
    driver.memory.dma_bufs.forget_closed_of(&driver.allocations.remove(arguments.handle)?.buffer);
    Ok(())
}

pub(super) fn map(driver: &Driver, mapping: &mut kfd_ioctl_map_memory_to_gpu_args) -> Result {
    set_mapped(driver, mapping, true)
}

pub(super) fn unmap(driver: &Driver, mapping: &mut kfd_ioctl_map_memory_to_gpu_args) -> Result {
    set_mapped(driver, mapping, false)
}

fn set_mapped(
    driver: &Driver,
    mapping: &mut kfd_ioctl_map_memory_to_gpu_args,
    mapped: bool,
) -> Result {
    // SAFETY: `n_devices` is the array's length.
    let ids = unsafe { mapping.device_ids_array_ptr.get(mapping.n_devices as usize) };
    if ids.is_empty() {
        return Err(Errno::INVAL);
    }
    for id in ids.get(mapping.n_success as usize..).ok_or(Errno::INVAL)? {
        driver.allocations.set_mapped(driver.memory, mapping.handle, driver.gpu(*id)?, mapped)?;
        mapping.n_success += 1;
    }
    Ok(())
}

pub(super) fn available(
    driver: &Driver,
    available: &mut kfd_ioctl_get_available_memory_args,
) -> Result {
    let gpu = driver.gpu(available.gpu_id)?;
    driver.memory.dma_bufs.forget_closed();
    available.available = driver.memory.buffers.device_budgets[gpu.0].available();
    Ok(())
}
