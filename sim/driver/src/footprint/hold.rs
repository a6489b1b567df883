//! Holding queued work, and letting it go when a watched call is seen to wait for it.

use std::collections::{BTreeMap, BTreeSet};
use std::process;
use std::sync::atomic::Ordering;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use hiptape_protocol::footprint::{Wait, Watched};
use libc::pid_t;

use super::quiescence::{self, Outcome, queues};
use crate::queue::HOLD_NEW_QUEUES;
use crate::{os, report};

/// Most calls return within this, and are never looked at.
const FIRST_LOOK: Duration = Duration::from_micros(200);
/// The surveys that show a wait. A survey takes in one thread after another, so it can miss work
/// that passes between them, but not this many times in a row.
const SURVEYS_FOR_A_WAIT: u32 = 10;
const SURVEYS_TO_SETTLE: u32 = 3;

static STATE: Mutex<State> = Mutex::new(State {
    holds: 0,
    calls: BTreeMap::new(),
    settling: 0,
    version: 0,
    watcher_process: 0,
});
static CHANGED: Condvar = Condvar::new();

struct State {
    holds: u32,
    /// The watched calls that have not returned, by thread.
    calls: BTreeMap<pid_t, Call>,
    /// Threads that wait in [`settle`]. They will go on without any work being released.
    settling: u32,
    /// Changes with any of the above.
    version: u64,
    /// The process in which the watcher runs. A forked child needs its own.
    watcher_process: u32,
}

struct Call {
    /// The queues that had held work when it began.
    earlier: BTreeSet<u32>,
    wait: Wait,
    /// Whether work has been let go for it. Those queues run freely until it returns.
    released: bool,
}

impl State {
    fn lock() -> MutexGuard<'static, Self> {
        STATE.lock().unwrap()
    }

    fn lock_to_change() -> MutexGuard<'static, Self> {
        let mut state = Self::lock();
        state.version += 1;
        CHANGED.notify_one();
        state
    }

    fn has_released(&self) -> bool {
        self.calls.values().any(|call| call.released)
    }

    fn needs_watching(&self) -> bool {
        !self.calls.is_empty() && self.settling == 0 && HOLD_NEW_QUEUES.load(Ordering::Acquire)
    }

    /// Lets the least work go that the calls may be waiting for, and notes that they waited.
    fn release_for_calls(&mut self, outcome: Outcome) {
        let is_earlier = |id| self.calls.values().any(|call| call.earlier.contains(&id));
        let (earlier, own): (Vec<_>, Vec<_>) =
            queues().into_iter().partition(|it| is_earlier(it.id));
        let wait = if outcome == Outcome::StaysBusy {
            Wait::Unknown
        } else if own.iter().any(|queue| queue.has_held_work()) {
            Wait::OwnWork
        } else if earlier.iter().any(|queue| queue.has_held_work()) {
            Wait::EarlierWork
        } else {
            // They wait for something that is not held, such as another thread.
            return;
        };
        if wait == Wait::OwnWork {
            own.iter().for_each(|queue| queue.release());
        } else {
            set_held(false);
        }
        for call in self.calls.values_mut() {
            call.released = true;
            call.wait = if call.wait == Wait::Unknown { call.wait } else { wait };
        }
    }
}

fn set_held(held: bool) {
    HOLD_NEW_QUEUES.store(held, Ordering::Release);
    queues().iter().for_each(|queue| if held { queue.hold() } else { queue.release() });
}

fn queues_with_held_work() -> BTreeSet<u32> {
    queues().iter().filter(|queue| queue.has_held_work()).map(|queue| queue.id).collect()
}

fn watch() {
    loop {
        let state = CHANGED.wait_while(State::lock(), |state| !state.needs_watching()).unwrap();
        let (version, callers) = (state.version, Vec::from_iter(state.calls.keys().copied()));
        drop(state);
        thread::sleep(FIRST_LOOK);
        let outcome =
            quiescence::wait(SURVEYS_FOR_A_WAIT, &callers, || State::lock().version != version);
        let mut state = State::lock();
        if state.version == version {
            state.release_for_calls(outcome);
        }
    }
}

pub(super) extern "C" fn hold() {
    let mut state = State::lock_to_change();
    if state.watcher_process != process::id() {
        state.watcher_process = process::id();
        if let Err(cause) = os::spawn("watch", watch) {
            report::fatal_gap(format_args!("holding work without another thread: {cause}"));
        }
    }
    state.holds += 1;
    if !state.has_released() {
        set_held(true);
    }
}

pub(super) extern "C" fn release() {
    let mut state = State::lock_to_change();
    state.holds -= 1;
    if state.holds == 0 {
        set_held(false);
    }
}

pub(super) extern "C" fn has_pending_work() -> bool {
    !queues_with_held_work().is_empty()
}

pub(super) extern "C" fn begin_call() {
    let mut state = State::lock_to_change();
    // While queues run freely for another call, this one could wait without being seen to.
    let wait = if state.has_released() { Wait::Unknown } else { Wait::Nothing };
    let call = Call { earlier: queues_with_held_work(), wait, released: false };
    state.calls.insert(os::thread_id(), call);
}

pub(super) extern "C" fn end_call() -> Watched {
    let mut state = State::lock_to_change();
    let Some(Call { earlier, wait, released }) = state.calls.remove(&os::thread_id()) else {
        return Watched { wait: Wait::Unknown, work_was_pending: false };
    };
    if released && !state.has_released() {
        set_held(state.holds > 0);
    }
    drop(state);
    if released && wait != Wait::Unknown {
        settle();
    }
    Watched { wait, work_was_pending: !earlier.is_empty() }
}

pub(super) extern "C" fn settle() -> bool {
    State::lock_to_change().settling += 1;
    let outcome = quiescence::wait(SURVEYS_TO_SETTLE, &[], || false);
    State::lock_to_change().settling -= 1;
    outcome == Outcome::Quiescent
}
