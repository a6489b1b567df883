//! Asking about the driver's files without opening them.

use std::ffi::{c_char, c_int, c_uint};

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, S_IFCHR, S_IFDIR, S_IFLNK, S_IFREG, mode_t};

use super::hook::{forward, next, or_errno, path_text};
use crate::os::{Errno, PAGE, Result};
use crate::sysfs::{self, Entry};

/// The type and permissions of a file of the simulator's, or `None` for any other path.
///
/// # Safety
///
/// `path` must be null or a C string.
unsafe fn mode(path: *const c_char, flags: c_int) -> Option<Result<mode_t>> {
    // SAFETY: the caller passes a C string.
    let path = unsafe { path_text(path) }?;
    if path == "/dev/kfd" {
        return Some(Ok(S_IFCHR | 0o666));
    }
    if flags & AT_SYMLINK_NOFOLLOW != 0 && sysfs::read_link(path).is_some_and(|link| link.is_ok()) {
        return Some(Ok(S_IFLNK | 0o777));
    }
    Some(sysfs::find(path)?.map(|entry| match entry {
        Entry::File(_) => S_IFREG | 0o444,
        Entry::Folder => S_IFDIR | 0o755,
    }))
}

/// Defines functions of the `stat` family. Each comes with the `fstatat` call that does the same,
/// for where libc has no such function: glibc 2.33 replaced those that take a version number.
macro_rules! stat_hooks {
    ($(
        $names:tt $parameters:tt => fstatat($folder:expr, $path:ident, $status:ident, $flags:expr);
    )*) => {$(
        stat_hooks!(@each $names $parameters $folder, $path, $status, $flags);
    )*};
    (@each [$($name:ident),*] $parameters:tt $folder:expr, $path:ident, $status:ident, $flags:expr) => {$(
        stat_hooks!(@one $name $parameters $folder, $path, $status, $flags);
    )*};
    (
        @one $name:ident ($($parameter:ident: $type:ty),*)
        $folder:expr, $path:ident, $status:ident, $flags:expr
    ) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> c_int {
            // SAFETY: the caller passes a C string and room for the answer, which is all integers.
            unsafe {
                let Some(mode) = mode($path, $flags) else {
                    return match next!($name: fn($($type),*) -> c_int) {
                        Some(real) => real($($parameter),*),
                        None => libc::syscall(libc::SYS_newfstatat, $folder, $path, $status, $flags) as _,
                    };
                };
                let answer = |mode| {
                    $status.write_bytes(0, 1);
                    ((*$status).st_mode, (*$status).st_nlink) = (mode, 1);
                    ((*$status).st_size, (*$status).st_blksize) = (PAGE as _, PAGE as _);
                    0
                };
                or_errno(mode.map(answer), -1)
            }
        }
    };
}
stat_hooks! {
    [stat, stat64] (path: *const c_char, status: *mut libc::stat)
        => fstatat(AT_FDCWD, path, status, 0);
    [lstat, lstat64] (path: *const c_char, status: *mut libc::stat)
        => fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
    [fstatat, fstatat64] (folder: c_int, path: *const c_char, status: *mut libc::stat, flags: c_int)
        => fstatat(folder, path, status, flags);
    [__xstat, __xstat64] (version: c_int, path: *const c_char, status: *mut libc::stat)
        => fstatat(AT_FDCWD, path, status, 0);
    [__lxstat, __lxstat64] (version: c_int, path: *const c_char, status: *mut libc::stat)
        => fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn statx(
    folder: c_int,
    path: *const c_char,
    flags: c_int,
    mask: c_uint,
    status: *mut libc::statx,
) -> c_int {
    // SAFETY: the caller passes a C string and room for the answer, which is all integers.
    unsafe {
        let Some(mode) = mode(path, flags) else {
            return forward!(statx(
                folder: c_int, path: *const c_char, flags: c_int, mask: c_uint,
                status: *mut libc::statx
            ) -> c_int);
        };
        let answer = |mode| {
            status.write_bytes(0, 1);
            let status = &mut *status;
            (status.stx_mask, status.stx_mode) = (libc::STATX_BASIC_STATS, mode as u16);
            (status.stx_nlink, status.stx_size, status.stx_blksize) = (1, PAGE, PAGE as u32);
            0
        };
        or_errno(mode.map(answer), -1)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn access(path: *const c_char, wanted: c_int) -> c_int {
    let check =
        |mode: mode_t| if wanted as mode_t & !mode == 0 { Ok(0) } else { Err(Errno::ACCESS) };
    // SAFETY: these are the caller's own arguments.
    unsafe {
        match mode(path, 0) {
            Some(mode) => or_errno(mode.and_then(check), -1),
            None => forward!(access(path: *const c_char, wanted: c_int) -> c_int),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readlink(path: *const c_char, room: *mut u8, size: usize) -> isize {
    // SAFETY: the caller passes a C string, and `size` bytes of room.
    unsafe {
        let Some(target) = path_text(path).and_then(sysfs::read_link) else {
            return forward!(readlink(path: *const c_char, room: *mut u8, size: usize) -> isize);
        };
        let answer = |target: &str| {
            let len = target.len().min(size);
            room.copy_from(target.as_ptr(), len);
            len as isize
        };
        or_errno(target.map(answer), -1)
    }
}
