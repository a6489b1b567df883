//! Finds the CPU's writes in samples that were taken while work was running, and repeats them.

use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use hiptape_trace::{Call, Moment};

use super::{Carried, HostMemory, Sides, word};
use crate::assumption::Assumption;
use crate::player::world::World;

/// On a real GPU, work gets this long to write what a sample shows, and this many times as long as it
/// had on the tape.
const PATIENCE: (Duration, u32) = (Duration::from_millis(10), 4);
/// How many times as long it gets if it is taken to be slow, and the most that it ever does.
const SLOWDOWN: (u32, Duration) = (50, Duration::from_secs(10));

impl HostMemory {
    /// Returns once the replay's work has written all these, or is not going to.
    pub(in crate::player) fn let_work_run(&mut self, samples: &[Carried], world: &mut World) {
        if self.are_there(samples, world) || self.settle() {
            return;
        }
        let on_tape = Duration::from_nanos(self.pauses.since_work).min(SLOWDOWN.1);
        let factor = if self.assumed.has(Assumption::SlowWork) { SLOWDOWN.0 } else { 1 };
        let patience = SLOWDOWN.1.min((PATIENCE.0 + on_tape * PATIENCE.1) * factor);
        let start = Instant::now();
        while !self.are_there(samples, world) {
            if start.elapsed() > patience {
                self.assumed.assumes(Assumption::SlowWork);
                return;
            }
            thread::sleep(start.elapsed() / 4);
        }
    }

    /// Gives the work that a program has polled the time to get as far as on the tape.
    pub(super) fn let_polled_work_run(&mut self, last_poll: &Call) {
        if !self.settle() {
            let on_tape = last_poll.entered.saturating_sub(self.pauses.last_launch);
            thread::sleep(SLOWDOWN.1.min(PATIENCE.0 + Duration::from_nanos(on_tape) * PATIENCE.1));
        }
    }

    /// Says whether the simulator has run all the work that can run.
    fn settle(&mut self) -> bool {
        self.simulator = self.simulator.filter(|simulator| simulator.settle());
        self.simulator.is_some()
    }

    /// Whether what the replay lacks of these, once its work stands still, may be waiting in a queue.
    pub(in crate::player) fn may_be_held_up(
        &mut self,
        samples: &[Carried],
        world: &mut World,
    ) -> bool {
        if !self.assumed.has(Assumption::CpuWrites) {
            return false;
        }
        let samples: Vec<_> = samples.iter().filter(|it| !it.is_settled()).cloned().collect();
        self.let_work_run(&samples, world);
        !self.are_there(&samples, world) && self.assumed.assumes(Assumption::SharedQueue)
    }

    /// Writes the words that changed on the tape, and that the replay's work has left alone.
    pub(in crate::player) fn take_cpu_writes(&mut self, samples: &[Carried], world: &mut World) {
        if samples.is_empty() || !self.has_results || !self.assumed.assumes(Assumption::CpuWrites) {
            return;
        }
        self.let_work_run(samples, world);
        for Carried { call, attachment, .. } in samples {
            let Some(sides) = Sides::read(&self.tape, attachment, world) else { continue };
            let mut taken = 0;
            for &offset in &sides.differing {
                let address = sides.address(offset);
                if self.is_ahead(address, None) {
                    continue;
                }
                let (expected, now) = (word(&sides.expected, offset), word(&sides.now, offset));
                if self.seen.holds(address, now) == Some(true) {
                    sides.write(offset, world);
                    if self.displaced.get(&address).is_some_and(|own| own == expected) {
                        self.displaced.remove(&address);
                    }
                    taken += 1;
                    continue;
                }
                // The work may not have been done on the tape, or the CPU may have overwritten it.
                let is_overwritten =
                    self.pauses.is_since_work && self.assumed.assumes(Assumption::Overwrites);
                if is_overwritten {
                    sides.write(offset, world);
                }
                if is_overwritten || self.seen.holds(address, expected) == Some(false) {
                    self.displaced.insert(address, now.to_vec());
                }
            }
            self.report_taken(*call, taken);
            self.remember(&attachment.region, sides.into_expected(), false, world);
        }
    }

    /// Writes what a host callback wrote. It `is_early` if calls that came before it have yet to be made.
    pub(in crate::player) fn play_callback(
        &mut self,
        run: u64,
        samples: &[Carried],
        is_early: bool,
        world: &mut World,
    ) {
        let (mut written, others): (Vec<_>, Vec<_>) =
            samples.iter().cloned().partition(Carried::is_settled);
        if !others.is_empty() && self.has_results && self.assumed.assumes(Assumption::CpuWrites) {
            let is_old = |it: &Carried| {
                it.attachment.sample.is_some_and(|it| matches!(it.moment, Moment::CallbackEntry(_)))
            };
            let (old, new): (Vec<_>, Vec<_>) = others.into_iter().partition(is_old);
            self.let_work_run(&new, world);
            for (old, new) in old.iter().zip(new) {
                match self.words_by_callback(old, &new, world) {
                    0 => self.take_cpu_writes(&[new], world),
                    words => {
                        self.report_taken(new.call, words);
                        written.push(new);
                    }
                }
            }
        }
        for Carried { attachment, .. } in written {
            let Ok(mut bytes) = self.tape.bytes(&attachment.payload) else { continue };
            // A pointer to what the replay did not get stops the call that uses it.
            _ = world.relocate(&mut bytes);
            world.write(&attachment.region, &bytes);
            self.ahead
                .extend(is_early.then(|| (run, attachment.region.address, Rc::new(bytes.clone()))));
            self.remember(&attachment.region, bytes, true, world);
        }
    }

    /// Takes in that the tape has come to a callback that was played early.
    pub(in crate::player) fn catch_up(&mut self, run: u64) {
        for (_, start, bytes) in self.ahead.extract_if(.., |it| it.0 == run) {
            self.seen.put(start, &bytes);
        }
    }

    /// How many words a callback changed in memory that another stream was using. It is none if the
    /// replay's work has left a result there that the tape does not show.
    fn words_by_callback(&self, old: &Carried, new: &Carried, world: &mut World) -> u64 {
        let [before, after] = [old, new].map(|it| Sides::read(&self.tape, &it.attachment, world));
        let Some((before, after)) = before.zip(after) else { return 0 };
        let is_other_result = |offset: &usize| {
            before.differing.binary_search(offset).is_ok()
                && self.seen.holds(after.address(*offset), word(&after.now, *offset)) == Some(false)
        };
        if after.differing.iter().any(is_other_result) { 0 } else { after.differing.len() as u64 }
    }
}
