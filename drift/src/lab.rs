//! A copy of the snapshot folder that goes to a machine with a GPU, and the results that come back.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use twox_hash::XxHash3_64;

use crate::results::Results;
use crate::setup::Setup;
use crate::snapshot::{Absence, Snapshot};
use crate::store::Store;

/// The file in a copy that holds its [`Start`].
const START: &str = "start.json";

/// A hash of each result, by its setup's file key.
type Hashes = BTreeMap<String, u64>;

/// The results that a copy began with, by their case's id.
type Start = BTreeMap<String, Hashes>;

/// A case's new results. `None` stands for a GPU's file that has gone.
type Updates = Vec<(Setup, Option<Result<Snapshot, Absence>>)>;

impl Store {
    /// Copies the reviewed snapshots to an empty folder, which can then tell what is new in it.
    pub fn export(&self, copy: &Store) -> Result<()> {
        let mut start = Start::new();
        for area in self.areas()? {
            let mut cases = self.cases(&area)?;
            for (name, case) in &mut cases {
                case.reject();
                case.accept();
                let hashes = all(&case.proposed).map(|(setup, it)| (setup.file_key(), hash(it)));
                start.insert(format!("{area}::{name}"), hashes.collect());
            }
            copy.edit_cases(&area, |copied| *copied = cases)?;
        }
        Ok(fs::write(copy.root().join(START), serde_json::to_string(&start)?)?)
    }

    /// Whether this copy has results that it did not begin with, reviewed or not.
    pub fn has_news(&self) -> Result<bool> {
        Ok(self.updates()?.values().flat_map(BTreeMap::values).any(|updates| !updates.is_empty()))
    }

    /// Proposes what is new in a copy: the results of real GPUs, and those of runtimes and simulated
    /// GPUs that a case has none for here. A simulated result that is here stays, since this
    /// checkout's simulator may be newer than the copy's.
    pub fn import(&self, copy: &Store) -> Result<()> {
        let mut areas = copy.updates()?;
        areas.retain(|_, cases| !cases.is_empty());
        ensure!(!areas.is_empty(), "there are no snapshots in {}", copy.root().display());
        areas.into_iter().try_for_each(|(area, updated)| {
            self.edit_cases(&area, |cases| {
                for (name, updates) in updated {
                    take(&mut cases.entry(name).or_default().proposed, updates);
                }
            })
        })
    }

    /// By area and case.
    fn updates(&self) -> Result<BTreeMap<String, BTreeMap<String, Updates>>> {
        let path = self.root().join(START);
        let read = || Ok::<Start, anyhow::Error>(serde_json::from_slice(&fs::read(&path)?)?);
        let start = path.exists().then(read).transpose();
        let mut start =
            start.with_context(|| format!("cannot read {}", path.display()))?.unwrap_or_default();
        let mut areas = BTreeMap::new();
        for area in self.areas()? {
            let cases = self.cases(&area)?.into_iter().map(|(name, case)| {
                let before = start.remove(&format!("{area}::{name}")).unwrap_or_default();
                (name, updates(&case.proposed, before))
            });
            let cases = cases.collect();
            areas.insert(area, cases);
        }
        Ok(areas)
    }
}

fn all(results: &Results) -> impl Iterator<Item = (&Setup, Result<&Snapshot, &Absence>)> {
    results.setups().into_iter().filter_map(|setup| Some((setup, results.result(setup)?)))
}

fn hash(result: Result<&Snapshot, &Absence>) -> u64 {
    match result {
        Ok(snapshot) => XxHash3_64::oneshot(snapshot.text.as_bytes()),
        Err(absence) => XxHash3_64::oneshot(absence.to_string().as_bytes()),
    }
}

fn updates(results: &Results, mut before: Hashes) -> Updates {
    let new =
        all(results).filter(|(setup, it)| before.remove(&setup.file_key()) != Some(hash(*it)));
    let mut updates: Updates =
        new.map(|(setup, it)| (setup.clone(), Some(it.cloned().map_err(Absence::clone)))).collect();
    let gone = before.keys().filter_map(|key| key.parse::<Setup>().ok());
    updates.extend(gone.filter(|setup| setup.gpu().is_some()).map(|setup| (setup, None)));
    updates
}

fn take(results: &mut Results, updates: Updates) {
    for (setup, update) in updates {
        match update {
            _ if setup.is_simulated() && results.result(&setup).is_some() => {}
            Some(result) => results.record(&setup, result),
            None => *results = results.within(|other| *other != setup),
        }
    }
}
