//! Finds what the snapshot folder holds for no reason.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use hiptape_drift::Store;

/// The name of the test.
pub(super) const NAME: &str = "snapshots::none_is_stale";

/// Fails if a file or a manifest line belongs to no case, or if a file repeats what its setup would
/// inherit. With `remove`, they go instead, and files are cut down to the sections that differ.
///
/// The results of a runtime that this build does not know are never stale: a lab may have sent them.
pub(super) fn check(store: &Store, cases: &HashSet<String>, remove: bool) -> Result<()> {
    let mut findings = Vec::new();
    for area in store.areas()? {
        let exists = |case: &str| cases.contains(&format!("{area}::{case}"));
        for (case, results) in store.accepted(&area)? {
            let (kept, why) = match exists(&case) {
                true => (results.minimal(), "the case does not change at that version"),
                false => (Default::default(), "there is no such case"),
            };
            for setup in results.files().filter(|&it| kept.files().all(|other| other != it)) {
                let path = store.snapshot_path(&area, &case, setup);
                findings.push(format!("{}: {why}", path.display()));
            }
            if !exists(&case) && results.setups().iter().any(|it| results.status(it).is_some()) {
                findings.push(format!("{case} in the manifest of {area}: {why}"));
            }
        }
        if remove {
            store.edit_cases(&area, |cases| {
                cases.retain(|name, _| exists(name));
                cases.values_mut().for_each(|case| case.accepted = case.accepted.minimal());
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
