//! The least, the greatest and the median of floats, under each of the three rules for a NaN.

use super::opcode::{Opcode, op, rare};
use crate::math::{max, max_number, maximum, median, min, min_number, minimum};
use crate::value::Half;

/// The opcodes of one rule. The names are those of: the least of two, the greatest of two, of three
/// each, the greatest of a least, and the least of a greatest.
macro_rules! rule {
    ($row:ident, $min:ident, $max:ident:
     $a:literal $b:literal $c:literal $d:literal $e:literal $f:literal) => {
        [
            $row(concat!($a, "_f32"), $min::<f32>),
            $row(concat!($b, "_f32"), $max::<f32>),
            $row(concat!($c, "_f32"), |a: f32, b: f32, c: f32| $min($min(a, b), c)),
            $row(concat!($d, "_f32"), |a: f32, b: f32, c: f32| $max($max(a, b), c)),
            rare(concat!($e, "_f32"), |a: f32, b: f32, c: f32| $max($min(a, b), c)),
            rare(concat!($f, "_f32"), |a: f32, b: f32, c: f32| $min($max(a, b), c)),
            $row(concat!($a, "_f64"), $min::<f64>),
            $row(concat!($b, "_f64"), $max::<f64>),
            $row(concat!($a, "_f16"), |a: Half, b: Half| Half($min(a.0, b.0))),
            $row(concat!($b, "_f16"), |a: Half, b: Half| Half($max(a.0, b.0))),
            rare(concat!($c, "_f16"), |a: Half, b: Half, c: Half| Half($min($min(a.0, b.0), c.0))),
            rare(concat!($d, "_f16"), |a: Half, b: Half, c: Half| Half($max($max(a.0, b.0), c.0))),
            rare(concat!($e, "_f16"), |a: Half, b: Half, c: Half| Half($max($min(a.0, b.0), c.0))),
            rare(concat!($f, "_f16"), |a: Half, b: Half, c: Half| Half($min($max(a.0, b.0), c.0))),
        ]
    };
}

fn median_number(a: f32, b: f32, c: f32) -> f32 {
    match a.is_nan() || b.is_nan() || c.is_nan() {
        true => min_number(min_number(a, b), c),
        false => median(a, b, c),
    }
}

pub(super) static OPCODES: &[&[Opcode]] = &[
    &rule!(op, min, max: "v_min" "v_max" "v_min3" "v_max3" "v_minmax" "v_maxmin"),
    &rule!(op, min_number, max_number:
        "v_min_num" "v_max_num" "v_min3_num" "v_max3_num" "v_minmax_num" "v_maxmin_num"),
    &rule!(rare, minimum, maximum:
        "v_minimum" "v_maximum" "v_minimum3" "v_maximum3" "v_minimummaximum" "v_maximumminimum"),
    &[
        op("v_med3_f32", median),
        rare("v_med3_num_f32", median_number),
        rare("v_med3_f16", |a: Half, b: Half, c: Half| Half(median(a.0, b.0, c.0))),
        rare("v_med3_num_f16", |a: Half, b: Half, c: Half| Half(median_number(a.0, b.0, c.0))),
    ],
];
