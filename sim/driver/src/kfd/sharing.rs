//! Sharing memory with a render node or another process.

use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::process;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use rustix::fs::{FileType, Mode, OFlags, Stat};

use crate::driver::Driver;
use crate::memory::{Allocation, Buffer, Buffers};
use crate::os::{Errno, FileId, Result};
use crate::settings::Feature;
use crate::uapi::kfd::*;

/// Where another process finds a buffer's file. The inode tells a reused descriptor apart.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct ShareHandle {
    process: u32,
    fd: i32,
    inode: u64,
}

/// An allocation's buffer, ready to be imported.
fn publish(driver: &Driver, handle: u64) -> Result<Arc<Buffer>> {
    let Allocation { buffer, gpu, flags, .. } = driver.allocations.get(handle)?;
    if flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR != 0 {
        return Err(Errno::PERM);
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

pub(super) fn export_dma_buf(
    driver: &Driver,
    arguments: &mut kfd_ioctl_export_dmabuf_args,
) -> Result {
    let buffer = publish(driver, arguments.handle)?;
    arguments.dmabuf_fd = driver.memory.dma_bufs.export(&buffer, arguments.flags)?.into_raw_fd();
    Ok(())
}

pub(super) fn describe_dma_buf(
    driver: &Driver,
    description: &mut kfd_ioctl_get_dmabuf_info_args,
) -> Result {
    let buffer = driver.import(description.dmabuf_fd)?;
    let label = buffer.label()?;
    let metadata = label.metadata.get(..label.metadata_size as usize).ok_or(Errno::INVAL)?;
    // SAFETY: `metadata_size` is the array's length.
    let room = unsafe { description.metadata_ptr.get(description.metadata_size as usize) };
    description.size = buffer.size;
    description.gpu_id = label.gpu_id;
    description.flags =
        label.allocation_flags & (KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_GTT);
    description.metadata_size = label.metadata_size;
    if !room.is_empty() {
        room.get_mut(..metadata.len()).ok_or(Errno::INVAL)?.copy_from_slice(metadata);
    }
    Ok(())
}

pub(super) fn import_dma_buf(
    driver: &Driver,
    arguments: &mut kfd_ioctl_import_dmabuf_args,
) -> Result {
    (arguments.handle, _) =
        import(driver, arguments.dmabuf_fd, arguments.gpu_id, arguments.va_addr)?;
    Ok(())
}

pub(super) fn export_ipc_handle(
    driver: &Driver,
    arguments: &mut kfd_ioctl_ipc_export_handle_args,
) -> Result {
    driver.settings.require(Feature::Ipc)?;
    let buffer = publish(driver, arguments.handle)?;
    buffer.edit_label(|label| label.runtime_flags = arguments.flags)?;
    let file = buffer.file()?;
    let (fd, inode) = (file.as_raw_fd(), FileId::of(file)?.inode);
    arguments.share_handle = bytemuck::cast(ShareHandle { process: process::id(), fd, inode });
    Ok(())
}

pub(super) fn import_ipc_handle(
    driver: &Driver,
    arguments: &mut kfd_ioctl_ipc_import_handle_args,
) -> Result {
    let ShareHandle { process, fd, inode } = bytemuck::cast(arguments.share_handle);
    let path = format!("/proc/{process}/fd/{fd}");
    // A stale handle can name any file of any process, and merely opening some has effects.
    let is_the_buffer =
        |it: Stat| FileType::from_raw_mode(it.st_mode).is_file() && it.st_ino == inode;
    if !rustix::fs::stat(&path).is_ok_and(is_the_buffer) {
        return Err(Errno::INVAL);
    }
    let file = rustix::fs::open(path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
    let (handle, buffer) = import(driver, file.as_raw_fd(), arguments.gpu_id, arguments.va_addr)?;
    arguments.handle = handle;
    arguments.flags = buffer.label()?.runtime_flags;
    // Without an offset, libhsakmt leaves the memory's node uninitialised.
    arguments.mmap_offset = buffer.mmap_offset()?;
    Ok(())
}
