//! Taking the processor away from threads that spin on a signal.
//!
//! By default HIP waits for the GPU in a busy loop. Beside a real GPU that costs nothing, but here
//! it takes a core from the kernel that it waits for. So once work has been running for a while,
//! the pages of the signals that it will complete are closed to the program. A thread that touches
//! them again and again is left asleep until a signal changes. Any other goes on at once.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use libc::pid_t;

use super::userfault::Userfault;
use super::{Queues, aql};
use crate::os;

/// How long work runs, with no more being submitted, before the brake is applied.
const GRACE: Duration = Duration::from_micros(500);
/// The longest that a thread is held. Its wait may have a time limit, or be for something else.
const LONGEST_HOLD: Duration = Duration::from_millis(10);
/// The processor time that a thread gets between two holds. One that is back at a signal within
/// this much is spinning.
const TURN: Duration = Duration::from_micros(50);

/// The brake. It does nothing where the host allows no [`Userfault`].
#[derive(Default)]
pub(super) struct Brake {
    thread: OnceLock<Option<JoinHandle<()>>>,
    gate: OnceLock<Gate>,
}

impl Brake {
    /// Queues have work, and the program has stopped submitting more.
    pub(super) fn consider(&'static self, queues: &'static Queues) {
        let start = || {
            let gate = Gate::new()?;
            let gate = self.gate.get_or_init(|| gate);
            os::spawn("hiptape-brake", || gate.operate(queues)).ok()
        };
        self.thread.get_or_init(start).as_ref().inspect(|brake| brake.thread().unpark());
    }

    /// A signal has changed, so whoever waits should look.
    pub(super) fn release(&self) {
        if let Some(gate) = self.gate.get()
            && gate.open()
        {
            _ = (&gate.opened).write(&1_u64.to_ne_bytes());
        }
    }
}

struct Gate {
    userfault: Userfault,
    closed: Mutex<Vec<Range<u64>>>,
    /// An eventfd that tells the brake's thread when another has opened the gate.
    opened: File,
}

impl Gate {
    fn new() -> Option<Self> {
        let userfault = Userfault::open()?;
        // SAFETY: the call takes only numbers, and the descriptor is new.
        let opened =
            unsafe { os::new_file(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK)) };
        Some(Self { userfault, closed: Mutex::default(), opened: opened.ok()? })
    }

    /// Closes the pages of awaited signals, and says whether there are any.
    fn close(&self, queues: &Queues) -> bool {
        _ = (&self.opened).read(&mut [0; 8]);
        // A signal that completes after it was listed finds the lock taken, and then opens the gate.
        let mut closed = self.closed.lock().unwrap();
        *closed = queues
            .doorbells
            .busy_queues()
            .iter()
            .flat_map(|queue| aql::awaited_pages(queue))
            .collect();
        closed.sort_by_key(|pages| pages.start);
        closed.dedup();
        closed.retain(|pages| self.userfault.stop_accesses(pages));
        !closed.is_empty()
    }

    /// Says whether the gate was closed.
    fn open(&self) -> bool {
        self.closed
            .lock()
            .unwrap()
            .drain(..)
            .map(|pages| self.userfault.allow_accesses(&pages))
            .count()
            > 0
    }

    fn operate(&self, queues: &Queues) {
        loop {
            thread::park();
            let rings = queues.doorbells.collect();
            thread::sleep(GRACE);
            let mut suspects = Vec::new();
            while queues.doorbells.collect() == rings && self.close(queues) {
                suspects = self.hold(&suspects);
                self.open();
                let_run(&suspects);
            }
        }
    }

    /// Waits while only `suspects` come to the gate, and do so at once. Returns all who came.
    fn hold(&self, suspects: &[pid_t]) -> Vec<pid_t> {
        let before = processor_times(suspects);
        let deadline = Instant::now() + LONGEST_HOLD;
        let mut stopped = Vec::new();
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Some(thread) = self.userfault.next_stopped(left, Some(&self.opened))
        {
            stopped.push(thread);
            if before.get(&thread).is_none_or(|before| has_had_a_turn(thread, *before)) {
                break;
            }
        }
        stopped
    }
}

/// Waits until `threads` have had a turn, which on a busy machine can take a while.
fn let_run(threads: &[pid_t]) {
    let mut waiting = processor_times(threads);
    let start = Instant::now();
    while !waiting.is_empty() && start.elapsed() < LONGEST_HOLD {
        thread::sleep(TURN.max(start.elapsed() / 4));
        waiting.retain(|thread, before| !has_had_a_turn(*thread, *before));
    }
}

fn processor_times(threads: &[pid_t]) -> BTreeMap<pid_t, Duration> {
    threads.iter().filter_map(|thread| Some((*thread, os::processor_time(*thread)?))).collect()
}

fn has_had_a_turn(thread: pid_t, since: Duration) -> bool {
    os::processor_time(thread).is_none_or(|now| now.saturating_sub(since) >= TURN)
}
