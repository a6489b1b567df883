//! Fetches the bytes of payloads.

use super::frames::Located;
use super::{Cause, Error, Tape};
use crate::Payload;
use crate::payload::Place;
use crate::wire::frame::u64_at;
use crate::wire::{Malformed, PIECE};

impl Tape {
    /// The bytes of a payload, all in memory at once.
    pub fn bytes(&self, payload: &Payload) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        for piece in self.pieces(payload)? {
            let piece = piece?;
            // Asks for all at once, so that a size that cannot be had is an error and not an abort.
            (bytes.try_reserve_exact(payload.size as usize - bytes.len()))
                .map_err(|_| self.error(std::io::Error::from(std::io::ErrorKind::OutOfMemory)))?;
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    }

    /// The start of a payload: all of it, or its first 256 KiB.
    pub fn first_bytes(&self, payload: &Payload) -> Result<Vec<u8>, Error> {
        self.pieces(payload)?.next().unwrap_or(Ok(Vec::new()))
    }

    /// The bytes of a payload in pieces, of which all but the last have 256 KiB.
    pub(crate) fn pieces<'a>(
        &'a self,
        payload: &'a Payload,
    ) -> Result<impl Iterator<Item = Result<Vec<u8>, Error>> + 'a, Error> {
        let hashes = self.piece_hashes(payload)?;
        Ok(hashes.into_iter().zip((0..).step_by(PIECE)).map(
            |(hash, offset): (_, u64)| match payload.inline() {
                Some(bytes) => Ok(bytes.to_vec()),
                None => self.blob(hash, (payload.size - offset).min(PIECE as u64)),
            },
        ))
    }

    /// Checks every stored payload against its hash. What is wrong joins the [`damage`](Self::damage).
    pub fn verify_payloads(&self) {
        for &(_, offset) in &self.index().blobs {
            if let Ok(Some(frame)) = self.file().frame_at(offset)
                && let Err(malformed) = self.file().body(&frame)
            {
                self.index().damage.report_frame(&frame, malformed);
            }
        }
    }

    pub(super) fn piece_hashes(&self, payload: &Payload) -> Result<Vec<[u8; 16]>, Error> {
        let count = payload.size.div_ceil(PIECE as u64);
        match payload.place {
            Place::Nowhere | Place::Masked(_) => Err(self.error(Cause::HashOnly)),
            Place::Blobs if count > 1 => {
                Ok(self.blob(payload.hash, 16 * count)?.as_chunks().0.into())
            }
            _ => Ok(vec![payload.hash]),
        }
    }

    fn blob(&self, hash: [u8; 16], size: u64) -> Result<Vec<u8>, Error> {
        let frame = self.find_blob(hash).ok_or(Malformed("it is missing"));
        let fitting = frame.and_then(|frame| self.file().body(&frame)).and_then(|bytes| {
            if bytes.len() as u64 == size { Ok(bytes) } else { Err(Malformed("its size is wrong")) }
        });
        fitting.map_err(|Malformed(cause)| {
            let finding = format!("a payload is lost: {cause}");
            self.index().damage.report(finding.clone());
            self.error(Cause::Damaged(finding))
        })
    }

    fn find_blob(&self, hash: [u8; 16]) -> Option<Located> {
        let (blobs, prefix) = (&self.index().blobs, u64_at(&hash, 0));
        let first = blobs.partition_point(|&(other, _)| other < prefix);
        let &(_, offset) = blobs.get(first)?;
        self.file().frame_at(offset).ok().flatten().filter(|frame| frame.header.key == hash)
    }
}
