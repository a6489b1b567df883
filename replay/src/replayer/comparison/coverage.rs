//! Says what a comparison left out, and how far its findings can be trusted.

use hiptape_trace::Tape;

use super::Comparison;
use crate::Kernels;
use crate::finding::{Gap, Unchecked, count};
use crate::player::{Event, Obstacle};

impl Comparison<'_> {
    pub(super) fn add_notes(&mut self) {
        let mut notes = Vec::from_iter(self.lifetimes.first_stale_use.take());
        if let Some(device) =
            self.replayer.tape.fact("device").filter(|it| *it != self.report.device)
        {
            notes.push(format!("the tape is from {device}; a difference may be the GPU's"));
        }
        for (obstacle, what) in [
            (Obstacle::Substituted, "on memory that other calls placed at its recorded address"),
            (Obstacle::Compiles, "for the run-time compiler, whose code is on the tape"),
            (Obstacle::Orphaned, "on handles or memory that the replay did not get"),
        ] {
            let passed = self
                .obstacles
                .iter()
                .filter(|&(&call, &why)| call < self.reached && *why == obstacle);
            let calls = passed.count() as u64;
            notes.extend(
                (calls > 0).then(|| format!("not compared: {} {what}", count(calls, "call"))),
            );
        }
        for event in self.run.events.iter().filter(|_| !self.replayer.options.same_addresses) {
            if let Event::UploadedAddresses { call } = event {
                notes.push(format!(
                    "uploads hold device pointers, first at call {call}; what looked like one was translated, \
                     and `--same-addresses` needs no such guess"
                ));
            }
        }
        self.report.notes.extend(notes);
    }

    /// Lists what the program did that this replay says nothing of.
    pub(super) fn add_unchecked(&mut self) {
        let (tape, unchecked) = (&self.replayer.tape, &mut self.report.unchecked);
        for event in &self.run.events {
            let Event::Unchecked { call, what, may_hide } = event else { continue };
            match unchecked.iter_mut().find(|it| it.what == *what && it.may_hide == *may_hide) {
                Some(known) => known.times = known.times.map(|times| times + 1),
                None => unchecked.push(Unchecked {
                    what: what.clone(),
                    call: Some(*call),
                    times: Some(1),
                    may_hide: *may_hide,
                }),
            }
        }
        let mut libraries: Vec<_> = tape.facts("library").collect();
        libraries.sort_unstable();
        libraries.dedup();
        if !libraries.is_empty() {
            unchecked.push(Unchecked::new(format!(
                "this release's own {}; the recorded kernels were replayed",
                libraries.join(", ")
            )));
        }
        let others = tape.companions().len() as u64;
        if others > 0 {
            let tapes = count(others, "other tape");
            unchecked.push(Unchecked::new(format!(
                "the recording's other processes, on {tapes}; `--all` takes them too"
            )));
        } else if tape.fact("forks").is_some() {
            unchecked.push(Unchecked::new("the children that the program forked"));
        }
    }

    /// The read-backs of a whole tape that could not be compared, if nothing else explains that.
    fn missed_read_backs(&self) -> Option<Gap> {
        let is_unexplained = self.reached == self.report.calls
            && self.report.findings.is_empty()
            && self.replayer.options.kernels != Kernels::Stub;
        let missed = Some(self.arrivals.missed()).filter(|&missed| missed > 0 && is_unexplained)?;
        let missed = count(missed, "read-back");
        Some(Gap::general(format!("{missed} could not be read again to be compared")))
    }

    /// Decides how far the findings can be trusted.
    pub(super) fn judge(&mut self) {
        let missed = self.missed_read_backs();
        let report = &mut *self.report;
        let own_doubts = self.run.tape.iter().flat_map(Tape::recorder_failures).map(str::to_owned);
        report
            .unsupported
            .splice(..0, self.run.gaps.iter().cloned().chain(own_doubts).map(Gap::general));
        let first_gap = report.unsupported.iter().map(|gap| gap.call.unwrap_or(0)).min();
        report.horizon = first_gap.unwrap_or(self.reached);
        report.readings.retain(|call| first_gap.is_none_or(|gap| call < gap));

        // Two replays of a doubtful tape can still be compared with each other, so the horizon stays.
        let doubts = self.replayer.tape.doubts();
        report.findings.sort_by_key(|finding| finding.call);
        for finding in &mut report.findings {
            finding.certain = doubts.is_empty() && first_gap.is_none_or(|gap| finding.call < gap);
        }
        let doubts =
            doubts.iter().map(|doubt| Gap::general(format!("the tape is in doubt: {doubt}")));
        report.unsupported.extend(doubts.chain(missed));
        report.judge();
    }
}
