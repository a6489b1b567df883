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
    special(0x180, "v_nop", [Nothing; 3], Nothing, |_, _| Ok(())),
    special(0x19b, "v_pipeflush", [Nothing; 3], Nothing, |_, _| Ok(())),
    special(0x1c1, "v_clrexcp", [Nothing; 3], Nothing, |_, _| Ok(())),
    op(0x181, "v_mov_b32", identity),
    op(0x101, "v_cndmask_b32", |a: u32, b: u32, second: bool| if second { b } else { a }),
    // Sums and differences.
    op(0x125, "v_add_nc_u32", u32::wrapping_add).saturating(u32::saturating_add),
    op(0x126, "v_sub_nc_u32", u32::wrapping_sub).saturating(u32::saturating_sub),
    op(0x127, "v_subrev_nc_u32", |a: u32, b: u32| b.wrapping_sub(a))
        .saturating(|a: u32, b: u32| b.saturating_sub(a)),
    op(0x37f, "v_add_nc_i32", i32::wrapping_add).saturating(i32::saturating_add),
    op(0x376, "v_sub_nc_i32", i32::wrapping_sub).saturating(i32::saturating_sub),
    op(0x303, "v_add_nc_u16", u16::wrapping_add).saturating(u16::saturating_add),
    op(0x304, "v_sub_nc_u16", u16::wrapping_sub).saturating(u16::saturating_sub),
    op(0x30d, "v_add_nc_i16", i16::wrapping_add).saturating(i16::saturating_add),
    op(0x30e, "v_sub_nc_i16", i16::wrapping_sub).saturating(i16::saturating_sub),
    op(0x30f, "v_add_co_u32", |a: u32, b: u32| carrying_add(a, b, false))
        .saturating(|a: u32, b: u32| limited(a.overflowing_add(b), !0)),
    op(0x310, "v_sub_co_u32", |a: u32, b: u32| borrowing_sub(a, b, false))
        .saturating(|a: u32, b: u32| limited(a.overflowing_sub(b), 0)),
    op(0x319, "v_subrev_co_u32", |a: u32, b: u32| borrowing_sub(b, a, false))
        .saturating(|a: u32, b: u32| limited(b.overflowing_sub(a), 0)),
    op(0x128, "v_add_co_ci_u32", carrying_add)
        .saturating(|a: u32, b: u32, c: bool| limited(carrying_add(a, b, c), !0)),
    op(0x129, "v_sub_co_ci_u32", borrowing_sub)
        .saturating(|a: u32, b: u32, c: bool| limited(borrowing_sub(a, b, c), 0)),
    op(0x12a, "v_subrev_co_ci_u32", |a: u32, b: u32, c: bool| borrowing_sub(b, a, c))
        .saturating(|a: u32, b: u32, c: bool| limited(borrowing_sub(b, a, c), 0)),
    op(0x36d, "v_add3_u32", |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
    op(0x345, "v_xad_u32", |a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
    op(0x346, "v_lshl_add_u32", |a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
    op(0x347, "v_add_lshl_u32", |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
    // Products.
    op(0x169, "v_mul_lo_u32", u32::wrapping_mul),
    op(0x16a, "v_mul_hi_u32", mul_high_unsigned),
    op(0x16c, "v_mul_hi_i32", mul_high_signed),
    op(0x305, "v_mul_lo_u16", u16::wrapping_mul),
    op(0x109, "v_mul_i32_i24", |a: u32, b: u32| mul_i24(a, b) as u32)
        .saturating(|a: u32, b: u32| saturate_i32(mul_i24(a, b))),
    op(0x10b, "v_mul_u32_u24", |a: u32, b: u32| mul_u24(a, b) as u32)
        .saturating(|a: u32, b: u32| saturate_u32(mul_u24(a, b))),
    op(0x10a, "v_mul_hi_i32_i24", |a: u32, b: u32| (mul_i24(a, b) >> 32) as u32),
    op(0x10c, "v_mul_hi_u32_u24", |a: u32, b: u32| (mul_u24(a, b) >> 32) as u32),
    op(0x142, "v_mad_i32_i24", |a: u32, b: u32, c: i32| c.wrapping_add(mul_i24(a, b) as i32))
        .saturating(|a: u32, b: u32, c: i32| saturate_i32(mul_i24(a, b) + i64::from(c))),
    op(0x143, "v_mad_u32_u24", |a: u32, b: u32, c: u32| c.wrapping_add(mul_u24(a, b) as u32))
        .saturating(|a: u32, b: u32, c: u32| saturate_u32(mul_u24(a, b) + i64::from(c))),
    op(0x340, "v_mad_u16", |a: u16, b: u16, c: u16| mad(a, b, c) as u16)
        .saturating(|a: u16, b: u16, c: u16| saturate_u16(mad(a, b, c))),
    rare(0x35e, "v_mad_i16", |a: i16, b: i16, c: i16| mad(a, b, c) as i16)
        .saturating(|a: i16, b: i16, c: i16| saturate_i16(mad(a, b, c))),
    rare(0x373, "v_mad_u32_u16", |a: u16, b: u16, c: u32| mad(a, b, c) as u32)
        .saturating(|a: u16, b: u16, c: u32| saturate_u32(mad(a, b, c))),
    rare(0x375, "v_mad_i32_i16", |a: i16, b: i16, c: i32| mad(a, b, c) as i32)
        .saturating(|a: i16, b: i16, c: i32| saturate_i32(mad(a, b, c))),
    op(0x176, "v_mad_u64_u32", mad_u64),
    op(0x177, "v_mad_i64_i32", mad_i64),
    // Order.
    op(0x111, "v_min_i32", i32::min),
    op(0x112, "v_max_i32", i32::max),
    op(0x113, "v_min_u32", u32::min),
    op(0x114, "v_max_u32", u32::max),
    op(0x309, "v_max_u16", u16::max),
    op(0x30a, "v_max_i16", i16::max),
    op(0x30b, "v_min_u16", u16::min),
    op(0x30c, "v_min_i16", i16::min),
    op(0x152, "v_min3_i32", |a: i32, b: i32, c: i32| a.min(b).min(c)),
    op(0x153, "v_min3_u32", |a: u32, b: u32, c: u32| a.min(b).min(c)),
    op(0x155, "v_max3_i32", |a: i32, b: i32, c: i32| a.max(b).max(c)),
    op(0x156, "v_max3_u32", |a: u32, b: u32, c: u32| a.max(b).max(c)),
    op(0x158, "v_med3_i32", median::<i32>),
    op(0x159, "v_med3_u32", median::<u32>),
    rare(0x352, "v_min3_i16", |a: i16, b: i16, c: i16| a.min(b).min(c)),
    rare(0x353, "v_min3_u16", |a: u16, b: u16, c: u16| a.min(b).min(c)),
    rare(0x355, "v_max3_i16", |a: i16, b: i16, c: i16| a.max(b).max(c)),
    rare(0x356, "v_max3_u16", |a: u16, b: u16, c: u16| a.max(b).max(c)),
    rare(0x358, "v_med3_i16", median::<i16>),
    rare(0x359, "v_med3_u16", median::<u16>),
    // Shifts and logic.
    op(0x116, "v_lshrrev_b32", |by: u32, a: u32| a.wrapping_shr(by)),
    op(0x118, "v_ashrrev_i32", |by: u32, a: i32| a.wrapping_shr(by)),
    op(0x11a, "v_lshlrev_b32", |by: u32, a: u32| a.wrapping_shl(by)),
    op(0x2ff, "v_lshlrev_b64", |by: u32, a: u64| a.wrapping_shl(by)),
    op(0x300, "v_lshrrev_b64", |by: u32, a: u64| a.wrapping_shr(by)),
    op(0x301, "v_ashrrev_i64", |by: u32, a: i64| a.wrapping_shr(by)),
    op(0x307, "v_lshrrev_b16", |by: u16, a: u16| a.wrapping_shr(by.into())),
    op(0x308, "v_ashrrev_i16", |by: u16, a: i16| a.wrapping_shr(by.into())),
    op(0x314, "v_lshlrev_b16", |by: u16, a: u16| a.wrapping_shl(by.into())),
    op(0x11b, "v_and_b32", |a: u32, b: u32| a & b),
    op(0x11c, "v_or_b32", |a: u32, b: u32| a | b),
    op(0x11d, "v_xor_b32", |a: u32, b: u32| a ^ b),
    op(0x11e, "v_xnor_b32", |a: u32, b: u32| !(a ^ b)),
    op(0x1b7, "v_not_b32", |a: u32| !a),
    op(0x178, "v_xor3_b32", |a: u32, b: u32, c: u32| a ^ b ^ c),
    op(0x36f, "v_lshl_or_b32", |a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
    op(0x371, "v_and_or_b32", |a: u32, b: u32, c: u32| a & b | c),
    op(0x372, "v_or3_b32", |a: u32, b: u32, c: u32| a | b | c),
    // Bit fields.
    op(0x148, "v_bfe_u32", extract_unsigned),
    op(0x149, "v_bfe_i32", extract_signed),
    op(0x14a, "v_bfi_b32", bit_field_insert),
    op(0x363, "v_bfm_b32", |width: u32, by: u32| (1u32.wrapping_shl(width) - 1).wrapping_shl(by)),
    op(0x14e, "v_alignbit_b32", funnel),
    op(0x14f, "v_alignbyte_b32", |a: u32, b: u32, c: u32| funnel(a, b, c << 3)),
    op(0x344, "v_perm_b32", permute),
    op(0x1b8, "v_bfrev_b32", u32::reverse_bits),
    op(0x1b9, "v_ffbh_u32", leading_zeros),
    op(0x1ba, "v_ffbl_b32", trailing_zeros),
    op(0x1bb, "v_ffbh_i32", first_sign_change),
    op(0x364, "v_bcnt_u32_b32", |a: u32, b: u32| b.wrapping_add(a.count_ones())),
    op(0x365, "v_mbcnt_lo_u32_b32", |a: u32, b: u32, lane: i32| {
        b.wrapping_add(count_below(a, lane))
    })
    .form(Form::LaneIndex),
    op(0x366, "v_mbcnt_hi_u32_b32", |a: u32, b: u32, lane: i32| {
        b.wrapping_add(count_below(a, lane.wrapping_sub(32)))
    })
    .form(Form::LaneIndex),
    // Bytes and words.
    rare(0x14d, "v_lerp_u8", lerp_bytes),
    rare(0x15a, "v_sad_u8", |a: u32, b: u32, c: u32| c.wrapping_add(sad::<8, false>(a, b)))
        .saturating(|a: u32, b: u32, c: u32| c.saturating_add(sad::<8, false>(a, b))),
    rare(0x15b, "v_sad_hi_u8", |a: u32, b: u32, c: u32| {
        c.wrapping_add(sad::<8, false>(a, b) << 16)
    }),
    rare(0x15c, "v_sad_u16", |a: u32, b: u32, c: u32| c.wrapping_add(sad::<16, false>(a, b)))
        .saturating(|a: u32, b: u32, c: u32| c.saturating_add(sad::<16, false>(a, b))),
    rare(0x15d, "v_sad_u32", |a: u32, b: u32, c: u32| c.wrapping_add(a.abs_diff(b)))
        .saturating(|a: u32, b: u32, c: u32| c.saturating_add(a.abs_diff(b))),
    rare(0x171, "v_msad_u8", |a: u32, b: u32, c: u32| c.wrapping_add(sad::<8, true>(a, b))),
    rare(0x172, "v_qsad_pk_u16_u8", quad_sad::<false>),
    rare(0x173, "v_mqsad_pk_u16_u8", quad_sad::<true>),
    special(0x175, "v_mqsad_u32_u8", [B64, B32, B128], B128, missing),
    rare(0x1e2, "v_sat_pk_u8_i16", |a: u32| {
        (a.signed_field(0, 16).clamp(0, 255) | a.signed_field(16, 16).clamp(0, 255) << 8) as u16
    }),
    rare(0x36a, "v_cvt_pk_u16_u32", |a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
    rare(0x36b, "v_cvt_pk_i16_i32", |a: i32, b: i32| {
        i32::from(saturate_i16(a.into())) & 0xffff | i32::from(saturate_i16(b.into())) << 16
    }),
];
