//! The opcodes for 8-bit floats.
//!
//! What the bits mean depends on the generation and on the mode. So each conversion is lowered to
//! an opcode with one more source, a constant that describes the format.

use super::opcode::{Opcode, rare, special};
use super::{Alu, Encoding, Input, Part};
use crate::bits::Bits;
use crate::engine::{Builder, Lowered};
use crate::minifloat::Minifloat;
use crate::operand::Operand;
use crate::value::Type::{B16, B32, B64, F32, None as Nothing};

fn format(description: u32) -> Minifloat {
    Minifloat { is_bf8: description.bit(0), is_fnuz: description.bit(1) }
}

fn narrow(value: f32, noise: Option<u32>, description: u32) -> u32 {
    format(description).narrow(value, noise, description.bit(2))
}

static WIDEN: Opcode = rare("v_cvt_f32_fp8", |a: u32, with: u32| format(with).widen(a));
static WIDEN_PAIR: Opcode = rare("v_cvt_pk_f32_fp8", |a: u16, with: u32| {
    let [low, high] = a.to_le_bytes().map(|byte| format(with).widen(byte.into()).to_bits());
    u64::from(low) | u64::from(high) << 32
});
static NARROW_PAIR: Opcode = rare("v_cvt_pk_fp8_f32", |a: f32, b: f32, with: u32| {
    (narrow(a, None, with) | narrow(b, None, with) << 8) as u16
});
static NARROW_STOCHASTIC: Opcode =
    rare("v_cvt_sr_fp8_f32", |a: f32, noise: u32, with: u32| narrow(a, Some(noise), with));

impl Alu {
    /// The byte that `op_sel` names in a conversion of one 8-bit float.
    pub(super) fn byte_select(&self) -> Option<u32> {
        let Encoding::Long { op_sel } = self.encoding else { return None };
        match self.name {
            "v_cvt_f32_fp8" | "v_cvt_f32_bf8" => Some(op_sel.field(0, 1) << 1 | op_sel.field(1, 1)),
            "v_cvt_sr_fp8_f32" | "v_cvt_sr_bf8_f32" => Some(op_sel >> 2),
            _ => None,
        }
    }

    fn convert(&self, general: &'static Opcode, builder: &mut Builder) -> Lowered {
        let format = Minifloat::new(self.generation, self.name.contains("bf8"));
        let flags = [format.is_bf8, format.is_fnuz, builder.mode.clamps_overflow()];
        let description = flags.into_iter().zip(0..).map(|(set, bit)| u32::from(set) << bit).sum();
        let mut this = *self;
        this.inputs[self.opcode.signature.arity()] = Input::new(Operand::Literal(description));
        match (self.byte_select(), general.signature.result) {
            (Some(byte), F32) => this.inputs[0].part = Part::byte(byte),
            (Some(byte), _) => this.output.part = Part::byte(byte),
            (None, _) => {}
        }
        this.lower_as(general, builder)
    }
}

/// A dot product of RDNA 4. The parameters say which sources are bf8.
const fn dot<const A: bool, const B: bool>(name: &'static str) -> Opcode {
    rare(name, |a: u32, b: u32, c: f32| {
        let widen = |is_bf8, bits| f64::from(Minifloat { is_bf8, is_fnuz: false }.widen(bits));
        let products = [0, 8, 16, 24].map(|low| widen(A, a >> low) * widen(B, b >> low));
        (products.iter().sum::<f64>() + f64::from(c)) as f32
    })
}

pub(super) static OPCODES: &[Opcode] = &[
    special("v_cvt_f32_fp8", [B32, Nothing, Nothing], F32, |i, b| i.convert(&WIDEN, b)),
    special("v_cvt_f32_bf8", [B32, Nothing, Nothing], F32, |i, b| i.convert(&WIDEN, b)),
    special("v_cvt_pk_f32_fp8", [B16, Nothing, Nothing], B64, |i, b| i.convert(&WIDEN_PAIR, b)),
    special("v_cvt_pk_f32_bf8", [B16, Nothing, Nothing], B64, |i, b| i.convert(&WIDEN_PAIR, b)),
    special("v_cvt_pk_fp8_f32", [F32, F32, Nothing], B16, |i, b| i.convert(&NARROW_PAIR, b)),
    special("v_cvt_pk_bf8_f32", [F32, F32, Nothing], B16, |i, b| i.convert(&NARROW_PAIR, b)),
    special("v_cvt_sr_fp8_f32", [F32, B32, Nothing], B32, |i, b| i.convert(&NARROW_STOCHASTIC, b)),
    special("v_cvt_sr_bf8_f32", [F32, B32, Nothing], B32, |i, b| i.convert(&NARROW_STOCHASTIC, b)),
    dot::<false, false>("v_dot4_f32_fp8_fp8"),
    dot::<false, true>("v_dot4_f32_fp8_bf8"),
    dot::<true, false>("v_dot4_f32_bf8_fp8"),
    dot::<true, true>("v_dot4_f32_bf8_bf8"),
];
