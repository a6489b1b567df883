//! The replays that are known to disagree with their cases' own runs.

use std::fs;

use anyhow::{Context, Result, ensure};
use hiptape_drift::{Setup, Store};
use serde::Deserialize;

/// The file in the snapshot folder that lists them.
pub(super) const FILE: &str = "replay-exceptions.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    exception: Vec<Exception>,
}

/// One finding in the replays of one case, between some releases.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Exception {
    /// The case, with `.2` for the tape of its second process.
    pub(super) case: String,
    recorded_on: Vec<String>,
    replayed_on: Vec<String>,
    /// A part of what the check says of such a replay.
    pub(super) finding: String,
    pub(super) reason: String,
}

impl Exception {
    pub(super) fn covers(&self, case: &str, from: &str, on: &str) -> bool {
        self.case == case
            && self.recorded_on.iter().any(|release| release == from)
            && self.replayed_on.iter().any(|release| release == on)
    }

    pub(super) fn expects(&self, problem: &str) -> bool {
        problem.contains(&self.finding)
    }

    /// How many replays it covers.
    pub(super) fn replays(&self) -> usize {
        self.recorded_on.len() * self.replayed_on.len()
    }

    /// Refuses an exception that would excuse anything, or could never apply.
    fn validate(&self, store: &Store) -> Result<()> {
        ensure!(self.replays() > 0, "it names no release");
        ensure!(!self.finding.trim().is_empty(), "it names no finding");
        let id = self.case.split('.').next().unwrap_or_default();
        let (area, name) = id.split_once("::").context("a case is named like AREA::CASE")?;
        let results = store.accepted(area)?.remove(name).context("there is no such case")?;
        for release in self.recorded_on.iter().chain(&self.replayed_on) {
            let ran = matches!(results.result(release.parse::<Setup>()?), Some(Ok(_)));
            ensure!(ran, "the case does not run on {release}, so it leaves no tape there");
        }
        Ok(())
    }
}

pub(super) fn read(store: &Store) -> Result<Vec<Exception>> {
    let path = store.root().join(FILE);
    let read = || {
        let File { exception: exceptions } = toml::from_str(&fs::read_to_string(&path)?)?;
        for exception in &exceptions {
            let name = || format!("the exception for {}", exception.case);
            exception.validate(store).with_context(name)?;
        }
        anyhow::Ok(exceptions)
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}
