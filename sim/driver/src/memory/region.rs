//! An entry of a GPU's page table.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use hiptape_gfx1030::Span;

use super::buffer::{Buffer, Kind};
use crate::os::{Errno, PAGE, Result};

/// Keeps a buffer's memory alive. Pages of the program's own have no such owner.
pub(super) type Owner = Option<Arc<Buffer>>;

/// GPU addresses that are contiguous in host memory.
///
/// The memory is valid while the region lives. For pages of the program's own that rests on the
/// program, which must not free what it has told a GPU to use.
#[derive(Clone)]
pub(crate) struct Region {
    pub(crate) addresses: Range<u64>,
    pub(crate) writable: bool,
    host: u64,
    pub(super) owner: Owner,
}

impl Region {
    /// Places `len` bytes of a buffer, from `offset`, at `address`.
    pub(crate) fn of_buffer(
        address: u64,
        buffer: &Arc<Buffer>,
        offset: u64,
        len: u64,
        writable: bool,
    ) -> Result<Self> {
        if len == 0 || !offset.is_multiple_of(PAGE) || offset.saturating_add(len) > buffer.size {
            return Err(Errno::INVAL);
        }
        let addresses = address..address.checked_add(len).ok_or(Errno::INVAL)?;
        Ok(Self {
            addresses,
            writable,
            host: buffer.host + offset,
            owner: Some(Arc::clone(buffer)),
        })
    }

    /// Pages that a GPU sees at the same address as the CPU, and whether it may write them.
    pub(super) fn of_host((addresses, writable): (Range<u64>, bool)) -> Self {
        Self { host: addresses.start, addresses, writable, owner: None }
    }

    /// What the memory is made of.
    pub(crate) fn kind(&self) -> Kind {
        self.owner.as_ref().map_or(Kind::User, |buffer| buffer.kind)
    }

    /// The region as the interpreter takes it.
    pub(crate) fn into_span(self) -> Span {
        static NO_OWNER: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
        let owner: Arc<dyn Send + Sync> = match self.owner {
            Some(buffer) => buffer,
            None => NO_OWNER.clone(),
        };
        let Range { start, end } = self.addresses;
        // SAFETY: the span takes over what keeps the region valid, and both start on a page.
        unsafe { Span::new(start, end - start, self.host as *mut u8, self.writable, owner) }
    }

    pub(super) fn pointer(&self, address: u64) -> *mut u8 {
        (self.host + (address - self.addresses.start)) as *mut u8
    }
}
