//! Merges the threads' calls into one order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Tape;
use super::thread_calls::{OverBudget, RawCall, ThreadCalls};

/// The most memory that the threads' current chunks and calls may take together.
const MAX_WEIGHT: usize = 512 << 20;

pub(super) struct Merge {
    tape: Tape,
    /// The thread of the current call, with its position.
    current: Option<(usize, Box<ThreadCalls>)>,
    /// Each other unfinished thread, with the tick of its next call or else of its start.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    /// Those of them that have started.
    waiting: Vec<Option<Box<ThreadCalls>>>,
    /// The memory that they take.
    weight: usize,
}

impl Merge {
    pub(super) fn new(tape: &Tape) -> Merge {
        let chunks = &tape.index().chunks;
        let starts = chunks.iter().map(|chunks| chunks[0].key.start);
        Merge {
            tape: tape.clone(),
            current: None,
            queue: starts.zip(0..).map(Reverse).collect(),
            waiting: chunks.iter().map(|_| None).collect(),
            weight: 0,
        }
    }

    /// The calls of the thread at this position alone.
    pub(super) fn of_thread(tape: &Tape, position: usize) -> Merge {
        let current = Some((position, Box::new(ThreadCalls::new(tape, position))));
        let (queue, waiting, weight) = Default::default();
        Merge { tape: tape.clone(), current, queue, waiting, weight }
    }

    /// Moves to the next call, and says whether there is one.
    #[inline]
    pub(super) fn advance(&mut self) -> bool {
        loop {
            if let Some((position, thread)) = &mut self.current {
                match thread.advance(MAX_WEIGHT.saturating_sub(self.weight)) {
                    Ok(true) => match self.queue.peek() {
                        Some(next) if next.0 < (thread.tick(), *position) => self.set_aside(),
                        _ => return true,
                    },
                    Ok(false) => self.current = None,
                    Err(OverBudget) => return self.give_up(),
                }
            }
            let Some(Reverse((_, position))) = self.queue.pop() else { return false };
            if let Some(thread) = self.waiting[position].take() {
                self.weight -= thread.weight();
                self.current = Some((position, thread));
                return true;
            }
            self.current = Some((position, Box::new(ThreadCalls::new(&self.tape, position))));
        }
    }

    /// The call that [`advance`](Self::advance) found.
    #[inline]
    pub(super) fn current(&self) -> Option<RawCall<'_>> {
        self.current.as_ref().map(|(_, thread)| thread.current())
    }

    fn set_aside(&mut self) {
        if let Some((position, thread)) = self.current.take() {
            self.queue.push(Reverse((thread.tick(), position)));
            self.weight += thread.weight();
            self.waiting[position] = Some(thread);
        }
    }

    #[cold]
    fn give_up(&mut self) -> bool {
        let finding = "its calls in flight are over the limit of 512 MiB, so the rest is not read";
        self.tape.index().damage.report(finding.into());
        self.queue.clear();
        self.current = None;
        false
    }
}
