//! A tape's calls, read some way ahead.

use std::collections::{HashMap, VecDeque};

use hiptape_trace::{Attachment, Call, CallId, Calls, Moment, Tape};

const CALLS_AHEAD: usize = 256;

pub(super) struct Lookahead {
    calls: Calls,
    ahead: VecDeque<Call>,
    /// The call that was taken last, if it has samples. The player may still be making way for it.
    current: Option<Call>,
    /// The ordinal of the last call that was taken from each thread.
    taken: HashMap<u32, u64>,
}

impl Lookahead {
    pub(super) fn new(tape: &Tape) -> Lookahead {
        Lookahead {
            calls: tape.calls(),
            ahead: VecDeque::new(),
            current: None,
            taken: HashMap::new(),
        }
    }

    pub(super) fn take(&mut self) -> Option<Call> {
        self.ahead.extend(self.calls.by_ref().take(CALLS_AHEAD.saturating_sub(self.ahead.len())));
        let call = self.ahead.pop_front()?;
        self.taken.insert(call.id.thread, call.id.ordinal);
        self.current = call.attachments.iter().any(|it| it.sample.is_some()).then(|| call.clone());
        Some(call)
    }

    /// A call with samples that was the last to be taken, or has not been yet.
    pub(super) fn peek(&mut self, index: u64) -> Option<&Call> {
        if self.current.as_ref().is_some_and(|call| call.index == index) {
            return self.current.as_ref();
        }
        while self.ahead.back().is_none_or(|last| last.index < index) {
            self.ahead.push_back(self.calls.next()?);
        }
        self.ahead.get(index.checked_sub(self.ahead.front()?.index)? as usize)
    }

    /// What the calls that were taken will turn out to have done.
    pub(super) fn consequences(&self) -> impl Iterator<Item = &Attachment> {
        self.ahead.iter().take(CALLS_AHEAD).flat_map(|call| &call.attachments).filter(
            |attachment| {
                let is_taken = |id: CallId| self.taken.get(&id.thread) >= Some(&id.ordinal);
                attachment.origin.is_some_and(is_taken) || is_unawaited(attachment)
            },
        )
    }
}

/// Whether it shows, as memory was given up, what work that no call waited for had left there.
pub(super) fn is_unawaited(attachment: &Attachment) -> bool {
    attachment.sample.is_some_and(|sample| sample.moment == Moment::End)
}
