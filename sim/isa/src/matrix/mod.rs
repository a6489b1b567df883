//! Matrix instructions: CDNA's MFMA and RDNA's WMMA. Each is one op for the whole wave.

mod layout;
mod multiply;
mod shape;

use layout::Layout;
use multiply::{Addend, Factor, Multiplication};
use shape::Element;
pub(crate) use shape::Shape;

use crate::bits::Bits;
use crate::decode::{DecodeError, Family, Words, unsupported};
use crate::engine::{Builder, Lowered, Scalar, Vgpr};
use crate::isa::Generation;
use crate::operand::Operand;
use crate::text::Line;
use crate::value::Type;

/// A decoded matrix instruction.
pub(crate) struct Product {
    name: &'static str,
    generation: Generation,
    shape: Shape,
    result: u16,
    factors: [u16; 2],
    /// C, or the indices of a sparse A.
    third: Operand,
    /// The three fields that CDNA calls `cbsz`, `abid` and `blgp`, and RDNA `neg_hi`, `op_sel` and
    /// `neg_lo`.
    modifiers: [u32; 3],
    clamp: bool,
}

impl Product {
    pub(crate) fn decode(
        name: &'static str,
        shape: Shape,
        first: u32,
        words: &mut Words,
    ) -> Result<Self, DecodeError> {
        let (second, generation) = (words.next()?, words.generation());
        let is_cdna = generation.is_cdna();
        let file = |in_agprs: bool| Vgpr::AGPRS * u16::from(is_cdna && in_agprs);
        let factor = |index: u32| match second.field(9 * index, 9).checked_sub(256) {
            Some(number) => Ok(file(second.bit(27 + index)) + number as u16),
            None => Err(words.illegal()),
        };
        Ok(Self {
            name,
            generation,
            shape,
            result: file(first.bit(15)) + u16::from(first.byte(0)),
            factors: [factor(0)?, factor(1)?],
            third: match Operand::decode(second.field(18, 9), words)? {
                Operand::Vgpr(number) if !shape.is_sparse => {
                    Operand::Vgpr(file(first.bit(15)) + number)
                }
                other => other,
            },
            modifiers: [first.field(8, 3), first.field(11, 3 + u32::from(is_cdna)), second >> 29],
            clamp: !is_cdna && first.bit(15),
        })
    }

    /// Whether `blgp` says which matrices to negate.
    fn negates_doubles(&self) -> bool {
        self.generation == Generation::Cdna3 && self.shape.output == Element::F64
    }

    /// The bits of a constant C.
    fn constant(&self) -> Option<u64> {
        let kind = match self.shape.output {
            Element::F64 => Type::F64,
            Element::F16 => Type::F16,
            _ => Type::B32,
        };
        let is_bf16 = self.shape.output == Element::Bf16 && matches!(self.third, Operand::Float(_));
        match self.third.scalar(kind).ok()? {
            Scalar::Constant(bits) => Some(if is_bf16 { bits >> 16 } else { bits }),
            Scalar::Register(_) => None,
        }
    }
}

/// The lane of B that each lane reads, for the values of `blgp` from 1 on.
const B_LANES: [fn(usize) -> usize; 7] = [
    |lane| lane % 32,
    |lane| lane | 32,
    |lane| (lane + 16) % 64,
    |lane| lane % 16,
    |lane| lane % 16 + 16,
    |lane| lane % 16 + 32,
    |lane| lane % 16 + 48,
];

impl Family for Product {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        let (shape, is_cdna) = (self.shape, self.generation.is_cdna());
        let layout = Layout::new(shape, self.generation, builder.wave64);
        let ([cbsz, abid, blgp], [neg_hi, op_sel, neg_lo]) = match is_cdna {
            true if self.negates_doubles() => ([0; 3], [0, 0, self.modifiers[2]]),
            true => (self.modifiers, [0; 3]),
            false => ([0; 3], self.modifiers),
        };
        let (addend, indices) = match (self.third, shape.is_sparse) {
            (Operand::Vgpr(number), false) => (Some(Addend::Registers(number)), None),
            (Operand::Vgpr(number), true) if is_cdna => {
                // The register has room for several sets of indices.
                let set = if cbsz == 0 { abid } else { 0 };
                let first_bit = set * layout.inputs_per_lane() as u32 % 32;
                (Some(Addend::Registers(self.result)), Some((number, first_bit)))
            }
            (_, false) => (self.constant().map(Addend::Constant), None),
            (_, true) => (None, None),
        };
        let addend = addend.ok_or_else(|| unsupported(self.name))?;

        // Groups of blocks may all take the A of one of them.
        let shared = if shape.is_sparse { 0 } else { (1 << cbsz) - 1 } & (shape.blocks - 1);
        let mut strips = layout.strips(|block| block & !shared | abid as usize & shared);
        // D may overlap C.
        if matches!(addend, Addend::Registers(first) if first < self.result) {
            strips.reverse();
        }
        let factor = |index: usize| {
            let element = shape.inputs[index];
            let [low, high] = [neg_lo, neg_hi].map(|mask| mask.field(index as u32, 1));
            let flips = match element {
                Element::F64 => low << 31,
                Element::F16 | Element::Bf16 => low << 15 | high << 31,
                _ => 0,
            };
            Factor { register: self.factors[index], element, signed: is_cdna || low != 0, flips }
        };
        let sign = match shape.output {
            Element::Integer(_) => 0,
            float => 1 << (float.bits() - 1),
        };
        let in_high_words =
            self.generation == Generation::Rdna3 && shape.output.bits() == 16 && op_sel.bit(2);
        let multiplication = Multiplication {
            generation: self.generation,
            layout,
            strips,
            factors: [factor(0), factor(1)],
            b_lanes: blgp.checked_sub(1).map(|pattern| B_LANES[pattern as usize]),
            indices,
            addend,
            addend_signs: [neg_hi, neg_lo].map(|mask| if mask.bit(2) { sign } else { 0 }),
            result: self.result,
            output: shape.output,
            first_bit: 16 * usize::from(in_high_words),
            clamp: self.clamp,
        };
        multiplication.emit(builder);
        Ok(())
    }

    fn write(&self, line: &mut Line) {
        let [a, b, d] = Layout::new(self.shape, self.generation, line.mask_dwords == 2).dwords();
        line.push(self.name)
            .vgprs(self.result, d)
            .vgprs(self.factors[0], a)
            .vgprs(self.factors[1], b);
        line.operand(self.third.text(if self.shape.is_sparse { 1 } else { d }));
        let [first, second, third] = self.modifiers;
        if self.negates_doubles() {
            line.number("cbsz", first).number("abid", second).bits("neg", third, 3, 0);
        } else if self.generation.is_cdna() {
            line.number("cbsz", first).number("abid", second).number("blgp", third);
        } else {
            match self.shape.is_sparse {
                true => line.number("index_key", second),
                false => line.bits("op_sel", second, 3, 0),
            };
            line.bits("neg_lo", third, 3, 0).bits("neg_hi", first, 3, 0).flag("clamp", self.clamp);
        }
    }
}
