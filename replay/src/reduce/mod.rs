//! Cuts a tape down to the fewest calls that show a difference between two runtimes.

mod dependencies;
mod search;

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hiptape_runtimes::DeferredStop;
use hiptape_trace::Tape;

use self::dependencies::{Calls, Dependencies};
use self::search::Search;
use crate::contrast::{Behaviour, Outcome};
use crate::replayer::count;
use crate::{Contrast, FindingKind, Progress, Replayer, Report, Target};

/// A part of a tape may hang for want of the rest. It gets this long, or as long as the whole took.
const MIN_TIMEOUT: Duration = Duration::from_secs(3);

/// A tape that was cut down.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Reduction {
    /// The two runtimes, as `--runtime` names them.
    pub runtimes: [String; 2],
    /// The difference, which is at the new tape's last call. Its index is the original tape's.
    pub difference: Contrast,
    /// The calls on the original tape.
    pub calls: u64,
    /// The indices of those that were kept.
    pub kept: Vec<u64>,
    /// The runtime whose results the new tape holds.
    pub recorded_on: String,
    /// Whether no single call can go. If not, time ran out.
    pub minimal: bool,
    /// How many parts of the tape were tried.
    pub trials: u64,
}

impl Replayer {
    /// Writes to `output` the fewest calls that show the first difference between two targets, or the
    /// difference at `call`. `None` if there is no difference. After `time_limit` the best so far is written.
    pub fn reduce(
        &self,
        targets: &[Target; 2],
        call: Option<u64>,
        time_limit: Duration,
        output: &Path,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Option<Reduction>> {
        let calls = self.survey.calls;
        ensure!(call.is_none_or(|call| call < calls), "the tape has only {}", count(calls, "call"));
        let _tidy = DeferredStop::start();
        let start = Instant::now();
        let first = Behaviour::of(self, &targets[0], progress)?;
        let second = Behaviour::of(self, &targets[1], progress)?;
        let reports = [&first.report, &second.report];
        let Some(difference) =
            first.contrasts(&second).find(|it| call.is_none_or(|call| it.call == call))
        else {
            if let Some((report, gap)) =
                reports.iter().find_map(|it| Some((it, it.unsupported.first()?)))
            {
                bail!("found no difference in what could be replayed; on {}, {gap}", report.title);
            }
            let unknown = |report: &&Report| match call {
                Some(call) => report.outcome(call).is_none(),
                None => report.was_cut_short,
            };
            if let Some(report) = reports.into_iter().find(unknown) {
                let what = call.map_or("every call".to_owned(), |call| format!("call {call}"));
                bail!("the replay on {} did not compare {what}", report.title);
            }
            return Ok(None);
        };

        let folder =
            tempfile::TempDir::with_prefix("hiptape-").context("cannot make a temporary folder")?;
        let mut trial = Trial {
            original: self,
            targets,
            expected: reports.map(|report| report.outcome(difference.call)),
            timeout: self.options.timeout.min(start.elapsed().max(MIN_TIMEOUT)),
            part: folder.path().join("part.tape"),
        };
        let (mut answers, mut fewest) = (HashMap::new(), difference.call + 1);
        let mut test = |calls: &Calls| {
            let key = answers.hasher().hash_one(calls);
            if !answers.contains_key(&key) && start.elapsed() < time_limit {
                let stage =
                    format!("trial {}, down to {}", answers.len() + 1, count(fewest, "call"));
                progress(Progress {
                    stage: &stage,
                    done: self.survey.calls - fewest,
                    total: self.survey.calls,
                });
                let passes = trial.passes(calls)?;
                fewest = if passes { calls.len() as u64 } else { fewest };
                answers.insert(key, passes);
            }
            Ok(answers.get(&key).copied())
        };
        let dependencies = Dependencies::up_to(&self.tape, difference.call);
        let (kept, minimal) = Search::run(&dependencies, difference.call, &mut test)?;

        trial.timeout = self.options.timeout;
        Ok(Some(Reduction {
            runtimes: reports.map(|report| report.runtime.clone()),
            recorded_on: trial.record(&kept, output)?.runtime,
            difference,
            calls,
            kept: kept.into_iter().collect(),
            minimal,
            trials: answers.len() as u64,
        }))
    }
}

/// Tries parts of a tape. Each ends with the call that differs.
struct Trial<'a> {
    original: &'a Replayer,
    targets: &'a [Target; 2],
    /// What must come of the last call on each target.
    expected: [Option<Outcome<'a>>; 2],
    timeout: Duration,
    part: PathBuf,
}

impl Trial<'_> {
    fn passes(&self, calls: &Calls) -> Result<bool> {
        let part = self.cut(calls)?;
        let passes_on = |side| Ok(self.replay(&part, side, None)?.is_some());
        thread::scope(|scope| {
            let second = scope.spawn(|| passes_on(1));
            let first: Result<bool> = passes_on(0);
            Ok(first? & second.join().map_err(|_| anyhow!("a replay panicked"))??)
        })
    }

    /// Writes the tape of a replay, since what a call returned among all the others may not be what it
    /// returns now. It is the replay that goes as the original tape says, or else one that makes the call.
    fn record(&self, calls: &Calls, output: &Path) -> Result<Report> {
        let rank = |outcome: &Option<Outcome<'_>>| match outcome {
            Some(Outcome::AsRecorded) => 0,
            Some(Outcome::Differs { kind: FindingKind::Absent, .. }) => 2,
            _ => 1,
        };
        let side = usize::from(rank(&self.expected[1]) < rank(&self.expected[0]));
        let replayed = self.part.with_file_name("replayed.tape");
        let report = self.replay(&self.cut(calls)?, side, Some(&replayed))?;
        let report =
            report.context("the difference did not show again; it may vary from run to run")?;
        Tape::open(&replayed)?.write_subset(output, |_| true)?;
        Ok(report)
    }

    fn cut(&self, calls: &Calls) -> Result<Replayer> {
        self.original.tape.write_subset(&self.part, |call| calls.contains(&call.index))?;
        let needs_exit =
            |it| matches!(it, &Some(Outcome::Differs { kind: FindingKind::Aftermath, .. }));
        let mut options = self.original.options.clone();
        options.keep_going = true;
        options.timeout = self.timeout;
        options.stop_at = (!self.expected.iter().any(needs_exit)).then(|| calls.len() as u64 - 1);
        let part = Replayer::open(&self.part, options)?.tolerance(self.original.tolerance);
        ensure!(part.survey.calls == calls.len() as u64, "the tape is too damaged to be cut");
        Ok(Replayer { survey: part.survey.with_gpus_of(&self.original.survey), ..part })
    }

    /// The report, if the last call goes as expected.
    fn replay(
        &self,
        part: &Replayer,
        side: usize,
        output: Option<&Path>,
    ) -> Result<Option<Report>> {
        let report = part.replay(&self.targets[side], output, &|_| {})?;
        let is_expected = report.outcome(part.survey.calls - 1) == self.expected[side];
        Ok(is_expected.then_some(report))
    }
}

impl fmt::Display for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = &self.runtimes;
        let (calls, trials) = (count(self.calls, "call"), count(self.trials, "trial"));
        writeln!(
            f,
            "kept {} of {calls} after {trials}; {first} and {second} still differ at",
            self.kept.len()
        )?;
        self.difference.write(f, [first, second])?;
        if !self.minimal {
            writeln!(f, "note: time ran out, so the tape may be cut further")?;
        }
        Ok(())
    }
}
