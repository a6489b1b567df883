//! Writes the fields of a record: C's types, joined with the overlay's annotations.

use anyhow::{Context, Result, bail, ensure};

use super::Writer;
use super::annotation::{Annotation, Pointer, Presence};
use super::expr::{Scope, optional};
use crate::c::{Leaf, Shape, Ty};
use crate::syntax::{Clause, Term};

/// The fields of one record in one ABI.
pub(super) struct Fields<'w, 'a> {
    pub(super) writer: &'w mut Writer<'a>,
    pub(super) scope: &'w Scope<'a>,
    pub(super) clauses: &'w [Clause],
}

impl Fields<'_, '_> {
    /// A `Field` for each reading of each of these leaves.
    pub(super) fn write(&mut self, leaves: &[Leaf]) -> Result<Vec<String>> {
        let mut fields = Vec::new();
        for leaf in leaves {
            fields.extend(self.readings(leaf).with_context(|| format!("in `{}`", leaf.name))?);
        }
        Ok(fields)
    }

    fn annotations(&self, name: &str) -> Result<Vec<Annotation>> {
        let mut written: Vec<&[Term]> = Vec::new();
        for clause in self.clauses {
            // Macros may repeat what an entry says.
            if let Clause::Field(field, terms) = clause
                && field == name
                && !written.contains(&&terms[..])
            {
                written.push(terms);
            }
        }
        written.into_iter().map(|terms| Annotation::parse(terms, self.scope.abi.major)).collect()
    }

    /// The presence of the nearest enclosing member that states one.
    fn inherited(&self, mut name: &str) -> Result<Option<Presence>> {
        while let Some((outer, _)) = name.rsplit_once('.') {
            if let Some(presence) = self.annotations(outer)?.pop().and_then(|found| found.presence)
            {
                return Ok(Some(presence));
            }
            name = outer;
        }
        Ok(None)
    }

    fn readings(&mut self, leaf: &Leaf) -> Result<Vec<String>> {
        let mut annotations = self.annotations(&leaf.name)?;
        if annotations.is_empty() {
            let is_padding =
                |part: &str| part.starts_with("reserved") || ["pad", "hipReserved"].contains(&part);
            if leaf.name.split('.').any(is_padding) {
                return Ok(Vec::new());
            }
            annotations.push(Annotation::default());
        }
        let needs_condition = leaf.in_union || annotations.len() > 1;
        let mut earlier: Option<String> = None;
        let mut fields = Vec::new();
        for annotation in &annotations {
            let when = match annotation.presence.clone().or(self.inherited(&leaf.name)?) {
                None if needs_condition => bail!("nothing says when it is present"),
                None | Some(Presence::Always) => None,
                Some(Presence::Never) => continue,
                Some(Presence::When(test)) => {
                    let test = self.scope.expr(&test)?;
                    let either =
                        earlier.map(|any| format!("Expr::Binary(Operator::Or, &{any}, &{test})"));
                    earlier = either.or(Some(test.clone()));
                    Some(test)
                }
                Some(Presence::Otherwise) => {
                    let any = earlier.as_ref().context("`otherwise` follows no `when`")?;
                    Some(format!("Expr::Binary(Operator::Eq, &{any}, &Expr::Const(0))"))
                }
            };
            let ty = self.ty(&leaf.name, &leaf.ty, &annotation.pointers, annotation)?;
            let field =
                format!("field({:?}, {}, {:?}, &{ty})", leaf.name, leaf.offset, leaf.ty.spelling);
            let nature = annotation.nature.map(|nature| format!("nature: Nature::{nature}, "));
            let extras: String = nature
                .into_iter()
                .chain(when.map(|when| format!("when: Some({when}), ")))
                .collect();
            fields.push(if extras.is_empty() {
                field
            } else {
                format!("Field {{ {extras}..{field} }}")
            });
        }
        Ok(fields)
    }

    fn ty(
        &mut self,
        name: &str,
        ty: &Ty,
        pointers: &[Pointer],
        annotation: &Annotation,
    ) -> Result<String> {
        let Some((pointer, inner)) = pointers.split_first() else {
            return match &annotation.meaning {
                Some(meaning) => self.stated(ty, meaning, annotation),
                None => self.inferred(name, ty, annotation),
            };
        };
        let Shape::Pointer(to) = &ty.shape else { bail!("{} is no pointer", ty.spelling) };
        let direction = format!("direction: Direction::{}", pointer.direction);
        if let Some(size) = &pointer.buffer {
            return Ok(format!("Type::Buffer {{ {direction}, size: {} }}", self.scope.expr(size)?));
        }
        let to = match &pointer.to {
            Some(real) => {
                self.scope.abi.named(real).with_context(|| format!("no type is named {real}"))?
            }
            None => (**to).clone(),
        };
        ensure!(!matches!(to.shape, Shape::Void), "nothing says what it points to");
        let count = optional(pointer.count.as_ref().map(|count| self.scope.expr(count)))?;
        Ok(format!(
            "Type::Pointer {{ to: &{}, {direction}, count: {count} }}",
            self.ty(name, &to, inner, annotation)?
        ))
    }

    fn stated(&mut self, ty: &Ty, meaning: &Term, annotation: &Annotation) -> Result<String> {
        let (scope, bytes) = (self.scope, ty.size);
        let mut names = |of: &Term| self.writer.names(scope.abi, &of.to_string());
        let stated = match meaning.parts()? {
            ("flags", [of]) => {
                return Ok(format!("Type::Flags {{ bytes: {bytes}, of: &{} }}", names(of)?));
            }
            ("enum", [of]) => {
                return Ok(format!("Type::Enum {{ bytes: {bytes}, of: &{} }}", names(of)?));
            }
            ("device", []) => return Ok(format!("int({bytes}, true, Role::Device)")),
            ("bytes", []) => return Ok(format!("Type::Bytes({bytes})")),
            ("handle", [kind]) => handle(&kind.to_string(), annotation),
            ("address", []) => "Type::Address".into(),
            ("token", []) => "Type::Token".into(),
            ("image", []) => "Type::Image".into(),
            ("fat_binary", []) => "Type::FatBinary".into(),
            ("chars", [size]) => format!("Type::TextBuffer {{ size: {} }}", scope.expr(size)?),
            ("arguments", [kernel]) => {
                format!("Type::KernelArguments {{ kernel: {} }}", scope.path(kernel)?)
            }
            ("extra", [kernel]) => {
                format!("Type::KernelExtra {{ kernel: {} }}", scope.path(kernel)?)
            }
            _ => bail!("`{meaning}` is no annotation"),
        };
        ensure!(
            bytes == size_of::<u64>(),
            "`{meaning}` describes a pointer, and {} is none",
            ty.spelling
        );
        Ok(stated)
    }

    fn inferred(&mut self, name: &str, ty: &Ty, annotation: &Annotation) -> Result<String> {
        let (types, abi, bytes) = (&self.writer.overlay.types, self.scope.abi, ty.size);
        let typedef = match &ty.shape {
            Shape::Alias(alias) => alias.as_str(),
            Shape::Pointer(to) if let Shape::Record(record) = &to.shape => record,
            _ => "",
        };
        if let Some(kind) = types.handles.get(typedef) {
            return Ok(handle(kind, annotation));
        }
        ensure!(annotation.life.is_none(), "{} is no handle", ty.spelling);
        if let Some(known) = types.typedefs.get(typedef) {
            return Ok(known.clone());
        }
        Ok(match &ty.shape {
            Shape::Void => "Type::Void".into(),
            Shape::Float => format!("Type::Float {{ bytes: {bytes} }}"),
            Shape::Int { .. } if name.eq_ignore_ascii_case("flags") => {
                format!("Type::Flags {{ bytes: {bytes}, of: &NO_FLAGS }}")
            }
            Shape::Int { signed } => {
                format!("int({bytes}, {signed}, Role::{})", self.role(name, "Plain"))
            }
            Shape::Alias(alias) if alias == "size_t" => {
                format!("int(8, false, Role::{})", self.role(name, "Size"))
            }
            Shape::Alias(alias) => {
                self.inferred(name, abi.alias(alias).context("an unknown typedef")?, annotation)?
            }
            Shape::Enum(of) => {
                format!("Type::Enum {{ bytes: {bytes}, of: &{} }}", self.writer.names(abi, of)?)
            }
            Shape::Record(record) => format!("Type::Struct(&{})", self.writer.record(abi, record)?),
            Shape::Array(of, len) if matches!(of.shape, Shape::Char) => {
                format!("Type::Chars({len})")
            }
            Shape::Array(of, len) => format!(
                "Type::Array {{ of: &{}, len: {len} }}",
                self.inferred(name, of, annotation)?
            ),
            Shape::Pointer(to) if to.is_const && matches!(to.shape, Shape::Char) => {
                "Type::Text".into()
            }
            // Only a lone struct is safe to assume: anything else may be an array.
            Shape::Pointer(to) if to.is_const && matches!(to.shape, Shape::Record(_)) => {
                self.ty(name, ty, &[Pointer { direction: "In", ..Pointer::default() }], annotation)?
            }
            _ => bail!("nobody classified this {}", ty.spelling),
        })
    }

    fn role(&self, name: &str, otherwise: &'static str) -> &'static str {
        let counts = |term: &Term| matches!(term.parts(), Ok(("count", [count])) if count.to_string().trim_start_matches('*') == name);
        if self.writer.overlay.types.devices.iter().any(|device| device == name) {
            "Device"
        } else if self
            .clauses
            .iter()
            .any(|clause| matches!(clause, Clause::Field(_, terms) if terms.iter().any(counts)))
        {
            "Count"
        } else if name
            .rsplit('.')
            .next()
            .is_some_and(|last| last.to_ascii_lowercase().contains("pitch"))
        {
            "Pitch"
        } else {
            otherwise
        }
    }
}

fn handle(kind: &str, annotation: &Annotation) -> String {
    format!("Type::Handle(HandleKind::{kind}, Life::{})", annotation.life.unwrap_or("Use"))
}
