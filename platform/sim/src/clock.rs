//! The GPU's clock, which follows real time.

/// Ticks of the GPU's clock in a second.
pub(crate) const FREQUENCY: u64 = 100_000_000;
/// Nanoseconds in a tick.
pub(crate) const TICK_NS: u64 = 1_000_000_000 / FREQUENCY;

/// Ticks since the machine started.
pub(crate) fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * FREQUENCY + time.tv_nsec as u64 / TICK_NS
}
