//! The manifests: a JSON line for each case that says on which runtimes it ran.
//!
//! An area has one for each platform and GPU, so that the results of different labs merge cleanly.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::setup::{Gpu, Setup};
use crate::snapshot::{Absence, Status};

type ByReason = BTreeMap<String, Vec<String>>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Line {
    case: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ran: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    skipped: ByReason,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    undefined: ByReason,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unsupported: ByReason,
}

/// The name of the manifest that lists a setup, as in `manifest.rocm+gfx942.jsonl`.
fn file_name(setup: &Setup) -> String {
    let gpu = setup.gpu().map(|gpu| format!("+{gpu}")).unwrap_or_default();
    format!("manifest.{}{gpu}.jsonl", setup.column().platform())
}

/// What stands for the platform and the GPU in a manifest's name.
fn subject(name: &str) -> Option<&str> {
    let subject = name.strip_prefix("manifest.")?.strip_suffix(".jsonl")?;
    (["rocm", "cuda"].contains(&subject) || subject.starts_with("rocm+")).then_some(subject)
}

/// Whether a file of this name is a manifest.
pub(crate) fn is_manifest(name: &str) -> bool {
    subject(name).is_some()
}

/// Every entry of the manifest with this name, as case, setup and status.
pub(crate) fn parse(name: &str, text: &str) -> Result<Vec<(String, Setup, Status)>> {
    let gpu = subject(name).and_then(|subject| subject.split_once('+'));
    let gpu: Option<Gpu> = gpu.map(|(_, gpu)| gpu.parse()).transpose()?;
    let mut setups = BTreeMap::<String, Setup>::new();
    let mut entries = Vec::new();
    for line in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter()
    {
        let line: Line = line.context("this is not a manifest")?;
        let mut lists = vec![(Ok(()), line.ran)];
        let mut add = |reasons: ByReason, absence: fn(String) -> Absence| {
            lists.extend(reasons.into_iter().map(|(why, runtimes)| (Err(absence(why)), runtimes)));
        };
        add(line.skipped, Absence::Skipped);
        add(line.undefined, Absence::Undefined);
        add(line.unsupported, Absence::Unsupported);
        for (status, runtimes) in lists {
            for runtime in runtimes {
                if !setups.contains_key(&runtime) {
                    let setup = Setup::new(runtime.parse()?, gpu.clone());
                    let home = file_name(&setup);
                    ensure!(gpu.is_none() || home == name, "{setup} belongs in {home}");
                    setups.insert(runtime.clone(), setup);
                }
                entries.push((line.case.clone(), setups[&runtime].clone(), status.clone()));
            }
        }
    }
    Ok(entries)
}

/// A case's line, with its line break, for each manifest that lists it.
pub(crate) fn lines(
    case: &str,
    statuses: &BTreeMap<Setup, Status>,
) -> Result<BTreeMap<String, String>> {
    let mut lines = BTreeMap::new();
    for (setup, status) in statuses {
        let new = || Line { case: case.to_owned(), ..Line::default() };
        let line = lines.entry(file_name(setup)).or_insert_with(new);
        let runtimes = match status.clone() {
            Ok(()) => &mut line.ran,
            Err(Absence::Skipped(reason)) => line.skipped.entry(reason).or_default(),
            Err(Absence::Undefined(reason)) => line.undefined.entry(reason).or_default(),
            Err(Absence::Unsupported(reason)) => line.unsupported.entry(reason).or_default(),
        };
        runtimes.push(setup.runtime().to_string());
    }
    lines.into_iter().map(|(name, line)| Ok((name, serde_json::to_string(&line)? + "\n"))).collect()
}
