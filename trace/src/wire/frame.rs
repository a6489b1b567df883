//! The preamble, and the frames that follow it.

use std::borrow::Cow;
use std::io::{self, IoSlice, Write};

use super::{FORMAT, MAX_FRAME, Malformed};

/// The first bytes of every tape.
pub(crate) const MAGIC: [u8; 8] = *b"\x89HIPTAPE";
/// The first bytes of every frame.
pub(crate) const MARKER: [u8; 2] = [0xf7, 0x9e];

/// The start of a tape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Preamble {
    pub(crate) format: u32,
    /// Seeds the frames' checksums, so that a tape inside a payload is never taken for frames.
    pub(crate) salt: u32,
    /// How much of the file is known to have been written whole; `None` if the word is damaged.
    pub(crate) length: Option<u64>,
    /// The OS error that stopped the writer, or 0; `None` if the word is damaged.
    pub(crate) failure: Option<u64>,
}

impl Preamble {
    pub(crate) const SIZE: usize = 40;
    pub(crate) const FORMAT_AT: usize = 8;
    pub(crate) const LENGTH_AT: usize = 24;
    pub(crate) const FAILURE_AT: usize = 32;

    pub(crate) fn encode(salt: u32, failure: u64) -> Vec<u8> {
        let fixed = [&MAGIC[..], &FORMAT.to_le_bytes(), &salt.to_le_bytes(), &[0; 4]].concat();
        let checksum = crc32fast::hash(&fixed).to_le_bytes();
        let words = [seal(Self::SIZE as u64), seal(failure)].map(u64::to_le_bytes);
        [&fixed[..], &checksum, words.as_flattened()].concat()
    }

    pub(crate) fn decode(bytes: &[u8; Self::SIZE]) -> Option<Preamble> {
        (crc32fast::hash(&bytes[..20]) == u32_at(bytes, 20)).then(|| Preamble {
            format: u32_at(bytes, Self::FORMAT_AT),
            salt: u32_at(bytes, 12),
            length: unseal(u64_at(bytes, Self::LENGTH_AT)),
            failure: unseal(u64_at(bytes, Self::FAILURE_AT)),
        })
    }
}

/// Puts a 16-bit check above a 48-bit number, so that one store can replace both.
pub(crate) fn seal(number: u64) -> u64 {
    let check = !(number ^ (number >> 16) ^ (number >> 32));
    (check << 48) | number
}

fn unseal(word: u64) -> Option<u64> {
    let number = word & (u64::MAX >> 16);
    (seal(number) == word).then_some(number)
}

#[inline(always)]
pub(crate) fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(bytes[at..at + 4].try_into().expect("four bytes"))
}

#[inline(always)]
pub(crate) fn u64_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes"))
}

/// What a frame holds. Readers skip kinds that they do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Kind(u8);

impl Kind {
    pub(crate) const HEADER: Kind = Kind(1);
    pub(crate) const NOTE: Kind = Kind(2);
    pub(crate) const DEFINITIONS: Kind = Kind(3);
    pub(crate) const THREAD: Kind = Kind(4);
    pub(crate) const CHUNK: Kind = Kind(5);
    pub(crate) const WINDOW: Kind = Kind(6);
    pub(crate) const BLOB: Kind = Kind(7);
    pub(crate) const IMAGE: Kind = Kind(8);

    /// A blob's key checks its body, and a window checks itself.
    fn has_body_checksum(self) -> bool {
        !matches!(self, Kind::BLOB | Kind::WINDOW)
    }
}

/// What a frame says of its contents before its body is read; the meaning depends on the kind.
pub(crate) type Key = [u8; 16];

/// The start of a frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameHeader {
    pub(crate) kind: Kind,
    pub(crate) key: Key,
    pub(crate) size: u32,
    compressed: bool,
    body_checksum: u32,
}

impl FrameHeader {
    pub(crate) const SIZE: usize = 32;

    pub(crate) fn encode(&self, salt: u32) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        bytes[..2].copy_from_slice(&MARKER);
        bytes[2] = self.kind.0;
        bytes[3] = self.compressed.into();
        bytes[4..8].copy_from_slice(&self.size.to_le_bytes());
        bytes[8..24].copy_from_slice(&self.key);
        bytes[24..28].copy_from_slice(&self.body_checksum.to_le_bytes());
        let checksum = salted_checksum(salt, &bytes[..28]);
        bytes[28..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    pub(crate) fn decode(bytes: &[u8; Self::SIZE], salt: u32) -> Option<FrameHeader> {
        let valid = bytes.starts_with(&MARKER)
            && salted_checksum(salt, &bytes[..28]) == u32_at(bytes, 28)
            && u32_at(bytes, 4) as usize <= MAX_FRAME;
        valid.then(|| FrameHeader {
            kind: Kind(bytes[2]),
            compressed: bytes[3] == 1,
            size: u32_at(bytes, 4),
            key: bytes[8..24].try_into().expect("sixteen bytes"),
            body_checksum: u32_at(bytes, 24),
        })
    }

    /// Checks a stored body and undoes its compression.
    pub(crate) fn unpack(&self, stored: Vec<u8>) -> Result<Vec<u8>, Malformed> {
        const BAD_CHECKSUM: Malformed = Malformed("its checksum is wrong");
        if self.kind.has_body_checksum() && crc32fast::hash(&stored) != self.body_checksum {
            return Err(BAD_CHECKSUM);
        }
        let body = if self.compressed { decompress(&stored)? } else { stored };
        if self.kind == Kind::BLOB && super::hash(&body) != self.key {
            return Err(BAD_CHECKSUM);
        }
        Ok(body)
    }
}

fn salted_checksum(salt: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(salt);
    hasher.update(bytes);
    hasher.finalize()
}

fn decompress(stored: &[u8]) -> Result<Vec<u8>, Malformed> {
    const CORRUPT: Malformed = Malformed("it cannot be decompressed");
    let size = zstd::zstd_safe::get_frame_content_size(stored).ok().flatten().ok_or(CORRUPT)?;
    if size > MAX_FRAME as u64 {
        return Err(Malformed("it unpacks to more than the limit of 16 MiB"));
    }
    zstd::bulk::decompress(stored, size as usize).map_err(|_| CORRUPT)
}

/// A frame that is ready to be written.
pub(crate) struct Frame<'a> {
    pub(crate) header: FrameHeader,
    pub(crate) body: Cow<'a, [u8]>,
}

impl<'a> Frame<'a> {
    /// A frame that holds `body` as it is.
    pub(crate) fn plain(kind: Kind, key: Key, body: &'a [u8]) -> Frame<'a> {
        Frame::new(kind, key, false, body.into())
    }

    /// A frame that holds `body` compressed, if that is shorter.
    pub(crate) fn packed(kind: Kind, key: Key, body: &'a [u8]) -> Frame<'a> {
        match zstd::bulk::compress(body, 1) {
            Ok(packed) if packed.len() < body.len() => Frame::new(kind, key, true, packed.into()),
            _ => Frame::plain(kind, key, body),
        }
    }

    fn new(kind: Kind, key: Key, compressed: bool, body: Cow<'a, [u8]>) -> Frame<'a> {
        let body_checksum = if kind.has_body_checksum() { crc32fast::hash(&body) } else { 0 };
        let header = FrameHeader { kind, key, size: body.len() as u32, compressed, body_checksum };
        Frame { header, body }
    }

    /// The bytes that it takes in the file.
    pub(crate) fn size(&self) -> u64 {
        (FrameHeader::SIZE + self.body.len()) as u64
    }

    /// Writes it with one system call if possible, so that another appender cannot split it.
    pub(crate) fn write_to(&self, mut out: impl Write, salt: u32) -> io::Result<()> {
        let header = self.header.encode(salt);
        let written = match out.write_vectored(&[IoSlice::new(&header), IoSlice::new(&self.body)]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
            result => result?,
        };
        out.write_all(&header[written.min(header.len())..])?;
        out.write_all(&self.body[written.saturating_sub(header.len())..])
    }
}

/// The key of a [`Kind::THREAD`] frame.
pub(crate) fn thread_key(number: u32, os_id: u32) -> Key {
    (u128::from(number) | u128::from(os_id) << 32).to_le_bytes()
}
