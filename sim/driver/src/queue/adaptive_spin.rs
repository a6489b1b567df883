//! Looking for more work before going to sleep, for as long as that pays.

use std::hint;
use std::time::{Duration, Instant};

const LONGEST_WAIT: Duration = Duration::from_micros(40);
const MOST_TURNS_SKIPPED: u32 = 64;

/// Spinning saves a wake-up if the program runs on another core. If it shares this one, spinning
/// only keeps it waiting. So each spin in vain doubles the number of turns that go without.
#[derive(Default)]
pub(super) struct AdaptiveSpin {
    penalty: u32,
    turns_to_skip: u32,
}

impl AdaptiveSpin {
    /// Says whether `ready` came true in time.
    pub(super) fn until(&mut self, ready: impl Fn() -> bool) -> bool {
        if self.turns_to_skip > 0 {
            self.turns_to_skip -= 1;
            return false;
        }
        let start = Instant::now();
        while start.elapsed() < LONGEST_WAIT {
            if ready() {
                self.penalty /= 2;
                return true;
            }
            hint::spin_loop();
        }
        self.turns_to_skip = self.penalty;
        self.penalty = (self.penalty * 2).clamp(1, MOST_TURNS_SKIPPED);
        false
    }
}
