//! Collapses polling loops, whose length depends on the machine.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use hiptape_api::model::{Abi, Effect};

use super::NormalCall;
use crate::Call;

/// The most streams and events that one loop is taken to poll.
const MAX_TARGETS: usize = 1024;

/// A call in normal form, whose memory equal calls may share.
pub(crate) struct SharedCall {
    pub(crate) index: u64,
    /// The tape's number for its function.
    pub(crate) function: usize,
    /// Its own index may be that of an equal, earlier call.
    pub(crate) call: Arc<NormalCall>,
}

impl SharedCall {
    pub(crate) fn to_call(&self) -> NormalCall {
        NormalCall { index: self.index, ..NormalCall::clone(&self.call) }
    }
}

#[derive(Default)]
pub(super) struct Polls {
    /// By thread, the latest "not ready" of each target that it has polled since its last other call.
    waiting: BTreeMap<u32, Vec<Poll>>,
    pub(super) ready: VecDeque<SharedCall>,
}

struct Poll {
    target: u64,
    call: SharedCall,
    /// The call with which the program cleared or read the "not ready".
    follow_up: Option<SharedCall>,
}

impl Polls {
    /// Whether some thread may be in a polling loop.
    pub(super) fn any_wait(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Takes a call that was not ready, or whose thread may be in a polling loop.
    pub(super) fn add(&mut self, call: &Call, abi: Abi, normal: SharedCall) {
        let mut polls = self.waiting.remove(&call.id.thread).unwrap_or_default();
        match (polled(call, abi), polls.last_mut()) {
            (Some(target), _) => {
                polls.retain(|poll| poll.target != target || !poll.call.call.data.is_empty());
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

    /// Ends one thread's loop, if there is any.
    pub(super) fn end_one(&mut self) -> Option<()> {
        self.waiting.pop_first().map(|(_, polls)| self.release(polls))
    }

    fn release(&mut self, polls: Vec<Poll>) {
        for poll in polls {
            self.ready.push_back(poll.call);
            self.ready.extend(poll.follow_up);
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
