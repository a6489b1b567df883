//! A case's reviewed results, those that wait for a review, and how the change reads.

use std::fmt::Write;

use crate::results::Results;
use crate::setup::Setup;
use crate::snapshot::{Absence, Snapshot};
use crate::text;

/// One case in a snapshot folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredCase {
    /// What has been reviewed.
    pub accepted: Results,
    /// What accepting its pending files would leave.
    pub proposed: Results,
}

impl StoredCase {
    /// Whether something waits for review.
    pub fn is_pending(&self) -> bool {
        self.proposed != self.accepted && self.proposed != self.accepted.minimal()
    }

    /// Makes the proposal the reviewed state.
    pub fn accept(&mut self) {
        self.accepted = self.proposed.clone();
    }

    /// Drops the proposal.
    pub fn reject(&mut self) {
        self.proposed = self.accepted.minimal();
    }

    /// Files the result of a run.
    ///
    /// It waits for a review if it changes a snapshot or takes a result away, unless it is to be
    /// accepted. A gap of ours that hides a result waits even then.
    pub fn post(&mut self, setup: &Setup, result: Result<Snapshot, Absence>, accept: bool) {
        let is_harmless = match &result {
            Ok(new) => self.accepted.held(setup).is_some_and(|it| it.snapshot.text == new.text),
            Err(_) => !matches!(self.accepted.result(setup), Some(Ok(_))),
        };
        let is_gap = matches!(result, Err(Absence::Unsupported(_)));
        let has = |results: &Results| match (&result, results.status(setup), results.result(setup))
        {
            (Ok(new), Some(_), Some(Ok(old))) => new.text == old.text,
            (Err(new), _, Some(Err(old))) => new == old,
            _ => false,
        };
        if (is_harmless || accept && !is_gap) && !has(&self.accepted) {
            self.accepted.record(setup, result.clone());
        }
        if !has(&self.proposed) {
            self.proposed.record(setup, result);
        }
    }

    /// What accepting would change, setup by setup. A snapshot is shown against the one that it
    /// replaces or, for a setup that had none, against the one that it follows.
    pub fn describe(&self) -> String {
        let StoredCase { accepted, proposed } = self;
        let mut steps: Vec<(Vec<String>, String)> = Vec::new();
        for setup in &accepted.setups() | &proposed.setups() {
            let (old, new) = (accepted.result(setup), proposed.result(setup));
            let news = match (old, new) {
                (Some(Ok(old)), Some(Ok(new))) if old.text == new.text => continue,
                (Some(Ok(old)), Some(Ok(new))) => text::diff(&old.text, &new.text),
                (_, Some(Ok(new))) => {
                    let before = proposed.within(|other| other < setup).held(setup);
                    text::diff(before.as_ref().map_or("", |held| &held.snapshot.text), &new.text)
                }
                (_, Some(Err(absence))) if old != new => format!("{absence}\n"),
                (Some(Ok(old)), None) => {
                    let held = proposed.held(setup);
                    text::diff(&old.text, held.as_ref().map_or("", |held| &held.snapshot.text))
                }
                _ => continue,
            };
            match steps.last_mut() {
                Some((setups, last)) if news == *last => setups.push(setup.to_string()),
                _ => steps.push((vec![setup.to_string()], news)),
            }
        }
        steps.iter().fold(String::new(), |mut out, (setups, news)| {
            let news = if news.is_empty() { "as on the version before\n" } else { news };
            let _ = write!(out, "--- on {}\n{news}", setups.join(", "));
            out
        })
    }
}
