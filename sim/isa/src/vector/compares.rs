//! The comparisons. Each exists as `v_cmp`, which writes a mask, and `v_cmpx`, which writes EXEC.

use super::opcode::{Form, Opcode, op};
use crate::math::{in_class, relation};
use crate::value::Half;

const fn both(opcode: Opcode, exec_name: &'static str) -> [Opcode; 2] {
    [opcode, Opcode { name: exec_name, ..opcode }.form(Form::WritesExec)]
}

/// The comparisons of one type.
macro_rules! family {
    ($type:ty, $suffix:literal: $($set:literal $name:literal),*) => {
        &[$(both(
            op(concat!("v_cmp_", $name, "_", $suffix), relation::<$type, $set>),
            concat!("v_cmpx_", $name, "_", $suffix),
        )),*]
    };
}

macro_rules! floats {
    ($type:ty, $suffix:literal) => {
        family!($type, $suffix: 0 "f", 1 "lt", 2 "eq", 3 "le", 4 "gt", 5 "lg", 6 "ge", 7 "o",
            8 "u", 9 "nge", 10 "nlg", 11 "ngt", 12 "nle", 13 "neq", 14 "nlt", 15 "tru")
    };
}

macro_rules! integers {
    ($type:ty, $suffix:literal) => {
        family!($type, $suffix: 0 "f", 1 "lt", 2 "eq", 3 "le", 4 "gt", 5 "ne", 6 "ge", 7 "t")
    };
}

pub(super) static OPCODES: &[&[[Opcode; 2]]] = &[
    floats!(f32, "f32"),
    floats!(f64, "f64"),
    floats!(Half, "f16"),
    integers!(i32, "i32"),
    integers!(i16, "i16"),
    integers!(i64, "i64"),
    integers!(u16, "u16"),
    integers!(u32, "u32"),
    integers!(u64, "u64"),
    &[
        both(
            op("v_cmp_class_f32", |a: f32, mask: u32| in_class::<32, 23>(a.to_bits().into(), mask))
                .keeping_denormals(),
            "v_cmpx_class_f32",
        ),
        both(
            op("v_cmp_class_f64", |a: f64, mask: u32| in_class::<64, 52>(a.to_bits(), mask))
                .keeping_denormals(),
            "v_cmpx_class_f64",
        ),
        both(
            op("v_cmp_class_f16", |a: u16, mask: u16| in_class::<16, 10>(a.into(), mask.into()))
                .reading_half_bits()
                .keeping_denormals(),
            "v_cmpx_class_f16",
        ),
    ],
];
