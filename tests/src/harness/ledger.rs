//! Collects a run's results and writes them to the snapshot folder, an area at a time.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Mutex;

use anyhow::Result;
use hiptape_drift::{Absence, Setup, Snapshot, Store};

/// How many results may wait in memory. An interrupted run loses no more than these.
const BATCH: usize = 200;

/// The result of one case on one target.
pub(super) struct Posting {
    pub(super) area: &'static str,
    pub(super) case: String,
    pub(super) setup: Setup,
    /// Whether it needs no review.
    pub(super) accept: bool,
    pub(super) result: Result<Snapshot, Absence>,
}

pub(super) struct Ledger {
    store: Store,
    waiting: Mutex<Vec<Posting>>,
}

impl Ledger {
    pub(super) fn new(store: Store) -> Ledger {
        Ledger { store, waiting: Mutex::default() }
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
            self.store.edit_cases(area, |cases| {
                for Posting { case, setup, accept, result, .. } in postings {
                    cases.entry(case).or_default().post(&setup, result, accept);
                }
            })
        })
    }
}
