//! Where two replays of one tape disagree, before any repeat has shown whether by chance.

use std::collections::BTreeSet;

use crate::finding::{Contrast, Finding, FindingKind};
use crate::footprint::{Place, Readings};
use crate::replayer::Report;

/// What came of one call in one replay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Outcome<'a> {
    AsRecorded,
    Differs { kind: FindingKind, field: &'a str, value: &'a str, outputs: &'a str },
}

impl Report {
    pub(super) fn finding(&self, call: u64) -> Option<&Finding> {
        let found = self.findings.binary_search_by_key(&call, |finding| finding.call);
        let undecided = self.undecided.as_ref().filter(|finding| finding.call == call);
        found.ok().map(|index| &self.findings[index]).or(undecided)
    }

    /// `None` if the replay does not say.
    pub(crate) fn outcome(&self, call: u64) -> Option<Outcome<'_>> {
        let is_known = call < self.horizon && !self.passed_over.contains(&call);
        is_known.then(|| match self.finding(call) {
            None => Outcome::AsRecorded,
            // Which signal a corrupted process dies of is chance.
            Some(Finding { kind: kind @ FindingKind::Crash, .. }) => {
                Outcome::Differs { kind: *kind, field: "", value: "", outputs: "" }
            }
            Some(it) => Outcome::Differs {
                kind: it.kind,
                field: &it.field,
                value: &it.replayed,
                outputs: &it.outputs,
            },
        })
    }

    /// How the process ended after its last call, if the replay got there.
    pub(crate) fn ending(&self) -> Option<&str> {
        self.readings.get(&(self.calls, Readings::ENDING.to_owned())).map(|it| it.essence())
    }

    pub(crate) fn exited_normally(&self) -> bool {
        self.ending() == Some(Readings::NORMAL_EXIT)
    }

    /// Whether the replay says what came of a call, or of the end of the process.
    pub(crate) fn covers(&self, call: u64) -> bool {
        if call == self.calls { self.ending().is_some() } else { self.outcome(call).is_some() }
    }

    /// What this replay has where two others disagreed, in a form to compare.
    pub(crate) fn observe(&self, dispute: &Contrast) -> Option<String> {
        if dispute.kind.is_footprint() || dispute.kind == FindingKind::Exit {
            let place: Place = (dispute.call, dispute.field.clone());
            self.readings.get(&place).map(|it| it.essence().to_owned())
        } else {
            self.outcome(dispute.call).map(|outcome| format!("{outcome:?}"))
        }
    }
}

/// The calls that both replays made, with different outcomes.
pub(crate) fn call_disputes([first, second]: [&Report; 2]) -> impl Iterator<Item = Contrast> {
    let findings =
        [first, second].into_iter().flat_map(|it| it.findings.iter().chain(&it.undecided));
    let calls: BTreeSet<_> = findings.map(|finding| finding.call).collect();
    let differs =
        |&call: &u64| first.outcome(call).zip(second.outcome(call)).is_some_and(|(a, b)| a != b);
    calls
        .into_iter()
        .filter(differs)
        .filter_map(|call| contrast(first.finding(call), second.finding(call)))
}

fn contrast(before: Option<&Finding>, after: Option<&Finding>) -> Option<Contrast> {
    let lead = after.or(before)?;
    let value = |side: Option<&Finding>| match side {
        None => lead.recorded.clone(),
        Some(side) if side.field == lead.field => side.replayed.clone(),
        Some(side) => format!("{}: {}", side.field, side.replayed),
    };
    let (field, values) = match before.zip(after) {
        // Both leave the tape in the same way, and each other in a later output.
        Some((a, b)) if (a.kind, &a.field, &a.replayed) == (b.kind, &b.field, &b.replayed) => {
            ("outputs", [a, b].map(|it| it.outputs.clone()))
        }
        _ => (&*lead.field, [before, after].map(value)),
    };
    Some(Contrast {
        line: after.iter().chain(&before).find_map(|it| it.context.first().cloned()),
        context: lead.destroyed.iter().chain(lead.context.iter().skip(1)).cloned().collect(),
        ..Contrast::new(lead.kind, lead.call, &lead.function, field, values)
    })
}

/// The readings that both replays have, with different values. On two devices only the ending counts.
pub(crate) fn reading_disputes([first, second]: [&Report; 2]) -> impl Iterator<Item = Contrast> {
    let disputes = first.readings.disagreements(&second.readings).map(|((call, field), both)| {
        Contrast::new(
            both[0].kind,
            *call,
            &both[0].function,
            field,
            both.map(|it| it.value.clone()),
        )
    });
    disputes.filter(|it| first.device == second.device || it.kind == FindingKind::Exit)
}

/// Whether both replays made a call with the same result, so that its footprints can be compared.
pub(crate) fn is_alike(reports: [&Report; 2], call: u64) -> bool {
    let results = reports.map(|report| {
        report.outcome(call).map(|outcome| match report.finding(call) {
            Some(finding) if finding.kind == FindingKind::Value && finding.field != "result" => {
                Outcome::AsRecorded
            }
            _ => outcome,
        })
    });
    results[0].is_some() && results[0] == results[1]
}
