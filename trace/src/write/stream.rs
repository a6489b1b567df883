//! One thread's events, on their way through its window into chunks.

use std::ops::Range;

use super::file::TapeFile;
use super::window::{CAPACITY, Window};
use crate::wire::events::{ChunkKey, Context, Event, EventKind};
use crate::wire::frame::{Frame, Kind};

/// A chunk with no more bytes a call than this is not worth the time to compress.
const SMALL_ENOUGH: usize = 7;

pub(super) struct Stream {
    window: Window,
    key: ChunkKey,
    context: Context,
    /// The ordinal of the first call in the window.
    first_ordinal: u64,
    /// The tick of the last event.
    tick: u64,
    /// By function number, where the window holds the body of its last entry and its last return.
    latest: Vec<[Range<usize>; 2]>,
    /// Whether a chunk could not be written. The window then stays as it is, the last that is known.
    stopped: bool,
}

impl Stream {
    pub(super) fn new(window: Window, thread: u32, context: Context, tick: u64) -> Stream {
        let key = ChunkKey { thread, sequence: 0, start: tick };
        let latest = Vec::new();
        let mut stream =
            Stream { window, key, context, first_ordinal: 0, tick, latest, stopped: false };
        stream.restart();
        stream
    }

    #[inline(always)]
    pub(super) fn thread(&self) -> u32 {
        self.key.thread
    }

    #[inline(always)]
    pub(super) fn context(&self) -> Context {
        self.context
    }

    /// Empties the window if a body of this size would not fit, so that the next event is quick.
    #[inline(always)]
    pub(super) fn make_room(&mut self, file: &TapeFile, body_size: usize) {
        if self.window.room() < body_size + Event::OVERHEAD {
            self.next_chunk(file, None);
        }
    }

    /// The number of the chunk that takes the next event, if one with no body is sure to fit.
    #[inline(always)]
    pub(super) fn open_chunk(&self) -> Option<u32> {
        (!self.stopped && self.window.room() >= Event::OVERHEAD).then_some(self.key.sequence)
    }

    /// Repeats the function's last entry, which must be in the [open chunk](Self::open_chunk).
    #[inline(always)]
    pub(super) fn enter_again(&mut self, function: u32, tick: u64) {
        self.context.ordinal += 1;
        self.again(EventKind::EnterAgain, function, tick);
    }

    /// Repeats the function's last return, which must be in the [open chunk](Self::open_chunk).
    #[inline(always)]
    pub(super) fn leave_again(&mut self, tick: u64) {
        self.again(EventKind::ReturnAgain, 0, tick);
    }

    #[inline(always)]
    fn again(&mut self, kind: EventKind, function: u32, tick: u64) {
        let elapsed = tick.saturating_sub(self.tick);
        self.tick += elapsed;
        self.window.push(&Event { kind, function, elapsed, body: &[] });
    }

    /// Adds an entry, after [`make_room`](Self::make_room). Says whether it repeats the last one.
    #[inline(always)]
    pub(super) fn enter(&mut self, file: &TapeFile, function: u32, tick: u64, body: &[u8]) -> bool {
        self.context.ordinal += 1;
        self.repeatable::<0>(file, function, tick, body)
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, file: &TapeFile, function: u32, tick: u64, body: &[u8]) {
        self.make_room(file, body.len());
        self.repeatable::<1>(file, function, tick, body);
    }

    /// Adds an event that takes no time and names no function.
    pub(super) fn push(&mut self, file: &TapeFile, kind: EventKind, body: &[u8]) {
        self.make_room(file, body.len());
        self.put(file, &Event { kind, function: 0, elapsed: 0, body });
    }

    pub(super) fn set_context(&mut self, file: &TapeFile, context: Context) {
        self.context = context;
        self.push(file, EventKind::Context, &context.encode());
    }

    /// Writes what is left, and gives up the window unless it is still needed.
    pub(super) fn close(mut self, file: &TapeFile) -> Option<Window> {
        self.write_chunk(file, None);
        (!self.stopped).then_some(self.window)
    }

    /// Adds an entry (`SIDE` 0) or a return (1), without its body if that is the same as last time.
    #[inline(always)]
    fn repeatable<const SIDE: usize>(
        &mut self,
        file: &TapeFile,
        function: u32,
        tick: u64,
        body: &[u8],
    ) -> bool {
        let elapsed = tick.saturating_sub(self.tick);
        let index = function as usize;

        if self.latest.get(index).is_some_and(|latest| self.window.holds(&latest[SIDE], body))
            && !self.stopped
        {
            let named = if SIDE == 0 { function } else { 0 };
            self.again([EventKind::EnterAgain, EventKind::ReturnAgain][SIDE], named, tick);
            return true;
        }
        let kind = [EventKind::Enter, EventKind::Return][SIDE];
        if let Some(place) = self.put(file, &Event { kind, function, elapsed, body }) {
            if self.latest.len() <= index {
                self.latest.resize(index + 1, Default::default());
            }
            self.latest[index][SIDE] = place;
        }
        false
    }

    /// Adds an event after [`make_room`](Self::make_room). Returns where the window holds its body.
    fn put(&mut self, file: &TapeFile, event: &Event) -> Option<Range<usize>> {
        self.tick += event.elapsed;
        if self.stopped {
            None
        } else if event.body.len() + Event::OVERHEAD + Context::EVENT_SIZE > CAPACITY {
            self.next_chunk(file, Some(event));
            None
        } else {
            Some(self.window.push(event))
        }
    }

    /// Moves the window's events to a chunk, with a `last` one that no window could hold.
    #[cold]
    fn next_chunk(&mut self, file: &TapeFile, last: Option<&Event>) {
        self.write_chunk(file, last);
        if !self.stopped {
            self.key = ChunkKey { sequence: self.key.sequence + 1, start: self.tick, ..self.key };
            self.restart();
        }
    }

    fn write_chunk(&mut self, file: &TapeFile, last: Option<&Event>) {
        if self.stopped {
            return;
        }
        let mut events = std::borrow::Cow::from(self.window.events());
        if let Some(event) = last {
            event.encode(events.to_mut());
        }
        let calls = (self.context.ordinal - self.first_ordinal) as usize;
        let frame = if events.len() <= calls * SMALL_ENOUGH { Frame::plain } else { Frame::packed };
        self.stopped = !file.append(&frame(Kind::CHUNK, self.key.encode(), &events));
    }

    fn restart(&mut self) {
        self.window.restart(self.key);
        self.latest.clear();
        self.first_ordinal = self.context.ordinal;
        let body = self.context.encode();
        self.window.push(&Event { kind: EventKind::Context, function: 0, elapsed: 0, body: &body });
    }
}
