//! Memory that the runtime is pointed to.

use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};

use crate::recorded::{MIN_OUTPUT_BYTES, PAGE};

/// No piece has more bytes. A count that asks for more is garbage, and a runtime that trusts it crashes anyway.
const MAX_BYTES: usize = 4 << 30;

/// Zeroed pieces of memory that stay in place until it is dropped.
#[derive(Default)]
pub(super) struct Storage {
    pieces: Vec<Vec<u128>>,
    mappings: Vec<Pages>,
}

impl Storage {
    /// Room for `size` bytes, at most [`MAX_BYTES`], with a zero after them.
    pub(super) fn zeroed(&mut self, size: usize) -> *mut u8 {
        let size = size.clamp(MIN_OUTPUT_BYTES, MAX_BYTES);
        let mut piece = vec![0_u128; size / size_of::<u128>() + 1];
        let start = piece.as_mut_ptr().cast();
        self.pieces.push(piece);
        start
    }

    /// The address of a copy of `bytes`, with a zero after it.
    pub(super) fn hold(&mut self, bytes: &[u8]) -> u64 {
        let size = bytes.len().min(MAX_BYTES);
        let start = self.zeroed(size);
        // SAFETY: the new piece has room for `size` bytes.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start, size) };
        start as u64
    }

    /// As [`hold`](Self::hold), but the copy starts a page, as a code object in a file does.
    pub(super) fn hold_in_pages(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let pages = Pages::usable(bytes.len() as u64 + 1)?;
        Ok(self.fill(pages, 0, bytes))
    }

    /// As [`hold`](Self::hold), but what follows the copy cannot be read.
    pub(super) fn hold_before_guard(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let room = (bytes.len() as u64).next_multiple_of(PAGE);
        let pages = Pages::usable(room + PAGE)?;
        // SAFETY: the last page of the mapping is ours, and holds nothing.
        if unsafe { libc::mprotect((pages.start() + room) as _, PAGE as usize, libc::PROT_NONE) }
            != 0
        {
            return Err(io::Error::last_os_error());
        }
        Ok(self.fill(pages, room - bytes.len() as u64, bytes))
    }

    fn fill(&mut self, pages: Pages, offset: u64, bytes: &[u8]) -> u64 {
        let start = pages.start() + offset;
        // SAFETY: the callers mapped room for `bytes` at `offset`.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start as *mut u8, bytes.len()) };
        self.mappings.push(pages);
        start
    }
}

/// Whether the CPU can read a byte. The kernel tries, so that nothing faults.
pub(super) fn is_readable(address: u64) -> bool {
    io::pipe().is_ok_and(|(_reader, writer)| {
        // SAFETY: the kernel checks the address.
        unsafe { libc::write(writer.as_raw_fd(), address as *const _, 1) == 1 }
    })
}

/// Anonymous pages, which cost nothing until they are touched.
pub(super) struct Pages {
    start: NonNull<libc::c_void>,
    size: usize,
}

// SAFETY: the pages belong to no thread.
unsafe impl Send for Pages {}

impl Pages {
    /// Zeroed pages.
    pub(super) fn usable(size: u64) -> io::Result<Pages> {
        Pages::map(0, size, libc::PROT_READ | libc::PROT_WRITE, 0)
    }

    /// Pages that cannot be read or written.
    pub(super) fn guard(size: u64) -> io::Result<Pages> {
        Pages::map(0, size, libc::PROT_NONE, 0)
    }

    /// Guard pages at an address that must be free.
    pub(super) fn guard_at(address: u64, size: u64) -> io::Result<Pages> {
        Pages::map(address, size, libc::PROT_NONE, libc::MAP_FIXED_NOREPLACE)
    }

    fn map(address: u64, size: u64, protection: i32, flags: i32) -> io::Result<Pages> {
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: without `MAP_FIXED`, a new mapping replaces nothing.
        let start = unsafe { libc::mmap(address as _, size as usize, protection, flags, -1, 0) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED);
        Ok(Pages { start: start.ok_or_else(io::Error::last_os_error)?, size: size as usize })
    }

    pub(super) fn start(&self) -> u64 {
        self.start.as_ptr() as u64
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.start.as_ptr(), self.size) };
    }
}
