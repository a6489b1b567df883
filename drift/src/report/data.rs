//! What the page's script is given. `script/data.js` declares the same types.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::Serialize;

use super::changes::{ChangeData, Changes, Tables};
use super::table::{Set, Table, group};
use crate::amd::AmdNotes;
use crate::case::{self, Case, known_sections};
use crate::coverage::Reach;
use crate::{Absence, AmdNote, Column, Coverage, Gpu, History, Setup, Snapshot, roles, text};

/// A number that stands for several setups is a position in `sets`.
#[derive(Serialize)]
pub(super) struct Data<'a> {
    setups: Vec<SetupData<'a>>,
    gpus: Vec<GpuData>,
    /// The two setups that the page opens with.
    start: [usize; 2],
    sets: Table<Set>,
    lines: Table<String>,
    notes: Option<Table<AmdNote>>,
    changes: Vec<ChangeData>,
    functions: Vec<FunctionData<'a>>,
    crashes: Vec<CrashData<'a>>,
    cases: Vec<CasesData>,
    coverage: Option<CoverageData>,
}

#[derive(Serialize)]
struct SetupData<'a> {
    runtime: String,
    /// `None` for CUDA.
    gpu: Option<usize>,
    lists_exports: bool,
    /// How many cases ran on each real GPU and driver.
    hardware: BTreeMap<&'a str, usize>,
}

#[derive(Serialize)]
struct GpuData {
    name: String,
    title: String,
}

#[derive(Serialize)]
struct FunctionData<'a> {
    name: String,
    area: &'a str,
    /// The setups that do not export it.
    absent: usize,
    /// The setups on which a case calls it.
    called: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    reach: Option<Reach>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

/// A section that crashes, hangs or faults on some setups.
#[derive(Serialize)]
struct CrashData<'a> {
    function: &'a str,
    place: String,
    how: &'a str,
    on: usize,
}

/// How many cases have a result on the same setups, and are undefined on the same.
#[derive(Serialize)]
struct CasesData {
    ran: usize,
    undefined: usize,
    count: usize,
}

#[derive(Serialize)]
struct CoverageData {
    version: Column,
    exported: usize,
    reached: usize,
    replayed: usize,
}

/// What the snapshots show besides their changes.
#[derive(Default)]
struct Survey<'a> {
    called: BTreeMap<&'a str, BTreeSet<usize>>,
    /// By function, place and the way that it ends.
    crashes: BTreeMap<(&'a str, String, &'a str), Set>,
}

impl<'a> Survey<'a> {
    fn add(&mut self, case: &Case<'a>, snapshot: &'a Snapshot, on: &Set) {
        let mut called = BTreeSet::new();
        for section in known_sections(snapshot) {
            let calls = text::calls(&section.lines);
            called.extend(calls.iter().map(|call| call.function));
            called.extend(
                case.layer.and(section.label.split(' ').next()).filter(|it| !it.is_empty()),
            );
            let Some(how) = section.fatality() else { continue };
            let unfinished = calls.iter().rfind(|call| !call.returned()).or(calls.last());
            let place = [case.id, section.label].join(", ").trim_end_matches(", ").to_owned();
            if let Some(call) = unfinished {
                self.crashes.entry((call.function, place, how)).or_default().extend(on);
            }
        }
        called.into_iter().for_each(|function| self.called.entry(function).or_default().extend(on));
    }
}

impl<'a> Data<'a> {
    pub(super) fn of(history: &'a History, coverage: Option<&'a Coverage>) -> Result<Data<'a>> {
        let setups = history.setups();
        let start = start(&setups).context("there are no snapshots from ROCm")?;
        let notes = AmdNotes::of(history);
        let (mut tables, mut survey) = (Tables::default(), Survey::default());
        let (mut changes, mut cases) = (Changes::new(&setups, notes, &mut tables), BTreeMap::new());
        for case in case::cases(history) {
            let results: Vec<_> = setups.iter().map(|setup| case.results.result(setup)).collect();
            let results =
                || results.iter().zip(0..).filter_map(|(result, at)| Some(((*result)?, at)));
            let texts = results().filter_map(|(result, at)| Some((result.ok()?.text.as_str(), at)));
            let snapshot =
                |(_, on): (_, Set)| Some((case.results.result(&setups[on[0]])?.ok()?, on));
            let ran: Vec<_> = group(texts).into_iter().filter_map(snapshot).collect();
            let undefined = results().filter_map(|(result, at)| match result {
                Err(Absence::Undefined(why)) => Some((why, at)),
                _ => None,
            });
            let absence =
                |(_, on): (_, Set)| Some((case.results.result(&setups[on[0]])?.err()?, on));
            let undefined: Vec<_> = group(undefined).into_iter().filter_map(absence).collect();

            changes.add(&case, &ran, &undefined);
            ran.iter().for_each(|(snapshot, on)| survey.add(&case, snapshot, on));
            let ran = BTreeSet::from_iter(ran.into_iter().flat_map(|(_, on)| on));
            let undefined = BTreeSet::from_iter(undefined.into_iter().flat_map(|(_, on)| on));
            *cases.entry([ran, undefined].map(Vec::from_iter)).or_insert(0) += 1;
        }
        let changes = changes.finish();

        let exports: Vec<_> = setups.iter().map(|setup| history.exports(setup)).collect();
        let names: BTreeSet<&str> = (exports.iter().flatten().flatten().copied())
            .chain(survey.called.keys().copied())
            .chain(changes.iter().map(ChangeData::function))
            .collect();
        let functions = names.into_iter().map(|name| {
            let lacks = |at: &usize| exports[*at].as_ref().is_some_and(|all| !all.contains(name));
            // What no setup exports comes from another library, such as hiprtc.
            let is_exported = exports.iter().flatten().any(|all| all.contains(name));
            let absent = (0..setups.len()).filter(|at| is_exported && lacks(at));
            let called = survey.called.get(text::spelling(name)).into_iter().flatten().copied();
            FunctionData {
                name: name.to_owned(),
                area: roles::model(name).map_or("other", |function| function.area),
                absent: tables.set(&Vec::from_iter(absent)),
                called: tables.set(&Vec::from_iter(called)),
                reach: coverage.and_then(|it| it.functions.get(name)).copied(),
                reason: coverage.and_then(|it| it.reason(name)),
            }
        });
        let functions = functions.collect();
        let crashes = survey.crashes.into_iter().map(|((function, place, how), on)| CrashData {
            function,
            place,
            how,
            on: tables.set(&on),
        });
        let crashes = crashes.collect();
        let cases = cases.into_iter().map(|([ran, undefined], count)| CasesData {
            ran: tables.set(&ran),
            undefined: tables.set(&undefined),
            count,
        });
        let cases = cases.collect();

        let mut gpus: Vec<_> = setups.iter().filter(|it| it.is_rocm()).map(Setup::gpu).collect();
        gpus.dedup();
        let describe = |(setup, exports): (&Setup, &Option<_>)| SetupData {
            runtime: setup.runtime().to_string(),
            gpu: gpus.iter().position(|&gpu| setup.is_rocm() && gpu == setup.gpu()),
            lists_exports: exports.is_some(),
            hardware: hardware(history, setup),
        };
        Ok(Data {
            setups: setups.iter().zip(&exports).map(describe).collect(),
            gpus: gpus.iter().copied().map(GpuData::of).collect(),
            start,
            sets: tables.sets,
            lines: tables.lines,
            notes: notes.map(|_| tables.notes),
            changes,
            functions,
            crashes,
            cases,
            coverage: coverage.map(|coverage| CoverageData {
                version: coverage.column,
                exported: coverage.functions.len(),
                reached: coverage.count(Reach::Reached),
                replayed: coverage.count(Reach::Replayed),
            }),
        })
    }
}

impl GpuData {
    fn of(gpu: Option<&Gpu>) -> GpuData {
        let name = gpu.map_or("sim-gfx1030".to_owned(), Gpu::to_string);
        let title = name
            .strip_prefix("sim-")
            .map_or(format!("real {name}"), |it| format!("simulated {it}"));
        GpuData { name, title }
    }
}

/// On the first GPU, the newest runtime, and the newest of the major version before it, or else the
/// runtime before it.
fn start(setups: &[Setup]) -> Option<[usize; 2]> {
    let first = setups.iter().position(Setup::is_rocm)?;
    let peers =
        setups[first..].iter().take_while(|it| it.is_rocm() && it.gpu() == setups[first].gpu());
    let end = first + peers.count();
    let to = (first..end).rfind(|&at| setups[at].runtime().is_release()).unwrap_or(end - 1);
    let major = |at: usize| setups[at].column().release().0;
    let from = (first..to).rfind(|&at| major(at) < major(to)).or((first..to).next_back());
    Some(from.map_or([to, end - 1], |from| [from, to]))
}

fn hardware<'a>(history: &'a History, setup: &Setup) -> BTreeMap<&'a str, usize> {
    let mut hardware = BTreeMap::new();
    for gpu in history.snapshots(setup).filter_map(|(_, it)| it.description.as_deref()) {
        *hardware.entry(gpu).or_default() += 1;
    }
    hardware
}
