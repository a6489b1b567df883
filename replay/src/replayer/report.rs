//! What a replay found.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use hiptape_runtimes::Runtime;
use hiptape_trace::diff::Verdict;
use hiptape_trace::printable;
use serde::Serialize;

use crate::accept::{self, Acceptance};
use crate::assumption::Doubts;
use crate::finding::{Blame, Contrast, EXIT, Finding, Gap, Unchecked, count, write_notices};
use crate::footprint::{Measurements, Readings};

/// The most findings and gaps that a report prints.
pub(super) const MAX_SHOWN: usize = 20;
/// The most lines of notices that it prints.
const MAX_NOTICES: usize = 12;

/// What a replay found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether the runtime behaved as the tape says.
    pub verdict: Verdict,
    /// The runtime, as `--runtime` names it.
    pub runtime: String,
    /// The GPU.
    pub device: String,
    /// The runtime of the control replay, if there was one.
    pub control: Option<String>,
    /// The calls on the tape.
    pub calls: u64,
    /// How many of them were replayed and compared.
    pub compared: u64,
    /// The differences, in the order of the tape.
    pub findings: Vec<Finding>,
    /// The differences that the user has accepted.
    pub accepted: Vec<Finding>,
    /// Smaller changes against the control replay, which do not bear on the verdict.
    pub notices: Vec<Contrast>,
    /// What hiptape could not do.
    pub unsupported: Vec<Gap>,
    /// What the verdict does not cover.
    pub unchecked: Vec<Unchecked>,
    /// What else the reader should know of this replay.
    pub notes: Vec<String>,
    /// Some of what the runtime printed, if it crashed, hung or met a fault.
    pub runtime_output: Vec<String>,
    /// The functions of which a successful call was replayed with no difference.
    pub functions_replayed: BTreeSet<String>,
    /// The runtime, in words.
    #[serde(skip)]
    pub(crate) title: String,
    /// The report says nothing for certain of this call or any later one.
    #[serde(skip)]
    pub(crate) horizon: u64,
    /// Whether the comparison stopped because it had found as much as it may report.
    #[serde(skip)]
    pub(crate) was_cut_short: bool,
    /// A hang in the call in which the program was ended from outside. The tape does not say whether
    /// that call would have returned, but another replay may.
    #[serde(skip)]
    pub(crate) undecided: Option<Finding>,
    /// The calls before the horizon that were not compared.
    #[serde(skip)]
    pub(crate) passed_over: HashSet<u64>,
    /// What is compared with another replay, and not with the tape.
    #[serde(skip)]
    pub(crate) readings: Readings,
    /// Where the tape could have been read in another way.
    #[serde(skip)]
    pub(crate) doubts: Doubts,
    /// What the driver counted, if the player was asked and got to its end.
    #[serde(skip)]
    pub(crate) measurements: Option<Measurements>,
}

impl Report {
    /// A report with no findings yet.
    pub(super) fn new(runtime: &Runtime, device: String, calls: u64) -> Report {
        Report {
            verdict: Verdict::CouldNotTell,
            runtime: runtime.name().to_owned(),
            device,
            control: None,
            calls,
            compared: 0,
            findings: Vec::new(),
            accepted: Vec::new(),
            notices: Vec::new(),
            unsupported: Vec::new(),
            unchecked: Vec::new(),
            notes: Vec::new(),
            runtime_output: Vec::new(),
            functions_replayed: BTreeSet::new(),
            title: runtime.to_string(),
            horizon: 0,
            was_cut_short: false,
            undecided: None,
            passed_over: HashSet::new(),
            readings: Readings::default(),
            doubts: Doubts::default(),
            measurements: None,
        }
    }

    /// Sets the verdict by what the report holds.
    pub(crate) fn judge(&mut self) {
        let is_whole = self.unsupported.is_empty() && self.unchecked.iter().all(|it| !it.may_hide);
        self.verdict = match self.findings.first() {
            _ if self.findings.iter().any(|it| it.certain) => Verdict::Different,
            None if is_whole => Verdict::Same,
            _ => Verdict::CouldNotTell,
        };
    }

    /// Sets aside the findings that are accepted, and judges anew.
    pub(crate) fn accept(&mut self, acceptances: &[Acceptance]) {
        let is_accepted = |it: &mut Finding| acceptances.iter().any(|one| one.covers_finding(it));
        self.accepted.extend(self.findings.extract_if(.., is_accepted));
        if let Some(fatal) =
            self.accepted.iter().find(|it| it.kind.is_fatal() && it.call + 1 < self.calls)
        {
            let what = format!("the calls after the accepted failure at call {}", fatal.call);
            self.unchecked.push(Unchecked::hiding(what));
        }
        self.judge();
    }

    /// The verdict in a few words.
    pub fn summary(&self) -> String {
        let calls = count(self.calls, "call");
        match (self.verdict, self.findings.iter().find(|it| it.certain)) {
            (Verdict::Same, _) if !self.accepted.is_empty() => {
                format!(
                    "as recorded, but for {}",
                    count(self.accepted.len() as u64, "accepted difference")
                )
            }
            (Verdict::Same, _) if self.compared == self.calls => format!("all {calls} as recorded"),
            (Verdict::Same, _) => format!("{} of {calls} as recorded", self.compared),
            (Verdict::Different, Some(first)) => {
                let control = self.control.as_deref().filter(|_| first.kind.is_footprint());
                let place = match first.function.as_str() {
                    EXIT => "exit".to_owned(),
                    function => format!("call {}, {}", first.call, printable(function)),
                };
                format!("differs from {} at {place}", control.unwrap_or("the tape"))
            }
            _ => "could not tell".to_owned(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} on {}: {}", self.title, self.device, self.summary())?;
        self.findings.iter().take(MAX_SHOWN).try_for_each(|finding| write!(f, "\n{finding}"))?;
        if self.findings.len() > MAX_SHOWN {
            writeln!(f, "\nand {} more; `--json` lists them", self.findings.len() - MAX_SHOWN)?;
        }
        if !self.runtime_output.is_empty() {
            writeln!(f, "\nthe replay printed:")?;
            self.runtime_output.iter().try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
        }
        if let Some(control) = self.control.as_ref().filter(|_| !self.notices.is_empty()) {
            writeln!(f, "\nnotices, against {control}:")?;
            write_notices(f, &self.notices, MAX_NOTICES)?;
        }
        self.unsupported.iter().take(MAX_SHOWN).try_for_each(|gap| writeln!(f, "{gap}"))?;
        self.unchecked.iter().take(MAX_SHOWN).try_for_each(|it| writeln!(f, "{it}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))?;
        let blamed = self.findings.iter().filter(|it| it.blame == Some(Blame::Release));
        accept::write_hint(
            f,
            blamed.map(|it| Acceptance::of(it.kind, &it.function, &it.field, &it.replayed)),
        )
    }
}
