//! Finds what the snapshot folder holds for no reason.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use hiptape_drift::{Column, Store, Timeline};

use super::target::catalogue;

/// The name of the test.
pub(super) const NAME: &str = "snapshots::none_is_stale";

/// Fails if a file or a manifest line belongs to no case or release, or repeats the version before
/// it. With `remove`, they go instead.
pub(super) fn check(store: &Store, cases: &HashSet<String>, remove: bool) -> Result<()> {
    let catalogue = catalogue();
    let is_known = |column: Column| !column.is_rocm() || catalogue.contains(&column);
    let mut findings = Vec::new();
    for area in store.areas()? {
        let exists = |case: &str| cases.contains(&format!("{area}::{case}"));
        let wanted = |case: &str, timeline: &Timeline| {
            if exists(case) { timeline.within(is_known) } else { Timeline::default() }
        };
        let before = findings.len();
        for (case, entry) in store.read(&area)? {
            let kept = wanted(&case, &entry.accepted);
            for key in
                entry.accepted.snapshots.keys().filter(|key| !kept.snapshots.contains_key(key))
            {
                let why = match (exists(&case), is_known(key.column)) {
                    (false, _) => "there is no such case",
                    (_, false) => "that release is not in the catalogue",
                    _ => "the case does not change at that version",
                };
                findings.push(format!("{}: {why}", store.path(&area, &case, key).display()));
            }
            if entry.accepted.statuses.keys().any(|&column| !exists(&case) || !is_known(column)) {
                findings.push(format!("the manifest of {area}: {case} is gone, or a release is"));
            }
        }
        if remove && findings.len() > before {
            store.edit(&area, |entries| {
                for (case, entry) in entries {
                    entry.accepted = wanted(case, &entry.accepted);
                    entry.proposed = wanted(case, &entry.proposed);
                }
            })?;
        }
    }
    ensure!(
        remove || findings.is_empty(),
        "stale snapshots:\n{}\nto remove them: cargo xtask test {NAME} --accept",
        findings.join("\n")
    );
    findings.iter().for_each(|finding| eprintln!("removed {finding}"));
    Ok(())
}
