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
use super::{Engine, Queue, Queues, aql, sdma};
use crate::memory::Kind;
use crate::os::{self, PAGE};

/// A thread is held only so long, since its wait may have a time limit or be for something else.
/// The time grows while it keeps spinning.
const FIRST_HOLD: Duration = Duration::from_millis(1);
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
    /// Queues have work that the program may be waiting for.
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
        // A queue that completes a signal meanwhile waits for the lock, and then opens the gate.
        let mut closed = self.closed.lock().unwrap();
        *closed =
            queues.doorbells.busy_queues().iter().flat_map(|queue| awaited_pages(queue)).collect();
        closed.sort_by_key(|pages| pages.start);
        closed.dedup();
        closed.retain(|pages| self.userfault.stop_accesses(pages));
        !closed.is_empty()
    }

    /// Says whether the gate was closed.
    fn open(&self) -> bool {
        let mut closed = self.closed.lock().unwrap();
        let was_closed = !closed.is_empty();
        closed.drain(..).for_each(|pages| self.userfault.allow_accesses(&pages));
        was_closed
    }

    fn operate(&self, queues: &Queues) {
        let mut suspects = Vec::new();
        loop {
            thread::park();
            let rings = queues.doorbells.collect();
            let mut hold = FIRST_HOLD;
            while queues.doorbells.collect() == rings {
                let before = processor_times(&suspects);
                if !self.close(queues) {
                    break;
                }
                let stopped = self.hold(&before, hold);
                if !stopped.is_empty() {
                    suspects.clone_from(&stopped);
                }
                self.open();
                let_run(&stopped);
                hold = (hold * 4).min(LONGEST_HOLD);
            }
        }
    }

    /// Waits while the only threads to come to the gate are those in `before`, and they come at
    /// once. Returns all who came.
    fn hold(&self, before: &BTreeMap<pid_t, Duration>, longest: Duration) -> Vec<pid_t> {
        let deadline = Instant::now() + longest;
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

/// The pages of the signals that a queue is about to complete. They hold nothing but signals.
fn awaited_pages(queue: &Queue) -> Vec<Range<u64>> {
    let signals = match queue.engine {
        Engine::Compute => aql::awaited_signals(queue),
        Engine::Copy => Vec::from_iter(sdma::awaited_signal(queue)),
    };
    let can_be_closed = |signal: &u64| {
        queue.space().region(*signal, true).is_ok_and(|region| region.kind() == Kind::Host)
    };
    let page_of = |signal| signal / PAGE * PAGE;
    signals.into_iter().filter(can_be_closed).map(page_of).map(|page| page..page + PAGE).collect()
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
