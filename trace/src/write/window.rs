//! A thread's window: a part of the tape's file that is mapped, so that a store outlives the process.

use std::ops::Range;

use memmap2::MmapMut;

use super::file::{TapeFile, store_word};
use crate::wire::events::window::{self, ALIGNMENT, EVENTS_AT, KEY_AT};
use crate::wire::events::{ChunkKey, Event};
use crate::wire::frame::{Frame, Kind};
use crate::wire::values::Sink;

/// The bytes of events that a window holds.
pub(super) const CAPACITY: usize = 64 << 10;

pub(super) struct Window {
    mapping: MmapMut,
    end: usize,
    checksum: u32,
}

impl Window {
    /// Adds an empty window to the tape.
    pub(super) fn create(file: &TapeFile) -> Option<Window> {
        let zeros = vec![0; ALIGNMENT as usize + EVENTS_AT + CAPACITY];
        let mapping =
            file.append_mapped(&Frame::plain(Kind::WINDOW, [0; 16], &zeros), ALIGNMENT)?;
        Some(Window { mapping, end: EVENTS_AT, checksum: 0 })
    }

    /// Forgets the events, which must be in a chunk by now, and starts on another chunk.
    pub(super) fn restart(&mut self, key: ChunkKey) {
        store_word(&mut self.mapping, 0, 0);
        // The key must not change while the old commit word still covers it.
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
        let key = key.encode();
        self.mapping[KEY_AT..EVENTS_AT].copy_from_slice(&key);
        self.end = EVENTS_AT;
        self.checksum = window::checksum(&key);
    }

    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        EVENTS_AT + CAPACITY - self.end
    }

    /// Adds and commits an event, for which there must be room. Returns where its body lies.
    #[inline(always)]
    pub(super) fn push(&mut self, event: &Event) -> Range<usize> {
        let mut pen = Pen { bytes: &mut self.mapping, end: self.end, checksum: self.checksum };
        event.encode(&mut pen);
        (self.end, self.checksum) = (pen.end, pen.checksum);
        store_word(&mut self.mapping, 0, window::commit_word(self.end, self.checksum));
        self.end - event.body.len()..self.end
    }

    /// Whether `body` equals the one that [`push`](Self::push) put at `place`.
    #[inline(always)]
    pub(super) fn holds(&self, place: &Range<usize>, body: &[u8]) -> bool {
        let earlier = &self.mapping[place.clone()];
        // Most bodies are a few bytes, for which a call to `memcmp` costs more than the loop.
        place.start != 0
            && earlier.len() == body.len()
            && earlier.iter().zip(body).fold(0, |difference, (a, b)| difference | (a ^ b)) == 0
    }

    pub(super) fn events(&self) -> &[u8] {
        &self.mapping[EVENTS_AT..self.end]
    }
}

/// Writes bytes and keeps their checksum.
struct Pen<'a> {
    bytes: &'a mut [u8],
    end: usize,
    checksum: u32,
}

impl Sink for Pen<'_> {
    #[inline(always)]
    fn put(&mut self, byte: u8) {
        self.bytes[self.end] = byte;
        self.end += 1;
        self.checksum = window::add_to_checksum(self.checksum, byte);
    }
}
