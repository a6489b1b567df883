//! Reading and writing memory by GPU address.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use bytemuck::Pod;

use super::page_tables::Memory;
use super::region::{Owner, Region};
use crate::os::{self, PAGE};
use crate::settings::Gpu;

/// An access that the page table does not allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) address: u64,
    pub(crate) write: bool,
}

/// An atomic integer.
///
/// # Safety
///
/// Every bit pattern must be valid, and other threads must be free to change it.
pub(crate) unsafe trait Atomic: Sync {}
// SAFETY: it is an atomic integer.
unsafe impl Atomic for AtomicU16 {}
// SAFETY: it is an atomic integer.
unsafe impl Atomic for AtomicU32 {}
// SAFETY: it is an atomic integer.
unsafe impl Atomic for AtomicU64 {}

/// A word of memory, translated once and then used many times.
pub(crate) struct Pinned<T> {
    host: u64,
    _owner: Owner,
    _type: PhantomData<T>,
}

impl<T: Atomic> Deref for Pinned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the word is aligned and lies in a region, whose owner this holds.
        unsafe { &*(self.host as *const T) }
    }
}

/// Memory as one GPU sees it.
#[derive(Clone, Copy)]
pub(crate) struct AddressSpace<'a> {
    pub(crate) memory: &'a Memory,
    pub(crate) gpu: Gpu,
}

impl AddressSpace<'_> {
    /// The region that holds `address` and allows the access.
    pub(crate) fn region(self, address: u64, write: bool) -> Result<Region, Fault> {
        let region = self.memory.translate(self.gpu, address);
        region.filter(|region| region.writable || !write).ok_or(Fault { address, write })
    }

    /// The word at `address`, whose low bits are ignored as the hardware ignores them.
    pub(crate) fn word<T: Atomic>(self, address: u64, write: bool) -> Result<Pinned<T>, Fault> {
        let address = address & !(size_of::<T>() as u64 - 1);
        let region = self.region(address, write)?;
        Ok(Pinned {
            host: region.pointer(address) as u64,
            _owner: region.owner,
            _type: PhantomData,
        })
    }

    /// Calls `visit` with the offset, host address and length of each contiguous piece of a range.
    fn each_piece(
        self,
        address: u64,
        len: u64,
        write: bool,
        mut visit: impl FnMut(u64, *mut u8, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut done = 0;
        while done < len {
            let at = address + done;
            let region = self.region(at, write)?;
            let piece = (len - done).min(region.addresses.end - at);
            visit(done, region.pointer(at), piece as usize)?;
            done += piece;
        }
        Ok(())
    }

    pub(crate) fn read_bytes(self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.each_piece(address, bytes.len() as u64, false, |offset, host, len| {
            // SAFETY: the piece is readable, and `bytes` holds the whole range.
            unsafe { ptr::copy(host, bytes[offset as usize..].as_mut_ptr(), len) };
            Ok(())
        })
    }

    pub(crate) fn read<T: Pod>(self, address: u64) -> Result<T, Fault> {
        let mut value = T::zeroed();
        self.read_bytes(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    pub(crate) fn copy(self, to: u64, from: u64, len: u64) -> Result<(), Fault> {
        self.each_piece(from, len, false, |start, source, len| {
            self.each_piece(to.wrapping_add(start), len as u64, true, |offset, target, len| {
                populate(target, len);
                // SAFETY: the target is writable, and no longer than what is left of the source.
                unsafe { ptr::copy(source.add(offset as usize), target, len) };
                Ok(())
            })
        })
    }

    /// Repeats `pattern` over `len` bytes.
    pub(crate) fn fill(self, address: u64, len: u64, pattern: [u8; 4]) -> Result<(), Fault> {
        self.each_piece(address, len, true, |offset, host, len| {
            let mut pattern = pattern;
            pattern.rotate_left(offset as usize % 4);
            populate(host, len);
            // SAFETY: the piece is writable, and the words and the remainder make up the piece.
            unsafe {
                for word in 0..len / 4 {
                    host.cast::<[u8; 4]>().add(word).write(pattern);
                }
                ptr::copy(pattern.as_ptr(), host.add(len / 4 * 4), len % 4);
            }
            Ok(())
        })
    }
}

/// Faults in a large range that has not been used yet, at once and not page by page.
fn populate(start: *mut u8, len: usize) {
    const WORTHWHILE: usize = 64 << 10;
    let first_page = (start as u64).next_multiple_of(PAGE);
    if len >= WORTHWHILE && os::is_untouched(first_page, PAGE) {
        // SAFETY: this leaves the memory's contents as they are.
        unsafe { libc::madvise(first_page as _, len - PAGE as usize, libc::MADV_POPULATE_WRITE) };
    }
}
