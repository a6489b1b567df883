//! A render node's handles to buffers. Virtual memory management maps memory through them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::IntoRawFd;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::driver::Driver;
use crate::ioctl::{UserArray, plain_structs};
use crate::memory::{Buffer, Kind, Label, Region};
use crate::os::{Errno, PAGE, Result};
use crate::report;
use crate::settings::{Feature, Gpu};

plain_structs! {
    struct Close { handle: u32 }
    struct Prime { handle: u32, flags: u32, fd: i32 }
    /// Brings a handle in its low half, and returns the offset.
    struct MmapOffset { value: u64 }
    struct Metadata {
        handle: u32,
        operation: u32,
        flags: u64,
        tiling: u64,
        size: u32,
        bytes: [u8; 256],
    }
    struct ChangeMapping {
        handle: u32,
        pad: u32,
        operation: u32,
        flags: u32,
        address: u64,
        offset: u64,
        size: u64,
    }
    struct Description { size: u64, alignment: u64, domain: u64, domain_flags: u64 }
    struct Describe { handle: u32, operation: u32, description: UserArray<Description> }
}

struct Object {
    buffer: Arc<Buffer>,
    mapped_at: BTreeSet<u64>,
}

/// The handles of one GPU's render node. A buffer's handle is its descriptor, so importing it
/// again gives the same one, as libdrm expects.
#[derive(Default)]
pub(crate) struct RenderNode(Mutex<BTreeMap<u32, Object>>);

impl RenderNode {
    pub(super) fn lock<'a>(&'a self, driver: &'a Driver, gpu: Gpu) -> Objects<'a> {
        Objects { driver, gpu, table: self.0.lock().unwrap() }
    }
}

pub(super) struct Objects<'a> {
    driver: &'a Driver,
    gpu: Gpu,
    table: MutexGuard<'a, BTreeMap<u32, Object>>,
}

impl Objects<'_> {
    fn buffer(&self, handle: u32) -> Result<&Buffer> {
        self.table.get(&handle).map(|object| &*object.buffer).ok_or(Errno::NOT_FOUND)
    }

    pub(super) fn import(&mut self, prime: &mut Prime) -> Result {
        let buffer = self.driver.import(prime.fd)?;
        prime.handle = buffer.descriptor() as u32;
        self.table.entry(prime.handle).or_insert(Object { buffer, mapped_at: BTreeSet::new() });
        Ok(())
    }

    pub(super) fn export(&self, prime: &mut Prime) -> Result {
        prime.fd = self.buffer(prime.handle)?.export(prime.flags)?.into_raw_fd();
        Ok(())
    }

    pub(super) fn close(&mut self, close: &mut Close) -> Result {
        for address in self.table.remove(&close.handle).ok_or(Errno::INVALID)?.mapped_at {
            self.driver.memory.unmap(self.gpu, address);
        }
        Ok(())
    }

    pub(super) fn mmap_offset(&self, arguments: &mut MmapOffset) -> Result {
        arguments.value = self.buffer(arguments.value as u32)?.mmap_offset()?;
        Ok(())
    }

    pub(super) fn metadata(&self, metadata: &mut Metadata) -> Result {
        const SET: u32 = 1;
        const GET: u32 = 2;

        let buffer = self.buffer(metadata.handle)?;
        match metadata.operation {
            SET if metadata.size as usize <= metadata.bytes.len() => buffer.edit_label(|label| {
                label.metadata_flags = metadata.flags;
                label.tiling = metadata.tiling;
                label.metadata_size = metadata.size;
                label.metadata = metadata.bytes;
            }),
            GET => {
                let Label {
                    metadata_flags: flags,
                    tiling,
                    metadata_size: size,
                    metadata: bytes,
                    ..
                } = buffer.label()?;
                *metadata = Metadata { flags, tiling, size, bytes, ..*metadata };
                Ok(())
            }
            _ => Err(Errno::INVALID),
        }
    }

    pub(super) fn describe(&self, arguments: &mut Describe) -> Result {
        const HOW_IT_WAS_CREATED: u32 = 0;
        const DOMAIN_HOST: u64 = 2;
        const DOMAIN_DEVICE: u64 = 4;

        if arguments.operation != HOW_IT_WAS_CREATED {
            return Err(report::gap(format_args!("buffer operation {}", arguments.operation)));
        }
        let buffer = self.buffer(arguments.handle)?;
        let domain = if buffer.kind == Kind::Host { DOMAIN_HOST } else { DOMAIN_DEVICE };
        // SAFETY: this operation passes one description.
        let description =
            unsafe { arguments.description.get(1) }.first_mut().ok_or(Errno::FAULT)?;
        *description = Description { size: buffer.size, alignment: PAGE, domain, domain_flags: 0 };
        Ok(())
    }

    pub(super) fn change_mapping(&mut self, change: &mut ChangeMapping) -> Result {
        const MAP: u32 = 1;
        const UNMAP: u32 = 2;
        const READABLE: u32 = 1 << 1;
        const WRITABLE: u32 = 1 << 2;

        self.driver.settings.require(Feature::Vmm)?;
        let ChangeMapping { address, offset, size, flags, .. } = *change;
        let Object { buffer, mapped_at } =
            self.table.get_mut(&change.handle).ok_or(Errno::NOT_FOUND)?;
        match change.operation {
            MAP if flags & READABLE == 0 => {
                return Err(report::gap("mappings that cannot be read"));
            }
            MAP => {
                let region =
                    Region::of_buffer(address, buffer, offset, size, flags & WRITABLE != 0)?;
                self.driver.memory.map(self.gpu, region)?;
                mapped_at.insert(address);
            }
            UNMAP if mapped_at.remove(&address) => self.driver.memory.unmap(self.gpu, address),
            UNMAP => return Err(Errno::NOT_FOUND),
            operation => return Err(report::gap(format_args!("mapping operation {operation}"))),
        }
        Ok(())
    }
}
