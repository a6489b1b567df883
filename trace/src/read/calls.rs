//! Merges the threads' calls into one order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::Tape;
use super::thread_calls::{OverBudget, ThreadCalls};
use crate::Call;

/// The most memory that the threads' current chunks and calls may take together.
pub(super) const MAX_WEIGHT: usize = 512 << 20;

/// A tape's calls, read as they are asked for. See [`Tape::calls`].
pub struct Calls {
    tape: Tape,
    /// Each unfinished thread, with a tick that its next call does not precede.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    /// The threads that have started and not finished.
    threads: Vec<Option<Box<ThreadCalls>>>,
    weight: usize,
    next_index: u64,
}

impl Calls {
    pub(super) fn new(tape: &Tape) -> Calls {
        let chunks = &tape.index().chunks;
        let starts = chunks.iter().map(|chunks| chunks[0].key.start);
        Calls {
            tape: tape.clone(),
            queue: starts.zip(0..).map(Reverse).collect(),
            threads: chunks.iter().map(|_| None).collect(),
            weight: 0,
            next_index: 0,
        }
    }
}

impl Iterator for Calls {
    type Item = Call;

    fn next(&mut self) -> Option<Call> {
        loop {
            let alone = self.queue.len() == 1;
            let mut first = self.queue.peek_mut()?;
            let Reverse((earliest, position)) = *first;
            let slot = &mut self.threads[position];
            let thread =
                slot.get_or_insert_with(|| Box::new(ThreadCalls::new(&self.tape, position)));
            self.weight -= thread.weight();
            let call = match thread.peek(MAX_WEIGHT.saturating_sub(self.weight)) {
                Ok(Some(tick)) if alone || tick <= earliest => thread.pop(),
                Ok(Some(tick)) => {
                    *first = Reverse((tick, position));
                    None
                }
                Ok(None) => {
                    PeekMut::pop(first);
                    *slot = None;
                    continue;
                }
                Err(OverBudget) => break,
            };
            self.weight += thread.weight();
            if let Some(mut call) = call {
                call.index = self.next_index;
                self.next_index += 1;
                return Some(call);
            }
        }
        let finding = "its calls in flight are over the limit of 512 MiB, so the rest is not read";
        self.tape.index().damage.report(finding.into());
        self.queue.clear();
        None
    }
}
