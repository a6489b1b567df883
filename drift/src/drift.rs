//! What differs between two versions.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::amd::AmdNotes;
use crate::{Category, Change, Column, History, Setup, Totals, case};

/// What differs between two versions.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// The version numbers of `first`.
    #[serde(skip)]
    pub from: Column,
    /// The version numbers of `second`.
    #[serde(skip)]
    pub to: Column,
    /// The first runtime, and its GPU.
    #[serde(rename = "from")]
    pub first: Setup,
    /// The second runtime, and its GPU.
    #[serde(rename = "to")]
    pub second: Setup,
    /// How many of `changes` there are of each sort.
    pub totals: Totals,
    /// The changes in what calls return and do, sorted by function.
    pub changes: Vec<Change>,
    /// The changes below HIP: leaks, waits, the device's answers and run-time compiles.
    pub footprint: Vec<Change>,
    /// The changes in cost and in the members of properties structs, which are no failures.
    pub notices: Vec<Change>,
    /// The functions that only the second exports.
    pub added: Vec<String>,
    /// The functions that only the first exports.
    pub removed: Vec<String>,
    /// How many cases have a result on both.
    pub compared: usize,
    /// The other cases, each with the reason. Nothing is known of their drift.
    pub not_compared: BTreeMap<String, String>,
}

impl Drift {
    /// Compares two releases on the reference GPU.
    pub fn between(history: &History, from: Column, to: Column) -> Drift {
        Drift::compare(history, &from.into(), &to.into())
    }

    /// Compares two runtimes, each on any GPU.
    pub fn compare(history: &History, from: &Setup, to: &Setup) -> Drift {
        let (mut all, mut compared, mut not_compared) = (Vec::new(), 0, BTreeMap::new());
        for case in case::cases(history) {
            match case.between(from, to) {
                Ok(changes) => {
                    all.extend(changes);
                    compared += 1;
                }
                Err(why) => drop(not_compared.insert(case.id.to_owned(), why)),
            }
        }
        let mut layouts = HashSet::new();
        all.retain(|change| change.layout_key().is_none_or(|key| layouts.insert(key)));
        all.sort_by(Change::order);
        if let Some(notes) = AmdNotes::of(history) {
            all.iter_mut().for_each(|it| it.amd = notes.find(it, from.column(), to.column()));
        }
        let footprint = all.extract_if(.., |it| it.category == Category::Footprint).collect();
        let notices = all.extract_if(.., |it| it.category == Category::Notice).collect();

        let only_in = |one, other| match (history.exports(one), history.exports(other)) {
            (Some(one), Some(other)) => {
                one.difference(&other).map(|&name| name.to_owned()).collect()
            }
            _ => Vec::new(),
        };
        Drift {
            from: from.column(),
            to: to.column(),
            first: from.clone(),
            second: to.clone(),
            totals: Totals::of(&all),
            changes: all,
            footprint,
            notices,
            added: only_in(to, from),
            removed: only_in(from, to),
            compared,
            not_compared,
        }
    }

    /// Whether nothing is known to differ. Notices do not count.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.footprint.is_empty()
            && self.added.is_empty()
            && self.removed.is_empty()
    }
}
