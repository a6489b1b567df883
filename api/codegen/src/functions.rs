//! The list of functions: the overlay's entries joined with their declarations.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::c::{Declarations, Signature};
use crate::overlay::Overlay;
use crate::syntax::{Clause, Term};

#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) symbol: String,
    pub(crate) base: String,
    pub(crate) area: String,
    pub(crate) signature: Signature,
    pub(crate) clauses: Vec<Clause>,
}

impl Function {
    /// The names of its variants of `model::Property`.
    pub(crate) fn properties(&self) -> Vec<String> {
        let stated = self.clauses.iter().flat_map(|clause| match clause {
            Clause::Effect(Term::Call(name, properties)) if name == "is" => &properties[..],
            _ => &[],
        });
        let per_thread = self.name.ends_with("_spt").then(|| "PerThreadStream".to_owned());
        stated.map(Term::to_string).chain(per_thread).collect()
    }
}

/// Every function, by name. A variant takes its base's clauses and parameter names, and each `_spt`
/// function is a variant without being listed.
pub(crate) fn collect(overlay: &Overlay, declarations: &Declarations) -> Result<Vec<Function>> {
    let declared = |name: &str| {
        declarations.functions.get(name).with_context(|| format!("no header declares {name}"))
    };
    let mut all = BTreeMap::new();
    let mut add = |name: &str, base: &str, symbol: &str| {
        let entry = overlay.functions.get(base).with_context(|| format!("{base} has no entry"))?;
        let mut signature = declared(name)?.clone();
        for (param, (name, _)) in signature.params.iter_mut().zip(&declared(base)?.params) {
            param.0.clone_from(name);
        }
        let (name, symbol, base) = (name.to_owned(), symbol.to_owned(), base.to_owned());
        let (area, clauses) = (entry.area.clone(), entry.clauses.clone());
        all.insert(name.clone(), Function { name, symbol, base, area, signature, clauses });
        anyhow::Ok(())
    };
    for (name, entry) in &overlay.functions {
        let setting = |key| setting(&entry.clauses, key).unwrap_or(name);
        add(name, setting("variant"), setting("symbol"))?;
        let per_thread = format!("{name}_spt");
        if declarations.functions.contains_key(&per_thread) {
            add(&per_thread, name, &per_thread)?;
        }
    }
    Ok(all.into_values().collect())
}

/// The argument of the clause `key(...)`.
pub(crate) fn setting<'a>(clauses: &'a [Clause], key: &str) -> Option<&'a str> {
    clauses.iter().find_map(|clause| match clause {
        Clause::Effect(Term::Call(name, arguments)) if name == key => match arguments.first()? {
            Term::Word(text) | Term::Text(text) => Some(text.as_str()),
            _ => None,
        },
        _ => None,
    })
}
