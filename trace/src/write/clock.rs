//! The clock that stamps events, and so orders threads without anything shared between them.

use std::fs;
use std::time::{Duration, SystemTime};

use crate::wire::records::Timing;

/// The kernel keeps time by the time-stamp counter only if that is steady, and equal on all cores.
const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
/// A tick is eight cycles, so that the time between two quick events fits in a byte.
const CYCLES_PER_TICK: u64 = 8;
/// Long enough to learn the counter's rate to about one part in ten thousand.
const CALIBRATION: Duration = Duration::from_micros(500);

#[derive(Clone, Copy, Debug)]
pub(super) enum Clock {
    /// Costs less than half as much to read as the system's clock.
    Counter {
        start: u64,
    },
    System {
        start: u64,
    },
}

impl Clock {
    pub(super) fn start() -> (Clock, Timing) {
        let steady = fs::read(CLOCK_SOURCE).is_ok_and(|source| source == b"tsc\n");
        let boot_id = boot_id();
        let (boot_time, start) = read_both();
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let ticks_per_second = 1_000_000_000;
        let mut timing =
            Timing { ticks_per_second, started, boot_id, boot_time, ..Timing::default() };
        if !steady {
            return (Clock::System { start: boot_time }, timing);
        }
        let counter = start / CYCLES_PER_TICK;
        std::thread::sleep(CALIBRATION);
        (timing.ticks_per_second, timing.counter) = (rate_since(boot_time, counter), Some(counter));
        (Clock::Counter { start: counter * CYCLES_PER_TICK }, timing)
    }

    /// The ticks since the start.
    #[inline(always)]
    pub(super) fn now(&self) -> u64 {
        match self {
            Clock::Counter { start } => cycles().saturating_sub(*start) / CYCLES_PER_TICK,
            Clock::System { start } => boot_time().saturating_sub(*start),
        }
    }
}

/// The rate of a tape's ticks over all the time since it started, if that was on this machine.
#[cfg(feature = "read")]
pub(crate) fn measured_rate(timing: &Timing) -> Option<u64> {
    let counter = timing.counter.filter(|_| timing.boot_id == boot_id())?;
    // The counter stops or starts again when the machine sleeps.
    Some(rate_since(timing.boot_time, counter))
        .filter(|rate| rate.abs_diff(timing.ticks_per_second) < timing.ticks_per_second / 1000)
}

fn rate_since(boot_time: u64, counter: u64) -> u64 {
    let (now, cycles) = read_both();
    let ticks = (cycles / CYCLES_PER_TICK).wrapping_sub(counter);
    (ticks as f64 * 1e9 / now.wrapping_sub(boot_time) as f64) as u64
}

fn boot_id() -> String {
    fs::read_to_string(BOOT_ID).unwrap_or_default().trim().to_owned()
}

/// Both clocks at one moment: the best of a few tries, since any one may be interrupted.
fn read_both() -> (u64, u64) {
    let tries = (0..5).map(|_| (cycles(), boot_time(), cycles()));
    let (before, time, after) =
        tries.min_by_key(|(before, _, after)| after.wrapping_sub(*before)).expect("five tries");
    (time, before.midpoint(after))
}

/// The nanoseconds since boot, which Perfetto and rocprofv3 count too.
fn boot_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[inline(always)]
fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}
