//! From bytes to an instruction of one of the families.

use crate::bits::Bits;
use crate::decode::{DecodeError, Family, Words};
use crate::engine::{Builder, Lowered};
use crate::isa::Generation::{Cdna2, Cdna3, Rdna2, Rdna3, Rdna4};
use crate::isa::Isa;
use crate::text::Line;
use crate::{image, matrix, memory, scalar, vector};

/// One decoded instruction.
pub struct Instruction {
    family: Box<dyn Family>,
    size: usize,
}

impl Isa {
    /// Decodes the instruction at the start of `code`. No input makes it panic.
    pub fn decode(&'static self, code: &[u8]) -> Result<Instruction, DecodeError> {
        let words = &mut Words::new(self, code);
        let first = words.next()?;
        let family: Box<dyn Family> = match (first.field(26, 6), self.generation) {
            (0x00..=0x1f, _) => Box::new(vector::Alu::decode_short(first, words)?),
            (0x20..=0x2f, _) => Box::new(scalar::Alu::decode(first, words)?),
            (0x30, Cdna2 | Cdna3) | (0x3d, Rdna2 | Rdna3 | Rdna4) => {
                Box::new(scalar::Access::decode(first, words)?)
            }
            (0x32, Rdna3 | Rdna4) => Box::new(vector::Dual::decode(first, words)?),
            (0x33, Rdna2 | Rdna3 | Rdna4) => decode_packed(first.field(16, 10), first, words)?,
            (0x34, Cdna2 | Cdna3) if first.field(23, 3) == 7 => {
                decode_packed(first.field(16, 7), first, words)?
            }
            (0x34, Cdna2 | Cdna3) | (0x35, Rdna2 | Rdna3 | Rdna4) => {
                Box::new(vector::Alu::decode_long(first, words)?)
            }
            (0x36, _) => Box::new(memory::DataShare::decode(first, words)?),
            (0x37, Cdna2 | Cdna3 | Rdna2 | Rdna3) | (0x3b, Rdna4) => {
                Box::new(memory::Flat::decode(first, words)?)
            }
            (0x38 | 0x3a, Cdna2 | Cdna3 | Rdna2 | Rdna3) | (0x31, Rdna4) => {
                Box::new(memory::Buffer::decode(first, words)?)
            }
            (0x3c, Rdna2) => Box::new(image::Access::decode(first, words)?),
            (0x3c, Cdna2 | Rdna3) | (0x34 | 0x39, Rdna4) => {
                Box::new(image::Unmodelled::decode(first, words)?)
            }
            _ => return Err(words.illegal()),
        };
        Ok(Instruction { family, size: words.size() })
    }
}

/// VOP3P, which the matrix instructions share with packed arithmetic.
fn decode_packed(code: u32, first: u32, words: &mut Words) -> Result<Box<dyn Family>, DecodeError> {
    let mnemonic = words.mnemonic("vop3p", code)?;
    Ok(match matrix::Shape::parse(mnemonic.name) {
        Some(shape) => Box::new(matrix::Product::decode(mnemonic.name, shape, first, words)?),
        None => Box::new(vector::Alu::decode_packed(mnemonic, first, words)?),
    })
}

impl Instruction {
    /// Decodes the gfx1030 instruction at the start of `code`. No input makes it panic.
    pub fn decode(code: &[u8]) -> Result<Self, DecodeError> {
        Isa::GFX1030.decode(code)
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
