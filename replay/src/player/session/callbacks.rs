//! Plays host callbacks at their place among the calls.
//!
//! A callback's entry and its exit are each a step. At the entry its stream has come to the stand-in,
//! and the results that the callback saw are checked. At the exit its writes are made, and the
//! stand-in returns. A call that came after a step on the tape is made after it.

use std::collections::{HashSet, VecDeque};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use hiptape_api::model::{Effect, Function};
use hiptape_trace::{Call, Moment};

use super::Session;
use crate::player::host::Carried;
use crate::player::{Event, gates};
use crate::recorded::has_effect;

/// How often a waiting player looks for stand-ins.
const TICK: Duration = Duration::from_micros(250);
/// A runtime may run all callbacks on one thread, and need that for other work too. So one that has
/// come sooner than on the tape is played early, once the player has waited this long.
pub(super) const STALL: Duration = Duration::from_millis(10);
/// The same for one that was running at this point on the tape too.
const LONG_STALL: Duration = Duration::from_secs(1);
/// How long a host node may take to come. Which launch it belongs to is not on the tape.
const NODE_PATIENCE: Duration = Duration::from_secs(10);

struct Step {
    call: u64,
    run: u64,
    is_exit: bool,
    /// Whether it is known which call enqueued it.
    is_on_stream: bool,
    /// A time on the tape by which it was over.
    over: u64,
    samples: Vec<Carried>,
}

/// The steps that the tape has come to.
#[derive(Default)]
pub(super) struct Steps {
    due: VecDeque<Step>,
    /// Those that were played early, by run and whether it is the exit.
    early: HashSet<(u64, bool)>,
    /// The runs whose entry was played in its place, and whose exit was not.
    running: HashSet<u64>,
    /// The runs whose entry was taken with their exit, which an earlier call of another thread carries.
    fetched: HashSet<u64>,
    /// What the latest call with attachments found changed as it began.
    changed: Vec<Carried>,
    are_abandoned: bool,
}

fn steps_of(call: &Call) -> Vec<Step> {
    let mut steps = Vec::<Step>::new();
    for carried in Carried::by(call, |it| it.sample.is_some()) {
        let Some(sample) = carried.attachment.sample else { continue };
        let (Moment::CallbackEntry(run) | Moment::CallbackExit(run)) = sample.moment else {
            continue;
        };
        if carried.attachment.payload.size() > 0 {
            steps.last_mut().into_iter().for_each(|step| step.samples.push(carried.clone()));
            continue;
        }
        steps.push(Step {
            call: call.index,
            run: run.number,
            is_exit: matches!(sample.moment, Moment::CallbackExit(_)),
            is_on_stream: carried.attachment.origin.is_some(),
            over: if sample.is_during_call {
                call.returned.unwrap_or(u64::MAX)
            } else {
                call.entered
            },
            samples: Vec::new(),
        });
    }
    steps
}

impl Session {
    /// Takes in the steps that a call carries, and plays those that come before it.
    pub(super) fn take_steps(&mut self, call: &Call, function: Option<&Function>) {
        if call.attachments.is_empty() || self.steps.are_abandoned {
            return;
        }
        self.steps.changed = Carried::before(call);
        // An upload is read at the return of its call, and so after these.
        let only_enqueues = function.is_some_and(|it| {
            has_effect!(it, Effect::Reads(_)) && has_effect!(it, Effect::Enqueues(_))
        });
        for mut step in self.with_entries(steps_of(call)) {
            if self.steps.early.remove(&(step.run, step.is_exit)) {
                if step.is_exit {
                    self.host.catch_up(step.run);
                } else {
                    step.samples.retain(|it| !it.is_settled());
                    self.host.take_cpu_writes(&step.samples, &mut self.world);
                }
                continue;
            }
            if only_enqueues && step.is_on_stream && self.stand_ins.is_expected(step.run) {
                step.over = call.entered;
            }
            self.steps.due.push_back(step);
        }
        self.play_steps(call.entered);
    }

    /// Puts each entry before its exit, wherever the tape has it.
    fn with_entries(&mut self, mut steps: Vec<Step>) -> Vec<Step> {
        steps.retain(|step| step.is_exit || !self.steps.fetched.remove(&step.run));
        let mut entries = Vec::new();
        for exit in steps.iter().filter(|step| step.is_exit) {
            let later = self.stand_ins.carriers(exit.run).into_iter().find(|&it| it > exit.call);
            let found = later.and_then(|call| self.calls.peek(call)).map(steps_of);
            for entry in found.into_iter().flatten().filter(|step| step.run == exit.run) {
                self.steps.fetched.insert(entry.run);
                entries.push(Step { over: entry.over.min(exit.over), ..entry });
            }
        }
        entries.extend(steps);
        entries
    }

    /// Plays the steps that were over by a time on the tape, each once its stand-in has come.
    pub(super) fn play_steps(&mut self, time: u64) {
        let (mut since, mut has_looked) = (Instant::now(), false);
        while let Some(position) = self
            .steps
            .due
            .iter()
            .position(|it| it.over <= time && self.stand_ins.is_expected(it.run))
        {
            let Step { call, run, is_on_stream, .. } = self.steps.due[position];
            if gates::has_arrived(run, STALL / 4) {
                let step = self.steps.due.remove(position);
                step.into_iter().for_each(|step| self.play_step(&step, false));
                (since, has_looked) = (Instant::now(), false);
            } else if self.play_waiting(Some(run), since.elapsed()) {
                since = Instant::now();
            } else if since.elapsed() > LONG_STALL && self.is_spoiled {
                self.abandon_steps();
            } else if since.elapsed() > NODE_PATIENCE && !is_on_stream {
                let reason = "a host node that had run by now did not run in time".to_owned();
                self.job.journal.write(&Event::Limit { call, reason });
                self.abandon_steps();
            } else if since.elapsed() > LONG_STALL && !has_looked {
                has_looked = true;
                // The work before the callback may be waiting for a flag that the CPU set. The callback's
                // entry shows it, or else the next call.
                let samples = [&self.steps.due[position].samples[..], &self.steps.changed].concat();
                self.watchdog.pause_for(|| self.host.take_cpu_writes(&samples, &mut self.world));
            }
        }
    }

    /// Streams share queues, in an order that may differ from the tape's. So the work that some `samples`
    /// show may be held up by a callback that the tape has yet to come to. This plays such callbacks early.
    pub(super) fn clear_the_way(&mut self, samples: &[Carried]) {
        while !samples.is_empty()
            && !self.steps.are_abandoned
            && gates::are_any_ahead()
            && self.watchdog.pause_for(|| self.host.may_be_held_up(samples, &mut self.world))
            && self.play_waiting(None, Duration::ZERO)
        {}
    }

    pub(super) fn abandon_steps(&mut self) {
        self.steps = Steps { are_abandoned: true, ..Steps::default() };
        gates::open();
    }

    /// Waits for what another thread is doing, which may need callbacks to return. Steps that were not
    /// over by `time` are played only after a wait of `stall`.
    pub(super) fn receive<T>(
        &mut self,
        answer: &Receiver<T>,
        patience: Duration,
        (time, stall): (u64, Duration),
    ) -> Option<T> {
        if !self.stand_ins.has_runs() || self.steps.are_abandoned {
            return answer.recv_timeout(patience).ok();
        }
        let start = Instant::now();
        loop {
            let is_ready =
                |step: &Step| step.over <= time && gates::has_arrived(step.run, Duration::ZERO);
            while let Some(step) = self.steps.due.pop_front_if(|step| is_ready(step)) {
                self.play_step(&step, false);
            }
            match answer.recv_timeout(TICK.max(start.elapsed() / 64).min(STALL).min(patience)) {
                Err(RecvTimeoutError::Timeout) if start.elapsed() < patience => {}
                answer => return answer.ok(),
            }
            if start.elapsed() > stall {
                self.play_waiting(None, start.elapsed());
            }
        }
    }

    /// Plays the callbacks whose stand-ins are waiting, wherever they are on the tape, but for one that
    /// is `awaited` in its place. Says if there were any.
    fn play_waiting(&mut self, awaited: Option<u64>, stalled: Duration) -> bool {
        let mut waiting = gates::waiting();
        waiting.retain(|&run| {
            let is_due = || self.steps.due.iter().any(|step| step.run == run);
            Some(run) != awaited
                && (stalled > LONG_STALL || !self.steps.running.contains(&run) || is_due())
        });
        for &run in &waiting {
            let mut steps = VecDeque::new();
            for _ in 0..2 {
                let due = self.steps.due.iter().position(|step| step.run == run);
                steps.extend(due.and_then(|position| self.steps.due.remove(position)));
            }
            steps.iter().for_each(|step| self.play_step(step, false));
            // An entry in its place shows that the callback need not return yet.
            if steps.iter().all(|step| !step.is_exit) && (steps.is_empty() || stalled > LONG_STALL)
            {
                let carriers = self.stand_ins.carriers(run);
                let later =
                    carriers.into_iter().filter_map(|call| self.calls.peek(call).map(steps_of));
                for step in later.flatten().filter(|step| step.run == run).collect::<Vec<_>>() {
                    let was_played = !step.is_exit && self.steps.running.contains(&run);
                    if !was_played && self.steps.early.insert((run, step.is_exit)) {
                        self.play_step(&step, true);
                    }
                }
                // Whatever was not found must not be waited for.
                self.steps.early.extend([(run, false), (run, true)]);
                gates::release(run);
            }
        }
        !waiting.is_empty()
    }

    fn play_step(&mut self, step: &Step, is_early: bool) {
        if step.is_exit {
            self.host.play_callback(step.run, &step.samples, is_early, &mut self.world);
        } else if is_early || self.host.may_be_held_up(&step.samples, &mut self.world) {
            let settled: Vec<_> =
                step.samples.iter().filter(|it| it.is_settled()).cloned().collect();
            self.host.check(&settled, true, &mut self.world);
        } else {
            self.host.check(&step.samples, true, &mut self.world);
        }
        if step.is_exit || !self.stand_ins.has_exit(step.run) {
            self.steps.running.remove(&step.run);
            gates::release(step.run);
        } else {
            self.steps.running.insert(step.run);
        }
    }
}
