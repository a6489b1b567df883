//! What a comparison found.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Options;
use crate::normal::term::{Object, State};
use crate::normal::{self, NormalCall};
use crate::{Ending, Tape, printable};

/// The most handles and allocations whose making is shown for a call.
const MAX_ORIGINS: usize = 8;

/// How two tapes compare. It prints as text for a person, and serialises as JSON.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The earliest differences, in order. The first has its [`origins`](Difference::origins).
    pub differences: Vec<Difference>,
    /// How many differences there are.
    pub total: u64,
    /// How many calls were compared, counting a pair once.
    pub compared: u64,
    /// How the processes ended. They differ only if both are known.
    pub endings: [Option<Ending>; 2],
    /// Why the tapes cannot be trusted to show what the runtimes did.
    pub doubts: Vec<String>,
    /// How many of the differences are in hashes whose bytes might show that there is none.
    pub(super) hidden: u64,
    paths: [String; 2],
}

/// The outcome of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// No difference.
    Same,
    /// A difference.
    Different,
    /// A tape is damaged or incomplete, or its run met something unsupported.
    CouldNotTell,
}

/// A call that differs, or that only one tape has.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The call on the first tape.
    pub left: Option<NormalCall>,
    /// The call on the second tape.
    pub right: Option<NormalCall>,
    /// Where they first differ, if both have the call.
    pub field: Option<FieldDifference>,
    /// The calls that made its handles and allocations.
    pub origins: Vec<Origin>,
}

/// A value that differs.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct FieldDifference {
    /// Which, such as `result`, `read_back` or `pNodeParams.extent.width`.
    pub path: String,
    /// Its text on the first tape.
    pub left: String,
    /// Its text on the second tape.
    pub right: String,
    /// More about it, such as the first byte that differs.
    pub detail: Option<String>,
}

/// The call that made a handle or an allocation.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// Whether the call is on the second of two tapes.
    pub on_right: bool,
    /// The name, such as `stream#1`.
    pub name: String,
    /// The call.
    pub call: NormalCall,
}

impl Report {
    pub(super) fn new(left: &Tape, right: &Tape) -> Report {
        Report {
            differences: Vec::new(),
            total: 0,
            compared: 0,
            endings: [left.ending(), right.ending()],
            doubts: Vec::new(),
            hidden: 0,
            paths: [left, right].map(|tape| tape.path().display().to_string()),
        }
    }

    /// The outcome. A doubt outweighs any difference, which it may have caused.
    pub fn verdict(&self) -> Verdict {
        if !self.doubts.is_empty() {
            Verdict::CouldNotTell
        } else if self.total > 0 || self.differing_endings().is_some() {
            Verdict::Different
        } else {
            Verdict::Same
        }
    }

    fn differing_endings(&self) -> Option<[Ending; 2]> {
        Some([self.endings[0]?, self.endings[1]?]).filter(|[left, right]| left != right)
    }

    /// Whether a difference between the calls with these indices is among the earliest.
    pub(super) fn would_keep(&self, indices: impl Iterator<Item = u64>, options: &Options) -> bool {
        self.differences.len() < options.keep
            || self.differences.last().is_some_and(|last| indices.max() < last.position())
    }

    pub(super) fn add(&mut self, difference: Difference, options: &Options) {
        self.total += 1;
        let place = self.differences.partition_point(|it| it.position() <= difference.position());
        self.differences.insert(place, difference);
        self.differences.truncate(options.keep);
    }

    /// Explains the first difference, and adds what reading the tapes has revealed about them.
    pub(super) fn conclude(&mut self, tapes: [&Tape; 2]) {
        if let Some(first) = self.differences.first_mut() {
            let [left, mut right] = [(tapes[0], &first.left), (tapes[1], &first.right)]
                .map(|(tape, call)| call.as_ref().map_or(Vec::new(), |call| origins(tape, call)));
            right.iter_mut().for_each(|origin| origin.on_right = true);
            let line = |origin: &Origin| (origin.call.index, origin.call.to_string());
            right.retain(|origin| left.iter().all(|other| line(other) != line(origin)));
            first.origins = [left, right].concat();
        }
        for (tape, path) in tapes.iter().zip(&self.paths) {
            self.doubts.extend(tape.doubts().iter().map(|doubt| format!("{path}: {doubt}")));
        }
        self.doubts.dedup();
        if self.total > 0 && self.hidden == self.total && self.differing_endings().is_none() {
            let doubt =
                "only hashes differ, and their bytes may hold addresses or be within the tolerance";
            self.doubts.push(doubt.to_owned());
        }
    }
}

impl Difference {
    /// Orders differences; within a pair of threads it never falls.
    fn position(&self) -> Option<u64> {
        self.left.iter().chain(&self.right).map(|call| call.index).max()
    }
}

/// The calls that made the first handles and allocations which `call` uses. This reads `tape` again,
/// as far as those calls.
pub fn origins(tape: &Tape, call: &NormalCall) -> Vec<Origin> {
    let mut wanted = BTreeMap::new();
    call.objects(&mut |object| {
        if object.state != State::New && wanted.len() < MAX_ORIGINS {
            let name = Object { offset: Default::default(), state: State::New, ..object.clone() };
            wanted.entry(object.identity.made_by).or_insert_with(|| name.to_string());
        }
    });
    let (count, first) = (wanted.len(), wanted.keys().next().copied().unwrap_or(0));
    let origin = |call: NormalCall| {
        Some(Origin { on_right: false, name: wanted.remove(&call.index)?, call })
    };
    normal::calls(tape).starting_at(first).filter_map(origin).take(count).collect()
}

impl Display for Difference {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (sign, call) in [('-', &self.left), ('+', &self.right)] {
            if let Some(call) = call {
                write!(f, "{sign} call {}", call.index)?;
                if call.thread != 0 {
                    write!(f, ", thread {}", call.thread)?;
                }
                writeln!(f, ": {call}")?;
            }
        }
        match &self.field {
            Some(field) => writeln!(f, "  {field}")?,
            None if self.left.is_some() => writeln!(f, "  only the first tape has this call")?,
            None => writeln!(f, "  only the second tape has this call")?,
        }
        self.origins.iter().try_for_each(|Origin { on_right, name, call }| {
            let tape = if *on_right { " of the second tape" } else { "" };
            writeln!(f, "  {name} comes from call {}{tape}: {call}", call.index)
        })
    }
}

impl Display for FieldDifference {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} changes from {} to {}", self.path, self.left, self.right)?;
        self.detail.iter().try_for_each(|detail| write!(f, " ({detail})"))
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [left, right] = self.paths.each_ref().map(|path| printable(path));
        if self.total > 0 {
            writeln!(f, "--- {left}\n+++ {right}\n")?;
        }
        self.differences.iter().try_for_each(|difference| writeln!(f, "{difference}"))?;
        if let Some([first, second]) = self.differing_endings() {
            writeln!(f, "The programs ended differently: {left} {first}, {right} {second}.")?;
        }
        match (self.total, self.compared, self.differences.len() as u64) {
            (0, 1, _) => writeln!(f, "No difference in 1 call.")?,
            (0, compared, _) => writeln!(f, "No difference in {compared} calls.")?,
            (1, compared, _) => writeln!(f, "1 of {compared} calls differs.")?,
            (total, compared, shown) if shown < total => {
                writeln!(f, "{total} of {compared} calls differ; {shown} shown.")?;
            }
            (total, compared, _) => writeln!(f, "{total} of {compared} calls differ.")?,
        }
        self.doubts.iter().try_for_each(|doubt| writeln!(f, "Could not tell: {}", printable(doubt)))
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("verdict", &self.verdict())?;
        map.serialize_entry("tapes", &self.paths)?;
        map.serialize_entry("compared", &self.compared)?;
        map.serialize_entry("total", &self.total)?;
        map.serialize_entry("differences", &self.differences)?;
        map.serialize_entry("endings", &self.endings.map(|it| it.map(|it| it.to_string())))?;
        map.serialize_entry("doubts", &self.doubts)?;
        map.end()
    }
}
