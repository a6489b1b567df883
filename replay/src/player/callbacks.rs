//! Stand-ins for the program's host callbacks.
//!
//! A stand-in makes the HIP calls that its callback made, if any, so the stream waits for them as it did.
//! Then it waits at its gate while the player does what the callback did to memory.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ffi::c_void;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use hiptape_api::model::Callback;
use hiptape_api::sys::{hipError_t, hipStream_t};

use hiptape_trace::CallId;

use super::gates;
use super::threads::{self, Task};
use crate::recorded::SampledRun;

/// How long a stand-in waits for its first call. Runs of one callback on several streams may start in
/// another order than on the tape, and then that call comes only after this stream has gone on. It is
/// left to an ordinary thread.
const PATIENCE: Duration = Duration::from_millis(100);

/// The runs that made calls and have yet to start, by stand-in and user data.
type Runs = BTreeMap<(usize, u64), VecDeque<Receiver<Task>>>;

fn runs() -> MutexGuard<'static, Runs> {
    static RUNS: Mutex<Runs> = Mutex::new(BTreeMap::new());
    RUNS.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn host<const SLOT: usize>(data: *mut c_void) {
    let (run, data) = gates::arrive(SLOT, data as u64);
    make_calls(SLOT, data);
    run.into_iter().for_each(gates::pass);
}

fn make_calls(slot: usize, data: u64) {
    let run = runs().get_mut(&(slot, data)).and_then(VecDeque::pop_front);
    let Some(run) = run else { return };
    match run.recv_timeout(PATIENCE) {
        Ok(first) => {
            first();
            threads::serve(run);
        }
        Err(RecvTimeoutError::Timeout) => _ = thread::spawn(|| threads::serve(run)),
        Err(RecvTimeoutError::Disconnected) => {}
    }
}

extern "C" fn stream<const SLOT: usize>(_: hipStream_t, _: hipError_t, data: *mut c_void) {
    host::<SLOT>(data);
}

type Slot = (extern "C" fn(*mut c_void), extern "C" fn(hipStream_t, hipError_t, *mut c_void));

macro_rules! slots {
    ($($slot:literal)*) => { &[$((host::<$slot>, stream::<$slot>)),*] };
}

/// Callbacks beyond these share their stand-ins, and are told apart by their user data alone.
const SLOTS: &[Slot] = slots!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// Which stand-in each of the program's functions has.
#[derive(Default)]
pub(super) struct StandIns {
    slots: HashMap<u64, usize>,
    /// The runs that the tape has samples of, by number.
    sampled: HashMap<u64, SampledRun>,
    /// Those whose call has yet to enqueue them, and their numbers.
    unqueued: HashMap<CallId, u64>,
    expected: HashSet<u64>,
}

impl StandIns {
    pub(super) fn new(runs: Vec<SampledRun>) -> StandIns {
        let mut stand_ins = StandIns::default();
        for run in runs {
            match run.origin {
                Some((thread, ordinal)) => {
                    stand_ins.unqueued.insert(CallId { thread, ordinal }, run.number);
                }
                None => {
                    gates::expect_node(stand_ins.slot(run.function), run.data, run.number);
                    stand_ins.expected.insert(run.number);
                }
            }
            stand_ins.sampled.insert(run.number, run);
        }
        stand_ins
    }

    pub(super) fn has_runs(&self) -> bool {
        !self.sampled.is_empty()
    }

    /// Whether a run's stand-in will be called, if all goes as recorded.
    pub(super) fn is_expected(&self, run: u64) -> bool {
        self.expected.contains(&run)
    }

    pub(super) fn has_exit(&self, run: u64) -> bool {
        self.sampled.get(&run).is_some_and(|run| run.exit.is_some())
    }

    /// The calls that carry a run's samples.
    pub(super) fn carriers(&self, run: u64) -> Vec<u64> {
        let Some(run) = self.sampled.get(&run) else { return Vec::new() };
        [run.entry].into_iter().chain(run.exit.filter(|&exit| exit != run.entry)).collect()
    }

    /// The user data that a call gives the runtime in place of the program's.
    pub(super) fn user_data(&mut self, call: CallId, data: u64) -> u64 {
        let Some(run) = self.unqueued.remove(&call) else { return data };
        self.expected.insert(run);
        gates::token(run, data)
    }

    fn slot(&mut self, function: u64) -> usize {
        let next = self.slots.len() % SLOTS.len();
        *self.slots.entry(function).or_insert(next)
    }

    /// The address of a function's stand-in.
    pub(super) fn address(&mut self, signature: Callback, function: u64) -> u64 {
        let (host, stream) = SLOTS[self.slot(function)];
        match signature {
            Callback::Host => host as usize as u64,
            Callback::Stream => stream as usize as u64,
        }
    }

    /// Has a function's next run with this user data do tasks, until the sender is dropped.
    pub(super) fn expect(&mut self, function: u64, data: u64) -> Sender<Task> {
        let (sender, tasks) = mpsc::channel();
        runs().entry((self.slot(function), data)).or_default().push_back(tasks);
        sender
    }
}
