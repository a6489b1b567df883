//! Packed, mixed-precision and dot-product opcodes. Most are lowered to other opcodes.

use half::{bf16, f16};

use super::floats::{FMA_F32, NARROW, WIDEN, pack_words};
use super::integers::{saturate_i32, saturate_u32};
use super::lower::{Fetched, NO_FLAGS, apply, assign, compute, modify};
use super::opcode::{Form, Opcode, op, rare, special, vectorised};
use super::{Alu, Encoding, Input, Output, Part};
use crate::bits::Bits;
use crate::engine::{Builder, Lowered, Source};
use crate::math::round_to_odd;
use crate::operand::Operand;
use crate::value::Type::{B32, B64, F16, F16x2, F32, None as Nothing};
use crate::value::{Half, HalfPair, Type};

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

    /// Applies a 16-bit opcode to both halves.
    fn lower_pair(&self, builder: &mut Builder) -> Lowered {
        let each = self.opcode.element();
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

    /// The dword of source `index` that feeds one dword of the result.
    fn dword(&self, index: usize, high: bool) -> Operand {
        let operand = self.inputs[index].operand;
        if high { operand.high_dword() } else { operand }
    }

    /// Applies a 32-bit opcode to both registers of CDNA's pairs.
    fn lower_wide_pair(&self, builder: &mut Builder) -> Lowered {
        let Selection { high_words, negate } = self.selection();
        let each = self.opcode.element();
        let dwords = [0, 1].map(|high| {
            let input = |index: usize, of: usize| Input {
                negate: negate[high].bit(index as u32),
                ..Input::new(self.dword(index, high_words[of].bit(index as u32)))
            };
            // `v_pk_mov_b32` takes one dword from each source.
            match each.signature.arity() {
                1 => [input(high, 0); 3],
                _ => [0, 1, 2].map(|index| input(index, high)),
            }
        });
        let mut fetched = [[Fetched::Shared(Source::UNUSED); 3]; 2];
        for (high, index) in
            (0..2).flat_map(|high| (0..each.signature.arity()).map(move |index| (high, index)))
        {
            fetched[high][index] = match dwords[high][index].operand {
                same if high == 1 && same == dwords[0][index].operand => fetched[0][index],
                operand => Fetched::new(builder, operand, F32)?,
            };
        }
        let overlaps =
            dwords[1].iter().any(|input| input.operand == Operand::Vgpr(self.destination));
        builder.for_each_half(|builder| {
            let [low, high] = [0, 1].map(|index| builder.vgpr(self.destination + index));
            let held = if overlaps { builder.temporary() } else { low };
            for ((to, inputs), fetched) in [held, high].into_iter().zip(dwords).zip(fetched) {
                let mut sources = fetched.map(|fetched| fetched.source(builder));
                for (source, input) in sources.iter_mut().zip(inputs).take(each.signature.arity()) {
                    *source = modify(builder, *source, &input, F32);
                }
                each.emit(builder, to, sources, self.output, NO_FLAGS)?;
            }
            if overlaps {
                assign(builder, low, held.into());
            }
            Ok(())
        })
    }

    /// A dot product whose `neg_lo` bits say which sources are signed.
    fn lower_any_signs(&self, variants: &'static [Opcode; 4], builder: &mut Builder) -> Lowered {
        self.lower_as(&variants[self.selection().negate[0] as usize % 4], builder)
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

/// The packed form of a 16-bit opcode.
const fn pair(name: &'static str, element: &'static str, sources: [Type; 3]) -> Opcode {
    Opcode { element, ..special(name, sources, B32, Alu::lower_pair) }
}

/// The packed form of a 32-bit opcode.
const fn wide_pair(name: &'static str, element: &'static str, sources: [Type; 3]) -> Opcode {
    Opcode { element, ..special(name, sources, B64, Alu::lower_wide_pair) }
}

const TWO_INTEGERS: [Type; 3] = [B32, B32, Nothing];
const TWO_FLOATS: [Type; 3] = [F16x2, F16x2, Nothing];

/// The exact dot product of the `WIDTH`-bit fields of two dwords.
#[inline(always)]
fn dot<const WIDTH: u32>(a: u32, b: u32, signed: [bool; 2]) -> i64 {
    let field = |word: u32, signed: bool, index: u32| match signed {
        true => i64::from(word.signed_field(WIDTH * index, WIDTH)),
        false => i64::from(word.field(WIDTH * index, WIDTH)),
    };
    (0..32 / WIDTH).map(|index| field(a, signed[0], index) * field(b, signed[1], index)).sum()
}

/// A dot product with a signed sum. `A` and `B` say which sources are signed.
const fn mixed_dot<const WIDTH: u32, const A: bool, const B: bool>(name: &'static str) -> Opcode {
    op(name, |a: u32, b: u32, c: i32| c.wrapping_add(dot::<WIDTH>(a, b, [A, B]) as i32)).saturating(
        |a: u32, b: u32, c: i32| saturate_i32(dot::<WIDTH>(a, b, [A, B]) + i64::from(c)),
    )
}

const fn signed_dot<const WIDTH: u32>(name: &'static str) -> Opcode {
    mixed_dot::<WIDTH, true, true>(name)
}

const fn any_signs<const WIDTH: u32>(name: &'static str) -> [Opcode; 4] {
    [
        mixed_dot::<WIDTH, false, false>(name),
        mixed_dot::<WIDTH, true, false>(name),
        mixed_dot::<WIDTH, false, true>(name),
        signed_dot::<WIDTH>(name),
    ]
}

static DOT4: [Opcode; 4] = any_signs::<8>("v_dot4_i32_iu8");
static DOT8: [Opcode; 4] = any_signs::<4>("v_dot8_i32_iu4");

const fn unsigned_dot<const WIDTH: u32>(name: &'static str) -> Opcode {
    op(name, |a: u32, b: u32, c: u32| c.wrapping_add(dot::<WIDTH>(a, b, [false; 2]) as u32))
        .saturating(|a: u32, b: u32, c: u32| {
            saturate_u32(dot::<WIDTH>(a, b, [false; 2]) + i64::from(c))
        })
}

fn dot_halves(a: HalfPair, b: HalfPair, c: f32) -> f64 {
    let word = |pair: HalfPair, low| f16::from_bits(pair.0.field(low, 16) as u16).to_f64();
    word(a, 0) * word(b, 0) + word(a, 16) * word(b, 16) + f64::from(c)
}

fn dot_f32(a: HalfPair, b: HalfPair, c: f32) -> f32 {
    dot_halves(a, b, c) as f32
}

fn dot_bf16(a: u32, b: u32, c: f32) -> f64 {
    let word = |pair: u32, low| f64::from(f32::from_bits(pair >> low << 16));
    word(a, 0) * word(b, 0) + word(a, 16) * word(b, 16) + f64::from(c)
}

pub(super) static OPCODES: &[Opcode] = &[
    pair("v_pk_mad_i16", "v_mad_i16", [B32; 3]),
    pair("v_pk_mul_lo_u16", "v_mul_lo_u16", TWO_INTEGERS),
    pair("v_pk_add_i16", "v_add_nc_i16", TWO_INTEGERS),
    pair("v_pk_sub_i16", "v_sub_nc_i16", TWO_INTEGERS),
    pair("v_pk_lshlrev_b16", "v_lshlrev_b16", TWO_INTEGERS),
    pair("v_pk_lshrrev_b16", "v_lshrrev_b16", TWO_INTEGERS),
    pair("v_pk_ashrrev_i16", "v_ashrrev_i16", TWO_INTEGERS),
    pair("v_pk_max_i16", "v_max_i16", TWO_INTEGERS),
    pair("v_pk_min_i16", "v_min_i16", TWO_INTEGERS),
    pair("v_pk_mad_u16", "v_mad_u16", [B32; 3]),
    pair("v_pk_add_u16", "v_add_nc_u16", TWO_INTEGERS),
    pair("v_pk_sub_u16", "v_sub_nc_u16", TWO_INTEGERS),
    pair("v_pk_max_u16", "v_max_u16", TWO_INTEGERS),
    pair("v_pk_min_u16", "v_min_u16", TWO_INTEGERS),
    pair("v_pk_fma_f16", "v_fma_f16", [F16x2; 3]),
    pair("v_pk_fmac_f16", "v_fma_f16", [F16x2; 3]).form(Form::Accumulate),
    pair("v_pk_add_f16", "v_add_f16", TWO_FLOATS),
    pair("v_pk_mul_f16", "v_mul_f16", TWO_FLOATS),
    pair("v_pk_min_f16", "v_min_f16", TWO_FLOATS),
    pair("v_pk_max_f16", "v_max_f16", TWO_FLOATS),
    pair("v_pk_min_num_f16", "v_min_num_f16", TWO_FLOATS),
    pair("v_pk_max_num_f16", "v_max_num_f16", TWO_FLOATS),
    pair("v_pk_minimum_f16", "v_minimum_f16", TWO_FLOATS),
    pair("v_pk_maximum_f16", "v_maximum_f16", TWO_FLOATS),
    wide_pair("v_pk_fma_f32", "v_fma_f32", [B64; 3]),
    wide_pair("v_pk_mul_f32", "v_mul_f32", [B64, B64, Nothing]),
    wide_pair("v_pk_add_f32", "v_add_f32", [B64, B64, Nothing]),
    wide_pair("v_pk_mov_b32", "v_mov_b32", [B64, B64, Nothing]),
    rare("v_dot2_f16_f16", |a: HalfPair, b: HalfPair, c: Half| {
        Half(round_to_odd(dot_halves(a, b, c.0)))
    }),
    rare("v_dot2_bf16_bf16", |a: u32, b: u32, c: u16| {
        bf16::from_f32(round_to_odd(dot_bf16(a, b, bf16::from_bits(c).to_f32()))).to_bits()
    }),
    rare("v_dot2_f32_bf16", |a: u32, b: u32, c: f32| dot_bf16(a, b, c) as f32)
        .lowered_by(Alu::lower_dot2),
    rare("v_dot2c_f32_bf16", |a: u32, b: u32, c: f32| dot_bf16(a, b, c) as f32)
        .form(Form::Accumulate),
    rare("v_dot2_f32_f16", dot_f32).lowered_by(Alu::lower_dot2),
    rare("v_dot2c_f32_f16", dot_f32).form(Form::Accumulate),
    signed_dot::<16>("v_dot2_i32_i16").lowered_by(Alu::lower_dot2),
    unsigned_dot::<16>("v_dot2_u32_u16").lowered_by(Alu::lower_dot2),
    signed_dot::<8>("v_dot4_i32_i8"),
    signed_dot::<8>("v_dot4c_i32_i8").form(Form::Accumulate),
    unsigned_dot::<8>("v_dot4_u32_u8"),
    signed_dot::<4>("v_dot8_i32_i4"),
    signed_dot::<16>("v_dot2c_i32_i16").form(Form::Accumulate),
    signed_dot::<4>("v_dot8c_i32_i4").form(Form::Accumulate),
    special("v_dot4_i32_iu8", [B32; 3], B32, |i, b| i.lower_any_signs(&DOT4, b)),
    special("v_dot8_i32_iu4", [B32; 3], B32, |i, b| i.lower_any_signs(&DOT8, b)),
    unsigned_dot::<4>("v_dot8_u32_u4"),
    special("v_fma_mix_f32", [F16; 3], F32, |i, b| i.lower_mix(b, Part::WHOLE)),
    special("v_fma_mixlo_f16", [F16; 3], F16, |i, b| i.lower_mix(b, Part::word(false))),
    special("v_fma_mixhi_f16", [F16; 3], F16, |i, b| i.lower_mix(b, Part::word(true))),
];
