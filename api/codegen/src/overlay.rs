//! Loads `api/overlay/` and expands its macros.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::syntax::{self, Clause, Term};

type Table = BTreeMap<String, String>;

pub(crate) struct Overlay {
    /// The C source that libclang parses.
    pub(crate) header: String,
    pub(crate) types: Types,
    pub(crate) structs: BTreeMap<String, Vec<Clause>>,
    pub(crate) functions: BTreeMap<String, Entry>,
}

/// `types.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Types {
    pub(crate) devices: Vec<String>,
    pub(crate) sentinels: Vec<String>,
    pub(crate) handles: Table,
    pub(crate) typedefs: Table,
    pub(crate) families: BTreeMap<String, Vec<String>>,
    structs: Table,
}

/// One function's line in `functions/<area>.toml`.
pub(crate) struct Entry {
    pub(crate) area: String,
    pub(crate) clauses: Vec<Clause>,
}

impl Overlay {
    pub(crate) fn load(folder: &Path) -> Result<Overlay> {
        let types: Types = read(&folder.join("types.toml"))?;
        let macros = Macros::new(read(&folder.join("macros.toml"))?)?;
        let clauses =
            |name: &str, text: &str| macros.clauses(text).with_context(|| format!("in {name}"));

        let mut structs = BTreeMap::new();
        for (name, text) in &types.structs {
            structs.insert(name.clone(), clauses(name, text)?);
        }
        let mut functions = BTreeMap::new();
        for file in fs::read_dir(folder.join("functions"))? {
            let path = file?.path();
            let area = path.file_stem().unwrap_or_default().to_string_lossy();
            for (name, text) in read::<Table>(&path)? {
                let entry = Entry { area: area.to_string(), clauses: clauses(&name, &text)? };
                ensure!(functions.insert(name.clone(), entry).is_none(), "{name} is in two areas");
            }
        }
        let [undeclared, newer] =
            ["undeclared.h", "newer.h"].map(|name| fs::read_to_string(folder.join(name)));
        let header = format!("{}#ifdef HIPTAPE_LATEST_HEADERS\n{}#endif\n", undeclared?, newer?);
        Ok(Overlay { header, types, structs, functions })
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || anyhow::Ok(toml::from_str(&fs::read_to_string(path)?)?);
    parse().with_context(|| format!("in {}", path.display()))
}

/// Each macro's parameters and body.
struct Macros(BTreeMap<String, (Vec<Term>, String)>);

impl Macros {
    fn new(table: Table) -> Result<Macros> {
        let mut macros = BTreeMap::new();
        for (head, body) in table {
            let Some(Clause::Effect(Term::Call(name, params))) = syntax::parse(&head)?.pop() else {
                bail!("a macro is named like `name(a, b)`, not `{head}`");
            };
            macros.insert(name, (params, body));
        }
        Ok(Macros(macros))
    }

    /// The text that a term stands for, if it calls a macro.
    fn body(&self, term: &Term) -> Result<Option<String>> {
        let Term::Call(name, arguments) = term else { return Ok(None) };
        let Some((params, body)) = self.0.get(name) else { return Ok(None) };
        ensure!(params.len() == arguments.len(), "{name} takes {} arguments", params.len());
        let substitute = |body: String, (param, argument): (&Term, &Term)| {
            body.replace(&format!("{{{param}}}"), &argument.to_string())
        };
        Ok(Some(params.iter().zip(arguments).fold(body.clone(), substitute)))
    }

    fn clauses(&self, text: &str) -> Result<Vec<Clause>> {
        let mut expanded = Vec::new();
        for clause in syntax::parse(text)? {
            match clause {
                Clause::Field(name, terms) => {
                    expanded.push(Clause::Field(name, self.terms(&terms)?))
                }
                Clause::Effect(term) => match self.body(&term)? {
                    Some(body) => expanded.extend(self.clauses(&body)?),
                    None => expanded.push(Clause::Effect(self.term(&term)?)),
                },
            }
        }
        Ok(expanded)
    }

    fn terms(&self, terms: &[Term]) -> Result<Vec<Term>> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    fn term(&self, term: &Term) -> Result<Term> {
        if let Some(body) = self.body(term)? {
            let [Clause::Effect(only)] = &self.clauses(&body)?[..] else {
                bail!("`{term}` is no expression")
            };
            return Ok(only.clone());
        }
        Ok(match term {
            Term::Call(name, arguments) => Term::Call(name.clone(), self.terms(arguments)?),
            Term::Binary(operator, left, right) => {
                Term::Binary(operator, Box::new(self.term(left)?), Box::new(self.term(right)?))
            }
            other => other.clone(),
        })
    }
}
