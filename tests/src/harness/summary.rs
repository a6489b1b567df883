//! What a run says once all its cases are done.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use hiptape_drift::Absence;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

/// One finished test.
pub(super) struct Row {
    /// The runtime's label; empty for a test of the folder.
    pub(super) runtime: String,
    pub(super) test: String,
    pub(super) time: Duration,
    pub(super) state: State,
    pub(super) notices: Vec<String>,
}

/// How a test ended.
#[derive(Clone)]
pub(super) enum State {
    Passed,
    /// It passed because `--accept` took its difference.
    Accepted,
    /// It has no result, as the manifest allows.
    Absent(Absence),
    /// A gap of ours hides a result that the folder has.
    Lost(Absence),
    /// An assertion failed or a snapshot differs.
    Failed(String),
    /// The harness could not run it.
    Broken(String),
}

impl State {
    fn word(&self) -> &'static str {
        match self {
            State::Passed => "passed",
            State::Accepted => "accepted",
            State::Absent(Absence::Skipped(_)) => "skipped",
            State::Absent(Absence::Undefined(_)) => "undefined",
            State::Absent(Absence::Unsupported(_)) => "unsupported",
            State::Lost(_) => "newly unsupported",
            State::Failed(_) => "failed",
            State::Broken(_) => "could not run",
        }
    }
}

/// Prints the notices, and a line of totals for each runtime.
pub(super) fn print(rows: &[Row]) {
    let mut totals = BTreeMap::<&str, BTreeMap<&str, usize>>::new();
    for Row { runtime, test, state, notices, .. } in
        rows.iter().filter(|row| !row.runtime.is_empty())
    {
        *totals.entry(runtime).or_default().entry(state.word()).or_default() += 1;
        for notice in notices {
            println!("{test} on {runtime}: {notice}");
        }
        if let State::Lost(absence) = state {
            println!("{test} on {runtime} has a snapshot, but is now {absence}");
        }
    }
    for (runtime, counts) in totals {
        let counts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
        println!("{runtime}: {}", counts.join(", "));
    }
}

/// Writes a JUnit report with a suite for each runtime.
pub(super) fn write_junit(rows: &[Row], path: &Path) -> Result<()> {
    let mut suites = BTreeMap::new();
    for row in rows {
        let (mut status, detail) = match &row.state {
            State::Passed | State::Accepted => (TestCaseStatus::success(), String::new()),
            State::Absent(absence) => (TestCaseStatus::skipped(), absence.to_string()),
            State::Lost(why) => {
                (TestCaseStatus::non_success(NonSuccessKind::Error), why.to_string())
            }
            State::Broken(why) => (TestCaseStatus::non_success(NonSuccessKind::Error), why.clone()),
            State::Failed(why) => {
                (TestCaseStatus::non_success(NonSuccessKind::Failure), why.clone())
            }
        };
        status.set_message(detail.lines().next().unwrap_or_default()).set_description(&*detail);
        let name = if row.runtime.is_empty() { "snapshots" } else { &row.runtime };
        let mut case = TestCase::new(&*row.test, status);
        case.set_classname(name).set_time(row.time);
        suites.entry(name).or_insert_with(|| TestSuite::new(name)).add_test_case(case);
    }
    let mut report = Report::new("hiptape");
    report.add_test_suites(suites.into_values());
    let xml = report.to_string()?;
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, xml))
        .with_context(|| format!("cannot write {}", path.display()))
}
