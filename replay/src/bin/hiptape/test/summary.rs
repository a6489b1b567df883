//! The results of a test: as text, as JSON and as JUnit.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::Result;
use hiptape::Verdict;
use hiptape_drift::Setup;
use hiptape_trace::printable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;

/// The most lines of a row's detail that the terminal gets. JSON and JUnit have them all.
const MAX_LINES: usize = 60;

/// What came of one runtime on one GPU.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Same,
    Accepted,
    Different,
    /// There is no snapshot to hold it to.
    New,
    CouldNotTell,
    /// The runtime does not know the GPU.
    Skipped,
}

impl Outcome {
    const ALL: [Outcome; 6] =
        [Self::Same, Self::Accepted, Self::Different, Self::New, Self::CouldNotTell, Self::Skipped];

    fn words(self) -> &'static str {
        match self {
            Outcome::Same => "same",
            Outcome::Accepted => "accepted",
            Outcome::Different => "different",
            Outcome::New => "new",
            Outcome::CouldNotTell => "could not tell",
            Outcome::Skipped => "skipped",
        }
    }
}

/// One runtime on one GPU.
#[derive(Serialize)]
pub(super) struct Row {
    pub(super) setup: Setup,
    /// The runtime that the calls were recorded on, if they were replayed.
    pub(super) recorded_on: Option<String>,
    pub(super) outcome: Outcome,
    /// A line that says why, and perhaps a diff.
    pub(super) detail: String,
    pub(super) stderr: String,
    pub(super) seconds: f64,
}

/// All the runs of one test.
#[derive(Serialize)]
pub(super) struct Summary<'a> {
    name: &'a str,
    pub(super) verdict: Verdict,
    runs: Vec<Row>,
}

impl<'a> Summary<'a> {
    pub(super) fn new(name: &'a str) -> Summary<'a> {
        Summary { name, verdict: Verdict::CouldNotTell, runs: Vec::new() }
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.runs.iter().filter(|row| row.outcome == outcome).count()
    }

    pub(super) fn push(&mut self, row: Row) {
        self.runs.push(row);
        let has = |outcome| self.count(outcome) > 0;
        self.verdict = if has(Outcome::Different) || has(Outcome::New) {
            Verdict::Different
        } else if has(Outcome::CouldNotTell) || self.count(Outcome::Skipped) == self.runs.len() {
            Verdict::CouldNotTell
        } else {
            Verdict::Same
        };
    }

    /// A suite with the test's name, and a case for each runtime and GPU.
    pub(super) fn junit(&self) -> Result<String> {
        let mut suite = TestSuite::new(self.name);
        for row in &self.runs {
            let mut status = match row.outcome {
                Outcome::Same | Outcome::Accepted => TestCaseStatus::success(),
                Outcome::Different | Outcome::New => {
                    TestCaseStatus::non_success(NonSuccessKind::Failure)
                }
                Outcome::CouldNotTell => TestCaseStatus::non_success(NonSuccessKind::Error),
                Outcome::Skipped => TestCaseStatus::skipped(),
            };
            status.set_message(row.detail.lines().next().unwrap_or_default());
            status.set_description(&*row.detail);
            let mut case = TestCase::new(row.setup.to_string(), status);
            case.set_classname(self.name).set_time(Duration::from_secs_f64(row.seconds));
            if !row.stderr.is_empty() {
                case.set_system_err(&*row.stderr);
            }
            suite.add_test_case(case);
        }
        let mut report = Report::new("hiptape");
        report.add_test_suite(suite);
        Ok(report.to_string()?)
    }
}

impl Display for Row {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}", self.setup)?;
        self.recorded_on.iter().try_for_each(|it| write!(f, " (replayed from {it})"))?;
        writeln!(f, ": {}", self.outcome.words())?;
        let mut lines = self.detail.lines();
        lines.by_ref().take(MAX_LINES).try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
        match lines.count() {
            0 => {}
            more => writeln!(f, "  and {more} more lines, which --json and --review show")?,
        }
        if !self.stderr.is_empty() {
            writeln!(f, "  the program printed:")?;
        }
        self.stderr.lines().try_for_each(|line| writeln!(f, "    {}", printable(line)))
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let counts = Outcome::ALL.into_iter().filter(|&outcome| self.count(outcome) > 0);
        let counts: Vec<_> =
            counts.map(|it| format!("{} {}", self.count(it), it.words())).collect();
        writeln!(f, "{}: {}", self.name, counts.join(", "))?;
        if self.verdict == Verdict::Different {
            writeln!(
                f,
                "To keep what differs, use `hiptape test --review`, or run again with --accept."
            )?;
        }
        Ok(())
    }
}
