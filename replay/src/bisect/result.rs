//! What a bisection found.

use std::fmt;

use hiptape_trace::diff::Verdict;
use hiptape_trace::printable;
use serde::Serialize;

use crate::accept::{self, Acceptance};
use crate::finding::{Contrast, Unchecked, count, write_notices};
use crate::replayer::Report;

/// The most differences that are printed for one change.
const MAX_SHOWN: usize = 5;
/// The lines of notices that are shared out among the runtimes, and the fewest that one gets.
const NOTICE_LINES: (usize, usize) = (14, 2);

/// What each runtime does with a tape.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bisection {
    /// Whether all runtimes behave as the tape says, and as each other.
    pub verdict: Verdict,
    /// Where one runtime differs from the one before it.
    pub changes: Vec<Change>,
    /// The differences that the user has accepted.
    pub accepted: Vec<Change>,
    /// Smaller changes, which do not bear on the verdict.
    pub notices: Vec<Change>,
    /// Each runtime's replay, oldest first.
    pub replays: Vec<Report>,
    /// The runtimes that do not bear on the verdict, and why.
    pub passed_over: Vec<PassedOver>,
    /// What the verdict does not cover.
    pub unchecked: Vec<Unchecked>,
    /// What else the reader should know.
    pub notes: Vec<String>,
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
    /// Which library carries the first difference, if that was asked.
    pub layers: Option<Layers>,
}

/// What came of mixing the libraries of two runtimes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Layers {
    /// The library that carries the change, such as `ROCr`, if the mixes single one out.
    pub carrier: Option<String>,
    /// Each mix that was tried, and what it did, in words.
    pub evidence: Vec<String>,
}

/// A runtime that was not replayed on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PassedOver {
    /// The runtime, as `--runtime` names it.
    pub runtime: String,
    /// Why not.
    pub reason: String,
}

impl Report {
    /// Its line in a bisection, with the runtime's name padded to `width`, and its first gap.
    pub fn row(&self, width: usize) -> String {
        let gap = self.unsupported.first().map(|gap| format!("{:width$}  {gap}\n", ""));
        format!("{:width$}  {}\n{}", self.runtime, self.summary(), gap.unwrap_or_default())
    }
}

impl Bisection {
    /// All of the text that follows the [rows](Report::row) of the replays.
    pub fn conclusion(&self) -> impl fmt::Display {
        fmt::from_fn(|f| self.write_conclusion(f))
    }

    fn write_conclusion(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.changes.iter().try_for_each(|change| write!(f, "\n{change}"))?;
        let accepted = self.accepted.iter().map(|it| it.differences.len() as u64).sum();
        match self.verdict {
            _ if !self.changes.is_empty() => {}
            Verdict::Same if accepted > 0 => {
                writeln!(
                    f,
                    "\nno runtime changes the behaviour, but for {}",
                    count(accepted, "accepted difference")
                )?;
            }
            Verdict::Same => writeln!(f, "\nno runtime changes the behaviour")?,
            Verdict::Different => writeln!(
                f,
                "\nno steady change between these runtimes; `hiptape replay` shows how they differ from the tape"
            )?,
            Verdict::CouldNotTell => writeln!(f, "\nno change in what could be replayed")?,
        }
        let lines = NOTICE_LINES.1.max(NOTICE_LINES.0 / self.notices.len().max(1));
        for (position, Change { from, to, differences, .. }) in self.notices.iter().enumerate() {
            let gap = if position == 0 { "\n" } else { "" };
            writeln!(f, "{gap}notices in {to}, against {from}:")?;
            write_notices(f, differences, lines)?;
        }
        for group in self.passed_over.chunk_by(|a, b| a.reason == b.reason) {
            let names: Vec<_> = group.iter().map(|it| it.runtime.as_str()).collect();
            writeln!(f, "note: passed over {}: {}", names.join(", "), printable(&group[0].reason))?;
        }
        self.unchecked.iter().try_for_each(|it| writeln!(f, "{it}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))?;
        let differences = self.changes.iter().flat_map(|change| &change.differences);
        accept::write_hint(
            f,
            differences.map(|it| Acceptance::of(it.kind, &it.function, &it.field, &it.after)),
        )
    }
}

impl fmt::Display for Bisection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.replays.iter().map(|replay| replay.runtime.len()).max().unwrap_or(0);
        self.replays.iter().try_for_each(|replay| f.write_str(&replay.row(width)))?;
        self.write_conclusion(f)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Change { from, to, differences, layers } = self;
        writeln!(f, "behaviour changes in {to}, against {from}:")?;
        differences.iter().take(MAX_SHOWN).try_for_each(|it| it.write(f, [from, to]))?;
        if differences.len() > MAX_SHOWN {
            writeln!(f, "  and {}", count((differences.len() - MAX_SHOWN) as u64, "later call"))?;
        }
        let Some(Layers { carrier, evidence }) = layers else { return Ok(()) };
        match carrier {
            Some(carrier) => writeln!(f, "  the change is in {carrier}")?,
            None => writeln!(f, "  no one library could be shown to carry the change")?,
        }
        evidence.iter().try_for_each(|line| writeln!(f, "    {}", printable(line)))
    }
}
