//! The integer and bitwise opcodes.

use super::lower::identity;
use super::opcode::{Form, Opcode, missing, op, rare, special};
use crate::bits::Bits;
use crate::math::{
    borrowing_sub, carrying_add, first_sign_change, leading_zeros, mul_high_signed,
    mul_high_unsigned, trailing_zeros,
};
use crate::value::Type::{B32, B64, B128, None as Nothing};

#[inline(always)]
pub(super) fn extract_unsigned(value: u32, offset: u32, width: u32) -> u32 {
    value.wrapping_shr(offset) & (1u32.wrapping_shl(width) - 1)
}

#[inline(always)]
pub(super) fn extract_signed(value: i32, offset: u32, width: u32) -> i32 {
    let unused = width.wrapping_neg();
    let field = value.wrapping_shr(offset).wrapping_shl(unused).wrapping_shr(unused);
    if width.is_multiple_of(32) { 0 } else { field }
}

#[inline(always)]
pub(super) fn bit_field_insert(mask: u32, a: u32, b: u32) -> u32 {
    mask & a | !mask & b
}

/// The product of the low 24 bits of each.
#[inline(always)]
fn mul_i24(a: u32, b: u32) -> i64 {
    i64::from(a.signed_field(0, 24)) * i64::from(b.signed_field(0, 24))
}

#[inline(always)]
fn mul_u24(a: u32, b: u32) -> i64 {
    i64::from(a.field(0, 24)) * i64::from(b.field(0, 24))
}

/// The exact product of two 16-bit numbers plus a third number.
#[inline(always)]
fn mad(a: impl Into<i64>, b: impl Into<i64>, c: impl Into<i64>) -> i64 {
    a.into() * b.into() + c.into()
}

pub(super) fn saturate_u32(value: i64) -> u32 {
    value.clamp(0, u32::MAX.into()) as u32
}

pub(super) fn saturate_i32(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

fn saturate_u16(value: i64) -> u16 {
    value.clamp(0, u16::MAX.into()) as u16
}

fn saturate_i16(value: i64) -> i16 {
    value.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

/// A result with a carry, replaced by `limit` if the carry is set.
fn limited((value, carry): (u32, bool), limit: u32) -> (u32, bool) {
    (if carry { limit } else { value }, carry)
}

#[inline(always)]
fn mad_u64(a: u32, b: u32, c: u64) -> (u64, bool) {
    let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
    (sum, sum < c)
}

/// The flag is bit 64 of the exact sum.
#[inline(always)]
fn mad_i64(a: i32, b: i32, c: i64) -> (i64, bool) {
    let product = i64::from(a) * i64::from(b);
    let sum = product.wrapping_add(c);
    (sum, (product & c | (product ^ c) & sum) < 0)
}

#[inline(always)]
fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

/// The low dword of `high:low`, shifted right.
#[inline(always)]
fn funnel(high: u32, low: u32, shift: u32) -> u32 {
    low >> (shift % 32) | high << 1 << (31 - shift % 32)
}

/// Picks four bytes of `high:low`. Selectors 8 to 11 give a sign, 12 gives 0 and the rest 0xff.
#[inline(always)]
fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let byte = |index: u32| {
        let selector = selectors.field(8 * index, 8);
        let data = if selector & 4 == 0 { low } else { high } >> (8 * (selector & 3));
        let sign = if selector & 2 == 0 { low } else { high } >> (15 + 16 * (selector & 1)) & 1;
        let fill = if selector < 12 { sign } else { u32::from(selector > 12) };
        (if selector < 8 { data } else { fill.wrapping_neg() } & 0xff) << (8 * index)
    };
    byte(0) | byte(1) | byte(2) | byte(3)
}

/// The sum of absolute differences of `WIDTH`-bit fields. If `MASKED`, zeros in `b` are skipped.
fn sad<const WIDTH: u32, const MASKED: bool>(a: u32, b: u32) -> u32 {
    let fields = (0..32 / WIDTH).map(|i| (a.field(WIDTH * i, WIDTH), b.field(WIDTH * i, WIDTH)));
    fields.filter(|&(_, b)| !MASKED || b != 0).map(|(a, b)| a.abs_diff(b)).sum()
}

/// Four sums of differences at byte offsets 0 to 3, each added to a 16-bit field of `c`.
fn quad_sad<const MASKED: bool>(a: u64, b: u32, c: u64) -> u64 {
    let sum =
        |i: u32| u64::from(sad::<8, MASKED>((a >> (8 * i)) as u32, b)) + (c >> (16 * i) & 0xffff);
    (0..4).map(|i| (sum(i) & 0xffff) << (16 * i)).sum()
}

fn lerp_bytes(a: u32, b: u32, round: u32) -> u32 {
    let mean = |low| (a.field(low, 8) + b.field(low, 8) + round.field(low, 1)) >> 1 << low;
    mean(0) | mean(8) | mean(16) | mean(24)
}

/// Counts the bits of `mask` below `position`, which may be negative or above 31.
#[inline(always)]
fn count_below(mask: u32, position: i32) -> u32 {
    (mask & !u32::MAX.unbounded_shl(position.max(0) as u32)).count_ones()
}

pub(super) static OPCODES: &[Opcode] = &[
    special("v_nop", [Nothing; 3], Nothing, |_, _| Ok(())),
    special("v_pipeflush", [Nothing; 3], Nothing, |_, _| Ok(())),
    special("v_clrexcp", [Nothing; 3], Nothing, |_, _| Ok(())),
    op("v_mov_b32", identity),
    op("v_accvgpr_read_b32", identity).form(Form::Agprs(true, false)),
    op("v_accvgpr_write_b32", identity).form(Form::Agprs(false, true)),
    op("v_accvgpr_mov_b32", identity).form(Form::Agprs(true, true)),
    op("v_mov_b16", |a: u16| a),
    op("v_mov_b64", |a: u64| a),
    special("v_screen_partition_4se_b32", [B32, Nothing, Nothing], B32, missing),
    op("v_cndmask_b16", |a: u16, b: u16, second: bool| if second { b } else { a }),
    op("v_cndmask_b32", |a: u32, b: u32, second: bool| if second { b } else { a }),
    // Sums and differences.
    op("v_add_nc_u32", u32::wrapping_add).saturating(u32::saturating_add),
    op("v_sub_nc_u32", u32::wrapping_sub).saturating(u32::saturating_sub),
    op("v_subrev_nc_u32", |a: u32, b: u32| b.wrapping_sub(a))
        .saturating(|a: u32, b: u32| b.saturating_sub(a)),
    op("v_add_nc_i32", i32::wrapping_add).saturating(i32::saturating_add),
    op("v_sub_nc_i32", i32::wrapping_sub).saturating(i32::saturating_sub),
    op("v_add_nc_u16", u16::wrapping_add).saturating(u16::saturating_add),
    op("v_sub_nc_u16", u16::wrapping_sub).saturating(u16::saturating_sub),
    op("v_subrev_nc_u16", |a: u16, b: u16| b.wrapping_sub(a))
        .saturating(|a: u16, b: u16| b.saturating_sub(a)),
    op("v_add_nc_i16", i16::wrapping_add).saturating(i16::saturating_add),
    op("v_sub_nc_i16", i16::wrapping_sub).saturating(i16::saturating_sub),
    op("v_add_co_u32", |a: u32, b: u32| carrying_add(a, b, false))
        .saturating(|a: u32, b: u32| limited(a.overflowing_add(b), !0)),
    op("v_sub_co_u32", |a: u32, b: u32| borrowing_sub(a, b, false))
        .saturating(|a: u32, b: u32| limited(a.overflowing_sub(b), 0)),
    op("v_subrev_co_u32", |a: u32, b: u32| borrowing_sub(b, a, false))
        .saturating(|a: u32, b: u32| limited(b.overflowing_sub(a), 0)),
    op("v_add_co_ci_u32", carrying_add)
        .saturating(|a: u32, b: u32, c: bool| limited(carrying_add(a, b, c), !0)),
    op("v_sub_co_ci_u32", borrowing_sub)
        .saturating(|a: u32, b: u32, c: bool| limited(borrowing_sub(a, b, c), 0)),
    op("v_subrev_co_ci_u32", |a: u32, b: u32, c: bool| borrowing_sub(b, a, c))
        .saturating(|a: u32, b: u32, c: bool| limited(borrowing_sub(b, a, c), 0)),
    op("v_add3_u32", |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
    op("v_xad_u32", |a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
    op("v_lshl_add_u32", |a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
    op("v_lshl_add_u64", |a: u64, b: u32, c: u64| (a << (b & 7)).wrapping_add(c)),
    op("v_add_lshl_u32", |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
    // Products.
    op("v_mul_lo_u32", u32::wrapping_mul),
    op("v_mul_hi_u32", mul_high_unsigned),
    op("v_mul_hi_i32", mul_high_signed),
    op("v_mul_lo_u16", u16::wrapping_mul),
    op("v_mul_i32_i24", |a: u32, b: u32| mul_i24(a, b) as u32)
        .saturating(|a: u32, b: u32| saturate_i32(mul_i24(a, b))),
    op("v_mul_u32_u24", |a: u32, b: u32| mul_u24(a, b) as u32)
        .saturating(|a: u32, b: u32| saturate_u32(mul_u24(a, b))),
    op("v_mul_hi_i32_i24", |a: u32, b: u32| (mul_i24(a, b) >> 32) as u32),
    op("v_mul_hi_u32_u24", |a: u32, b: u32| (mul_u24(a, b) >> 32) as u32),
    op("v_mad_i32_i24", |a: u32, b: u32, c: i32| c.wrapping_add(mul_i24(a, b) as i32))
        .saturating(|a: u32, b: u32, c: i32| saturate_i32(mul_i24(a, b) + i64::from(c))),
    op("v_mad_u32_u24", |a: u32, b: u32, c: u32| c.wrapping_add(mul_u24(a, b) as u32))
        .saturating(|a: u32, b: u32, c: u32| saturate_u32(mul_u24(a, b) + i64::from(c))),
    op("v_mad_u16", |a: u16, b: u16, c: u16| mad(a, b, c) as u16)
        .saturating(|a: u16, b: u16, c: u16| saturate_u16(mad(a, b, c))),
    rare("v_mad_i16", |a: i16, b: i16, c: i16| mad(a, b, c) as i16)
        .saturating(|a: i16, b: i16, c: i16| saturate_i16(mad(a, b, c))),
    rare("v_mad_u32_u16", |a: u16, b: u16, c: u32| mad(a, b, c) as u32)
        .saturating(|a: u16, b: u16, c: u32| saturate_u32(mad(a, b, c))),
    rare("v_mad_i32_i16", |a: i16, b: i16, c: i32| mad(a, b, c) as i32)
        .saturating(|a: i16, b: i16, c: i32| saturate_i32(mad(a, b, c))),
    op("v_mad_u64_u32", mad_u64),
    op("v_mad_i64_i32", mad_i64),
    // Order.
    op("v_min_i32", i32::min),
    op("v_max_i32", i32::max),
    op("v_min_u32", u32::min),
    op("v_max_u32", u32::max),
    op("v_max_u16", u16::max),
    op("v_max_i16", i16::max),
    op("v_min_u16", u16::min),
    op("v_min_i16", i16::min),
    op("v_min3_i32", |a: i32, b: i32, c: i32| a.min(b).min(c)),
    op("v_min3_u32", |a: u32, b: u32, c: u32| a.min(b).min(c)),
    op("v_max3_i32", |a: i32, b: i32, c: i32| a.max(b).max(c)),
    op("v_max3_u32", |a: u32, b: u32, c: u32| a.max(b).max(c)),
    op("v_med3_i32", median::<i32>),
    op("v_med3_u32", median::<u32>),
    op("v_minmax_i32", |a: i32, b: i32, c: i32| a.min(b).max(c)),
    op("v_maxmin_i32", |a: i32, b: i32, c: i32| a.max(b).min(c)),
    op("v_minmax_u32", |a: u32, b: u32, c: u32| a.min(b).max(c)),
    op("v_maxmin_u32", |a: u32, b: u32, c: u32| a.max(b).min(c)),
    rare("v_min3_i16", |a: i16, b: i16, c: i16| a.min(b).min(c)),
    rare("v_min3_u16", |a: u16, b: u16, c: u16| a.min(b).min(c)),
    rare("v_max3_i16", |a: i16, b: i16, c: i16| a.max(b).max(c)),
    rare("v_max3_u16", |a: u16, b: u16, c: u16| a.max(b).max(c)),
    rare("v_med3_i16", median::<i16>),
    rare("v_med3_u16", median::<u16>),
    // Shifts and logic.
    op("v_lshrrev_b32", |by: u32, a: u32| a.wrapping_shr(by)),
    op("v_ashrrev_i32", |by: u32, a: i32| a.wrapping_shr(by)),
    op("v_lshlrev_b32", |by: u32, a: u32| a.wrapping_shl(by)),
    op("v_lshlrev_b64", |by: u32, a: u64| a.wrapping_shl(by)),
    op("v_lshrrev_b64", |by: u32, a: u64| a.wrapping_shr(by)),
    op("v_ashrrev_i64", |by: u32, a: i64| a.wrapping_shr(by)),
    op("v_lshrrev_b16", |by: u16, a: u16| a.wrapping_shr(by.into())),
    op("v_ashrrev_i16", |by: u16, a: i16| a.wrapping_shr(by.into())),
    op("v_lshlrev_b16", |by: u16, a: u16| a.wrapping_shl(by.into())),
    op("v_and_b32", |a: u32, b: u32| a & b),
    op("v_or_b32", |a: u32, b: u32| a | b),
    op("v_xor_b32", |a: u32, b: u32| a ^ b),
    op("v_xnor_b32", |a: u32, b: u32| !(a ^ b)),
    op("v_not_b32", |a: u32| !a),
    op("v_and_b16", |a: u16, b: u16| a & b),
    op("v_or_b16", |a: u16, b: u16| a | b),
    op("v_xor_b16", |a: u16, b: u16| a ^ b),
    op("v_not_b16", |a: u16| !a),
    op("v_xor3_b32", |a: u32, b: u32, c: u32| a ^ b ^ c),
    op("v_lshl_or_b32", |a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
    op("v_and_or_b32", |a: u32, b: u32, c: u32| a & b | c),
    op("v_or3_b32", |a: u32, b: u32, c: u32| a | b | c),
    // Bit fields.
    op("v_bfe_u32", extract_unsigned),
    op("v_bfe_i32", extract_signed),
    op("v_bfi_b32", bit_field_insert),
    op("v_bfm_b32", |width: u32, by: u32| (1u32.wrapping_shl(width) - 1).wrapping_shl(by)),
    op("v_alignbit_b32", |a: u32, b: u32, c: u16| funnel(a, b, c.into())),
    op("v_alignbyte_b32", |a: u32, b: u32, c: u16| funnel(a, b, u32::from(c) << 3)),
    op("v_perm_b32", permute),
    op("v_bfrev_b32", u32::reverse_bits),
    op("v_ffbh_u32", leading_zeros),
    op("v_ffbl_b32", trailing_zeros),
    op("v_ffbh_i32", first_sign_change),
    op("v_bcnt_u32_b32", |a: u32, b: u32| b.wrapping_add(a.count_ones())),
    op("v_mbcnt_lo_u32_b32", |a: u32, b: u32, lane: i32| b.wrapping_add(count_below(a, lane)))
        .form(Form::LaneIndex),
    op("v_mbcnt_hi_u32_b32", |a: u32, b: u32, lane: i32| {
        b.wrapping_add(count_below(a, lane.wrapping_sub(32)))
    })
    .form(Form::LaneIndex),
    // Bytes and words.
    op("v_cvt_i32_i16", |a: i16| i32::from(a)),
    op("v_cvt_u32_u16", |a: u16| u32::from(a)),
    rare("v_lerp_u8", lerp_bytes),
    rare("v_sad_u8", |a: u32, b: u32, c: u32| c.wrapping_add(sad::<8, false>(a, b)))
        .saturating(|a: u32, b: u32, c: u32| c.saturating_add(sad::<8, false>(a, b))),
    rare("v_sad_hi_u8", |a: u32, b: u32, c: u32| c.wrapping_add(sad::<8, false>(a, b) << 16)),
    rare("v_sad_u16", |a: u32, b: u32, c: u32| c.wrapping_add(sad::<16, false>(a, b)))
        .saturating(|a: u32, b: u32, c: u32| c.saturating_add(sad::<16, false>(a, b))),
    rare("v_sad_u32", |a: u32, b: u32, c: u32| c.wrapping_add(a.abs_diff(b)))
        .saturating(|a: u32, b: u32, c: u32| c.saturating_add(a.abs_diff(b))),
    rare("v_msad_u8", |a: u32, b: u32, c: u32| c.wrapping_add(sad::<8, true>(a, b))),
    rare("v_qsad_pk_u16_u8", quad_sad::<false>),
    rare("v_mqsad_pk_u16_u8", quad_sad::<true>),
    special("v_mqsad_u32_u8", [B64, B32, B128], B128, missing),
    rare("v_sat_pk_u8_i16", |a: u32| {
        (a.signed_field(0, 16).clamp(0, 255) | a.signed_field(16, 16).clamp(0, 255) << 8) as u16
    }),
    rare("v_cvt_pk_u16_u32", |a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
    rare("v_cvt_pk_i16_i32", |a: i32, b: i32| {
        i32::from(saturate_i16(a.into())) & 0xffff | i32::from(saturate_i16(b.into())) << 16
    }),
];
