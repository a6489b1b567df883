//! What a replay found.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use hiptape_trace::diff::Verdict;
use hiptape_trace::printable;
use serde::Serialize;

use super::{Replayer, Target};
use crate::Kernels;

/// The most findings and gaps that a report prints.
pub(super) const MAX_SHOWN: usize = 20;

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
    /// The calls on the tape.
    pub calls: u64,
    /// How many of them were replayed and compared.
    pub compared: u64,
    /// The differences, in the order of the tape.
    pub findings: Vec<Finding>,
    /// What hiptape could not do.
    pub unsupported: Vec<Gap>,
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
}

/// A call that did not go as the tape says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The call's index on the tape.
    pub call: u64,
    /// Its thread.
    pub thread: u32,
    /// Its function.
    pub function: String,
    /// What kind of difference it is.
    pub kind: FindingKind,
    /// What differs: `result`, an output, or a read-back.
    pub field: String,
    /// Its value on the tape.
    pub recorded: String,
    /// Its value in the replay.
    pub replayed: String,
    /// The kernel that the call launches, if it does.
    pub kernel: Option<String>,
    /// Whether everything before the call could be replayed. If not, that may be the cause.
    pub certain: bool,
    /// The call as `hiptape show` prints it, and then what explains it. Only the first findings have it.
    pub context: Vec<String>,
    /// All the replay's outputs, if `field` is among them.
    #[serde(skip)]
    pub(crate) outputs: String,
}

/// The ways in which a call can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// It has another result, output or read-back.
    Value,
    /// The runtime lacks the function.
    Absent,
    /// The process died in the call.
    Crash,
    /// The call did not return in time.
    Hang,
    /// The call returned, and then its work failed, or the process died or hung.
    Aftermath,
}

/// Something that hiptape, not the runtime, could not do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// The index of the call, if it is known.
    pub call: Option<u64>,
    /// That call's function.
    pub function: Option<String>,
    /// Why not.
    pub reason: String,
}

impl Gap {
    pub(crate) fn at(call: u64, function: &str, reason: String) -> Gap {
        Gap { call: Some(call), function: Some(function.to_owned()), reason }
    }

    pub(super) fn general(reason: String) -> Gap {
        Gap { call: None, function: None, reason }
    }
}

impl Report {
    pub(super) fn new(replayer: &Replayer, target: &Target) -> Report {
        let stubs =
            "kernels were replaced by empty stubs: API results were compared, read-backs were not";
        let has_stubs = replayer.options.kernels == Kernels::Stub;
        Report {
            verdict: Verdict::CouldNotTell,
            runtime: target.runtime.name().to_owned(),
            device: target.device.to_string(),
            calls: replayer.survey.calls,
            compared: 0,
            findings: Vec::new(),
            unsupported: Vec::new(),
            notes: has_stubs.then(|| stubs.to_owned()).into_iter().collect(),
            runtime_output: Vec::new(),
            functions_replayed: BTreeSet::new(),
            title: target.runtime.to_string(),
            horizon: 0,
            was_cut_short: false,
            undecided: None,
            passed_over: HashSet::new(),
        }
    }

    pub(super) fn refused(self, gap: Gap) -> Report {
        Report { unsupported: vec![gap], ..self }
    }

    /// The verdict in a few words.
    pub(crate) fn summary(&self) -> String {
        match (self.verdict, self.findings.first()) {
            (Verdict::Same, _) if self.compared == self.calls => {
                format!("all {} as recorded", count(self.calls, "call"))
            }
            (Verdict::Same, _) => {
                format!("{} of {} as recorded", self.compared, count(self.calls, "call"))
            }
            (Verdict::Different, Some(first)) => {
                format!(
                    "differs from the tape at call {}, {}",
                    first.call,
                    printable(&first.function)
                )
            }
            _ => "could not tell".to_owned(),
        }
    }
}

/// A number and a noun that agrees with it.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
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
        self.unsupported.iter().take(MAX_SHOWN).try_for_each(|gap| writeln!(f, "{gap}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.context.first().unwrap_or(&self.function);
        writeln!(f, "call {}, thread {}: {}", self.call, self.thread, printable(line))?;
        if let Some(kernel) = &self.kernel {
            writeln!(f, "  kernel: {}", printable(kernel))?;
        }
        writeln!(f, "  {}", printable(&self.field))?;
        writeln!(f, "    recorded: {}", printable(&self.recorded))?;
        writeln!(f, "    replayed: {}", printable(&self.replayed))?;
        self.context.iter().skip(1).try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
        if !self.certain {
            writeln!(f, "  this may come of something unsupported")?;
        }
        Ok(())
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("unsupported: ")?;
        match (self.call, &self.function) {
            (Some(call), Some(function)) => write!(f, "call {call}, {}: ", printable(function))?,
            (Some(call), None) => write!(f, "call {call}: ")?,
            (None, _) => {}
        }
        printable(&self.reason).fmt(f)
    }
}
