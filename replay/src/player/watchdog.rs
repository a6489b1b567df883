//! Ends a player whose call does not return.
//!
//! A kernel may be waiting for a flag that the program set while it ran. The recorder cannot tell that
//! from the kernel's own writes, so the flag is on the tape as a read-back of the call that waits, or of a later one.
//! Before it gives up on such a call, the watchdog writes what was read back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use hiptape_trace::{Call, Payload, Tape};

use super::{Event, Journal};

const TICK: Duration = Duration::from_millis(100);
/// How many times longer than on the tape a call may take, besides the timeout.
const SLOWDOWN: u32 = 10;
/// Lets a poll give up by itself first.
const MARGIN: Duration = Duration::from_secs(1);
/// If no more bytes than this have yet to change, they are written after this long, and not only at
/// the timeout.
const FLAG: (usize, Duration) = (8, Duration::from_secs(1));

/// Memory that the CPU and kernels share, by its address in the replay, and what the tape has there.
pub(super) type Shared = BTreeMap<u64, Payload>;

#[derive(Clone)]
pub(super) struct Watchdog {
    journal: &'static Journal,
    awaited: Arc<Mutex<Awaited>>,
}

/// The call at the journal's position.
#[derive(Default)]
struct Awaited {
    took: Duration,
    read_backs: Shared,
    may_await_host: bool,
    is_paused: bool,
}

impl Watchdog {
    pub(super) fn start(
        journal: &'static Journal,
        tape: Tape,
        timeout: Duration,
    ) -> io::Result<Watchdog> {
        let watchdog = Watchdog { journal, awaited: Arc::default() };
        let watcher = watchdog.clone();
        thread::Builder::new().spawn(move || watcher.watch(&tape, timeout))?;
        Ok(watchdog)
    }

    /// Makes a call the one that is waited for. `may_await_host` is for [`Event::Hung`].
    pub(super) fn attend(&self, call: &Call, read_backs: Shared, may_await_host: bool) {
        let took = call.returned.map_or(0, |returned| returned.saturating_sub(call.entered));
        let mut awaited = self.awaited();
        *awaited = Awaited {
            took: Duration::from_nanos(took),
            read_backs,
            may_await_host,
            is_paused: false,
        };
        self.journal.set_position(call.index);
    }

    /// Does not count the time that `wait` takes: that is the player's own, or another process's.
    pub(super) fn pause_for<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.awaited().is_paused = true;
        let result = wait();
        self.awaited().is_paused = false;
        result
    }

    fn awaited(&self) -> MutexGuard<'_, Awaited> {
        self.awaited.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(&self, tape: &Tape, timeout: Duration) {
        let (mut position, mut since) = (None, Instant::now());
        loop {
            thread::sleep(TICK);
            let mut awaited = self.awaited();
            if awaited.is_paused || position != self.journal.position() {
                (position, since) = (self.journal.position(), Instant::now());
            }
            let overdue = since.elapsed().saturating_sub(awaited.took * SLOWDOWN);
            let most_bytes = match overdue {
                _ if overdue >= timeout.saturating_sub(MARGIN).max(FLAG.1) => usize::MAX,
                _ if overdue >= FLAG.1 => FLAG.0,
                _ => continue,
            };
            if let Some(call) = position.filter(|_| awaited.release(tape, most_bytes)) {
                self.journal.write(&Event::Released { call });
                since = Instant::now();
            } else if overdue > timeout.saturating_add(MARGIN) {
                self.journal.write(&Event::Hung { may_await_host: awaited.may_await_host });
                super::quit(0);
            }
        }
    }
}

impl Awaited {
    /// Writes the bytes that are not yet as they were read back, if there are some and not too many.
    fn release(&mut self, tape: &Tape, most_bytes: usize) -> bool {
        let read_backs = mem::take(&mut self.read_backs);
        let pending = || {
            let recorded =
                read_backs.iter().filter_map(|(start, it)| Some((*start, tape.bytes(it).ok()?)));
            let bytes =
                recorded.flat_map(|(start, bytes)| (start..).map(|it| it as *mut u8).zip(bytes));
            // SAFETY: the memory is the CPU's to use for as long as the call has not returned.
            bytes.filter(|&(place, byte)| unsafe { place.read_volatile() } != byte)
        };
        if pending().next().is_none() || pending().take(FLAG.0 + 1).count() > most_bytes {
            self.read_backs = read_backs;
            return false;
        }
        // SAFETY: as above.
        pending().for_each(|(place, byte)| unsafe { place.write_volatile(byte) });
        true
    }
}
