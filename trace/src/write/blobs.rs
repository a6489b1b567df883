//! Stores payloads in pieces, each piece once.

use std::collections::HashSet;
use std::sync::Mutex;

use super::file::TapeFile;
use super::lock;
use crate::DataMode;
use crate::wire::frame::{Frame, Kind};
use crate::wire::values::{put_hashed_payload, put_inline_payload, put_number};
use crate::wire::{self, MAX_PAYLOAD, PIECE, RANDOM_ADDRESSES};

/// Payloads up to this size stay in their event, where compression finds the repeats.
const MAX_INLINE: u64 = 256;
/// The hashes in one generation of [`Seen`].
const GENERATION: usize = 100_000;

/// Whether a payload is worth compressing. Code is; data comes too fast, and seldom shrinks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Code,
    Data,
}

pub(super) struct Blobs {
    mode: DataMode,
    seen: Mutex<Seen>,
}

/// The blobs that were used lately. Forgetting the others keeps memory flat, and costs only space.
#[derive(Default)]
struct Seen {
    recent: HashSet<[u8; 16]>,
    older: HashSet<[u8; 16]>,
}

impl Blobs {
    pub(super) fn new(mode: DataMode) -> Blobs {
        Blobs { mode, seen: Mutex::default() }
    }

    /// Writes to `out` a payload that always stays in its event.
    fn put_short(&self, out: &mut Vec<u8>, bytes: &[u8]) {
        match self.mode {
            DataMode::Full => put_inline_payload(out, bytes),
            DataMode::Hashes => {
                put_hashed_payload(out, bytes.len() as u64, wire::hash(bytes), false)
            }
        }
    }

    /// Writes to `out` a kernel argument that is not declared as a pointer.
    ///
    /// Addresses differ from run to run, and so would a hash over them. So where only a hash is kept,
    /// the words that look like addresses are zeroed for it, and go to `addresses`.
    #[inline]
    pub(super) fn put_argument(
        &self,
        out: &mut Vec<u8>,
        bytes: &mut [u8],
        addresses: &mut Vec<u8>,
    ) {
        if self.mode == DataMode::Full {
            return put_inline_payload(out, bytes);
        }
        let mut found = Vec::new();
        for (offset, word) in (0..).step_by(8).zip(bytes.as_chunks_mut().0) {
            if RANDOM_ADDRESSES.contains(&u64::from_le_bytes(*word)) {
                found.push([offset, u64::from_le_bytes(std::mem::take(word))]);
            }
        }
        if let ([[_, address]], 8) = (&found[..], bytes.len()) {
            return put_inline_payload(out, &address.to_le_bytes());
        }
        self.put_short(out, bytes);
        put_number(addresses, found.len() as u64);
        found.as_flattened().iter().for_each(|&number| put_number(addresses, number));
    }

    /// As [`put`](Self::put), for bytes that the caller holds.
    pub(super) fn put_bytes(
        &self,
        file: &TapeFile,
        buffers: Buffers,
        content: Content,
        bytes: &[u8],
    ) -> bool {
        self.put(file, buffers, content, bytes.len() as u64, reader(bytes))
    }

    /// Writes to `out` a payload of `size` bytes, which `read` gives from an offset. Each piece is
    /// copied to `scratch` first, so that its hash holds whatever other threads do meanwhile.
    /// Returns false, with `out` unchanged, if the bytes are unreadable or too many.
    pub(super) fn put(
        &self,
        file: &TapeFile,
        Buffers { out, scratch }: Buffers,
        content: Content,
        size: u64,
        mut read: impl FnMut(u64, &mut [u8]) -> bool,
    ) -> bool {
        let piece_size = size.min(PIECE as u64) as usize;
        if scratch.len() < piece_size {
            scratch.resize(piece_size, 0);
        }
        // A size that is far too large fails at its last byte, before anything is stored.
        if size > MAX_PAYLOAD || (size > PIECE as u64 && !read(size - 1, &mut scratch[..1])) {
            return false;
        }
        if size <= MAX_INLINE {
            let bytes = &mut scratch[..piece_size];
            let readable = bytes.is_empty() || read(0, bytes);
            if readable {
                self.put_short(out, bytes);
            }
            return readable;
        }
        let mut stored = self.mode == DataMode::Full;
        let mut store = |bytes: &[u8]| {
            let hash = wire::hash(bytes);
            stored = stored && self.store(file, content, hash, bytes);
            hash
        };
        let mut hashes = Vec::new();
        for offset in (0..size).step_by(PIECE) {
            let piece = &mut scratch[..(size - offset).min(PIECE as u64) as usize];
            if !read(offset, piece) {
                return false;
            }
            hashes.push(store(piece));
        }
        let hash = if let [only] = hashes[..] { only } else { store(hashes.as_flattened()) };
        put_hashed_payload(out, size, hash, stored);
        true
    }

    fn store(&self, file: &TapeFile, content: Content, hash: [u8; 16], bytes: &[u8]) -> bool {
        // Held while writing: a thread that finds the hash must find the blob on the tape too.
        let mut seen = lock(&self.seen);
        let frame = if content == Content::Code { Frame::packed } else { Frame::plain };
        let stored = seen.recent.contains(&hash)
            || seen.older.contains(&hash)
            || file.append(&frame(Kind::BLOB, hash, bytes));
        if stored && seen.recent.insert(hash) && seen.recent.len() == GENERATION {
            seen.older = std::mem::take(&mut seen.recent);
        }
        stored
    }
}

/// Reads a payload from bytes that the caller holds.
pub(super) fn reader(bytes: &[u8]) -> impl FnMut(u64, &mut [u8]) -> bool {
    |offset, into| {
        into.copy_from_slice(&bytes[offset as usize..][..into.len()]);
        true
    }
}

/// A thread's working memory.
pub(super) struct Buffers<'a> {
    /// The body of the event that is being built.
    pub(super) out: &'a mut Vec<u8>,
    /// Holds a piece of a payload.
    pub(super) scratch: &'a mut Vec<u8>,
}
