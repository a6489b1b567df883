//! Holds queued work as a [`HoldPlan`] says, and notes which calls wait for it.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, mem, ptr, thread};

use hiptape_api::Hip;
use hiptape_api::model::{Effect, Function, HandleKind, Property, Type};
use hiptape_api::sys::{hipErrorNotReady, hipHostMallocPortable, hipStream_t};
use hiptape_protocol::footprint::{Hold, Simulator, Wait};
use hiptape_trace::Call;

use crate::footprint::{HeldCall, HoldPlan, Measurements, Outstanding, stream_of};
use crate::player::helper::{Helper, checked};
use crate::player::invocation::Invocation;
use crate::player::world::World;
use crate::recorded::{Handle, has_effect};

/// After this long between two calls, the player itself may be waiting for held work.
const PAUSE: Duration = Duration::from_millis(20);

pub(in crate::player) struct Holder {
    simulator: Simulator,
    hip: &'static Hip,
    plan: HoldPlan,
    shared: Arc<Shared>,
    /// A thread for the writes that stand in for slow callbacks, and the word that they write.
    writer: Option<(Helper, u64)>,
    capturing: HashSet<Option<u64>>,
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
        Ok(Holder { simulator, hip, plan, shared, writer: None, capturing: HashSet::new() })
    }

    pub(super) fn prepare(
        &mut self,
        call: &Call,
        function: &Function,
        world: &mut World,
    ) -> io::Result<Option<Held>> {
        for effect in function.effects {
            match effect {
                Effect::BeginsCapture { stream, .. } if call.succeeded() => {
                    self.capturing.insert(call.load(stream, 0));
                }
                Effect::EndsCapture { stream, .. } => {
                    _ = self.capturing.remove(&call.load(stream, 0))
                }
                _ => {}
            }
        }
        while self.plan.windows.pop_front_if(|window| *window.end() < call.index).is_some() {
            self.shared.update(|state| state.hold = None);
        }
        if self.plan.windows.front().is_none_or(|window| call.index < *window.start()) {
            return Ok(None);
        }
        let outstanding = self.plan.tested.remove(&call.index);
        let is_tested = outstanding.is_some();
        let hold = self.shared.state().hold.clone();
        // What is not held must have finished, or whether it has would be chance.
        if hold.is_none() || is_tested {
            self.simulator.settle();
        }
        let hold = hold.unwrap_or_else(|| {
            let hold = Arc::new(self.simulator.hold());
            self.shared
                .update(|state| (state.hold, state.since) = (Some(Arc::clone(&hold)), call.index));
            hold
        });
        // A wait lets all work go, but the program's other streams may well have been busy still.
        let state = self.shared.state();
        let has_gone = |work: &&Outstanding| work.call.max(state.refilled) < state.since;
        let mut streams: Vec<_> =
            outstanding.iter().flatten().filter(has_gone).map(|it| it.stream).collect();
        drop(state);
        if is_tested {
            self.shared.update(|state| state.refilled = state.since);
        }
        streams.extend(queues_host_work(call, function));
        for stream in streams.into_iter().filter(|_| self.capturing.is_empty()).collect::<Vec<_>>()
        {
            match stream {
                0 => self.write_on(0, &hold)?,
                // The per-thread stream is another on the writer's thread.
                1 | 2 => {}
                value => {
                    let stream = world.handle(Handle { kind: HandleKind::Stream, value });
                    stream.into_iter().try_for_each(|stream| self.write_on(stream, &hold))?;
                }
            }
        }
        Ok(Some(Held {
            hold,
            shared: Arc::clone(&self.shared),
            call: call.index,
            tested: is_tested.then_some(function.index),
            has_own_result: !call.reads_last_error(),
        }))
    }

    /// Queues a write, which is held, so that what follows it on the stream stays pending.
    fn write_on(&mut self, stream: u64, hold: &Arc<Hold>) -> io::Result<()> {
        let (helper, word) = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert((Helper::unrecorded(self.hip)?, 0)),
        };
        let (hold, mut place) = (Arc::clone(hold), *word);
        let mut write = move |hip: &Hip| {
            let mut made = ptr::null_mut();
            // SAFETY: the output is a local, and the stream is the one that the next call takes.
            unsafe {
                if place == 0 {
                    checked(hip.hipHostMalloc(&mut made, size_of::<u32>(), hipHostMallocPortable))?;
                    place = made as u64;
                }
                _ = hip.hipStreamWriteValue32(stream as hipStream_t, place as _, 0, 0);
            }
            Ok(place)
        };
        *word = helper.run(0, move |hip| hold.watch(|| write(hip)).0).unwrap_or(0);
        Ok(())
    }

    pub(super) fn finish(&mut self) -> Measurements {
        let held = self.shared.update(|state| {
            state.hold = None;
            mem::take(&mut state.seen)
        });
        Measurements { held, ..Measurements::default() }
    }
}

/// The stream, if a call queues work on it that the driver does not see, and so cannot hold: a
/// callback, a wait for a value, or a graph that may consist of such.
fn queues_host_work(call: &Call, function: &Function) -> Option<u64> {
    let mut is_unseen = has_effect!(function, Effect::LaunchesGraph(_));
    is_unseen |= function.effects.len() == 1 && !function.has(Property::Transfers);
    let is_reachable = |&stream: &u64| stream != 0 || !function.has(Property::PerThreadStream);
    stream_of(call, function).filter(|_| is_unseen && call.succeeded()).filter(is_reachable)
}

impl Held {
    pub(super) fn run(self, invocation: &Invocation, patience: Option<Duration>) -> u64 {
        let Held { hold, shared, call, tested, has_own_result } = self;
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
