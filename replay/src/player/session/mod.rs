//! The loop over a tape's calls.

mod callbacks;
mod placing;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{io, iter, mem};

use hiptape_api::model::{self, Abi, Effect, Function, Property};
use hiptape_trace::{Call, Captures, Contexts, Ending, Value};

use self::callbacks::{STALL, Steps};
use super::assumed::Assumed;
use super::callbacks::StandIns;
use super::compiler::Compiler;
use super::exchange::Exchange;
use super::frame::Builder;
use super::helper::{self, Helper};
use super::host::{Carried, HostMemory};
use super::invocation::Invocation;
use super::lookahead::Lookahead;
use super::placement::Placement;
use super::probe::Probe;
use super::storage::Storage;
use super::threads::Threads;
use super::turns::Turns;
use super::watchdog::Watchdog;
use super::world::World;
use super::{Event, Job, Obstacle};
use crate::recorded::{
    ThreadKey, has_effect, is_crash, is_kernel_fault, may_keep_pointers, returned_kernel_fault,
    starts_kernels, waits,
};
use crate::support;

/// How long a call may hold up others that ran beside it on the tape. It may be waiting for them.
const GRACE: Duration = Duration::from_millis(50);

/// A call that another thread is making.
struct RunningCall {
    call: Call,
    recorded: &'static Function,
    returned: Receiver<Invocation>,
    had_grace: bool,
}

pub(super) struct Session {
    job: Job,
    abi: Abi,
    calls: Lookahead,
    world: World,
    host: HostMemory,
    steps: Steps,
    stand_ins: StandIns,
    /// `None` where one thread made all calls. This one then makes them.
    threads: Option<Threads>,
    running: Vec<RunningCall>,
    /// The results of calls that have returned, each with the time at which the tape has them.
    unchecked: Vec<(u64, Vec<Carried>)>,
    /// Whether several of the program's own threads made calls.
    has_several_threads: bool,
    /// The thread that each recorded thread's last call went to.
    last_threads: HashMap<u32, ThreadKey>,
    watchdog: Watchdog,
    exchange: Exchange,
    turns: Option<Turns>,
    probe: Probe,
    placement: Option<(Placement, Helper)>,
    synchronizer: Option<Helper>,
    /// `None` until the first run-time compile.
    compiler: Option<Compiler>,
    /// The last launch and its device, unless the whole device was waited for since.
    unawaited: Option<(u64, i32)>,
    /// The current device of each recorded thread that chose one.
    devices: HashMap<u32, u32>,
    contexts: Contexts,
    captures: Captures<Option<u64>>,
    /// What the runtime may still point to.
    kept: Vec<Storage>,
    /// Whether a kernel got a pointer to host memory since the whole device was last waited for.
    may_await_host: bool,
    /// Whether something happened that makes the rest of the tape moot.
    is_spoiled: bool,
}

impl Session {
    pub(super) fn new(mut job: Job, placement: Option<Placement>) -> io::Result<Session> {
        let probe = Probe::new(&job)?;
        let seat = job.order.seat.as_ref();
        let exchange = Exchange::new(seat.map_or(&job.folder, |it| &it.folder), &job.tape)?;
        let turns = seat.map(Turns::new).transpose()?;
        let assumed = Rc::new(Assumed::new(&job));
        let host = HostMemory::new(&job, Rc::clone(&assumed));
        let (hip, options, survey) = (job.hip, &job.order.options, &mut job.order.survey);
        let mut stand_ins = StandIns::new(mem::take(&mut survey.callback_runs));
        let was_aborted = job.tape.ending() == Some(Ending::Signalled(libc::SIGABRT));
        let is_threaded = survey.threads.len() > 1 || stand_ins.has_runs();
        Ok(Session {
            abi: hip.abi(),
            calls: Lookahead::new(&job.tape),
            world: World::new(mem::take(&mut survey.host), assumed, placement.is_some())?,
            host,
            steps: Steps::default(),
            unchecked: Vec::new(),
            has_several_threads: survey.has_several_threads(),
            threads: is_threaded.then(|| Threads::new(survey, &mut stand_ins)),
            stand_ins,
            running: Vec::new(),
            last_threads: HashMap::new(),
            watchdog: Watchdog::start(job.journal, job.tape.clone(), options.timeout)?,
            exchange,
            turns,
            probe,
            placement: placement.map(|it| Helper::recorded(hip).map(|on| (it, on))).transpose()?,
            synchronizer: (options.sync_launches || was_aborted)
                .then(|| Helper::unrecorded(hip))
                .transpose()?,
            compiler: None,
            unawaited: None,
            devices: HashMap::new(),
            contexts: Contexts::default(),
            captures: Captures::default(),
            kept: Vec::new(),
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
            if let Some(turns) = &self.turns
                && let Err(why) = self.watchdog.pause_for(|| turns.wait_for(&call))
            {
                self.watchdog.attend(&call, Default::default(), false);
                self.pass_over(&call, why.into())?;
                break;
            }
            self.play(call)?;
        }

        // A call may be waiting for those that are left out, or have been cut off by the program's exit.
        let stop_at = self.job.order.options.stop_at;
        let is_whole = calls == self.job.order.survey.calls;
        let has_exited = matches!(tape.ending(), Some(Ending::Exited(_)));
        self.await_calls(|call| {
            Some(call.index) == stop_at || (is_whole && (call.returned.is_some() || !has_exited))
        });
        self.check_results(u64::MAX);
        if is_whole {
            self.play_steps(u64::MAX - 1);
        }
        self.abandon_steps();
        self.probe.finish(&self.job, &mut self.world)?;
        // A kernel's fault may have aborted the program at any moment, so it gets its chance here too.
        if is_whole && self.running.is_empty() {
            self.await_kernels();
        }
        if let Some(turns) = self.turns.as_ref().filter(|_| is_whole) {
            self.watchdog.pause_for(|| turns.finish());
        }
        self.job.journal.write(&Event::Finished { calls });

        // The runtime's exit handlers run only where they may have run for the program.
        let came_to_exit = has_exited || tape.ending().is_some_and(is_crash);
        if !(is_whole && stop_at.is_none() && self.running.is_empty() && came_to_exit) {
            super::quit(0);
        }
        self.remove_placed();
        self.threads.take().into_iter().for_each(Threads::finish);
        Ok(())
    }

    /// Waits for the calls that had returned when this one was entered.
    fn make_way_for(&mut self, next: &Call) {
        self.await_calls(|call| {
            ThreadKey::of(call) == ThreadKey::of(next)
                || call.returned.is_some_and(|at| at <= next.entered)
        });
        self.check_results(next.entered);
    }

    /// Takes in the running calls that return: those that must, and others if they are quick.
    fn await_calls(&mut self, must_return: impl Fn(&Call) -> bool) {
        for mut running in mem::take(&mut self.running) {
            let had_grace = mem::replace(&mut running.had_grace, true);
            let RunningCall { call, recorded, .. } = &running;
            let may_wait = waits(recorded) || has_effect!(recorded, Effect::Polls(_));
            let stall = if may_wait { STALL } else { STALL * 50 };
            let (patience, steps) = match had_grace {
                _ if must_return(call) => {
                    (Duration::MAX, (call.returned.unwrap_or(u64::MAX), stall))
                }
                false => (GRACE, (0, Duration::MAX)),
                true => (Duration::ZERO, (0, Duration::MAX)),
            };
            if !patience.is_zero() {
                self.attend(call);
            }
            match self.receive(&running.returned, patience, steps) {
                Some(invocation) => self.finish(&running.call, running.recorded, invocation),
                None => self.running.push(running),
            }
        }
    }

    /// Checks the results that the tape has by a time. All calls that had returned by then have here.
    fn check_results(&mut self, time: u64) {
        if self.unchecked.is_empty() {
            return;
        }
        self.play_steps(time.min(u64::MAX - 1));
        self.unchecked.sort_by_key(|it| it.0);
        for (_, results) in self.unchecked.extract_if(.., |it| it.0 <= time).collect::<Vec<_>>() {
            self.clear_the_way(&results);
            self.watchdog.pause_for(|| {
                // One thread's wait may have covered another's work on the tape by a hair, and not here.
                if self.has_several_threads
                    && results.iter().any(|it| it.attachment.origin.is_some())
                {
                    self.host.let_work_run(&results, &mut self.world);
                }
                self.host.check(&results, true, &mut self.world);
            });
        }
    }

    fn attend(&self, call: &Call) {
        self.turns.iter().for_each(|turns| turns.attend(call));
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
        self.watchdog.attend(&call, Default::default(), self.may_await_host);
        self.host.enter(&call, self.may_await_host);
        self.take_steps(&call, recorded);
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

        self.attend(&call);
        self.host.leave(&call, recorded);
        if returned_kernel_fault(&call) && !waits(recorded) {
            self.let_kernels_fault()?;
        }

        // What had finished on the tape is waited for.
        let had_finished = call.result.is_some() && !call.was_not_ready();
        let patience =
            (had_finished && !call.reads_last_error()).then_some(self.job.order.options.timeout);
        let thread = ThreadKey::of(&call);
        let has_moved = self.last_threads.insert(call.id.thread, thread) != Some(thread);
        let (journal, index) = (self.job.journal, call.index);
        let measured = self.probe.prepare(&call, recorded, &mut self.world);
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
                let (answer, returned) = mpsc::channel();
                threads.send(&call, Some(Box::new(move || _ = answer.send(make()))))?;
                self.running.push(RunningCall { call, recorded, returned, had_grace: false });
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
        self.clear_the_way(&Carried::before(call));
        self.watchdog.pause_for(|| self.host.restore(call, &mut self.world))?;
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
        let mut invocation = Invocation { function, address, frame, result, storage };
        self.exchange.import(call, &mut invocation)?;
        Ok(invocation)
    }

    fn device_of(&self, call: &Call) -> i32 {
        self.devices.get(&call.id.thread).map_or(0, |&device| device as i32)
    }

    /// Takes in a call that has returned.
    fn finish(&mut self, call: &Call, recorded: &Function, invocation: Invocation) {
        let status = invocation.status();
        if let Some(Value::Enum { value, .. }) = call.result() {
            let is_timing =
                call.was_not_ready() || (status.is_some_and(is_kernel_fault) && !waits(recorded));
            self.is_spoiled |= status != Some(*value) && !is_timing;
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
        if made.is_some()
            && let Err(error) = self.exchange.export(call, &invocation)
        {
            self.job.journal.write(&Event::Failed(format!("cannot pass a handle on: {error}")));
        }
        if made.is_some() && !call.attachments.is_empty() {
            self.unchecked.push((call.returned.unwrap_or(0), Carried::results(call)));
        }
        if made.is_some() && Contexts::concern(recorded) {
            let device = self.devices.entry(call.id.thread).or_default();
            let value = |name| call.outputs.get(name).or(call.args.get(name))?.bits();
            self.contexts.follow(recorded, device, |param| value(param.name));
        }
        for effect in recorded.effects {
            match effect {
                Effect::BeginsCapture { stream, .. } if has_succeeded => {
                    self.captures.begin(call.load(stream, 0))
                }
                Effect::EndsCapture { stream, .. } => self.captures.end(call.load(stream, 0)),
                _ => {}
            }
        }
        self.may_await_host |= has_succeeded && self.world.shares_host_memory(call);
        // A quick kernel may fault before its own launch has returned.
        if (has_succeeded || status.is_some_and(is_kernel_fault)) && starts_kernels(recorded) {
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

    /// The program's kernels had faulted by now, so the replay's get the time to.
    fn let_kernels_fault(&mut self) -> io::Result<()> {
        if let Some((_, device)) = self.unawaited.take().filter(|_| self.captures.is_empty()) {
            let helper = Helper::unrecorded(self.job.hip)?;
            self.receive(&helper.start(device, helper::synchronize), Duration::MAX, (0, STALL));
        }
        Ok(())
    }

    fn await_kernels(&mut self) {
        if let Some(helper) = &self.synchronizer
            && let Some((call, device)) = self.unawaited.take()
            && self.captures.is_empty()
            && let answer = helper.start(device, helper::synchronize)
            && let Some(Err(error)) = self.receive(&answer, Duration::MAX, (0, STALL))
        {
            self.job.journal.write(&Event::Faulted { call, error: format!("{error:?}") });
            self.synchronizer = None;
            self.is_spoiled = true;
        }
    }
}
