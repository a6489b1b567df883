//! Cuts a tape down to the fewest calls that show a difference between two runtimes.

mod dependencies;
mod search;
mod trial;

use std::collections::HashMap;
use std::fmt;
use std::hash::BuildHasher;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hiptape_runtimes::DeferredStop;

use self::dependencies::{Calls, Dependencies};
use self::search::Search;
use self::trial::Trial;
use crate::contrast::{self, Behaviour};
use crate::finding::{Contrast, count};
use crate::parallel;
use crate::replayer::{Progress, Replayer, Report, Target};

/// A part of a tape may hang for want of the rest. It gets this long, or as long as the whole took.
const MIN_TIMEOUT: Duration = Duration::from_secs(3);

/// A tape that was cut down.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Reduction {
    /// The two runtimes, as `--runtime` names them.
    pub runtimes: [String; 2],
    /// The difference, which is at the new tape's last call or after it. Its index is the original tape's.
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
        ensure!(
            call.is_none_or(|call| call <= calls),
            "the tape has only {}",
            count(calls, "call")
        );
        let _tidy = DeferredStop::start();
        let start = Instant::now();
        let mut whole = self.clone();
        (whole.options.keep_going, whole.options.strict) = (true, false);
        let replay = |side: usize, progress: &dyn Fn(Progress<'_>)| {
            Behaviour::of(&whole, &targets[side], None, progress)
        };
        let sides = parallel::run(2, self.jobs(&targets[0]), &replay, progress, &|_| {})?;
        let reports = [&*sides[0].report, &*sides[1].report];
        let timeout = self.options.timeout.min(start.elapsed().max(MIN_TIMEOUT));
        let found = contrast::between(&whole, [&sides[0], &sides[1]], &|_| true, progress)?;
        let is_wanted = |it: &Contrast| match call {
            Some(call) => {
                it.call == call || it.leak.as_ref().is_some_and(|leak| leak.calls.contains(&call))
            }
            None => !self.options.accept.iter().any(|one| one.covers_contrast(it)),
        };
        let Some(difference) = found.differences.into_iter().find(is_wanted) else {
            if let Some((report, gap)) =
                reports.iter().find_map(|it| Some((it, it.unsupported.first()?)))
            {
                bail!("found no difference in what could be replayed; on {}, {gap}", report.title);
            }
            let unknown = |report: &&Report| match call {
                Some(call) => !report.covers(call),
                None => report.was_cut_short,
            };
            if let Some(report) = reports.into_iter().find(unknown) {
                let what = call.map_or("every call".to_owned(), |call| format!("call {call}"));
                bail!("the replay on {} did not compare {what}", report.title);
            }
            if let Some(unchecked) = found.unchecked.iter().find(|it| it.may_hide) {
                bail!("found no difference; {unchecked}");
            }
            return Ok(None);
        };

        let folder =
            tempfile::TempDir::with_prefix("hiptape-").context("cannot make a temporary folder")?;
        let part = folder.path().join("part.tape");
        let mut trial =
            Trial { original: &whole, targets, reports, difference: &difference, timeout, part };
        let last = difference.leak.as_ref().map_or(difference.call, |leak| leak.evident_at);
        let (mut answers, mut fewest) = (HashMap::new(), calls.min(last + 1));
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
                fewest = if passes { fewest.min(calls.len() as u64) } else { fewest };
                answers.insert(key, passes);
            }
            Ok(answers.get(&key).copied())
        };
        let dependencies = Dependencies::up_to(&self.tape, last);
        let (kept, minimal) = Search::run(&dependencies, last, &mut test)?;

        trial.timeout = self.options.timeout;
        Ok(Some(Reduction {
            runtimes: reports.map(|report| report.runtime.clone()),
            recorded_on: trial.record(&kept, output)?,
            difference,
            calls,
            kept: kept.range(..calls).copied().collect(),
            minimal,
            trials: answers.len() as u64,
        }))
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
