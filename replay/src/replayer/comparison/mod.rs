//! Compares what a player did with what the tape says, call by call.

mod coverage;
mod death;
mod lifetimes;

use std::collections::{HashMap, HashSet};
use std::mem;

use anyhow::Result;
use hiptape_api::model::{Effect, FUNCTION_COUNT, Function, Life};
use hiptape_runtimes::DeferredStop;
use hiptape_trace::diff::{self, FieldDifference, Lockstep};
use hiptape_trace::normal::NormalCall;
use hiptape_trace::{Call, Ending, Value};

use self::lifetimes::Lifetimes;
use super::arrivals::Arrivals;
use super::pairing::{Pairing, Replayed};
use super::run::Run;
use super::{Progress, Replayer, Report, explain};
use crate::Kernels;
use crate::finding::{Finding, FindingKind, Gap};
use crate::footprint::Probing;
use crate::player::{Event, Obstacle};
use crate::recorded::{Handle, has_effect, is_crash, returned_kernel_fault, waits, walk};

/// The most findings, and the most gaps, that a report holds.
const MAX_FINDINGS: usize = 100_000;
/// The most lines of a compiler's log that a finding holds.
const LOG_LINES: usize = 20;
/// How many calls are compared between two reports of progress.
const PROGRESS_STEP: u64 = 1 << 14;

/// Fills in a blank report.
pub(super) fn compare(
    run: &Run,
    replayer: &Replayer,
    report: &mut Report,
    stop: &DeferredStop,
    progress: &dyn Fn(Progress<'_>),
) -> Result<()> {
    let mut comparison = Comparison::new(run, replayer, report);
    let mut pairing = run.tape.as_ref().map(|tape| Pairing::new(tape, &run.events));
    let mut scan = replayer.tape.scan();
    while let Some(call) = scan.next_call() {
        let Some(call) = call.decode() else { continue };
        if call.index % PROGRESS_STEP == 0 {
            stop.check()?;
            progress(Progress {
                stage: "comparing",
                done: call.index,
                total: replayer.survey.calls,
            });
        }
        if comparison.has_enough() || !comparison.take(call, pairing.as_mut()) {
            break;
        }
    }
    comparison.conclude();
    Ok(())
}

struct Comparison<'a> {
    run: &'a Run,
    replayer: &'a Replayer,
    report: &'a mut Report,
    /// `None` if the player made no call.
    lockstep: Option<Lockstep>,
    arrivals: Arrivals,
    lifetimes: Lifetimes,
    /// Whether the program had one thread, its callbacks aside.
    has_one_thread: bool,
    obstacles: HashMap<u64, &'a Obstacle>,
    /// The number of calls that were taken.
    reached: u64,
    /// The call at the player's last position.
    last: Option<Call>,
    /// The calls whose replay never returned.
    in_flight: Vec<Call>,
    /// The threads on which work was done sooner than on the tape, which their last error may show.
    ahead: HashSet<u32>,
    /// The calls since the last wait that told of a kernel's fault sooner than on the tape.
    early_faults: Vec<Finding>,
    /// By their index in the model, whether the report has the functions as replayed.
    is_listed: [bool; FUNCTION_COUNT],
}

impl<'a> Comparison<'a> {
    fn new(run: &'a Run, replayer: &'a Replayer, report: &'a mut Report) -> Comparison<'a> {
        let options = diff::Options {
            tolerance: replayer.tolerance,
            skip_data: replayer.options.kernels == Kernels::Stub,
            is_memory_placed: replayer.options.same_addresses,
            ..diff::Options::default()
        };
        let lockstep = run.tape.as_ref().map(|tape| Lockstep::new(&replayer.tape, tape, &options));
        let obstacles = run.events.iter().filter_map(|event| match event {
            Event::PassedOver { call, why } => Some((*call, why)),
            _ => None,
        });
        Comparison {
            run,
            replayer,
            report,
            lockstep,
            arrivals: Arrivals::new(&replayer.tape, &run.events, &replayer.options),
            lifetimes: Lifetimes::default(),
            has_one_thread: !replayer.survey.has_several_threads(),
            obstacles: obstacles.collect(),
            reached: 0,
            last: None,
            in_flight: Vec::new(),
            ahead: HashSet::new(),
            early_faults: Vec::new(),
            is_listed: [false; FUNCTION_COUNT],
        }
    }

    fn has_enough(&self) -> bool {
        let limit = if self.replayer.options.keep_going { MAX_FINDINGS } else { 1 };
        self.report.findings.len().max(self.report.unsupported.len()) >= limit
    }

    /// Takes the next recorded call, and says whether the player got to it.
    fn take(&mut self, call: &Call, pairing: Option<&mut Pairing>) -> bool {
        if Some(call.index) == self.run.position {
            self.last = Some(call.clone());
        }
        let function = call.model(self.replayer.tape.abi());
        if let Some(obstacle) = self.obstacles.get(&call.index) {
            self.pass_over(call, obstacle);
        } else {
            let mut visit = |replayed: Replayed<'_>| match replayed {
                Replayed::Unpaired(other) => {
                    _ = self.lockstep.as_mut().map(|it| it.step(None, Some(other)))
                }
                Replayed::Partner(replayed) => self.take_pair(call, function, replayed),
            };
            if pairing.and_then(|pairing| pairing.lend(call, &mut visit)).is_none() {
                return false;
            }
        }
        if let Some(function) =
            function.filter(|_| self.in_flight.last().is_none_or(|it| it.index != call.index))
        {
            self.lifetimes.follow(call, function);
        }
        self.reached += 1;
        true
    }

    fn take_pair(&mut self, call: &Call, function: Option<&Function>, replayed: &Call) {
        self.arrivals.follow(call, replayed);
        function.inspect(|function| self.read(call, function, replayed));
        if !self.early_faults.is_empty() && function.is_some_and(waits) {
            self.account_for_early_faults(returned_kernel_fault(replayed));
        }
        match function.filter(|function| is_plainly_same(call, function, replayed)) {
            Some(function) => {
                self.report.compared += 1;
                if !mem::replace(&mut self.is_listed[function.index], true) {
                    self.report.functions_replayed.insert(call.function.to_string());
                }
            }
            None => self.compare(&mut call.clone(), replayed.clone()),
        }
    }

    fn pass_over(&mut self, call: &Call, obstacle: &Obstacle) {
        if let Some(lockstep) = &mut self.lockstep {
            lockstep.step(Some(call), None);
        }
        let reason = match obstacle {
            Obstacle::Absent => {
                let absent = "the runtime has no such function".to_owned();
                return self.find(
                    call,
                    FindingKind::Absent,
                    "function",
                    "present".to_owned(),
                    absent,
                );
            }
            Obstacle::Unsupported(reason) => Some(reason.as_str()),
            Obstacle::Orphaned
                if self.report.findings.is_empty() && self.report.unsupported.is_empty() =>
            {
                Some("it takes a handle or an address that the replay did not get")
            }
            Obstacle::Orphaned | Obstacle::Compiles | Obstacle::Substituted => None,
        };
        let gap = reason.map(|reason| Gap::at(call.index, &call.function, reason.to_owned()));
        self.report.unsupported.extend(gap);
        self.report.passed_over.insert(call.index);
    }

    /// Keeps what a replayed call answered that is for another replay to match.
    fn read(&mut self, call: &Call, function: &Function, replayed: &Call) {
        let readings = &mut self.report.readings;
        match &self.replayer.probing {
            Probing::Count => readings.add_device_answers(call, function, replayed),
            Probing::Hold(plan) if plan.tested.contains_key(&call.index) => {
                readings.add_pool_answers(call, function, replayed);
            }
            _ => {}
        }
    }

    fn compare(&mut self, call: &mut Call, mut replayed: Call) {
        // Whether work is still running is a matter of speed, not of behaviour.
        let thread = call.id.thread;
        let is_ahead = call.was_not_ready()
            && replayed.succeeded()
            && (!call.reads_last_error() || self.ahead.contains(&thread));
        if is_ahead {
            self.ahead.insert(thread);
        }
        self.arrivals.sort(call, &mut replayed, !is_ahead && self.has_one_thread);
        let difference = (self.lockstep.as_mut())
            .and_then(|lockstep| lockstep.step(Some(call), Some(&replayed)))
            .and_then(|it| it.field.zip(it.right));

        let was_cut_off =
            call.result.is_none() && (self.run.death.is_some() || !self.has_died_on_tape());
        match difference {
            _ if replayed.result.is_none() => self.in_flight.push(call.clone()),
            _ if is_ahead || was_cut_off => self.report.compared += 1,
            Some((FieldDifference { path, left, right, detail, .. }, answer)) => {
                self.report.compared += 1;
                let recorded =
                    if call.result.is_some() { left } else { self.recorded_result(call) };
                self.find(call, FindingKind::Value, &path, recorded, right);
                if let Some(finding) = self.report.findings.last_mut() {
                    finding.context.extend(detail);
                    finding.outputs = outputs_around(&path, &answer);
                }
                self.report.doubts.has_faulted |= returned_kernel_fault(&replayed);
                if returned_kernel_fault(&replayed)
                    && !call.model(self.replayer.tape.abi()).is_some_and(waits)
                {
                    self.early_faults.extend(self.report.findings.pop());
                }
            }
            None => {
                self.report.compared += 1;
                if call.succeeded() && !self.report.functions_replayed.contains(&*call.function) {
                    self.report.functions_replayed.insert(call.function.to_string());
                }
            }
        }
    }

    /// Whether a call that never returned on the tape may be to blame for that.
    fn has_died_on_tape(&self) -> bool {
        self.replayer.tape.ending().is_none_or(|it| is_crash(it) || it == Ending::TimedOut)
    }

    fn find(
        &mut self,
        call: &Call,
        kind: FindingKind,
        field: &str,
        recorded: String,
        replayed: String,
    ) {
        self.report.findings.push(Finding {
            thread: call.id.thread,
            destroyed: self.lifetimes.destroyed_for(call),
            ..Finding::new(kind, call.index, &call.function, field, [recorded, replayed])
        });
    }

    fn conclude(mut self) {
        let was_awaited = self.run.events.iter().any(|it| matches!(it, Event::Faulted { .. }));
        let has_faulted = was_awaited || self.is_device_fault();
        self.report.doubts.has_faulted |= has_faulted;
        self.account_for_early_faults(has_faulted);
        let was_cut_short = self.has_enough();
        self.report.was_cut_short = was_cut_short;
        for event in &self.run.events {
            match *event {
                Event::Faulted { call, ref error } if call < self.reached => {
                    if let Some(call) = self.replayer.tape.calls().find(|it| it.index == call) {
                        self.find_aftermath(&call, format!("waiting for the device gave {error}"));
                    }
                }
                Event::Released { call } => self.account_for_release(call),
                Event::Limit { call, ref reason } if call <= self.reached => {
                    let gap = Gap { call: Some(call), function: None, reason: reason.clone() };
                    self.report.unsupported.push(gap);
                }
                Event::CompileFailed { call, ref log } => {
                    for finding in self.report.findings.iter_mut().filter(|it| it.call == call) {
                        finding.context.extend(log.lines().take(LOG_LINES).map(str::to_owned));
                    }
                }
                Event::Measured(ref measured) => {
                    measured.held.iter().for_each(|held| self.report.readings.add_held(held));
                    self.report.measurements = Some(measured.clone());
                }
                Event::Finished { calls } if calls != self.reached && !was_cut_short => {
                    let reason = format!("the replay's own tape ends at call {}", self.reached);
                    self.report.unsupported.push(Gap::general(reason));
                }
                _ => {}
            }
        }
        if !was_cut_short {
            self.account_for_ending();
        }
        self.report.passed_over.extend(self.in_flight.iter().map(|call| call.index));
        if self
            .report
            .findings
            .iter()
            .any(|it| !matches!(it.kind, FindingKind::Value | FindingKind::Absent))
        {
            self.report.runtime_output = explain::excerpt(&self.run.stderr);
        }
        self.add_notes();
        self.add_unchecked();
        self.judge();
    }

    /// Writing a read-back was a guess. It is harmless only if all goes as recorded afterwards.
    fn account_for_release(&mut self, call: u64) {
        const GUESS: &str = "its read-back was written for it, in case the CPU had set a flag";
        if self.run.death.is_some() || self.report.findings.iter().any(|it| it.call >= call) {
            let reason = format!("it stalled, and {GUESS}");
            self.report.unsupported.push(Gap { call: Some(call), function: None, reason });
        } else {
            self.report.notes.push(format!("call {call} stalled, and {GUESS}"));
        }
    }
}

/// Whether a call and its replay agree bit for bit and leave no name behind, as most calls do. They
/// then need no normal form.
fn is_plainly_same(call: &Call, function: &Function, replayed: &Call) -> bool {
    let mut is_plain = matches!(call.result(), Some(Value::Enum { value: 0, .. }))
        && replayed.succeeded()
        && call.attachments.is_empty()
        && replayed.attachments.is_empty()
        && call.outputs.0.len() == replayed.outputs.0.len()
        && (call.outputs.iter().zip(replayed.outputs.iter())).all(|(a, b)| a.value == b.value)
        && !has_effect!(
            function,
            Effect::Allocates { .. } | Effect::Aliases { .. } | Effect::Frees(_)
        );
    walk(&call.args, |value| {
        is_plain &= Handle::of(value).is_none_or(|(_, life)| life == Life::Use)
    });
    walk(&call.outputs, |value| {
        is_plain &= Handle::of(value).is_none() && !matches!(value, Value::Address(_));
    });
    is_plain
}

/// The text of all a call's outputs, if `path` leads into one of them.
fn outputs_around(path: &str, call: &NormalCall) -> String {
    let root = path.split(['.', '[']).next();
    if call.outputs.iter().all(|(name, _)| Some(&**name) != root) {
        return String::new();
    }
    let outputs = call.outputs.iter().map(|(name, term)| format!("{name}: {term:#}"));
    outputs.collect::<Vec<_>>().join(", ")
}
