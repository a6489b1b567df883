//! The floating-point opcodes and conversions.

use std::marker::PhantomData;

use super::opcode::{Form, Opcode, lanewise, missing, op, rare, special};
use super::rounding::Exact::{
    Add, Convert, FromSigned, FromUnsigned, Multiply, MultiplyAdd, Scale, Subtract,
    SubtractReversed, Unknown,
};
use super::transcendental::{cos_turns, exp2, log2, sin_turns};
use crate::bits::Bits;
use crate::engine::{Action, Flow, Handlers, Host, LANES, Lanes, Op, Sgpr, Unit, Wave};
use crate::math::{
    Float, cube, division_fixup, division_fma, division_scale, flush, fraction, frexp,
    ldexp_double, ldexp_single, legacy_fma, legacy_mul, max, median, min, round_to_odd,
    truncate_to_half, two_over_pi_segment,
};
use crate::value::Type::{F16, F32};
use crate::value::{Half, Signature, Type, Value};

/// `v_div_fmas`, the only opcode with four sources. The fourth is VCC.
struct DivisionFma<F>(PhantomData<F>);

impl<F: Float + Value> Action for DivisionFma<F> {
    const SELF_CONTAINED: bool = true;

    #[inline(always)]
    fn run<H: Host>(wave: &mut Wave, op: &Op, _: &mut Unit) -> Flow {
        let scaled = H::expand(wave[Sgpr::VCC.offset(op.half.into())]);
        let (mut low, mut high) = (Lanes::ZERO, Lanes::ZERO);
        for lane in 0..LANES {
            let a = F::decode(op.lane_pair(wave, 0, lane));
            let b = F::decode(op.lane_pair(wave, 1, lane));
            let c = F::decode(op.lane_pair(wave, 2, lane));
            let bits = division_fma(a, b, c, scaled[lane] != 0).encode();
            (low[lane], high[lane]) = (bits as u32, (bits >> 32) as u32);
        }
        let exec = wave[op.exec];
        let [first, second, ..] = wave.run_mut(op.destination);
        H::merge(first, &low, exec);
        if F::TYPE.is_wide() {
            H::merge(second, &high, exec);
        }
        Flow::Next
    }
}

const fn division_fma_opcode<F: Float + Value>(code: u32, name: &'static str) -> Opcode {
    let signature = Signature::new([F::TYPE; 3], F::TYPE);
    let handlers = Handlers::vectorised::<DivisionFma<F>>();
    lanewise(code, name, signature, handlers).keeping_denormals().rounded(Unknown)
}

#[inline(always)]
fn half_fma(a: Half, b: Half, c: Half) -> Half {
    Half(round_to_odd(f64::from(a.0) * f64::from(b.0) + f64::from(c.0)))
}

/// Converts toward zero, saturating, with NaN as 0. Unlike `as`, this form vectorises.
macro_rules! to_integer {
    ($float:ident, $integer:ident) => {
        |a: $float| {
            let too_large = a >= $integer::MAX as $float;
            let inside = (a > $integer::MIN as $float) & !too_large;
            // SAFETY: the value is in the integer's range.
            let value = unsafe { if inside { a } else { 0.0 }.to_int_unchecked::<$integer>() };
            let value = if a <= $integer::MIN as $float { $integer::MIN } else { value };
            if too_large { $integer::MAX } else { value }
        }
    };
}

fn signed_norm(a: f32) -> u32 {
    u32::from((f64::from(a).clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16)
}

fn unsigned_norm(a: f32) -> u32 {
    (f64::from(a).clamp(0.0, 1.0) * 65535.0).round_ties_even() as u32
}

/// Converts to a byte, and puts it in one of the bytes of `into`.
fn pack_byte(a: f32, index: u32, into: u32) -> u32 {
    let shift = 8 * (index % 4);
    into & !(0xff << shift) | u32::from(a.round_ties_even() as u8) << shift
}

#[inline(always)]
pub(super) fn pack_words(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

pub(super) const FMA_F16: Opcode = op(0x34b, "v_fma_f16", half_fma).rounded(MultiplyAdd);
pub(super) const FMA_F32: Opcode = op(0x14b, "v_fma_f32", f32::mul_add).rounded(MultiplyAdd);
pub(super) const WIDEN: Opcode = op(0x18b, "v_cvt_f32_f16", |a: Half| a.0);
pub(super) const NARROW: Opcode = op(0x18a, "v_cvt_f16_f32", Half).rounded(Convert);

/// The same operation under another code, with its operands elsewhere.
const fn variant(code: u32, name: &'static str, of: Opcode, form: Form) -> Opcode {
    Opcode { code, name, form, ..of }
}

/// The f32 reciprocal, roots, logarithm and exponential take and give no denormals in any mode.
pub(super) static OPCODES: &[Opcode] = &[
    // f32.
    op(0x103, "v_add_f32", |a: f32, b: f32| a + b).rounded(Add),
    op(0x104, "v_sub_f32", |a: f32, b: f32| a - b).rounded(Subtract),
    op(0x105, "v_subrev_f32", |a: f32, b: f32| b - a).rounded(SubtractReversed),
    op(0x108, "v_mul_f32", |a: f32, b: f32| a * b).rounded(Multiply),
    FMA_F32,
    variant(0x12b, "v_fmac_f32", FMA_F32, Form::Accumulate),
    variant(0x12c, "v_fmamk_f32", FMA_F32, Form::LiteralFactor),
    variant(0x12d, "v_fmaak_f32", FMA_F32, Form::LiteralAddend),
    rare(0x107, "v_mul_legacy_f32", legacy_mul).rounded(Unknown),
    rare(0x140, "v_fma_legacy_f32", legacy_fma).rounded(Unknown),
    rare(0x106, "v_fmac_legacy_f32", legacy_fma).rounded(Unknown).form(Form::Accumulate),
    special(0x150, "v_mullit_f32", [F32; 3], F32, missing),
    op(0x10f, "v_min_f32", min::<f32>),
    op(0x110, "v_max_f32", max::<f32>),
    op(0x151, "v_min3_f32", |a: f32, b: f32, c: f32| min(min(a, b), c)),
    op(0x154, "v_max3_f32", |a: f32, b: f32, c: f32| max(max(a, b), c)),
    op(0x157, "v_med3_f32", median),
    op(0x1a0, "v_fract_f32", |a: f32| fraction(a, 1f32.next_down())),
    op(0x1a1, "v_trunc_f32", f32::trunc),
    op(0x1a2, "v_ceil_f32", f32::ceil),
    op(0x1a3, "v_rndne_f32", f32::round_ties_even),
    op(0x1a4, "v_floor_f32", f32::floor),
    op(0x1a5, "v_exp_f32", |a: f32| flush(exp2(a))),
    op(
        0x1a7,
        "v_log_f32",
        #[inline(always)]
        |a: f32| log2(flush(a)),
    ),
    op(0x1aa, "v_rcp_f32", reciprocal),
    op(0x1ab, "v_rcp_iflag_f32", reciprocal),
    op(0x1ae, "v_rsq_f32", |a: f32| f64::from(flush(a)).sqrt().recip() as f32),
    op(0x1b3, "v_sqrt_f32", |a: f32| flush(a).sqrt()),
    op(0x1b5, "v_sin_f32", sin_turns),
    op(0x1b6, "v_cos_f32", cos_turns),
    op(0x1bf, "v_frexp_exp_i32_f32", |a: f32| frexp(a).1),
    op(0x1c0, "v_frexp_mant_f32", |a: f32| frexp(a).0),
    op(0x362, "v_ldexp_f32", ldexp_single).rounded(Scale),
    op(0x16d, "v_div_scale_f32", division_scale::<f32>),
    division_fma_opcode::<f32>(0x16f, "v_div_fmas_f32"),
    op(0x15f, "v_div_fixup_f32", division_fixup::<f32>),
    rare(0x144, "v_cubeid_f32", |x: f32, y: f32, z: f32| cube(x, y, z)[0]),
    rare(0x145, "v_cubesc_f32", |x: f32, y: f32, z: f32| cube(x, y, z)[1]),
    rare(0x146, "v_cubetc_f32", |x: f32, y: f32, z: f32| cube(x, y, z)[2]),
    rare(0x147, "v_cubema_f32", |x: f32, y: f32, z: f32| cube(x, y, z)[3]),
    // f64.
    op(0x164, "v_add_f64", |a: f64, b: f64| a + b).rounded(Add),
    op(0x165, "v_mul_f64", |a: f64, b: f64| a * b).rounded(Multiply),
    op(0x14c, "v_fma_f64", f64::mul_add).rounded(MultiplyAdd),
    op(0x166, "v_min_f64", min::<f64>),
    op(0x167, "v_max_f64", max::<f64>),
    op(0x1be, "v_fract_f64", |a: f64| fraction(a, 1f64.next_down())),
    op(0x197, "v_trunc_f64", f64::trunc),
    op(0x198, "v_ceil_f64", f64::ceil),
    op(0x199, "v_rndne_f64", f64::round_ties_even),
    op(0x19a, "v_floor_f64", f64::floor),
    op(0x1af, "v_rcp_f64", f64::recip),
    op(0x1b1, "v_rsq_f64", |a: f64| a.sqrt().recip()),
    op(0x1b4, "v_sqrt_f64", f64::sqrt),
    op(0x1bc, "v_frexp_exp_i32_f64", |a: f64| frexp(a).1),
    op(0x1bd, "v_frexp_mant_f64", |a: f64| frexp(a).0),
    op(0x168, "v_ldexp_f64", ldexp_double).rounded(Scale),
    op(0x16e, "v_div_scale_f64", division_scale::<f64>),
    division_fma_opcode::<f64>(0x170, "v_div_fmas_f64"),
    op(0x160, "v_div_fixup_f64", division_fixup::<f64>),
    rare(0x174, "v_trig_preop_f64", two_over_pi_segment),
    // f16. An f32 has enough bits that rounding first to it changes nothing, except in a fused sum.
    op(0x132, "v_add_f16", |a: Half, b: Half| Half(a.0 + b.0)).rounded(Add),
    op(0x133, "v_sub_f16", |a: Half, b: Half| Half(a.0 - b.0)).rounded(Subtract),
    op(0x134, "v_subrev_f16", |a: Half, b: Half| Half(b.0 - a.0)).rounded(SubtractReversed),
    op(0x135, "v_mul_f16", |a: Half, b: Half| Half(a.0 * b.0)).rounded(Multiply),
    FMA_F16,
    variant(0x136, "v_fmac_f16", FMA_F16, Form::Accumulate),
    variant(0x137, "v_fmamk_f16", FMA_F16, Form::LiteralFactor),
    variant(0x138, "v_fmaak_f16", FMA_F16, Form::LiteralAddend),
    op(0x139, "v_max_f16", |a: Half, b: Half| Half(max(a.0, b.0))),
    op(0x13a, "v_min_f16", |a: Half, b: Half| Half(min(a.0, b.0))),
    rare(0x351, "v_min3_f16", |a: Half, b: Half, c: Half| Half(min(min(a.0, b.0), c.0))),
    rare(0x354, "v_max3_f16", |a: Half, b: Half, c: Half| Half(max(max(a.0, b.0), c.0))),
    rare(0x357, "v_med3_f16", |a: Half, b: Half, c: Half| Half(median(a.0, b.0, c.0))),
    rare(0x1df, "v_fract_f16", |a: Half| Half(fraction(a.0, 1.0 - 1.0 / 2048.0))),
    rare(0x1db, "v_floor_f16", |a: Half| Half(a.0.floor())),
    rare(0x1dc, "v_ceil_f16", |a: Half| Half(a.0.ceil())),
    rare(0x1dd, "v_trunc_f16", |a: Half| Half(a.0.trunc())),
    rare(0x1de, "v_rndne_f16", |a: Half| Half(a.0.round_ties_even())),
    rare(0x1d4, "v_rcp_f16", |a: Half| Half(a.0.recip())),
    rare(0x1d5, "v_sqrt_f16", |a: Half| Half(a.0.sqrt())),
    rare(0x1d6, "v_rsq_f16", |a: Half| Half(a.0.sqrt().recip())),
    rare(0x1d7, "v_log_f16", |a: Half| Half(log2(a.0))),
    rare(0x1d8, "v_exp_f16", |a: Half| Half(exp2(a.0))),
    rare(0x1e0, "v_sin_f16", |a: Half| Half(sin_turns(a.0))),
    rare(0x1e1, "v_cos_f16", |a: Half| Half(cos_turns(a.0))),
    rare(0x1d9, "v_frexp_mant_f16", |a: Half| Half(frexp(a.0).0)),
    rare(0x1da, "v_frexp_exp_i16_f16", |a: Half| frexp(a.0).1 as i16),
    rare(0x13b, "v_ldexp_f16", |a: Half, by: i16| Half(ldexp_single(a.0, by.into())))
        .rounded(Scale),
    rare(0x35f, "v_div_fixup_f16", |a: Half, b: Half, c: Half| Half(division_fixup(a.0, b.0, c.0))),
    // Between float types.
    WIDEN,
    NARROW,
    op(0x18f, "v_cvt_f32_f64", |a: f64| a as f32).rounded(Convert),
    op(0x190, "v_cvt_f64_f32", |a: f32| f64::from(a)),
    rare(0x12f, "v_cvt_pkrtz_f16_f32", |a: f32, b: f32| {
        truncate_to_half(a) | truncate_to_half(b) << 16
    }),
    Opcode {
        signature: Signature::new([F16, F16, Type::None], Type::B32),
        ..op(0x311, "v_pack_b32_f16", pack_words)
    },
    // From integers.
    op(0x185, "v_cvt_f32_i32", |a: i32| a as f32).rounded(FromSigned),
    op(0x186, "v_cvt_f32_u32", |a: u32| a as f32).rounded(FromUnsigned),
    op(0x184, "v_cvt_f64_i32", |a: i32| f64::from(a)),
    op(0x196, "v_cvt_f64_u32", |a: u32| f64::from(a)),
    op(0x1d0, "v_cvt_f16_u16", |a: u16| Half(a.into())).rounded(FromUnsigned),
    op(0x1d1, "v_cvt_f16_i16", |a: i16| Half(a.into())).rounded(FromSigned),
    op(0x191, "v_cvt_f32_ubyte0", |a: u32| f32::from(a.byte(0))),
    op(0x192, "v_cvt_f32_ubyte1", |a: u32| f32::from(a.byte(8))),
    op(0x193, "v_cvt_f32_ubyte2", |a: u32| f32::from(a.byte(16))),
    op(0x194, "v_cvt_f32_ubyte3", |a: u32| f32::from(a.byte(24))),
    rare(0x18e, "v_cvt_off_f32_i4", |a: u32| a.signed_field(0, 4) as f32 / 16.0),
    // To integers.
    op(0x187, "v_cvt_u32_f32", to_integer!(f32, u32)),
    op(0x188, "v_cvt_i32_f32", to_integer!(f32, i32)),
    op(0x195, "v_cvt_u32_f64", to_integer!(f64, u32)),
    op(0x183, "v_cvt_i32_f64", to_integer!(f64, i32)),
    rare(0x1d2, "v_cvt_u16_f16", |a: Half| a.0 as u16),
    rare(0x1d3, "v_cvt_i16_f16", |a: Half| a.0 as i16),
    rare(0x18c, "v_cvt_rpi_i32_f32", |a: f32| (f64::from(a) + 0.5).floor() as i32),
    rare(0x18d, "v_cvt_flr_i32_f32", |a: f32| a.floor() as i32),
    rare(0x15e, "v_cvt_pk_u8_f32", pack_byte),
    rare(0x1e3, "v_cvt_norm_i16_f16", |a: Half| signed_norm(a.0) as u16),
    rare(0x1e4, "v_cvt_norm_u16_f16", |a: Half| unsigned_norm(a.0) as u16),
    rare(0x368, "v_cvt_pknorm_i16_f32", |a: f32, b: f32| signed_norm(a) | signed_norm(b) << 16),
    rare(0x369, "v_cvt_pknorm_u16_f32", |a: f32, b: f32| unsigned_norm(a) | unsigned_norm(b) << 16),
    rare(0x312, "v_cvt_pknorm_i16_f16", |a: Half, b: Half| {
        signed_norm(a.0) | signed_norm(b.0) << 16
    }),
    rare(0x313, "v_cvt_pknorm_u16_f16", |a: Half, b: Half| {
        unsigned_norm(a.0) | unsigned_norm(b.0) << 16
    }),
];

#[inline(always)]
fn reciprocal(a: f32) -> f32 {
    flush(flush(a).recip())
}
