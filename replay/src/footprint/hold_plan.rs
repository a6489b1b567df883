//! Chooses the calls that are made with earlier work held.
//!
//! Seeing a wait takes milliseconds, and a runtime that is given too much held work waits for room.
//! So work is held in short windows, round the first few calls of each kind that the program made
//! while work may have been running. The plan follows from the tape alone, so that every runtime is
//! put to the same test.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use hiptape_api::model::{Effect, Function, Life, Property};
use hiptape_trace::{AllocationMap, Call, Captures, Tape, Value};
use serde::{Deserialize, Serialize};

use super::shape;
use crate::recorded::{Handle, has_effect, walk};

/// How many calls of one kind are tested.
const PER_KIND: usize = 2;
/// How many times one counter of a pool is read with the work held.
const PER_POOL_COUNTER: usize = 32;
const MAX_TESTED: usize = 2000;
/// A window starts at most this many operations before a call that it is for.
const REACH: usize = 10;
/// The most streams whose work is followed at once.
const MAX_STREAMS: usize = 8;
/// The most operations in a window. Runtimes have 32 or more signals for a stream's pending work.
const MAX_WINDOW: u64 = 16;

/// When to hold work, and which calls to watch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HoldPlan {
    /// In order, and apart.
    pub(crate) windows: VecDeque<RangeInclusive<u64>>,
    /// For each call to watch, the work that the program had not waited for. None during a
    /// capture, when no other work may be queued in its place.
    pub(crate) tested: BTreeMap<u64, Vec<Outstanding>>,
    /// Whether the tape has more kinds of call than are tested.
    pub(crate) is_partial: bool,
}

/// The latest call that queued work on a stream.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Outstanding {
    pub(crate) stream: u64,
    pub(crate) call: u64,
}

impl HoldPlan {
    pub(crate) fn of(tape: &Tape) -> HoldPlan {
        let mut planner = Planner::default();
        tape.scan().for_each(|call| {
            if let Some(function) = call.model(tape.abi()) {
                planner.consider(call, function);
                if call.succeeded() {
                    planner.follow_objects(call, function);
                    planner.follow_work(call, function);
                }
            }
        });
        planner.plan
    }
}

/// The stream on which a call queues work, where 0 is the default stream and 2 the thread's own.
fn stream_of(call: &Call, function: &Function) -> Option<u64> {
    let named = function.effects.iter().find_map(|effect| match effect {
        Effect::Enqueues(stream) => Some(stream.as_ref().and_then(|it| call.load(it, 0))),
        _ => None,
    });
    named.or(function.has(Property::Transfers).then_some(None)).map(|stream| match stream {
        None | Some(0) if function.has(Property::PerThreadStream) => 2,
        stream => stream.unwrap_or(0),
    })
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
    outstanding: BTreeMap<u64, Operation>,
    /// The stream of each event, and the call that recorded it there.
    events: HashMap<u64, (u64, u64)>,
    non_blocking: HashSet<u64>,
    capturing: Captures<Option<u64>>,
    /// The mode of the call that made each handle and each allocation.
    handles: HashMap<Handle, u64>,
    memory: AllocationMap<u64>,
    /// How many calls of each kind are tested.
    counts: HashMap<u64, usize>,
}

impl Planner {
    fn consider(&mut self, call: &Call, function: &Function) {
        let is_pool = function.has(Property::ReadsPoolCounter);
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
        let number = self.recent.back().map_or(0, |last| last.number + 1);
        let this = Operation { call: call.index, number };
        // The player puts other work in the place of any that is too far back to be held.
        let is_wanted =
            |it: &Operation| is_pool || self.outstanding.values().any(|work| work == it);
        let mut wanted = self.recent.iter().copied().filter(is_wanted).peekable();
        let first = wanted.peek().unwrap_or(&this).call;
        match self.plan.windows.back_mut().filter(|last| first <= *last.end()) {
            Some(last) if number - self.window_start.number <= MAX_WINDOW => {
                *last = *last.start()..=call.index;
            }
            last => {
                let is_free =
                    |it: &Operation| last.as_ref().is_none_or(|last| it.call > *last.end());
                self.window_start = wanted.find(is_free).unwrap_or(this);
                self.plan.windows.push_back(self.window_start.call..=call.index);
            }
        }
        *self.counts.entry(kind).or_default() += 1;
        let outstanding =
            self.outstanding.iter().map(|(&stream, work)| Outstanding { stream, call: work.call });
        self.plan
            .tested
            .insert(call.index, outstanding.filter(|_| self.capturing.is_empty()).collect());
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
                    self.capturing.begin(call.load(stream, 0));
                }
                Effect::EndsCapture { stream, .. } => {
                    self.capturing.end(call.load(stream, 0));
                }
                _ => {}
            }
        }
    }

    fn follow_work(&mut self, call: &Call, function: &Function) {
        let is_queued = has_effect!(function, Effect::Enqueues(_));
        let before = self.outstanding.len();
        let mut follows_work = false;
        for effect in function.effects {
            match effect {
                Effect::Waits(None) => self.outstanding.clear(),
                Effect::Frees(_) if !is_queued => self.outstanding.clear(),
                Effect::Waits(Some(what)) | Effect::Polls(what) => {
                    _ = self.finish(call.load(what, 0))
                }
                // Whoever waits for the one stream from now on waits for the other's work too.
                Effect::Awaits { event, .. } => follows_work = self.finish(call.load(event, 0)),
                _ => {}
            }
        }
        walk(&call.args, |value| {
            if let Some((handle, Life::Destroy)) = Handle::of(value) {
                self.outstanding.remove(&handle.value);
            }
        });
        let stream = stream_of(call, function).filter(|_| self.capturing.is_empty());
        if stream.is_none() && self.outstanding.len() == before {
            return;
        }
        let number = self.recent.back().map_or(0, |last| last.number + 1);
        let operation = Operation { call: call.index, number };
        self.recent.push_back(operation);
        if self.recent.len() > REACH {
            self.recent.pop_front();
        }
        let only_orders = !follows_work
            && !has_effect!(function, Effect::Launches)
            && has_effect!(
                function,
                Effect::Records { .. }
                    | Effect::Awaits { .. }
                    | Effect::Allocates { .. }
                    | Effect::Frees(_)
            );
        match stream {
            // A copy from or to the host has returned with the default stream's work done.
            Some(_) if !is_queued && !call.attachments.is_empty() => _ = self.finish(None),
            Some(stream) if !only_orders => _ = self.outstanding.insert(stream, operation),
            _ => {}
        }
        if self.outstanding.len() > MAX_STREAMS {
            let oldest = self.outstanding.values().min().copied();
            self.outstanding.retain(|_, work| Some(*work) != oldest);
        }
    }

    /// Forgets the work that a stream or an event stands for, and says whether there was any.
    fn finish(&mut self, what: Option<u64>) -> bool {
        let (what, before) = (what.unwrap_or(0), self.outstanding.len());
        let (stream, up_to) = self.events.get(&what).copied().unwrap_or((what, u64::MAX));
        // The default stream and those that block wait for each other.
        let blocks = |stream| !self.non_blocking.contains(&stream);
        let is_included =
            |it| it == stream || (blocks(it) && blocks(stream) && (it == 0 || stream == 0));
        self.outstanding.retain(|&it, work| !is_included(it) || work.call > up_to);
        self.outstanding.len() < before
    }
}
