//! The manifest: per area and platform, a JSON line for each case that says where it ran.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{Absence, Column, Status};

type ByReason = BTreeMap<String, Vec<Column>>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Line {
    case: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ran: Vec<Column>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    skipped: ByReason,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    undefined: ByReason,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unsupported: ByReason,
}

/// The platforms, each of which has a manifest of its own, so that a lab's results merge cleanly.
pub(crate) const PLATFORMS: [&str; 2] = ["rocm", "cuda"];

/// The name of a platform's manifest.
pub(crate) fn file_name(platform: &str) -> String {
    format!("manifest.{platform}.jsonl")
}

/// Every entry of a manifest, as case, runtime and status.
pub(crate) fn parse(text: &str) -> Result<Vec<(String, Column, Status)>> {
    let mut entries = Vec::new();
    for line in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter()
    {
        let line: Line = line.context("this is not a manifest")?;
        entries.extend(line.ran.into_iter().map(|column| (line.case.clone(), column, Ok(()))));
        let mut add = |reasons: ByReason, absence: fn(String) -> Absence| {
            for (reason, columns) in reasons {
                let entry = |column| (line.case.clone(), column, Err(absence(reason.clone())));
                entries.extend(columns.into_iter().map(entry));
            }
        };
        add(line.skipped, Absence::Skipped);
        add(line.undefined, Absence::Undefined);
        add(line.unsupported, Absence::Unsupported);
    }
    Ok(entries)
}

/// A case's line, with its line break; nothing if it has no entries.
pub(crate) fn line<'a>(
    case: &str,
    statuses: impl Iterator<Item = (&'a Column, &'a Status)>,
) -> Result<String> {
    let mut statuses = statuses.peekable();
    if statuses.peek().is_none() {
        return Ok(String::new());
    }
    let mut line = Line { case: case.to_owned(), ..Line::default() };
    for (&column, status) in statuses {
        let columns = match status.clone() {
            Ok(()) => &mut line.ran,
            Err(Absence::Skipped(reason)) => line.skipped.entry(reason).or_default(),
            Err(Absence::Undefined(reason)) => line.undefined.entry(reason).or_default(),
            Err(Absence::Unsupported(reason)) => line.unsupported.entry(reason).or_default(),
        };
        columns.push(column);
    }
    Ok(serde_json::to_string(&line)? + "\n")
}
