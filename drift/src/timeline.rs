//! The part of a snapshot folder that a [`Key`] can name: releases, on the reference or a real GPU.
//!
//! These types are a view of [`Results`] and [`StoredCase`], which also hold nightlies, named builds
//! and the other simulated GPUs. An edit through the view leaves those as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::column::{Column, Key};
use crate::results::{Outcome, Results};
use crate::review::StoredCase;
use crate::setup::Setup;
use crate::snapshot::{Absence, Snapshot, Status};
use crate::store::Store;

/// One case across the releases.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    /// Its whole text, wherever that changes.
    pub snapshots: BTreeMap<Key, Snapshot>,
    /// Its entries in the manifests.
    pub statuses: BTreeMap<Column, Status>,
}

impl Timeline {
    /// The snapshot that a runtime is held to: the override for its version and architecture, else
    /// the newest base snapshot at or before it.
    pub fn held(&self, key: &Key) -> Option<(&Key, &Snapshot)> {
        self.snapshots.get_key_value(key).or_else(|| {
            self.snapshots.range(..=Key::from(key.column)).rfind(|(other, _)| {
                other.architecture.is_none() && other.column.platform() == key.column.platform()
            })
        })
    }

    /// What the case is known to do on a runtime; `None` if it was never tried there.
    pub fn result(&self, column: Column) -> Option<Result<&Snapshot, &Absence>> {
        match self.statuses.get(&column) {
            Some(Ok(())) => self.held(&column.into()).map(|(_, snapshot)| Ok(snapshot)),
            Some(Err(absence)) => Some(Err(absence)),
            // `cargo insta review` accepts a file without telling the manifest.
            None => self.snapshots.get(&column.into()).map(Ok),
        }
    }

    /// The runtimes that the case was tried on.
    pub fn columns(&self) -> BTreeSet<Column> {
        let bases = self.snapshots.keys().filter(|key| key.architecture.is_none());
        bases.map(|key| key.column).chain(self.statuses.keys().copied()).collect()
    }

    /// Sets the result on one runtime and keeps it on every other, with the fewest snapshots.
    pub fn record(&mut self, column: Column, result: Result<Snapshot, Absence>) {
        let mut results = self.results();
        results.record(&column.into(), result);
        *self = Timeline::of(&results);
    }

    /// Sets the result on one kind of AMD GPU. The base stays as it is.
    pub fn record_override(&mut self, key: Key, snapshot: Snapshot) {
        self.snapshots.insert(key, snapshot);
        *self = self.minimal();
    }

    /// The same results, with no snapshot that says nothing.
    pub fn minimal(&self) -> Timeline {
        Timeline::of(&self.results())
    }

    /// The same, as if the case had been tried on these runtimes only.
    pub fn within(&self, known: impl Fn(Column) -> bool) -> Timeline {
        Timeline::of(&self.results().within(|setup| known(setup.column())))
    }

    fn of(results: &Results) -> Timeline {
        let mut timeline = Timeline::default();
        for setup in results.setups() {
            let Some(key) = setup.key() else { continue };
            if let (None, Some(status)) = (setup.gpu(), results.status(setup)) {
                timeline.statuses.insert(key.column, status.clone());
            }
            let has_file = results.stored().files.contains_key(setup);
            let is_new = |text: &str| timeline.held(&key).is_none_or(|(_, held)| held.text != text);
            if let Some(held) = results.held(setup)
                && (has_file
                    || results.status(setup) == Some(&Ok(())) && is_new(&held.snapshot.text))
            {
                timeline.snapshots.insert(key, Arc::unwrap_or_clone(held.snapshot));
            }
        }
        timeline
    }

    fn outcomes(&self) -> BTreeMap<Setup, Outcome> {
        let outcome = |result: Result<&Snapshot, &Absence>, is_listed| Outcome {
            result: result.cloned().map(Arc::new).map_err(Absence::clone),
            is_listed,
        };
        let base = |column: Column| Some((column.into(), outcome(self.result(column)?, true)));
        let overrides = self.snapshots.iter().filter(|(key, _)| key.architecture.is_some());
        let overrides = overrides.map(|(key, snapshot)| (key.into(), outcome(Ok(snapshot), false)));
        self.columns().into_iter().filter_map(base).chain(overrides).collect()
    }

    fn results(&self) -> Results {
        Results::encode(self.outcomes())
    }

    /// Makes in `results` the changes by which this timeline differs from their view.
    fn apply_to(&self, results: &mut Results) {
        let before = Timeline::of(results);
        if *self != before {
            let (old, new, mut all) = (before.outcomes(), self.outcomes(), results.outcomes());
            all.retain(|setup, _| new.contains_key(setup) || !old.contains_key(setup));
            all.extend(new.into_iter().filter(|(setup, outcome)| old.get(setup) != Some(outcome)));
            *results = Results::encode(all);
        }
    }
}

/// One case in the folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// What has been reviewed.
    pub accepted: Timeline,
    /// What accepting its pending files would leave.
    pub proposed: Timeline,
}

impl Entry {
    /// Whether something waits for review.
    pub fn is_pending(&self) -> bool {
        self.proposed != self.accepted.minimal()
    }

    /// Makes the proposal the reviewed state.
    pub fn accept(&mut self) {
        self.accepted = self.proposed.clone();
    }

    /// Drops the proposal.
    pub fn reject(&mut self) {
        self.proposed = self.accepted.minimal();
    }

    /// What accepting would change, version by version.
    pub fn describe(&self) -> String {
        StoredCase { accepted: self.accepted.results(), proposed: self.proposed.results() }
            .describe()
    }

    fn of(case: &StoredCase) -> Entry {
        let proposed = Timeline::of(&case.proposed).minimal();
        Entry { accepted: Timeline::of(&case.accepted), proposed }
    }
}

/// The cases of an area, by name.
pub type Entries = BTreeMap<String, Entry>;

fn entries<'a>(cases: impl IntoIterator<Item = (&'a String, &'a StoredCase)>) -> Entries {
    cases.into_iter().map(|(name, case)| (name.clone(), Entry::of(case))).collect()
}

impl Store {
    /// The path of a snapshot.
    pub fn path(&self, area: &str, case: &str, key: &Key) -> PathBuf {
        self.snapshot_path(area, case, &key.into())
    }

    /// The cases of an area. [`cases`](Self::cases) gives all that is stored about them.
    pub fn read(&self, area: &str) -> anyhow::Result<Entries> {
        Ok(entries(&self.cases(area)?))
    }

    /// Changes the cases of an area, as [`edit_cases`](Self::edit_cases) does.
    pub fn edit(&self, area: &str, change: impl FnOnce(&mut Entries)) -> anyhow::Result<()> {
        self.edit_cases(area, |cases| {
            let mut entries = entries(&*cases);
            change(&mut entries);
            cases.retain(|name, _| entries.contains_key(name));
            for (name, entry) in entries {
                let case = cases.entry(name).or_default();
                entry.accepted.apply_to(&mut case.accepted);
                entry.proposed.apply_to(&mut case.proposed);
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSIONS: [Column; 3] =
        [Column::Rocm(5, 7, 1), Column::Rocm(6, 0, 2), Column::Rocm(6, 4, 3)];

    fn snapshot(letter: char) -> Snapshot {
        Snapshot { text: letter.into(), description: None }
    }

    fn timeline(letters: &str) -> Timeline {
        let mut timeline = Timeline::default();
        for (column, letter) in VERSIONS.into_iter().zip(letters.chars()) {
            timeline.record(column, Ok(snapshot(letter)));
        }
        timeline
    }

    #[test]
    fn a_snapshot_exists_only_where_behaviour_changes() {
        let files = [(VERSIONS[0].into(), snapshot('a')), (VERSIONS[2].into(), snapshot('b'))];
        assert_eq!(timeline("aab").snapshots, files.into());
        assert_eq!(timeline("aa").result(VERSIONS[2]), None);
    }

    #[test]
    fn an_override_holds_for_its_architecture_and_version_alone() {
        let on = |column, name: &str| Key { column, architecture: Some(name.into()) };
        let mut timeline = timeline("aaa");
        timeline.record_override(on(VERSIONS[1], "gfx942"), snapshot('b'));
        let held = |key: Key| timeline.held(&key).unwrap().1.text.clone();
        assert_eq!(held(on(VERSIONS[1], "gfx942")), "b");
        assert_eq!(held(on(VERSIONS[1], "gfx90a")), "a");
        assert_eq!(held(on(VERSIONS[2], "gfx942")), "a");
        assert_eq!(held(VERSIONS[1].into()), "a");
        assert_eq!(timeline.held(&Column::Cuda(13, 0).into()), None);
    }
}
