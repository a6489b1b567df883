//! Calls on an open device file, and changes to the address space that the driver must see.

use std::ffi::{CString, c_char, c_int, c_ulong, c_void};
use std::os::fd::AsRawFd;
use std::ptr;

use libc::{MAP_FAILED, off_t};

use super::hook::{forward, next, or_errno};
use crate::driver::{Driver, Node};
use crate::footprint::cost;
use crate::ioctl::Request;
use crate::memory::Kind;
use crate::os::{self, FileId};
use crate::uapi::drm::DRM_IOCTL_BASE;
use crate::uapi::kfd::AMDKFD_IOCTL_BASE;
use crate::{drm, kfd};

/// The driver and the device file, if `fd` is one of the simulator's.
fn device(fd: c_int) -> Option<(&'static Driver, Node)> {
    let driver = Driver::running()?;
    Some((driver, driver.node(fd)?))
}

/// `ioctl` is variadic. On x86-64 its `argument` arrives as a plain third argument would.
#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, code: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: the caller passes what the code requires. Linux ignores the code's upper half too.
    let request = unsafe { Request::new(code as u32, argument) };
    if matches!(request.base(), AMDKFD_IOCTL_BASE | DRM_IOCTL_BASE)
        && let Some((driver, node)) = device(fd)
    {
        cost::count_ioctl(&request);
        let result = match node {
            Node::Kfd => kfd::ioctl(driver, &request),
            Node::Render(gpu) => drm::ioctl(driver, gpu, &request),
        };
        return or_errno(result.map(|()| 0), -1);
    }
    // SAFETY: these are the caller's own arguments.
    unsafe { forward!(ioctl(fd: c_int, code: c_ulong, argument: *mut c_void) -> c_int) }
}

/// Maps a file, with a buffer's own file in place of a device file. `real` does the mapping.
fn map(
    len: usize,
    fd: c_int,
    offset: off_t,
    real: impl Fn(c_int, off_t) -> *mut c_void,
) -> *mut c_void {
    let Some(driver) = Driver::running() else { return real(fd, offset) };
    let buffers = &driver.memory.buffers;
    let file = os::borrow(fd).and_then(FileId::of).ok();
    let (buffer, address) = if file.is_some_and(|file| driver.node_of(file).is_some()) {
        let mapped = buffers.at_offset(offset as u64, len as u64).and_then(|(buffer, at)| {
            let address = real(buffer.file()?.as_raw_fd(), at as off_t);
            Ok((Some(buffer), address))
        });
        or_errno(mapped, (None, MAP_FAILED))
    } else {
        // The file may be a dma-buf.
        (file.and_then(|file| buffers.find(file)), real(fd, offset))
    };
    if address != MAP_FAILED {
        if buffer.as_ref().is_some_and(|buffer| buffer.kind == Kind::Doorbells) {
            driver.queues.doorbells.watch(address as u64, len as u64);
        }
        driver.memory.host_pages_changed(address as u64, len as u64, buffer);
    }
    address
}

macro_rules! mmap_hooks {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            at: *mut c_void,
            len: usize,
            protection: c_int,
            flags: c_int,
            fd: c_int,
            offset: off_t,
        ) -> *mut c_void {
            // SAFETY: the caller chose where to map; only the file may differ.
            map(len, fd, offset, |fd, offset| unsafe {
                forward!($name(
                    at: *mut c_void, len: usize, protection: c_int, flags: c_int,
                    fd: c_int, offset: off_t
                ) -> *mut c_void)
            })
        }
    )*};
}
mmap_hooks!(mmap, mmap64);

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(at: *mut c_void, len: usize) -> c_int {
    if let Some(driver) = Driver::running() {
        driver.memory.host_pages_changed(at as u64, len as u64, None);
    }
    // SAFETY: these are the caller's own arguments.
    unsafe { forward!(munmap(at: *mut c_void, len: usize) -> c_int) }
}

/// libdrm tells GPUs apart by this name, which it would find from a real device's number.
#[unsafe(export_name = "drmGetPrimaryDeviceNameFromFd")]
unsafe extern "C" fn primary_device_name(fd: c_int) -> *mut c_char {
    if let Some((_, Node::Render(gpu))) = device(fd) {
        let name = CString::new(format!("/dev/dri/card{}", gpu.0)).expect("the name has no NUL");
        // SAFETY: `name` is a C string. The caller frees the copy.
        return unsafe { libc::strdup(name.as_ptr()) };
    }
    // SAFETY: this is libdrm's signature.
    unsafe {
        let real = next!(drmGetPrimaryDeviceNameFromFd: fn(c_int) -> *mut c_char);
        real.map_or(ptr::null_mut(), |real| real(fd))
    }
}
