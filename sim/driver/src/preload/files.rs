//! Opening the driver's files.

use std::ffi::{c_char, c_int};
use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::ptr;

use libc::{FILE, mode_t};

use super::{forward, or_errno, path_text};
use crate::driver::{Driver, Node};
use crate::os::{self, Errno, Result};
use crate::{drm, sysfs};

/// Opens a file of the simulator's, or gives `None` for any other path.
fn open_simulated(path: &str) -> Option<Result<File>> {
    match path {
        "/dev/kfd" => return Some(Driver::start().and_then(|driver| driver.open(Node::Kfd))),
        // Under WSL, runtimes prefer this way to a real GPU.
        "/dev/dxg" => return Some(Err(Errno::NOT_FOUND)),
        _ => {}
    }
    if let Some(text) = sysfs::read(path) {
        return Some(text.and_then(file_holding));
    }
    // A program that does not use ROCm keeps the machine's own graphics devices.
    let driver = Driver::running()?;
    if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        let gpu = driver.settings.each_gpu().find(|gpu| minor.parse() == Ok(gpu.render_minor()));
        return Some(gpu.ok_or(Errno::NOT_FOUND).and_then(|gpu| driver.open(Node::Render(gpu))));
    }
    path.ends_with("/amdgpu.ids").then(|| file_holding(&drm::name_table(driver.settings.model)))
}

fn file_holding(text: &str) -> Result<File> {
    let file = os::memory_file(c"hiptape-text")?;
    file.write_all_at(text.as_bytes(), 0)?;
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
                Some(file) => or_errno(file.map(File::into_raw_fd), -1),
                // SAFETY: these are the caller's own arguments.
                None => unsafe {
                    forward!($name(path: *const c_char, flags: c_int, mode: mode_t) -> c_int)
                },
            }
        }
    )*};
}
open_hooks!(open, open64, __open_2, __open64_2);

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
unsafe fn stream(file: File, mode: *const c_char) -> Result<*mut FILE> {
    // SAFETY: the descriptor is open, and the stream owns it from here on.
    let stream = unsafe { libc::fdopen(file.as_raw_fd(), mode) };
    if stream.is_null() {
        return Err(Errno::last());
    }
    _ = file.into_raw_fd();
    Ok(stream)
}
