//! Arithmetic that is too long for a row of an opcode table, or that several rows share.

use std::ops::{Mul, Neg, Sub};

use crate::bits::Bits;
use crate::value::Half;

#[inline(always)]
pub(crate) fn carrying_add(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let partial = a.wrapping_add(b);
    let sum = partial.wrapping_add(carry.into());
    (sum, (partial < a) | (sum < partial))
}

#[inline(always)]
pub(crate) fn borrowing_sub(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let partial = a.wrapping_sub(b);
    (partial.wrapping_sub(borrow.into()), (a < b) | (partial < borrow.into()))
}

#[inline(always)]
pub(crate) fn mul_high_unsigned(a: u32, b: u32) -> u32 {
    ((u64::from(a) * u64::from(b)) >> 32) as u32
}

#[inline(always)]
pub(crate) fn mul_high_signed(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b)) >> 32) as i32
}

/// All ones if there is no set bit.
#[inline(always)]
pub(crate) fn leading_zeros(a: u32) -> u32 {
    if a == 0 { !0 } else { a.leading_zeros() }
}

/// All ones if there is no set bit.
#[inline(always)]
pub(crate) fn trailing_zeros(a: u32) -> u32 {
    if a == 0 { !0 } else { a.trailing_zeros() }
}

/// The position, from the top, of the first bit that differs from the sign.
#[inline(always)]
pub(crate) fn first_sign_change(a: i32) -> u32 {
    leading_zeros((a ^ a >> 31) as u32)
}

/// The source and destination offsets that the `_2` relative moves take from M0.
pub(crate) fn split_m0(m0: u32) -> (u32, u32) {
    (m0.field(0, 10), m0.field(16, 10))
}

/// Tests the relations that `SET` has bits for: less, equal, greater and unordered.
#[inline(always)]
pub(crate) fn relation<T: PartialOrd, const SET: u32>(a: T, b: T) -> bool {
    let ordered =
        |set: u32| (set & 1 != 0) & (a < b) | (set & 2 != 0) & (a == b) | (set & 4 != 0) & (a > b);
    if SET & 8 == 0 { ordered(SET) } else { !ordered(!SET) }
}

/// What f32 and f64 have in common, for the helpers that exist in both widths.
pub(crate) trait Float:
    Copy + PartialOrd + Mul<Output = Self> + Sub<Output = Self> + Neg<Output = Self>
{
    const FRACTION_BITS: u32;
    const BIAS: i32;
    /// The power of two by which `v_div_scale` moves an operand.
    const DIVISION_SCALE: i32;
    /// The difference of exponents from which a quotient risks overflow.
    const DIVISION_LIMIT: i32;
    const ZERO: Self;
    const INFINITY: Self;
    const NAN: Self;

    fn bits(self) -> u64;
    fn with_bits(bits: u64) -> Self;
    fn magnitude(self) -> Self;
    fn with_sign_of(self, other: Self) -> Self;
    fn fused(self, factor: Self, addend: Self) -> Self;
    fn over(self, divisor: Self) -> Self;
    fn round_down(self) -> Self;

    /// The biased exponent.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.magnitude().bits() >> Self::FRACTION_BITS) as i32
    }

    /// Two to a power in the normal range.
    #[inline(always)]
    fn power_of_two(power: i32) -> Self {
        Self::with_bits(((power + Self::BIAS) as u64) << Self::FRACTION_BITS)
    }

    #[inline(always)]
    fn unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    #[inline(always)]
    fn denormal(self) -> bool {
        (self.exponent() == 0) & (self != Self::ZERO)
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::with_bits(self.bits() | 1 << (Self::FRACTION_BITS - 1))
    }

    #[inline(always)]
    fn signalling(self) -> bool {
        self.unordered() & (self.bits() != self.quieted().bits())
    }
}

macro_rules! float {
    ($float:ident, $bits:ty, $scale:literal, $limit:literal) => {
        impl Float for $float {
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const BIAS: i32 = $float::MAX_EXP - 1;
            const DIVISION_SCALE: i32 = $scale;
            const DIVISION_LIMIT: i32 = $limit;
            const ZERO: Self = 0.0;
            const INFINITY: Self = $float::INFINITY;
            const NAN: Self = -$float::NAN;

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits() as u64
            }

            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn with_sign_of(self, other: Self) -> Self {
                self.copysign(other)
            }

            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }

            #[inline(always)]
            fn over(self, divisor: Self) -> Self {
                self / divisor
            }

            #[inline(always)]
            fn round_down(self) -> Self {
                self.floor()
            }
        }
    };
}

float!(f32, u32, 64, 96);
float!(f64, u64, 128, 768);

/// Replaces a denormal with a zero of its sign.
#[inline(always)]
pub(crate) fn flush<F: Float>(a: F) -> F {
    if a.exponent() == 0 { F::ZERO.with_sign_of(a) } else { a }
}

/// The lesser number. A quiet NaN loses, a signalling one wins, and -0 is below +0.
#[inline(always)]
pub(crate) fn min<F: Float>(a: F, b: F) -> F {
    let equal = F::with_bits(a.bits() | b.bits());
    let least = if a == b { equal } else { pick((a < b) | b.unordered(), a, b) };
    pick(a.signalling(), a.quieted(), pick(b.signalling(), b.quieted(), least))
}

#[inline(always)]
pub(crate) fn max<F: Float>(a: F, b: F) -> F {
    -min(-a, -b)
}

/// IEEE 754's `minimumNumber`, which RDNA 4 has in place of [`min`]: any NaN loses.
#[inline(always)]
pub(crate) fn min_number<F: Float>(a: F, b: F) -> F {
    let quiet = |value: F| pick(value.unordered(), value.quieted(), value);
    min(quiet(a), quiet(b))
}

#[inline(always)]
pub(crate) fn max_number<F: Float>(a: F, b: F) -> F {
    -min_number(-a, -b)
}

/// IEEE 754's `minimum`: any NaN wins.
#[inline(always)]
pub(crate) fn minimum<F: Float>(a: F, b: F) -> F {
    pick(a.unordered(), a.quieted(), pick(b.unordered(), b.quieted(), min(a, b)))
}

#[inline(always)]
pub(crate) fn maximum<F: Float>(a: F, b: F) -> F {
    -minimum(-a, -b)
}

#[inline(always)]
pub(crate) fn median(a: f32, b: f32, c: f32) -> f32 {
    let any_nan = a.is_nan() | b.is_nan() | c.is_nan();
    pick(any_nan, min(min(a, b), c), max(min(a, b), min(max(a, b), c)))
}

/// Chooses between values that are both computed, which keeps a loop over lanes free of branches.
#[inline(always)]
pub(crate) fn pick<T>(first: bool, a: T, b: T) -> T {
    if first { a } else { b }
}

/// A product in which zero times anything is zero.
#[inline(always)]
pub(crate) fn legacy_fma(a: f32, b: f32, c: f32) -> f32 {
    pick((a == 0.0) | (b == 0.0), c + 0.0, a.mul_add(b, c))
}

#[inline(always)]
pub(crate) fn legacy_mul(a: f32, b: f32) -> f32 {
    pick((a == 0.0) | (b == 0.0), 0.0, a * b)
}

/// The fractional part, which is always below `limit`'s successor.
#[inline(always)]
pub(crate) fn fraction<F: Float>(a: F, limit: F) -> F {
    let fraction = a - a.round_down();
    pick(fraction > limit, limit, fraction)
}

/// The mantissa in [0.5, 1) and the exponent. Zero, infinity and NaN have exponent 0.
#[inline(always)]
pub(crate) fn frexp<F: Float>(a: F) -> (F, i32) {
    let shift = pick(a.exponent() == 0, 64, 0);
    let normal = a * F::power_of_two(shift);
    let fraction = normal.bits() & ((1 << F::FRACTION_BITS) - 1);
    let mantissa = F::with_bits(fraction | F::power_of_two(-1).bits()).with_sign_of(a);
    let regular = (a != F::ZERO) & (a.magnitude() < F::INFINITY);
    (pick(regular, mantissa, a), pick(regular, normal.exponent() - F::BIAS + 1 - shift, 0))
}

#[inline(always)]
pub(crate) fn ldexp_single(a: f32, power: i32) -> f32 {
    (f64::from(a) * f64::power_of_two(power.clamp(-512, 512))) as f32
}

#[inline(always)]
pub(crate) fn ldexp_double(a: f64, power: i32) -> f64 {
    // The first product is exact, so the result is rounded once.
    let (mantissa, exponent) = frexp(a);
    let power = (power.clamp(-4096, 4096) + exponent).clamp(-1100, 1100);
    mantissa * f64::power_of_two(power / 2) * f64::power_of_two(power - power / 2)
}

/// Whether a float with the given field widths is in one of the ten classes that `mask` selects.
#[inline(always)]
pub(crate) fn in_class<const WIDTH: u32, const FRACTION_BITS: u32>(bits: u64, mask: u32) -> bool {
    let magnitude = bits & ((1 << (WIDTH - 1)) - 1);
    let infinity = ((1 << (WIDTH - 1)) - 1) >> FRACTION_BITS << FRACTION_BITS;
    let rank = u32::from(magnitude != 0)
        + u32::from(magnitude >> FRACTION_BITS != 0)
        + u32::from(magnitude == infinity);
    let number = pick(magnitude == bits, 6 + rank, 5 - rank);
    let nan = (magnitude >> (FRACTION_BITS - 1) & 1) as u32;
    mask >> pick(magnitude > infinity, nan, number) & 1 != 0
}

/// `v_div_scale`: scales `value`, which is one of the other two, so that the Newton-Raphson steps
/// of a division meet no denormal. The flag says that the quotient must be scaled back.
#[inline(always)]
pub(crate) fn division_scale<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let up = value * F::power_of_two(F::DIVISION_SCALE);
    let down = value * F::power_of_two(-F::DIVISION_SCALE);
    let is_denominator = value == denominator;
    let tiny_reciprocal = denominator.magnitude() > F::power_of_two(F::BIAS - 1);
    let tiny_quotient = numerator.over(denominator).exponent() == 0;
    if (numerator == F::ZERO) | (denominator == F::ZERO) {
        (F::NAN, false)
    } else if numerator.exponent() - denominator.exponent() >= F::DIVISION_LIMIT {
        (pick(is_denominator, up, value), true)
    } else if denominator.denormal() {
        (up, false)
    } else if tiny_reciprocal {
        (pick(is_denominator | !tiny_quotient, down, value), tiny_quotient)
    } else if tiny_quotient {
        (pick(value == numerator, up, value), true)
    } else {
        (pick(numerator.exponent() <= F::FRACTION_BITS as i32 + 1, up, value), false)
    }
}

/// `v_div_fmas`: the last step of a division, scaled back if `scaled`, and rounded once.
#[inline(always)]
pub(crate) fn division_fma<F: Float>(a: F, b: F, quotient: F, scaled: bool) -> F {
    let sum = a.fused(b, quotient);
    let large = quotient.exponent() > F::BIAS;
    let power = pick(scaled, pick(large, F::DIVISION_SCALE, -F::DIVISION_SCALE), 0);
    let result = sum * F::power_of_two(power);
    // A denormal result has been rounded twice. That errs only if the first rounding made a tie.
    let lost = sum - result * F::power_of_two(-power);
    let half_step = F::power_of_two(F::DIVISION_SCALE - F::BIAS - F::FRACTION_BITS as i32);
    let beyond = a.fused(b, quotient - sum);
    let wrong_way = (beyond != F::ZERO) & ((beyond > F::ZERO) == (lost > F::ZERO));
    let corrected = result - F::with_bits(1).with_sign_of(-lost);
    pick((lost.magnitude() == half_step) & wrong_way, corrected, result)
}

/// `v_div_fixup`: gives a quotient its sign, and replaces it in the special cases.
#[inline(always)]
pub(crate) fn division_fixup<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let sign = F::with_bits(denominator.bits() ^ numerator.bits());
    let (top, bottom) = (numerator.magnitude(), denominator.magnitude());
    let underflows = top.exponent() - bottom.exponent() < -F::BIAS - F::FRACTION_BITS as i32 - 1;
    if numerator.unordered() {
        numerator.quieted()
    } else if denominator.unordered() {
        denominator.quieted()
    } else if (top == bottom) & ((top == F::ZERO) | (top == F::INFINITY)) {
        F::NAN
    } else if (bottom == F::INFINITY) | (top == F::ZERO) | underflows {
        F::ZERO.with_sign_of(sign)
    } else if (bottom == F::ZERO) | (top == F::INFINITY) | quotient.unordered() {
        F::INFINITY.with_sign_of(sign)
    } else {
        quotient.with_sign_of(sign)
    }
}

/// The first 1201 bits of 2/π.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041, 0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0, 0x0649_2eea_09d1_921c, 0xfe1d_eb1c_b129_a73e, 0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41, 0x3991_d639_8353_39f4, 0x9c84_5f8b_bdf9_283b, 0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f, 0x6d36_7ecf_27cb_09b7, 0x4f46_3f66_9e5f_ea2d, 0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea, 0x6bfb_5fb1_1f8d_5d08, 0x5603_3046_fc7b_0000,
];

/// `v_trig_preop_f64`: the 53 bits of 2/π that one step of reducing `angle` needs.
pub(crate) fn two_over_pi_segment(angle: f64, segment: u32) -> f64 {
    let shift = 53 * (segment % 32) as i32 + (angle.exponent() - 1077).max(0);
    let word = |index| u128::from(TWO_OVER_PI.get(index).copied().unwrap_or(0));
    let first = shift as usize / 64;
    let bits = (word(first) << 64 | word(first + 1)) << (shift % 64) >> (128 - 53);
    let headroom = if angle.exponent() >= 1968 { 128 } else { 0 };
    ldexp_double(bits as f64, headroom - 53 - shift)
}

/// Rounds to an f32 that then rounds to the same f16 as `a` itself would.
#[inline(always)]
pub(crate) fn round_to_odd(a: f64) -> f32 {
    const DROPPED: u64 = (1 << 29) - 1;
    let sticky = u64::from(a.to_bits() & DROPPED != 0) << 29;
    f64::from_bits(a.to_bits() & !DROPPED | sticky) as f32
}

#[inline(always)]
pub(crate) fn half_fma(a: Half, b: Half, c: Half) -> Half {
    Half(round_to_odd(f64::from(a.0) * f64::from(b.0) + f64::from(c.0)))
}

/// The bits of the f16 that is nearest to `a` on the side of zero.
pub(crate) fn truncate_to_half(a: f32) -> u32 {
    let nearest = half::f16::from_f32(a);
    u32::from(nearest.to_bits()) - u32::from(nearest.to_f32().abs() > a.abs())
}

/// The face id, the two face coordinates and twice the major axis of a cube map direction.
pub(crate) fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}
