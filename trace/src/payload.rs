//! Bytes that go with a call.

use crate::Sample;

/// The size and hash of some bytes. `Tape::bytes` fetches them, if the tape holds them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Payload {
    pub(crate) size: u64,
    pub(crate) hash: [u8; 16],
    pub(crate) place: Place,
}

/// Where the bytes of a payload are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Nowhere,
    /// Nowhere, but for the words that look like addresses, each with its offset. The hash is of the
    /// bytes with those zeroed.
    #[cfg_attr(not(feature = "read"), allow(dead_code))]
    Masked(Box<[(u32, u64)]>),
    Blobs,
    Inline(Box<[u8]>),
    /// Inline, and few enough to need no allocation, as most kernel arguments are.
    Few([u8; FEW]),
}

const FEW: usize = 16;

/// What is known of a fat binary that is not on the tape because no call needed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeftOut {
    /// Whether it had no code for the recorded GPU. Some runtimes mind that when they start.
    pub lacks_code: bool,
}

impl LeftOut {
    /// Follows the flag in the name that stands where the image's hash would.
    const MARK: &[u8; 7] = b"\0unused";

    /// One that had code for the recorded GPU, or lacked it.
    pub const fn new(lacks_code: bool) -> LeftOut {
        LeftOut { lacks_code }
    }

    /// The name of such an image on the tape.
    pub(crate) fn key(self, number: u64) -> [u8; 16] {
        let mut key = u128::from(number).to_le_bytes();
        key[8] = self.lacks_code.into();
        key[9..].copy_from_slice(Self::MARK);
        key
    }
}

impl Payload {
    /// A payload that holds its own bytes.
    pub fn of(bytes: &[u8]) -> Payload {
        let (size, hash) = (bytes.len() as u64, crate::wire::hash(bytes));
        let mut few = [0; FEW];
        let place = match few.get_mut(..bytes.len()) {
            Some(room) => {
                room.copy_from_slice(bytes);
                Place::Few(few)
            }
            None => Place::Inline(bytes.into()),
        };
        Payload { size, hash, place }
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// A hash of the bytes, the same whether or not the tape holds them.
    pub fn hash(&self) -> u128 {
        u128::from_le_bytes(self.hash)
    }

    /// Whether the bytes were written to the tape.
    pub fn is_stored(&self) -> bool {
        !matches!(self.place, Place::Nowhere | Place::Masked(_))
    }

    /// What is known of it, if it is a fat binary that was left out. Its hash then only names it.
    pub fn left_out(&self) -> Option<LeftOut> {
        (self.place == Place::Nowhere && self.hash.ends_with(LeftOut::MARK))
            .then_some(LeftOut { lacks_code: self.hash[8] != 0 })
    }

    /// The bytes, if they are stored with the call: kernel arguments and short payloads are.
    pub fn inline(&self) -> Option<&[u8]> {
        match &self.place {
            Place::Inline(bytes) => Some(bytes),
            Place::Few(bytes) => bytes.get(..self.size as usize),
            _ => None,
        }
    }
}

/// Why bytes are attached to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AttachmentKind {
    /// Host memory that the call, or work that it starts, reads.
    Upload,
    /// Host memory as HIP left it when the call returned.
    ReadBack,
    /// What the program wrote to pinned, managed or registered memory before the call.
    HostWrite,
    /// Code that is not behind an argument, such as a module's file.
    Code,
}

impl AttachmentKind {
    /// The stable name.
    pub const fn name(self) -> &'static str {
        match self {
            AttachmentKind::Upload => "upload",
            AttachmentKind::ReadBack => "read_back",
            AttachmentKind::HostWrite => "host_write",
            AttachmentKind::Code => "code",
        }
    }
}

/// Memory laid out as `slices` of `rows` of `width` bytes. Its payload holds the rows, with no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// The address of the first row.
    pub address: u64,
    /// The bytes in a row.
    pub width: u64,
    /// The rows in a slice.
    pub rows: u64,
    /// The bytes from row to row.
    pub pitch: u64,
    /// The number of slices.
    pub slices: u64,
    /// The bytes from slice to slice.
    pub slice_pitch: u64,
}

impl Region {
    /// A run of bytes.
    pub const fn linear(address: u64, size: u64) -> Region {
        Region { address, width: size, rows: 1, pitch: 0, slices: 1, slice_pitch: 0 }
    }

    /// The bytes in all rows together, unless that overflows.
    pub fn size(&self) -> Option<u64> {
        self.width.checked_mul(self.rows)?.checked_mul(self.slices)
    }

    /// The address of the byte at `offset` in the payload.
    pub fn address_at(&self, offset: u64) -> Option<u64> {
        let row = offset.checked_div(self.width)?;
        let slice_start = row.checked_div(self.rows)?.checked_mul(self.slice_pitch)?;
        let row_start = (row % self.rows).checked_mul(self.pitch)?.checked_add(slice_start)?;
        self.address.checked_add(row_start)?.checked_add(offset % self.width)
    }
}

/// Names a call for the whole life of a tape, also while it is being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CallId {
    /// The thread's number.
    pub thread: u32,
    /// How many calls that thread had entered before.
    pub ordinal: u64,
}

/// Bytes of the program's memory, attached to a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attachment {
    /// Why they are there.
    pub kind: AttachmentKind,
    /// Where they were.
    pub region: Region,
    /// The bytes.
    pub payload: Payload,
    /// The earlier call that asked for the copy, if the bytes arrived with this one.
    pub origin: Option<CallId>,
    /// When the bytes were seen, if they are a sample. A sample has the kind
    /// [`HostWrite`](AttachmentKind::HostWrite), but the device may have written it instead.
    pub sample: Option<Sample>,
}
