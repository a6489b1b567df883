//! Brings together the two read-backs of one piece of asynchronous work.
//!
//! Such bytes arrive with the first call that finds the work done. That may be another poll in the
//! replay than on the tape, or another thread's wait.

use std::collections::{BTreeMap, VecDeque};

use hiptape_trace::{Attachment, AttachmentKind, Call, CallId};

/// What two such read-backs have in common: the replayed call that started the work, and their size.
type Key = (CallId, u64);

#[derive(Default)]
pub(super) struct Arrivals {
    /// The replay's id of each recorded call at which their ordinals cease to run in step.
    ids: BTreeMap<CallId, CallId>,
    /// The read-backs that only the tape has had so far, and those that only the replay has.
    unmatched: [BTreeMap<Key, VecDeque<Attachment>>; 2],
}

impl Arrivals {
    /// Leaves a pair of calls with the read-backs that are now there on both sides, in the same order.
    /// With `are_due`, any other that they brought stays too, as a difference.
    pub(super) fn sort(&mut self, recorded: &mut Call, replayed: &mut Call, are_due: bool) {
        if self.replayed_id(recorded.id) != Some(replayed.id) {
            self.ids.insert(recorded.id, replayed.id);
        }
        let brought = [take_read_backs(recorded), take_read_backs(replayed)];
        let (calls, mut lonely) = ([recorded, replayed], Vec::new());
        for (side, read_backs) in brought.into_iter().enumerate() {
            for read_back in read_backs {
                let Some(key) = self.key(side, &read_back) else { continue };
                if let Some(partner) = self.take(1 - side, key) {
                    calls[side].attachments.push(read_back);
                    calls[1 - side].attachments.push(partner);
                } else {
                    self.unmatched[side].entry(key).or_default().push_back(read_back);
                    lonely.push((side, key));
                }
            }
        }
        for (side, key) in lonely.into_iter().filter(|_| are_due) {
            calls[side].attachments.extend(self.take(side, key));
        }
    }

    /// How many recorded read-backs have found no partner.
    pub(super) fn missed(&self) -> u64 {
        self.unmatched[0].values().map(|waiting| waiting.len() as u64).sum()
    }

    fn take(&mut self, side: usize, key: Key) -> Option<Attachment> {
        let mut waiting = self.unmatched[side].remove(&key)?;
        let first = waiting.pop_front();
        self.unmatched[side].extend((!waiting.is_empty()).then_some((key, waiting)));
        first
    }

    fn key(&self, side: usize, read_back: &Attachment) -> Option<Key> {
        let origin = read_back.origin?;
        let origin = if side == 0 { self.replayed_id(origin)? } else { origin };
        Some((origin, read_back.payload.size()))
    }

    fn replayed_id(&self, id: CallId) -> Option<CallId> {
        let (from, to) =
            self.ids.range(..=id).next_back().filter(|(from, _)| from.thread == id.thread)?;
        Some(CallId { ordinal: to.ordinal.wrapping_add(id.ordinal - from.ordinal), ..*to })
    }
}

fn take_read_backs(call: &mut Call) -> Vec<Attachment> {
    let is_late = |it: &mut Attachment| it.kind == AttachmentKind::ReadBack && it.origin.is_some();
    call.attachments.extract_if(.., is_late).collect()
}
