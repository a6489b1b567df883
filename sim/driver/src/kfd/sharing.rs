//! Sharing memory with a render node or another process.

use std::fs::{self, OpenOptions};
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::process;
use std::sync::Arc;

use crate::driver::Driver;
use crate::ioctl::{UserArray, plain_structs};
use crate::memory::{Allocation, Buffer, Buffers, Kind};
use crate::os::{Errno, FileId, Result};
use crate::settings::Feature;

plain_structs! {
    struct DescribeDmaBuf {
        size: u64,
        metadata: UserArray<u8>,
        metadata_size: u32,
        gpu_id: u32,
        flags: u32,
        fd: i32,
    }
    struct ImportDmaBuf { address: u64, handle: u64, gpu_id: u32, fd: i32 }
    struct ExportDmaBuf { handle: u64, flags: u32, fd: i32 }

    /// Where another process finds a buffer's file. The inode tells a reused descriptor apart.
    struct IpcHandle { process: u32, fd: i32, inode: u64 }
    struct ExportIpc { handle: u64, shared: IpcHandle, gpu_id: u32, flags: u32 }
    struct ImportIpc {
        handle: u64,
        address: u64,
        mmap_offset: u64,
        shared: IpcHandle,
        gpu_id: u32,
        flags: u32,
    }
}

/// An allocation's buffer, ready to be imported.
fn publish(driver: &Driver, handle: u64) -> Result<Arc<Buffer>> {
    let Allocation { buffer, gpu, flags, .. } = driver.allocations.get(handle)?;
    if flags & Allocation::USER != 0 {
        return Err(Errno::NOT_PERMITTED);
    }
    Buffers::publish(&buffer, gpu, flags)?;
    Ok(buffer)
}

/// Allocates a handle, at `address`, for the buffer behind a dma-buf.
fn import(driver: &Driver, fd: RawFd, gpu_id: u32, address: u64) -> Result<(u64, Arc<Buffer>)> {
    let (gpu, buffer) = (driver.gpu(gpu_id)?, driver.import(fd)?);
    let flags = buffer.label()?.allocation_flags;
    let allocation = Allocation { buffer: Arc::clone(&buffer), gpu, address, flags };
    Ok((driver.allocations.insert(allocation), buffer))
}

pub(super) fn export_dma_buf(driver: &Driver, arguments: &mut ExportDmaBuf) -> Result {
    arguments.fd = publish(driver, arguments.handle)?.export(arguments.flags)?.into_raw_fd();
    Ok(())
}

pub(super) fn describe_dma_buf(driver: &Driver, description: &mut DescribeDmaBuf) -> Result {
    let buffer = driver.import(description.fd)?;
    let label = buffer.label()?;
    let metadata = label.metadata.get(..label.metadata_size as usize).ok_or(Errno::INVALID)?;
    // SAFETY: `metadata_size` is the array's length.
    let room = unsafe { description.metadata.get(description.metadata_size as usize) };
    description.size = buffer.size;
    description.gpu_id = label.gpu_id;
    description.flags = label.allocation_flags & (Allocation::DEVICE | Allocation::HOST);
    description.metadata_size = label.metadata_size;
    if !room.is_empty() {
        room.get_mut(..metadata.len()).ok_or(Errno::INVALID)?.copy_from_slice(metadata);
    }
    Ok(())
}

pub(super) fn import_dma_buf(driver: &Driver, arguments: &mut ImportDmaBuf) -> Result {
    (arguments.handle, _) = import(driver, arguments.fd, arguments.gpu_id, arguments.address)?;
    Ok(())
}

pub(super) fn export_ipc_handle(driver: &Driver, arguments: &mut ExportIpc) -> Result {
    driver.settings.require(Feature::Ipc)?;
    let buffer = publish(driver, arguments.handle)?;
    buffer.edit_label(|label| label.runtime_flags = arguments.flags)?;
    let fd = buffer.descriptor();
    arguments.shared = IpcHandle { process: process::id(), fd, inode: FileId::of(fd)?.inode };
    Ok(())
}

pub(super) fn import_ipc_handle(driver: &Driver, arguments: &mut ImportIpc) -> Result {
    let IpcHandle { process, fd, inode } = arguments.shared;
    let path = format!("/proc/{process}/fd/{fd}");
    // A stale handle can name any file of any process, and merely opening some has effects.
    let is_the_buffer = |metadata: fs::Metadata| metadata.is_file() && metadata.ino() == inode;
    if !fs::metadata(&path).is_ok_and(is_the_buffer) {
        return Err(Errno::INVALID);
    }
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let (handle, buffer) = import(driver, file.as_raw_fd(), arguments.gpu_id, arguments.address)?;
    arguments.handle = handle;
    arguments.flags = buffer.label()?.runtime_flags;
    // The runtime lets the CPU use whatever has an offset.
    arguments.mmap_offset = if buffer.kind == Kind::Host { buffer.mmap_offset()? } else { 0 };
    Ok(())
}
