//! Packed, mixed-precision and dot-product opcodes. Most are lowered to other opcodes.

use half::f16;

use super::floats::{FMA_F16, FMA_F32, NARROW, WIDEN, pack_words};
use super::integers::{saturate_i32, saturate_u32};
use super::lower::{apply, compute, modify};
use super::opcode::{Form, Opcode, op, rare, special, vectorised};
use super::{Alu, Encoding, Input, Output, Part};
use crate::bits::Bits;
use crate::engine::{Builder, Lowered, Sgpr, Source};
use crate::value::Type::{B32, F16, F16x2, F32, None as Nothing};
use crate::value::{HalfPair, Type};

const NO_FLAGS: (Sgpr, Sgpr) = (Sgpr::ZERO, Sgpr::SINK);

/// The modifiers of VOP3P, for the low and the high half of the result, with a bit per source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Selection {
    pub high_words: [u32; 2],
    pub negate: [u32; 2],
}

impl Selection {
    const STRAIGHT: Self = Self { high_words: [0, 0b111], negate: [0; 2] };
}

impl Alu {
    fn selection(&self) -> Selection {
        match self.encoding {
            Encoding::Packed(selection) => selection,
            _ => Selection::STRAIGHT,
        }
    }

    /// The word of source `index` that feeds one half of the result.
    fn word(&self, builder: &mut Builder, from: Source, index: usize, high: usize) -> Source {
        let Selection { high_words, negate } = self.selection();
        let input = Input {
            part: Part::word(high_words[high].bit(index as u32)),
            negate: negate[high].bit(index as u32),
            ..self.inputs[index]
        };
        modify(builder, from, &input, F16)
    }

    /// Applies the 16-bit opcode `CODE` to both halves.
    fn lower_pair<const CODE: u32>(&self, builder: &mut Builder) -> Lowered {
        let each = Opcode::find(CODE).expect("the table has the 16-bit opcode");
        let fetched = self.fetch(builder, self.opcode.signature.sources)?;
        builder.for_each_half(|builder| {
            let sources = self.sources(builder, fetched);
            let results = [builder.temporary(), builder.temporary()];
            for (high, result) in results.into_iter().enumerate() {
                let mut words = sources;
                for (index, word) in words.iter_mut().enumerate().take(each.signature.arity()) {
                    *word = self.word(builder, *word, index, high);
                }
                each.emit(builder, result, words, self.output, NO_FLAGS)?;
            }
            let to = builder.vgpr(self.destination);
            apply(builder, vectorised(pack_words), to, results.map(Source::from));
            Ok(())
        })
    }

    /// A dot product of pairs, whose modifiers can rearrange the pairs.
    fn lower_dot2(&self, builder: &mut Builder) -> Lowered {
        let selection = self.selection();
        let fetched = self.fetch(builder, self.opcode.signature.sources)?;
        builder.for_each_half(|builder| {
            let mut sources = self.sources(builder, fetched);
            if selection != Selection::STRAIGHT {
                for (index, source) in sources.iter_mut().enumerate().take(2) {
                    let words = [0, 1].map(|high| self.word(builder, *source, index, high));
                    *source = compute(builder, vectorised(pack_words), words);
                }
                let addend = Input { negate: selection.negate[0].bit(2), ..self.inputs[2] };
                sources[2] = modify(builder, sources[2], &addend, F32);
            }
            let to = builder.vgpr(self.destination);
            self.opcode.emit(builder, to, sources, self.output, NO_FLAGS)
        })
    }

    /// An f32 multiply-add of sources that are each f32 or f16. The result is an f32, or an f16 in
    /// a part of the destination.
    fn lower_mix(&self, builder: &mut Builder, part: Part) -> Lowered {
        let Selection { high_words: [high, is_half], negate: [negate, absolute] } =
            self.selection();
        let types = [0, 1, 2].map(|index| if is_half.bit(index) { F16 } else { F32 });
        let fetched = self.fetch(builder, types)?;
        builder.for_each_half(|builder| {
            let mut sources = self.sources(builder, fetched);
            for ((source, kind), index) in sources.iter_mut().zip(types).zip(0..) {
                let input = Input {
                    part: if kind == F16 { Part::word(high.bit(index)) } else { Part::WHOLE },
                    negate: negate.bit(index),
                    absolute: absolute.bit(index),
                    ..self.inputs[index as usize]
                };
                *source = modify(builder, *source, &input, kind);
                if kind == F16 {
                    let single = builder.temporary();
                    WIDEN.emit(builder, single, [*source; 3], Output::PLAIN, NO_FLAGS)?;
                    *source = single.into();
                }
            }
            let to = builder.vgpr(self.destination);
            if part == Part::WHOLE {
                return FMA_F32.emit(builder, to, sources, self.output, NO_FLAGS);
            }
            let single = builder.temporary();
            FMA_F32.emit(builder, single, sources, self.output, NO_FLAGS)?;
            NARROW.emit(builder, to, [single.into(); 3], Output { part, ..Output::PLAIN }, NO_FLAGS)
        })
    }
}

/// The packed form of the 16-bit opcode `CODE`.
const fn pair<const CODE: u32>(code: u32, name: &'static str, sources: [Type; 3]) -> Opcode {
    special(code, name, sources, B32, Alu::lower_pair::<CODE>)
}

const TWO_INTEGERS: [Type; 3] = [B32, B32, Nothing];
const TWO_FLOATS: [Type; 3] = [F16x2, F16x2, Nothing];

/// The exact dot product of the `WIDTH`-bit fields of two dwords.
#[inline(always)]
fn dot<const WIDTH: u32, const SIGNED: bool>(a: u32, b: u32) -> i64 {
    let field = |word: u32, index: u32| match SIGNED {
        true => i64::from(word.signed_field(WIDTH * index, WIDTH)),
        false => i64::from(word.field(WIDTH * index, WIDTH)),
    };
    (0..32 / WIDTH).map(|index| field(a, index) * field(b, index)).sum()
}

const fn signed_dot<const WIDTH: u32>(code: u32, name: &'static str) -> Opcode {
    op(code, name, |a: u32, b: u32, c: i32| c.wrapping_add(dot::<WIDTH, true>(a, b) as i32))
        .saturating(|a: u32, b: u32, c: i32| saturate_i32(dot::<WIDTH, true>(a, b) + i64::from(c)))
}

const fn unsigned_dot<const WIDTH: u32>(code: u32, name: &'static str) -> Opcode {
    op(code, name, |a: u32, b: u32, c: u32| c.wrapping_add(dot::<WIDTH, false>(a, b) as u32))
        .saturating(|a: u32, b: u32, c: u32| saturate_u32(dot::<WIDTH, false>(a, b) + i64::from(c)))
}

fn dot_halves(a: HalfPair, b: HalfPair, c: f32) -> f32 {
    let word = |pair: HalfPair, low| f16::from_bits(pair.0.field(low, 16) as u16).to_f64();
    (word(a, 0) * word(b, 0) + word(a, 16) * word(b, 16) + f64::from(c)) as f32
}

pub(super) static OPCODES: &[Opcode] = &[
    pair::<0x35e>(0x400, "v_pk_mad_i16", [B32; 3]),
    pair::<0x305>(0x401, "v_pk_mul_lo_u16", TWO_INTEGERS),
    pair::<0x30d>(0x402, "v_pk_add_i16", TWO_INTEGERS),
    pair::<0x30e>(0x403, "v_pk_sub_i16", TWO_INTEGERS),
    pair::<0x314>(0x404, "v_pk_lshlrev_b16", TWO_INTEGERS),
    pair::<0x307>(0x405, "v_pk_lshrrev_b16", TWO_INTEGERS),
    pair::<0x308>(0x406, "v_pk_ashrrev_i16", TWO_INTEGERS),
    pair::<0x30a>(0x407, "v_pk_max_i16", TWO_INTEGERS),
    pair::<0x30c>(0x408, "v_pk_min_i16", TWO_INTEGERS),
    pair::<0x340>(0x409, "v_pk_mad_u16", [B32; 3]),
    pair::<0x303>(0x40a, "v_pk_add_u16", TWO_INTEGERS),
    pair::<0x304>(0x40b, "v_pk_sub_u16", TWO_INTEGERS),
    pair::<0x309>(0x40c, "v_pk_max_u16", TWO_INTEGERS),
    pair::<0x30b>(0x40d, "v_pk_min_u16", TWO_INTEGERS),
    pair::<{ FMA_F16.code }>(0x40e, "v_pk_fma_f16", [F16x2; 3]),
    pair::<{ FMA_F16.code }>(0x13c, "v_pk_fmac_f16", [F16x2; 3]).form(Form::Accumulate),
    pair::<0x132>(0x40f, "v_pk_add_f16", TWO_FLOATS),
    pair::<0x135>(0x410, "v_pk_mul_f16", TWO_FLOATS),
    pair::<0x13a>(0x411, "v_pk_min_f16", TWO_FLOATS),
    pair::<0x139>(0x412, "v_pk_max_f16", TWO_FLOATS),
    rare(0x413, "v_dot2_f32_f16", dot_halves).lowered_by(Alu::lower_dot2),
    rare(0x102, "v_dot2c_f32_f16", dot_halves).form(Form::Accumulate),
    signed_dot::<16>(0x414, "v_dot2_i32_i16").lowered_by(Alu::lower_dot2),
    unsigned_dot::<16>(0x415, "v_dot2_u32_u16").lowered_by(Alu::lower_dot2),
    signed_dot::<8>(0x416, "v_dot4_i32_i8"),
    signed_dot::<8>(0x10d, "v_dot4c_i32_i8").form(Form::Accumulate),
    unsigned_dot::<8>(0x417, "v_dot4_u32_u8"),
    signed_dot::<4>(0x418, "v_dot8_i32_i4"),
    unsigned_dot::<4>(0x419, "v_dot8_u32_u4"),
    special(0x420, "v_fma_mix_f32", [F16; 3], F32, |i, b| i.lower_mix(b, Part::WHOLE)),
    special(0x421, "v_fma_mixlo_f16", [F16; 3], F16, |i, b| i.lower_mix(b, Part::word(false))),
    special(0x422, "v_fma_mixhi_f16", [F16; 3], F16, |i, b| i.lower_mix(b, Part::word(true))),
];
