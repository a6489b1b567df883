//! How much of the newest release's API the suite reaches, and why it does not reach the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::history::{COVERAGE, History};
use crate::{Column, Store, text};

/// What `coverage.toml` requires and excuses.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Policy {
    floors: Floors,
    /// Why a function is in no snapshot.
    unreached: BTreeMap<String, String>,
    /// Why no successful call of a function is replayed, though it is in a snapshot.
    unreplayed: BTreeMap<String, String>,
}

impl Policy {
    fn parse(text: &str) -> Result<Policy> {
        Ok(toml::from_str(text)?)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Floors {
    reached: usize,
    replayed: usize,
}

/// How far the suite gets with a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reach {
    /// It is in no snapshot.
    Unreached,
    /// It is in a snapshot.
    Reached,
    /// A successful call of it is recorded and replayed.
    Replayed,
}

/// The reach of each function that the newest release exports.
#[derive(Debug)]
pub struct Coverage {
    pub(crate) column: Column,
    pub(crate) functions: BTreeMap<String, Reach>,
    policy: Policy,
}

impl Coverage {
    /// Counts from the snapshots. A function that succeeds in one counts as replayed unless it has
    /// a reason not to be; [`confirm`](Self::confirm) puts that to the test.
    pub fn measure(history: &History, store: &Store) -> Result<Coverage> {
        let path = store.root().join(COVERAGE);
        let read = || Policy::parse(&fs::read_to_string(&path)?);
        Coverage::under(read().with_context(|| format!("cannot read {}", path.display()))?, history)
    }

    /// As [`measure`](Self::measure), if the history came with a `coverage.toml`.
    pub fn of(history: &History) -> Result<Option<Coverage>> {
        let Some(text) = &history.coverage else { return Ok(None) };
        let policy = Policy::parse(text).with_context(|| format!("cannot read {COVERAGE}"))?;
        Coverage::under(policy, history).map(Some)
    }

    fn under(policy: Policy, history: &History) -> Result<Coverage> {
        let column = history.latest()?;
        let exports =
            history.exports(column).context("no snapshot lists the exported functions")?;
        let mut succeeds = BTreeMap::<&str, bool>::new();
        for call in history.sections(column).flat_map(|(_, section)| text::calls(&section.lines)) {
            *succeeds.entry(call.function).or_default() |= call.returned() && !call.failed();
        }
        let reach = |name: &str| match succeeds.get(text::spelling(name)) {
            None => Reach::Unreached,
            Some(true) if !policy.unreplayed.contains_key(name) => Reach::Replayed,
            Some(_) => Reach::Reached,
        };
        let functions = exports.into_iter().map(|name| (name.to_owned(), reach(name))).collect();
        Ok(Coverage { column, functions, policy })
    }

    /// The release that is measured.
    pub fn column(&self) -> Column {
        self.column
    }

    /// Counts as replayed only the functions that a replay has just reproduced.
    pub fn confirm(&mut self, replayed: &BTreeSet<String>) {
        for (name, reach) in &mut self.functions {
            if *reach > Reach::Unreached {
                *reach = if replayed.contains(name) { Reach::Replayed } else { Reach::Reached };
            }
        }
    }

    /// How many functions get at least this far.
    pub(crate) fn count(&self, reach: Reach) -> usize {
        self.functions.values().filter(|&&other| other >= reach).count()
    }

    /// Why a function gets no further.
    pub(crate) fn reason(&self, function: &str) -> Option<&str> {
        let reasons = match self.functions.get(function)? {
            Reach::Unreached => &self.policy.unreached,
            Reach::Reached => &self.policy.unreplayed,
            Reach::Replayed => return None,
        };
        reasons.get(function).map(|reason| reason.trim()).filter(|reason| !reason.is_empty())
    }

    /// Each way in which `coverage.toml` is not kept: a count below its floor, a function left out
    /// with no reason, or a reason that no longer applies.
    pub fn problems(&self) -> Vec<String> {
        let Policy { floors, unreached, unreplayed } = &self.policy;
        let mut problems = Vec::new();
        for (name, reach, floor) in [
            ("reached", Reach::Reached, floors.reached),
            ("replayed", Reach::Replayed, floors.replayed),
        ] {
            let count = self.count(reach);
            if count < floor {
                problems.push(format!("{count} functions are {name}, below the floor of {floor}"));
            }
        }
        for (table, reach, reasons) in
            [("unreached", Reach::Unreached, unreached), ("unreplayed", Reach::Reached, unreplayed)]
        {
            let left_out = self.functions.iter().filter(|&(_, &other)| other == reach);
            let unexplained = left_out.filter(|(name, _)| self.reason(name).is_none());
            problems
                .extend(unexplained.map(|(name, _)| format!("{name} needs a reason in [{table}]")));
            let needless = reasons.keys().filter(|&name| self.functions.get(name) != Some(&reach));
            problems.extend(needless.map(|name| format!("{name} does not belong in [{table}]")));
        }
        problems
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let total = self.functions.len();
        writeln!(f, "ROCm {} exports {total} functions.", self.column)?;
        for (reach, what) in [
            (Reach::Reached, "appear in a snapshot"),
            (Reach::Replayed, "are recorded and replayed with a successful call"),
        ] {
            let count = self.count(reach);
            writeln!(f, "{count} ({:.1}%) {what}.", 100.0 * count as f64 / total as f64)?;
        }
        Ok(())
    }
}
