//! Writes `generated/sys.rs` and `generated/functions.rs`: the latest declarations, in Rust.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;

use crate::c::{Declarations, Record, Shape, Signature, Ty};
use crate::functions::Function;

/// The source of the types, and of the macro that lists the functions.
pub(crate) fn write(
    declarations: &Declarations,
    functions: &[Function],
) -> Result<(String, String)> {
    let mut types = Types { declarations, items: BTreeMap::new() };
    let mut list = String::from(
        "/// Expands to `$callback! { INDEX \"symbol\" name(param: Type, ...) -> Result; ... }` for every\n\
         /// function. The types are those of [`sys`](crate::sys), unqualified.\n\
         #[macro_export]\nmacro_rules! for_each_function { ($callback:ident) => { $callback! {\n",
    );
    for (index, Function { name, symbol, signature, .. }) in functions.iter().enumerate() {
        let params = signature
            .params
            .iter()
            .map(|(name, ty)| format!("{}: {}", identifier(name), types.rust(ty, "")));
        let params = params.collect::<Vec<_>>().join(", ");
        writeln!(list, "    {index} {symbol:?} {name}({params}) -> {};", types.result(signature))?;
    }
    list.push_str("} } }\n");

    let mut out = String::from("use crate::shorthand::{c_enum, c_record};\n\n");
    for (name, value) in &declarations.macros {
        writeln!(out, "pub const {name}: u32 = {value:#x};")?;
    }
    for (name, declared) in &declarations.enums {
        let values: String = declared
            .values
            .iter()
            .map(|(name, value)| format!("    {name} = {value},\n"))
            .collect();
        writeln!(
            out,
            "c_enum!({name}: {} {{\n{values}}});",
            if declared.signed { "i32" } else { "u32" }
        )?;
    }
    out.extend(types.items.into_values());
    Ok((out, list))
}

fn identifier(name: &str) -> String {
    match name {
        "" => "u".into(),
        "fn" | "mod" | "type" => format!("{name}_"),
        _ => name.into(),
    }
}

/// The records and typedefs that the functions reach.
struct Types<'a> {
    declarations: &'a Declarations,
    items: BTreeMap<String, String>,
}

impl Types<'_> {
    fn result(&mut self, signature: &Signature) -> String {
        if matches!(signature.result.shape, Shape::Void) {
            "()".into()
        } else {
            self.rust(&signature.result, "")
        }
    }

    /// A type in Rust. `place` names it if it is a nested record.
    fn rust(&mut self, ty: &Ty, place: &str) -> String {
        let bits = ty.size * 8;
        match &ty.shape {
            Shape::Void => "::core::ffi::c_void".into(),
            Shape::Char => "::core::ffi::c_char".into(),
            Shape::Int { signed } => format!("{}{bits}", if *signed { 'i' } else { 'u' }),
            Shape::Float => format!("f{bits}"),
            Shape::Enum(name) => name.clone(),
            Shape::Alias(name) if name == "size_t" => "usize".into(),
            Shape::Alias(name) => self.define(name, |types| {
                format!(
                    "pub type {name} = {};\n",
                    types.rust(&types.declarations.aliases[name], "")
                )
            }),
            Shape::Record(name) => {
                self.define(name, |types| match types.declarations.records.get(name) {
                    Some(record) => types.record(name, record),
                    None => format!("#[repr(C)] pub struct {name}([u8; 0]);\n"),
                })
            }
            Shape::Nested(record) => self.define(place, |types| types.record(place, record)),
            Shape::Array(of, len) => format!("[{}; {len}]", self.rust(of, place)),
            Shape::Pointer(to) if matches!(to.shape, Shape::Function(_)) => {
                format!("Option<{}>", self.rust(to, place))
            }
            Shape::Pointer(to) => {
                format!("*{} {}", if to.is_const { "const" } else { "mut" }, self.rust(to, place))
            }
            Shape::Function(signature) => {
                let params: Vec<_> =
                    signature.params.iter().map(|(_, ty)| self.rust(ty, "")).collect();
                format!(
                    "unsafe extern \"C\" fn({}) -> {}",
                    params.join(", "),
                    self.result(signature)
                )
                .replace(" -> ()", "")
            }
        }
    }

    fn define(&mut self, name: &str, item: impl FnOnce(&mut Self) -> String) -> String {
        if !self.items.contains_key(name) {
            let item = item(self);
            self.items.insert(name.to_owned(), item);
        }
        name.to_owned()
    }

    fn record(&mut self, name: &str, record: &Record) -> String {
        let mut members = String::new();
        for member in &record.members {
            let member_name = identifier(&member.name);
            let ty = self.rust(&member.ty, &format!("{name}_{member_name}"));
            members += &format!("    {member_name}: {ty},\n");
        }
        let derives = if self.is_comparable(record) { "#[derive(Debug, PartialEq)] " } else { "" };
        let keyword = if record.is_union { "union" } else { "struct" };
        format!("c_record!({derives}{keyword} {name} [{}] {{\n{members}}});\n", record.size)
    }

    /// Whether a record holds neither a union nor a function, which Rust cannot compare.
    fn is_comparable(&self, record: &Record) -> bool {
        !record.is_union
            && record.members.iter().all(|member| match &member.ty.shape {
                Shape::Nested(inner) => self.is_comparable(inner),
                Shape::Record(name) => self.is_comparable(&self.declarations.records[name]),
                Shape::Alias(name) => !matches!(
                    self.declarations.aliases.get(name).map(|ty| &ty.shape),
                    Some(Shape::Pointer(to)) if matches!(to.shape, Shape::Function(_))
                ),
                _ => true,
            })
    }
}
