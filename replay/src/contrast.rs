//! How two runtimes differ on one tape.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use anyhow::Result;
use hiptape_trace::printable;
use serde::Serialize;

use crate::{Finding, FindingKind, Progress, Replayer, Report, Target};

/// A call that goes one way on one runtime, and another way on another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Contrast {
    /// The call's index on the tape.
    pub call: u64,
    /// Its function.
    pub function: String,
    /// What differs: `result`, an output, a read-back, or `outputs` for all of them.
    pub field: String,
    /// Its value on the first runtime.
    pub before: String,
    /// Its value on the second.
    pub after: String,
    /// The call as `hiptape show` prints it, if it is among either replay's first findings.
    pub line: Option<String>,
}

/// What came of one call in one replay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Outcome<'a> {
    AsRecorded,
    Differs { kind: FindingKind, field: &'a str, value: &'a str, outputs: &'a str },
}

impl Report {
    fn finding(&self, call: u64) -> Option<&Finding> {
        let found = self.findings.binary_search_by_key(&call, |finding| finding.call);
        let undecided = self.undecided.as_ref().filter(|finding| finding.call == call);
        found.ok().map(|index| &self.findings[index]).or(undecided)
    }

    /// `None` if the replay does not say.
    pub(crate) fn outcome(&self, call: u64) -> Option<Outcome<'_>> {
        let is_known = call < self.horizon && !self.passed_over.contains(&call);
        is_known.then(|| match self.finding(call) {
            None => Outcome::AsRecorded,
            // Which signal a corrupted process dies of is chance.
            Some(Finding { kind: kind @ FindingKind::Crash, .. }) => {
                Outcome::Differs { kind: *kind, field: "", value: "", outputs: "" }
            }
            Some(it) => Outcome::Differs {
                kind: it.kind,
                field: &it.field,
                value: &it.replayed,
                outputs: &it.outputs,
            },
        })
    }

    /// The calls that both replays made, with different outcomes.
    fn disagreements<'a>(&'a self, other: &'a Report) -> impl Iterator<Item = u64> {
        let findings =
            [self, other].into_iter().flat_map(|it| it.findings.iter().chain(&it.undecided));
        let calls: BTreeSet<_> = findings.map(|finding| finding.call).collect();
        calls.into_iter().filter(|&call| {
            self.outcome(call).zip(other.outcome(call)).is_some_and(|(own, other)| own != other)
        })
    }
}

/// All that one runtime does with a tape.
pub(crate) struct Behaviour {
    pub(crate) report: Report,
    /// The calls that went differently in two replays.
    unsteady: HashSet<u64>,
}

impl Behaviour {
    /// Replays past every difference. If there is any, a second replay shows which of them are chance:
    /// memory that was never written, say, or a clock.
    pub(crate) fn of(
        replayer: &Replayer,
        target: &Target,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Behaviour> {
        let mut replayer = replayer.clone();
        replayer.options.keep_going = true;
        let mut report = replayer.replay(target, None, progress)?;
        let mut unsteady = HashSet::new();
        if report
            .findings
            .iter()
            .any(|it| it.call < report.horizon && it.kind == FindingKind::Value)
        {
            unsteady.extend(report.disagreements(&replayer.replay(target, None, progress)?));
        }
        if let Some(first) = unsteady.iter().min() {
            let calls = crate::replayer::count(unsteady.len() as u64, "call");
            report
                .notes
                .push(format!("left out as varying from run to run: {calls}, from call {first}"));
        }
        Ok(Behaviour { report, unsteady })
    }

    /// The calls on which another runtime steadily does something else, in order.
    pub(crate) fn contrasts<'a>(&'a self, later: &'a Behaviour) -> impl Iterator<Item = Contrast> {
        let calls = self.report.disagreements(&later.report);
        let steady = calls.filter(|it| !self.unsteady.contains(it) && !later.unsteady.contains(it));
        steady.filter_map(|call| {
            let (before, after) = (self.report.finding(call), later.report.finding(call));
            let lead = after.or(before)?;
            let value = |side: Option<&Finding>| match side {
                None => lead.recorded.clone(),
                Some(side) if side.field == lead.field => side.replayed.clone(),
                Some(side) => format!("{}: {}", side.field, side.replayed),
            };
            let (field, values) = match before.zip(after) {
                // Both leave the tape in the same way, and each other in a later output.
                Some((a, b))
                    if (a.kind, &a.field, &a.replayed) == (b.kind, &b.field, &b.replayed) =>
                {
                    ("outputs", (a.outputs.clone(), b.outputs.clone()))
                }
                _ => (&*lead.field, (value(before), value(after))),
            };
            Some(Contrast {
                call,
                function: lead.function.clone(),
                field: field.to_owned(),
                before: values.0,
                after: values.1,
                line: after.iter().chain(&before).find_map(|it| it.context.first().cloned()),
            })
        })
    }
}

impl Contrast {
    /// Writes the call, and its value on each of the two runtimes with these names.
    pub(crate) fn write(&self, f: &mut fmt::Formatter<'_>, names: [&str; 2]) -> fmt::Result {
        let line = self.line.as_ref().unwrap_or(&self.function);
        writeln!(f, "  call {}: {}", self.call, printable(line))?;
        writeln!(f, "    {}", printable(&self.field))?;
        (names.iter().zip([&self.before, &self.after]))
            .try_for_each(|(name, value)| writeln!(f, "      on {name}: {}", printable(value)))
    }
}
