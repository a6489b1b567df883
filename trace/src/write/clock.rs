//! The clock that stamps events, and so orders threads without anything shared between them.

use std::time::{Duration, Instant, SystemTime};

use crate::wire::records::Timing;

/// The kernel keeps time by the time-stamp counter only if that is steady, and equal on all cores.
const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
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
        start: Instant,
    },
}

impl Clock {
    pub(super) fn start() -> (Clock, Timing) {
        let steady = std::fs::read(CLOCK_SOURCE).is_ok_and(|source| source == b"tsc\n");
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        if !steady {
            let timing = Timing { ticks_per_second: 1_000_000_000, started };
            return (Clock::System { start: Instant::now() }, timing);
        }
        let (first_instant, start) = read_both();
        std::thread::sleep(CALIBRATION);
        let (last_instant, end) = read_both();
        let ticks = end.wrapping_sub(start) / CYCLES_PER_TICK;
        let rate = ticks as f64 / (last_instant - first_instant).as_secs_f64();
        (Clock::Counter { start }, Timing { ticks_per_second: rate as u64, started })
    }

    /// The ticks since the start.
    #[inline(always)]
    pub(super) fn now(&self) -> u64 {
        match self {
            Clock::Counter { start } => cycles().saturating_sub(*start) / CYCLES_PER_TICK,
            Clock::System { start } => start.elapsed().as_nanos() as u64,
        }
    }
}

/// Both clocks at one moment: the best of a few tries, since any one may be interrupted.
fn read_both() -> (Instant, u64) {
    let tries = (0..5).map(|_| (cycles(), Instant::now(), cycles()));
    let (before, instant, after) =
        tries.min_by_key(|(before, _, after)| after.wrapping_sub(*before)).expect("five tries");
    (instant, before.midpoint(after))
}

#[inline(always)]
fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}
