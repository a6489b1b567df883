//! How C++ spells literals and types. No text from a tape gets into a program but through [`string`].

use std::fmt::Write;

use hiptape_api::model::{Enum, Function, HandleKind, Property, Type};
use hiptape_trace::{Name, Region};

/// The bytes on one line of a long string.
const LINE_BYTES: usize = 32;

/// A string literal that holds any bytes.
pub(super) fn string(bytes: &[u8]) -> String {
    let mut literal = String::from('"');
    for (index, &byte) in bytes.iter().enumerate() {
        if bytes.len() > 4 * LINE_BYTES && index % LINE_BYTES == 0 {
            literal.push_str("\"\n    \"");
        }
        let digit_follows = bytes.get(index + 1).is_some_and(u8::is_ascii_digit);
        match byte {
            // `?` could start a trigraph.
            b'"' | b'\\' | b'?' => literal.extend(['\\', byte.into()]),
            b' '..=b'~' => literal.push(byte.into()),
            _ if digit_follows => _ = write!(literal, "\\{byte:03o}"),
            _ => _ = write!(literal, "\\{byte:o}"),
        }
    }
    literal + "\""
}

pub(super) fn integer(bits: u64, signed: bool) -> String {
    match bits as i64 {
        i64::MIN if signed => "INT64_MIN".to_owned(),
        number if signed => number.to_string(),
        0..=0x7fff_ffff => bits.to_string(),
        _ => format!("{bits:#x}"),
    }
}

pub(super) fn float(number: f64) -> String {
    match number {
        f64::INFINITY => "__builtin_inf()".to_owned(),
        f64::NEG_INFINITY => "-__builtin_inf()".to_owned(),
        _ if number.is_nan() => "__builtin_nan(\"\")".to_owned(),
        _ => format!("{number:?}"),
    }
}

/// The model's own spelling of a name from a tape.
pub(super) fn known_name(of: &Enum, name: &str) -> Option<&'static str> {
    of.values.iter().map(|&(known, _)| known).find(|&known| known == name)
}

pub(super) fn flags(of: &Enum, bits: u64, names: &[Name], unnamed: u64) -> String {
    let terms: Option<Vec<_>> = names.iter().map(|name| known_name(of, name)).collect();
    match terms.map(|terms| terms.join(" | ")).filter(|terms| !terms.is_empty()) {
        Some(terms) if unnamed == 0 => terms,
        Some(terms) => format!("{terms} | {unnamed:#x}"),
        None => integer(bits, false),
    }
}

/// The arguments that describe a region's shape to the helpers.
pub(super) fn shape(region: &Region) -> String {
    let Region { width, rows, pitch, slices, slice_pitch, .. } = *region;
    let sizes: &[u64] = if rows == 1 && slices == 1 {
        &[width]
    } else {
        &[width, rows, pitch, slices, slice_pitch]
    };
    sizes.iter().map(|&size| integer(size, false)).collect::<Vec<_>>().join(", ")
}

/// The type of a variable for what a pointer with this spelling points to.
pub(super) fn pointee(spelling: &str, ty: &Type) -> String {
    let pointee =
        spelling.trim_end_matches("const").trim_end().strip_suffix('*').map(str::trim_end);
    match pointee.map(|it| it.trim_end_matches("const").trim_end()) {
        Some(pointer) if pointer.ends_with('*') => pointer.to_owned(),
        Some(named) if !named.ends_with("void") => unversioned(named.trim_start_matches("const ")),
        _ => plain(ty),
    }
}

/// The type of a value that C declares only as `void`.
fn plain(ty: &Type) -> String {
    match *ty {
        Type::Int { bytes, signed: true, .. } => format!("int{}_t", bytes * 8),
        Type::Int { bytes, .. } | Type::Flags { bytes, .. } => format!("uint{}_t", bytes * 8),
        Type::Enum { of, .. } => of.name.to_owned(),
        Type::Struct(record) => unversioned(record.name),
        Type::Handle(HandleKind::Context, _) => "hipCtx_t".to_owned(),
        Type::Handle(HandleKind::Pool, _) => "hipMemPool_t".to_owned(),
        _ => "void*".to_owned(),
    }
}

/// Each version's headers map the plain name to their own revision.
pub(super) fn unversioned(name: &str) -> String {
    name.replace("R0000", "").replace("R0600", "")
}

/// The name to call a function by.
pub(super) fn callee(function: &Function) -> &'static str {
    if function.has(Property::PerThreadStream) { function.name } else { function.base }
}

/// A declaration of a function that `hip_runtime_api.h` lacks.
pub(super) fn prototype(function: &Function) -> Option<String> {
    let name = callee(function);
    let parameters: Vec<_> = function.params.fields.iter().map(|field| field.spelling).collect();
    let result = function.result.spelling;
    function
        .has(Property::NotInHeader)
        .then(|| format!("extern \"C\" {result} {name}({});", parameters.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_literal() {
        assert_eq!(string(b"\"); system(\"x\n??/"), r#""\"); system(\"x\12\?\?/""#);
        assert_eq!(string(b"\x017\xff"), r#""\0017\377""#);
    }

    #[test]
    fn a_pointee_loses_only_its_own_const() {
        assert_eq!(pointee("const hipMemcpy3DParms*", &Type::Void), "hipMemcpy3DParms");
        assert_eq!(pointee("const hipGraphNode_t**", &Type::Void), "const hipGraphNode_t*");
        assert_eq!(pointee("hipDeviceProp_tR0600*", &Type::Void), "hipDeviceProp_t");
        assert_eq!(pointee("const void*", &Type::Address), "void*");
    }
}
