//! Sums up the replays of a bisection, and the contrasts between them.

use std::collections::BTreeSet;

use hiptape_trace::diff::Verdict;

use super::result::{Bisection, Change};
use crate::accept::{self, Acceptance};
use crate::contrast::{Behaviour, Contrasts};
use crate::control::limit_behind;
use crate::finding::{Contrast, Finding, FindingKind, Unchecked, count};
use crate::replayer::{Replayer, Report};

/// A report without the findings that the user has accepted.
pub(super) fn accepted(replayer: &Replayer, report: &Report) -> Report {
    let mut report = report.clone();
    report.accept(&replayer.options.accept);
    report
}

pub(super) fn of<'a>(
    replayer: &Replayer,
    behaviours: impl Iterator<Item = &'a Behaviour> + Clone,
    contrasts: Vec<([&Behaviour; 2], Contrasts)>,
) -> Bisection {
    let replays: Vec<_> = behaviours.clone().map(|it| accepted(replayer, &it.report)).collect();
    let mut bisection = Bisection {
        verdict: Verdict::CouldNotTell,
        changes: Vec::new(),
        accepted: Vec::new(),
        notices: Vec::new(),
        passed_over: Vec::new(),
        unchecked: replays.iter().flat_map(|it| it.unchecked.clone()).collect(),
        notes: replays.iter().flat_map(|it| it.notes.clone()).collect(),
        replays,
    };
    if contrasts.is_empty() && bisection.replays.iter().any(|it| it.horizon > 0) {
        let what = "leaks, waits and the device's answers, which take a second runtime";
        bisection.unchecked.push(Unchecked::new(what));
    }
    let acceptances = &replayer.options.accept;
    let mut unsteady = BTreeSet::new();
    for (sides, mut found) in contrasts {
        let is_accepted = |it: &Contrast| acceptances.iter().any(|one| one.covers_contrast(it));
        let (accepted, differences): (Vec<_>, _) =
            found.differences.into_iter().partition(is_accepted);
        if differences.iter().chain(&accepted).any(|it| it.kind == FindingKind::Exit) {
            bisection.unchecked.retain(|it| !it.what.starts_with(Unchecked::CRASH_ON_TAPE));
        }
        let lists = [&mut bisection.changes, &mut bisection.accepted, &mut bisection.notices];
        for (list, differences) in lists.into_iter().zip([differences, accepted, found.notices]) {
            let [from, to] = sides.map(|it| it.report.runtime.clone());
            list.extend((!differences.is_empty()).then_some(Change {
                from,
                to,
                differences,
                layers: None,
            }));
        }
        unsteady.append(&mut found.unsteady);
        bisection.unchecked.append(&mut found.unchecked);
    }
    let own = behaviours.into_iter().find(|it| replayer.is_from(&it.target.runtime));
    bisection.judge(own.map(|it| &*it.report), &unsteady);
    bisection.tidy(acceptances, &unsteady);
    bisection
}

impl Bisection {
    /// With no change between the runtimes, they may still all leave the tape. That is a difference,
    /// unless chance or a limit of hiptape's may explain it.
    fn judge(&mut self, own: Option<&Report>, unsteady: &BTreeSet<u64>) {
        let on_own: BTreeSet<_> =
            own.iter().flat_map(|it| &it.findings).map(|it| it.call).collect();
        let is_excused = |it: &&Finding| {
            let has_limit = it.is_data() || it.destroyed.is_some() || it.kind == FindingKind::Exit;
            unsteady.contains(&it.call) || (has_limit && on_own.contains(&it.call))
        };
        let findings = || self.replays.iter().flat_map(|it| &it.findings).filter(|it| it.certain);
        self.unchecked
            .extend(findings().filter(is_excused).map(|it| Unchecked::new(limit_behind(it))));
        let destroyed = findings().find_map(|it| Some((it, it.destroyed.as_ref()?)));
        self.notes
            .extend(destroyed.map(|(it, why)| format!("call {}, {}: {why}", it.call, it.function)));
        let is_whole = !self.replays.is_empty()
            && self.replays.iter().all(|it| it.verdict == Verdict::Same)
            && self.unchecked.iter().all(|it| !it.may_hide);
        self.verdict = match () {
            () if !self.changes.is_empty() || !findings().all(|it| is_excused(&it)) => {
                Verdict::Different
            }
            () if is_whole => Verdict::Same,
            () => Verdict::CouldNotTell,
        };
    }

    /// Adds the last notes, and says each thing once.
    fn tidy(&mut self, acceptances: &[Acceptance], unsteady: &BTreeSet<u64>) {
        if let Some(first) = unsteady.first() {
            let calls = count(unsteady.len() as u64, "call");
            self.notes
                .push(format!("left out as varying from run to run: {calls}, from call {first}"));
        }
        let is_used = |one: &Acceptance| {
            self.accepted.iter().flat_map(|it| &it.differences).any(|it| one.covers_contrast(it))
                || self.replays.iter().flat_map(|it| &it.accepted).any(|it| one.covers_finding(it))
        };
        let unused = accept::unused(acceptances, is_used);
        self.notes.extend(unused);
        self.notes.sort();
        self.notes.dedup();
        let mut seen = BTreeSet::new();
        self.unchecked.retain(|it| seen.insert(it.what.clone()));
    }
}
