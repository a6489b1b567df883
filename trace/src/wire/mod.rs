//! The bytes on disk, as `docs/tape-format.md` describes them.
//!
//! Each structure is written and parsed side by side, so a build of the writer alone leaves half unused.
#![cfg_attr(not(feature = "read"), allow(dead_code))]

pub(crate) mod events;
pub(crate) mod frame;
pub(crate) mod records;
pub(crate) mod values;

/// The format that this build writes. It reads this one and all before it.
pub const FORMAT: u32 = 1;

/// The most bytes in a frame's body, before or after compression.
pub(crate) const MAX_FRAME: usize = 16 << 20;
/// The most bytes in the record of a header, a note or one function's definitions.
pub(crate) const MAX_RECORD: usize = 4 << 20;
/// The most values in a call's arguments, or in its outputs.
pub(crate) const MAX_VALUES: usize = 1 << 20;
/// The most bytes in one text.
pub(crate) const MAX_TEXT: usize = 1 << 20;
/// The most functions that a tape defines.
pub(crate) const MAX_FUNCTIONS: usize = 1 << 14;
/// The deepest nesting of types.
pub(crate) const MAX_TYPE_DEPTH: usize = 32;
/// The most calls that can be running on one thread.
pub(crate) const MAX_CALL_DEPTH: usize = 64;
/// A payload is stored, and deduplicated, in pieces of this size.
pub(crate) const PIECE: usize = 256 << 10;
/// The largest payload: the hashes of its pieces fill a frame.
pub(crate) const MAX_PAYLOAD: u64 = (MAX_FRAME / 16) as u64 * PIECE as u64;

/// Where Linux puts a program's code, heap, mappings and stacks, at random.
pub(crate) const RANDOM_ADDRESSES: std::ops::Range<u64> = 0x5500_0000_0000..0x8000_0000_0000;

/// Bytes that do not follow the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed(pub(crate) &'static str);

/// The hash that names a blob.
pub(crate) fn hash(bytes: &[u8]) -> [u8; 16] {
    twox_hash::XxHash3_128::oneshot(bytes).to_le_bytes()
}
