//! Reads one version's declarations with libclang. Comments are never looked at.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clang::diagnostic::Severity;
use clang::{Entity, EntityKind, EvaluationResult, Index, Type, TypeKind, Unsaved};

use crate::c::{Declarations, Enum, Member, Record, Shape, Signature, Ty};
use crate::overlay::Overlay;

/// Each macro of a family is read through a variable with this prefix.
const MACRO_PREFIX: &str = "hiptape_macro_";

/// Parses the overlay's header against the `hip/` folder in `include`.
pub(crate) fn read(index: &Index, include: &Path, overlay: &Overlay) -> Result<Declarations> {
    let mut source = overlay.header.clone();
    for name in overlay.types.families.values().flatten() {
        writeln!(source, "#ifdef {name}\nconst long long {MACRO_PREFIX}{name} = {name};\n#endif")?;
    }
    // The folder may hold another C library's headers as well, so it is searched last.
    let include = include.to_str().context("the runtime's folder is not UTF-8")?;
    let unit = index
        .parser("hip.c")
        .unsaved(&[Unsaved::new("hip.c", source)])
        .arguments(&["-std=c11", "-w", "-idirafter", include])
        .parse()?;
    let diagnostics = unit.get_diagnostics();
    if let Some(error) = diagnostics.iter().find(|found| found.get_severity() >= Severity::Error) {
        bail!("{error}");
    }

    let entities: Vec<_> = unit.get_entity().get_children().into_iter().filter(is_hip).collect();
    let mut reader = Reader { names: HashMap::new() };
    for entity in &entities {
        reader.learn_name(entity);
    }
    let mut declarations = Declarations::default();
    for entity in &entities {
        reader.declare(entity, &mut declarations).with_context(|| format!("{entity:?}"))?;
    }
    for declared in declarations.enums.values_mut() {
        declared.values.retain(|(name, _)| !overlay.types.sentinels.contains(name));
    }
    Ok(declarations)
}

fn is_hip(entity: &Entity) -> bool {
    let file = entity.get_location().and_then(|location| location.get_expansion_location().file);
    file.is_some_and(|file| {
        let path = file.get_path();
        path.ends_with("hip.c")
            || path.ancestors().skip(1).take(2).any(|folder| folder.ends_with("hip"))
    })
}

struct Reader<'tu> {
    /// The first typedef of each struct, union and enum, which is the name that programs use.
    names: HashMap<Entity<'tu>, String>,
}

impl<'tu> Reader<'tu> {
    fn learn_name(&mut self, entity: &Entity<'tu>) {
        let target = entity.get_typedef_underlying_type().map(|ty| ty.get_canonical_type());
        if let (Some(tag), Some(name)) =
            (target.and_then(|ty| ty.get_declaration()), entity.get_name())
        {
            self.names.entry(tag.get_canonical_entity()).or_insert(name);
        }
    }

    fn name(&self, tag: &Entity<'tu>) -> String {
        self.names.get(&tag.get_canonical_entity()).cloned().or(tag.get_name()).unwrap_or_default()
    }

    fn declare(&self, entity: &Entity<'tu>, into: &mut Declarations) -> Result<()> {
        let name = self.name(entity);
        match entity.get_kind() {
            EntityKind::FunctionDecl if !entity.is_definition() => {
                let mut signature = self.signature(entity.get_type().context("no type")?)?;
                for (param, declared) in
                    signature.params.iter_mut().zip(entity.get_arguments().unwrap_or_default())
                {
                    param.0 = declared.get_name().unwrap_or_default();
                }
                into.functions.insert(name, signature);
            }
            EntityKind::StructDecl | EntityKind::UnionDecl if entity.is_definition() => {
                into.records.insert(name, self.record(entity)?);
            }
            EntityKind::EnumDecl if !entity.is_anonymous() => {
                let children = entity.get_children();
                let values = children.iter().filter_map(|child| {
                    Some((child.get_name()?, child.get_enum_constant_value()?.0))
                });
                let signed =
                    entity.get_enum_underlying_type().is_some_and(|ty| ty.is_signed_integer());
                into.enums.insert(name, Enum { signed, values: values.collect() });
            }
            EntityKind::TypedefDecl => {
                let ty = self.ty(entity.get_typedef_underlying_type().context("no type")?)?;
                if !matches!(ty.shape, Shape::Enum(_) | Shape::Record(_)) {
                    into.aliases.insert(name, ty);
                }
            }
            EntityKind::VarDecl => {
                if let (Some(name), Some(EvaluationResult::SignedInteger(value))) =
                    (name.strip_prefix(MACRO_PREFIX), entity.evaluate())
                {
                    into.macros.insert(name.to_owned(), value);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn signature(&self, function: Type<'tu>) -> Result<Signature> {
        let params = function.get_argument_types().unwrap_or_default().into_iter();
        Ok(Signature {
            params: params.map(|ty| Ok((String::new(), self.ty(ty)?))).collect::<Result<_>>()?,
            result: self.ty(function.get_result_type().context("no result")?)?,
        })
    }

    fn record(&self, entity: &Entity<'tu>) -> Result<Record> {
        let ty = entity.get_type().context("no type")?;
        let mut members = Vec::new();
        for field in ty.get_fields().unwrap_or_default() {
            // libclang describes a nameless member, in brackets, where its name would be.
            let name = field.get_name().filter(|name| !name.contains('(')).unwrap_or_default();
            let offset = field.get_offset_of_field()? / 8;
            members.push(Member {
                name,
                offset,
                ty: self.ty(field.get_type().context("no type")?)?,
            });
        }
        Ok(Record {
            is_union: entity.get_kind() == EntityKind::UnionDecl,
            size: ty.get_sizeof()?,
            members,
        })
    }

    fn ty(&self, ty: Type<'tu>) -> Result<Ty> {
        let spelling =
            ty.get_display_name().replace("struct ", "").replace("enum ", "").replace(" *", "*");
        Ok(Ty {
            shape: self.shape(ty)?,
            size: ty.get_sizeof().unwrap_or(0),
            align: ty.get_alignof().unwrap_or(1),
            is_const: ty.is_const_qualified(),
            spelling,
        })
    }

    fn shape(&self, ty: Type<'tu>) -> Result<Shape> {
        let ty = ty.get_elaborated_type().unwrap_or(ty);
        let canonical = ty.get_canonical_type();
        let inner =
            |inner: Option<Type<'tu>>| self.ty(inner.context("no inner type")?).map(Box::new);
        if let Some(tag) = canonical.get_declaration() {
            let is_nested = tag.get_lexical_parent().is_some_and(|parent| {
                matches!(parent.get_kind(), EntityKind::StructDecl | EntityKind::UnionDecl)
            });
            return Ok(match tag.get_kind() {
                EntityKind::EnumDecl => Shape::Enum(self.name(&tag)),
                _ if tag.get_children().iter().any(Entity::is_bit_field) => {
                    Shape::Int { signed: false }
                }
                _ if is_nested && tag.is_definition() => Shape::Nested(self.record(&tag)?),
                _ => Shape::Record(self.name(&tag)),
            });
        }
        if let Some(typedef) = ty
            .get_declaration()
            .filter(|found| is_hip(found) || found.get_name().as_deref() == Some("size_t"))
        {
            return Ok(Shape::Alias(self.name(&typedef)));
        }
        Ok(match canonical.get_kind() {
            TypeKind::Void => Shape::Void,
            TypeKind::CharS => Shape::Char,
            TypeKind::Float | TypeKind::Double => Shape::Float,
            TypeKind::Pointer => Shape::Pointer(inner(ty.get_pointee_type())?),
            TypeKind::ConstantArray => {
                Shape::Array(inner(ty.get_element_type())?, ty.get_size().unwrap_or(0))
            }
            TypeKind::FunctionPrototype => Shape::Function(Box::new(self.signature(ty)?)),
            kind => {
                ensure!(canonical.is_integer(), "no rule for a {kind:?}");
                Shape::Int { signed: canonical.is_signed_integer() }
            }
        })
    }
}
