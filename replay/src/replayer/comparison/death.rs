//! Compares the end of the process, and blames a player's crash or hang on a call.

use hiptape_trace::{Call, Ending, Value};

use super::Comparison;
use crate::finding::{EXIT, Finding, FindingKind, Gap, Unchecked};
use crate::footprint::Readings;
use crate::player::Event;
use crate::recorded::{is_crash, starts_kernels, waits};
use crate::replayer::Replayer;
use crate::replayer::run::fate;

/// What ROCr prints before it aborts the process for a kernel's sake.
const DEVICE_FAULTS: [&str; 2] = ["Memory access fault by GPU", "aborting with error"];

impl Comparison<'_> {
    /// Compares how the player ended with how the program did.
    pub(super) fn account_for_ending(&mut self) {
        let on_tape = self.replayer.tape.ending();
        let has_run_exit_handlers =
            self.run.events.contains(&Event::Finished { calls: self.report.calls })
                && self.replayer.options.stop_at.is_none()
                && self.in_flight.is_empty()
                && on_tape.is_some_and(|it| matches!(it, Ending::Exited(_)) || is_crash(it));
        match self.run.death {
            Some(death) if !has_run_exit_handlers || self.is_device_fault() => {
                self.account_for_death(death)
            }
            death if has_run_exit_handlers => self.account_for_exit(death),
            _ => {}
        }
    }

    /// All calls have returned, and the runtime's exit handlers have run, or tried to.
    fn account_for_exit(&mut self, death: Option<Ending>) {
        let report = &mut *self.report;
        let ending = |death: Option<Ending>| death.map_or(Readings::NORMAL_EXIT.to_owned(), fate);
        report.readings.add_ending(report.calls, ending(death));
        // The program's own exit status says nothing of the runtime.
        let crash = self.replayer.tape.ending().filter(|&ending| is_crash(ending));
        match (crash, death) {
            (None, None) => {}
            (Some(_), Some(death)) if is_crash(death) => {
                let note =
                    format!("after its last call the process {}, as on the tape", fate(death));
                report.notes.push(note);
            }
            (Some(crash), None) if report.findings.is_empty() => {
                report.unchecked.push(Unchecked::new(format!(
                    "{} {} on the tape; the replay {}",
                    Unchecked::CRASH_ON_TAPE,
                    fate(crash),
                    Readings::NORMAL_EXIT
                )));
            }
            (Some(_), None) => {}
            (_, Some(_)) => {
                let endings = [crash, death].map(ending);
                report.findings.push(Finding::new(
                    FindingKind::Exit,
                    report.calls,
                    EXIT,
                    Readings::ENDING,
                    endings,
                ));
            }
        }
    }

    /// Which call first tells of a kernel's fault is chance. So if the fault `has_lasted` until the next
    /// wait, that wait alone is compared.
    pub(super) fn account_for_early_faults(&mut self, has_lasted: bool) {
        if has_lasted {
            self.report.passed_over.extend(self.early_faults.drain(..).map(|it| it.call));
        }
        self.report.findings.append(&mut self.early_faults);
    }

    pub(super) fn is_device_fault(&self) -> bool {
        DEVICE_FAULTS.iter().any(|text| self.run.stderr.contains(text))
    }

    /// Makes a finding of the player's death, unless the program died in the same way.
    fn account_for_death(&mut self, death: Ending) {
        let on_tape = self.replayer.tape.ending();
        // Which signal a corrupted process dies of is chance.
        let is_like_tape =
            on_tape.is_some_and(|it| it == death || (is_crash(it) && is_crash(death)));
        let Replayer { tape, options, .. } = self.replayer;
        let is_launch = |call: &mut Call| call.model(tape.abi()).is_some_and(starts_kernels);
        if self.is_device_fault()
            && options.sync_launches
            && let Some(launch) = self.last.take_if(is_launch)
        {
            // Whether the launch had returned by then is chance.
            self.report.compared +=
                self.in_flight.extract_if(.., |it| it.index == launch.index).count() as u64;
            return self.find_aftermath(&launch, format!("the process {}", fate(death)));
        }
        let culprit = if self.is_device_fault() && !options.sync_launches {
            self.next_wait()
        } else {
            self.call_in_flight()
        };

        if death == Ending::TimedOut {
            let seconds = self.replayer.options.timeout.as_secs();
            self.report.notes.push(format!(
                "hung means over {seconds} s late; `--timeout` gives slow kernels longer"
            ));
        }
        let fate = fate(death);
        match (culprit, self.last.take()) {
            (Some(call), _) if call.result.is_none() && (is_like_tape || on_tape.is_none()) => {
                let Call { index, function, .. } = call;
                self.report.notes.push(format!(
                    "call {index}, {function}, {fate}; it never returned on the tape either"
                ));
            }
            (Some(call), _)
                if call.result.is_none()
                    && death == Ending::TimedOut
                    && !self.has_died_on_tape() =>
            {
                let Call { index, function, .. } = &call;
                self.report.notes.push(format!(
                    "call {index}, {function}, hung; on the tape the program was ended in it"
                ));
                self.find(&call, FindingKind::Hang, "result", "returned".to_owned(), fate);
                self.report.undecided = self.report.findings.pop();
            }
            (Some(call), _) if self.run.events.contains(&Event::Hung { may_await_host: true }) => {
                let reason = "it hung, but a kernel may be waiting for a write by the CPU that is not on the tape";
                self.report.unsupported.push(Gap::at(
                    call.index,
                    &call.function,
                    reason.to_owned(),
                ));
            }
            (Some(call), _) => {
                let kind =
                    if death == Ending::TimedOut { FindingKind::Hang } else { FindingKind::Crash };
                let recorded = self.recorded_result(&call);
                self.find(&call, kind, "result", recorded, fate);
            }
            (None, _) if is_like_tape && self.reached == self.report.calls => {
                self.report
                    .notes
                    .push(format!("after its last call the process {fate}, as on the tape"));
            }
            (None, Some(call)) => self.find_aftermath(&call, format!("the process {fate}")),
            (None, None) => {
                let reason = format!("the process {fate}, and no call can be blamed");
                self.report.unsupported.push(Gap::general(reason));
            }
        }
    }

    /// What came of a call on the tape, in a few words.
    pub(super) fn recorded_result(&self, call: &Call) -> String {
        match call.result() {
            Some(Value::Enum { name: Some(name), .. }) => name.to_string(),
            Some(_) => "returned".to_owned(),
            None => self.replayer.tape.ending().map_or_else(|| "never returned".to_owned(), fate),
        }
    }

    /// The call that the player was waiting for, or else the last that it had begun.
    fn call_in_flight(&mut self) -> Option<Call> {
        let awaited = self.in_flight.iter().position(|call| Some(call.index) == self.run.position);
        let position = awaited.or(self.in_flight.len().checked_sub(1))?;
        self.report.compared += 1;
        Some(self.in_flight.remove(position))
    }

    /// A kernel's fault ends the process at any moment up to the next wait. So that every replay tells
    /// the same story, that wait is blamed, or else the tape's last call.
    fn next_wait(&mut self) -> Option<Call> {
        let from = self.in_flight.first().map_or(self.reached, |call| call.index);
        let tape = &self.replayer.tape;
        let rest = tape.calls().skip_while(|call| call.index < from);
        for call in rest.take_while(|call| self.replayer.options.reaches(call.index)) {
            self.reached = self.reached.max(call.index + 1);
            if call.result.is_none() || call.model(tape.abi()).is_some_and(waits) {
                self.in_flight.retain(|other| other.index != call.index);
                self.report.compared += 1;
                return Some(call);
            }
            self.report.passed_over.insert(call.index);
            self.last = Some(call);
        }
        let last = self.last.as_ref()?.index;
        self.in_flight.retain(|other| other.index != last);
        self.report.passed_over.remove(&last);
        None
    }

    pub(super) fn find_aftermath(&mut self, call: &Call, what: String) {
        if self.report.findings.iter().all(|finding| finding.call != call.index) {
            self.report.passed_over.remove(&call.index);
            let crash = self.replayer.tape.ending().filter(|&ending| is_crash(ending));
            let recorded = crash.map_or_else(
                || "no fault".to_owned(),
                |it| format!("in the end the process {}", fate(it)),
            );
            self.find(call, FindingKind::Aftermath, "afterwards", recorded, what);
        }
    }
}
