//! Ends a player whose call does not return.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use hiptape_trace::Call;

use super::{Event, Journal};

const TICK: Duration = Duration::from_millis(100);
/// How many times longer than on the tape a call may take, besides the timeout.
const SLOWDOWN: u32 = 10;
/// Lets a poll give up by itself first.
const MARGIN: Duration = Duration::from_secs(1);

pub(super) struct Watchdog {
    journal: &'static Journal,
    timeout: Duration,
    /// The nanoseconds that the call at the journal's position took on the tape.
    recorded: Arc<AtomicU64>,
}

impl Watchdog {
    pub(super) fn start(journal: &'static Journal, timeout: Duration) -> io::Result<Watchdog> {
        let recorded = Arc::new(AtomicU64::new(0));
        let watchdog = Watchdog { journal, timeout, recorded: recorded.clone() };
        thread::Builder::new().spawn(move || watchdog.watch())?;
        Ok(Watchdog { journal, timeout, recorded })
    }

    /// Makes a call the one that is waited for.
    pub(super) fn attend(&self, call: &Call) {
        let duration = call.returned.map_or(0, |returned| returned.saturating_sub(call.entered));
        self.recorded.store(duration, Ordering::Relaxed);
        self.journal.set_position(call.index);
    }

    fn watch(&self) {
        let (mut position, mut since) = (None, Instant::now());
        loop {
            thread::sleep(TICK);
            let recorded = Duration::from_nanos(self.recorded.load(Ordering::Relaxed));
            if position != self.journal.position() {
                (position, since) = (self.journal.position(), Instant::now());
            } else if since.elapsed() > self.timeout.saturating_add(MARGIN + recorded * SLOWDOWN) {
                self.journal.write(&Event::Hung);
                super::quit(0);
            }
        }
    }
}
