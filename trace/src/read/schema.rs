//! The functions and types that a tape defines.

use std::collections::HashMap;
use std::sync::Arc;

use hiptape_api::model::{self, Abi, HandleKind, Life, Nature, Role};

use crate::wire::records::{Definitions, FieldRecord, Spelled, TypeRecord};
use crate::wire::values::sign_extend;
use crate::wire::{MAX_FUNCTIONS, MAX_TYPE_DEPTH, Malformed};
use crate::{Name, Value};

const MAX_NAME: usize = 256;
const MAX_FLAG_NAMES: usize = 1024;

#[derive(Default)]
pub(super) struct Schema {
    /// Each type with the depth of its nesting.
    types: HashMap<u32, (Arc<Shape>, usize)>,
    functions: Vec<Option<Signature>>,
}

pub(super) struct Signature {
    pub(super) name: Name,
    pub(super) parameters: Vec<Slot>,
    pub(super) result: Slot,
    pub(super) creates: bool,
    pub(super) model_index: Option<usize>,
}

/// A parameter, a result or a struct member.
pub(super) struct Slot {
    pub(super) name: Name,
    pub(super) shape: Arc<Shape>,
    pub(super) nature: Nature,
    pub(super) optional: bool,
}

/// A type, ready for decoding.
pub(super) enum Shape {
    Void,
    Int {
        signed: bool,
        role: Role,
    },
    F32,
    F64,
    Enum(Names),
    Flags(Names),
    Handle(HandleKind, Life),
    Address,
    Token,
    Callback,
    Bytes,
    Array(Arc<Shape>),
    Struct(Vec<Slot>),
    /// A tag, and then perhaps this.
    Behind(Pointee),
}

pub(super) enum Pointee {
    One(Arc<Shape>),
    Many(Arc<Shape>),
    Text,
    Buffer,
    Image,
    Arguments,
}

/// The names of an enum's values.
pub(super) struct Names {
    bytes: usize,
    /// The bits, the number as declared, and the preferred name; sorted by the bits.
    by_bits: Vec<(u64, i64, Name)>,
}

impl Names {
    fn new(bytes: u8, names: Vec<(String, i64)>) -> Result<Names, Malformed> {
        let bytes = usize::from(bytes).clamp(1, 8);
        let mask = u64::MAX >> (64 - 8 * bytes);
        let entry = |(text, value): (String, i64)| Ok((value as u64 & mask, value, name(text)?));
        let mut by_bits = names.into_iter().map(entry).collect::<Result<Vec<_>, _>>()?;
        by_bits.sort_by_key(|entry| entry.0);
        by_bits.dedup_by_key(|entry| entry.0);
        Ok(Names { bytes, by_bits })
    }

    fn find(&self, bits: u64) -> Option<&(u64, i64, Name)> {
        self.by_bits.binary_search_by_key(&bits, |entry| entry.0).ok().map(|at| &self.by_bits[at])
    }

    pub(super) fn enumerator(&self, bits: u64) -> Value {
        match self.find(bits) {
            Some((_, value, name)) => Value::Enum { value: *value, name: Some(name.clone()) },
            None => Value::Enum { value: sign_extend(bits, self.bytes), name: None },
        }
    }

    pub(super) fn flags(&self, bits: u64) -> Value {
        if let Some((.., name)) = self.find(bits) {
            return Value::Flags { bits, names: vec![name.clone()], unnamed: 0 };
        }
        let (mut names, mut unnamed) = (Vec::new(), bits);
        // From the top, a name for several bits comes before the names of its parts.
        for (mask, _, name) in self.by_bits.iter().rev() {
            if *mask != 0 && unnamed & mask == *mask {
                unnamed &= !mask;
                names.push(name.clone());
            }
        }
        names.reverse();
        Value::Flags { bits, names, unnamed }
    }
}

impl Schema {
    #[inline]
    pub(super) fn function(&self, number: u32) -> Result<&Signature, Malformed> {
        let signature = self.functions.get(number as usize).and_then(Option::as_ref);
        signature.ok_or(Malformed("its function is not defined"))
    }

    pub(super) fn add(&mut self, definitions: Definitions) -> Result<(), Malformed> {
        for (number, record) in definitions.types {
            let mut depth = 0;
            let shape = self.shape(record, &mut depth)?;
            if depth >= MAX_TYPE_DEPTH {
                return Err(Malformed("its types are nested past the limit of 32"));
            }
            self.types.insert(number, (Arc::new(shape), depth + 1));
        }
        let number = definitions.number as usize;
        if number >= MAX_FUNCTIONS {
            return Err(Malformed("it is past the limit of 16,384 functions"));
        }
        let signature = Signature {
            model_index: model::function(Abi::LATEST, &definitions.name).map(|known| known.index),
            name: name(definitions.name)?,
            parameters: self.slots(definitions.parameters, &mut 0)?,
            result: self.slot(definitions.result, &mut 0)?,
            creates: definitions.creates,
        };
        if self.functions.len() <= number {
            self.functions.resize_with(number + 1, || None);
        }
        self.functions[number] = Some(signature);
        Ok(())
    }

    /// Resolves a type, and raises `depth` to that of the deepest type in it.
    fn shape(&self, record: TypeRecord, depth: &mut usize) -> Result<Shape, Malformed> {
        Ok(match record {
            TypeRecord::Void => Shape::Void,
            TypeRecord::Int { signed, role } => {
                Shape::Int { signed, role: Role::from_spelling(&role) }
            }
            TypeRecord::F32 => Shape::F32,
            TypeRecord::F64 => Shape::F64,
            TypeRecord::Enum { bytes, names } => Shape::Enum(Names::new(bytes, names)?),
            TypeRecord::Flags { names, .. } if names.len() > MAX_FLAG_NAMES => {
                return Err(Malformed("a set of flags is over the limit of 1,024 names"));
            }
            TypeRecord::Flags { bytes, names } => Shape::Flags(Names::new(bytes, names)?),
            TypeRecord::Handle { kind, life } => match HandleKind::from_name(&kind) {
                Some(kind) => Shape::Handle(kind, Life::from_spelling(&life)),
                None => Shape::Token,
            },
            TypeRecord::Address => Shape::Address,
            TypeRecord::Token => Shape::Token,
            TypeRecord::Callback => Shape::Callback,
            TypeRecord::Bytes => Shape::Bytes,
            TypeRecord::Array { of } => Shape::Array(self.defined(of, depth)?),
            TypeRecord::Struct { fields } => Shape::Struct(self.slots(fields, depth)?),
            TypeRecord::Pointer { to, many } => {
                let pointee = if many { Pointee::Many } else { Pointee::One };
                Shape::Behind(pointee(self.defined(to, depth)?))
            }
            TypeRecord::Text => Shape::Behind(Pointee::Text),
            TypeRecord::Buffer => Shape::Behind(Pointee::Buffer),
            TypeRecord::Image => Shape::Behind(Pointee::Image),
            TypeRecord::Arguments => Shape::Behind(Pointee::Arguments),
        })
    }

    fn defined(&self, number: u32, depth: &mut usize) -> Result<Arc<Shape>, Malformed> {
        let (shape, its_depth) =
            self.types.get(&number).ok_or(Malformed("a type is not defined"))?;
        *depth = (*depth).max(*its_depth);
        Ok(shape.clone())
    }

    fn slots(&self, fields: Vec<FieldRecord>, depth: &mut usize) -> Result<Vec<Slot>, Malformed> {
        fields.into_iter().map(|field| self.slot(field, depth)).collect()
    }

    fn slot(&self, field: FieldRecord, depth: &mut usize) -> Result<Slot, Malformed> {
        Ok(Slot {
            name: name(field.name)?,
            shape: self.defined(field.ty, depth)?,
            nature: Nature::from_spelling(&field.nature),
            optional: field.optional,
        })
    }
}

/// Accepts only what C could have named, so that a name is safe in a terminal and in generated code.
fn name(text: String) -> Result<Name, Malformed> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.[]".contains(&byte);
    if (1..=MAX_NAME).contains(&text.len()) && text.bytes().all(is_plain) {
        Ok(text.into())
    } else {
        Err(Malformed("a name is not an identifier of at most 256 characters"))
    }
}
