//! The pieces of an event's body: numbers, pointers' tags, payloads and attachments.

use super::frame::{u32_at, u64_at};
use super::{MAX_PAYLOAD, Malformed};
use crate::payload::Place;
use crate::{Attachment, AttachmentKind, CallId, CallbackRun, Moment, Payload, Region, Sample};

/// What precedes the value behind a pointer, and each element of an array behind one.
pub(crate) mod tag {
    pub(crate) const NULL: u8 = 0;
    /// The value follows.
    pub(crate) const PRESENT: u8 = 1;
    /// The address follows. It ends an array.
    pub(crate) const UNREADABLE: u8 = 2;
    /// It ends an array.
    pub(crate) const OMITTED: u8 = 3;
    /// The address follows.
    pub(crate) const OUT: u8 = 4;
    /// The address and the room follow.
    pub(crate) const OUT_ARRAY: u8 = 5;
    /// It ends an array.
    pub(crate) const END: u8 = 6;
}

const INLINE: u8 = 0;
const HASH_ONLY: u8 = 1;
const IN_BLOBS: u8 = 2;

/// The kinds of attachment, by their number on the tape.
const ATTACHMENT_KINDS: [AttachmentKind; 4] = [
    AttachmentKind::Upload,
    AttachmentKind::ReadBack,
    AttachmentKind::HostWrite,
    AttachmentKind::Code,
];
/// The kind of memory that a [`Sample`] has on the tape, so that earlier readers skip it.
const SAMPLE: u64 = 4;

/// Writes an unsigned LEB128 number.
#[inline(always)]
pub(crate) fn put_number(out: &mut impl Sink, mut number: u64) {
    while number >= 0x80 {
        out.put(number as u8 | 0x80);
        number >>= 7;
    }
    out.put(number as u8);
}

/// Takes bytes one at a time. `Extend` would do, but is not inlined.
pub(crate) trait Sink {
    fn put(&mut self, byte: u8);
}

impl Sink for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, byte: u8) {
        self.push(byte);
    }
}

/// Writes a signed number, in zigzag form.
#[inline(always)]
pub(crate) fn put_signed(out: &mut Vec<u8>, number: i64) {
    put_number(out, ((number << 1) ^ (number >> 63)) as u64);
}

/// Writes a length and that many bytes.
#[inline]
pub(crate) fn put_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Writes a payload whose bytes are kept in the event.
#[inline]
pub(crate) fn put_inline_payload(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(INLINE);
    put_counted(out, bytes);
}

/// Writes a payload whose bytes are in blobs, or else nowhere.
pub(crate) fn put_hashed_payload(out: &mut Vec<u8>, size: u64, hash: [u8; 16], stored: bool) {
    out.push(if stored { IN_BLOBS } else { HASH_ONLY });
    put_number(out, size);
    out.extend_from_slice(&hash);
}

/// Writes an attachment up to its payload.
pub(crate) fn put_attachment_head(
    out: &mut Vec<u8>,
    kind: AttachmentKind,
    sample: Option<Sample>,
    region: Region,
    origin: Option<CallId>,
) {
    let Region { address, width, rows, pitch, slices, slice_pitch } = region;
    let number = ATTACHMENT_KINDS.iter().position(|&known| known == kind).expect("all are listed");
    match sample {
        Some(sample) => put_sample(out, sample),
        None => put_number(out, number as u64),
    }
    for number in [address, width, rows, pitch, slices, slice_pitch] {
        put_number(out, number);
    }
    out.push(origin.is_some().into());
    if let Some(origin) = origin {
        put_number(out, origin.thread.into());
        put_number(out, origin.ordinal);
    }
}

fn put_sample(out: &mut Vec<u8>, Sample { moment, is_settled, is_during_call }: Sample) {
    let (number, run) = match moment {
        Moment::Call => (0, None),
        Moment::End => (1, None),
        Moment::Skipped => (2, None),
        Moment::CallbackEntry(run) => (3, Some(run)),
        Moment::CallbackExit(run) => (4, Some(run)),
    };
    put_number(out, SAMPLE);
    put_number(out, number);
    for number in run.into_iter().flat_map(|run| [run.number, run.function, run.data]) {
        put_number(out, number);
    }
    out.extend([is_settled, is_during_call].map(u8::from));
}

/// The first `size` bytes, at most 8, as a number.
#[inline(always)]
pub(crate) fn word(bytes: &[u8], size: usize) -> u64 {
    match size {
        4 => u32_at(bytes, 0).into(),
        8 => u64_at(bytes, 0),
        _ => bytes[..size].iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

/// The low `bytes` bytes of `bits`, as a signed number.
#[inline(always)]
pub(crate) fn sign_extend(bits: u64, bytes: usize) -> i64 {
    let unused = 64 - 8 * bytes.clamp(1, 8);
    (bits << unused) as i64 >> unused
}

/// The bytes that remain to be parsed.
pub(crate) struct Input<'a>(pub(crate) &'a [u8]);

const SHORT: Malformed = Malformed("it ends too soon");

impl<'a> Input<'a> {
    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8, Malformed> {
        self.0.split_off_first().copied().ok_or(SHORT)
    }

    #[inline]
    pub(crate) fn flag(&mut self) -> Result<bool, Malformed> {
        Ok(self.byte()? != 0)
    }

    #[inline(always)]
    pub(crate) fn number(&mut self) -> Result<u64, Malformed> {
        match *self.0 {
            [low @ ..0x80, ref rest @ ..] => {
                self.0 = rest;
                Ok(low.into())
            }
            [low, high @ ..0x80, ref rest @ ..] => {
                self.0 = rest;
                Ok(u64::from(low & 0x7f) | u64::from(high) << 7)
            }
            _ => self.long_number(),
        }
    }

    fn long_number(&mut self) -> Result<u64, Malformed> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Malformed("a number is too large"))
    }

    #[inline]
    pub(crate) fn small_number(&mut self) -> Result<u32, Malformed> {
        self.number()?.try_into().map_err(|_| Malformed("a number is too large"))
    }

    #[inline]
    pub(crate) fn signed(&mut self) -> Result<i64, Malformed> {
        self.number().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(SHORT)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline]
    pub(crate) fn counted(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.number()? as usize;
        self.0.split_off(..length).ok_or(SHORT)
    }

    pub(crate) fn payload(&mut self) -> Result<Payload, Malformed> {
        let place = match self.byte()? {
            INLINE => {
                return self.counted().map(Payload::of);
            }
            HASH_ONLY => Place::Nowhere,
            IN_BLOBS => Place::Blobs,
            _ => return Err(Malformed("a payload is of an unknown kind")),
        };
        match self.number()? {
            size @ ..=MAX_PAYLOAD => Ok(Payload { size, hash: self.array()?, place }),
            _ => Err(Malformed("a payload is over the limit of 256 GiB")),
        }
    }

    /// Passes over the next payload if it is inline and equals `known`, and says whether it did.
    #[inline]
    pub(crate) fn skip_payload(&mut self, known: &Payload) -> bool {
        let mut ahead = Input(self.0);
        let is_known = ahead.byte() == Ok(INLINE)
            && ahead.counted().is_ok_and(|bytes| known.inline() == Some(bytes));
        if is_known {
            self.0 = ahead.0;
        }
        is_known
    }

    /// The addresses that were taken out of a kernel argument of `size` bytes, by offset.
    pub(crate) fn addresses(&mut self, size: u64) -> Result<Box<[(u32, u64)]>, Malformed> {
        let address = |input: &mut Self| match (input.small_number()?, input.number()?) {
            (offset, address) if u64::from(offset) + 8 <= size => Ok((offset, address)),
            _ => Err(Malformed("an address lies outside its kernel argument")),
        };
        (0..self.number()?).map(|_| address(self)).collect()
    }

    /// An attachment; `None` for a kind that was added after this build.
    pub(crate) fn attachment(&mut self) -> Result<Option<Attachment>, Malformed> {
        let (kind, sample) = match self.number()? {
            SAMPLE if let Some(sample) = self.sample()? => {
                (AttachmentKind::HostWrite, Some(sample))
            }
            number if let Some(&kind) = ATTACHMENT_KINDS.get(number as usize) => (kind, None),
            _ => return Ok(None),
        };
        let region = Region {
            address: self.number()?,
            width: self.number()?,
            rows: self.number()?,
            pitch: self.number()?,
            slices: self.number()?,
            slice_pitch: self.number()?,
        };
        let origin = match self.flag()? {
            true => Some(CallId { thread: self.small_number()?, ordinal: self.number()? }),
            false => None,
        };
        let payload = self.payload()?;
        if region.size() != Some(payload.size) {
            return Err(Malformed("an attachment is not as large as its region"));
        }
        Ok(Some(Attachment { kind, region, payload, origin, sample }))
    }

    /// `None` for a moment that was added after this build.
    fn sample(&mut self) -> Result<Option<Sample>, Malformed> {
        let moment = match self.number()? {
            0 => Moment::Call,
            1 => Moment::End,
            2 => Moment::Skipped,
            3 => Moment::CallbackEntry(self.callback_run()?),
            4 => Moment::CallbackExit(self.callback_run()?),
            _ => return Ok(None),
        };
        Ok(Some(Sample { moment, is_settled: self.flag()?, is_during_call: self.flag()? }))
    }

    fn callback_run(&mut self) -> Result<CallbackRun, Malformed> {
        Ok(CallbackRun { number: self.number()?, function: self.number()?, data: self.number()? })
    }
}
