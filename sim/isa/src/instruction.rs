//! Decoding: from bytes to an instruction of one of the families.

use crate::bits::Bits;
use crate::engine::{Builder, Lowered};
use crate::text::Line;
use crate::{ErrorKind, image, memory, scalar, vector};

/// In bytes: an image instruction with three words of addresses.
pub(crate) const LONGEST_INSTRUCTION: usize = 20;

/// Why bytes are not an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end inside the instruction.
    #[error("the code ends inside an instruction")]
    Truncated,
    /// No gfx1030 compute instruction starts with this word.
    #[error("illegal instruction {0:#010x}")]
    Illegal(u32),
}

/// The words of one instruction, consumed in order.
pub(crate) struct Words<'a> {
    code: &'a [[u8; 4]],
    consumed: usize,
    literal: Option<u32>,
}

impl Words<'_> {
    pub(crate) fn next(&mut self) -> Result<u32, DecodeError> {
        let word = self.code.get(self.consumed).ok_or(DecodeError::Truncated)?;
        self.consumed += 1;
        Ok(u32::from_le_bytes(*word))
    }

    /// The literal, which all operands of an instruction share.
    pub(crate) fn literal(&mut self) -> Result<u32, DecodeError> {
        let literal = self.literal.map_or_else(|| self.next(), Ok)?;
        Ok(*self.literal.insert(literal))
    }

    pub(crate) fn illegal(&self) -> DecodeError {
        DecodeError::Illegal(u32::from_le_bytes(self.code[0]))
    }

    /// The row of a table that `matches` picks.
    pub(crate) fn find<T>(
        &self,
        table: &'static [T],
        matches: impl Fn(&T) -> bool,
    ) -> Result<&'static T, DecodeError> {
        table.iter().find(|row| matches(row)).ok_or(self.illegal())
    }
}

/// What every family of instructions can do once it is decoded.
pub(crate) trait Family {
    fn lower(&self, builder: &mut Builder) -> Lowered;
    fn write(&self, line: &mut Line);
}

/// The error for an instruction that decodes but is not modelled.
pub(crate) fn unsupported(name: &str) -> ErrorKind {
    ErrorKind::Unsupported(format!("the instruction {name}"))
}

/// One decoded instruction.
pub struct Instruction {
    family: Box<dyn Family>,
    size: usize,
}

impl Instruction {
    /// Decodes the instruction at the start of `code`. No input makes it panic.
    pub fn decode(code: &[u8]) -> Result<Self, DecodeError> {
        let words = &mut Words { code: code.as_chunks().0, consumed: 0, literal: None };
        let first = words.next()?;
        let family: Box<dyn Family> = match first.field(26, 6) {
            0x00..=0x1f => Box::new(vector::Alu::decode_short(first, words)?),
            0x20..=0x2f => Box::new(scalar::Alu::decode(first, words)?),
            0x33 => Box::new(vector::Alu::decode_packed(first, words)?),
            0x35 => Box::new(vector::Alu::decode_long(first, words)?),
            0x36 => Box::new(memory::DataShare::decode(first, words)?),
            0x37 => Box::new(memory::Flat::decode(first, words)?),
            0x38 | 0x3a => Box::new(memory::Buffer::decode(first, words)?),
            0x3c => Box::new(image::Access::decode(first, words)?),
            0x3d => Box::new(scalar::Load::decode(first, words)?),
            _ => return Err(words.illegal()),
        };
        Ok(Self { family, size: 4 * words.consumed })
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Its text in LLVM's syntax, as part of a wave32 or a wave64 kernel. Fields that LLVM prints
    /// symbolically, such as the counters of `s_waitcnt`, are numbers here.
    pub fn text(&self, wave64: bool) -> String {
        let mut line = Line::new(wave64);
        self.family.write(&mut line);
        line.finish()
    }

    pub(crate) fn lower(&self, builder: &mut Builder) -> Lowered {
        self.family.lower(builder)
    }
}
