//! Finds the versions at which a tape's behaviour changes.

use std::fmt;

use anyhow::Result;
use hiptape_trace::printable;
use serde::Serialize;

use crate::contrast::Behaviour;
use crate::replayer::count;
use crate::{Contrast, Progress, Replayer, Report, Target, Verdict};

/// The most differences that are printed for one change.
const MAX_SHOWN: usize = 5;

/// What each runtime does with a tape.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bisection {
    /// Whether all runtimes behave as the tape says.
    pub verdict: Verdict,
    /// Where one runtime differs from the one before it.
    pub changes: Vec<Change>,
    /// Each runtime's replay, oldest first.
    pub replays: Vec<Report>,
}

/// A runtime that behaves differently from the last before it that could replay as far.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The runtime with the old behaviour, as `--runtime` names it.
    pub from: String,
    /// The runtime with the new behaviour.
    pub to: String,
    /// The calls that differ, in order.
    pub differences: Vec<Contrast>,
}

impl Replayer {
    /// Replays on every target, since a tape may meet several changes, and a change may be undone.
    pub fn bisect(&self, targets: &[Target], progress: &dyn Fn(Progress<'_>)) -> Result<Bisection> {
        let mut targets: Vec<_> = targets.iter().collect();
        targets.sort_by_key(|it| (it.runtime.version().is_none(), it.runtime.version()));
        let behaviours = targets.iter().map(|target| Behaviour::of(self, target, progress));
        let behaviours = behaviours.collect::<Result<Vec<_>>>()?;

        let mut changes = Vec::new();
        for (index, later) in behaviours.iter().enumerate() {
            // A runtime that did not get to a call leaves it to the one before.
            for (position, earlier) in behaviours[..index].iter().enumerate().rev() {
                let between = &behaviours[position + 1..index];
                let is_first = |it: &Contrast| {
                    between.iter().all(|other| other.report.outcome(it.call).is_none())
                };
                let differences: Vec<_> = earlier.contrasts(later).filter(is_first).collect();
                if !differences.is_empty() {
                    let (from, to) = (earlier.report.runtime.clone(), later.report.runtime.clone());
                    changes.push(Change { from, to, differences });
                }
            }
        }
        let replays: Vec<_> = behaviours.into_iter().map(|behaviour| behaviour.report).collect();
        let any = |verdict: &Verdict| replays.iter().any(|replay| replay.verdict == *verdict);
        let changed = (!changes.is_empty()).then_some(Verdict::Different);
        let verdict = changed.or([Verdict::Different, Verdict::CouldNotTell].into_iter().find(any));
        Ok(Bisection { verdict: verdict.unwrap_or(Verdict::Same), changes, replays })
    }
}

impl fmt::Display for Bisection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.replays.iter().map(|replay| replay.runtime.len()).max().unwrap_or(0);
        for replay in &self.replays {
            writeln!(f, "{:width$}  {}", replay.runtime, replay.summary())?;
            replay
                .unsupported
                .iter()
                .take(1)
                .try_for_each(|gap| writeln!(f, "{:width$}  {gap}", ""))?;
        }
        for Change { from, to, differences } in &self.changes {
            writeln!(f, "\nbehaviour changes in {to}, against {from}:")?;
            differences.iter().take(MAX_SHOWN).try_for_each(|it| it.write(f, [from, to]))?;
            if differences.len() > MAX_SHOWN {
                writeln!(
                    f,
                    "  and {}",
                    count((differences.len() - MAX_SHOWN) as u64, "later call")
                )?;
            }
        }
        if self.changes.is_empty() {
            match self.verdict {
                Verdict::Same => writeln!(f, "\nno runtime changes the behaviour")?,
                Verdict::Different => writeln!(
                    f,
                    "\nno steady change between these runtimes; `hiptape replay` shows how they differ from the tape"
                )?,
                Verdict::CouldNotTell => writeln!(f, "\nno change in what could be replayed")?,
            }
        }
        let mut notes: Vec<_> = self.replays.iter().flat_map(|replay| &replay.notes).collect();
        notes.sort();
        notes.dedup();
        notes.iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))
    }
}
