//! A render node's handles to buffers. Virtual memory management maps memory through them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::{Arc, MutexGuard};

use crate::driver::Driver;
use crate::memory::{Buffer, Kind, Region};
use crate::os::{Errno, PAGE, Result};
use crate::render_node::GemObject;
use crate::report;
use crate::settings::{Feature, Gpu};
use crate::uapi::drm::*;

pub(super) struct Objects<'a> {
    driver: &'a Driver,
    gpu: Gpu,
    table: MutexGuard<'a, BTreeMap<u32, GemObject>>,
}

impl<'a> Objects<'a> {
    pub(super) fn lock(driver: &'a Driver, gpu: Gpu) -> Self {
        Self { driver, gpu, table: driver.render_nodes[gpu.0].objects.lock().unwrap() }
    }

    fn buffer(&self, handle: u32) -> Result<&Arc<Buffer>> {
        self.table.get(&handle).map(|object| &object.buffer).ok_or(Errno::NOENT)
    }

    pub(super) fn import(&mut self, prime: &mut drm_prime_handle) -> Result {
        let buffer = self.driver.import(prime.fd)?;
        prime.handle = buffer.file()?.as_raw_fd() as u32;
        self.table.entry(prime.handle).or_insert(GemObject { buffer, mapped_at: BTreeSet::new() });
        Ok(())
    }

    pub(super) fn export(&self, prime: &mut drm_prime_handle) -> Result {
        let buffer = self.buffer(prime.handle)?;
        prime.fd = self.driver.memory.dma_bufs.export(buffer, prime.flags)?.into_raw_fd();
        Ok(())
    }

    pub(super) fn close(&mut self, close: &mut drm_gem_close) -> Result {
        let object = self.table.remove(&close.handle).ok_or(Errno::INVAL)?;
        for address in object.mapped_at {
            self.driver.memory.unmap(self.gpu, address);
        }
        self.driver.memory.dma_bufs.forget_closed_of(&object.buffer);
        Ok(())
    }

    pub(super) fn mmap_offset(&self, arguments: &mut drm_amdgpu_gem_mmap_out) -> Result {
        arguments.addr_ptr = self.buffer(arguments.addr_ptr as u32)?.mmap_offset()?;
        Ok(())
    }

    pub(super) fn metadata(&self, metadata: &mut drm_amdgpu_gem_metadata) -> Result {
        let buffer = self.buffer(metadata.handle)?;
        let fits = metadata.data_size_bytes as usize <= metadata.data.len();
        match metadata.op {
            AMDGPU_GEM_METADATA_OP_SET_METADATA if fits => buffer.edit_label(|label| {
                label.metadata_flags = metadata.flags;
                label.tiling = metadata.tiling_info;
                label.metadata_size = metadata.data_size_bytes;
                label.metadata = metadata.data;
            }),
            AMDGPU_GEM_METADATA_OP_GET_METADATA => buffer.label().map(|label| {
                metadata.flags = label.metadata_flags;
                metadata.tiling_info = label.tiling;
                metadata.data_size_bytes = label.metadata_size;
                metadata.data = label.metadata;
            }),
            _ => Err(Errno::INVAL),
        }
    }

    pub(super) fn describe(&self, arguments: &mut drm_amdgpu_gem_op) -> Result {
        if arguments.op != AMDGPU_GEM_OP_GET_GEM_CREATE_INFO {
            return Err(report::gap(format_args!("buffer operation {}", arguments.op)));
        }
        let buffer = self.buffer(arguments.handle)?;
        let on_host = buffer.kind == Kind::Host;
        // SAFETY: this operation passes one description.
        let description = unsafe { arguments.value.get(1) }.first_mut().ok_or(Errno::FAULT)?;
        *description = drm_amdgpu_gem_create_in {
            bo_size: buffer.size,
            alignment: PAGE,
            domains: if on_host { AMDGPU_GEM_DOMAIN_GTT } else { AMDGPU_GEM_DOMAIN_VRAM },
            domain_flags: 0,
        };
        Ok(())
    }

    pub(super) fn change_mapping(&mut self, change: &mut drm_amdgpu_gem_va) -> Result {
        self.driver.settings.require(Feature::Vmm)?;
        let drm_amdgpu_gem_va { va_address, offset_in_bo, map_size, flags, .. } = *change;
        if change.num_syncobj_handles != 0 {
            return Err(report::gap("mappings that wait for a sync object"));
        }
        let GemObject { buffer, mapped_at } =
            self.table.get_mut(&change.handle).ok_or(Errno::NOENT)?;
        match change.operation {
            AMDGPU_VA_OP_MAP if flags & AMDGPU_VM_PAGE_READABLE == 0 => {
                return Err(report::gap("mappings that cannot be read"));
            }
            AMDGPU_VA_OP_MAP => {
                let writable = flags & AMDGPU_VM_PAGE_WRITEABLE != 0;
                let region =
                    Region::of_buffer(va_address, buffer, offset_in_bo, map_size, writable)?;
                self.driver.memory.map(self.gpu, region)?;
                mapped_at.insert(va_address);
            }
            AMDGPU_VA_OP_UNMAP if mapped_at.remove(&va_address) => {
                self.driver.memory.unmap(self.gpu, va_address);
            }
            AMDGPU_VA_OP_UNMAP => return Err(Errno::NOENT),
            operation => return Err(report::gap(format_args!("mapping operation {operation}"))),
        }
        // The page table has changed already, so the point that stands for the change is reached.
        match change.vm_timeline_syncobj_out {
            0 => Ok(()),
            handle => self.driver.render_nodes[self.gpu.0]
                .syncobjs
                .signal(handle, change.vm_timeline_point),
        }
    }
}
