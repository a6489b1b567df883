//! Joins one thread's entries and returns into calls.

use std::collections::VecDeque;
use std::ops::Range;

use super::Tape;
use super::decode::Decoder;
use super::events::{Events, Step};
use crate::wire::Malformed;
use crate::wire::events::Context;
use crate::wire::values::Input;
use crate::{Attachment, Call, CallId, Fields};

/// Nested calls wait for the call around them, so that they follow it, until they take this much memory.
const MAX_NESTED_WEIGHT: usize = 4 << 20;

/// A call, with its place in the order of all threads.
pub(super) struct Placed {
    pub(super) call: Call,
    pub(super) tick: u64,
    /// About how much memory it takes.
    weight: usize,
}

/// A call that has not ended.
struct Running {
    /// `None` if it could not be decoded.
    call: Option<Placed>,
    nested: Vec<Placed>,
    nested_weight: usize,
}

/// Reading on would take more memory than was allowed.
pub(super) struct OverBudget;

pub(super) struct ThreadCalls {
    tape: Tape,
    events: Events,
    running: Vec<Running>,
    ready: VecDeque<Placed>,
    /// The memory that the calls in `running` and `ready` take.
    weight: usize,
}

impl ThreadCalls {
    pub(super) fn new(tape: &Tape, thread: usize) -> ThreadCalls {
        let (running, ready) = Default::default();
        ThreadCalls {
            tape: tape.clone(),
            events: Events::new(tape, thread),
            running,
            ready,
            weight: 0,
        }
    }

    /// About how much memory this holds.
    pub(super) fn weight(&self) -> usize {
        self.weight + self.events.weight()
    }

    /// Reads as far as the next call, and gives its tick.
    pub(super) fn peek(&mut self, budget: usize) -> Result<Option<u64>, OverBudget> {
        while self.ready.is_empty() {
            match self.events.next() {
                Some(step) => self.take(step),
                None if self.running.is_empty() => break,
                None => self.end_all(self.tape.index().ends_early),
            }
            if self.weight() > budget {
                return Err(OverBudget);
            }
        }
        Ok(self.ready.front().map(|placed| placed.tick))
    }

    /// The call that [`peek`](Self::peek) found.
    pub(super) fn pop(&mut self) -> Option<Call> {
        let placed = self.ready.pop_front()?;
        self.weight -= placed.weight;
        Some(placed.call)
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Enter { function, context, body } => {
                let call = self.entry(function, context, body);
                let call = call.inspect_err(|&malformed| self.events.report(malformed)).ok();
                self.weight += call.as_ref().map_or(0, |placed| placed.weight);
                self.running.push(Running { call, nested: Vec::new(), nested_weight: 0 });
            }
            Step::Return { function, body } => {
                let outcome = self.add_outcome(function, body);
                self.end(outcome.inspect_err(|&malformed| self.events.report(malformed)).is_err());
            }
            Step::Attach { body } => {
                if let Err(malformed) = self.add_attachment(body) {
                    self.events.report(malformed);
                }
            }
            Step::Unwound => self.end(false),
            Step::Lost => self.end_all(true),
        }
    }

    fn entry(
        &self,
        function: u32,
        context: Context,
        body: Range<usize>,
    ) -> Result<Placed, Malformed> {
        let signature = self.tape.index().schema.function(function)?;
        let mut decoder = Decoder::new(self.events.body(body.clone()));
        let tick = self.events.tick();
        let call = Call {
            index: 0,
            id: CallId { thread: self.events.thread_number(), ordinal: context.ordinal },
            function: signature.name.clone(),
            entered: self.tape.nanoseconds(tick),
            returned: None,
            args: decoder.fields(&signature.parameters)?,
            result: None,
            outputs: Fields::default(),
            attachments: Vec::new(),
            callback: context.callback.map(|(callback, _)| callback),
            callback_run: context.callback.map_or(0, |(_, run)| run),
            depth: self.running.len() as u32,
            model_index: signature.model_index,
        };
        Ok(Placed { call, tick, weight: size_of::<Placed>() + body.len() + decoder.weight() })
    }

    fn add_outcome(&mut self, function: u32, body: Range<usize>) -> Result<(), Malformed> {
        let Some(Running { call: Some(placed), .. }) = self.running.last_mut() else {
            return Ok(());
        };
        let signature = self.tape.index().schema.function(function)?;
        let mut decoder = Decoder::new(self.events.body(body.clone()));
        let (result, outputs) = decoder.outcome(signature)?;
        (placed.call.result, placed.call.outputs) = (Some(result), outputs);
        placed.call.returned = Some(self.tape.nanoseconds(self.events.tick()));
        // Another thread may free a value after this call's entry, for this call to return it again.
        if signature.creates {
            placed.tick = self.events.tick();
        }
        let weight = body.len() + decoder.weight();
        placed.weight += weight;
        self.weight += weight;
        Ok(())
    }

    fn add_attachment(&mut self, body: Range<usize>) -> Result<(), Malformed> {
        let Some(Running { call: Some(placed), .. }) = self.running.last_mut() else {
            return Ok(());
        };
        let weight = size_of::<Attachment>() + body.len();
        placed.call.attachments.extend(Input(self.events.body(body)).attachment()?);
        placed.weight += weight;
        self.weight += weight;
        Ok(())
    }

    /// Ends the innermost call. One whose end is `lost` is dropped: it may well have returned.
    fn end(&mut self, lost: bool) {
        let Some(Running { mut call, nested, .. }) = self.running.pop() else { return };
        self.weight -= call.take_if(|_| lost).map_or(0, |placed| placed.weight);
        let Some(outer) = self.running.last_mut() else {
            if let Some(call) = call {
                self.ready.push_back(call);
            }
            if !nested.is_empty() {
                self.ready.extend(nested);
            }
            return;
        };
        for placed in call.into_iter().chain(nested) {
            outer.nested_weight += placed.weight;
            outer.nested.push(placed);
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
