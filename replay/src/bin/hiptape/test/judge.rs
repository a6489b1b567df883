//! Holds what a program did against its snapshots, and files what differs.

use std::time::Instant;

use anyhow::Result;
use hiptape_drift::{Judgement, PROGRAMS_AREA, Setup, Snapshot, Store, StoredCase, text};
use hiptape_runtimes::Runtime;

use super::observe::{NoResult, Observation, Observer};
use super::summary::{Outcome, Row};

/// The snapshots of one test.
pub(super) struct Case<'a> {
    store: Store,
    name: &'a str,
    accept: bool,
    stored: StoredCase,
}

impl<'a> Case<'a> {
    pub(super) fn open(store: Store, name: &'a str, accept: bool) -> Result<Case<'a>> {
        let stored = store.cases(PROGRAMS_AREA)?.remove(name).unwrap_or_default();
        Ok(Case { store, name, accept, stored })
    }

    pub(super) fn judge(&mut self, observer: &mut Observer, runtime: &Runtime) -> Result<Row> {
        let started = Instant::now();
        let Observation { setup, recorded_on, result, stderr } =
            observer.observe(runtime, false)?;
        let (outcome, detail) = match result {
            Ok(snapshot) => self.hold(&setup, snapshot, || observer.observe(runtime, true))?,
            Err(why) => without_result(why),
        };
        let seconds = started.elapsed().as_secs_f64();
        let stderr = if outcome == Outcome::Same { String::new() } else { stderr };
        let recorded_on = recorded_on.map(|runtime| runtime.to_string());
        Ok(Row { setup, recorded_on, outcome, detail, stderr, seconds })
    }

    fn hold(
        &mut self,
        setup: &Setup,
        snapshot: Snapshot,
        again: impl FnOnce() -> Result<Observation>,
    ) -> Result<(Outcome, String)> {
        let (outcome, detail) = match self.stored.accepted.judge(setup, &snapshot.text) {
            Judgement::Same { like } => {
                // A run that passes writes nothing, unless it is asked to or withdraws a proposal.
                if self.accept || self.stored.is_pending() {
                    self.post(setup, snapshot)?;
                }
                return Ok((
                    Outcome::Same,
                    like.map(|it| format!("as on {it}")).unwrap_or_default(),
                ));
            }
            Judgement::Differs(held) => {
                let diffs = held.iter().map(|held| {
                    let path = self.store.snapshot_path(PROGRAMS_AREA, self.name, &held.file);
                    let diff = text::diff(&held.snapshot.text, &snapshot.text);
                    format!("it differs (+) from {} (-)\n{diff}", path.display())
                });
                (Outcome::Different, diffs.collect())
            }
            _ => (
                Outcome::New,
                format!("it has no snapshot yet\n{}", text::diff("", &snapshot.text)),
            ),
        };
        // Only what repeats is blamed on a runtime, or kept.
        match again()?.result {
            Ok(second) if second.text == snapshot.text => {}
            Ok(second) => {
                let why = "it varies from run to run; --ignore and --ignore-data leave parts out";
                let diff = text::diff(&snapshot.text, &second.text);
                return Ok((Outcome::CouldNotTell, format!("{why}\n{diff}")));
            }
            Err(why) => return Ok(without_result(why)),
        }
        self.post(setup, snapshot)?;
        Ok(match (self.accept, outcome) {
            (true, Outcome::New) => {
                let path = self.store.snapshot_path(PROGRAMS_AREA, self.name, setup);
                (Outcome::Accepted, format!("its first snapshot is {}", path.display()))
            }
            (true, _) => (Outcome::Accepted, detail),
            (false, _) => (outcome, detail),
        })
    }

    fn post(&mut self, setup: &Setup, snapshot: Snapshot) -> Result<()> {
        let posted = self.store.edit_cases(PROGRAMS_AREA, |cases| {
            let case = cases.entry(self.name.to_owned()).or_default();
            case.post(setup, Ok(snapshot), self.accept);
            self.stored = case.clone();
        });
        // A checkout that cannot be written to still gets its verdict.
        match posted {
            Err(error) if !self.accept => eprintln!("hiptape: {error:#}"),
            posted => posted?,
        }
        Ok(())
    }
}

fn without_result(why: NoResult) -> (Outcome, String) {
    match why {
        NoResult::Skipped(why) => (Outcome::Skipped, why),
        NoResult::Unknown(why) => (Outcome::CouldNotTell, why),
    }
}
