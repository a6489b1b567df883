//! How two runtimes differ on one tape. A difference counts only once it has repeated.

mod behaviour;
mod outcome;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;

pub(crate) use self::behaviour::{Behaviour, Experiment};
pub(crate) use self::outcome::{Outcome, call_disputes, is_alike, reading_disputes};
use crate::finding::{Contrast, FindingKind, READ_BACK, Unchecked};
use crate::footprint::{costs, leaks};
use crate::parallel;
use crate::replayer::{Progress, Replayer, Report, explain};

/// How many replays on each side must agree on a read-back. If the order of a kernel's work-groups
/// decides between two answers, each side keeps to its own in one case of 32,000 at the most.
const DATA_REPLAYS: usize = 8;
/// The same for a hang, which costs a whole timeout.
const HANG_REPLAYS: usize = 2;
/// The same for anything else.
const REPLAYS: usize = 3;
/// The most leaks that are followed up, each with a replay on both sides.
const MAX_LEAKS: usize = 4;

/// How two runtimes differ.
#[derive(Default)]
pub(crate) struct Contrasts {
    /// In the order of the tape.
    pub(crate) differences: Vec<Contrast>,
    pub(crate) notices: Vec<Contrast>,
    /// The calls that went differently from run to run.
    pub(crate) unsteady: BTreeSet<u64>,
    pub(crate) unchecked: Vec<Unchecked>,
}

/// Compares two runtimes at the calls that `counts` accepts, with what further replays that takes.
pub(crate) fn between(
    replayer: &Replayer,
    sides: [&Behaviour; 2],
    counts: &dyn Fn(u64) -> bool,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Contrasts> {
    let mut pair = Pair { replayer, sides, counts, progress, found: Contrasts::default() };
    pair.compare_calls()?;
    if sides.iter().all(|it| it.target.device.is_simulated()) {
        pair.compare_waits()?;
        pair.compare_counters()?;
    } else {
        let what =
            "leaks, waits, pool counters and costs, which take the simulated GPU (`--device sim`)";
        pair.found.unchecked.push(Unchecked::new(what));
    }
    let mut found = pair.found;
    if replayer.options.strict {
        found.differences.append(&mut found.notices);
    }
    found.differences.sort_by_key(|it| it.call);
    found.notices.sort_by_key(|it| it.kind);
    explain::contrasts(&replayer.tape, &mut found.differences);
    Ok(found)
}

/// What two replays with the driver's counters seem to leak.
pub(crate) fn leak_suspects(
    replayer: &Replayer,
    reports: [&Report; 2],
    counts: &dyn Fn(u64) -> bool,
) -> Vec<Contrast> {
    let [Some(first), Some(second)] = reports.map(|it| it.measurements.as_ref()) else {
        return Vec::new();
    };
    let counts = |call| counts(call) && is_alike(reports, call);
    leaks::suspects(&replayer.tape, [&first.steps, &second.steps], &counts)
}

/// Whether two suspects are the same leak, whatever their amounts.
pub(crate) fn is_same_leak(a: &Contrast, b: &Contrast) -> bool {
    let side = |it: &Contrast| it.leak.as_ref().map(|leak| leak.side);
    (&a.function, &a.field, side(a)) == (&b.function, &b.field, side(b))
}

struct Pair<'a> {
    replayer: &'a Replayer,
    sides: [&'a Behaviour; 2],
    counts: &'a dyn Fn(u64) -> bool,
    progress: &'a dyn Fn(Progress<'_>),
    found: Contrasts,
}

impl<'a> Pair<'a> {
    fn reports(&self) -> [&'a Report; 2] {
        self.sides.map(|side| &*side.report)
    }

    /// The replay with this number on each side.
    fn replay(&self, experiments: [Experiment; 2], number: usize) -> Result<[Arc<Report>; 2]> {
        let (sides, jobs) = (self.sides, self.replayer.jobs(&self.sides[0].target));
        let job = |side: usize, progress: &dyn Fn(Progress<'_>)| {
            sides[side].replay(experiments[side], number, progress)
        };
        let reports = parallel::run(2, jobs, &job, self.progress, &|_| {})?;
        Ok([0, 1].map(|side| Arc::clone(&reports[side])))
    }

    /// Results, outputs, read-backs, the device's answers and the end of the process.
    fn compare_calls(&mut self) -> Result<()> {
        let reports = self.reports();
        let disputes = call_disputes(reports).chain(reading_disputes(reports));
        let (notices, disputes): (Vec<_>, Vec<_>) = (disputes.filter(|it| (self.counts)(it.call)))
            .partition(|it| it.kind.is_notice() && !self.replayer.options.strict);
        self.found.notices.extend(notices);
        // A death may come late, and another thread may bring a read-back later than on the tape.
        let can_stop = self.replayer.survey.threads.len() == 1
            && disputes.iter().all(|it| !it.kind.is_fatal() && it.kind != FindingKind::Exit);
        let last = disputes.iter().map(|it| it.call).max().filter(|_| can_stop);
        self.repeat(disputes, reports, [Experiment::Plain(last); 2])
    }

    /// Waits, queries and pool counters, with the work held.
    fn compare_waits(&mut self) -> Result<()> {
        if self.replayer.has_peers() {
            let what = "waits and pool counters, since another process may need the work to run";
            self.found.unchecked.push(Unchecked::new(what));
        }
        let [Some(first), Some(second)] = self.sides.map(Behaviour::held) else { return Ok(()) };
        let held = self.replay([first, second], 0)?;
        let held = [&*held[0], &*held[1]];
        let has_ended = [(held[0], first), (held[1], second)].map(|(report, experiment)| {
            report.measurements.is_some()
                && matches!(experiment, Experiment::Held(last) if last < report.horizon)
        });
        if let Some(side) = has_ended.iter().position(|has_ended| !has_ended) {
            let what = format!(
                "waits, since the replay on {} did not go through with the work held",
                held[side].runtime
            );
            // If the other did, that may be just what has changed.
            self.found
                .unchecked
                .push(Unchecked { may_hide: has_ended[1 - side], ..Unchecked::new(what) });
        }
        let watched = held.iter().flat_map(|it| &it.measurements).flat_map(|it| &it.held);
        let unseen: BTreeSet<_> =
            watched.filter(|it| it.has_waited.is_none()).map(|it| it.call).collect();
        self.found.unchecked.extend(unseen.first().map(|&call| Unchecked {
            call: Some(call),
            times: Some(unseen.len() as u64),
            ..Unchecked::new("waits of calls that kept the processor busy for seconds")
        }));
        if self.replayer.hold_plan().is_partial {
            self.found
                .unchecked
                .push(Unchecked::new("the waits of calls after the first 2,000 that were tested"));
        }
        let counts = |it: &Contrast| (self.counts)(it.call) && is_alike(self.reports(), it.call);
        let mut disputes: Vec<_> = reading_disputes(held).filter(counts).collect();
        // Of a call that now waits, it is no news that it then finds the work done.
        disputes.sort_by_key(|it| (it.call, it.kind));
        disputes.dedup_by_key(|it| it.call);
        self.repeat(disputes, held, [first, second])
    }

    /// Keeps the disputes in which one side always has the same value, and the other never has it.
    fn repeat(
        &mut self,
        disputes: Vec<Contrast>,
        first: [&Report; 2],
        experiments: [Experiment; 2],
    ) -> Result<()> {
        let observed =
            |it: Contrast| (first.map(|report| HashSet::from([report.observe(&it)])), it);
        let mut open: Vec<_> = disputes.into_iter().map(observed).collect();
        for number in 1.. {
            if open.iter().all(|(_, dispute)| replays_for(dispute) <= number) {
                break;
            }
            let reports = self.replay(experiments, number)?;
            open.retain_mut(|([before, after], dispute)| {
                before.insert(reports[0].observe(dispute));
                after.insert(reports[1].observe(dispute));
                let is_steady = before.is_disjoint(after)
                    && before.len().min(after.len()) == 1
                    && !before.contains(&None)
                    && !after.contains(&None);
                self.found.unsteady.extend((!is_steady).then_some(dispute.call));
                is_steady
            });
        }
        self.found.differences.extend(open.into_iter().map(|(_, dispute)| dispute));
        Ok(())
    }

    /// Leaks, and the notices of memory and costs.
    fn compare_counters(&mut self) -> Result<()> {
        let reports = self.reports();
        if reports.iter().any(|it| it.measurements.is_none()) {
            let what = "leaks and costs, since a replay died or hung before its last call";
            self.found.unchecked.push(Unchecked::new(what));
            return Ok(());
        }
        let mut suspects = leak_suspects(self.replayer, reports, self.counts);
        if suspects.len() > MAX_LEAKS {
            suspects.truncate(MAX_LEAKS);
            self.found.unchecked.push(Unchecked::hiding("suspected leaks beyond the first four"));
        }
        for suspect in suspects {
            let last = suspect.leak.as_ref().map_or(suspect.call, |leak| leak.evident_at);
            let again = self.replay([Experiment::Reclaim(last); 2], 0)?;
            if again.iter().any(|it| it.measurements.is_none() || it.horizon <= last) {
                let what = format!("whether what {} keeps is a leak or a cache", suspect.function);
                self.found.unchecked.push(Unchecked::hiding(what));
                continue;
            }
            let still = leak_suspects(self.replayer, [&again[0], &again[1]], self.counts);
            if still.iter().any(|it| is_same_leak(it, &suspect)) {
                self.found.differences.push(suspect);
            }
        }
        let mut notices = self.counted_notices(reports);
        if self.replayer.options.strict && !notices.is_empty() {
            let again = self.replay([Experiment::Plain(None); 2], 1)?;
            let again = self.counted_notices([&again[0], &again[1]]);
            notices.retain(|it| again.contains(it));
        }
        self.found.notices.extend(notices);
        Ok(())
    }

    fn counted_notices(&self, reports: [&Report; 2]) -> Vec<Contrast> {
        let [Some(first), Some(second)] = reports.map(|it| it.measurements.as_ref()) else {
            return Vec::new();
        };
        let (calls, differences) = (reports[0].calls, &self.found.differences);
        let went_alike = |it: &&Report| it.horizon == calls && !it.was_cut_short;
        // A leak, or a call with another result, explains it better.
        let is_news = |it: &Contrast| {
            !differences.iter().any(|other| other.field == it.field || other.field == "result")
        };
        let memory = leaks::held_at_the_end([&first.steps, &second.steps], calls)
            .filter(|it| reports.iter().all(went_alike) && (self.counts)(calls - 1) && is_news(it));
        let counts = |call| (self.counts)(call) && is_alike(reports, call);
        memory.chain(costs::notices([&first.costs, &second.costs], &counts)).collect()
    }
}

fn replays_for(dispute: &Contrast) -> usize {
    match dispute.kind {
        FindingKind::Hang => HANG_REPLAYS,
        FindingKind::Value if dispute.field == READ_BACK => DATA_REPLAYS,
        _ => REPLAYS,
    }
}
