//! The GPU's clock, which follows real time.

use crate::os;

/// Ticks of the GPU's clock in a second.
pub(crate) const FREQUENCY: u64 = 100_000_000;
/// Nanoseconds in a tick.
pub(crate) const TICK_NS: u64 = 1_000_000_000 / FREQUENCY;

/// Ticks since the machine started.
pub(crate) fn now() -> u64 {
    let time = os::read_clock(libc::CLOCK_BOOTTIME).unwrap_or_default();
    time.as_secs() * FREQUENCY + u64::from(time.subsec_nanos()) / TICK_NS
}
