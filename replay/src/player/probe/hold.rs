//! Holds queued work as a [`HoldPlan`] says, and notes which calls wait for it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, mem, ptr, thread};

use hiptape_api::Hip;
use hiptape_api::model::{Effect, Function, HandleKind, Property, Type};
use hiptape_api::sys::{hipErrorNotReady, hipHostMallocPortable, hipStream_t};
use hiptape_protocol::footprint::{Hold, Simulator, Wait};
use hiptape_trace::Call;

use crate::footprint::{HeldCall, HoldPlan, Measurements, Outstanding};
use crate::player::helper::{Helper, checked};
use crate::player::invocation::Invocation;
use crate::player::world::World;
use crate::recorded::{Handle, has_effect};

/// After this long between two calls, the player itself may be waiting for held work.
const PAUSE: Duration = Duration::from_millis(20);

pub(in crate::player) struct Holder {
    simulator: Simulator,
    plan: HoldPlan,
    /// The stream of each call whose work is outstanding at a tested call.
    work: HashMap<u64, u64>,
    shared: Arc<Shared>,
    /// A thread for the writes that keep streams busy, and the word that they write.
    writer: Helper,
    word: u64,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    hold: Option<Arc<Hold>>,
    /// See [`HeldCall::since`].
    since: u64,
    /// What `since` was when the streams last got work in place of what had gone.
    refilled: u64,
    /// The streams that must be kept busy, though their work may not be held.
    idle: Vec<u64>,
    /// How many calls were begun, and how many of them have yet to return.
    begun: u64,
    running: u64,
    seen: Vec<HeldCall>,
}

/// A call that is to be made while work is held.
pub(in crate::player) struct Held {
    hold: Arc<Hold>,
    shared: Arc<Shared>,
    call: u64,
    /// The function's index, if the call is tested.
    tested: Option<usize>,
    /// Whether its result says something of the work, and not of an earlier call.
    has_own_result: bool,
    /// Its stream, if its work must stay pending.
    stream: Option<u64>,
    launches: bool,
}

impl Holder {
    pub(super) fn start(
        simulator: Simulator,
        hip: &'static Hip,
        plan: HoldPlan,
    ) -> io::Result<Holder> {
        let shared = Arc::<Shared>::default();
        let watched = Arc::clone(&shared);
        thread::Builder::new().spawn(move || watched.watch_pauses())?;
        let work = plan.tested.values().flatten().map(|it| (it.call, it.stream)).collect();
        Ok(Holder { simulator, plan, work, shared, writer: Helper::unrecorded(hip)?, word: 0 })
    }

    pub(super) fn prepare(
        &mut self,
        call: &Call,
        function: &Function,
        world: &mut World,
    ) -> Option<Held> {
        if function.has(Property::ResetsDevice) {
            self.word = 0;
        }
        while self.plan.windows.pop_front_if(|window| *window.end() < call.index).is_some() {
            self.shared.update(|state| (state.hold, state.idle) = (None, Vec::new()));
        }
        if self.plan.windows.front().is_none_or(|window| call.index < *window.start()) {
            return None;
        }
        let outstanding = self.plan.tested.remove(&call.index);
        let hold = self.shared.state().hold.clone();
        let hold = hold.unwrap_or_else(|| {
            self.simulator.settle();
            let hold = Arc::new(self.simulator.hold());
            self.shared
                .update(|state| (state.hold, state.since) = (Some(Arc::clone(&hold)), call.index));
            hold
        });
        let idle = self.shared.update(|state| {
            // A wait lets all work go, but the program's other streams may well have been busy still.
            let has_gone = |work: &&Outstanding| work.call.max(state.refilled) < state.since;
            let gone: Vec<_> =
                outstanding.iter().flatten().filter(has_gone).map(|it| it.stream).collect();
            if !gone.is_empty() {
                state.refilled = state.since;
            }
            BTreeSet::from_iter(state.idle.drain(..).chain(gone))
        });
        for value in idle {
            match value {
                0 => self.keep_busy(0, &hold),
                // The per-thread stream is another on the writer's thread.
                1 | 2 => {}
                _ => {
                    let stream = world.handle(Handle { kind: HandleKind::Stream, value });
                    stream.into_iter().for_each(|stream| self.keep_busy(stream, &hold));
                }
            }
        }
        // What is not held must have finished, or whether it has would be chance.
        if outstanding.is_some() {
            self.simulator.settle();
        }
        Some(Held {
            hold,
            shared: Arc::clone(&self.shared),
            call: call.index,
            tested: outstanding.map(|_| function.index),
            has_own_result: !call.reads_last_error(),
            stream: self.work.remove(&call.index),
            launches: has_effect!(function, Effect::Launches),
        })
    }

    /// Queues a write on a stream, which is held. A first write may wait for the runtime to set
    /// itself up, and then runs, so another follows it.
    fn keep_busy(&mut self, stream: u64, hold: &Arc<Hold>) {
        let (hold, mut word) = (Arc::clone(hold), self.word as usize);
        let write = move |hip: &Hip| {
            if word == 0 {
                let mut made = ptr::null_mut();
                // SAFETY: the output is a local.
                let allocate = || unsafe {
                    hip.hipHostMalloc(&mut made, size_of::<u32>(), hipHostMallocPortable)
                };
                checked(hold.watch(allocate).0)?;
                word = made as usize;
            }
            // SAFETY: the word is the runtime's, and the program has not destroyed the stream.
            let write =
                || unsafe { hip.hipStreamWriteValue32(stream as hipStream_t, word as _, 0, 0) };
            if hold.watch(write).1.wait != Wait::Nothing {
                hold.watch(write);
            }
            Ok(word as u64)
        };
        self.word = self.writer.run(0, write).unwrap_or(0);
    }

    pub(super) fn finish(&mut self) -> Measurements {
        let held = self.shared.update(|state| {
            state.hold = None;
            mem::take(&mut state.seen)
        });
        Measurements { held, ..Measurements::default() }
    }
}

impl Held {
    pub(super) fn run(self, invocation: &Invocation, patience: Option<Duration>) -> u64 {
        let Held { hold, shared, call, tested, has_own_result, stream, launches } = self;
        let (was_alone, begun, since) = shared.update(|state| {
            (state.begun, state.running) = (state.begun + 1, state.running + 1);
            (state.running == 1, state.begun, state.since)
        });
        let (_, watched) = hold.watch(|| invocation.run(None));
        let status = invocation.status();
        // The program polled until the work was done, which is a wait too.
        let must_poll = patience.is_some() && status == Some(hipErrorNotReady.0.into());
        let retries = if must_poll { 1 + hold.watch(|| invocation.run(patience)).0 } else { 0 };

        let has_waited = match watched.wait {
            Wait::Nothing | Wait::OwnWork => Some(false),
            Wait::EarlierWork => Some(true),
            Wait::Unknown => None,
        };
        let result = match invocation.function.result.ty {
            Type::Enum { of, .. } if has_own_result => status.and_then(|it| of.name_of(it)),
            _ => None,
        };
        shared.update(|state| {
            state.running -= 1;
            // The driver never sees a callback or a copy by the CPU, and a call that waits lets its own work go.
            state.idle.extend(stream.filter(|_| !launches || watched.wait != Wait::Nothing));
            if must_poll || has_waited != Some(false) {
                state.since = call + 1;
            }
            // Beside another thread's call, it may have waited for a lock that that one held.
            let counts = was_alone && state.begun == begun && watched.work_was_pending;
            state.seen.extend(tested.filter(|_| counts).map(|function| HeldCall {
                call,
                function,
                since,
                has_waited,
                result: result.map(str::to_owned),
            }));
        });
        retries
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }

    /// Watches the time between two calls as if it were a call. The simulator then lets the work go
    /// if the player waits for it, as it does for a callback that made calls.
    fn watch_pauses(&self) {
        loop {
            let is_busy = |state: &mut State| state.hold.is_none() || state.running > 0;
            let state = self.changed.wait_while(self.state(), is_busy);
            let state = state.unwrap_or_else(PoisonError::into_inner);
            let begun = state.begun;
            let is_paused = |state: &mut State| state.hold.is_some() && state.begun == begun;
            let waited = self.changed.wait_timeout_while(state, PAUSE, is_paused);
            let (state, pause) = waited.unwrap_or_else(PoisonError::into_inner);
            let Some(hold) = state.hold.clone().filter(|_| pause.timed_out()) else { continue };
            drop(state);
            hold.watch(|| drop(self.changed.wait_while(self.state(), is_paused)));
        }
    }
}
