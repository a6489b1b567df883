//! What AMD says of a change, from `amd.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::change::{AmdNote, Change, Listing, base};
use crate::{Column, History};

/// All the notes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AmdNotes {
    #[serde(rename = "note")]
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    listing: Listing,
    text: String,
    commit: Option<String>,
    /// The last release that is known to lack the change.
    after: Column,
    #[serde(default)]
    functions: Vec<String>,
    #[serde(default)]
    places: Vec<String>,
    #[serde(default)]
    summaries: Vec<String>,
}

impl AmdNotes {
    /// `None` unless the history is the suite's, whose cases the notes name.
    pub(crate) fn of(history: &History) -> Option<&'static AmdNotes> {
        static NOTES: LazyLock<AmdNotes> =
            LazyLock::new(|| toml::from_str(include_str!("amd.toml")).expect("amd.toml is valid"));
        history.setups().iter().any(|setup| history.exports(setup).is_some()).then(|| &*NOTES)
    }

    /// The first note that fits a change from one release to a later one.
    pub(crate) fn find(&self, change: &Change, from: Column, to: Column) -> Option<AmdNote> {
        let place = change.place();
        let any = |patterns: &[String], text: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, text))
        };
        let entry = self.entries.iter().find(|entry| {
            (from < to && entry.after.release() < to.release() && to.is_rocm())
                && any(&entry.functions, base(&change.function))
                && any(&entry.places, &place)
                && any(&entry.summaries, &change.summary)
        })?;
        Some(AmdNote {
            listing: entry.listing,
            text: entry.text.clone(),
            commit: entry.commit.clone(),
        })
    }
}

/// Whether a text fits a pattern in which `*` stands for anything.
fn matches(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((start, rest)) => text.strip_prefix(start).is_some_and(|text| {
            (0..=text.len()).any(|at| text.get(at..).is_some_and(|text| matches(rest, text)))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Drift, Store};

    #[test]
    fn every_note_is_that_of_some_change_in_the_projects_snapshots() {
        let store = Store::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../snapshots")).unwrap();
        let history = History::read(&store).unwrap();
        let releases = history.columns();
        let changes =
            releases.windows(2).flat_map(|it| Drift::between(&history, it[0], it[1]).changes);
        let used: Vec<_> = changes.filter_map(|change| Some(change.amd?.text)).collect();
        let entries = AmdNotes::of(&history).unwrap().entries.iter();
        let unused: Vec<_> =
            entries.map(|it| &it.text).filter(|text| !used.contains(text)).collect();
        assert!(unused.is_empty(), "{unused:#?}");
    }
}
