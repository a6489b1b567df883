//! One case on one target, from its processes to its line in the run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hiptape_drift::{Absence, text};

use super::driver::Driver;
use super::ledger::{Ledger, Posting};
use super::options::{Options, in_ci, in_nextest, show_command};
use super::summary::State;
use super::target::Standing;
use super::verdict::{Expectation, Verdict};

pub(super) struct Trial<'a> {
    pub(super) expected: Expectation<'a>,
    pub(super) kernels: PathBuf,
    pub(super) options: &'a Options,
    pub(super) ledger: &'a Ledger,
}

impl Trial<'_> {
    /// Whether to list the test as ignored: its declaration or the manifest says that it has no
    /// result here, and nothing says otherwise.
    pub(super) fn is_expected_absent(&self) -> bool {
        let expected = &self.expected;
        match (expected.target.rules_out(expected.case), expected.known()) {
            _ if self.options.undefined.is_some() => false,
            (Some(_), Some(Ok(_))) => !expected.is_declared(),
            (Some(_), _) => true,
            (None, Some(known)) => {
                matches!(known, Err(Absence::Skipped(_) | Absence::Unsupported(_)))
            }
            // Until it has run on this GPU, the reference tells what the runtime lacks.
            (None, None) => {
                let reference = expected.results.result(expected.target.setup.column());
                matches!(reference, Some(Err(Absence::Skipped(_))))
            }
        }
    }

    /// Runs and judges the case. Gives its state and what else the run should say of it.
    pub(super) fn run(&self) -> Result<(State, Vec<String>)> {
        let Expectation { case, target, .. } = self.expected;
        let mut driver = Driver::new(target, case, &self.kernels)?;
        let mut verdict = match target.rules_out(case) {
            Some(absence) => self.expected.absent(absence),
            None => self.judge(&mut driver)?,
        };
        let writes = target.standing != Standing::ReadOnly && !in_ci();
        let result = verdict.result.take().filter(|_| writes);
        let (posted, accept) =
            (result.is_some(), self.options.accept && verdict.failures.is_empty());
        if let Some(result) = result {
            let (area, case, setup) = (case.area, case.name.clone(), target.setup.clone());
            self.ledger.post(Posting { area, case, setup, accept, result })?;
        }

        let accepted = posted && accept && verdict.difference.is_some();
        let mut report = verdict.failures;
        if let Some(difference) = verdict.difference.filter(|_| !accepted) {
            report.push(difference.trim_end().to_owned());
            report.extend(posted.then(|| "to accept this: cargo xtask review".to_owned()));
        }
        let state = match verdict.absence {
            _ if !report.is_empty() => {
                let folder = self.options.keep_tapes.as_ref().unwrap_or(&self.options.failed_tapes);
                for tape in self.keep(&driver, folder)? {
                    report.push(format!("to see its tape: {}", show_command(&tape)?));
                }
                return Ok((State::Failed(report.join("\n")), verdict.notices));
            }
            _ if accepted => State::Accepted,
            Some(absence) if verdict.lost => State::Lost(absence),
            Some(absence) if in_nextest() && !self.options.libtest.ignored => State::Lost(absence),
            Some(absence) => State::Absent(absence),
            None => State::Passed,
        };
        if let Some(folder) = &self.options.keep_tapes {
            self.keep(&driver, folder)?;
        }
        Ok((state, verdict.notices))
    }

    fn judge(&self, driver: &mut Driver) -> Result<Verdict> {
        let describe = |observed: &Result<_, Absence>| match observed {
            Ok(super::driver::Observation { text, .. }) => text.clone(),
            Err(absence) => absence.to_string(),
        };
        let mut first = driver.observe()?;
        for round in 2..=self.options.repeat.get() {
            let again =
                Driver::new(self.expected.target, self.expected.case, &self.kernels)?.observe()?;
            if describe(&again) != describe(&first) {
                let diff = text::diff(&describe(&first), &describe(&again));
                let failure = format!(
                    "it varies from run 1 (-) to run {round} (+); if the runtime is the cause, \
                     declare it undefined:\n{diff}"
                );
                return Ok(Verdict { failures: vec![failure], ..Verdict::default() });
            }
            // Not every failed assertion shows in the text.
            if let (Ok(first), Ok(again)) = (&mut first, again)
                && first.failures.is_empty()
            {
                first.failures = again.failures;
            }
        }
        Ok(match first {
            Ok(observation) => self.expected.observed(observation),
            Err(absence) => self.expected.absent(absence),
        })
    }

    /// Copies the case's tapes to `RUNTIME/AREA/CASE.tape`, `CASE.2.tape` and so on below a folder.
    fn keep(&self, driver: &Driver, root: &Path) -> Result<Vec<PathBuf>> {
        let folder = root.join(&self.expected.target.label).join(self.expected.case.area);
        let copy = |(index, tape): (usize, &PathBuf)| {
            let number = if index == 0 { String::new() } else { format!(".{}", index + 1) };
            let kept = folder.join(format!("{}{number}.tape", self.expected.case.name));
            let copied = fs::create_dir_all(&folder).and_then(|()| fs::copy(tape, &kept));
            copied.with_context(|| format!("cannot write {}", kept.display())).map(|_| kept)
        };
        driver.tapes().iter().enumerate().map(copy).collect()
    }
}
