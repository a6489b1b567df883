//! Taking the processor away from threads that spin on a signal.
//!
//! By default HIP waits for the GPU in a busy loop. Beside a real GPU that costs nothing, but here
//! it takes a core from the kernel that it waits for. So once work has been running for a while,
//! the pages of the signals that it will complete are blocked for the program. A thread that touches
//! them again and again is left asleep until a signal changes. Any other goes on at once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use libc::pid_t;

use super::doorbells::Doorbells;
use super::hardware::Hardware;
use super::ring::{Engine, Queue};
use super::signal_pages::SignalPages;
use super::{aql, sdma};
use crate::memory::Kind;
use crate::os::{self, PAGE};

/// A thread is stopped only so long, since its wait may have a time limit or be for something else.
/// The time grows while it keeps spinning.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// The processor time that a thread gets between two pauses. One that is back at a signal within
/// this much is spinning.
const TURN: Duration = Duration::from_micros(50);

/// The thread that does this. There is none where the host allows no `userfaultfd`.
#[derive(Default)]
pub(super) struct Throttle(OnceLock<Option<JoinHandle<()>>>);

impl Throttle {
    /// Queues have work that the program may be waiting for.
    pub(super) fn start(&self, hardware: &'static Hardware, doorbells: &'static Doorbells) {
        let spawn = || {
            let pages = SignalPages::new()?;
            let pages = hardware.signal_pages.get_or_init(|| pages);
            os::spawn("spins", || throttle(pages, doorbells)).ok()
        };
        self.0.get_or_init(spawn).as_ref().inspect(|handle| handle.thread().unpark());
    }
}

fn throttle(pages: &SignalPages, doorbells: &Doorbells) {
    let awaited = || {
        let busy = doorbells.busy_queues();
        // Behind held work nothing is running, and a thread that spins there must be seen to.
        if busy.iter().any(|queue| queue.is_holding()) {
            return Vec::new();
        }
        busy.iter().flat_map(|queue| awaited_pages(queue)).collect()
    };
    let mut suspects = Vec::new();
    loop {
        thread::park();
        let rings = doorbells.collect();
        let mut pause = FIRST_PAUSE;
        while doorbells.collect() == rings {
            let before = processor_times(&suspects);
            if !pages.block(awaited) {
                break;
            }
            let stopped = keep_stopped(pages, &before, pause);
            if !stopped.is_empty() {
                suspects.clone_from(&stopped);
            }
            pages.unblock();
            let_run(&stopped);
            pause = (pause * 4).min(LONGEST_PAUSE);
        }
    }
}

/// Waits while the only threads to touch the pages are those in `before`, and they do so at once.
/// Returns all that did.
fn keep_stopped(
    pages: &SignalPages,
    before: &BTreeMap<pid_t, Duration>,
    longest: Duration,
) -> Vec<pid_t> {
    let deadline = Instant::now() + longest;
    let mut stopped = Vec::new();
    while let Some(left) = deadline.checked_duration_since(Instant::now())
        && let Some(thread) = pages.next_stopped(left)
    {
        stopped.push(thread);
        if before.get(&thread).is_none_or(|before| has_had_a_turn(thread, *before)) {
            break;
        }
    }
    stopped
}

/// The pages of the signals that a queue is about to complete. They hold nothing but signals.
fn awaited_pages(queue: &Queue) -> Vec<Range<u64>> {
    let signals = match queue.engine {
        Engine::Compute => aql::awaited_signals(queue),
        Engine::Sdma => Vec::from_iter(sdma::awaited_signal(queue)),
    };
    let can_be_blocked = |signal: &u64| {
        queue.space().region(*signal, true).is_ok_and(|region| region.kind() == Kind::Host)
    };
    let page_of = |signal| signal / PAGE * PAGE;
    signals.into_iter().filter(can_be_blocked).map(page_of).map(|page| page..page + PAGE).collect()
}

/// Waits until `threads` have had a turn, which on a busy machine can take a while.
fn let_run(threads: &[pid_t]) {
    let mut waiting = processor_times(threads);
    let start = Instant::now();
    while !waiting.is_empty() && start.elapsed() < LONGEST_PAUSE {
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
