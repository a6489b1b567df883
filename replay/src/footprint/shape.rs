//! Tells apart the calls of one function that may take different paths through a runtime.

use std::hash::{DefaultHasher, Hash, Hasher};

use hiptape_api::model::Role;
use hiptape_trace::{Call, Value};

use crate::finding::Resource;
use crate::recorded::walk;

/// A hash of a call's function, enumerators and flags.
pub(super) fn mode(call: &Call) -> u64 {
    let mut hasher = DefaultHasher::new();
    call.function.hash(&mut hasher);
    walk(&call.args, |value| {
        if let Value::Enum { .. } | Value::Flags { .. } = value {
            value.bits().hash(&mut hasher);
        }
    });
    hasher.finish()
}

/// The first size among a call's arguments, rounded up to a power of four; 0 if it has none.
pub(super) fn size_class(call: &Call) -> u64 {
    let size = call.args.iter().find_map(|member| match member.value {
        Value::Int { bits, role: Role::Size, .. } => Some(bits),
        _ => None,
    });
    let bits = size.filter(|&size| size > 0).map(|size| u64::BITS - (size - 1).leading_zeros());
    bits.map_or(0, |bits| 1 << bits.next_multiple_of(2).min(62))
}

/// The enumerators among a call's arguments and its size class, in words.
pub(super) fn label(call: &Call) -> String {
    let names = call.args.iter().filter_map(|member| match &member.value {
        Value::Enum { name, .. } => name.as_deref().map(str::to_owned),
        _ => None,
    });
    let size = Some(size_class(call)).filter(|&size| size > 0);
    let size = size.map(|size| format!("up to {}", Resource::DeviceMemory.amount(size)));
    names.chain(size).collect::<Vec<_>>().join(", ")
}
