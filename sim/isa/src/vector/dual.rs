//! VOPD: two instructions that read their sources at the same time.

use super::Alu;
use super::lower::assign;
use crate::bits::Bits;
use crate::decode::{DecodeError, Family, Words, unsupported};
use crate::engine::{Builder, Lowered};
use crate::operand::Operand;
use crate::text::Line;

/// A decoded VOPD instruction.
pub(crate) struct Dual([Alu; 2]);

impl Dual {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let second = words.next()?;
        // One destination is even and the other odd.
        let (x, y) = (second >> 24, second.field(17, 7) << 1 | !(second >> 24) & 1);
        Ok(Self([
            Alu::decode_dual(first.field(22, 4), [x, first.field(0, 9), first.field(9, 8)], words)?,
            Alu::decode_dual(
                first.field(17, 5),
                [y, second.field(0, 9), second.field(9, 8)],
                words,
            )?,
        ]))
    }
}

impl Family for Dual {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        if builder.wave64 {
            return Err(unsupported(&format!("{} in a wave64", self.0[0].name)));
        }
        let reads = |reader: &Alu, writer: &Alu| {
            reader.inputs.iter().any(|input| input.operand == Operand::Vgpr(writer.destination))
        };
        match &self.0 {
            [x, y] | [y, x] if !reads(y, x) => {
                x.lower(builder)?;
                y.lower(builder)
            }
            [x, y] => {
                let held = builder.temporary();
                x.lower_into(builder, |_| held)?;
                y.lower(builder)?;
                assign(builder, builder.vgpr(x.destination), held.into());
                Ok(())
            }
        }
    }

    fn write(&self, line: &mut Line) {
        self.0[0].write_text(line);
        self.0[1].write_text(line.pair());
    }
}
