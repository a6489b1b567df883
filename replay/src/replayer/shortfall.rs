//! Faults and wrong data that come of what a tape lacks, and not of a runtime.
//!
//! They show in every replay on the tape's own release. An answer that changes from replay to replay
//! is the program's, and stays a difference.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::{Progress, Replayer, Report, Target};
use crate::contrast::call_disputes;
use crate::finding::{Finding, Gap, Unchecked};
use crate::footprint::Probing;

const PLACED: &str = "the calls that make and free device memory, and answers that depend on where \
    it lies; the kernels work only with it at the recorded addresses";
const UNPLACED: &str = "the kernels need device memory at the recorded addresses, where ROCm 6.2 \
    and later can place it";
const FAULTS: &str = "a kernel faults on the tape's own release too; it may use a pointer that a \
    replay cannot translate, or reach outside its allocation";
const MIXED_WRITES: &str = "read-backs that every replay has otherwise, where the tape may not tell \
    the CPU's writes from those of running kernels";

/// What a tape lacks.
#[derive(Clone, Copy)]
enum Shortfall {
    /// Which of its bytes are pointers, as they are split, shifted or kept as distances.
    Pointers,
    /// Whatever keeps a kernel from faulting.
    Unknown,
    /// Which of its samples' bytes the CPU wrote.
    Writers,
}

/// A tape's shortfall, with the first call that shows it. The first replay that raises the question
/// settles it for all.
#[derive(Default)]
pub(crate) struct Diagnosis(Mutex<Option<Option<(Shortfall, u64)>>>);

impl Diagnosis {
    /// For a part of the tape, which lacks nothing unless the whole does.
    pub(crate) fn of_part(&self) -> Diagnosis {
        let whole = self.0.lock().unwrap_or_else(PoisonError::into_inner).flatten();
        Diagnosis(Mutex::new(whole.is_none().then_some(None)))
    }
}

impl Replayer {
    /// Makes up for the tape's shortfall if the replay runs into one, or else names it.
    pub(super) fn replay_despite_shortfall(
        &self,
        target: &Target,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Report> {
        let mut report = self.replay_assuming(target, output, progress)?;
        if self.suspect(&report).is_none() {
            return Ok(report);
        }
        let mut known = self.diagnosis.0.lock().unwrap_or_else(PoisonError::into_inner);
        let diagnosis = match *known {
            Some(diagnosis) => diagnosis,
            None => *known.insert(self.diagnose(target, &report, progress)?),
        };
        drop(known);
        let gap =
            |call, reason: &str| Gap { call: Some(call), function: None, reason: reason.into() };
        match diagnosis {
            Some((Shortfall::Pointers, _)) if target.can_place_memory() => {
                report = self.placing().replay_assuming(target, output, progress)?;
                report.unchecked.push(Unchecked::new(PLACED));
            }
            Some((Shortfall::Pointers, call)) => report.distrust_from(gap(call, UNPLACED)),
            Some((Shortfall::Unknown, call)) => report.distrust_from(gap(call, FAULTS)),
            // Another release is judged by its control, which may yet show a change in later data.
            Some((Shortfall::Writers, _)) if self.is_from(&target.runtime) => {
                report.findings.iter_mut().for_each(|it| it.certain &= !it.is_data());
                report.unchecked.push(Unchecked::new(MIXED_WRITES));
                report.judge();
            }
            _ => {}
        }
        Ok(report)
    }

    fn placing(&self) -> Replayer {
        let mut replayer = self.clone();
        replayer.options.same_addresses = true;
        replayer
    }

    /// Asks the tape's own release about `report`, which is from `target`.
    fn diagnose(
        &self,
        target: &Target,
        report: &Report,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Option<(Shortfall, u64)>> {
        let is_own = self.is_from(&target.runtime);
        let own = if is_own { Ok(target.runtime.clone()) } else { self.own_release() };
        let Ok(runtime) = own else { return Ok(None) };
        let home = Target { runtime, device: target.device.clone() };
        let mut plain = Replayer { probing: Probing::Nothing, ..self.clone() };
        plain.options.switches.clear();

        let first = if is_own && self.options.switches.is_empty() {
            report.clone()
        } else {
            plain.replay_assuming(&home, None, progress)?
        };
        let Some(finding) = self.suspect(&first) else { return Ok(None) };
        let call = finding.call;
        let placed = if finding.is_data() {
            let alike = plain.assuming(&first.doubts.assumed);
            let replay = || alike.replay_once(&home, None, progress);
            let once = if first.doubts.assumed.is_empty() { first.clone() } else { replay()? };
            let again = replay()?;
            // A wrong address may lead to mapped memory in one replay, and to none in the next.
            let varies = call_disputes([&once, &again]).any(|it| it.call <= call);
            if varies && !again.doubts.has_faulted {
                return Ok(None);
            }
            alike.placing().replay_once(&home, None, progress)?
        } else {
            plain.placing().replay_assuming(&home, None, progress)?
        };
        let shortfall = if placed.horizon > call && placed.findings.iter().all(|it| it.call != call)
        {
            Some(Shortfall::Pointers)
        } else if finding.is_data() {
            let is_shared = self.survey.shares_memory && first.doubts.may_have_cpu_writes;
            is_shared.then_some(Shortfall::Writers)
        } else {
            Some(Shortfall::Unknown)
        };
        Ok(shortfall.map(|it| (it, call)))
    }

    /// The first finding that a shortfall could cause.
    fn suspect<'a>(&self, report: &'a Report) -> Option<&'a Finding> {
        let has_new_fault = report.doubts.has_faulted && !self.survey.has_fault;
        let is_of_fault =
            |it: &Finding| has_new_fault && (it.kind.is_fatal() || it.field == "result");
        report.findings.iter().find(|it| it.certain && (it.is_data() || is_of_fault(it)))
    }
}
