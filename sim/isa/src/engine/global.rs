//! Global memory, seen through a cache of the device's address translation.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use crate::device::{Device, Span};
use crate::error::ErrorKind;

/// One host thread's view of global memory, for one dispatch.
pub(crate) struct Memory<'a> {
    pub device: &'a dyn Device,
    spans: Vec<Span>,
    epoch: u64,
    /// The hint of accesses that have none of their own.
    last: u8,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(device: &'a dyn Device) -> Self {
        Self { device, spans: Vec::with_capacity(8), epoch: device.mapping_epoch(), last: 0 }
    }

    /// Forgets all translations if any mapping has been removed.
    pub(crate) fn refresh(&mut self) {
        let epoch = self.device.mapping_epoch();
        if epoch != self.epoch {
            self.spans.clear();
            self.epoch = epoch;
        }
    }

    /// The span that `hint` points to, if it holds `address`.
    #[inline(always)]
    pub(crate) fn hinted(&self, hint: &Cell<u8>, address: u64) -> Option<&Span> {
        self.spans.get(usize::from(hint.get())).filter(|span| span.contains(address))
    }

    /// Points `hint` to the span that holds `address`. Returns whether that changed anything.
    pub(crate) fn aim(&mut self, hint: &Cell<u8>, address: u64) -> bool {
        let aimed = self.hinted(hint, address).is_none() && self.span(address).is_some();
        if aimed {
            hint.set(self.last);
        }
        aimed
    }

    #[inline]
    fn span(&mut self, address: u64) -> Option<&Span> {
        if !self.spans.get(usize::from(self.last)).is_some_and(|span| span.contains(address)) {
            self.last = self.search(address)?;
        }
        self.spans.get(usize::from(self.last))
    }

    fn search(&mut self, address: u64) -> Option<u8> {
        if let Some(index) = self.spans.iter().position(|span| span.contains(address)) {
            return Some(index as u8);
        }
        let span = self.device.translate(address).filter(|span| span.contains(address))?;
        if self.spans.len() > u8::MAX.into() {
            self.spans.clear();
        }
        self.spans.push(span);
        Some((self.spans.len() - 1) as u8)
    }

    /// The host memory at `address`, and how many of `bytes` follow it in the same span.
    #[inline]
    fn piece(
        &mut self,
        address: u64,
        bytes: usize,
        write: bool,
    ) -> Result<(*mut u8, usize), ErrorKind> {
        let found = self.span(address).and_then(|span| {
            let bytes = (span.len - (address - span.start)).min(bytes as u64) as usize;
            Some((span.host_range(address, bytes, write)?, bytes))
        });
        found.ok_or(ErrorKind::MemoryFault { address, write })
    }

    /// Fills `buffer` up to the first address that faults.
    pub(crate) fn read(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), ErrorKind> {
        let mut done = 0;
        while done < buffer.len() {
            let rest = &mut buffer[done..];
            let (host, bytes) = self.piece(address.wrapping_add(done as u64), rest.len(), false)?;
            // SAFETY: the span holds these bytes, and `buffer` is not GPU memory.
            unsafe { copy_whole(host, rest.as_mut_ptr(), bytes) };
            done += bytes;
        }
        Ok(())
    }

    pub(crate) fn write(&mut self, address: u64, data: &[u8]) -> Result<(), ErrorKind> {
        let mut done = 0;
        while let rest @ [_, ..] = &data[done..] {
            let (host, bytes) = self.piece(address.wrapping_add(done as u64), rest.len(), true)?;
            // SAFETY: the span holds these bytes and is writable, and `data` is not GPU memory.
            unsafe { copy_whole(rest.as_ptr(), host, bytes) };
            done += bytes;
        }
        Ok(())
    }

    /// Atomically replaces 4 or 8 bytes, and returns what they were. They must be aligned. `new` may be
    /// called more than once.
    pub(crate) fn update(
        &mut self,
        address: u64,
        bytes: usize,
        mut new: impl FnMut(u64) -> u64,
    ) -> Result<u64, ErrorKind> {
        let (host, available) = self.piece(address, bytes, true)?;
        if available < bytes || !host.addr().is_multiple_of(bytes) {
            return Err(ErrorKind::MemoryFault { address, write: true });
        }
        // SAFETY: the span holds these bytes and is writable, and they are aligned.
        Ok(unsafe {
            match bytes {
                8 => AtomicU64::from_ptr(host.cast()).update(SeqCst, SeqCst, new),
                _ => AtomicU32::from_ptr(host.cast())
                    .update(SeqCst, SeqCst, |old| new(old.into()) as u32)
                    .into(),
            }
        })
    }
}

/// Copies bytes, with one load and one store if they have the size of a GPU atomic. Kernels pass
/// data between waves with plain loads and stores of these sizes, and rely on them not tearing.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
unsafe fn copy_whole(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for the bytes.
    unsafe {
        match bytes {
            2 => to.cast::<u16>().write_unaligned(from.cast::<u16>().read_unaligned()),
            4 => to.cast::<u32>().write_unaligned(from.cast::<u32>().read_unaligned()),
            8 => write_pair(to, read_pair(from)),
            _ => std::ptr::copy_nonoverlapping(from, to, bytes),
        }
    }
}

/// Reads eight bytes, at once if they are aligned.
///
/// # Safety
///
/// The bytes must be readable.
#[inline(always)]
pub(crate) unsafe fn read_pair(from: *const u8) -> u64 {
    let from = from.cast::<u64>();
    // SAFETY: the caller vouches for the bytes. The compiler does not split a volatile access.
    unsafe { if from.is_aligned() { from.read_volatile() } else { from.read_unaligned() } }
}

/// Writes eight bytes, at once if they are aligned.
///
/// # Safety
///
/// The bytes must be writable.
#[inline(always)]
pub(crate) unsafe fn write_pair(to: *mut u8, value: u64) {
    let to = to.cast::<u64>();
    // SAFETY: the caller vouches for the bytes. The compiler does not split a volatile access.
    unsafe { if to.is_aligned() { to.write_volatile(value) } else { to.write_unaligned(value) } }
}
