//! A thread's events, and the chunks and windows that hold them.

use super::Malformed;
use super::frame::{Key, u32_at, u64_at};
use super::values::{Input, Sink, put_number};
use crate::HostCallback;

/// What an event says. It fills the low three bits of the event's head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventKind {
    /// A call starts; the head names its function and the body holds its arguments.
    Enter,
    /// The same, with the body of that function's last entry in this chunk.
    EnterAgain,
    /// The innermost call returns; the body holds its result and outputs.
    Return,
    /// The same, with the body of that function's last return in this chunk.
    ReturnAgain,
    /// The body holds an attachment of the innermost call.
    Attach,
    /// The body holds a [`Context`].
    Context,
    /// An exception left the innermost call.
    Unwound,
    /// Reserved for additions, which the head tells apart. Readers skip the body.
    Extension,
}

impl EventKind {
    const ALL: [EventKind; 8] = [
        Self::Enter,
        Self::EnterAgain,
        Self::Return,
        Self::ReturnAgain,
        Self::Attach,
        Self::Context,
        Self::Unwound,
        Self::Extension,
    ];

    #[inline(always)]
    fn has_body(self) -> bool {
        !matches!(self, Self::EnterAgain | Self::ReturnAgain | Self::Unwound)
    }
}

/// One event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a> {
    pub(crate) kind: EventKind,
    /// The tape's number for the function of an entry or a `Return`, else 0.
    pub(crate) function: u32,
    /// The ticks since the event before, or since the start of the chunk.
    pub(crate) elapsed: u64,
    pub(crate) body: &'a [u8],
}

impl<'a> Event<'a> {
    /// The most bytes that an event takes besides its body.
    pub(crate) const OVERHEAD: usize = 20;

    #[inline(always)]
    pub(crate) fn encode(&self, out: &mut impl Sink) {
        put_number(out, u64::from(self.function) << 3 | self.kind as u64);
        put_number(out, self.elapsed);
        if self.kind.has_body() {
            put_number(out, self.body.len() as u64);
            self.body.iter().for_each(|&byte| out.put(byte));
        }
    }

    #[inline(always)]
    pub(crate) fn decode(input: &mut Input<'a>) -> Result<Event<'a>, Malformed> {
        let head = input.number()?;
        let kind = EventKind::ALL[head as usize & 7];
        let function = u32::try_from(head >> 3).map_err(|_| Malformed("a number is too large"))?;
        let elapsed = input.number()?;
        let body = if kind.has_body() { input.counted()? } else { &[] };
        Ok(Event { kind, function, elapsed, body })
    }
}

/// What holds for the calls that are entered next. Each chunk starts with one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Context {
    /// The ordinal of the next call.
    pub(crate) ordinal: u64,
    /// The callback that is running, and the number of this run, from 1.
    pub(crate) callback: Option<(HostCallback, u64)>,
}

impl Context {
    /// The most bytes that its event takes.
    pub(crate) const EVENT_SIZE: usize = Event::OVERHEAD + 41;

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        put_number(&mut body, self.ordinal);
        body.push(self.callback.is_some().into());
        if let Some((callback, run)) = self.callback {
            put_number(&mut body, callback.function);
            put_number(&mut body, callback.data);
            put_number(&mut body, run);
        }
        body
    }

    pub(crate) fn decode(body: &[u8]) -> Result<Context, Malformed> {
        let mut input = Input(body);
        let ordinal = input.number()?;
        let callback = match input.flag()? {
            true => Some((
                HostCallback { function: input.number()?, data: input.number()? },
                input.number()?,
            )),
            false => None,
        };
        Ok(Context { ordinal, callback })
    }
}

/// Which part of which thread's events a chunk or a window holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ChunkKey {
    pub(crate) thread: u32,
    /// The number of the thread's chunks before this one.
    pub(crate) sequence: u32,
    /// The tick from which its first event counts.
    pub(crate) start: u64,
}

impl ChunkKey {
    pub(crate) fn encode(&self) -> Key {
        (u128::from(self.thread) | u128::from(self.sequence) << 32 | u128::from(self.start) << 64)
            .to_le_bytes()
    }

    pub(crate) fn decode(key: &[u8]) -> ChunkKey {
        ChunkKey { thread: u32_at(key, 0), sequence: u32_at(key, 4), start: u64_at(key, 8) }
    }
}

/// The layout of a window: a commit word, a [`ChunkKey`], and then events.
pub(crate) mod window {
    use super::{ChunkKey, Malformed, u32_at};

    /// The window starts at the first multiple of this in the file, within its frame's body.
    pub(crate) const ALIGNMENT: u64 = 8;
    pub(crate) const KEY_AT: usize = 8;
    pub(crate) const EVENTS_AT: usize = 24;

    /// Adds a byte to a checksum that is cheap enough to keep up to date after every event.
    #[inline(always)]
    pub(crate) fn add_to_checksum(checksum: u32, byte: u8) -> u32 {
        checksum.wrapping_mul(33).wrapping_add(byte.into())
    }

    pub(crate) fn checksum(bytes: &[u8]) -> u32 {
        bytes.iter().copied().fold(5381, add_to_checksum)
    }

    /// The word that says where the events end, with the checksum of the key and the events.
    #[inline(always)]
    pub(crate) fn commit_word(end: usize, checksum: u32) -> u64 {
        u64::from(checksum) << 32 | end as u64
    }

    /// The committed events of a window, if it has any.
    pub(crate) fn decode(window: &[u8]) -> Result<Option<(ChunkKey, &[u8])>, Malformed> {
        const DAMAGED: Malformed = Malformed("its checksum is wrong");
        let commit = window.get(..KEY_AT).ok_or(DAMAGED)?;
        let (end, expected) = (u32_at(commit, 0) as usize, u32_at(commit, 4));
        if (end, expected) == (0, 0) {
            return Ok(None);
        }
        let events = window.get(EVENTS_AT..end).ok_or(DAMAGED)?;
        if checksum(&window[KEY_AT..end]) != expected {
            return Err(DAMAGED);
        }
        Ok(Some((ChunkKey::decode(&window[KEY_AT..]), events)))
    }
}
