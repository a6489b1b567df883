//! The scalar floating-point opcodes, which RDNA 3.5 introduced.

use half::f16;

use super::table::op;
use super::{Alu, Input, Meaning, Opcode};
use crate::engine::{Builder, Lowered, Mode, Scalar};
use crate::math::{
    flush, half_fma, max, max_number, maximum, min, min_number, minimum, relation, truncate_to_half,
};
use crate::value::{Function, Half, Signature, Type, Value};

fn flush_bits(bits: u32, kind: Type) -> u32 {
    match kind {
        Type::F32 => flush(f32::from_bits(bits)).to_bits(),
        _ if bits & 0x7c00 == 0 => bits & 0x8000,
        _ => bits,
    }
}

/// An f16 or f32 source, as an opcode's function takes it.
pub(super) fn read(bits: u32, kind: Type, mode: Mode) -> u64 {
    let single = kind == Type::F32;
    let bits = if mode.flushes_inputs(single) { flush_bits(bits, kind) } else { bits };
    if single { bits.into() } else { f16::from_bits(bits as u16).to_f32().encode() }
}

/// The register that holds an f16 or f32 result.
pub(super) fn finish(value: u64, kind: Type, mode: Mode) -> u32 {
    let single = kind == Type::F32;
    let bits =
        if single { value as u32 } else { f16::from_f32(f32::decode(value)).to_bits().into() };
    if mode.flushes_outputs(single) { flush_bits(bits, kind) } else { bits }
}

/// A multiply-add, whose third operand is a literal or else the destination.
fn lower_fma(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let (kind, destination) = (instruction.opcode.signature.result, instruction.destination);
    let third = instruction
        .constant
        .map_or(Scalar::Register(destination), |constant| Scalar::Constant(constant.into()));
    let mut sources = [instruction.input(0)?, instruction.input(1)?, third];
    if instruction.opcode.name == "s_fmamk_f32" {
        sources.swap(1, 2);
    }
    builder.call(move |wave, _, _| {
        let [a, b, c] = sources.map(|source| read(source.read(wave), kind, wave.mode));
        let (sum, _) =
            if kind == Type::F32 { f32::mul_add.apply(a, b, c) } else { half_fma.apply(a, b, c) };
        wave[destination.written()] = finish(sum, kind, wave.mode);
        Ok(())
    });
    Ok(())
}

const fn fma(name: &'static str, kind: Type) -> Opcode {
    let signature = Signature::new([kind, kind, Type::None], kind);
    Opcode { name, signature, inputs: [Input::Field; 2], meaning: Meaning::Control(lower_fma) }
}

/// The given rows, and the comparisons with the given sets of relations for both types.
macro_rules! with_comparisons {
    ($($set:literal $name:literal),*; $($row:expr,)*) => {
        &[
            $(op(concat!("s_cmp_", $name, "_f32"), relation::<f32, $set>),)*
            $(op(concat!("s_cmp_", $name, "_f16"), relation::<Half, $set>),)*
            $($row,)*
        ]
    };
}

pub(super) static OPCODES: &[Opcode] = with_comparisons![
    1 "lt", 2 "eq", 3 "le", 4 "gt", 5 "lg", 6 "ge", 7 "o",
    8 "u", 9 "nge", 10 "nlg", 11 "ngt", 12 "nle", 13 "neq", 14 "nlt";
    op("s_add_f32", |a: f32, b: f32| a + b),
    op("s_sub_f32", |a: f32, b: f32| a - b),
    op("s_mul_f32", |a: f32, b: f32| a * b),
    fma("s_fmac_f32", Type::F32),
    fma("s_fmaak_f32", Type::F32),
    fma("s_fmamk_f32", Type::F32),
    op("s_min_f32", min::<f32>),
    op("s_max_f32", max::<f32>),
    op("s_min_num_f32", min_number::<f32>),
    op("s_max_num_f32", max_number::<f32>),
    op("s_minimum_f32", minimum::<f32>),
    op("s_maximum_f32", maximum::<f32>),
    op("s_ceil_f32", f32::ceil),
    op("s_floor_f32", f32::floor),
    op("s_trunc_f32", f32::trunc),
    op("s_rndne_f32", f32::round_ties_even),
    op("s_add_f16", |a: Half, b: Half| Half(a.0 + b.0)),
    op("s_sub_f16", |a: Half, b: Half| Half(a.0 - b.0)),
    op("s_mul_f16", |a: Half, b: Half| Half(a.0 * b.0)),
    fma("s_fmac_f16", Type::F16),
    op("s_min_f16", |a: Half, b: Half| Half(min(a.0, b.0))),
    op("s_max_f16", |a: Half, b: Half| Half(max(a.0, b.0))),
    op("s_min_num_f16", |a: Half, b: Half| Half(min_number(a.0, b.0))),
    op("s_max_num_f16", |a: Half, b: Half| Half(max_number(a.0, b.0))),
    op("s_minimum_f16", |a: Half, b: Half| Half(minimum(a.0, b.0))),
    op("s_maximum_f16", |a: Half, b: Half| Half(maximum(a.0, b.0))),
    op("s_ceil_f16", |a: Half| Half(a.0.ceil())),
    op("s_floor_f16", |a: Half| Half(a.0.floor())),
    op("s_trunc_f16", |a: Half| Half(a.0.trunc())),
    op("s_rndne_f16", |a: Half| Half(a.0.round_ties_even())),
    op("s_cvt_f32_i32", |a: i32| a as f32),
    op("s_cvt_f32_u32", |a: u32| a as f32),
    op("s_cvt_i32_f32", |a: f32| a as i32),
    op("s_cvt_u32_f32", |a: f32| a as u32),
    op("s_cvt_f16_f32", Half),
    op("s_cvt_f32_f16", |a: Half| a.0),
    op("s_cvt_hi_f32_f16", |a: u32| f16::from_bits((a >> 16) as u16).to_f32()),
    op("s_cvt_pk_rtz_f16_f32", |a: f32, b: f32| truncate_to_half(a) | truncate_to_half(b) << 16),
];
