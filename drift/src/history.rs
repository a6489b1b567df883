//! All the reviewed snapshots, and what they say about each version.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;

use crate::text::{self, Section};
use crate::{Column, Snapshot, Store, Timeline, store};

/// The case whose snapshot lists a runtime's exported functions.
const EXPORTS: &str = "runtime::exports";

/// The timeline of every case.
#[derive(Debug, Default)]
pub struct History {
    /// By the case's id, as in `event::record_null_event`.
    timelines: BTreeMap<String, Timeline>,
}

/// A case that crashes, hangs or faults on some version.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Fatality<'a> {
    pub(crate) function: &'a str,
    pub(crate) case: &'a str,
    pub(crate) section: &'a str,
    pub(crate) how: &'a str,
}

impl History {
    /// Reads a snapshot folder.
    pub fn read(store: &Store) -> Result<History> {
        let mut history = History::default();
        for area in store.areas()? {
            let entries = store.read(&area)?.into_iter();
            history.add(&area, entries.map(|(case, entry)| (case, entry.accepted)));
        }
        Ok(history)
    }

    /// Reads a copy of a snapshot folder: the area, name and contents of each file.
    pub fn from_files(files: &[(&str, &str, &str)]) -> Result<History> {
        let mut areas = BTreeMap::<&str, BTreeMap<String, Timeline>>::new();
        for &(area, name, contents) in files {
            let snapshot = || {
                let body = contents.lines().skip(1).skip_while(|&line| line != "---").skip(1);
                Ok(Snapshot { text: body.collect::<Vec<_>>().join("\n"), description: None })
            };
            store::add_file(areas.entry(area).or_default(), name, || Ok(contents.into()), snapshot)
                .with_context(|| format!("cannot read {area}/{name}"))?;
        }
        let mut history = History::default();
        areas.into_iter().for_each(|(area, timelines)| history.add(area, timelines.into_iter()));
        Ok(history)
    }

    fn add(&mut self, area: &str, timelines: impl Iterator<Item = (String, Timeline)>) {
        let known = timelines.filter(|(_, timeline)| *timeline != Timeline::default());
        self.timelines.extend(known.map(|(case, timeline)| (format!("{area}::{case}"), timeline)));
    }

    /// Every runtime that a case was tried on: ROCm, oldest first, and then CUDA.
    pub fn columns(&self) -> Vec<Column> {
        let columns: BTreeSet<_> = self.timelines.values().flat_map(Timeline::columns).collect();
        columns.into_iter().collect()
    }

    /// The runtime that a user means by `7.2.4`, `7.2` or `cuda`.
    pub fn column(&self, name: &str) -> Result<Column> {
        let columns = self.columns();
        let found = match name.parse::<Column>() {
            Ok(wanted) => columns.iter().find(|column| {
                (column.platform(), column.release()) == (wanted.platform(), wanted.release())
            }),
            Err(_) => self.cuda().and(columns.last()).filter(|_| name.eq_ignore_ascii_case("cuda")),
        };
        found.copied().ok_or_else(|| {
            let known: Vec<_> = columns.iter().map(Column::to_string).collect();
            anyhow!("there are no snapshots for {name:?}; there are for {}", known.join(", "))
        })
    }

    /// The runtimes that a user means by two names. Two patches of one release have the same snapshots,
    /// and are refused.
    pub fn pair(&self, names: [&str; 2]) -> Result<[Column; 2]> {
        let [from, to] = [self.column(names[0])?, self.column(names[1])?];
        let are_patches = names[0] != names[1] && names.iter().all(|it| it.split('.').count() == 3);
        ensure!(
            from != to || !are_patches,
            "the snapshots of {from} stand for both {} and {}, and cannot tell them apart",
            names[0],
            names[1]
        );
        Ok([from, to])
    }

    /// The newest ROCm release.
    pub fn latest(&self) -> Result<Column> {
        let latest = self.columns().into_iter().rfind(|column| column.is_rocm());
        latest.context("there are no snapshots")
    }

    /// The newest CUDA release, which is the reference.
    pub(crate) fn cuda(&self) -> Option<Column> {
        self.columns().pop().filter(|column| !column.is_rocm())
    }

    /// The cases that show behaviour, by id.
    pub(crate) fn cases(&self) -> impl Iterator<Item = (&str, &Timeline)> {
        let cases = self.timelines.iter().map(|(id, timeline)| (id.as_str(), timeline));
        cases.filter(|(id, _)| *id != EXPORTS)
    }

    /// The functions that a runtime exports, if that is known.
    pub(crate) fn exports(&self, column: Column) -> Option<BTreeSet<&str>> {
        let snapshot = self.timelines.get(EXPORTS)?.result(column)?.ok()?;
        Some(snapshot.text.lines().filter_map(|line| line.strip_prefix("# ")).collect())
    }

    /// The snapshots that hold on a runtime, by case.
    pub(crate) fn snapshots(&self, column: Column) -> impl Iterator<Item = (&str, &Snapshot)> {
        self.cases().filter_map(move |(id, timeline)| Some((id, timeline.result(column)?.ok()?)))
    }

    /// The sections that have a result on a runtime, with their cases.
    pub(crate) fn sections(&self, column: Column) -> impl Iterator<Item = (&str, Section<'_>)> {
        self.snapshots(column)
            .flat_map(|(id, snapshot)| {
                text::sections(&snapshot.text).into_iter().map(move |s| (id, s))
            })
            .filter(|(_, section)| !section.is_unknown())
    }

    /// The functions that some case calls on a runtime.
    pub(crate) fn functions(&self, column: Column) -> BTreeSet<&str> {
        let calls = self.sections(column).flat_map(|(_, section)| text::calls(&section.lines));
        calls.map(|call| call.function).collect()
    }

    /// The crashes, hangs and faults on a runtime.
    pub(crate) fn fatalities(&self, column: Column) -> impl Iterator<Item = Fatality<'_>> {
        self.sections(column).filter_map(|(case, section)| {
            let how = section.fatality()?;
            let function = match text::FAULTS.ends_with(how) {
                true => text::calls(&section.lines).last().map(|call| call.function),
                false => how.rsplit(' ').next(),
            };
            Some(Fatality { function: function?, case, section: section.label, how })
        })
    }
}
