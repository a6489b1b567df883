//! All the reviewed snapshots, and what they say about each version.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use crate::column::Column;
use crate::results::Results;
use crate::setup::{Gpu, RuntimeId, Setup};
use crate::snapshot::Snapshot;
use crate::store::{self, Store};
use crate::text::{self, Section};

/// The case whose snapshot lists a runtime's exported functions.
const EXPORTS: &str = "runtime::exports";
/// The file, beside the areas, that says what the suite must cover.
pub(crate) const COVERAGE: &str = "coverage.toml";

/// The area of the footprint whose changes are differences: leaks, waits, the device's answers and
/// run-time compiles. Unlike the other areas, it holds for one simulated GPU at a time.
pub const FOOTPRINT_AREA: &str = "footprint";
/// The area of the footprint whose changes are notices: packets, ioctls and device properties.
pub const COST_AREA: &str = "cost";

/// The results of every case.
#[derive(Debug, Default)]
pub struct History {
    /// By the case's id, as in `event::record_null_event`.
    cases: BTreeMap<String, Results>,
    setups: BTreeSet<Setup>,
    /// The text of [`COVERAGE`], if the folder has one.
    pub(crate) coverage: Option<String>,
}

impl History {
    /// Reads a snapshot folder.
    pub fn read(store: &Store) -> Result<History> {
        let path = store.root().join(COVERAGE);
        let coverage = path.exists().then(|| fs::read_to_string(&path)).transpose();
        let coverage = coverage.with_context(|| format!("cannot read {}", path.display()))?;
        let mut history = History { coverage, ..History::default() };
        for area in store.areas()? {
            history.add(&area, store.accepted(&area)?);
        }
        Ok(history)
    }

    /// Reads a copy of a snapshot folder: the area, name and contents of each file. A file that lies
    /// beside the areas has an empty one.
    pub fn from_files(files: &[(&str, &str, &str)]) -> Result<History> {
        let mut history = History::default();
        let mut areas = BTreeMap::<&str, Vec<_>>::new();
        for &(area, name, contents) in files {
            match (area, name) {
                ("", COVERAGE) => history.coverage = Some(contents.to_owned()),
                _ => areas.entry(area).or_default().push((name, contents)),
            }
        }
        for (area, files) in areas {
            history.add(area, store::parse_accepted(Path::new(area), files)?);
        }
        Ok(history)
    }

    fn add(&mut self, area: &str, cases: BTreeMap<String, Results>) {
        for (case, results) in cases {
            self.setups.extend(results.setups().into_iter().cloned());
            self.cases.insert(format!("{area}::{case}"), results);
        }
    }

    /// Every runtime and GPU that a case was tried on: the reference first, oldest first.
    pub fn setups(&self) -> Vec<Setup> {
        self.setups.iter().cloned().collect()
    }

    /// The setup that a user means: `7.2.4`, `7.2`, `cuda` or the name of a build, and after a `+`
    /// perhaps a GPU. `+gfx942` is the real one if it has results, and else the simulated one.
    ///
    /// A release that has no results stands for the nearest patch that has.
    pub fn find(&self, name: &str) -> Result<Setup> {
        let lower = name.trim().to_ascii_lowercase();
        let (runtime, gpu) = match lower.split_once('+') {
            Some((runtime, gpu)) => (runtime, Some(gpu.parse::<Gpu>()?)),
            None => (&*lower, None),
        };
        let by_word = || {
            let mut known = self.setups.iter().map(Setup::runtime);
            known.rfind(|it| it.label() == Some(runtime) || runtime == "cuda" && !it.is_rocm())
        };
        let found = runtime.parse().ok().or_else(|| by_word().cloned()).and_then(|id| {
            let wanted = Setup::new(id, gpu);
            let simulated = wanted.model().filter(|_| !wanted.is_simulated());
            let has_patch = runtime.split('.').count() > 2;
            [wanted].iter().chain(&simulated).find_map(|it| self.patch_of(it, has_patch))
        });
        found.ok_or_else(|| {
            let known: Vec<_> = self.setups.iter().map(Setup::to_string).collect();
            anyhow!("there are no snapshots for {name:?}; there are for {}", known.join(", "))
        })
    }

    /// A setup itself, or for a release another patch on the same GPU: the last before it, else the
    /// first after it. Without `has_patch` it is the newest.
    fn patch_of(&self, wanted: &Setup, has_patch: bool) -> Option<Setup> {
        if !wanted.runtime().is_release() {
            return self.setups.get(wanted).cloned();
        }
        let minor = |it: &Setup| (it.is_rocm(), it.column().release(), it.gpu().cloned());
        let patches = || {
            self.setups.iter().filter(|it| it.runtime().is_release() && minor(it) == minor(wanted))
        };
        patches().rfind(|it| !has_patch || *it <= wanted).or(patches().next()).cloned()
    }

    /// The setups that a user means by two names. Two patches for which the same snapshots would
    /// stand are refused.
    pub fn find_pair(&self, names: [&str; 2]) -> Result<[Setup; 2]> {
        let [from, to] = [self.find(names[0])?, self.find(names[1])?];
        let patch = |name: &str| {
            let setup = name.parse::<Setup>().ok().filter(|_| name.split('.').count() > 2)?;
            Some(setup.runtime().clone())
        };
        ensure!(
            from != to || patch(names[0]).zip(patch(names[1])).is_none_or(|(a, b)| a == b),
            "the snapshots of {from} stand for both {} and {}, and cannot tell them apart",
            names[0],
            names[1]
        );
        Ok([from, to])
    }

    /// The setup with results that best stands for another, such as a tape's: one of the same minor
    /// release, on the same GPU, else on the simulated one of its kind, else on the reference.
    pub fn nearest(&self, setup: &Setup) -> Option<Setup> {
        std::iter::successors(Some(setup.clone()), Setup::model).find_map(|setup| {
            let release = setup.with_runtime(RuntimeId::from(setup.column()));
            self.patch_of(&setup, true).or_else(|| self.patch_of(&release, true))
        })
    }

    /// Every release that a case was tried on with the reference GPU: ROCm, oldest first, and then
    /// CUDA.
    pub fn columns(&self) -> Vec<Column> {
        self.setups.iter().filter_map(as_column).collect()
    }

    /// The release that a user means by `7.2.4`, `7.2` or `cuda`.
    pub fn column(&self, name: &str) -> Result<Column> {
        Ok(self.pair([name, name])?[0])
    }

    /// As [`find_pair`](Self::find_pair), for two releases on the reference GPU.
    pub fn pair(&self, names: [&str; 2]) -> Result<[Column; 2]> {
        let [from, to] = self.find_pair(names)?.map(|setup| {
            as_column(&setup)
                .with_context(|| format!("{setup} is not a release on the reference GPU"))
        });
        Ok([from?, to?])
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

    /// The cases that show portable behaviour, by id.
    pub(crate) fn cases(&self) -> impl Iterator<Item = (&str, &Results)> {
        let cases = self.cases.iter().map(|(id, results)| (id.as_str(), results));
        cases.filter(|(id, _)| *id != EXPORTS && !is_footprint(id))
    }

    /// The cases of the footprint, by id.
    pub fn footprints(&self) -> impl Iterator<Item = (&str, &Results)> {
        let cases = self.cases.iter().map(|(id, results)| (id.as_str(), results));
        cases.filter(|(id, _)| is_footprint(id))
    }

    /// Whether a change in the case with this id is only a notice.
    pub fn is_notice(id: &str) -> bool {
        area(id) == COST_AREA
    }

    /// The functions that a runtime exports, if that is known.
    pub(crate) fn exports(&self, setup: impl Into<Setup>) -> Option<BTreeSet<&str>> {
        let results = self.cases.get(EXPORTS)?;
        let mut gpus = std::iter::successors(Some(setup.into()), Setup::model);
        let snapshot = gpus.find_map(|setup| results.result(setup)?.ok())?;
        Some(snapshot.text.lines().filter_map(|line| line.strip_prefix("# ")).collect())
    }

    /// The snapshots that hold on a runtime, by case.
    pub(crate) fn snapshots(
        &self,
        setup: impl Into<Setup>,
    ) -> impl Iterator<Item = (&str, &Snapshot)> {
        let setup = setup.into();
        self.cases().filter_map(move |(id, results)| Some((id, results.result(&setup)?.ok()?)))
    }

    /// The sections that have a result on a runtime, with their cases.
    pub(crate) fn sections(
        &self,
        setup: impl Into<Setup>,
    ) -> impl Iterator<Item = (&str, Section<'_>)> {
        self.snapshots(setup)
            .flat_map(|(id, snapshot)| {
                text::sections(&snapshot.text).into_iter().map(move |s| (id, s))
            })
            .filter(|(_, section)| !section.is_unknown())
    }

    /// The functions that some case calls on a runtime.
    pub(crate) fn functions(&self, setup: impl Into<Setup>) -> BTreeSet<&str> {
        let calls = self.sections(setup).flat_map(|(_, section)| text::calls(&section.lines));
        calls.map(|call| call.function).collect()
    }
}

fn area(id: &str) -> &str {
    id.split_once("::").map_or(id, |(area, _)| area)
}

fn is_footprint(id: &str) -> bool {
    [FOOTPRINT_AREA, COST_AREA].contains(&area(id))
}

fn as_column(setup: &Setup) -> Option<Column> {
    (setup.gpu().is_none() && setup.runtime().is_release()).then(|| setup.column())
}
