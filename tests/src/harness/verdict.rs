//! Holds what a case did against its declaration and its snapshots.

use hiptape_drift::{Absence, Held, Judgement, Results, Snapshot, text};

use super::driver::Observation;
use super::target::{Standing, Target};
use crate::case::Case;

const STALE_MANIFEST: &str = "the manifest is out of date: run this case outside CI and commit it";

/// What came of one case on one target.
#[derive(Default)]
pub(super) struct Verdict {
    /// Why it fails, whatever the snapshots say.
    pub(super) failures: Vec<String>,
    /// How it differs from the snapshot folder.
    pub(super) difference: Option<String>,
    /// What the run should say although the case passes.
    pub(super) notices: Vec<String>,
    /// Why it has no result.
    pub(super) absence: Option<Absence>,
    /// Whether a gap of ours hides a result that the folder has.
    pub(super) lost: bool,
    /// What the folder should hold, if anything.
    pub(super) result: Option<Result<Snapshot, Absence>>,
}

/// What a case is held to on a target.
pub(super) struct Expectation<'a> {
    pub(super) case: &'a Case,
    pub(super) target: &'a Target,
    /// The case's snapshots when the run began.
    pub(super) results: Results,
    /// Whether the manifest must already say what comes of the case.
    pub(super) checks_manifest: bool,
}

impl Expectation<'_> {
    /// What the folder has for the target itself.
    pub(super) fn known(&self) -> Option<Result<&Snapshot, &Absence>> {
        self.results.result(&self.target.setup)
    }

    pub(super) fn is_declared(&self) -> bool {
        self.target.standing == Standing::Declared
    }

    /// Whether the folder has a result that this run should give again. A target that may write has
    /// none until it has run once.
    fn used_to_run(&self) -> bool {
        let setups = match self.target.standing {
            Standing::ReadOnly => self.results.neighbours(&self.target.setup),
            _ => vec![self.target.setup.clone()],
        };
        !setups.is_empty() && setups.iter().all(|it| matches!(self.results.result(it), Some(Ok(_))))
    }

    /// Judges a case that has no result.
    pub(super) fn absent(&self, absence: Absence) -> Verdict {
        let mut verdict = Verdict::default();
        if self.used_to_run() && matches!(absence, Absence::Unsupported(_)) {
            verdict.lost = true;
        } else if self.used_to_run() && self.is_declared() {
            let setup = &self.target.setup;
            verdict.difference = Some(format!("it used to run on {setup}, and is now {absence}"));
        } else if self.checks_manifest && self.known() != Some(Err(&absence)) {
            verdict.failures.push(format!("{STALE_MANIFEST} ({absence})"));
        }
        // A lab machine with fewer GPUs takes nothing away from one that had more.
        let is_news = self.is_declared() || !self.used_to_run();
        let result = is_news.then(|| Err(absence.clone()));
        Verdict { result, absence: Some(absence), ..verdict }
    }

    /// Judges a case that ran.
    pub(super) fn observed(&self, observation: Observation) -> Verdict {
        let Observation { text, failures, stderr } = observation;
        let mut verdict = Verdict::default();
        match (self.target.reason(&self.case.traits.deviations), failures.is_empty()) {
            (None, true) | (Some(_), false) => {}
            (None, false) => {
                verdict.failures = failures;
                let printed = Some(stderr.trim()).filter(|printed| !printed.is_empty());
                verdict.failures.extend(printed.map(|printed| format!("it printed:\n{printed}")));
            }
            (Some(reason), true) => {
                let news = format!("it passes, though it is declared to deviate: {reason}");
                // Only the runs that the declaration was made from can show it to be wrong.
                if self.is_declared() { &mut verdict.failures } else { &mut verdict.notices }
                    .push(news);
            }
        }
        let lost = self.lost_sections(&text);
        let gap = lost.iter().find_map(|(_, line)| line.strip_prefix(text::UNSUPPORTED));
        if let Some(gap) = gap.filter(|_| verdict.failures.is_empty() && self.used_to_run()) {
            let absence = Some(Absence::Unsupported(gap.to_owned()));
            return Verdict { lost: true, absence, ..verdict };
        }
        if !self.is_declared() {
            let notice =
                |(label, line): &(&str, &str)| line.replacen('!', &format!("`{label}` is"), 1);
            verdict.notices.extend(lost.iter().map(notice));
        }
        self.compare(&text, &mut verdict);
        // What fails in a lab is what it has to bring back. Elsewhere it must be declared first.
        if verdict.failures.is_empty() || !self.is_declared() {
            verdict.result = Some(Ok(Snapshot { text, description: self.target.hardware.clone() }));
        }
        verdict
    }

    /// The sections that have lost their result, if that is all that differs from a snapshot.
    fn lost_sections<'t>(&self, text: &'t str) -> Vec<(&'t str, &'t str)> {
        let setups = self.results.neighbours(&self.target.setup);
        let held = setups.iter().filter_map(|setup| Some(self.results.held(setup)?.snapshot));
        let agreeing = held.filter(|held| text::agree(&held.text, text));
        agreeing.map(|held| text::lost(&held.text, text)).min_by_key(Vec::len).unwrap_or_default()
    }

    fn compare(&self, text: &str, verdict: &mut Verdict) {
        // On another device than the snapshots', a section may have a result that has none there.
        let judge = if self.is_declared() { Results::judge } else { Results::judge_known_sections };
        match judge(&self.results, &self.target.setup, text) {
            Judgement::Same { like } => {
                verdict.notices.extend(like.map(|setup| format!("it behaves like {setup}")));
                if self.checks_manifest && !matches!(self.known(), Some(Ok(_))) {
                    verdict.failures.push(STALE_MANIFEST.to_owned());
                }
            }
            Judgement::Differs(candidates) => {
                let Case { area, name, .. } = self.case;
                let diffs = candidates.iter().map(|Held { file, snapshot, .. }| {
                    let (key, diff) = (file.file_key(), text::diff(&snapshot.text, text));
                    format!("it differs (+) from {area}/{name}@{key}.snap (-):\n{diff}")
                });
                verdict.difference = Some(diffs.collect());
            }
            _ => {
                verdict.difference =
                    Some(format!("it has no snapshot yet:\n{}", text::diff("", text)));
            }
        }
    }
}
