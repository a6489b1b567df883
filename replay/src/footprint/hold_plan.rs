//! Chooses the calls that are made with earlier work held.
//!
//! Seeing a wait takes milliseconds, and a runtime that is given too much held work waits for room.
//! So work is held in short windows, round the first few calls of each kind that the program made
//! while work may have been running. The plan follows from the tape alone, so that every runtime is
//! put to the same test.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use hiptape_api::model::{Effect, Function, Life};
use hiptape_trace::{AllocationMap, Call, Tape, Value};
use serde::{Deserialize, Serialize};

use super::shape;
use crate::recorded::{Handle, has_effect, walk};

/// How many calls of one kind are tested.
const PER_KIND: usize = 2;
/// How many times one counter of a pool is read with the work held.
const PER_POOL_COUNTER: usize = 32;
const MAX_TESTED: usize = 2000;
/// Work that was queued more than this many operations ago is not held.
const REACH: usize = 16;
/// The most operations in a window. Runtimes have 32 or more signals for a stream's pending work.
const MAX_WINDOW: u64 = 28;

/// When to hold work, and which calls to watch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HoldPlan {
    /// In order, and apart.
    pub(crate) windows: VecDeque<RangeInclusive<u64>>,
    pub(crate) tested: BTreeSet<u64>,
    /// Whether the tape has more kinds of call than are tested.
    pub(crate) is_partial: bool,
    /// The latest work of each stream that was outstanding at the last tested call.
    #[serde(skip)]
    pub(crate) last_outstanding: Vec<u64>,
}

impl HoldPlan {
    pub(crate) fn of(tape: &Tape) -> HoldPlan {
        let mut planner = Planner::default();
        for call in tape.calls() {
            if let Some(function) = call.model(tape.abi()) {
                planner.consider(&call, function);
                if call.succeeded() {
                    planner.follow_objects(&call, function);
                    planner.follow_work(&call, function);
                }
            }
        }
        planner.plan
    }
}

/// Whether a function reads a counter of a memory pool, which depends on what work has finished.
pub(super) fn reads_pool(function: &Function) -> bool {
    matches!(function.base, "hipMemPoolGetAttribute" | "hipDeviceGetGraphMemAttribute")
}

/// The stream on which a call queues work, where 0 is the default stream.
pub(crate) fn stream_of(call: &Call, function: &Function) -> Option<u64> {
    let named = function.effects.iter().find_map(|effect| match effect {
        Effect::Enqueues(stream) => Some(stream.as_ref().and_then(|it| call.load(it, 0))),
        _ => None,
    });
    named
        .or(matches!(function.area, "copy" | "fill").then_some(None))
        .map(Option::unwrap_or_default)
}

/// A call that queues something or waits, and how many such came before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Operation {
    call: u64,
    number: u64,
}

#[derive(Default)]
struct Planner {
    plan: HoldPlan,
    /// The latest operations, oldest first.
    recent: VecDeque<Operation>,
    /// The first operation of the last window.
    window_start: Operation,
    /// The latest work of each stream that the program has not waited for.
    outstanding: HashMap<u64, Operation>,
    /// The stream of each event, and the call that recorded it there.
    events: HashMap<u64, (u64, u64)>,
    non_blocking: HashSet<u64>,
    capturing: HashSet<Option<u64>>,
    /// The mode of the call that made each handle and each allocation.
    handles: HashMap<Handle, u64>,
    memory: AllocationMap<u64>,
    /// How many calls of each kind are tested.
    counts: HashMap<u64, usize>,
}

impl Planner {
    fn consider(&mut self, call: &Call, function: &Function) {
        let is_pool = reads_pool(function);
        if self.outstanding.is_empty() && !is_pool {
            return;
        }
        let kind = self.kind(call);
        let most = if is_pool { PER_POOL_COUNTER } else { PER_KIND };
        if self.counts.get(&kind).is_some_and(|&count| count >= most) {
            return;
        }
        if self.plan.tested.len() >= MAX_TESTED {
            self.plan.is_partial = true;
            return;
        }
        let next = self.recent.back().map_or(0, |last| last.number + 1);
        let wanted: Vec<_> = match is_pool {
            true => self
                .recent
                .iter()
                .copied()
                .chain([Operation { call: call.index, number: next }])
                .collect(),
            false => self.outstanding.values().copied().collect(),
        };
        let Some(&first) = wanted.iter().min() else { return };
        match self.plan.windows.back_mut().filter(|last| first.call <= *last.end()) {
            Some(last) if next - self.window_start.number <= MAX_WINDOW => {
                *last = *last.start()..=call.index;
            }
            last => {
                let is_free =
                    |it: &&Operation| last.as_ref().is_none_or(|last| it.call > *last.end());
                let Some(&first) = wanted.iter().filter(is_free).min() else { return };
                self.window_start = first;
                self.plan.windows.push_back(first.call..=call.index);
            }
        }
        *self.counts.entry(kind).or_default() += 1;
        self.plan.tested.insert(call.index);
        self.plan.last_outstanding = self.outstanding.values().map(|it| it.call).collect();
    }

    /// A hash of a call's arguments, of how its objects were made, and of whose work is outstanding.
    fn kind(&self, call: &Call) -> u64 {
        let mut hasher = DefaultHasher::new();
        (shape::mode(call), shape::size_class(call), call.failed()).hash(&mut hasher);
        let mut own = None;
        walk(&call.args, |value| match *value {
            Value::Handle { kind, value, .. } => {
                self.handles.get(&Handle { kind, value }).hash(&mut hasher);
                let stream = self.events.get(&value).map_or(value, |&(stream, _)| stream);
                own = own.or(self.outstanding.contains_key(&stream).then_some(stream));
            }
            Value::Address(address) => {
                self.memory.find(address).map(|found| found.data).hash(&mut hasher);
            }
            _ => {}
        });
        let others = || self.outstanding.keys().filter(|&&stream| Some(stream) != own);
        let any_other = |blocks| others().any(|it| self.non_blocking.contains(it) != blocks);
        (own.is_some(), any_other(true), any_other(false)).hash(&mut hasher);
        hasher.finish()
    }

    fn follow_objects(&mut self, call: &Call, function: &Function) {
        Handle::for_each_returned(call, |handle, life| {
            if life == Life::Create {
                self.handles.insert(handle, shape::mode(call));
                self.events.remove(&handle.value);
                match call.args.get("flags").and_then(Value::bits) {
                    Some(1) => self.non_blocking.insert(handle.value),
                    _ => self.non_blocking.remove(&handle.value),
                };
            }
        });
        for effect in function.effects {
            match effect {
                Effect::Allocates { address, size: Some(size), .. } => {
                    if let Some((start, size)) = call.load(address, 0).zip(call.eval(size, 0)) {
                        self.memory.insert(start, size, shape::mode(call));
                    }
                }
                Effect::Frees(address) => {
                    call.load(address, 0).and_then(|start| self.memory.remove(start));
                }
                Effect::Records { event, stream } => {
                    let place = (call.load(stream, 0).unwrap_or(0), call.index);
                    self.events.extend(call.load(event, 0).map(|event| (event, place)));
                }
                Effect::BeginsCapture { stream, .. } => {
                    self.capturing.insert(call.load(stream, 0));
                }
                Effect::EndsCapture { stream, .. } => {
                    self.capturing.remove(&call.load(stream, 0));
                }
                _ => {}
            }
        }
    }

    fn follow_work(&mut self, call: &Call, function: &Function) {
        let is_queued = has_effect!(function, Effect::Enqueues(_));
        let before = self.outstanding.len();
        for effect in function.effects {
            match effect {
                Effect::Waits(None) => self.outstanding.clear(),
                Effect::Frees(_) if !is_queued => self.outstanding.clear(),
                Effect::Waits(Some(what)) | Effect::Polls(what) => {
                    let what = call.load(what, 0).unwrap_or(0);
                    let (stream, up_to) =
                        self.events.get(&what).copied().unwrap_or((what, u64::MAX));
                    self.outstanding.retain(|&it, work| it != stream || work.call > up_to);
                }
                _ => {}
            }
        }
        let stream = stream_of(call, function).filter(|_| self.capturing.is_empty());
        if stream.is_none() && self.outstanding.len() == before {
            return;
        }
        let number = self.recent.back().map_or(0, |last| last.number + 1);
        let operation = Operation { call: call.index, number };
        self.recent.push_back(operation);
        if self.recent.len() > REACH {
            let forgotten = self.recent.pop_front();
            self.outstanding.retain(|_, work| Some(*work) != forgotten);
        }
        let only_orders = !has_effect!(function, Effect::Launches)
            && has_effect!(
                function,
                Effect::Records { .. }
                    | Effect::Awaits { .. }
                    | Effect::Allocates { .. }
                    | Effect::Frees(_)
            );
        match stream {
            // A copy from or to the host has returned with the default stream's work done.
            Some(_) if !is_queued && !call.attachments.is_empty() => {
                self.outstanding.retain(|stream, _| self.non_blocking.contains(stream));
            }
            Some(stream) if !only_orders => _ = self.outstanding.insert(stream, operation),
            _ => {}
        }
    }
}
