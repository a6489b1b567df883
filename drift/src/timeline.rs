//! One case across the versions, and the rule that a snapshot exists only where behaviour changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::{Column, Key};

/// The normalised text of one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// The text, with no white space at its end.
    pub text: String,
    /// The GPU and driver, for a snapshot from real hardware.
    pub description: Option<String>,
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

/// All that is stored about one case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    /// Its snapshot files.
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
        results.insert(column, result);
        *self = self.with_results(results);
    }

    /// Sets the result on one kind of AMD GPU. The base stays as it is.
    pub fn record_override(&mut self, key: Key, snapshot: Snapshot) {
        self.snapshots.insert(key, snapshot);
        *self = self.minimal();
    }

    /// The same results, with no snapshot that says nothing.
    pub fn minimal(&self) -> Timeline {
        self.with_results(self.results())
    }

    /// The same, as if the case had been tried on these runtimes only.
    pub fn within(&self, known: impl Fn(Column) -> bool) -> Timeline {
        let mut results = self.results();
        results.retain(|&column, _| known(column));
        let mut timeline = self.with_results(results);
        timeline.snapshots.retain(|key, _| known(key.column));
        timeline
    }

    fn results(&self) -> BTreeMap<Column, Result<Snapshot, Absence>> {
        let owned = |column| Some((column, self.result(column)?.cloned().map_err(Absence::clone)));
        self.columns().into_iter().filter_map(owned).collect()
    }

    fn with_results(&self, results: BTreeMap<Column, Result<Snapshot, Absence>>) -> Timeline {
        let mut timeline = Timeline::default();
        for (column, result) in results {
            let status = result.map(|snapshot| timeline.insert_if_new(column.into(), snapshot));
            timeline.statuses.insert(column, status);
        }
        for (key, snapshot) in self.snapshots.iter().filter(|(key, _)| key.architecture.is_some()) {
            timeline.insert_if_new(key.clone(), snapshot.clone());
        }
        timeline
    }

    fn insert_if_new(&mut self, key: Key, snapshot: Snapshot) {
        if self.held(&key).is_none_or(|(_, held)| held.text != snapshot.text) {
            self.snapshots.insert(key, snapshot);
        }
    }

    /// The files to add or replace so that this timeline gives the results of `proposed`. Among them
    /// is a pin wherever a later version would otherwise follow a changed one.
    pub(crate) fn pending(&self, proposed: &Timeline) -> BTreeMap<Key, Snapshot> {
        let ran = proposed.results().into_iter().filter(|(_, result)| result.is_ok());
        let files = self.snapshots.keys().chain(proposed.snapshots.keys());
        let overrides = files.filter(|key| key.architecture.is_some()).cloned();
        let (mut after, mut pending) = (self.clone(), BTreeMap::new());
        for key in ran.map(|(column, _)| column.into()).chain(overrides) {
            if let Some((_, wanted)) = proposed.held(&key)
                && after.held(&key).is_none_or(|(_, held)| held.text != wanted.text)
            {
                after.snapshots.insert(key.clone(), wanted.clone());
                pending.insert(key, wanted.clone());
            }
        }
        pending
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSIONS: [Column; 4] = [
        Column::Rocm(5, 7, 1),
        Column::Rocm(6, 0, 2),
        Column::Rocm(6, 4, 3),
        Column::Rocm(7, 2, 4),
    ];

    /// A letter is a snapshot's text, and `-` a skip.
    fn result(letter: char) -> Result<Snapshot, Absence> {
        match letter {
            '-' => Err(Absence::Skipped("absent".into())),
            _ => Ok(Snapshot { text: letter.into(), description: None }),
        }
    }

    fn timeline(letters: &str) -> Timeline {
        let mut timeline = Timeline::default();
        for (column, letter) in VERSIONS.into_iter().zip(letters.chars()) {
            timeline.record(column, result(letter));
        }
        timeline
    }

    fn files(files: &BTreeMap<Key, Snapshot>) -> Vec<String> {
        files.iter().map(|(key, snapshot)| format!("{key}={}", snapshot.text)).collect()
    }

    #[test]
    fn a_file_exists_only_where_behaviour_changes() {
        assert_eq!(files(&timeline("aaab").snapshots), ["rocm-5.7.1=a", "rocm-7.2.4=b"]);
        assert_eq!(files(&timeline("-a-a").snapshots), ["rocm-6.0.2=a"]);
    }

    #[test]
    fn a_change_in_one_version_pins_the_next() {
        let accepted = timeline("aaaa");
        let mut proposed = accepted.clone();
        proposed.record(VERSIONS[1], result('b'));
        assert_eq!(files(&accepted.pending(&proposed)), ["rocm-6.0.2=b", "rocm-6.4.3=a"]);
    }

    #[test]
    fn accepting_the_pending_files_gives_the_proposal_whatever_came_before() {
        let words = (0..81).map(|n| [1, 3, 9, 27].map(|digit| ['a', 'b', '-'][n / digit % 3]));
        let timelines: Vec<_> = words.map(|word| timeline(&String::from_iter(word))).collect();
        for accepted in &timelines {
            for proposed in &timelines {
                let mut after =
                    Timeline { statuses: proposed.statuses.clone(), ..accepted.clone() };
                after.snapshots.extend(accepted.pending(proposed));
                assert_eq!(&after.minimal(), proposed);
            }
        }
    }

    #[test]
    fn a_version_that_never_ran_has_no_result() {
        assert_eq!(timeline("aa").result(VERSIONS[2]), None);
    }

    #[test]
    fn an_override_holds_for_its_architecture_and_version_alone() {
        let on = |column, name: &str| Key { column, architecture: Some(name.into()) };
        let mut timeline = timeline("aaaa");
        timeline.record_override(on(VERSIONS[1], "gfx942"), result('b').unwrap());
        let held = |key: Key| timeline.held(&key).unwrap().1.text.clone();
        assert_eq!(held(on(VERSIONS[1], "gfx942")), "b");
        assert_eq!(held(on(VERSIONS[1], "gfx90a")), "a");
        assert_eq!(held(on(VERSIONS[2], "gfx942")), "a");
        assert_eq!(held(VERSIONS[1].into()), "a");
        assert_eq!(timeline.held(&Column::Cuda(13, 0).into()), None);
    }
}
