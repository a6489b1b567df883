//! What waits for review: how it reads, and how it comes back from another machine.

use std::fmt::Write;

use anyhow::Result;

use crate::{Column, Entry, Key, Snapshot, Store, Timeline, text};

impl Entry {
    /// What accepting would change, version by version. A snapshot is shown against the one that it
    /// replaces or, for a version that had none, against the version before.
    pub fn describe(&self) -> String {
        let Entry { accepted, proposed } = self;
        let mut steps: Vec<(Vec<String>, String)> = Vec::new();
        let mut previous = None;
        for column in proposed.columns() {
            let (old, new) = (accepted.result(column), proposed.result(column));
            let news = match new {
                Some(Ok(new))
                    if old.and_then(Result::ok).map(|old| &old.text) != Some(&new.text) =>
                {
                    let base = old.and_then(Result::ok).or(previous);
                    Some(text::diff(base.map_or("", |base| &base.text), &new.text))
                }
                Some(Err(absence)) if old != new => Some(format!("{absence}\n")),
                _ => None,
            };
            previous = new.and_then(Result::ok).or(previous);
            match (news, steps.last_mut()) {
                (None, _) => {}
                (Some(news), Some((versions, last))) if news == *last => {
                    versions.push(column.to_string())
                }
                (Some(news), _) => steps.push((vec![column.to_string()], news)),
            }
        }
        for (key, new) in accepted.pending(proposed) {
            if key.architecture.is_some() {
                let old = accepted.held(&key).map_or("", |(_, old)| &old.text);
                steps.push((vec![key.to_string()], text::diff(old, &new.text)));
            }
        }
        steps.iter().fold(String::new(), |mut out, (versions, news)| {
            let news = if news.is_empty() { "as on the version before\n" } else { news };
            let _ = write!(out, "--- on {}\n{news}", versions.join(", "));
            out
        })
    }
}

impl Store {
    /// Proposes the results from real hardware that another copy of the folder has, reviewed there
    /// or not: CUDA's, and the overrides of AMD GPUs. The base snapshots stay as they are here.
    pub fn import(&self, other: &Store) -> Result<()> {
        for area in other.areas()? {
            let theirs = other.read(&area)?;
            self.edit(&area, |entries| {
                for (case, Entry { proposed: theirs, .. }) in theirs {
                    take_hardware_results(&mut entries.entry(case).or_default().proposed, &theirs);
                }
            })?;
        }
        Ok(())
    }
}

fn take_hardware_results(ours: &mut Timeline, theirs: &Timeline) {
    let is_cuda = |column: &Column| !column.is_rocm();
    for column in theirs.columns().into_iter().filter(is_cuda) {
        if let Some(result) = theirs.result(column) {
            ours.record(column, result.cloned().map_err(Clone::clone));
        }
    }
    let is_override = |(key, _): &(&Key, &Snapshot)| key.architecture.is_some();
    for (key, snapshot) in theirs.snapshots.iter().filter(is_override) {
        ours.record_override(key.clone(), snapshot.clone());
    }
}
