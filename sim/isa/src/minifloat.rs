//! The 8-bit floats of CDNA 3 and RDNA 4.

use crate::isa::Generation;
use crate::math::{Float, pick};

/// One of the four formats. AMD calls those with three bits of fraction fp8, and those with two bf8.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Minifloat {
    pub is_bf8: bool,
    /// CDNA 3's variants have a larger bias and no infinity, and their only NaN takes the place of
    /// -0. RDNA 4 has the variants of the Open Compute Project.
    pub is_fnuz: bool,
}

impl Minifloat {
    pub(crate) fn new(generation: Generation, is_bf8: bool) -> Self {
        Self { is_bf8, is_fnuz: generation.is_cdna() }
    }

    #[inline(always)]
    fn fraction_bits(self) -> u32 {
        3 - u32::from(self.is_bf8)
    }

    #[inline(always)]
    fn bias(self) -> i32 {
        pick(self.is_bf8, 15, 7) + i32::from(self.is_fnuz)
    }

    /// The bits of the largest number.
    #[inline(always)]
    fn largest(self) -> u32 {
        pick(self.is_fnuz, 0x7f, pick(self.is_bf8, 0x7b, 0x7e))
    }

    /// The value of the low byte of `bits`.
    #[inline(always)]
    pub(crate) fn widen(self, bits: u32) -> f32 {
        let (sign, magnitude) = ((bits & 0x80) << 24, bits & 0x7f);
        let (exponent, unit) = (magnitude >> self.fraction_bits(), 1 << self.fraction_bits());
        let significand = magnitude & (unit - 1) | pick(exponent == 0, 0, unit);
        let power = exponent.max(1) as i32 - self.bias() - self.fraction_bits() as i32;
        let number = significand as i32 as f32 * f32::power_of_two(power);
        let special = pick(self.is_bf8 & (magnitude == 0x7c), f32::INFINITY, f32::NAN);
        let is_special = (magnitude > self.largest()) | self.is_fnuz & (bits & 0xff == 0x80);
        f32::from_bits(pick(is_special, special, number).to_bits() | sign)
    }

    /// Rounds to nearest, or with `noise`, adds that fraction of a step and truncates. A finite
    /// number that is too large becomes the largest if `clamps`.
    pub(crate) fn narrow(self, value: f32, noise: Option<u32>, clamps: bool) -> u32 {
        let sign = value.to_bits() >> 31 << 7;
        let exponent = (value.exponent() - f32::BIAS).max(1 - self.bias());
        let steps =
            f64::from(value.abs()) * f64::power_of_two(self.fraction_bits() as i32 - exponent);
        let steps = match noise {
            Some(noise) => {
                let dropped = f32::FRACTION_BITS - self.fraction_bits();
                (steps + f64::from(noise >> (32 - dropped)) / f64::from(1 << dropped)).floor()
            }
            None => steps.round_ties_even(),
        };
        let binades = (exponent + self.bias() - 1) as u32;
        let magnitude = (binades << self.fraction_bits()).saturating_add(steps as u32);
        match magnitude {
            0 if self.is_fnuz => 0,
            _ if magnitude <= self.largest() => sign | magnitude,
            _ if clamps && value.is_finite() => sign | self.largest(),
            _ if self.is_fnuz => 0x80,
            _ if self.is_bf8 && !value.is_nan() => sign | 0x7c,
            _ => sign | 0x7f,
        }
    }
}
