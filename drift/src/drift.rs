//! What differs between two versions.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::change::Sides;
use crate::text::{self, Section};
use crate::{Absence, Change, Column, History, Snapshot};

/// What differs between two versions.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// The first version.
    pub from: Column,
    /// The second version.
    pub to: Column,
    /// The changes, sorted by function.
    pub changes: Vec<Change>,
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
    /// Compares two versions.
    pub fn between(history: &History, from: Column, to: Column) -> Drift {
        let (mut changes, mut compared, mut not_compared) = (Vec::new(), 0, BTreeMap::new());
        let reference = history.cuda().filter(|_| from.is_rocm() && to.is_rocm());
        for (case, timeline) in history.cases() {
            let cuda = reference.and_then(|column| timeline.result(column)?.ok());
            let why = |column, result: Option<Result<_, &Absence>>| match result {
                Some(Err(absence)) => format!("on {column} {absence}"),
                _ => format!("never run on {column}"),
            };
            match (timeline.result(from), timeline.result(to)) {
                (Some(Ok(before)), Some(Ok(after))) => {
                    changes.extend(section_changes(case, before, after, cuda));
                }
                (Some(Ok(known)), Some(Err(absence @ Absence::Undefined(_)))) => {
                    changes.push(whole_change(case, known, absence, false));
                }
                (Some(Err(absence @ Absence::Undefined(_))), Some(Ok(known))) => {
                    changes.push(whole_change(case, known, absence, true));
                }
                (Some(Ok(_)), result) => {
                    drop(not_compared.insert(case.to_owned(), why(to, result)))
                }
                (result, _) => drop(not_compared.insert(case.to_owned(), why(from, result))),
            }
            compared += usize::from(!not_compared.contains_key(case));
        }
        changes.sort_by(|a, b| {
            (&a.function, a.kind, &a.summary).cmp(&(&b.function, b.kind, &b.summary))
        });

        let only_in = |one, other| match (history.exports(one), history.exports(other)) {
            (Some(one), Some(other)) => {
                one.difference(&other).map(|&name| name.to_owned()).collect()
            }
            _ => Vec::new(),
        };
        let (added, removed) = (only_in(to, from), only_in(from, to));
        Drift { from, to, changes, added, removed, compared, not_compared }
    }

    /// Whether nothing is known to differ.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.added.is_empty() && self.removed.is_empty()
    }
}

fn section_changes(
    case: &str,
    before: &Snapshot,
    after: &Snapshot,
    cuda: Option<&Snapshot>,
) -> Vec<Change> {
    if before.text == after.text {
        return Vec::new();
    }
    let subject = text::subject(&after.text);
    let (after, cuda) = (by_label(Some(after)), by_label(cuda));
    let sections = text::sections(&before.text);
    let changes = sections.iter().filter(|before| !before.is_unknown()).filter_map(|before| {
        let after = after.get(before.label).filter(|&after| after != before)?;
        let cuda = cuda.get(before.label).filter(|cuda| !cuda.is_undefined());
        let both_vary = before.is_undefined() && after.is_undefined();
        (!both_vary).then(|| Change::new(case, subject, &Sides { before, after, cuda }))
    });
    changes.collect()
}

/// The sections that have a result.
fn by_label(snapshot: Option<&Snapshot>) -> BTreeMap<&str, Section<'_>> {
    let sections = snapshot.into_iter().flat_map(|snapshot| text::sections(&snapshot.text));
    sections
        .filter(|section| !section.is_unknown())
        .map(|section| (section.label, section))
        .collect()
}

/// The change of a case that is undefined on one side: on the first, if it was `fixed`.
fn whole_change(case: &str, known: &Snapshot, absence: &Absence, fixed: bool) -> Change {
    let line = format!("! {absence}");
    let undefined = Section { label: "", lines: vec![&line] };
    let lines = text::sections(&known.text).into_iter().flat_map(|section| section.lines).collect();
    let defined = Section { label: "", lines };
    let (before, after) = if fixed { (&undefined, &defined) } else { (&defined, &undefined) };
    Change::new(case, text::subject(&known.text), &Sides { before, after, cuda: None })
}
