//! Exported dma-bufs, each of which keeps its buffer alive until it is closed.
//!
//! A dma-buf can be duplicated, inherited and sent to another process, so its end cannot be seen
//! from here. Each therefore holds a lock on a byte of the buffer's file. The host's kernel drops
//! that lock with the last reference to the dma-buf, wherever that is.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags};

use super::buffer::Buffer;
use crate::os::{self, Result};

/// The dma-bufs that were open when they were last checked.
#[derive(Default)]
pub(crate) struct DmaBufs(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the buffer's mmap offset and the byte that is locked.
    open: BTreeMap<(u64, i64), Arc<Buffer>>,
    exported: u32,
}

impl DmaBufs {
    /// A new dma-buf for a buffer. Of `flags`, `O_CLOEXEC` counts.
    pub(crate) fn export(&self, buffer: &Arc<Buffer>, flags: u32) -> Result<OwnedFd> {
        self.forget_closed_of(buffer);
        let path = format!("/proc/thread-self/fd/{}", buffer.file()?.as_raw_fd());
        let flags = OFlags::from_bits_retain(flags) & OFlags::CLOEXEC | OFlags::RDWR;
        let dma_buf = rustix::fs::open(path, flags, Mode::empty())?;
        let mut state = self.0.lock().unwrap();
        state.exported = state.exported.wrapping_add(1);
        // Other processes may export the same buffer.
        let byte = i64::from(std::process::id()) << 32 | i64::from(state.exported);
        lock(dma_buf.as_fd(), libc::F_OFD_SETLK, byte)?;
        state.open.insert((buffer.mmap_offset()?, byte), Arc::clone(buffer));
        Ok(dma_buf)
    }

    /// Lets go of the buffers whose dma-bufs were closed. Returns how many dma-bufs are open.
    pub(crate) fn forget_closed(&self) -> usize {
        let mut state = self.0.lock().unwrap();
        state.open.retain(|&(_, byte), buffer| is_open(buffer, byte));
        state.open.len()
    }

    /// Does the same for one buffer.
    pub(crate) fn forget_closed_of(&self, buffer: &Buffer) {
        let Ok(offset) = buffer.mmap_offset() else { return };
        let its = (offset, 0)..=(offset, i64::MAX);
        let mut state = self.0.lock().unwrap();
        state.open.extract_if(its, |&(_, byte), buffer| !is_open(buffer, byte)).for_each(drop);
    }
}

fn is_open(buffer: &Buffer, byte: i64) -> bool {
    let holder = buffer.file().and_then(|file| lock(file, libc::F_OFD_GETLK, byte));
    holder.is_ok_and(|kind| kind != libc::F_UNLCK)
}

/// Takes or tests a lock on one byte. A test returns the kind of lock that is in the way.
fn lock(file: BorrowedFd, command: c_int, byte: i64) -> Result<c_int> {
    let (l_type, l_whence) = (libc::F_WRLCK as i16, libc::SEEK_SET as i16);
    let mut lock = libc::flock { l_type, l_whence, l_start: byte, l_len: 1, l_pid: 0 };
    // SAFETY: both commands take a `flock`.
    let failed = unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } != 0;
    if failed { Err(os::errno()) } else { Ok(lock.l_type.into()) }
}
