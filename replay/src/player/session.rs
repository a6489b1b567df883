//! The loop over a tape's calls.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{io, iter, mem};

use hiptape_api::model::{self, Abi, Effect, Function, Property};
use hiptape_trace::{AttachmentKind, Call, Ending, Value};

use super::callbacks::StandIns;
use super::compiler::Compiler;
use super::frame::Builder;
use super::helper::{self, Helper};
use super::invocation::Invocation;
use super::lookahead::Lookahead;
use super::placement::Placement;
use super::probe::Probe;
use super::storage::Storage;
use super::threads::Threads;
use super::watchdog::Watchdog;
use super::world::World;
use super::{Event, Job, Obstacle};
use crate::recorded::{ThreadKey, has_effect, is_crash, may_keep_pointers, starts_kernels, waits};
use crate::{code, support};

/// How long a call may hold up others that ran beside it on the tape. It may be waiting for them.
const GRACE: Duration = Duration::from_millis(50);

/// A call that another thread is making.
struct Flight {
    call: Call,
    recorded: &'static Function,
    landed: Receiver<Invocation>,
    had_grace: bool,
}

pub(super) struct Session {
    job: Job,
    abi: Abi,
    calls: Lookahead,
    world: World,
    stand_ins: StandIns,
    /// `None` where one thread made all calls. This one then makes them.
    threads: Option<Threads>,
    flights: Vec<Flight>,
    /// The lane that each recorded thread's last call went to.
    last_lanes: HashMap<u32, ThreadKey>,
    watchdog: Watchdog,
    probe: Probe,
    placement: Option<(Placement, Helper)>,
    synchronizer: Option<Helper>,
    /// `None` until the first run-time compile.
    compiler: Option<Compiler>,
    /// The last launch and its device, unless the whole device was waited for since.
    unawaited: Option<(u64, i32)>,
    /// The current device of each recorded thread that chose one.
    devices: HashMap<u32, i32>,
    /// The streams on which a capture was begun and not ended.
    capturing: HashSet<Option<u64>>,
    /// What the runtime may still point to.
    kept: Vec<Storage>,
    has_uploaded_addresses: bool,
    /// Whether a kernel got a pointer to host memory since the whole device was last waited for.
    may_await_host: bool,
    /// Whether something happened that makes the rest of the tape moot.
    is_spoiled: bool,
}

impl Session {
    pub(super) fn new(mut job: Job, placement: Option<Placement>) -> io::Result<Session> {
        let probe = Probe::new(&job)?;
        let (hip, options, survey) = (job.hip, &job.order.options, &mut job.order.survey);
        let mut stand_ins = StandIns::default();
        let was_aborted = job.tape.ending() == Some(Ending::Signalled(libc::SIGABRT));
        let is_threaded = survey.threads.len() > 1;
        Ok(Session {
            abi: hip.abi(),
            calls: Lookahead::new(&job.tape),
            world: World::new(mem::take(&mut survey.host))?,
            threads: is_threaded.then(|| Threads::new(survey, &mut stand_ins)),
            stand_ins,
            flights: Vec::new(),
            last_lanes: HashMap::new(),
            watchdog: Watchdog::start(job.journal, job.tape.clone(), options.timeout)?,
            probe,
            placement: placement.map(|it| Helper::recorded(hip).map(|on| (it, on))).transpose()?,
            synchronizer: (options.sync_launches || was_aborted)
                .then(|| Helper::unrecorded(hip))
                .transpose()?,
            compiler: None,
            unawaited: None,
            devices: HashMap::new(),
            capturing: HashSet::new(),
            kept: Vec::new(),
            has_uploaded_addresses: false,
            may_await_host: false,
            is_spoiled: false,
            job,
        })
    }

    pub(super) fn run(&mut self) -> io::Result<()> {
        let (tape, mut calls) = (self.job.tape.clone(), 0);
        while let Some(call) = self.calls.take() {
            self.make_way_for(&call);
            let options = &self.job.order.options;
            if !options.reaches(call.index) || (self.is_spoiled && !options.keep_going) {
                break;
            }
            calls += 1;
            self.play(call)?;
        }

        // A call may be waiting for those that are left out, or have been cut off by the program's exit.
        let stop_at = self.job.order.options.stop_at;
        let is_whole = calls == self.job.order.survey.calls;
        let has_exited = matches!(tape.ending(), Some(Ending::Exited(_)));
        self.land(|call| {
            Some(call.index) == stop_at || (is_whole && (call.returned.is_some() || !has_exited))
        });
        self.probe.finish(&self.job, &mut self.world)?;
        // A kernel's fault may have aborted the program at any moment, so it gets its chance here too.
        if is_whole && self.flights.is_empty() {
            self.await_kernels();
        }
        self.job.journal.write(&Event::Finished { calls });

        // The runtime's exit handlers run only where they may have run for the program.
        let came_to_exit = has_exited || tape.ending().is_some_and(is_crash);
        if !(is_whole && stop_at.is_none() && self.flights.is_empty() && came_to_exit) {
            super::quit(0);
        }
        self.threads.take().into_iter().for_each(Threads::finish);
        Ok(())
    }

    /// Waits for the calls that had returned when this one was entered.
    fn make_way_for(&mut self, next: &Call) {
        self.land(|call| {
            ThreadKey::of(call) == ThreadKey::of(next)
                || call.returned.is_some_and(|at| at <= next.entered)
        });
    }

    /// Takes in the calls in flight that return: those that must, and others if they are quick.
    fn land(&mut self, must_land: impl Fn(&Call) -> bool) {
        for mut flight in mem::take(&mut self.flights) {
            let patience = match mem::replace(&mut flight.had_grace, true) {
                _ if must_land(&flight.call) => Duration::MAX,
                false => GRACE,
                true => Duration::ZERO,
            };
            if !patience.is_zero() {
                self.attend(&flight.call);
            }
            match flight.landed.recv_timeout(patience) {
                Ok(invocation) => self.finish(&flight.call, flight.recorded, invocation),
                Err(_) => self.flights.push(flight),
            }
        }
    }

    fn attend(&self, call: &Call) {
        let may_stall = |it: &&Function| waits(it) || has_effect!(it, Effect::Polls(_));
        let to_come = call
            .model(self.abi)
            .filter(may_stall)
            .into_iter()
            .flat_map(|_| call.attachments.iter().chain(self.calls.consequences()));
        self.watchdog.attend(call, self.world.shared_read_backs(to_come), self.may_await_host);
    }

    fn play(&mut self, call: Call) -> io::Result<()> {
        let recorded = call.model(self.job.tape.abi());
        recorded.inspect(|recorded| self.world.enter(&call, recorded));
        self.attend(&call);
        let Some(recorded) = recorded else {
            return self
                .pass_over(&call, "this hiptape does not know the function".to_owned().into());
        };
        let invocation = match self.prepare(&call, recorded) {
            Ok(invocation) => invocation,
            Err(why) => {
                if why != Obstacle::Substituted {
                    self.world.leave(&call, recorded, None);
                }
                return self.pass_over(&call, why);
            }
        };

        // What had finished on the tape is waited for.
        let had_finished = call.result.is_some() && !call.was_not_ready();
        let patience =
            (had_finished && !call.reads_last_error()).then_some(self.job.order.options.timeout);
        let lane = ThreadKey::of(&call);
        let has_moved = self.last_lanes.insert(call.id.thread, lane) != Some(lane);
        let (journal, index) = (self.job.journal, call.index);
        let measured = self.probe.prepare(&call, recorded, &mut self.world)?;
        let make = move || {
            if has_moved {
                // SAFETY: `gettid` has no preconditions.
                let os_thread = unsafe { libc::gettid() } as u32;
                journal.write(&Event::Moved { call: index, os_thread });
            }
            match measured.run(&invocation, patience) {
                0 => {}
                times => journal.write(&Event::Retried { call: index, times }),
            }
            invocation
        };
        match &mut self.threads {
            None => self.finish(&call, recorded, make()),
            Some(threads) => {
                let (land, landed) = mpsc::channel();
                threads.send(&call, Some(Box::new(move || _ = land.send(make()))))?;
                self.flights.push(Flight { call, recorded, landed, had_grace: false });
            }
        }
        Ok(())
    }

    fn pass_over(&mut self, call: &Call, why: Obstacle) -> io::Result<()> {
        self.is_spoiled |= !matches!(why, Obstacle::Compiles | Obstacle::Substituted);
        self.job.journal.write(&Event::PassedOver { call: call.index, why });
        self.threads.as_mut().map_or(Ok(()), |threads| threads.send(call, None))
    }

    fn prepare(
        &mut self,
        call: &Call,
        recorded: &'static Function,
    ) -> Result<Invocation, Obstacle> {
        self.restore_host_memory(call)?;
        if support::is_passed_over(call, recorded) {
            return Err(Obstacle::Compiles);
        }
        if recorded.has(Property::Compiler) {
            let compiler = self.compiler.take().map_or_else(|| Compiler::start(self.job.hip), Ok);
            self.compiler.insert(compiler.map_err(|error| error.to_string())?).admit(call)?;
        }
        // A variant that the runtime lacks goes to its base, unless it means another default stream.
        let base = iter::once(recorded.base).filter(|_| !recorded.has(Property::PerThreadStream));
        let (function, address) = iter::once(model::functions(self.abi)[recorded.index])
            .chain(base.filter_map(|name| model::function(self.abi, name)))
            .find_map(|function| Some((function, self.job.hip.address(function)? as usize)))
            .ok_or(Obstacle::Absent)?;
        if let Some(reason) = recorded.refusal.filter(|_| !call.failed()) {
            return Err(reason.to_owned().into());
        }
        self.substitute(call, recorded)?;

        let mut storage = Storage::default();
        let (job, world, stand_ins) = (&self.job, &mut self.world, &mut self.stand_ins);
        let frame = Builder { job, world, stand_ins, call, recorded, storage: &mut storage }
            .frame(function)?;
        let result = storage.zeroed(function.result.ty.size()) as u64;
        Ok(Invocation { function, address, frame, result, storage })
    }

    /// Puts back what the program had in host memory for this call.
    fn restore_host_memory(&mut self, call: &Call) -> Result<(), Obstacle> {
        for attachment in &call.attachments {
            if matches!(attachment.kind, AttachmentKind::Upload | AttachmentKind::HostWrite) {
                let mut bytes = code::bytes(&self.job.tape, &attachment.payload)?;
                if self.world.relocate(&mut bytes, size_of::<u64>())?
                    && !mem::replace(&mut self.has_uploaded_addresses, true)
                {
                    self.job.journal.write(&Event::UploadedAddresses { call: call.index });
                }
                self.world.write(&attachment.region, &bytes);
            }
        }
        Ok(())
    }

    /// Gives an obstacle if the call's work is done by placing memory. A capture's is left to its graph.
    fn substitute(&mut self, call: &Call, recorded: &Function) -> Result<(), Obstacle> {
        let device = self.device_of(call);
        let may_be_captured =
            !self.capturing.is_empty() && has_effect!(recorded, Effect::Enqueues(_));
        if let Some((placement, helper)) = &mut self.placement
            && call.succeeded()
            && !may_be_captured
            && let Some(made) = placement.substitute(helper, call, recorded, device)
        {
            self.world.leave(call, recorded, Some(&made?));
            return Err(Obstacle::Substituted);
        }
        Ok(())
    }

    fn device_of(&self, call: &Call) -> i32 {
        self.devices.get(&call.id.thread).copied().unwrap_or(0)
    }

    /// Takes in a call that has returned.
    fn finish(&mut self, call: &Call, recorded: &Function, invocation: Invocation) {
        let status = invocation.status();
        if let Some(Value::Enum { value, .. }) = call.result() {
            self.is_spoiled |= status != Some(*value) && !call.was_not_ready();
        }
        let has_succeeded = status.is_none_or(|status| status == 0);
        if let Some(compiler) = &self.compiler
            && !has_succeeded
            && recorded.has(Property::Compiles)
        {
            let log = compiler.log(invocation.first_argument());
            self.job.journal.write(&Event::CompileFailed { call: call.index, log });
        }
        let made =
            (has_succeeded && call.succeeded()).then(|| invocation.counterparts(call, recorded));
        self.world.leave(call, recorded, made.as_ref());
        for effect in recorded.effects {
            match effect {
                Effect::SelectsDevice(device) if has_succeeded => {
                    self.devices.insert(call.id.thread, call.load(device, 0).unwrap_or(0) as i32);
                }
                Effect::BeginsCapture { stream, .. } if has_succeeded => {
                    self.capturing.insert(call.load(stream, 0));
                }
                Effect::EndsCapture { stream, .. } => {
                    _ = self.capturing.remove(&call.load(stream, 0))
                }
                _ => {}
            }
        }
        self.may_await_host |= has_succeeded && self.world.shares_host_memory(call);
        if has_succeeded && starts_kernels(recorded) {
            self.unawaited = Some((call.index, self.device_of(call)));
            if self.job.order.options.sync_launches {
                self.await_kernels();
            }
        } else if has_effect!(recorded, Effect::Waits(None)) {
            (self.unawaited, self.may_await_host) = (None, false);
        }
        if has_succeeded && may_keep_pointers(recorded) {
            self.kept.push(invocation.storage);
        }
    }

    fn await_kernels(&mut self) {
        if let Some(helper) = &self.synchronizer
            && let Some((call, device)) = self.unawaited.take()
            && self.capturing.is_empty()
            && let Err(error) = helper.run(device, helper::synchronize)
        {
            self.job.journal.write(&Event::Faulted { call, error: format!("{error:?}") });
            self.synchronizer = None;
            self.is_spoiled = true;
        }
    }
}
