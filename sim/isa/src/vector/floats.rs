//! The floating-point opcodes and conversions.

use std::marker::PhantomData;

use half::f16;

use super::Alu;
use super::opcode::{Form, Opcode, lanewise, missing, op, rare, special};
use super::rounding::Exact::{
    Add, Convert, FromSigned, FromUnsigned, Multiply, MultiplyAdd, Scale, Subtract,
    SubtractReversed, Unknown,
};
use super::transcendental::{cos_turns, exp2, log2, sin_turns};
use crate::bits::Bits;
use crate::engine::{Action, ComputeUnit, Flow, Handlers, Host, LANES, Lanes, Op, Sgpr, Wave};
use crate::math::{
    Float, cube, division_fixup, division_fma, division_scale, flush, fraction, frexp, half_fma,
    ldexp_double, ldexp_single, legacy_fma, legacy_mul, truncate_to_half, two_over_pi_segment,
};
use crate::value::Type::{B32, F16, F32};
use crate::value::{Half, Signature, Type, Value};

/// `v_div_fmas`, the only opcode with four sources. The fourth is VCC.
struct DivisionFma<F>(PhantomData<F>);

impl<F: Float + Value> Action for DivisionFma<F> {
    const SELF_CONTAINED: bool = true;

    #[inline(always)]
    fn run<H: Host>(wave: &mut Wave, op: &Op, _: &mut ComputeUnit) -> Flow {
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

const fn division_fma_opcode<F: Float + Value>(name: &'static str) -> Opcode {
    let signature = Signature::new([F::TYPE; 3], F::TYPE);
    let handlers = Handlers::vectorised::<DivisionFma<F>>();
    lanewise(name, signature, handlers).keeping_denormals().rounded(Unknown)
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

pub(super) const FMA_F16: Opcode = op("v_fma_f16", half_fma).rounded(MultiplyAdd);
pub(super) const FMA_F32: Opcode = op("v_fma_f32", f32::mul_add).rounded(MultiplyAdd);
pub(super) const WIDEN: Opcode = op("v_cvt_f32_f16", |a: Half| a.0);
pub(super) const NARROW: Opcode = op("v_cvt_f16_f32", Half).rounded(Convert);

const FMA_F64: Opcode = op("v_fma_f64", f64::mul_add).rounded(MultiplyAdd);
/// CDNA's older multiply-adds round their product, and take and give no denormals in any mode.
const MAD_F32: Opcode =
    op("v_mad_f32", |a: f32, b: f32, c: f32| flush(flush(flush(a) * flush(b)) + flush(c)))
        .rounded(Unknown);
const MAD_F16: Opcode = rare("v_mad_f16", |a: Half, b: Half, c: Half| {
    let normal = |value: f32| match f16::from_f32(value).to_f32() {
        rounded if rounded.abs() < f16::MIN_POSITIVE.to_f32() => 0f32.copysign(value),
        rounded => rounded,
    };
    Half(normal(normal(normal(a.0) * normal(b.0)) + normal(c.0)))
})
.rounded(Unknown);

/// The opcode `element`, with a scalar source and result.
const fn pseudo_scalar(name: &'static str, element: &'static str, kind: Type) -> Opcode {
    let opcode = special(name, [kind, Type::None, Type::None], kind, Alu::lower_pseudo_scalar);
    Opcode { element, ..opcode }.form(Form::ScalarResult)
}

/// The same operation under another name, with its operands elsewhere.
const fn variant(name: &'static str, of: Opcode, form: Form) -> Opcode {
    Opcode { name, form, ..of }
}

/// The f32 reciprocal, roots, logarithm and exponential take and give no denormals in any mode.
pub(super) static OPCODES: &[Opcode] = &[
    // f32.
    op("v_add_f32", |a: f32, b: f32| a + b).rounded(Add),
    op("v_sub_f32", |a: f32, b: f32| a - b).rounded(Subtract),
    op("v_subrev_f32", |a: f32, b: f32| b - a).rounded(SubtractReversed),
    op("v_mul_f32", |a: f32, b: f32| a * b).rounded(Multiply),
    FMA_F32,
    variant("v_fmac_f32", FMA_F32, Form::Accumulate),
    variant("v_fmamk_f32", FMA_F32, Form::LiteralFactor),
    variant("v_fmaak_f32", FMA_F32, Form::LiteralAddend),
    MAD_F32,
    variant("v_mac_f32", MAD_F32, Form::Accumulate),
    variant("v_madmk_f32", MAD_F32, Form::LiteralFactor),
    variant("v_madak_f32", MAD_F32, Form::LiteralAddend),
    rare("v_mad_legacy_f32", |a: f32, b: f32, c: f32| {
        flush(flush(legacy_mul(flush(a), flush(b))) + flush(c))
    })
    .rounded(Unknown),
    rare("v_mul_legacy_f32", legacy_mul).rounded(Unknown),
    rare("v_fma_legacy_f32", legacy_fma).rounded(Unknown),
    rare("v_fmac_legacy_f32", legacy_fma).rounded(Unknown).form(Form::Accumulate),
    special("v_mullit_f32", [F32; 3], F32, missing),
    op("v_fract_f32", |a: f32| fraction(a, 1f32.next_down())),
    op("v_trunc_f32", f32::trunc),
    op("v_ceil_f32", f32::ceil),
    op("v_rndne_f32", f32::round_ties_even),
    op("v_floor_f32", f32::floor),
    op("v_exp_f32", |a: f32| flush(exp2(a))),
    op(
        "v_log_f32",
        #[inline(always)]
        |a: f32| log2(flush(a)),
    ),
    op("v_rcp_f32", reciprocal),
    op("v_rcp_iflag_f32", reciprocal),
    op("v_rsq_f32", |a: f32| f64::from(flush(a)).sqrt().recip() as f32),
    op("v_sqrt_f32", |a: f32| flush(a).sqrt()),
    op("v_sin_f32", sin_turns),
    op("v_cos_f32", cos_turns),
    op("v_frexp_exp_i32_f32", |a: f32| frexp(a).1),
    op("v_frexp_mant_f32", |a: f32| frexp(a).0),
    op("v_ldexp_f32", ldexp_single).rounded(Scale),
    op("v_div_scale_f32", division_scale::<f32>),
    division_fma_opcode::<f32>("v_div_fmas_f32"),
    op("v_div_fixup_f32", division_fixup::<f32>),
    rare("v_cubeid_f32", |x: f32, y: f32, z: f32| cube(x, y, z)[0]),
    rare("v_cubesc_f32", |x: f32, y: f32, z: f32| cube(x, y, z)[1]),
    rare("v_cubetc_f32", |x: f32, y: f32, z: f32| cube(x, y, z)[2]),
    rare("v_cubema_f32", |x: f32, y: f32, z: f32| cube(x, y, z)[3]),
    // f64.
    op("v_add_f64", |a: f64, b: f64| a + b).rounded(Add),
    op("v_mul_f64", |a: f64, b: f64| a * b).rounded(Multiply),
    FMA_F64,
    variant("v_fmac_f64", FMA_F64, Form::Accumulate),
    op("v_fract_f64", |a: f64| fraction(a, 1f64.next_down())),
    op("v_trunc_f64", f64::trunc),
    op("v_ceil_f64", f64::ceil),
    op("v_rndne_f64", f64::round_ties_even),
    op("v_floor_f64", f64::floor),
    op("v_rcp_f64", f64::recip),
    op("v_rsq_f64", |a: f64| a.sqrt().recip()),
    op("v_sqrt_f64", f64::sqrt),
    op("v_frexp_exp_i32_f64", |a: f64| frexp(a).1),
    op("v_frexp_mant_f64", |a: f64| frexp(a).0),
    op("v_ldexp_f64", ldexp_double).rounded(Scale),
    op("v_div_scale_f64", division_scale::<f64>),
    division_fma_opcode::<f64>("v_div_fmas_f64"),
    op("v_div_fixup_f64", division_fixup::<f64>),
    rare("v_trig_preop_f64", two_over_pi_segment),
    // f16. An f32 has enough bits that rounding first to it changes nothing, except in a fused sum.
    op("v_add_f16", |a: Half, b: Half| Half(a.0 + b.0)).rounded(Add),
    op("v_sub_f16", |a: Half, b: Half| Half(a.0 - b.0)).rounded(Subtract),
    op("v_subrev_f16", |a: Half, b: Half| Half(b.0 - a.0)).rounded(SubtractReversed),
    op("v_mul_f16", |a: Half, b: Half| Half(a.0 * b.0)).rounded(Multiply),
    FMA_F16,
    variant("v_fmac_f16", FMA_F16, Form::Accumulate),
    variant("v_fmamk_f16", FMA_F16, Form::LiteralFactor),
    variant("v_fmaak_f16", FMA_F16, Form::LiteralAddend),
    MAD_F16,
    variant("v_mac_f16", MAD_F16, Form::Accumulate),
    variant("v_madmk_f16", MAD_F16, Form::LiteralFactor),
    variant("v_madak_f16", MAD_F16, Form::LiteralAddend),
    rare("v_fract_f16", |a: Half| Half(fraction(a.0, 1.0 - 1.0 / 2048.0))),
    rare("v_floor_f16", |a: Half| Half(a.0.floor())),
    rare("v_ceil_f16", |a: Half| Half(a.0.ceil())),
    rare("v_trunc_f16", |a: Half| Half(a.0.trunc())),
    rare("v_rndne_f16", |a: Half| Half(a.0.round_ties_even())),
    rare("v_rcp_f16", |a: Half| Half(a.0.recip())),
    rare("v_sqrt_f16", |a: Half| Half(a.0.sqrt())),
    rare("v_rsq_f16", |a: Half| Half(a.0.sqrt().recip())),
    rare("v_log_f16", |a: Half| Half(log2(a.0))),
    rare("v_exp_f16", |a: Half| Half(exp2(a.0))),
    rare("v_sin_f16", |a: Half| Half(sin_turns(a.0))),
    rare("v_cos_f16", |a: Half| Half(cos_turns(a.0))),
    rare("v_frexp_mant_f16", |a: Half| Half(frexp(a.0).0)),
    rare("v_frexp_exp_i16_f16", |a: Half| frexp(a.0).1 as i16),
    rare("v_ldexp_f16", |a: Half, by: i16| Half(ldexp_single(a.0, by.into()))).rounded(Scale),
    rare("v_div_fixup_f16", |a: Half, b: Half, c: Half| Half(division_fixup(a.0, b.0, c.0))),
    // Of scalars.
    pseudo_scalar("v_s_exp_f32", "v_exp_f32", F32),
    pseudo_scalar("v_s_log_f32", "v_log_f32", F32),
    pseudo_scalar("v_s_rcp_f32", "v_rcp_f32", F32),
    pseudo_scalar("v_s_rsq_f32", "v_rsq_f32", F32),
    pseudo_scalar("v_s_sqrt_f32", "v_sqrt_f32", F32),
    pseudo_scalar("v_s_exp_f16", "v_exp_f16", F16),
    pseudo_scalar("v_s_log_f16", "v_log_f16", F16),
    pseudo_scalar("v_s_rcp_f16", "v_rcp_f16", F16),
    pseudo_scalar("v_s_rsq_f16", "v_rsq_f16", F16),
    pseudo_scalar("v_s_sqrt_f16", "v_sqrt_f16", F16),
    // Between float types.
    WIDEN,
    NARROW,
    op("v_cvt_f32_f64", |a: f64| a as f32).rounded(Convert),
    op("v_cvt_f64_f32", |a: f32| f64::from(a)),
    rare("v_cvt_pkrtz_f16_f32", |a: f32, b: f32| truncate_to_half(a) | truncate_to_half(b) << 16),
    Opcode {
        signature: Signature::new([F16, F16, Type::None], B32),
        ..op("v_pack_b32_f16", pack_words)
    },
    // From integers.
    op("v_cvt_f32_i32", |a: i32| a as f32).rounded(FromSigned),
    op("v_cvt_f32_u32", |a: u32| a as f32).rounded(FromUnsigned),
    op("v_cvt_f64_i32", |a: i32| f64::from(a)),
    op("v_cvt_f64_u32", |a: u32| f64::from(a)),
    op("v_cvt_f16_u16", |a: u16| Half(a.into())).rounded(FromUnsigned),
    op("v_cvt_f16_i16", |a: i16| Half(a.into())).rounded(FromSigned),
    op("v_cvt_f32_ubyte0", |a: u32| f32::from(a.byte(0))),
    op("v_cvt_f32_ubyte1", |a: u32| f32::from(a.byte(8))),
    op("v_cvt_f32_ubyte2", |a: u32| f32::from(a.byte(16))),
    op("v_cvt_f32_ubyte3", |a: u32| f32::from(a.byte(24))),
    rare("v_cvt_off_f32_i4", |a: u32| a.signed_field(0, 4) as f32 / 16.0),
    // To integers.
    op("v_cvt_u32_f32", to_integer!(f32, u32)),
    op("v_cvt_i32_f32", to_integer!(f32, i32)),
    op("v_cvt_u32_f64", to_integer!(f64, u32)),
    op("v_cvt_i32_f64", to_integer!(f64, i32)),
    rare("v_cvt_u16_f16", |a: Half| a.0 as u16),
    rare("v_cvt_i16_f16", |a: Half| a.0 as i16),
    rare("v_cvt_rpi_i32_f32", |a: f32| (f64::from(a) + 0.5).floor() as i32),
    rare("v_cvt_flr_i32_f32", |a: f32| a.floor() as i32),
    rare("v_cvt_pk_u8_f32", pack_byte),
    special("v_cvt_pkaccum_u8_f32", [F32, B32, Type::None], B32, missing),
    rare("v_cvt_pk_i16_f32", |a: f32, b: f32| pack_words(a as i16 as u16, b as i16 as u16)),
    rare("v_cvt_pk_u16_f32", |a: f32, b: f32| pack_words(a as u16, b as u16)),
    rare("v_cvt_norm_i16_f16", |a: Half| signed_norm(a.0) as u16),
    rare("v_cvt_norm_u16_f16", |a: Half| unsigned_norm(a.0) as u16),
    rare("v_cvt_pknorm_i16_f32", |a: f32, b: f32| signed_norm(a) | signed_norm(b) << 16),
    rare("v_cvt_pknorm_u16_f32", |a: f32, b: f32| unsigned_norm(a) | unsigned_norm(b) << 16),
    rare("v_cvt_pknorm_i16_f16", |a: Half, b: Half| signed_norm(a.0) | signed_norm(b.0) << 16),
    rare("v_cvt_pknorm_u16_f16", |a: Half, b: Half| unsigned_norm(a.0) | unsigned_norm(b.0) << 16),
];

#[inline(always)]
fn reciprocal(a: f32) -> f32 {
    flush(flush(a).recip())
}
