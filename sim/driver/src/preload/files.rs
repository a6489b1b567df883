//! Opening the driver's files.

use std::ffi::{c_char, c_int};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::ptr;

use libc::{FILE, mode_t};
use rustix::fs::{Mode, OFlags};

use super::hook::{forward, or_errno, path_text};
use crate::driver::{Driver, Node};
use crate::drm;
use crate::os::{self, Errno, Result};
use crate::sysfs::{self, Entry};

/// Opens a file of the simulator's, or gives `None` for any other path.
fn open_simulated(path: &str) -> Option<Result<OwnedFd>> {
    match path {
        "/dev/kfd" => return Some(Driver::start().and_then(|driver| driver.open(Node::Kfd))),
        // Under WSL, runtimes prefer this way to a real GPU.
        "/dev/dxg" => return Some(Err(Errno::NOENT)),
        _ => {}
    }
    if let Some(entry) = sysfs::find(path) {
        return Some(entry.and_then(|entry| match entry {
            Entry::File(text) => file_holding(text),
            // Only its path can be listed, so any folder serves.
            Entry::Folder => rustix::fs::open("/", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()),
        }));
    }
    // A program that does not use ROCm keeps the machine's own graphics devices.
    let driver = Driver::running()?;
    if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        let gpu = driver.settings.each_gpu().find(|gpu| minor.parse() == Ok(gpu.render_minor()));
        return Some(gpu.ok_or(Errno::NOENT).and_then(|gpu| driver.open(Node::Render(gpu))));
    }
    path.ends_with("/amdgpu.ids").then(|| file_holding(&drm::name_table(driver.settings)))
}

fn file_holding(text: &str) -> Result<OwnedFd> {
    let file = os::memory_file(c"hiptape-text")?;
    rustix::io::pwrite(&file, text.as_bytes(), 0)?;
    Ok(file)
}

/// `open` is variadic. On x86-64 its `mode` arrives as a plain third argument would, and glibc's
/// definitions, the fortified ones included, ignore it unless the flags call for it.
macro_rules! open_hooks {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
            // SAFETY: the caller passes a C string.
            match unsafe { path_text(path) }.and_then(open_simulated) {
                Some(file) => or_errno(file.map(OwnedFd::into_raw_fd), -1),
                // SAFETY: these are the caller's own arguments.
                None => unsafe {
                    forward!($name(path: *const c_char, flags: c_int, mode: mode_t) -> c_int)
                },
            }
        }
    )*};
}
open_hooks!(open, open64, __open_2, __open64_2);

/// The simulator's paths are absolute, so the folder makes no difference to them.
macro_rules! openat_hooks {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            folder: c_int,
            path: *const c_char,
            flags: c_int,
            mode: mode_t,
        ) -> c_int {
            // SAFETY: the caller passes a C string.
            match unsafe { path_text(path) }.and_then(open_simulated) {
                Some(file) => or_errno(file.map(OwnedFd::into_raw_fd), -1),
                // SAFETY: these are the caller's own arguments.
                None => unsafe {
                    forward!($name(
                        folder: c_int, path: *const c_char, flags: c_int, mode: mode_t
                    ) -> c_int)
                },
            }
        }
    )*};
}
openat_hooks!(openat, openat64);

macro_rules! fopen_hooks {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, mode: *const c_char) -> *mut FILE {
            // SAFETY: the caller passes two C strings.
            unsafe {
                match path_text(path).and_then(open_simulated) {
                    Some(file) => {
                        or_errno(file.and_then(|file| stream(file, mode)), ptr::null_mut())
                    }
                    None => forward!($name(path: *const c_char, mode: *const c_char) -> *mut FILE),
                }
            }
        }
    )*};
}
fopen_hooks!(fopen, fopen64);

/// # Safety
///
/// `mode` must be a C string.
unsafe fn stream(file: OwnedFd, mode: *const c_char) -> Result<*mut FILE> {
    // SAFETY: the descriptor is open, and the stream owns it from here on.
    let stream = unsafe { libc::fdopen(file.as_raw_fd(), mode) };
    if stream.is_null() {
        return Err(os::errno());
    }
    _ = file.into_raw_fd();
    Ok(stream)
}
