//! Holds what a case did against its declaration and its snapshots.

use hiptape_drift::{Absence, Key, Snapshot, Timeline, text};

use super::driver::Observation;
use super::options::in_ci;
use super::target::Target;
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
    /// What the folder should hold, unless the case failed.
    pub(super) result: Option<Result<Snapshot, Absence>>,
}

/// Judges a case that has no result.
pub(super) fn absent(target: &Target, timeline: &Timeline, absence: Absence) -> Verdict {
    let mut verdict = Verdict::default();
    let known = |key: &Key| timeline.result(key.column);
    let used_to_run = target.held_to.iter().all(|key| matches!(known(key), Some(Ok(_))));
    if used_to_run && matches!(absence, Absence::Unsupported(_)) {
        verdict.lost = true;
    } else if let Some(column) = target.base() {
        if used_to_run {
            verdict.difference = Some(format!("it used to run on {column}, and is now {absence}"));
        } else if in_ci() && timeline.result(column) != Some(Err(&absence)) {
            verdict.failures.push(format!("{STALE_MANIFEST} ({absence})"));
        }
    }
    Verdict { result: Some(Err(absence.clone())), absence: Some(absence), ..verdict }
}

/// Judges a case that ran.
pub(super) fn observed(
    target: &Target,
    case: &Case,
    timeline: &Timeline,
    observation: Observation,
) -> Verdict {
    let mut verdict = Verdict::default();
    match (target.reason(&case.traits.deviations), observation.failures.is_empty()) {
        (None, true) | (Some(_), false) => {}
        (None, false) => {
            verdict.failures = observation.failures;
            let printed = observation.stderr.trim();
            verdict
                .failures
                .extend((!printed.is_empty()).then(|| format!("it printed:\n{printed}")));
        }
        (Some(reason), true) => {
            let news = format!("it passes, though it is declared to deviate: {reason}");
            // Only the runs that the declaration was made from can show it to be wrong.
            if target.base().is_some() { &mut verdict.failures } else { &mut verdict.notices }
                .push(news);
        }
    }
    let lost = lost_sections(target, timeline, &observation.text);
    let gap = lost.iter().find_map(|(_, line)| line.strip_prefix(text::UNSUPPORTED));
    if let Some(gap) = gap.filter(|_| verdict.failures.is_empty()) {
        return Verdict {
            lost: true,
            absence: Some(Absence::Unsupported(gap.to_owned())),
            ..verdict
        };
    }
    if target.base().is_none() {
        let notice = |(label, line): &(&str, &str)| line.replacen('!', &format!("`{label}` is"), 1);
        verdict.notices.extend(lost.iter().map(notice));
    }
    compare(target, case, timeline, &observation.text, &mut verdict);
    if verdict.failures.is_empty() {
        let description = target.hardware.clone();
        verdict.result = Some(Ok(Snapshot { text: observation.text, description }));
    }
    verdict
}

/// The sections that have lost their result, if that is all that differs from a snapshot.
fn lost_sections<'a>(
    target: &Target,
    timeline: &Timeline,
    text: &'a str,
) -> Vec<(&'a str, &'a str)> {
    let held = target.held_to.iter().filter_map(|key| Some(&timeline.held(key)?.1.text));
    let agreeing = held.filter(|held| text::agree(held, text));
    agreeing.map(|held| text::lost(held, text)).min_by_key(Vec::len).unwrap_or_default()
}

fn compare(target: &Target, case: &Case, timeline: &Timeline, text: &str, verdict: &mut Verdict) {
    // Elsewhere than on the base's own device, a section may be supported that is not there.
    let same = |held: &str| held == text || target.base().is_none() && text::agree(held, text);
    let candidates: Vec<_> =
        target.held_to.iter().filter_map(|key| Some((key.column, timeline.held(key)?))).collect();
    let matching: Vec<_> = candidates.iter().filter(|(_, (_, held))| same(&held.text)).collect();

    if let [(column, _)] = matching[..] {
        if candidates.len() > 1 {
            verdict.notices.push(format!("it behaves like {column}"));
        }
        if in_ci() && target.base().is_some() && !matches!(timeline.result(*column), Some(Ok(_))) {
            verdict.failures.push(STALE_MANIFEST.to_owned());
        }
    } else if candidates.is_empty() {
        verdict.difference = Some(format!("it has no snapshot yet:\n{}", text::diff("", text)));
    } else if matching.is_empty() {
        let mut files: Vec<_> = candidates.into_iter().map(|(_, file)| file).collect();
        files.dedup();
        let diffs = files.into_iter().map(|(key, held)| {
            let diff = text::diff(&held.text, text);
            format!("it differs (+) from {}/{}@{key}.snap (-):\n{diff}", case.area, case.name)
        });
        verdict.difference = Some(diffs.collect());
    }
}
