//! The comparisons. Each exists as `v_cmp`, which writes a mask, and `v_cmpx`, which writes EXEC.

use super::opcode::{Form, Opcode, op};
use crate::math::in_class;
use crate::value::Half;

/// Tests the relations that `SET` has bits for: less, equal, greater and unordered. These are also
/// the low bits of the opcode.
#[inline(always)]
fn relation<T: PartialOrd, const SET: u32>(a: T, b: T) -> bool {
    let ordered =
        |set: u32| (set & 1 != 0) & (a < b) | (set & 2 != 0) & (a == b) | (set & 4 != 0) & (a > b);
    if SET & 8 == 0 { ordered(SET) } else { !ordered(!SET) }
}

const fn both(opcode: Opcode, exec_name: &'static str) -> [Opcode; 2] {
    [opcode, Opcode { code: opcode.code + 0x10, name: exec_name, ..opcode }.form(Form::WritesExec)]
}

/// The comparisons of one type. A code is `$base` plus the set of relations.
macro_rules! family {
    ($base:literal, $type:ty, $suffix:literal: $($set:literal $name:literal),*) => {
        &[$(both(
            op($base + $set, concat!("v_cmp_", $name, "_", $suffix), relation::<$type, $set>),
            concat!("v_cmpx_", $name, "_", $suffix),
        )),*]
    };
}

macro_rules! ordered {
    ($base:literal, $type:ty, $suffix:literal) => {
        family!($base, $type, $suffix: 0 "f", 1 "lt", 2 "eq", 3 "le", 4 "gt", 5 "lg", 6 "ge", 7 "o")
    };
}

macro_rules! unordered {
    ($base:literal, $type:ty, $suffix:literal) => {
        family!($base, $type, $suffix:
            8 "u", 9 "nge", 10 "nlg", 11 "ngt", 12 "nle", 13 "neq", 14 "nlt", 15 "tru")
    };
}

macro_rules! integers {
    ($base:literal, $type:ty, $suffix:literal $(, $set:literal $name:literal)*) => {
        family!($base, $type, $suffix: 1 "lt", 2 "eq", 3 "le", 4 "gt", 5 "ne", 6 "ge" $(, $set $name)*)
    };
}

pub(super) static OPCODES: &[&[[Opcode; 2]]] = &[
    ordered!(0x00, f32, "f32"),
    unordered!(0x00, f32, "f32"),
    ordered!(0x20, f64, "f64"),
    unordered!(0x20, f64, "f64"),
    ordered!(0xc8, Half, "f16"),
    unordered!(0xe0, Half, "f16"),
    integers!(0x80, i32, "i32", 0 "f", 7 "t"),
    integers!(0x88, i16, "i16"),
    integers!(0xa0, i64, "i64", 0 "f", 7 "t"),
    integers!(0xa8, u16, "u16"),
    integers!(0xc0, u32, "u32", 0 "f", 7 "t"),
    integers!(0xe0, u64, "u64", 0 "f", 7 "t"),
    &[
        both(
            op(0x88, "v_cmp_class_f32", |a: f32, mask: u32| {
                in_class::<32, 23>(a.to_bits().into(), mask)
            })
            .keeping_denormals(),
            "v_cmpx_class_f32",
        ),
        both(
            op(0xa8, "v_cmp_class_f64", |a: f64, mask: u32| in_class::<64, 52>(a.to_bits(), mask))
                .keeping_denormals(),
            "v_cmpx_class_f64",
        ),
        both(
            op(0x8f, "v_cmp_class_f16", |a: u16, mask: u32| in_class::<16, 10>(a.into(), mask))
                .reading_half_bits()
                .keeping_denormals(),
            "v_cmpx_class_f16",
        ),
    ],
];
