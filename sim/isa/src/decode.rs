//! What the decoders of all instruction families share.

use crate::engine::{Builder, Lowered, Sgpr};
use crate::error::ErrorKind;
use crate::isa::{Generation, Isa};
use crate::mnemonic::Mnemonic;
use crate::text::Line;

/// In bytes: an image instruction with three words of addresses.
pub(crate) const LONGEST_INSTRUCTION: usize = 20;

/// Why bytes are not an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end inside the instruction.
    #[error("the code ends inside an instruction")]
    Truncated,
    /// No compute instruction starts with this word.
    #[error("illegal instruction {0:#010x}")]
    Illegal(u32),
}

/// The words of one instruction, consumed in order.
pub(crate) struct Words<'a> {
    pub isa: &'static Isa,
    code: &'a [[u8; 4]],
    consumed: usize,
    literal: Option<u32>,
}

impl<'a> Words<'a> {
    pub(crate) fn new(isa: &'static Isa, code: &'a [u8]) -> Self {
        Self { isa, code: code.as_chunks().0, consumed: 0, literal: None }
    }

    pub(crate) fn generation(&self) -> Generation {
        self.isa.generation
    }

    /// The bytes consumed.
    pub(crate) fn size(&self) -> usize {
        4 * self.consumed
    }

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

    /// The opcode with a number in an encoding.
    pub(crate) fn mnemonic(
        &self,
        encoding: &'static str,
        number: u32,
    ) -> Result<&'static Mnemonic, DecodeError> {
        Mnemonic::find(self.isa, encoding, number).ok_or(self.illegal())
    }

    /// The scalar register that the low seven bits of a field name.
    pub(crate) fn sgpr(&self, field: u32) -> Sgpr {
        match (field as u8 & 0x7f, self.generation()) {
            (number @ 102..=105, Generation::Cdna2 | Generation::Cdna3) => {
                Sgpr::FLAT_SCRATCH.offset(usize::from(number - 102))
            }
            (124, Generation::Rdna3 | Generation::Rdna4) => Sgpr::NULL,
            (125, Generation::Rdna3 | Generation::Rdna4) => Sgpr::M0,
            (number, _) => Sgpr(number),
        }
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
