//! `sys` has HIP 7's layouts and numbers. These give the same values to a runtime with an older ABI.

use hiptape_api::model::{self, Abi, Enum, Record, Type};
use hiptape_api::sys::*;

use super::table;

/// The type of a function's parameter, or of what it points to.
fn parameter(abi: Abi, function: &str, name: &str) -> &'static Type {
    let field = model::function(abi, function).and_then(|function| function.params.field(name));
    match field.unwrap_or_else(|| panic!("{function} has no parameter {name}")).ty {
        Type::Pointer { to, .. } => to,
        other => other,
    }
}

/// The enum that a function takes as this parameter.
pub fn enum_of(abi: Abi, function: &str, name: &str) -> &'static Enum {
    match parameter(abi, function, name) {
        Type::Enum { of, .. } => of,
        _ => panic!("{name} of {function} is not an enum"),
    }
}

/// The value that the runtime under test gives to one of a parameter's flags.
pub fn native_flag(function: &str, name: &str, flag: &str) -> u32 {
    match parameter(table().abi(), function, name) {
        Type::Flags { of, .. } => of.value_of(flag).expect("the model has the flag") as u32,
        _ => panic!("{name} of {function} is not a set of flags"),
    }
}

fn record_of(abi: Abi, function: &str, name: &str) -> &'static Record {
    match parameter(abi, function, name) {
        Type::Struct(record) => record,
        _ => panic!("{name} of {function} is not a struct"),
    }
}

fn renumber(value: i64, from: &Enum, to: &Enum) -> i64 {
    from.name_of(value).and_then(|name| to.value_of(name)).unwrap_or(value)
}

/// A struct that was laid out afresh at some release. Its members are integers, pointers and enums.
pub trait Versioned: Copy + Default {
    /// A function that takes it, and the name of that parameter.
    const TAKEN_BY: (&str, &str);

    /// The same members, laid out and numbered for the runtime under test. Only HIP may read it.
    fn native(&self) -> Self {
        let (function, name) = Self::TAKEN_BY;
        let [ours, theirs] = [Abi::LATEST, table().abi()].map(|abi| record_of(abi, function, name));
        assert!(ours.size == size_of::<Self>() && theirs.size <= ours.size);
        let mut native = Self::default();
        for to in theirs.fields {
            let Some(from) = ours.field(to.name) else { continue };
            assert!(from.ty.size().max(to.ty.size()) <= size_of::<i64>());
            let mut value = 0_i64;
            // SAFETY: the field lies within `self` and fits in `value`, as asserted above.
            unsafe {
                let field = (&raw const *self).cast::<u8>().add(from.offset);
                field.copy_to((&raw mut value).cast(), from.ty.size());
            }
            if let (Type::Enum { of: from, .. }, Type::Enum { of: to, .. }) = (from.ty, to.ty) {
                value = renumber(value, from, to);
            }
            // SAFETY: likewise for `native`, in which any bytes are valid.
            unsafe {
                let field = (&raw mut native).cast::<u8>().add(to.offset);
                field.copy_from((&raw const value).cast(), to.ty.size());
            }
        }
        native
    }
}

impl Versioned for hip_Memcpy2D {
    const TAKEN_BY: (&str, &str) = ("hipMemcpyParam2D", "pCopy");
}

impl Versioned for HIP_MEMCPY3D {
    const TAKEN_BY: (&str, &str) = ("hipDrvMemcpy3D", "pCopy");
}

/// As the `hipDrvGraph` functions take it. The others have always had `sys`'s layout.
impl Versioned for hipMemsetParams {
    const TAKEN_BY: (&str, &str) = ("hipDrvGraphAddMemsetNode", "memsetParams");
}

/// What `hipPointerGetAttributes` says of an address, with its type numbered as in `sys`.
#[track_caller]
pub fn pointer_attributes(address: *const std::ffi::c_void) -> hipPointerAttribute_t {
    let memory_types = |abi| {
        let field = record_of(abi, "hipPointerGetAttributes", "attributes").field("type");
        match field.map(|field| field.ty) {
            Some(&Type::Enum { of, .. }) => of,
            _ => unreachable!("a pointer's attributes have an enum named type"),
        }
    };
    let found = out!(|found: hipPointerAttribute_t| hipPointerGetAttributes(found, address));
    let type_ =
        renumber(found.type_.0.into(), memory_types(table().abi()), memory_types(Abi::LATEST));
    hipPointerAttribute_t { type_: hipMemoryType(type_ as u32), ..found }
}
