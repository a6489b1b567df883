//! Compares what a player did with what the tape says.

mod death;

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use hiptape_record::Recorded;
use hiptape_runtimes::{DeferredStop, Status};
use hiptape_trace::diff::{self, FieldDifference, Lockstep, Verdict};
use hiptape_trace::normal::NormalCall;
use hiptape_trace::{Call, Ending, Tape};

use self::death::fate;
use super::arrivals::Arrivals;
use super::pairing::Pairing;
use super::{Finding, FindingKind, Gap, Progress, Replayer, Report, count, explain};
use crate::Kernels;
use crate::player::{Event, Obstacle};
use crate::recorded::is_crash;

/// The most findings, and the most gaps, that a report holds.
const MAX_FINDINGS: usize = 100_000;
/// How many calls are compared between two reports of progress.
const PROGRESS_STEP: u64 = 1 << 14;

/// What a player left behind.
pub(super) struct Run {
    /// `None` if it made no call.
    tape: Option<Tape>,
    events: Vec<Event>,
    /// The call that it was at in the end.
    position: Option<u64>,
    /// How it ended, unless by its own choice.
    death: Option<Ending>,
    gaps: Vec<String>,
    stderr: String,
}

impl Run {
    /// Fails if the player did, as opposed to the runtime.
    pub(super) fn new(
        recorded: Recorded,
        events: Vec<Event>,
        position: Option<u64>,
    ) -> Result<Run> {
        let stderr = String::from_utf8_lossy(&recorded.outcome.stderr).into_owned();
        let has_finished = events.iter().any(|event| matches!(event, Event::Finished { .. }));
        let death = match recorded.outcome.status {
            _ if events.iter().any(|event| matches!(event, Event::Hung { .. })) => {
                Some(Ending::TimedOut)
            }
            Status::Exited(0) if has_finished => None,
            Status::Exited(status) => Some(Ending::Exited(status)),
            Status::Signalled(signal) => Some(Ending::Signalled(signal)),
            Status::TimedOut => Some(Ending::TimedOut),
        };
        if let Some(Event::Failed(cause)) = events.iter().find(|it| matches!(it, Event::Failed(_)))
        {
            bail!("{cause}");
        }
        if let Some(death) = death.filter(|_| position.is_none()) {
            bail!("the process {} before its first call\n{stderr}", fate(death));
        }
        // Such a signal is from a user or from the system, which may be out of memory.
        if let Some(death @ Ending::Signalled(_)) = death.filter(|&death| !is_crash(death)) {
            bail!("the process was {death}");
        }
        let tape = recorded.tapes.first().map(Tape::open).transpose()?;
        Ok(Run { tape, events, position, death, gaps: recorded.outcome.gaps, stderr })
    }

    pub(super) fn tape(&self) -> Option<&Tape> {
        self.tape.as_ref()
    }

    pub(super) fn compare(
        &self,
        replayer: &Replayer,
        report: &mut Report,
        stop: &DeferredStop,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<()> {
        let mut comparison = Comparison::new(self, replayer, report);
        for call in replayer.tape.calls() {
            if call.index % PROGRESS_STEP == 0 {
                stop.check()?;
                progress(Progress {
                    stage: "comparing",
                    done: call.index,
                    total: replayer.survey.calls,
                });
            }
            if comparison.has_enough() || !comparison.take(call) {
                break;
            }
        }
        comparison.conclude();
        Ok(())
    }
}

struct Comparison<'a> {
    run: &'a Run,
    replayer: &'a Replayer,
    report: &'a mut Report,
    /// `None` if the player made no call.
    replay: Option<(Pairing, Lockstep)>,
    arrivals: Arrivals,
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
}

impl<'a> Comparison<'a> {
    fn new(run: &'a Run, replayer: &'a Replayer, report: &'a mut Report) -> Comparison<'a> {
        let options = diff::Options {
            tolerance: replayer.tolerance,
            skip_data: replayer.options.kernels == Kernels::Stub,
            is_memory_placed: replayer.options.same_addresses,
            ..diff::Options::default()
        };
        let replay = run.tape.as_ref().map(|tape| {
            (Pairing::new(tape, &run.events), Lockstep::new(&replayer.tape, tape, &options))
        });
        let obstacles = run.events.iter().filter_map(|event| match event {
            Event::PassedOver { call, why } => Some((*call, why)),
            _ => None,
        });
        Comparison {
            run,
            replayer,
            report,
            replay,
            arrivals: Arrivals::default(),
            has_one_thread: replayer
                .survey
                .threads
                .iter()
                .filter(|it| it.callback.is_none())
                .count()
                == 1,
            obstacles: obstacles.collect(),
            reached: 0,
            last: None,
            in_flight: Vec::new(),
            ahead: HashSet::new(),
        }
    }

    fn has_enough(&self) -> bool {
        let limit = if self.replayer.options.keep_going { MAX_FINDINGS } else { 1 };
        self.report.findings.len().max(self.report.unsupported.len()) >= limit
    }

    /// Takes the next recorded call, and says whether the player got to it.
    fn take(&mut self, call: Call) -> bool {
        if Some(call.index) == self.run.position {
            self.last = Some(call.clone());
        }
        if let Some(obstacle) = self.obstacles.get(&call.index) {
            self.pass_over(&call, obstacle);
        } else if !self.compare(call) {
            return false;
        }
        self.reached += 1;
        true
    }

    fn pass_over(&mut self, call: &Call, obstacle: &Obstacle) {
        if let Some((_, lockstep)) = &mut self.replay {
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

    fn compare(&mut self, mut call: Call) -> bool {
        let Some((pairing, lockstep)) = &mut self.replay else { return false };
        let Some(mut replayed) =
            pairing.partner(&call, |other| _ = lockstep.step(None, Some(other)))
        else {
            return false;
        };
        // Whether work is still running is a matter of speed, not of behaviour.
        let thread = call.id.thread;
        let is_ahead = call.was_not_ready()
            && replayed.succeeded()
            && (!call.reads_last_error() || self.ahead.contains(&thread));
        if is_ahead {
            self.ahead.insert(thread);
        }
        self.arrivals.sort(&mut call, &mut replayed, !is_ahead && self.has_one_thread);
        let difference =
            lockstep.step(Some(&call), Some(&replayed)).and_then(|it| it.field.zip(it.right));

        let was_cut_off =
            call.result.is_none() && (self.run.death.is_some() || !self.has_died_on_tape());
        match difference {
            _ if replayed.result.is_none() => self.in_flight.push(call),
            _ if is_ahead || was_cut_off => self.report.compared += 1,
            Some((FieldDifference { path, left, right, detail, .. }, answer)) => {
                self.report.compared += 1;
                let recorded =
                    if call.result.is_some() { left } else { self.recorded_result(&call) };
                self.find(&call, FindingKind::Value, &path, recorded, right);
                if let Some(finding) = self.report.findings.last_mut() {
                    finding.context.extend(detail);
                    finding.outputs = outputs_around(&path, &answer);
                }
            }
            None => {
                self.report.compared += 1;
                if call.succeeded() && !self.report.functions_replayed.contains(&*call.function) {
                    self.report.functions_replayed.insert(call.function.to_string());
                }
            }
        }
        true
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
            call: call.index,
            thread: call.id.thread,
            function: call.function.to_string(),
            kind,
            field: field.to_owned(),
            recorded,
            replayed,
            kernel: None,
            certain: true,
            context: Vec::new(),
            outputs: String::new(),
        });
    }

    fn conclude(mut self) {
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
                Event::Finished { calls } if calls != self.reached && !was_cut_short => {
                    let reason = format!("the replay's own tape ends at call {}", self.reached);
                    self.report.unsupported.push(Gap::general(reason));
                }
                _ => {}
            }
        }
        if let Some(death) = self.run.death.filter(|_| !was_cut_short) {
            self.account_for_death(death);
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
        self.judge();
        explain::findings(&self.replayer.tape, &mut self.report.findings);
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

    fn add_notes(&mut self) {
        let mut notes = Vec::new();
        if let Some(device) = self.replayer.fact("device").filter(|it| *it != self.report.device) {
            notes.push(format!("the tape is from {device}; a difference may be the GPU's"));
        }
        for (obstacle, what) in [
            (Obstacle::Substituted, "on memory that other calls placed at its recorded address"),
            (Obstacle::Compiles, "for the run-time compiler, whose code is on the tape"),
            (Obstacle::Orphaned, "on handles or memory that the replay did not get"),
        ] {
            let passed = self
                .obstacles
                .iter()
                .filter(|&(&call, &why)| call < self.reached && *why == obstacle);
            let calls = passed.count() as u64;
            notes.extend(
                (calls > 0).then(|| format!("not compared: {} {what}", count(calls, "call"))),
            );
        }
        for event in self.run.events.iter().filter(|_| !self.replayer.options.same_addresses) {
            if let Event::UploadedAddresses { call } = event {
                notes.push(format!(
                    "uploads hold device pointers, first at call {call}; what looked like one was translated, \
                     and `--same-addresses` needs no such guess"
                ));
            }
        }
        self.report.notes.extend(notes);
    }

    /// The read-backs of a whole tape that found no partner, if nothing else explains that.
    fn missed_read_backs(&self) -> Option<Gap> {
        let is_unexplained = self.reached == self.report.calls
            && self.report.findings.is_empty()
            && self.replayer.options.kernels != Kernels::Stub;
        let missed = Some(self.arrivals.missed()).filter(|&missed| missed > 0 && is_unexplained)?;
        let missed = count(missed, "read-back");
        Some(Gap::general(format!("{missed} of several threads had no counterpart in the replay")))
    }

    /// Decides how far the findings can be trusted.
    fn judge(&mut self) {
        let missed = self.missed_read_backs();
        let report = &mut *self.report;
        let own_doubts = self.run.tape.iter().flat_map(Tape::recorder_failures).map(str::to_owned);
        report
            .unsupported
            .splice(..0, self.run.gaps.iter().cloned().chain(own_doubts).map(Gap::general));
        let first_gap = report.unsupported.iter().map(|gap| gap.call.unwrap_or(0)).min();
        report.horizon = first_gap.unwrap_or(self.reached);

        // Two replays of a doubtful tape can still be compared with each other, so the horizon stays.
        let doubts = self.replayer.tape.doubts();
        report.findings.sort_by_key(|finding| finding.call);
        for finding in &mut report.findings {
            finding.certain = doubts.is_empty() && first_gap.is_none_or(|gap| finding.call < gap);
        }
        report.unsupported.extend(
            doubts.iter().map(|doubt| Gap::general(format!("the tape is in doubt: {doubt}"))),
        );
        report.unsupported.extend(missed);
        report.verdict = match report.findings.first() {
            Some(first) if first.certain => Verdict::Different,
            None if report.unsupported.is_empty() => Verdict::Same,
            _ => Verdict::CouldNotTell,
        };
    }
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
