//! Collapses polling loops, whose length depends on the machine.

use std::collections::{BTreeMap, VecDeque};

use hiptape_api::model::{Abi, Effect};

use super::NormalCall;
use super::normaliser::Normaliser;
use crate::{Call, Calls, Tape};

/// The most streams and events that one loop is taken to poll.
const MAX_TARGETS: usize = 1024;

/// A tape's calls in normal form. See [`calls`](super::calls).
pub struct NormalCalls {
    abi: Abi,
    calls: Calls,
    normaliser: Normaliser,
    /// By thread, the latest "not ready" of each target that it has polled since its last other call.
    waiting: BTreeMap<u32, Vec<Poll>>,
    ready: VecDeque<NormalCall>,
    /// The index of the last call that is wanted.
    last: u64,
}

struct Poll {
    target: u64,
    call: NormalCall,
    /// The call with which the program cleared or read the "not ready".
    follow_up: Option<NormalCall>,
}

impl NormalCalls {
    pub(super) fn new(tape: &Tape) -> NormalCalls {
        NormalCalls {
            abi: tape.abi(),
            calls: tape.calls(),
            normaliser: Normaliser::new(tape),
            waiting: BTreeMap::new(),
            ready: VecDeque::new(),
            last: u64::MAX,
        }
    }

    /// Also reduces numbers that equal an earlier fact of the device.
    pub(super) fn following_facts(mut self) -> NormalCalls {
        self.normaliser.follows_facts = true;
        self
    }

    /// Ends with the call at this index, and reads no further than it must.
    pub fn up_to(self, last: u64) -> NormalCalls {
        NormalCalls { last, ..self }
    }

    /// Takes a call that is a poll, or whose thread may be in a polling loop.
    fn add(&mut self, call: &Call, target: Option<u64>, normal: NormalCall) {
        let mut polls = self.waiting.remove(&normal.thread).unwrap_or_default();
        match (target, polls.last_mut()) {
            (Some(target), _) => {
                polls.retain(|poll| poll.target != target || !poll.call.data.is_empty());
                if call.was_not_ready() {
                    polls.push(Poll { target, call: normal, follow_up: None });
                } else {
                    self.ready.push_back(normal);
                }
                if polls.len() > MAX_TARGETS {
                    self.release(std::mem::take(&mut polls));
                }
            }
            (None, Some(Poll { follow_up: follow_up @ None, .. })) if follows_poll(call) => {
                *follow_up = Some(normal);
            }
            (None, _) => {
                self.release(std::mem::take(&mut polls));
                self.ready.push_back(normal);
            }
        }
        if !polls.is_empty() {
            self.waiting.insert(call.id.thread, polls);
        }
    }

    fn release(&mut self, polls: Vec<Poll>) {
        for poll in polls {
            self.ready.push_back(poll.call);
            self.ready.extend(poll.follow_up);
        }
    }
}

impl Iterator for NormalCalls {
    type Item = NormalCall;

    fn next(&mut self) -> Option<NormalCall> {
        loop {
            if let Some(call) = self.ready.pop_front() {
                if call.index <= self.last {
                    return Some(call);
                }
                continue;
            }
            let Some(call) = self.calls.next() else {
                let (_, polls) = self.waiting.pop_first()?;
                self.release(polls);
                continue;
            };
            if call.index > self.last && self.waiting.is_empty() {
                return None;
            }
            let normal = self.normaliser.normalise(&call);
            let target = polled(&call, self.abi);
            if target.is_none() && self.waiting.is_empty() {
                return Some(normal);
            }
            self.add(&call, target, normal);
        }
    }
}

/// The stream or event that a call polls.
pub(crate) fn polled(call: &Call, abi: Abi) -> Option<u64> {
    call.model(abi)?.effects.iter().find_map(|effect| match effect {
        Effect::Polls(target) => call.load(target, 0),
        _ => None,
    })
}

/// Whether a call reads no other last error than a poll may have left.
fn follows_poll(call: &Call) -> bool {
    call.reads_last_error() && (call.succeeded() || call.was_not_ready())
}
