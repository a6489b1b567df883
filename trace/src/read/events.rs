//! One thread's events, across its chunks and with repeats spelled out.

use std::ops::Range;

use super::Tape;
use super::index::Source;
use super::thread_calls::Outline;
use crate::wire::events::{Context, Event, EventKind};
use crate::wire::values::Input;
use crate::wire::{MAX_CALL_DEPTH, MAX_FUNCTIONS, Malformed};

/// What happened next on a thread. Each step but the first and last belongs to an earlier `Enter`.
pub(super) enum Step {
    Enter {
        function: u32,
        context: Context,
        body: Range<usize>,
    },
    Return {
        function: u32,
        body: Range<usize>,
    },
    Attach {
        body: Range<usize>,
    },
    Unwound,
    /// Events are missing here, so the ends of the calls that were running are unknown.
    Lost,
}

pub(super) struct Events {
    tape: Tape,
    /// The thread's position in the tape's list.
    thread: usize,
    next_chunk: usize,
    next_sequence: u32,
    chunk: Vec<u8>,
    /// How much of the chunk has been read.
    read: usize,
    tick: u64,
    context: Context,
    /// The functions of the calls that are running.
    running: Vec<u32>,
    /// By function, where the chunk holds the body of its last entry and its last return.
    latest: Vec<[Option<Range<usize>>; 2]>,
}

impl Events {
    pub(super) fn new(tape: &Tape, thread: usize) -> Events {
        Events {
            tape: tape.clone(),
            thread,
            next_chunk: 0,
            next_sequence: 0,
            chunk: Vec::new(),
            read: 0,
            tick: 0,
            context: Context::default(),
            running: Vec::new(),
            latest: Vec::new(),
        }
    }

    pub(super) fn thread_number(&self) -> u32 {
        self.tape.threads()[self.thread].number
    }

    /// The tick of the last step.
    pub(super) fn tick(&self) -> u64 {
        self.tick
    }

    /// The body of the last step.
    #[inline]
    pub(super) fn body(&self, body: Range<usize>) -> &[u8] {
        &self.chunk[body]
    }

    /// About how much memory this holds.
    pub(super) fn weight(&self) -> usize {
        self.chunk.len() + size_of_val(&self.latest[..])
    }

    /// Reads a call whose return comes straight after its entry, as nearly all do, and gives the two
    /// bodies. Anything else is left for [`next`](Self::next). No call may be running.
    #[inline]
    pub(super) fn whole_call(&mut self, outline: &mut Outline) -> Option<[Range<usize>; 2]> {
        let mut input = Input(self.chunk.get(self.read..)?);
        let entry = Event::decode(&mut input).ok()?;
        let entry_end = self.chunk.len() - input.0.len();
        let exit = Event::decode(&mut input).ok()?;
        let end = self.chunk.len() - input.0.len();
        let latest = self.latest.get_mut(entry.function as usize)?;
        let entry_body = match entry.kind {
            EventKind::Enter => entry_end - entry.body.len()..entry_end,
            EventKind::EnterAgain => latest[0].clone()?,
            _ => return None,
        };
        let exit_body = match exit.kind {
            EventKind::Return if exit.function == entry.function => end - exit.body.len()..end,
            EventKind::ReturnAgain => latest[1].clone()?,
            _ => return None,
        };
        *latest = [Some(entry_body.clone()), Some(exit_body.clone())];
        let (function, context) = (entry.function, self.context);
        let entered = self.tick.saturating_add(entry.elapsed);
        (self.read, self.tick) = (end, entered.saturating_add(exit.elapsed));
        self.context.ordinal = context.ordinal.wrapping_add(1);
        *outline = Outline { function, depth: 0, context, entered, returned: Some(self.tick) };
        Some([entry_body, exit_body])
    }

    fn lose(&mut self, malformed: Malformed) -> Step {
        self.tape.report_lost_calls(self.thread_number(), malformed);
        self.read = self.chunk.len();
        self.running.clear();
        Step::Lost
    }

    /// Loads the next chunk, and says whether there is one.
    fn load(&mut self) -> Result<bool, Malformed> {
        let Some(chunk) = self.tape.index().chunks[self.thread].get(self.next_chunk) else {
            return Ok(false);
        };
        if std::mem::replace(&mut self.next_sequence, chunk.key.sequence) != chunk.key.sequence {
            return Err(Malformed("a chunk is missing"));
        }
        self.next_chunk += 1;
        self.next_sequence = chunk.key.sequence.wrapping_add(1);
        self.chunk = match &chunk.source {
            Source::Frame(frame) => self.tape.file().body(frame)?,
            Source::Window(events) => events.clone(),
        };
        (self.read, self.tick) = (0, chunk.key.start);
        self.latest.clear();
        Ok(true)
    }

    /// Reads one event, which may make no step.
    fn event(&mut self) -> Result<Option<Step>, Malformed> {
        let mut input = Input(&self.chunk[self.read..]);
        let Event { kind, function, elapsed, body } = Event::decode(&mut input)?;
        self.read = self.chunk.len() - input.0.len();
        self.tick = self.tick.saturating_add(elapsed);
        let place = self.read - body.len()..self.read;
        Ok(match kind {
            EventKind::Enter | EventKind::EnterAgain => {
                if self.running.len() == MAX_CALL_DEPTH {
                    return Err(Malformed("they are nested past the limit of 64"));
                }
                let body = self.recall(function, 0, (kind == EventKind::Enter).then_some(place))?;
                let context = self.context;
                self.context.ordinal = context.ordinal.wrapping_add(1);
                self.running.push(function);
                Some(Step::Enter { function, context, body })
            }
            EventKind::Return => {
                let body = self.recall(function, 1, Some(place))?;
                match self.running.pop() {
                    Some(entered) if entered != function => {
                        return Err(Malformed("a return does not match its entry"));
                    }
                    entered => entered.map(|_| Step::Return { function, body }),
                }
            }
            EventKind::ReturnAgain => match self.running.pop() {
                Some(function) => {
                    Some(Step::Return { function, body: self.recall(function, 1, None)? })
                }
                None => None,
            },
            EventKind::Attach => self.running.last().map(|_| Step::Attach { body: place }),
            EventKind::Unwound => self.running.pop().map(|_| Step::Unwound),
            EventKind::Context => {
                self.context = Context::decode(body)?;
                None
            }
            EventKind::Extension => None,
        })
    }

    /// The latest body of a function's entry (side 0) or return (1), which `new` replaces.
    fn recall(
        &mut self,
        function: u32,
        side: usize,
        new: Option<Range<usize>>,
    ) -> Result<Range<usize>, Malformed> {
        let function = function as usize;
        if function >= MAX_FUNCTIONS {
            return Err(Malformed("a function is not defined"));
        }
        if self.latest.len() <= function {
            self.latest.resize(function + 1, Default::default());
        }
        let latest = &mut self.latest[function][side];
        if new.is_some() {
            *latest = new;
        }
        latest.clone().ok_or(Malformed("an event repeats nothing"))
    }
}

impl Iterator for Events {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        loop {
            let outcome = if self.read < self.chunk.len() {
                self.event()
            } else {
                match self.load() {
                    Ok(false) => return None,
                    loaded => loaded.map(|_| None),
                }
            };
            match outcome {
                Ok(None) => {}
                Ok(step) => return step,
                Err(malformed) => return Some(self.lose(malformed)),
            }
        }
    }
}
