//! Finds the frames in a file, also past damage.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::Cause;
use crate::FORMAT;
use crate::wire::Malformed;
use crate::wire::frame::{FrameHeader, MAGIC, MARKER, Preamble, u32_at};

/// How much is read at a time in the search for a frame.
const SEARCH_BLOCK: u64 = 4 << 10;

/// A tape's file, as a series of frames.
pub(super) struct FrameFile {
    pub(super) file: File,
    pub(super) preamble: Preamble,
    /// The size when it was opened.
    pub(super) size: u64,
}

/// A frame in the file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Located {
    pub(super) offset: u64,
    pub(super) header: FrameHeader,
}

impl Located {
    pub(super) fn body_offset(&self) -> u64 {
        self.offset + FrameHeader::SIZE as u64
    }

    pub(super) fn end(&self) -> u64 {
        self.body_offset() + u64::from(self.header.size)
    }
}

/// A stretch of the file.
pub(super) enum Stretch {
    Frame(Located),
    /// Bytes that are no whole frame.
    Broken(Range<u64>),
}

impl FrameFile {
    pub(super) fn open(path: &Path) -> Result<FrameFile, Cause> {
        // Asked first, since opening a pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(Cause::NotAFile);
        }
        let file = File::open(path)?;
        let mut bytes = [0; Preamble::SIZE];
        let present = file.metadata()?.len().min(bytes.len() as u64) as usize;
        file.read_exact_at(&mut bytes[..present], 0)?;
        let format = u32_at(&bytes, Preamble::FORMAT_AT);
        match present {
            0 => return Err(Cause::Empty),
            _ if !MAGIC.starts_with(&bytes[..present.min(MAGIC.len())]) => {
                return Err(Cause::NotATape);
            }
            _ if format > FORMAT => return Err(Cause::LaterFormat(format)),
            1..Preamble::SIZE => {
                return Err(Cause::Damaged("it is cut short in its preamble".into()));
            }
            _ => {}
        }
        let preamble = Preamble::decode(&bytes)
            .ok_or_else(|| Cause::Damaged("the checksum of its preamble is wrong".into()))?;
        // Asked after the preamble was read, so that a growing tape never seems cut short.
        let size = file.metadata()?.len();
        Ok(FrameFile { file, preamble, size })
    }

    /// Visits the whole file after the preamble, in order.
    pub(super) fn scan(
        &self,
        mut visit: impl FnMut(Stretch) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let mut offset = Preamble::SIZE as u64;
        let mut current = self.frame_at(offset)?;
        while offset < self.size {
            let next = current.map_or(Ok(None), |frame| self.frame_at(frame.end()))?;
            // A frame that a kill tore is known by the start of another where its body should be.
            let whole = match current {
                Some(frame) if next.is_some() || frame.end() == self.size => Some(frame),
                Some(frame) if self.search(frame.body_offset())? >= frame.end() => Some(frame),
                _ => None,
            };
            if let Some(frame) = whole {
                visit(Stretch::Frame(frame))?;
                (offset, current) = (frame.end(), next);
            } else {
                let end = self.search(offset + 1)?;
                visit(Stretch::Broken(offset..end))?;
                (offset, current) = (end, self.frame_at(end)?);
            }
        }
        Ok(())
    }

    pub(super) fn frame_at(&self, offset: u64) -> io::Result<Option<Located>> {
        let mut bytes = [0; FrameHeader::SIZE];
        if offset + bytes.len() as u64 > self.size {
            return Ok(None);
        }
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(FrameHeader::decode(&bytes, self.preamble.salt).map(|header| Located { offset, header }))
    }

    /// The offset of the next frame header from `start` on, or else the size of the file.
    fn search(&self, start: u64) -> io::Result<u64> {
        for offset in (start..self.size).step_by(SEARCH_BLOCK as usize) {
            let size = (self.size - offset).min(SEARCH_BLOCK + FrameHeader::SIZE as u64 - 1);
            let block = self.read(offset, size as usize)?;
            let is_header = |bytes: &[u8; FrameHeader::SIZE]| {
                bytes[0] == MARKER[0] && FrameHeader::decode(bytes, self.preamble.salt).is_some()
            };
            if let Some(found) = block.array_windows().position(is_header) {
                return Ok(offset + found as u64);
            }
        }
        Ok(self.size)
    }

    /// A frame's body as it lies in the file.
    pub(super) fn stored(&self, frame: &Located) -> io::Result<Vec<u8>> {
        self.read(frame.body_offset(), frame.header.size as usize)
    }

    /// A frame's body, checked and unpacked.
    pub(super) fn body(&self, frame: &Located) -> Result<Vec<u8>, Malformed> {
        frame.header.unpack(self.stored(frame).map_err(|_| Malformed("it cannot be read"))?)
    }

    fn read(&self, offset: u64, size: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }
}
