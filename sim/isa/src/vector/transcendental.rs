//! Sines, cosines, exponentials and logarithms of an f32.
//!
//! They are short series in f64, rather than calls to the host's library, so that they vectorise
//! and give the same bits on every host.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, TAU};

use crate::math::{Float, frexp, pick};

/// The reciprocals of 0!, 1!, 2! and so on.
const INVERSE_FACTORIALS: [f64; 18] = {
    let (mut table, mut n) = ([1.0; 18], 1);
    while n < table.len() {
        table[n] = table[n - 1] / n as f64;
        n += 1;
    }
    table
};

/// The polynomial with `TERMS` coefficients, at `x`.
#[inline(always)]
fn series<const TERMS: usize>(x: f64, coefficient: impl Fn(usize) -> f64) -> f64 {
    let mut sum = coefficient(TERMS - 1);
    for power in 1..TERMS {
        sum = sum * x + coefficient(TERMS - 1 - power);
    }
    sum
}

/// The sine of at most a quarter turn.
#[inline(always)]
fn sin_quarter(turns: f64) -> f32 {
    let x = TAU * turns;
    (x * series::<9>(-x * x, |power| INVERSE_FACTORIALS[2 * power + 1])) as f32
}

/// The sine of an angle in whole turns.
#[inline(always)]
pub(super) fn sin_turns(turns: f32) -> f32 {
    let reduced = f64::from(turns - turns.round_ties_even());
    let folded = pick(reduced.abs() > 0.25, 0.5f64.copysign(reduced) - reduced, reduced);
    pick(turns == 0.0, turns, sin_quarter(folded))
}

#[inline(always)]
pub(super) fn cos_turns(turns: f32) -> f32 {
    sin_quarter(0.25 - f64::from(turns - turns.round_ties_even()).abs())
}

#[inline(always)]
pub(super) fn exp2(power: f32) -> f32 {
    /// Adding this rounds to an integer, and leaves that in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let power = f64::from(power.clamp(-200.0, 200.0));
    let shifted = power + ROUNDER;
    let rest = (power - (shifted - ROUNDER)) * LN_2;
    let whole = f64::power_of_two(i32::from(shifted.to_bits() as i16));
    (series::<12>(rest, |power| INVERSE_FACTORIALS[power]) * whole) as f32
}

#[inline(always)]
pub(super) fn log2(value: f32) -> f32 {
    let (mantissa, exponent) = frexp(value);
    let (mantissa, exponent) = (f64::from(mantissa), f64::from(exponent));
    let small = mantissa < FRAC_1_SQRT_2;
    let (mantissa, exponent) = pick(small, (2.0 * mantissa, exponent - 1.0), (mantissa, exponent));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let sum = series::<9>(ratio * ratio, |power| 2.0 / LN_2 / (2 * power + 1) as f64);
    let special = pick(value == 0.0, f32::NEG_INFINITY, pick(value < 0.0, -f32::NAN, value));
    pick((value > 0.0) & (value < f32::INFINITY), (exponent + ratio * sum) as f32, special)
}
