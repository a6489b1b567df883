//! One case on one target, from its processes to its line in the run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hiptape_drift::{Absence, Timeline, text};

use super::driver::Driver;
use super::ledger::{Ledger, Posting};
use super::options::{Options, in_ci, in_nextest, show_command};
use super::summary::State;
use super::target::Target;
use super::verdict::{self, Verdict};
use crate::case::Case;

pub(super) struct Trial<'a> {
    pub(super) case: &'a Case,
    pub(super) target: &'a Target,
    /// The case's snapshots when the run began.
    pub(super) timeline: Timeline,
    pub(super) kernels: PathBuf,
    pub(super) options: &'a Options,
    pub(super) ledger: &'a Ledger,
}

impl Trial<'_> {
    /// Whether to list the test as ignored: its declaration or the manifest says that it has no
    /// result here, and nothing says otherwise.
    pub(super) fn is_expected_absent(&self) -> bool {
        let target = self.target;
        let known = self.timeline.result(target.column);
        match (target.rules_out(self.case), known) {
            (Some(_), Some(Ok(_))) => target.base().is_none(),
            (Some(_), _) => true,
            (None, Some(Err(Absence::Skipped(_)))) => true,
            (None, Some(Err(Absence::Unsupported(_)))) => target.held_to[0].architecture.is_none(),
            (None, _) => false,
        }
    }

    /// Runs and judges the case. Gives its state and what else the run should say of it.
    pub(super) fn run(&self) -> Result<(State, Vec<String>)> {
        let mut driver = Driver::new(self.target, self.case, &self.kernels)?;
        let mut verdict = match self.target.rules_out(self.case) {
            Some(absence) => verdict::absent(self.target, &self.timeline, absence),
            None => self.judge(&mut driver)?,
        };
        let writes = self.target.writes.clone().filter(|_| !in_ci());
        // On an AMD GPU only a difference, or the end of one, has anything to write.
        let news = self.target.base().is_some() || verdict.absence.is_none();
        let posting = writes.zip(verdict.result.take()).filter(|_| news);
        let posted = posting.is_some();
        if let Some((key, result)) = posting {
            let (area, case) = (self.case.area, self.case.name.clone());
            self.ledger.post(Posting { area, case, key, result })?;
        }

        let accepted = posted && self.options.accept && verdict.difference.is_some();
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
            let again = Driver::new(self.target, self.case, &self.kernels)?.observe()?;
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
            Ok(observation) => {
                verdict::observed(self.target, self.case, &self.timeline, observation)
            }
            Err(absence) => verdict::absent(self.target, &self.timeline, absence),
        })
    }

    /// Copies the case's tapes to `RUNTIME/AREA/CASE.tape`, `CASE.2.tape` and so on below a folder.
    fn keep(&self, driver: &Driver, root: &Path) -> Result<Vec<PathBuf>> {
        let folder = root.join(&self.target.label).join(self.case.area);
        let copy = |(index, tape): (usize, &PathBuf)| {
            let number = if index == 0 { String::new() } else { format!(".{}", index + 1) };
            let kept = folder.join(format!("{}{number}.tape", self.case.name));
            let copied = fs::create_dir_all(&folder).and_then(|()| fs::copy(tape, &kept));
            copied.with_context(|| format!("cannot write {}", kept.display())).map(|_| kept)
        };
        driver.tapes().iter().enumerate().map(copy).collect()
    }
}
