//! Symbols that keep their name and change their meaning, found by comparing the API model's ABIs.
//!
//! A program that is rebuilt gets the new meaning from the headers. One that looks a symbol up by
//! name, or has its own copy of the declarations, does not.

use hiptape_api::model::{self, Abi, Record, Type};
use serde::Serialize;

use crate::Column;

/// Types are followed this deep.
const MAX_DEPTH: usize = 8;

/// A symbol that a program calls, and that does not mean on one version what it means on another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// The symbol, as it is exported.
    pub symbol: String,
    /// What differs, and which programs it breaks.
    pub message: String,
    /// Whether the meaning changes between the two versions, and not before both.
    pub changes: bool,
}

/// What is to be said of a symbol on the way from one version to another.
pub(crate) fn warnings(symbol: &str, from: Column, to: Column) -> Vec<Warning> {
    let abi = |column: Column| match column.is_rocm() {
        true => Abi::of_major(column.release().0),
        false => Abi::LATEST,
    };
    let (old, new) = (abi(from), abi(to));
    let warning = |message, changes| Warning { symbol: symbol.to_owned(), message, changes };
    let mut warnings = Vec::new();

    // HIP 6's headers define the plain name as a macro for the revised one.
    let revised = model::function(new, &format!("{symbol}R0600")).filter(|_| new >= Abi::V6);
    if let Some(revised) = revised {
        let message = format!(
            "from ROCm 6.0 this symbol keeps ROCm 5's struct, while the headers send the name to {}, \
             which has another. A program that looks the plain name up, as with dlsym, and is built \
             with the new headers gets the wrong members.",
            revised.name
        );
        warnings.push(warning(message, old < Abi::V6));
    } else if let (Some(was), Some(is)) =
        (model::function(old, symbol), model::function(new, symbol))
        && let Some(difference) = in_members(was.params, is.params, MAX_DEPTH)
    {
        let message = format!(
            "{difference}. A program must be rebuilt, and one with its own declarations, such as \
             ctypes bindings, must change them."
        );
        warnings.push(warning(message, true));
    }
    warnings
}

fn in_members(was: &Record, is: &Record, depth: usize) -> Option<String> {
    was.fields.iter().find_map(|old| {
        // The readings of a union share a name, and are told apart by their spelling.
        let same_name = || is.fields.iter().filter(|new| new.name == old.name);
        let new = same_name().find(|new| new.spelling == old.spelling).or(same_name().next())?;
        if old.offset != new.offset {
            let (name, before, after) = (old.name, old.offset, new.offset);
            return Some(format!(
                "{name} moves from byte {before} of {} to byte {after} of {}",
                was.name, is.name
            ));
        }
        in_types(old.ty, new.ty, depth.checked_sub(1)?)
    })
}

fn in_types(was: &Type, is: &Type, depth: usize) -> Option<String> {
    match (was, is) {
        (Type::Pointer { to: was, .. }, Type::Pointer { to: is, .. })
        | (Type::Array { of: was, .. }, Type::Array { of: is, .. }) => in_types(was, is, depth),
        (Type::Struct(was), Type::Struct(is)) => in_members(was, is, depth).or_else(|| {
            let (name, before, after) = (is.name, was.size, is.size);
            (before != after).then(|| format!("{name} goes from {before} bytes to {after}"))
        }),
        (Type::Enum { of: was, .. }, Type::Enum { of: is, .. })
        | (Type::Flags { of: was, .. }, Type::Flags { of: is, .. }) => {
            was.values.iter().find_map(|&(name, before)| {
                let after = is.value_of(name).filter(|&after| after != before)?;
                Some(format!("{name} goes from {before} to {after}"))
            })
        }
        _ => None,
    }
}
