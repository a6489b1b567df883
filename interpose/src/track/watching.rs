//! Decides which ranges are sampled, and when.

use std::ops::Range;

use hiptape_trace::{AttachmentKind, CallbackRun, Moment, Region, Sample};

use super::blocks::Blocks;
use super::host_functions::Position;
use super::pending::{extent, is_dense};
use super::samples::{Role, SMALL, changed, samples};
use super::timeline::{Mark, Marks, Queue};
use super::{Call, Entered, Tracker, Transfer};
use crate::callbacks::Enqueued;
use crate::memory::Memory;

/// A pitched copy is watched row by row, if it has no more.
const MAX_ROWS: u64 = 64;

/// A host callback that is running.
pub(crate) struct RunningCallback {
    run: CallbackRun,
    position: Position,
}

impl Tracker {
    /// Watches the allocations that a call's work can reach.
    pub(super) fn watch_held(&mut self, call: &mut Call, entered: &mut Entered, queue: Queue) {
        for &start in &entered.held {
            let Some(blocks) = self.shared.blocks(start) else { continue };
            let range = blocks.range();
            let key = (range.start, range.end, Role::Reached);
            let was_in_use =
                self.sampler.has(key) || self.pending.overlapping(range.clone()).next().is_some();
            self.sampler.remove((range.start, range.end, Role::Stored));
            self.sampler.start(key, queue, || (blocks.clone(), true));
            if was_in_use {
                self.sampler.sample(key, call.frame.memory, call.transfers);
            }
            entered.watched.push(key);
        }
    }

    /// Watches the allocations to which earlier kernels may have stored pointers.
    pub(super) fn watch_stored(&mut self, call: &mut Call, entered: &mut Entered, queue: Queue) {
        for start in self.reach.stored(call.caller.serial) {
            let Some(range) = self.shared.idle_range(start) else { continue };
            let key = (range.start, range.end, Role::Stored);
            let cost = match self.shared.blocks(start) {
                _ if self.sampler.has(key) => self.sampler.cost(key),
                Some(blocks) => blocks.candidates().cost(),
                None => range.end - range.start,
            };
            if self.pending.overlapping(range).next().is_some() || !self.reach.afford(cost) {
                continue;
            }
            let attached = call.transfers.len();
            if self.sampler.has(key) {
                self.sampler.sample(key, call.frame.memory, call.transfers);
            } else {
                self.shared.attach_changes(call, start, None, &self.pending);
            }
            if call.transfers.len() > attached {
                self.reach.refund(cost);
            }
            if let Some(blocks) = self.shared.blocks(start) {
                self.sampler.start(key, queue, || (blocks.clone(), true));
                entered.watched.push(key);
            }
        }
    }

    /// Watches the host memory of an asynchronous copy.
    pub(super) fn watch_copy(
        &mut self,
        call: &mut Call,
        entered: &mut Entered,
        (region, is_source): (Region, bool),
        is_on_tape: bool,
    ) {
        let Some(queue) = entered.queue else { return };
        let role = match (is_source, self.shared.range(region.address).is_some()) {
            // The runtime is done with pageable memory on return, unless a callback holds it up.
            (true, false) if !self.host_functions.are_waiting() => return,
            (true, _) => Role::Source,
            (false, true) => Role::Target,
            (false, false) => Role::PageableTarget,
        };
        for Range { start, end } in rows(&region) {
            let (key, is_small) = ((start, end, role), end - start <= SMALL);
            // If the source of an earlier copy has changed, the program knows that copy to be done.
            if is_source && is_small && self.sampler.is_running(key) {
                self.sampler.sample(key, call.frame.memory, call.transfers);
            }
            self.sampler.start(key, queue, || {
                let mut blocks = Blocks::new(start..end, None);
                if is_small {
                    blocks.read(blocks.candidates(), call.frame.memory, |_, _| {});
                }
                (blocks, is_on_tape)
            });
            entered.watched.push(key);
        }
    }

    /// A graph's host node may run before its copies, so their targets must be the same from the start.
    pub(super) fn watch_graph(&mut self, call: &mut Call, entered: &mut Entered) {
        for (region, _) in entered.work.writes.clone() {
            let is_attached = self.host_functions.are_in_graphs && !self.is_being_written(&region);
            if is_attached {
                call.attach(AttachmentKind::HostWrite, region, None);
            }
            self.watch_copy(call, entered, (region, false), is_attached);
        }
    }

    /// Samples the source of a copy where earlier work may be writing, or may have been seen to end.
    pub(super) fn sample_source(&mut self, call: &mut Call, region: &Region) {
        for row in rows(region) {
            let runs = changed(&mut Blocks::new(row, None), call.frame.memory);
            call.transfers.extend(samples(runs, Sample::new(Moment::Call, false)));
        }
    }

    /// A copy into an allocation would pass for the work of a kernel with a stored pointer.
    pub(super) fn unwatch_stored(&mut self, address: u64) {
        if let Some(range) = self.shared.range(address) {
            self.sampler.remove((range.start, range.end, Role::Stored));
        }
    }

    /// Takes in the return of a call, with the mark of its work if it started any.
    pub(super) fn started(&mut self, call: &Call, entered: &Entered, mark: Option<Mark>) {
        let Some(queue) = entered.queue else { return };
        for &key in &entered.watched {
            self.sampler.started(key, queue, mark, !call.plan.only_watches);
        }
    }

    pub(super) fn finish_watches(&mut self, call: &mut Call, finished: &Marks) {
        self.host_functions.finish(finished);
        let mut sample = Sample::new(Moment::Call, true);
        sample.is_during_call = true;
        for mut blocks in self.sampler.finish(finished) {
            let (range, runs) = (blocks.range(), changed(&mut blocks, call.frame.memory));
            if !runs.is_empty() {
                self.reach.refund(range.end - range.start);
            }
            call.transfers.extend(samples(runs, sample));
        }
        self.sampler.after_wait(finished, call.frame.memory, call.transfers);
        if self.timeline.is_idle() {
            self.mapped.after_work(call);
        }
    }

    /// Gives a call the samples of the callbacks that have run since the last one.
    pub(super) fn deliver(&mut self, call: &mut Call, is_during_call: bool) {
        for mut transfer in self.undelivered.drain(..) {
            if let Transfer::Sample { sample, .. } = &mut transfer {
                sample.is_during_call = is_during_call;
            }
            call.transfers.push(transfer);
        }
    }

    /// Takes in that a host callback is about to run. `None` if it is in no stream.
    pub(crate) fn begin_callback(&mut self, callback: Enqueued) -> Option<RunningCallback> {
        let position = self.host_functions.begin(callback)?;
        self.callback_runs += 1;
        let run = CallbackRun::new(self.callback_runs, callback.function, callback.data);
        let memory = &mut Memory::default();
        self.sampler.enter_callback(run, &position, memory, &mut self.undelivered);
        Some(RunningCallback { run, position })
    }

    pub(crate) fn end_callback(&mut self, RunningCallback { run, position }: RunningCallback) {
        let memory = &mut Memory::default();
        self.sampler.leave_callback(run, &position, memory, &mut self.undelivered);
    }
}

/// A region's bytes without its gaps, or none of them if it has too many rows.
fn rows(region: &Region) -> Vec<Range<u64>> {
    if is_dense(region) {
        return vec![extent(region)];
    }
    let count = region.rows.checked_mul(region.slices).filter(|&count| count <= MAX_ROWS);
    let row = |number: u64| {
        let start = region.address_at(number.checked_mul(region.width)?)?;
        Some(start..start.checked_add(region.width)?)
    };
    (0..count.unwrap_or(0)).filter_map(row).collect()
}
