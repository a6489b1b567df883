//! A copy of the snapshot folder that goes to a machine with a GPU, and the results that come back.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Absence, Entry, Key, Snapshot, Store, Timeline};

/// The file in a copy that holds its [`Start`].
const START: &str = "start.json";

/// A hash of each hardware result that a copy began with, by its case's id and its key.
type Start = BTreeMap<String, BTreeMap<String, u64>>;

/// A result, or `None` for an override that has ended.
type News = (Key, Option<Result<Snapshot, Absence>>);

impl Store {
    /// Copies the reviewed snapshots to an empty folder, which can then tell what is new in it.
    pub fn export(&self, copy: &Store) -> Result<()> {
        let mut start = Start::new();
        for area in self.areas()? {
            let mut entries = self.read(&area)?;
            for (case, entry) in &mut entries {
                entry.reject();
                let results = hardware_results(&entry.proposed).into_iter();
                let hashes = results.map(|(key, result)| (key.to_string(), hash(&result)));
                start.insert(format!("{area}::{case}"), hashes.collect());
            }
            copy.edit(&area, |copied| *copied = entries)?;
        }
        Ok(fs::write(copy.root().join(START), serde_json::to_string(&start)?)?)
    }

    /// Whether this copy has hardware results that it did not begin with, reviewed or not.
    pub fn has_news(&self) -> Result<bool> {
        Ok(self.news()?.values().any(|cases| cases.values().any(|news| !news.is_empty())))
    }

    /// Proposes what is new in a copy: CUDA's results, and the overrides of AMD GPUs. The base
    /// snapshots stay as they are here.
    pub fn import(&self, copy: &Store) -> Result<()> {
        let mut areas = copy.news()?;
        areas.retain(|_, cases| !cases.is_empty());
        ensure!(!areas.is_empty(), "there are no snapshots in {}", copy.root().display());
        areas.into_iter().try_for_each(|(area, cases)| {
            self.edit(&area, |entries| {
                for (case, news) in cases {
                    let proposed = &mut entries.entry(case).or_default().proposed;
                    news.into_iter().for_each(|news| take(proposed, news));
                }
            })
        })
    }

    /// By area and case.
    fn news(&self) -> Result<BTreeMap<String, BTreeMap<String, Vec<News>>>> {
        let path = self.root().join(START);
        let read = || Ok::<Start, anyhow::Error>(serde_json::from_slice(&fs::read(&path)?)?);
        let start = path.exists().then(read).transpose();
        let mut start =
            start.with_context(|| format!("cannot read {}", path.display()))?.unwrap_or_default();
        let mut areas = BTreeMap::new();
        for area in self.areas()? {
            let cases = self.read(&area)?.into_iter().map(|(case, entry)| {
                let before = start.remove(&format!("{area}::{case}")).unwrap_or_default();
                (case, news_of(&entry, before))
            });
            let cases = cases.collect();
            areas.insert(area, cases);
        }
        Ok(areas)
    }
}

fn hardware_results(timeline: &Timeline) -> Vec<(Key, Result<Snapshot, Absence>)> {
    let on_cuda = timeline.columns().into_iter().filter(|column| !column.is_rocm());
    let on_cuda = on_cuda.filter_map(|column| {
        Some((column.into(), timeline.result(column)?.cloned().map_err(Clone::clone)))
    });
    let overrides = timeline.snapshots.iter().filter(|(key, _)| key.architecture.is_some());
    on_cuda.chain(overrides.map(|(key, snapshot)| (key.clone(), Ok(snapshot.clone())))).collect()
}

fn hash(result: &Result<Snapshot, Absence>) -> u64 {
    match result {
        Ok(snapshot) => xxh3_64(snapshot.text.as_bytes()),
        Err(absence) => xxh3_64(absence.to_string().as_bytes()),
    }
}

fn news_of(entry: &Entry, mut before: BTreeMap<String, u64>) -> Vec<News> {
    let mut results = hardware_results(&entry.proposed);
    results.retain(|(key, result)| before.remove(&key.to_string()) != Some(hash(result)));
    let gone = before.keys().filter_map(|key| key.parse::<Key>().ok());
    let ended = gone.filter(|key| key.architecture.is_some()).map(|key| (key, None));
    results.into_iter().map(|(key, result)| (key, Some(result))).chain(ended).collect()
}

fn take(timeline: &mut Timeline, (key, result): News) {
    match result {
        Some(Ok(snapshot)) if key.architecture.is_some() => timeline.record_override(key, snapshot),
        Some(result) => timeline.record(key.column, result),
        None => drop(timeline.snapshots.remove(&key)),
    }
}
