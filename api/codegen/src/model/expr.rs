//! Writes paths, expressions and effects, resolved against one record.

use anyhow::{Context, Result, bail, ensure};

use crate::c::{Abi, Leaf, Shape, Ty};
use crate::syntax::Term;

/// The effects that hold only paths: keyword, variant and fields. A `?` marks an optional field, and a
/// lone field has no name.
const EFFECTS_OF_PATHS: &[(&str, &str, &[&str])] = &[
    ("aliases", "Aliases", &["address", "of"]),
    ("aliases_kernel", "AliasesKernel", &["function", "of"]),
    ("awaits", "Awaits", &["stream", "event"]),
    ("begins_capture", "BeginsCapture", &["stream", "graph?"]),
    ("copies_graph", "CopiesGraph", &["into", "from"]),
    ("defers", "Defers", &["node", "exec?"]),
    ("embeds_graph", "EmbedsGraph", &["node", "child"]),
    ("ends_capture", "EndsCapture", &["stream", "graph"]),
    ("enqueues", "Enqueues", &["?"]),
    ("finds_function", "FindsFunction", &["name", "address"]),
    ("frees", "Frees", &[""]),
    ("launches_graph", "LaunchesGraph", &[""]),
    ("loads", "Loads", &[""]),
    ("names_kernel", "NamesKernel", &["function", "container", "name"]),
    ("polls", "Polls", &[""]),
    ("records", "Records", &["event", "stream"]),
    ("selects_device", "SelectsDevice", &[""]),
    ("waits", "Waits", &["?"]),
];

/// The record that paths start at.
pub(super) struct Scope<'a> {
    pub(super) abi: Abi<'a>,
    pub(super) leaves: Vec<Leaf>,
}

impl Scope<'_> {
    pub(super) fn path(&self, term: &Term) -> Result<String> {
        self.steps(term).map(|steps| format!("path({steps})"))
    }

    /// The arguments of `path` and `load`. A `.` goes through a pointer where it meets one.
    fn steps(&self, term: &Term) -> Result<String> {
        let text = term.to_string();
        let mut rest = text.trim_start_matches('*');
        let mut leaves = self.leaves.clone();
        let mut steps = Vec::new();
        let mut ty = loop {
            let found = leaves.iter().find_map(|leaf| {
                let after = rest.strip_prefix(&leaf.name)?;
                (after.is_empty() || after.starts_with(['.', '['])).then_some((leaf, after))
            });
            let (leaf, after) = found.with_context(|| format!("`{text}` names no field"))?;
            steps.push(format!("Step::Field({:?}, {})", leaf.name, leaf.offset));
            let mut ty = leaf.ty.clone();
            rest = after;
            if let Some(after) = rest.strip_prefix("[]") {
                ty = pointee(ty)?;
                steps.push(format!("Step::Index({})", ty.size));
                rest = after;
            }
            let Some(after) = rest.strip_prefix('.') else { break ty };
            rest = after;
            if let Shape::Pointer(to) = ty.shape {
                steps.push("Step::Deref".into());
                ty = *to;
            }
            let Shape::Record(name) = &ty.shape else {
                bail!("`{text}` goes into something that is no struct")
            };
            leaves = self.abi.leaves(self.abi.record(name).context("an opaque struct")?);
        };
        if text.starts_with('*') {
            steps.push("Step::Deref".into());
            ty = pointee(ty)?;
        }
        Ok(format!("{}, &[{}]", ty.size, steps.join(", ")))
    }

    pub(super) fn expr(&self, term: &Term) -> Result<String> {
        let binary = |operator: &str, left, right| {
            Ok(format!(
                "Expr::Binary(Operator::{operator}, &{}, &{})",
                self.expr(left)?,
                self.expr(right)?
            ))
        };
        if let Term::Binary((_, operator), left, right) = term {
            return binary(operator, left, right);
        }
        Ok(match term.parts()? {
            ("max", [left, right]) => binary("Max", left, right)?,
            ("if", [test, yes, no]) => {
                format!(
                    "Expr::If(&{}, &{}, &{})",
                    self.expr(test)?,
                    self.expr(yes)?,
                    self.expr(no)?
                )
            }
            ("element", [array]) => format!("Expr::ElementSize({})", self.path(array)?),
            (word, []) => match word.parse().ok().or_else(|| self.abi.enumerator(word)) {
                Some(value) => format!("Expr::Const({value})"),
                None => format!("load({})", self.steps(term)?),
            },
            _ => bail!("`{term}` is no expression"),
        })
    }

    /// The effect that a clause states; `None` for a clause that states something else.
    pub(super) fn effect(&self, term: &Term) -> Result<Option<String>> {
        let effect = match term.parts()? {
            ("refused", [_]) | ("is", _) => return Ok(None),
            ("allocates", [kind, address, size @ ..]) => {
                let size = optional(size.first().map(|size| self.expr(size)))?;
                format!(
                    "Allocates {{ kind: MemoryKind::{kind}, address: {}, size: {size} }}",
                    self.path(address)?
                )
            }
            ("makes_array", [array, size]) => {
                format!(
                    "MakesArray {{ array: {}, element_size: {} }}",
                    self.path(array)?,
                    self.expr(size)?
                )
            }
            ("reads", [address, shape @ ..]) => format!("Reads({})", self.span(address, shape)?),
            ("writes", [address, shape @ ..]) => format!("Writes({})", self.span(address, shape)?),
            ("launches", []) => "Launches".into(),
            (keyword, paths) => self.effect_of_paths(keyword, paths)?,
        };
        Ok(Some(format!("Effect::{effect}")))
    }

    fn effect_of_paths(&self, keyword: &str, paths: &[Term]) -> Result<String> {
        let known = EFFECTS_OF_PATHS.iter().find(|(known, ..)| *known == keyword);
        let (_, variant, fields) = known.with_context(|| format!("`{keyword}` is no effect"))?;
        ensure!(paths.len() <= fields.len(), "`{keyword}` takes {fields:?}");
        let mut values = Vec::new();
        for (at, field) in fields.iter().enumerate() {
            let path = paths.get(at).map(|term| self.path(term));
            values.push(match field.strip_suffix('?') {
                Some(field) => format!("{field}: {}", optional(path)?),
                None => format!(
                    "{field}: {}",
                    path.with_context(|| format!("`{keyword}` takes {fields:?}"))??
                ),
            });
        }
        Ok(match &values[..] {
            [only] => format!("{variant}({})", only.trim_start_matches(": ")),
            _ => format!("{variant} {{ {} }}", values.join(", ")),
        })
    }

    fn span(&self, address: &Term, shape: &[Term]) -> Result<String> {
        let mut parts = Vec::new();
        for term in shape {
            match term.parts()? {
                ("when", [Term::Word(always)]) if always == "1" => {}
                (name @ ("each" | "when"), [value]) => {
                    parts.push(format!("{name}: Some({})", self.expr(value)?))
                }
                (name @ ("offset" | "width"), [value]) => {
                    parts.push(format!("{name}: {}", self.expr(value)?))
                }
                ("rows", [rows, pitch]) => {
                    parts.push(format!("rows: {}, pitch: {}", self.expr(rows)?, self.expr(pitch)?))
                }
                ("slices", [slices, pitch]) => {
                    parts.push(format!(
                        "slices: {}, slice_pitch: {}",
                        self.expr(slices)?,
                        self.expr(pitch)?
                    ));
                }
                _ => bail!("`{term}` is no part of a span"),
            }
        }
        Ok(format!("Span {{ {}, ..span({}) }}", parts.join(", "), self.path(address)?))
    }
}

fn pointee(ty: Ty) -> Result<Ty> {
    let Shape::Pointer(to) = ty.shape else { bail!("{} is no pointer", ty.spelling) };
    Ok(*to)
}

/// An `Option`, as Rust source.
pub(super) fn optional(value: Option<Result<String>>) -> Result<String> {
    value.map_or(Ok("None".into()), |value| Ok(format!("Some({})", value?)))
}
