//! The drift map: one HTML page that needs nothing else.
//!
//! Every comparison is made here. The page's script only filters and shows the results.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use hiptape_api::model::{self, Abi};
use serde::Serialize;

use crate::coverage::Reach;
use crate::history::Fatality;
use crate::{Change, Column, Coverage, Drift, History, text};

/// What the page's script is given. `report.js` declares the same types.
#[derive(Serialize)]
struct Data<'a> {
    columns: Vec<ColumnData<'a>>,
    functions: Vec<FunctionData<'a>>,
    /// Each distinct change once.
    changes: Vec<Change>,
    /// Each column against each later one.
    pairs: Vec<Pair>,
    coverage: CoverageData,
}

#[derive(Serialize)]
struct ColumnData<'a> {
    name: Column,
    is_cuda: bool,
    /// How many cases ran on each real GPU and driver.
    hardware: BTreeMap<&'a str, usize>,
    fatalities: Vec<Fatality<'a>>,
}

#[derive(Serialize)]
struct FunctionData<'a> {
    name: &'a str,
    area: &'a str,
    /// For each column.
    presence: Vec<Presence>,
    reach: Option<Reach>,
    reason: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Presence {
    /// The runtime does not export it.
    Absent,
    /// No case calls it.
    Untested,
    Tested,
}

#[derive(Serialize)]
struct Pair {
    from: usize,
    to: usize,
    /// Positions in the list of changes.
    changes: Vec<usize>,
    added: Vec<String>,
    removed: Vec<String>,
    compared: usize,
    not_compared: usize,
}

#[derive(Serialize)]
struct CoverageData {
    version: Column,
    exported: usize,
    reached: usize,
    replayed: usize,
}

/// The page.
pub fn report(history: &History, coverage: &Coverage) -> Result<String> {
    let columns = history.columns();
    let (changes, pairs) = pairs(history, &columns);
    let data = Data {
        columns: columns.iter().map(|&column| column_data(history, column)).collect(),
        functions: functions(history, coverage, &columns),
        changes,
        pairs,
        coverage: CoverageData {
            version: coverage.column,
            exported: coverage.functions.len(),
            reached: coverage.count(Reach::Reached),
            replayed: coverage.count(Reach::Replayed),
        },
    };
    Ok(format!(
        include_str!("page.html"),
        style = include_str!("style.css"),
        script = include_str!("report.js"),
        // In JSON a `<` can only be in a string, where this spelling cannot end the element.
        data = serde_json::to_string(&data)?.replace('<', "\\u003c"),
    ))
}

fn column_data(history: &History, column: Column) -> ColumnData<'_> {
    let mut hardware = BTreeMap::new();
    for gpu in history.snapshots(column).filter_map(|(_, it)| it.description.as_deref()) {
        *hardware.entry(gpu).or_default() += 1;
    }
    ColumnData {
        name: column,
        is_cuda: !column.is_rocm(),
        hardware,
        fatalities: history.fatalities(column).collect(),
    }
}

fn functions<'a>(
    history: &'a History,
    coverage: &'a Coverage,
    columns: &[Column],
) -> Vec<FunctionData<'a>> {
    let sets: Vec<_> = columns
        .iter()
        .map(|&column| (history.exports(column), history.functions(column)))
        .collect();
    let names: BTreeSet<&str> = (sets.iter())
        .flat_map(|(exported, called)| exported.iter().flatten().chain(called).copied())
        .collect();
    let describe = |name: &'a str| FunctionData {
        name,
        area: model::function(Abi::LATEST, name).map_or("other", |function| function.area),
        presence: (sets.iter())
            .map(|(exported, called)| match exported {
                Some(exported) if !exported.contains(name) => Presence::Absent,
                _ if called.contains(text::spelling(name)) => Presence::Tested,
                _ => Presence::Untested,
            })
            .collect(),
        reach: coverage.functions.get(name).copied(),
        reason: coverage.reason(name),
    };
    names.into_iter().map(describe).collect()
}

fn pairs(history: &History, columns: &[Column]) -> (Vec<Change>, Vec<Pair>) {
    let mut positions = HashMap::new();
    let mut pairs = Vec::new();
    for to in 0..columns.len() {
        for from in 0..to {
            let Drift { changes, added, removed, compared, not_compared, .. } =
                Drift::between(history, columns[from], columns[to]);
            let position = |change| {
                let next = positions.len();
                *positions.entry(change).or_insert(next)
            };
            let changes = changes.into_iter().map(position).collect();
            let not_compared = not_compared.len();
            pairs.push(Pair { from, to, changes, added, removed, compared, not_compared });
        }
    }
    let ordered: BTreeMap<_, _> = positions.into_iter().map(|(change, at)| (at, change)).collect();
    (ordered.into_values().collect(), pairs)
}
