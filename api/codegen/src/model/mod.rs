//! Writes `generated/model.rs`: a static for each function, record and enum. An older ABI gets a
//! static of its own only where its text differs.

mod annotation;
mod expr;
mod fields;

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};

use crate::c::{Abi, Leaf};
use crate::functions::{Function, setting};
use crate::overlay::Overlay;
use crate::syntax::Clause;
use expr::{Scope, optional};
use fields::Fields;

/// The model's source. `abis` are oldest first.
pub(crate) fn write(overlay: &Overlay, functions: &[Function], abis: &[Abi]) -> Result<String> {
    for (name, clauses) in &overlay.structs {
        let versions = abis.iter().filter_map(|abi| Some(abi.leaves(abi.record(name)?)));
        check_names(clauses, &versions.flatten().collect::<Vec<_>>())
            .with_context(|| format!("in {name}"))?;
    }
    let mut writer = Writer { overlay, statics: BTreeMap::new() };
    let mut lists = Vec::new();
    for &abi in abis.iter().rev() {
        let mut list = String::new();
        for (index, function) in functions.iter().enumerate() {
            let name = writer
                .function(abi, index, function)
                .with_context(|| format!("in {}", function.name))?;
            writeln!(list, "        &{name},")?;
        }
        lists.insert(0, format!("    [\n{list}    ],\n"));
    }

    let mut out = String::from("use crate::model::*;\nuse crate::shorthand::*;\n\n");
    writeln!(
        out,
        "/// The number of functions.\npub const FUNCTION_COUNT: usize = {};\n",
        functions.len()
    )?;
    for (name, (kind, value)) in &writer.statics {
        writeln!(out, "static {name}: {kind} = {value};")?;
    }
    writeln!(
        out,
        "\npub(crate) static FUNCTIONS: [[&Function; FUNCTION_COUNT]; {}] = [\n{}];",
        abis.len(),
        lists.concat()
    )?;
    writeln!(out, "\npub(crate) static PROPERTIES: [&[Property]; FUNCTION_COUNT] = [")?;
    for function in functions {
        let each = function.properties().into_iter().map(|name| format!("Property::{name}"));
        writeln!(out, "    &[{}], // {}", Vec::from_iter(each).join(", "), function.name)?;
    }
    Ok(out + "];\n")
}

/// Fails on an annotation that applies to nothing, which is a misspelling.
fn check_names(clauses: &[Clause], leaves: &[Leaf]) -> Result<()> {
    for clause in clauses {
        if let Clause::Field(name, _) = clause {
            let covers =
                |leaf: &Leaf| leaf.name == *name || leaf.name.starts_with(&format!("{name}."));
            ensure!(leaves.iter().any(covers), "there is no `{name}`");
        }
    }
    Ok(())
}

struct Writer<'a> {
    overlay: &'a Overlay,
    /// The type and value of each static.
    statics: BTreeMap<String, (&'static str, String)>,
}

impl<'a> Writer<'a> {
    /// The name of a static with this value: a later ABI's if that is the same, else a new one.
    fn intern(&mut self, abi: Abi, name: &str, kind: &'static str, value: String) -> String {
        let later = (abi.major..abi.major + abi.chain.len() as u32).rev();
        let mut names =
            [name.to_owned()].into_iter().chain(later.map(|major| format!("{name}_V{major}")));
        let own = format!("{name}_V{}", abi.major);
        let same =
            names.find(|name| self.statics.get(name).is_some_and(|(_, known)| *known == value));
        let name =
            same.unwrap_or(if self.statics.contains_key(name) { own } else { name.to_owned() });
        self.statics.insert(name.clone(), (kind, value));
        name
    }

    /// The static of a C enum or a family of macros.
    fn names(&mut self, abi: Abi, name: &str) -> Result<String> {
        let (name, values) = match self.overlay.types.families.get(name) {
            Some(family) => {
                let value = |name: &String| {
                    let mut own_or_later = abi.chain.iter().filter_map(|it| it.macros.get(name));
                    own_or_later.next().map(|&value| (name.clone(), value))
                };
                let values = family
                    .iter()
                    .map(|name| value(name).with_context(|| format!("{name} is no macro")));
                (format!("{name}Flags"), values.collect::<Result<_>>()?)
            }
            None => (
                name.to_owned(),
                abi.enumerators(name).with_context(|| format!("no enum {name}"))?.to_vec(),
            ),
        };
        let values = lines(values.iter().map(|value| format!("{value:?}")));
        Ok(self.intern(abi, &name, "Enum", format!("Enum {{ name: {name:?}, values: {values} }}")))
    }

    fn record(&mut self, abi: Abi<'a>, name: &str) -> Result<String> {
        let record = abi.record(name).with_context(|| format!("{name} is opaque"))?;
        let scope = Scope { abi, leaves: abi.leaves(record) };
        let clauses = self.overlay.structs.get(name).map_or(&[][..], Vec::as_slice);
        let fields = Fields { writer: self, scope: &scope, clauses }.write(&scope.leaves);
        let fields = lines(fields.with_context(|| format!("in {name}"))?);
        Ok(self.intern(
            abi,
            name,
            "Record",
            format!("Record {{ name: {name:?}, size: {}, fields: {fields} }}", record.size),
        ))
    }

    fn function(&mut self, abi: Abi<'a>, index: usize, function: &Function) -> Result<String> {
        let Function { name, symbol, base, area, signature, clauses } = function;
        let frame = signature.frame();
        let scope = Scope { abi, leaves: abi.leaves(&frame) };
        let result = [Leaf {
            name: "result".into(),
            offset: 0,
            ty: signature.result.clone(),
            in_union: false,
        }];
        check_names(clauses, &[&scope.leaves[..], &result].concat())?;

        let mut fields = Fields { writer: self, scope: &scope, clauses };
        let (params, result) =
            (lines(fields.write(&scope.leaves)?), fields.write(&result)?.concat());
        let mut effects = Vec::new();
        for clause in clauses {
            if let Clause::Effect(term) = clause {
                effects.extend(scope.effect(term)?);
            }
        }
        let refusal = optional(setting(clauses, "refused").map(|why| Ok(format!("{why:?}"))))?;
        let value = format!(
            "Function {{ index: {index}, name: {name:?}, symbol: {symbol:?}, base: {base:?}, area: {area:?}, \
             refusal: {refusal},\n  result: &{result},\n  params: &Record {{ name: {name:?}, size: {}, fields: {params} }}, \
             effects: {} }}",
            frame.size,
            lines(effects),
        );
        Ok(self.intern(abi, name, "Function", value))
    }
}

/// A slice, with a line for each item.
fn lines(items: impl IntoIterator<Item = String>) -> String {
    let items: String = items.into_iter().map(|item| format!("\n    {item},")).collect();
    if items.is_empty() { "&[]".into() } else { format!("&[{items}\n  ]") }
}
