//! C declarations, as far as the model needs them.

use std::collections::BTreeMap;

/// All that one version's headers declare.
#[derive(Default)]
pub(crate) struct Declarations {
    pub(crate) functions: BTreeMap<String, Signature>,
    pub(crate) records: BTreeMap<String, Record>,
    pub(crate) enums: BTreeMap<String, Enum>,
    /// Typedefs of pointers and numbers.
    pub(crate) aliases: BTreeMap<String, Ty>,
    /// The macros of the overlay's families.
    pub(crate) macros: BTreeMap<String, i64>,
}

#[derive(Clone)]
pub(crate) struct Signature {
    pub(crate) params: Vec<(String, Ty)>,
    pub(crate) result: Ty,
}

#[derive(Clone)]
pub(crate) struct Enum {
    pub(crate) signed: bool,
    pub(crate) values: Vec<(String, i64)>,
}

#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) is_union: bool,
    pub(crate) size: usize,
    pub(crate) members: Vec<Member>,
}

#[derive(Clone)]
pub(crate) struct Member {
    /// Empty for a nameless struct or union.
    pub(crate) name: String,
    pub(crate) offset: usize,
    pub(crate) ty: Ty,
}

#[derive(Clone)]
pub(crate) struct Ty {
    pub(crate) shape: Shape,
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) is_const: bool,
    pub(crate) spelling: String,
}

#[derive(Clone)]
pub(crate) enum Shape {
    Void,
    Char,
    Int {
        signed: bool,
    },
    Float,
    Enum(String),
    /// A struct or union with a name of its own; it may be opaque.
    Record(String),
    /// A struct or union declared inside another.
    Nested(Record),
    Alias(String),
    Pointer(Box<Ty>),
    Array(Box<Ty>, usize),
    Function(Box<Signature>),
}

/// A member once unions and nested structs are flattened.
#[derive(Clone)]
pub(crate) struct Leaf {
    /// The C path, such as `res.linear.devPtr`.
    pub(crate) name: String,
    pub(crate) offset: usize,
    pub(crate) ty: Ty,
    pub(crate) in_union: bool,
}

impl Ty {
    pub(crate) fn new(shape: Shape, size: usize) -> Ty {
        Ty { shape, size, align: size, is_const: false, spelling: String::new() }
    }
}

impl Signature {
    /// The parameters, laid out as a struct.
    pub(crate) fn frame(&self) -> Record {
        let mut size = 0usize;
        let members = self.params.iter().map(|(name, ty)| {
            let offset = size.next_multiple_of(ty.align);
            size = offset + ty.size;
            Member { name: name.clone(), offset, ty: ty.clone() }
        });
        let members: Vec<_> = members.collect();
        let align = members.iter().map(|member| member.ty.align).max().unwrap_or(1);
        Record { is_union: false, size: size.next_multiple_of(align), members }
    }
}

/// One ABI's declarations, followed by those of later ABIs, which supply what it lacks.
#[derive(Clone, Copy)]
pub(crate) struct Abi<'a> {
    pub(crate) major: u32,
    pub(crate) chain: &'a [Declarations],
}

impl<'a> Abi<'a> {
    pub(crate) fn latest(&self) -> &'a Declarations {
        self.chain.last().expect("an ABI has declarations")
    }

    pub(crate) fn record(&self, name: &str) -> Option<&'a Record> {
        self.chain.iter().find_map(|declarations| declarations.records.get(name))
    }

    pub(crate) fn alias(&self, name: &str) -> Option<&'a Ty> {
        self.chain.iter().find_map(|declarations| declarations.aliases.get(name))
    }

    /// An enum's values. An ABI that merely lacks later enumerators gets the latest enum, so that
    /// passing one of them reads the same on every runtime.
    pub(crate) fn enumerators(&self, name: &str) -> Option<&'a [(String, i64)]> {
        let latest = &self.latest().enums.get(name)?.values;
        let moved = |(name, value): &(String, i64)| {
            latest.iter().any(|(same, now)| same == name && now != value)
        };
        match self.chain[0].enums.get(name) {
            Some(own) if own.values.iter().any(moved) => Some(&own.values),
            _ => Some(latest),
        }
    }

    pub(crate) fn enumerator(&self, wanted: &str) -> Option<i64> {
        let mut all =
            self.latest().enums.keys().filter_map(|name| self.enumerators(name)).flatten();
        all.find(|(name, _)| name == wanted).map(|&(_, value)| value)
    }

    /// The type that a typedef name, a record name or a Rust integer name stands for.
    pub(crate) fn named(&self, name: &str) -> Option<Ty> {
        Some(match name {
            "u8" => Ty::new(Shape::Int { signed: false }, 1),
            "u32" => Ty::new(Shape::Int { signed: false }, 4),
            "u64" => Ty::new(Shape::Int { signed: false }, 8),
            "i32" => Ty::new(Shape::Int { signed: true }, 4),
            _ if self.enumerators(name).is_some() => Ty::new(Shape::Enum(name.into()), 4),
            _ if self.alias(name).is_some() => {
                Ty::new(Shape::Alias(name.into()), self.alias(name)?.size)
            }
            _ => Ty::new(Shape::Record(name.into()), self.record(name)?.size),
        })
    }

    pub(crate) fn leaves(&self, record: &Record) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        for member in &record.members {
            let inner = match &member.ty.shape {
                Shape::Nested(inner) => Some(inner),
                Shape::Record(name) => self.record(name).filter(|inner| inner.is_union),
                _ => None,
            };
            let (offset, in_union) = (member.offset, record.is_union);
            let Some(inner) = inner else {
                leaves.push(Leaf {
                    name: member.name.clone(),
                    offset,
                    ty: member.ty.clone(),
                    in_union,
                });
                continue;
            };
            leaves.extend(self.leaves(inner).into_iter().map(|leaf| Leaf {
                name: format!("{}.{}", member.name, leaf.name).trim_start_matches('.').to_owned(),
                offset: offset + leaf.offset,
                in_union: in_union || leaf.in_union,
                ty: leaf.ty,
            }));
        }
        leaves
    }
}
