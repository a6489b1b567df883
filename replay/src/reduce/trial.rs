//! Tries whether a part of a tape still shows a difference.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hiptape_trace::Tape;

use super::dependencies::Calls;
use crate::contrast::{self, Experiment, Outcome};
use crate::finding::{Contrast, FindingKind, READ_BACK};
use crate::footprint::Readings;
use crate::parallel;
use crate::replayer::{Progress, Replayer, Report, Target};
use crate::symptom::Symptom;

/// Each part ends with the call that differs, or with the end of the process.
pub(super) struct Trial<'a> {
    pub(super) original: &'a Replayer,
    pub(super) targets: &'a [Target; 2],
    /// The first replays of the whole tape.
    pub(super) reports: [&'a Report; 2],
    pub(super) difference: &'a Contrast,
    pub(super) timeout: Duration,
    pub(super) part: PathBuf,
}

impl Trial<'_> {
    pub(super) fn passes(&self, calls: &Calls) -> Result<bool> {
        let Some(part) = self.cut(calls)? else { return Ok(false) };
        Ok(self.shown_by(&part, None)?.is_some())
    }

    /// Writes the tape of a replay, since what a call returned among all the others may not be what it
    /// returns now. Returns the runtime of that replay.
    pub(super) fn record(&self, calls: &Calls, output: &Path) -> Result<String> {
        let (side, replayed) = (self.usual_side(), self.part.with_file_name("replayed.tape"));
        let part = self.cut(calls)?.context("the difference needs no call")?;
        let shown = self.shown_by(&part, Some((side, &replayed)))?;
        let shown =
            shown.context("the difference did not show again; it may vary from run to run")?;
        let symptom = match (shown.kind, shown.leak) {
            (_, Some(leak)) => Some(Symptom::Leak {
                function: shown.function,
                resource: leak.resource,
                totals: leak.totals,
            }),
            (FindingKind::Wait, _) => Some(Symptom::Wait),
            (FindingKind::Query, _) => {
                Some(Symptom::Query(if side == 0 { shown.before } else { shown.after }))
            }
            (FindingKind::Pool, _) => Some(Symptom::Pool),
            (FindingKind::Device, _) => Some(Symptom::Device),
            _ => None,
        };
        // With work held, a poll is on the tape more often than the program made it.
        if matches!(symptom, Some(Symptom::Wait | Symptom::Query(_))) {
            let plain = part.set_up(Experiment::Plain(Some(part.survey.calls - 1)));
            plain.replay_briefly(&self.targets[side], Some(&replayed), &|_| {})?;
        }
        let notes = symptom.as_ref().map(Symptom::note).transpose()?;
        hiptape_trace::finish(&replayed, notes.as_slice())?;
        Tape::open(&replayed)?.write_subset(output, |_| true)?;
        Ok(self.reports[side].runtime.clone())
    }

    /// The side that behaves well, or else as the original tape says, or else makes the call.
    fn usual_side(&self) -> usize {
        let Contrast { kind, call, after, leak, .. } = self.difference;
        let rank = |side: usize| match self.reports[side].outcome(*call) {
            Some(Outcome::AsRecorded) => (0, !self.original.is_from(&self.targets[side].runtime)),
            Some(Outcome::Differs { kind: FindingKind::Absent, .. }) => (2, false),
            _ => (1, false),
        };
        match (kind, leak) {
            (_, Some(leak)) => 1 - leak.side,
            (FindingKind::Wait, _) => usize::from(after == "no"),
            (FindingKind::Exit, _) => usize::from(after == Readings::NORMAL_EXIT),
            _ => usize::from(rank(1) < rank(0)),
        }
    }

    /// `None` if no call is left.
    fn cut(&self, calls: &Calls) -> Result<Option<Replayer>> {
        let count = calls.range(..self.original.survey.calls).count() as u64;
        if count == 0 {
            return Ok(None);
        }
        self.original.tape.write_subset(&self.part, |call| calls.contains(&call.index))?;
        let mut options = self.original.options.clone();
        (options.timeout, options.sim_arch) = (self.timeout, Some(self.original.sim_arch));
        let mut part = Replayer::open(&self.part, options)?.tolerance(self.original.tolerance);
        ensure!(part.survey.calls == count, "the tape is too damaged to be cut");
        part.survey = part.survey.with_gpus_of(&self.original.survey);
        part.diagnosis = self.original.diagnosis.of_part().into();
        Ok(Some(part))
    }

    /// The difference as a part shows it, if it does. One side's tape may be kept.
    fn shown_by(&self, part: &Replayer, kept: Option<(usize, &Path)>) -> Result<Option<Contrast>> {
        let (wanted, last) = (self.difference, part.survey.calls - 1);
        let dies_later = |report: &&Report| {
            matches!(
                report.outcome(wanted.call),
                Some(Outcome::Differs { kind: FindingKind::Aftermath, .. })
            )
        };
        let experiment = match wanted.kind {
            FindingKind::Leak => Experiment::Reclaim(last),
            FindingKind::Wait | FindingKind::Query | FindingKind::Pool => Experiment::Held(last),
            FindingKind::Exit => Experiment::Plain(None),
            _ => Experiment::Plain((!self.reports.iter().any(dies_later)).then_some(last)),
        };
        if matches!(experiment, Experiment::Held(_)) && !part.hold_plan().tested.contains_key(&last)
        {
            return Ok(None);
        }
        let (replayer, targets) = (part.set_up(experiment), self.targets);
        let replay = |side: usize, progress: &dyn Fn(Progress<'_>)| {
            let output = kept.filter(|kept| kept.0 == side).map(|kept| kept.1);
            replayer.replay_briefly(&targets[side], output, progress)
        };
        let reports = parallel::run(2, part.jobs(&targets[0]), &replay, &|_| {}, &|_| {})?;
        let reports = [&reports[0], &reports[1]];
        Ok(match wanted.kind {
            FindingKind::Leak => {
                let suspects = contrast::leak_suspects(part, reports, &|_| true);
                suspects.into_iter().find(|it| contrast::is_same_leak(it, wanted))
            }
            FindingKind::Exit => contrast::reading_disputes(reports)
                .find(|it| it.kind == wanted.kind && self.agrees(reports, it)),
            kind if kind.is_footprint() => contrast::reading_disputes(reports).find(|it| {
                (it.call, &it.field, &it.before, &it.after)
                    == (last, &wanted.field, &wanted.before, &wanted.after)
            }),
            _ => contrast::call_disputes(reports)
                .find(|it| it.call == last && self.agrees(reports, it)),
        })
    }

    /// Whether a part's replays have the values of the whole tape's. Of wrong data, which may vary,
    /// one side's will do.
    fn agrees(&self, reports: [&Report; 2], shown: &Contrast) -> bool {
        let agrees = [0, 1].map(|side| {
            reports[side].observe(shown) == self.reports[side].observe(self.difference)
        });
        agrees == [true; 2]
            || (agrees != [false; 2]
                && [shown, self.difference].iter().all(|it| it.field == READ_BACK))
    }
}
