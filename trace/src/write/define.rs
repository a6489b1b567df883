//! Puts a function's names and types on the tape, before its first call.

use std::collections::HashMap;

use hiptape_api::model::{Direction, Effect, Enum, Field, Function, Life, Type};

use crate::wire::records::{Definitions, FieldRecord, Spelled, TypeRecord};

/// What the writer keeps about a function that the tape defines.
pub(super) struct Plan {
    /// The tape's number for it.
    pub(super) number: u32,
    /// The parameters through which it can write, with their positions.
    pub(super) outputs: Box<[(usize, &'static Field)]>,
}

/// The types and functions that a tape has defined.
#[derive(Default)]
pub(super) struct Dictionary {
    types: HashMap<TypeRecord, u32>,
    functions: u32,
    unwritten: Vec<(u32, TypeRecord)>,
}

impl Dictionary {
    pub(super) fn define(&mut self, function: &'static Function) -> (Plan, Definitions) {
        let number = self.functions;
        self.functions += 1;
        let fields = function.params.fields;
        let makes_handle = |ty: &Type| matches!(ty, Type::Handle(_, Life::Create));
        let creates = fields.iter().chain([function.result]).any(|f| holds(f.ty, &makes_handle))
            || function.effects.iter().any(|effect| matches!(effect, Effect::Allocates { .. }));
        let definitions = Definitions {
            number,
            name: function.name.into(),
            parameters: self.fields(fields),
            result: self.field(function.result),
            creates,
            types: std::mem::take(&mut self.unwritten),
        };
        let outputs = fields.iter().enumerate().filter(|(_, field)| holds(field.ty, &is_written));
        (Plan { number, outputs: outputs.collect() }, definitions)
    }

    fn fields(&mut self, fields: &[Field]) -> Vec<FieldRecord> {
        fields.iter().map(|field| self.field(field)).collect()
    }

    fn field(&mut self, field: &Field) -> FieldRecord {
        FieldRecord {
            name: field.name.into(),
            ty: self.number(field.ty),
            nature: field.nature.spelling().into(),
            optional: field.when.is_some(),
        }
    }

    fn number(&mut self, ty: &Type) -> u32 {
        let record = self.record(ty);
        let next = self.types.len() as u32;
        *self.types.entry(record).or_insert_with_key(|record| {
            self.unwritten.push((next, record.clone()));
            next
        })
    }

    fn record(&mut self, ty: &Type) -> TypeRecord {
        let names = |of: &Enum| of.values.iter().map(|&(name, bits)| (name.into(), bits)).collect();
        match *ty {
            Type::Void => TypeRecord::Void,
            Type::Int { signed, role, .. } => {
                TypeRecord::Int { signed, role: role.spelling().into() }
            }
            Type::Float { bytes: 4 } => TypeRecord::F32,
            Type::Float { .. } => TypeRecord::F64,
            Type::Enum { bytes, of } => TypeRecord::Enum { bytes: bytes as u8, names: names(of) },
            Type::Flags { bytes, of } => TypeRecord::Flags { bytes: bytes as u8, names: names(of) },
            Type::Handle(kind, life) => {
                TypeRecord::Handle { kind: kind.name().into(), life: life.spelling().into() }
            }
            Type::Address => TypeRecord::Address,
            Type::Token => TypeRecord::Token,
            Type::Callback(_) => TypeRecord::Callback,
            Type::Text | Type::Chars(_) | Type::TextBuffer { .. } => TypeRecord::Text,
            Type::Bytes(_) => TypeRecord::Bytes,
            Type::Array { of, .. } => TypeRecord::Array { of: self.number(of) },
            Type::Struct(record) => TypeRecord::Struct { fields: self.fields(record.fields) },
            Type::Pointer { to, count, .. } => {
                TypeRecord::Pointer { to: self.number(to), many: count.is_some() }
            }
            Type::Buffer { .. } => TypeRecord::Buffer,
            Type::Image | Type::FatBinary => TypeRecord::Image,
            Type::KernelArguments { .. } | Type::KernelExtra { .. } => TypeRecord::Arguments,
        }
    }
}

fn is_written(ty: &Type) -> bool {
    match ty {
        Type::Pointer { direction, .. } | Type::Buffer { direction, .. } => {
            *direction != Direction::In
        }
        Type::TextBuffer { .. } => true,
        _ => false,
    }
}

/// Whether `test` holds for a type, or for one inside or behind it.
fn holds(ty: &Type, test: &impl Fn(&Type) -> bool) -> bool {
    test(ty)
        || match ty {
            Type::Array { of: inner, .. } | Type::Pointer { to: inner, .. } => holds(inner, test),
            Type::Struct(record) => record.fields.iter().any(|field| holds(field.ty, test)),
            _ => false,
        }
}
