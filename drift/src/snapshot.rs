//! The result of one run, and the insta file that holds it.

use std::fmt;

use anyhow::{Context, ensure};
use serde::Serialize;

/// The line above and below the header of an insta file.
const RULE: &str = "---";
const DESCRIPTION: &str = "description: ";

/// The normalised text of one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// The text, with no white space at its end.
    pub text: String,
    /// The GPU and driver, for a snapshot from real hardware.
    pub description: Option<String>,
}

impl Snapshot {
    /// Reads the contents of an insta file. insta's own reader takes only a path, which an embedded
    /// file does not have.
    pub(crate) fn parse(file: &str) -> anyhow::Result<Snapshot> {
        let mut lines = file.trim_start_matches('\u{feff}').trim_start().lines();
        ensure!(lines.next().map(str::trim_end) == Some(RULE), "it does not start with `{RULE}`");
        let mut description = None;
        loop {
            match lines.next().context("its header has no end")?.trim_end() {
                RULE => break,
                line => description = line.strip_prefix(DESCRIPTION).or(description),
            }
        }
        // insta writes a string bare where YAML allows, and otherwise quoted as in JSON.
        let unquote = |value: &str| match value.starts_with('"') {
            true => serde_json::from_str(value).context("its description is damaged"),
            false => Ok(value.to_owned()),
        };
        Ok(Snapshot {
            text: lines.collect::<Vec<_>>().join("\n").trim_end().to_owned(),
            description: description.map(unquote).transpose()?,
        })
    }

    /// The contents of its insta file, whose header says that it comes from `source`.
    pub(crate) fn file(&self, source: &str) -> anyhow::Result<String> {
        let description = match &self.description {
            Some(description) => format!("{DESCRIPTION}{}\n", serde_json::to_string(description)?),
            None => String::new(),
        };
        Ok(format!("{RULE}\nsource: {source}\n{description}{RULE}\n{}\n", self.text))
    }
}

/// Why a case has no result on a runtime.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Absence {
    /// The runtime or the device lacks something that the case needs.
    Skipped(String),
    /// The outcome varies from run to run.
    Undefined(String),
    /// The simulator or the bridge lacks something: a gap of ours.
    Unsupported(String),
}

impl fmt::Display for Absence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Absence::Skipped(reason) => write!(f, "skipped: {reason}"),
            Absence::Undefined(reason) => write!(f, "undefined: {reason}"),
            Absence::Unsupported(reason) => write!(f, "unsupported: {reason}"),
        }
    }
}

impl std::error::Error for Absence {}

/// What the manifest says of a case on a runtime: that it ran, or why not.
pub type Status = Result<(), Absence>;
