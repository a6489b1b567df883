//! Joins one thread's entries and returns into calls, and decodes nothing.

use std::collections::VecDeque;
use std::ops::Range;

use super::Tape;
use super::events::{Events, Step};
use crate::wire::events::Context;
use crate::wire::values::put_counted;

/// Nested calls wait for the call around them, so that they follow it, until they take this much memory.
const MAX_NESTED_WEIGHT: usize = 4 << 20;

/// What the events say of a call, apart from their bodies.
#[derive(Clone, Copy, Default)]
pub(super) struct Outline {
    /// The tape's number for its function.
    pub(super) function: u32,
    pub(super) depth: u32,
    pub(super) context: Context,
    pub(super) entered: u64,
    pub(super) returned: Option<u64>,
}

/// A call, with its events' bodies as they are on the tape.
#[derive(Clone, Copy)]
pub(super) struct RawCall<'a> {
    pub(super) thread: u32,
    pub(super) outline: &'a Outline,
    pub(super) entry: &'a [u8],
    /// Empty if it never returned.
    pub(super) exit: &'a [u8],
    /// Each with its length before it.
    pub(super) attachments: &'a [u8],
}

/// A call whose bodies are copied, since other events lie between them.
#[derive(Default)]
struct Gathered {
    outline: Outline,
    entry: Vec<u8>,
    exit: Vec<u8>,
    attachments: Vec<u8>,
}

impl Gathered {
    /// About how much memory it takes.
    fn weight(&self) -> usize {
        size_of::<Gathered>() + self.entry.len() + self.exit.len() + self.attachments.len()
    }
}

/// A call that has not ended.
struct Running {
    call: Gathered,
    nested: Vec<Gathered>,
    nested_weight: usize,
}

/// Reading on would take more memory than was allowed.
pub(super) struct OverBudget;

pub(super) struct ThreadCalls {
    tape: Tape,
    events: Events,
    thread: u32,
    running: Vec<Running>,
    ready: VecDeque<Gathered>,
    /// The memory that the calls in `running` and `ready` take.
    weight: usize,
    /// The current call. Its bodies are these parts of the chunk, if not those in here.
    current: Gathered,
    in_chunk: Option<[Range<usize>; 2]>,
}

impl ThreadCalls {
    pub(super) fn new(tape: &Tape, position: usize) -> ThreadCalls {
        let events = Events::new(tape, position);
        let (running, ready, weight, current, in_chunk) = Default::default();
        let thread = events.thread_number();
        ThreadCalls {
            tape: tape.clone(),
            events,
            thread,
            running,
            ready,
            weight,
            current,
            in_chunk,
        }
    }

    /// About how much memory this holds.
    pub(super) fn weight(&self) -> usize {
        self.weight + self.events.weight() + self.current.weight()
    }

    /// Moves to the next call, and says whether there is one.
    #[inline]
    pub(super) fn advance(&mut self, budget: usize) -> Result<bool, OverBudget> {
        if self.running.is_empty() && self.ready.is_empty() {
            self.in_chunk = self.events.whole_call(&mut self.current.outline);
            if self.in_chunk.is_some() {
                return Ok(true);
            }
        }
        self.gather(budget)
    }

    #[inline(never)]
    fn gather(&mut self, budget: usize) -> Result<bool, OverBudget> {
        loop {
            if let Some(call) = self.ready.pop_front() {
                self.weight -= call.weight();
                (self.current, self.in_chunk) = (call, None);
                return Ok(true);
            }
            match self.events.next() {
                Some(step) => self.take(step),
                None if self.running.is_empty() => return Ok(false),
                None => self.end_all(self.tape.index().ends_early),
            }
            if self.weight() > budget {
                return Err(OverBudget);
            }
        }
    }

    /// The call that [`advance`](Self::advance) found.
    #[inline]
    pub(super) fn current(&self) -> RawCall<'_> {
        let Gathered { outline, entry, exit, attachments } = &self.current;
        let [entry, exit, attachments]: [&[u8]; 3] = match self.in_chunk.clone() {
            Some([entry, exit]) => [self.events.body(entry), self.events.body(exit), &[]],
            None => [entry, exit, attachments],
        };
        RawCall { thread: self.thread, outline, entry, exit, attachments }
    }

    /// The current call's place in the order of all threads.
    pub(super) fn tick(&self) -> u64 {
        let Outline { function, entered, returned, .. } = self.current.outline;
        // Another thread may free a value after this call's entry, for this call to return it again.
        let creates = self.tape.index().schema.function(function).is_ok_and(|it| it.creates);
        returned.filter(|_| creates).unwrap_or(entered)
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Enter { function, context, body } => {
                let (depth, entered) = (self.running.len() as u32, self.events.tick());
                let outline = Outline { function, depth, context, entered, returned: None };
                let entry = self.events.body(body).to_vec();
                let call = Gathered { outline, entry, ..Gathered::default() };
                self.weight += call.weight();
                self.running.push(Running { call, nested: Vec::new(), nested_weight: 0 });
            }
            Step::Return { body, .. } => {
                if let Some(Running { call, .. }) = self.running.last_mut() {
                    self.weight += body.len();
                    call.exit = self.events.body(body).to_vec();
                    call.outline.returned = Some(self.events.tick());
                }
                self.end(false);
            }
            Step::Attach { body } => {
                if let Some(Running { call, .. }) = self.running.last_mut() {
                    self.weight -= call.weight();
                    put_counted(&mut call.attachments, self.events.body(body));
                    self.weight += call.weight();
                }
            }
            Step::Unwound => self.end(false),
            Step::Lost => self.end_all(true),
        }
    }

    /// Ends the innermost call. One whose end is `lost` is dropped: it may well have returned.
    fn end(&mut self, lost: bool) {
        let Some(Running { call, nested, .. }) = self.running.pop() else { return };
        if lost {
            self.weight -= call.weight();
        }
        let ended = (!lost).then_some(call).into_iter().chain(nested);
        let Some(outer) = self.running.last_mut() else { return self.ready.extend(ended) };
        for call in ended {
            outer.nested_weight += call.weight();
            outer.nested.push(call);
        }
        if outer.nested_weight > MAX_NESTED_WEIGHT {
            for running in &mut self.running {
                self.ready.extend(running.nested.drain(..));
                running.nested_weight = 0;
            }
        }
    }

    fn end_all(&mut self, lost: bool) {
        while !self.running.is_empty() {
            self.end(lost);
        }
    }
}
