//! Replays a tape again under each assumption that may explain a difference.

use std::path::Path;

use anyhow::Result;
use hiptape_trace::diff::Verdict;

use super::{Progress, Replayer, Report, Target};
use crate::assumption::{Assumption, Assumptions, Doubts};
use crate::finding::{FindingKind, Gap, Unchecked};
use crate::player::Event;

const CPU_WRITES: &str = "words of shared memory that changed while work ran, and that no kernel \
    changed in the replay; they were taken for the CPU's";
const OVERWRITTEN: &str = "results that the program seems to have waited for with a flag and then \
    overwritten, before any call let the recorder see them";
const SKIPPED: &str = "shared memory was in use for too long to be sampled at every call, so a write \
    by the CPU may be missing from the tape";

impl Replayer {
    /// The replay that gets furthest along the tape, of those under the assumptions that it leaves open.
    pub(super) fn replay_assuming(
        &self,
        target: &Target,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Report> {
        let plain = self.replay_once(target, output, progress)?;
        if !may_be_misread(&plain) {
            return Ok(plain);
        }
        let (mut best, mut assumed, mut tried) =
            (plain.clone(), Assumptions::new(), Assumptions::new());
        let mut open = plain.doubts.open.clone();
        while may_be_misread(&best)
            && let Some(&next) = open.difference(&tried).next()
        {
            tried.insert(next);
            let mut more = assumed.clone();
            more.insert(next);
            if next == Assumption::Overwrites {
                more.insert(Assumption::CpuWrites);
            }
            let report = self.assuming(&more).replay_once(target, None, progress)?;
            tracing::debug!(assumptions = ?more, first = ?report.findings.first(), "replayed");
            open.extend(&report.doubts.open);
            // A kernel that faults leaves its results alone, and so may seem to get further.
            let has_new_fault = report.doubts.has_faulted && !best.doubts.has_faulted;
            if reach(&report) > reach(&best) && (self.survey.has_fault || !has_new_fault) {
                (best, assumed) = (report, more);
            } else if reach(&report) == reach(&best) && next == Assumption::CpuWrites {
                assumed = more;
            }
        }
        if output.is_some() && reach(&best) > reach(&plain) {
            best = self.assuming(&assumed).replay_once(target, output, progress)?;
        }

        if assumed.contains(&Assumption::Overwrites) {
            best.unchecked.push(Unchecked::hiding(OVERWRITTEN));
        } else if best.doubts.cpu_words > 0 {
            match self.control_for_cpu_writes(target, &best, &assumed, progress) {
                Control::NeedsNone => return Ok(plain),
                Control::Agrees => best.unchecked.push(Unchecked::new(CPU_WRITES)),
                Control::Lacking(why) => {
                    best.unchecked.push(Unchecked::hiding(format!("{CPU_WRITES}, and {why}")))
                }
            }
        }
        if let Some(call) = best.doubts.skipped_sample.filter(|_| may_be_misread(&best)) {
            best.distrust_from(Gap {
                call: Some(call),
                function: None,
                reason: SKIPPED.to_owned(),
            });
        }
        best.doubts.assumed = assumed;
        best.doubts.may_have_cpu_writes = tried.contains(&Assumption::CpuWrites);
        best.judge();
        Ok(best)
    }

    pub(super) fn assuming(&self, assumptions: &Assumptions) -> Replayer {
        let mut replayer = self.clone();
        replayer.options.assumptions = assumptions.clone();
        replayer
    }

    /// A kernel that fails to run leaves its results untouched too. On the release that made the tape
    /// it did run, so that release shows how much the CPU wrote.
    fn control_for_cpu_writes(
        &self,
        target: &Target,
        report: &Report,
        assumed: &Assumptions,
        progress: &dyn Fn(Progress<'_>),
    ) -> Control {
        if self.is_from(&target.runtime) {
            return Control::Agrees;
        }
        let control = self.own_release().and_then(|runtime| {
            let home = Target { runtime, device: target.device.clone() };
            self.assuming(assumed).replay_once(&home, None, progress)
        });
        match control {
            Ok(control) if reach(&control) < reach(report) => {
                Control::Lacking("the tape's own release does not get as far".to_owned())
            }
            Ok(control) if control.doubts.cpu_words == 0 => Control::NeedsNone,
            Ok(control) if control.doubts.cpu_words >= report.doubts.cpu_words => Control::Agrees,
            Ok(_) => Control::Lacking("the tape's own release leaves fewer".to_owned()),
            Err(error) => Control::Lacking(format!("there is no control, as {error}")),
        }
    }
}

/// What a replay on the tape's own release says of the words that were taken for the CPU's.
enum Control {
    Agrees,
    /// Its kernels write them all.
    NeedsNone,
    Lacking(String),
}

/// Whether wrong data may be behind the way that a replay went.
fn may_be_misread(report: &Report) -> bool {
    let is_of_data = |field: &str| field == "result" || field.starts_with("read_back");
    match report.findings.first() {
        Some(first) if first.kind == FindingKind::Value => is_of_data(&first.field),
        Some(first) => first.kind != FindingKind::Absent,
        None => report.verdict != Verdict::Same,
    }
}

/// Grows with how well a replay agrees with the tape.
fn reach(report: &Report) -> impl Ord {
    let findings = report.findings.iter().map(|finding| finding.call);
    let first = findings.chain(report.unsupported.iter().filter_map(|gap| gap.call)).min();
    let fewer = std::cmp::Reverse(report.findings.len());
    (first.unwrap_or(u64::MAX), !report.doubts.has_faulted, fewer, report.verdict == Verdict::Same)
}

impl Doubts {
    pub(super) fn of(events: &[Event]) -> Doubts {
        let mut doubts = Doubts::default();
        for event in events {
            match *event {
                Event::Doubted(assumption) => _ = doubts.open.insert(assumption),
                Event::TakenForCpu { words, .. } => doubts.cpu_words += words,
                Event::SampleSkipped { call } => _ = doubts.skipped_sample.get_or_insert(call),
                _ => {}
            }
        }
        doubts
    }
}

impl Report {
    /// Adds a gap, after which no finding is certain.
    pub(super) fn distrust_from(&mut self, gap: Gap) {
        let call = gap.call.unwrap_or(0);
        self.findings.iter_mut().for_each(|finding| finding.certain &= finding.call < call);
        self.horizon = self.horizon.min(call);
        self.unsupported.push(gap);
        self.judge();
    }
}
