//! Compares what work left in host memory with the tape, at the moment at which the tape has it.
//!
//! The replay's own tape cannot serve for work that was asynchronous: there its results arrive with
//! whichever call first finds it done, and in other pieces.

use std::fs;

use hiptape_trace::Moment;

use super::{Carried, HostMemory, Sides, word};
use crate::assumption::Assumption;
use crate::player::Event;
use crate::player::world::World;

const UNREADABLE: &str =
    "results in memory that is not on the tape, or that the replay cannot read";
const HALVES: &str =
    "read-backs that differ only in halves of addresses, as struct padding may hold";
const UNAWAITED: &str =
    "results that no call waited for, and that the tape may have caught before the work was done";
const POLLS: &str = "copies that poll device memory while a kernel changes it, but for the last";
const NOT_MADE: &str = "differing results of work that a call which was not made waits for";

impl HostMemory {
    /// Whether all of these are in the replay as on the tape.
    pub(in crate::player) fn are_there(&self, results: &[Carried], world: &mut World) -> bool {
        let mut sides =
            results.iter().filter_map(|it| Sides::read(&self.tape, &it.attachment, world));
        !self.has_results || sides.all(|it| it.differing.is_empty())
    }

    /// Checks the results of work that no call waited for, before their memory goes.
    pub(super) fn check_unawaited(&mut self, results: &[Carried], world: &mut World) {
        if self.has_results && !results.is_empty() {
            self.let_work_run(results, world);
            self.compare(results, true, world);
        }
    }

    /// Takes in what the tape has after a wait, or at a callback's entry.
    pub(in crate::player) fn check(
        &mut self,
        results: &[Carried],
        were_made: bool,
        world: &mut World,
    ) {
        let (settled, running): (Vec<_>, Vec<_>) =
            results.iter().cloned().partition(Carried::is_settled);
        self.compare(&settled, were_made, world);
        self.take_cpu_writes(&running, world);
    }

    /// Tells the parent which results differ. It compares only the calls that `were_made`.
    fn compare(&mut self, results: &[Carried], were_made: bool, world: &mut World) {
        if !self.has_results {
            return;
        }
        for carried in results {
            let Carried { call, position, origin, ref attachment } = *carried;
            if attachment.sample.is_none() && self.polls.is_early(origin) {
                self.unchecked(call, POLLS, false);
                self.journal.write(&Event::ReadBackExplained { call, position });
                continue;
            }
            let is_late = attachment.origin.is_some() || attachment.sample.is_some();
            let Some(mut sides) = Sides::read(&self.tape, attachment, world) else {
                if is_late {
                    self.unchecked(call, UNREADABLE, true);
                }
                continue;
            };
            if world.take_learnt() {
                self.unchecked(
                    call,
                    "addresses in device code, which are compared within their page",
                    false,
                );
            }
            if is_late {
                self.excuse_the_cpus(carried, &mut sides, world);
            }
            let is_half = |&at: &usize| {
                world.are_address_halves(word(&sides.recorded, at), word(&sides.now, at))
            };
            if !sides.differing.is_empty() && sides.differing.iter().all(is_half) {
                self.unchecked(call, HALVES, true);
                sides.differing.clear();
            }
            match (is_late, sides.differing.is_empty()) {
                (false, true) if !sides.expected.is_empty() => {
                    self.journal.write(&Event::ReadBackExplained { call, position })
                }
                (true, false) if were_made => self.report(carried, &sides, world),
                (true, false) => self.unchecked(call, NOT_MADE, true),
                _ => {}
            }
            self.remember(&attachment.region, sides.into_expected(), false, world);
        }
    }

    /// Leaves among the differing words only those that the device must answer for.
    fn excuse_the_cpus(&mut self, carried: &Carried, sides: &mut Sides, world: &World) {
        let (moment, is_settled) =
            carried.attachment.sample.map_or((None, true), |it| (Some(it.moment), it.is_settled));
        let (mut taken, mut is_open) = (0, false);
        for offset in std::mem::take(&mut sides.differing) {
            let address = sides.address(offset);
            let (expected, now) = (word(&sides.expected, offset), word(&sides.now, offset));
            let is_fresh =
                moment == Some(Moment::End) && !is_settled && now.iter().all(|&it| it == 0);
            let is_untouched = self.seen.holds(address, now).or(is_fresh.then_some(true));
            // Such memory is watched only in case a kernel stored a pointer to it.
            let is_guess = moment == Some(Moment::Call) && is_untouched != Some(false);
            if is_guess || self.is_ahead(address, moment) {
                continue;
            }
            let is_lowered_flag =
                self.pauses.is_since_wait && (expected, now) == (&[0; 4][..], &[1, 0, 0, 0][..]);
            let is_cpus = (is_untouched == Some(true) || is_lowered_flag)
                && self.assumed.assumes(Assumption::CpuWrites);
            if is_cpus || self.is_reset(address, expected) {
                sides.write(offset, world);
                taken += 1;
            } else if moment == Some(Moment::End)
                && (!is_settled
                    || (self.seen.holds(address, expected) == Some(true)
                        && !self.displaced.contains_key(&address)))
            {
                is_open = true;
            } else {
                sides.differing.push(offset);
            }
        }
        self.undo_displacing(sides);
        self.report_taken(carried.call, taken);
        if is_open {
            self.unchecked(carried.call, UNAWAITED, true);
        }
    }

    /// Whether a word has a value that the CPU may have put back after reading a result.
    fn is_reset(&self, address: u64, value: &[u8]) -> bool {
        self.assumed.has(Assumption::Overwrites)
            && self.pauses.is_since_wait
            && (matches!(value, [0, 0, 0, 0] | [0xff, 0xff, 0xff, 0xff])
                || self.written.holds(address, value) == Some(true))
    }

    /// A word that was given the tape's value, and that no work has changed since, is a result that differs.
    fn undo_displacing(&mut self, sides: &mut Sides) {
        if self.displaced.is_empty() {
            return;
        }
        for offset in (0..sides.now.len()).step_by(super::WORD) {
            let address = sides.address(offset);
            if let Some(own) = self.displaced.remove(&address)
                && self.assumed.has(Assumption::Overwrites)
                && own != word(&sides.recorded, offset)
                && !self.is_reset(address, word(&sides.recorded, offset))
                && own.len() == word(&sides.now, offset).len()
                && self.seen.holds(address, word(&sides.now, offset)) == Some(true)
            {
                sides.now[offset..][..own.len()].copy_from_slice(&own);
                sides.differing.push(offset);
            }
        }
    }

    pub(super) fn report_taken(&self, call: u64, words: u64) {
        if words > 0 {
            self.journal.write(&Event::TakenForCpu { call, words });
        }
    }

    /// Leaves the parent the recorded bytes with the replay's value of each word that differs.
    fn report(&self, &Carried { call, position, .. }: &Carried, sides: &Sides, world: &World) {
        let mut bytes = sides.recorded.clone();
        for &offset in &sides.differing {
            let now = word(&sides.now, offset);
            bytes[offset..][..now.len()].copy_from_slice(now);
        }
        let file = self.folder.join(format!("read-back-{call}-{position}"));
        self.journal.write(&match fs::write(&file, bytes) {
            Ok(()) => {
                let address = world.address(sides.region.address).unwrap_or(0);
                Event::ReadBackDiffers { call, position, address, file }
            }
            Err(error) => Event::Failed(format!("cannot write {}: {error}", file.display())),
        });
    }
}
