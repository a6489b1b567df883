//! What the interpreter needs from the machine around it.

use std::sync::Arc;

/// The flat address at which a work-group's LDS appears, for 4 GiB.
pub const LDS_APERTURE: u64 = 1 << 48;
/// The flat address at which a work-item's scratch memory appears, for 4 GiB.
pub const SCRATCH_APERTURE: u64 = 1 << 49;

/// The surroundings of the compute units, as one queue sees them.
pub trait Device: Sync {
    /// The mapping that holds a GPU address, or `None` if an access to it faults.
    ///
    /// A dispatch caches the answer until it ends or [`Device::mapping_epoch`] changes, so the
    /// span should be as large as possible.
    fn translate(&self, address: u64) -> Option<Span>;

    /// A number that changes after any mapping is removed or loses a permission. It is polled
    /// many times per millisecond.
    fn mapping_epoch(&self) -> u64;

    /// The 100 MHz clock.
    fn clock(&self) -> u64;

    /// The rate of the counter behind `s_memtime` and HIP's `clock64`, as a multiple of 100.
    fn shader_clock_mhz(&self) -> u32 {
        2000
    }

    /// Whether image instructions work. If not, they are unsupported.
    fn has_images(&self) -> bool {
        true
    }

    /// A wave raised an interrupt with `s_sendmsg`. `payload` is the low 24 bits of its M0
    /// register, where device libraries put the id of the event to signal.
    fn interrupt(&self, payload: u32);

    /// The index of the queue's doorbell.
    fn doorbell_id(&self) -> u32;

    /// Whether the dispatch should stop. It is polled at least every few milliseconds.
    fn cancelled(&self) -> bool;

    /// Called by each thread of a dispatch as often as [`Device::cancelled`], for the device to
    /// start other work.
    fn while_running(&self) {}
}

/// A range of GPU addresses that is contiguous in host memory.
#[derive(Clone)]
pub struct Span {
    pub(crate) start: u64,
    pub(crate) len: u64,
    pub(crate) host: *mut u8,
    pub(crate) writable: bool,
    _owner: Arc<dyn Send + Sync>,
}

// SAFETY: `Span::new` requires memory that any thread may access while `_owner` lives.
unsafe impl Send for Span {}
// SAFETY: a shared `Span` is only read.
unsafe impl Sync for Span {}

impl Span {
    /// Maps the `len` bytes at GPU address `start` to `host`.
    ///
    /// The interpreter holds `owner` for as long as it uses the span. So unmapping never waits for
    /// a kernel: remove the mapping, change the epoch, and free the memory when `owner` drops.
    ///
    /// # Safety
    ///
    /// While `owner` lives, any thread must be able to read `len` bytes at `host`, and to write
    /// them if `writable`. `host` and `start` must be equal modulo 8.
    pub unsafe fn new(
        start: u64,
        len: u64,
        host: *mut u8,
        writable: bool,
        owner: Arc<dyn Send + Sync>,
    ) -> Self {
        Self { start, len, host, writable, _owner: owner }
    }

    #[inline(always)]
    pub(crate) fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.len
    }

    /// Where the host has the bytes at `address`, if the span holds them all and allows the access.
    #[inline(always)]
    pub(crate) fn host_range(&self, address: u64, bytes: usize, write: bool) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        let fits = offset < self.len && bytes as u64 <= self.len - offset;
        (fits && (self.writable || !write)).then(|| self.host.wrapping_add(offset as usize))
    }
}
