//! Runs again what is declared to vary, to find the declarations that a release has outlived.

use std::collections::BTreeMap;

use anyhow::Result;
use hiptape_drift::Absence;

use super::driver::Driver;
use super::summary::State;
use super::trial::Trial;

/// How the line of a section that is declared to vary starts.
pub(crate) const UNDEFINED: &str = "! undefined: ";

/// The lines of each section, by its label.
fn sections(text: &str) -> BTreeMap<&str, &str> {
    text.split("\n## ").skip(1).filter_map(|section| section.split_once('\n')).collect()
}

impl Trial<'_> {
    /// The labels of the sections that are declared to vary here. An empty one is the whole case.
    pub(super) fn undefined_parts(&self) -> Vec<&str> {
        let expected = &self.expected;
        match (expected.target.rules_out(expected.case), expected.known()) {
            (Some(Absence::Undefined(_)), _) => vec![""],
            (None, Some(Ok(snapshot))) => (sections(&snapshot.text).into_iter())
                .filter_map(|(label, lines)| lines.starts_with(UNDEFINED).then_some(label))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Runs the case several times with its undefined parts, and says of each whether it varied.
    /// Steady is no failure: reading freed memory can give the same result for a long time.
    pub(super) fn rerun_undefined(&self, runs: u32) -> Result<(State, Vec<String>)> {
        let mut texts = Vec::new();
        for _ in 0..runs {
            let driver = Driver::new(self.expected.target, self.expected.case, &self.kernels)?;
            match driver.with_undefined().observe()? {
                Ok(observation) => texts.push(observation.text),
                Err(absence) => return Ok((State::Absent(absence), Vec::new())),
            }
        }
        let notice = |label: &str| {
            let part =
                |text| if label.is_empty() { Some(text) } else { sections(text).remove(label) };
            let subject = if label.is_empty() { "it".to_owned() } else { format!("`{label}`") };
            match texts.iter().all(|text| part(text) == part(&texts[0])) {
                true => format!("{subject} is declared undefined, but was the same in {runs} runs"),
                false => format!("{subject} still varies"),
            }
        };
        Ok((State::Passed, self.undefined_parts().into_iter().map(notice).collect()))
    }
}
