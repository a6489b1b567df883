//! Samples host memory that work is using, before any HIP call has waited for that work.
//!
//! The CPU may fill another slot of the same block meanwhile, or learn that the work is done from a
//! callback or a flag. Who wrote a sample's bytes is left for a replay to find out. What a sample holds
//! depends on timing, so samples are no part of the normal form.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hiptape_trace::{CallId, CallbackRun, Moment, Sample};

use super::Transfer;
use super::blocks::{BLOCK, Blocks, without};
use super::host_functions::Position;
use super::timeline::{Mark, Marks, Queue};
use crate::memory::Memory;

/// A range up to this size is cheap enough to read whenever that may help.
pub(super) const SMALL: u64 = 64 << 10;
/// The bytes of a range that may be read for samples until its work is waited for: this many, this
/// many times its size, and this many for each further use.
const BUDGET: (u64, u64, u64) = (32 << 20, 4, 4 * BLOCK as u64);
/// How many of the latest ranges each call glances at, and how often in vain at each.
const GLANCES: (usize, u32) = (8, 32);
/// How many ranges are sampled round a callback, the oldest first.
const MAX_AT_CALLBACK: usize = 128;
/// In a range up to this size, a callback's writes are found to the word, and else to the block.
const MAX_COPIED: u64 = 1 << 20;

/// Why a range is watched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// It is an allocation that the work can reach.
    Reached,
    /// It is an allocation to which an earlier kernel may have stored a pointer.
    Stored,
    /// A copy reads it.
    Source,
    /// A copy writes it, and it is pinned or managed.
    Target,
    /// A copy writes it, and the program may give it back with no HIP call.
    PageableTarget,
}

/// A range's start and end, and its role.
pub(super) type Key = (u64, u64, Role);

struct Watch {
    serial: u64,
    /// The memory at the last call that sampled it, and when its work last stood still.
    at_call: Blocks,
    at_rest: Blocks,
    users: Marks,
    writers: Marks,
    /// The streams of the calls that are starting work on it just now.
    starting: Vec<Queue>,
    /// Whether the tape has its bytes, from before the work or from a sample.
    is_on_tape: bool,
    first: Option<Mark>,
    /// The number of the latest mark that the last wait covered.
    last_wait: Option<u64>,
    writes: u32,
    budget: u64,
    glances: u32,
    was_skipped: bool,
}

#[derive(Default)]
pub(super) struct Sampler {
    watches: BTreeMap<Key, Watch>,
    /// Those whose work no callback has seen finished, by age.
    running: BTreeMap<u64, Key>,
    /// The small ones of the role [`Role::Stored`], by age.
    stored: BTreeMap<u64, Key>,
    by_user: BTreeSet<(Mark, Key)>,
    /// The work that callbacks have shown to be finished.
    finished: Marks,
    /// For each callback that is running, by its number, the ranges as they were before it could write.
    copies: BTreeMap<u64, Copies>,
    last_serial: u64,
}

impl Sampler {
    pub(super) fn has(&self, key: Key) -> bool {
        self.watches.contains_key(&key)
    }

    /// Whether a range is watched, and no callback has seen its work finished.
    pub(super) fn is_running(&self, key: Key) -> bool {
        self.watches.get(&key).is_some_and(|watch| self.running.contains_key(&watch.serial))
    }

    /// Takes in that a call is about to start work on a range. If the range is new, `blocks` gives
    /// it as it is now, and says whether the tape has that.
    pub(super) fn start(
        &mut self,
        key: Key,
        queue: Queue,
        blocks: impl FnOnce() -> (Blocks, bool),
    ) {
        let is_copy = !matches!(key.2, Role::Reached | Role::Stored);
        if !self.is_running(key) && is_copy {
            self.remove(key);
        }
        let watch = self.watches.entry(key).or_insert_with(|| {
            let (blocks, is_on_tape) = blocks();
            self.last_serial += 1;
            Watch {
                serial: self.last_serial,
                at_call: blocks.clone(),
                at_rest: blocks,
                users: Marks::default(),
                writers: Marks::default(),
                starting: Vec::new(),
                is_on_tape,
                first: None,
                last_wait: None,
                writes: 0,
                budget: BUDGET.0.saturating_add(BUDGET.1.saturating_mul(key.1 - key.0)),
                glances: 0,
                was_skipped: false,
            }
        });
        watch.starting.push(queue);
        watch.budget = watch.budget.saturating_add(BUDGET.2);
        watch.glances = 0;
        if key.2 != Role::Stored {
            self.running.insert(watch.serial, key);
            return;
        }
        // Such a range is a guess, which has a budget of its own.
        watch.budget = u64::MAX;
        self.stored.extend((key.1 - key.0 <= SMALL).then_some((watch.serial, key)));
    }

    /// A callback that is running may write to ranges that work was given only after it began.
    pub(super) fn copy_for_callbacks(
        &mut self,
        keys: &[Key],
        memory: &mut Memory,
        out: &mut Vec<Transfer>,
    ) {
        for copies in self.copies.values_mut() {
            for key in keys {
                if let Some(watch) = self.watches.get_mut(key)
                    && (key.2 != Role::Stored || self.stored.contains_key(&watch.serial))
                    && copies.len() < MAX_AT_CALLBACK
                    && !copies.contains_key(key)
                {
                    copies.extend(watch.copy(*key, memory, out));
                }
            }
        }
    }

    /// Takes in that the call has returned, with the mark of the work that it started, if any.
    pub(super) fn started(&mut self, key: Key, queue: Queue, mark: Option<Mark>, writes: bool) {
        let Some(watch) = self.watches.get_mut(&key) else { return };
        if let Some(position) = watch.starting.iter().position(|&it| it == queue) {
            watch.starting.swap_remove(position);
        }
        if let Some(mark) = mark {
            if let Some(earlier) = watch.users.latest(queue) {
                self.by_user.remove(&(earlier, key));
            }
            self.by_user.insert((mark, key));
            watch.users.extend([mark]);
            watch.first.get_or_insert(mark);
            if writes && key.2 != Role::Source {
                watch.writers.extend([mark]);
                watch.writes += 1;
            }
        } else if watch.users.is_empty() && watch.starting.is_empty() {
            self.remove(key);
        }
    }

    pub(super) fn remove(&mut self, key: Key) -> Option<Blocks> {
        let watch = self.watches.remove(&key)?;
        self.running.remove(&watch.serial);
        self.stored.remove(&watch.serial);
        self.copies.values_mut().for_each(|copies| _ = copies.remove(&key));
        watch.users.iter().for_each(|mark| _ = self.by_user.remove(&(mark, key)));
        Some(watch.at_rest)
    }

    /// Ends the watches whose work the program has waited for. Returns those of the role
    /// [`Role::Stored`], as they were before the work.
    pub(super) fn finish(&mut self, finished: &Marks) -> Vec<Blocks> {
        let mut stored = Vec::new();
        for (queue, number) in finished.iter() {
            let (first, last) = ((0, 0, Role::Reached), (u64::MAX, u64::MAX, Role::PageableTarget));
            let done = ((queue, 0), first)..=((queue, number), last);
            for (_, key) in self.by_user.extract_if(done, |_| true).collect::<Vec<_>>() {
                let Some(watch) = self.watches.get_mut(&key) else { continue };
                watch.users.remove(queue);
                watch.writers.remove(queue);
                if watch.users.is_empty() && watch.starting.is_empty() {
                    stored.extend(self.remove(key).filter(|_| key.2 == Role::Stored));
                }
            }
        }
        if self.watches.is_empty() {
            self.finished = Marks::default();
        }
        stored
    }

    /// The bytes that [`sample`](Self::sample) would read.
    pub(super) fn cost(&self, key: Key) -> u64 {
        self.watches.get(&key).map_or(0, |watch| watch.at_call.candidates().cost())
    }

    /// Samples what changed in a range that a call is about to give more work.
    pub(super) fn sample(&mut self, key: Key, memory: &mut Memory, out: &mut Vec<Transfer>) {
        if let Some(watch) = self.watches.get_mut(&key) {
            let runs = watch.read(false, memory, out);
            out.extend(samples(runs, Sample::new(Moment::Call, false)));
        }
    }

    /// Samples the latest small ranges, where a flag may have been set by either side.
    pub(super) fn glance(&mut self, memory: &mut Memory, out: &mut Vec<Transfer>) {
        for key @ (start, end, role) in self.running.values().rev().take(GLANCES.0) {
            let Some(watch) = self.watches.get_mut(key) else { continue };
            if matches!(role, Role::Reached | Role::Target)
                && end - start <= SMALL
                && watch.glances < GLANCES.1
                && watch.budget >= BUDGET.0 / 2
            {
                let runs = watch.read(false, memory, out);
                watch.glances = if runs.is_empty() { watch.glances + 1 } else { 0 };
                out.extend(samples(runs, Sample::new(Moment::Call, false)));
            }
        }
    }

    /// Samples the allocations that are still in use after a wait. The CPU is now free to overwrite the
    /// results of the work that has `finished`, which would leave no trace of them.
    pub(super) fn after_wait(
        &mut self,
        finished: &Marks,
        memory: &mut Memory,
        out: &mut Vec<Transfer>,
    ) {
        let latest = finished.iter().map(|(_, number)| number).max();
        let mut sample = Sample::new(Moment::Call, false);
        sample.is_during_call = true;
        let reached =
            self.running.values().rev().take(MAX_AT_CALLBACK).filter(|it| it.2 == Role::Reached);
        for key in reached.take(GLANCES.0) {
            if let Some(watch) = self.watches.get_mut(key)
                && watch.first.is_some_and(|(_, number)| Some(number) <= latest)
                && std::mem::replace(&mut watch.last_wait, latest) != latest
            {
                let runs = watch.read(false, memory, out);
                out.extend(samples(runs, sample));
            }
        }
    }

    /// Samples what work that was never waited for has left in a range, and stops watching there.
    pub(super) fn end(&mut self, range: Range<u64>, memory: &mut Memory, out: &mut Vec<Transfer>) {
        let within = (range.start, 0, Role::Reached)..(range.end, 0, Role::Reached);
        for key @ (start, end, role) in Vec::from_iter(self.watches.range(within).map(|it| *it.0)) {
            let writes = self.watches[&key].writes;
            let is_unseen = self.is_running(key) && writes > 0;
            let Some(at_rest) = self.remove(key).filter(|_| is_unseen) else { continue };
            let is_small = end - start <= SMALL;
            // One piece of work either has written or has not. Several may have been cut off between
            // two, and a large target was not hashed before its copy.
            let is_settled = match role {
                Role::Reached => writes == 1,
                _ => writes == 1 && role == Role::Target && is_small,
            };
            // A replay must also learn of results that are not there.
            let mut blocks = match role {
                Role::Reached if is_small => Blocks::new(start..end, None),
                _ => at_rest,
            };
            out.extend(samples(changed(&mut blocks, memory), Sample::new(Moment::End, is_settled)));
        }
    }

    /// The ranges that a callback may use, and the addresses among them that other streams may be writing.
    fn around(&self, position: &Position) -> (Vec<Key>, Vec<Range<u64>>) {
        let stored = self.stored.values().rev().take(GLANCES.0);
        let keys: Vec<Key> =
            self.running.values().take(MAX_AT_CALLBACK).chain(stored).copied().collect();
        let is_unsettled = |key: &&Key| {
            let watch = &self.watches[*key];
            let others = watch.writers.iter().filter(|&mark| !position.before.covers(mark));
            let mut queues = others.map(|(queue, _)| queue).chain(watch.starting.iter().copied());
            match key.2 {
                Role::Source => false,
                Role::Stored => true,
                _ => queues.any(|queue| Some(queue) != position.queue),
            }
        };
        let mut unsettled: Vec<_> = keys.iter().filter(is_unsettled).map(|it| it.0..it.1).collect();
        unsettled.sort_by_key(|range| range.start);
        (keys, unsettled)
    }

    /// Samples the results that a callback is about to see, and copies all that it may write.
    pub(super) fn enter_callback(
        &mut self,
        run: CallbackRun,
        position: &Position,
        memory: &mut Memory,
        out: &mut Vec<Transfer>,
    ) {
        let moment = Moment::CallbackEntry(run);
        out.push(marker(moment, position.origin));
        self.finished.extend(position.before.iter());
        let (keys, mut unsettled) = self.around(position);
        // Before its first copy, a target holds whatever the program left there.
        unsettled.extend(keys.iter().filter_map(|key| {
            let Watch { is_on_tape, first, .. } = self.watches[key];
            let is_defined = is_on_tape || first.is_some_and(|it| position.before.covers(it));
            (key.2 != Role::Source && !is_defined).then_some(key.0..key.1)
        }));
        unsettled.sort_by_key(|range| range.start);

        let mut copies = Copies::new();
        for key @ (start, end, role) in keys {
            let Some(watch) = self.watches.get_mut(&key) else { continue };
            copies.extend(watch.copy(key, memory, out));
            let is_settled = without(Some(start..end), &unsettled).first() == Some(&(start..end));
            // An upload is on the tape already, and its source may be gone by now.
            let is_result =
                role != Role::Source && !without(Some(start..end), &unsettled).is_empty();
            // A result that equals what was there before is still news to the tape.
            if is_result && !watch.is_on_tape {
                (watch.at_rest, watch.is_on_tape) = (Blocks::new(start..end, None), is_settled);
            }
            if is_result || end - start > MAX_COPIED {
                let runs = watch.read(true, memory, out);
                let settled = split(runs, &unsettled).0.into_iter().filter(|_| is_result);
                out.extend(samples(settled.collect(), Sample::new(moment, true)));
            }
            // The callback may be the program's wait, after which the CPU overwrites the results.
            if matches!(role, Role::Reached | Role::Stored) && !is_settled {
                let runs = watch.read(false, memory, out);
                out.extend(samples(runs, Sample::new(moment, false)));
            }
        }
        self.copies.insert(run.number, copies);
    }

    /// Samples what changed while a callback ran. Where another stream may have done that, the bytes
    /// as they were before come first.
    pub(super) fn leave_callback(
        &mut self,
        run: CallbackRun,
        position: &Position,
        memory: &mut Memory,
        out: &mut Vec<Transfer>,
    ) {
        let exit = Moment::CallbackExit(run);
        out.push(marker(exit, position.origin));
        let copies = self.copies.remove(&run.number).unwrap_or_default();
        let (keys, unsettled) = self.around(position);
        for key @ (start, _, role) in keys {
            let Some(watch) = self.watches.get_mut(&key) else { continue };
            let before = copies.get(&key);
            let runs = match before {
                Some(before) => {
                    let runs = changed_words(start, before, memory);
                    if !runs.is_empty() && role != Role::Stored {
                        watch.at_rest.read(watch.at_rest.candidates(), memory, |_, _| {});
                    }
                    runs
                }
                None => watch.read(true, memory, out),
            };
            let (settled, others) = split(runs, &unsettled);
            out.extend(samples(settled, Sample::new(exit, true)));
            for (address, bytes) in others {
                let Some(before) = before else {
                    // No correct callback writes where another stream's copy may be writing.
                    if !matches!(role, Role::Target | Role::PageableTarget) {
                        watch.skip(out);
                    }
                    break;
                };
                let old = before[(address - start) as usize..][..bytes.len()].to_vec();
                out.extend(samples(
                    vec![(address, old)],
                    Sample::new(Moment::CallbackEntry(run), false),
                ));
                out.extend(samples(vec![(address, bytes)], Sample::new(exit, false)));
            }
            if watch.starting.is_empty() && watch.users.iter().all(|it| self.finished.covers(it)) {
                watch.writes = 0;
                self.running.remove(&watch.serial);
            }
        }
    }
}

type Copies = BTreeMap<Key, Vec<u8>>;

fn copy(range: Range<u64>, memory: &mut Memory) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    memory.read_shared(range.start, &mut bytes).then_some(bytes)
}

/// The 32-bit words at `start` that are no longer as `before`.
fn changed_words(start: u64, before: &[u8], memory: &mut Memory) -> Runs {
    let mut runs = Runs::new();
    let now = copy(start..start + before.len() as u64, memory).filter(|now| now != before);
    let words = now.iter().flat_map(|now| now.chunks(4).zip(before.chunks(4)));
    for (address, (new, _)) in (start..).step_by(4).zip(words).filter(|(_, (new, old))| new != old)
    {
        add(&mut runs, address, new);
    }
    runs
}

/// The parts of `runs` outside the `ranges`, and those inside.
fn split(runs: Runs, ranges: &[Range<u64>]) -> (Runs, Runs) {
    let (mut outside, mut inside) = (Runs::new(), Runs::new());
    for (start, bytes) in runs {
        let whole = || Some(start..start + bytes.len() as u64);
        let part = |it: &Range<u64>| {
            (it.start, bytes[(it.start - start) as usize..(it.end - start) as usize].to_vec())
        };
        let parts = without(whole(), ranges);
        inside.extend(without(whole(), &parts).iter().map(part));
        outside.extend(parts.iter().map(part));
    }
    (outside, inside)
}

/// Bytes, each with its address.
pub(super) type Runs = Vec<(u64, Vec<u8>)>;

impl Watch {
    /// What changed, if the budget allows.
    fn read(&mut self, at_rest: bool, memory: &mut Memory, out: &mut Vec<Transfer>) -> Runs {
        let blocks = if at_rest { &self.at_rest } else { &self.at_call };
        let (candidates, mut runs) = (blocks.candidates(), Runs::new());
        if self.afford(candidates.cost(), out) {
            let blocks = if at_rest { &mut self.at_rest } else { &mut self.at_call };
            blocks.read(candidates, memory, |address, bytes| add(&mut runs, address, bytes));
        }
        runs
    }

    /// The range as it is, unless it is too large or the budget is spent.
    fn copy(
        &mut self,
        key @ (start, end, _): Key,
        memory: &mut Memory,
        out: &mut Vec<Transfer>,
    ) -> Option<(Key, Vec<u8>)> {
        let is_copied = end - start <= MAX_COPIED && self.afford(end - start, out);
        Some((key, is_copied.then(|| copy(start..end, memory))??))
    }

    fn afford(&mut self, bytes: u64, out: &mut Vec<Transfer>) -> bool {
        let left = self.budget.checked_sub(bytes);
        match left {
            Some(left) => self.budget = left,
            None => self.skip(out),
        }
        left.is_some()
    }

    /// Says once that a sample is missing.
    fn skip(&mut self, out: &mut Vec<Transfer>) {
        if !std::mem::replace(&mut self.was_skipped, true) {
            out.push(marker(Moment::Skipped, None));
        }
    }
}

pub(super) fn changed(blocks: &mut Blocks, memory: &mut Memory) -> Runs {
    let mut runs = Runs::new();
    blocks.read(blocks.candidates(), memory, |address, bytes| add(&mut runs, address, bytes));
    runs
}

fn add(runs: &mut Runs, address: u64, bytes: &[u8]) {
    match runs.last_mut() {
        Some((start, run)) if *start + run.len() as u64 == address => run.extend_from_slice(bytes),
        _ => runs.push((address, bytes.to_vec())),
    }
}

pub(super) fn samples(runs: Runs, sample: Sample) -> impl Iterator<Item = Transfer> {
    runs.into_iter().map(move |(address, bytes)| Transfer::Sample {
        sample,
        address,
        bytes,
        origin: None,
    })
}

pub(super) fn marker(moment: Moment, origin: Option<CallId>) -> Transfer {
    Transfer::Sample { sample: Sample::new(moment, false), address: 0, bytes: Vec::new(), origin }
}
