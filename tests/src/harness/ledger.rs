//! Collects a run's results and writes them to the snapshot folder, an area at a time.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Mutex;

use anyhow::Result;
use hiptape_drift::{Absence, Entry, Key, Snapshot, Store};

/// How many results may wait in memory. An interrupted run loses no more than these.
const BATCH: usize = 200;

/// The result of one case on one target.
pub(super) struct Posting {
    pub(super) area: &'static str,
    pub(super) case: String,
    pub(super) key: Key,
    pub(super) result: Result<Snapshot, Absence>,
}

pub(super) struct Ledger {
    store: Store,
    accept: bool,
    waiting: Mutex<Vec<Posting>>,
}

impl Ledger {
    pub(super) fn new(store: Store, accept: bool) -> Ledger {
        Ledger { store, accept, waiting: Mutex::default() }
    }

    pub(super) fn post(&self, posting: Posting) -> Result<()> {
        let mut waiting = self.waiting.lock().expect("nothing panics under this lock");
        waiting.push(posting);
        let full = waiting.len() >= BATCH;
        drop(waiting);
        if full { self.flush() } else { Ok(()) }
    }

    pub(super) fn flush(&self) -> Result<()> {
        let mut areas = BTreeMap::<_, Vec<Posting>>::new();
        for posting in mem::take(&mut *self.waiting.lock().expect("nothing panics under this lock"))
        {
            areas.entry(posting.area).or_default().push(posting);
        }
        areas.into_iter().try_for_each(|(area, postings)| {
            self.store.edit(area, |entries| {
                for Posting { case, key, result, .. } in postings {
                    self.apply(entries.entry(case).or_default(), key, result);
                }
            })
        })
    }

    fn apply(&self, entry: &mut Entry, key: Key, result: Result<Snapshot, Absence>) {
        let Entry { accepted, proposed } = entry;
        if key.architecture.is_some() {
            let Ok(snapshot) = result else { return };
            if self.accept {
                accepted.record_override(key.clone(), snapshot.clone());
            }
            return proposed.record_override(key, snapshot);
        }
        // What changes no snapshot and takes no result away needs no review.
        let harmless = match &result {
            Ok(snapshot) => accepted.held(&key).is_some_and(|(_, held)| held.text == snapshot.text),
            Err(_) => !matches!(accepted.result(key.column), Some(Ok(_))),
        };
        // A gap of ours that hides a result always waits for a review.
        let is_gap = matches!(result, Err(Absence::Unsupported(_)));
        if self.accept && (harmless || !is_gap) {
            accepted.record(key.column, result.clone());
        } else if harmless {
            accepted.statuses.insert(key.column, result.clone().map(drop));
        }
        proposed.record(key.column, result);
    }
}
