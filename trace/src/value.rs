//! The values of a recorded call. They carry their own names, so they need no model to be read.

use std::sync::Arc;

use hiptape_api::model::{HandleKind, Life, Nature, Role};

use crate::Payload;

/// The name of a function, a field or an enumerator, as the tape spells it.
pub type Name = Arc<str>;

/// An argument, an output or a result.
///
/// A pointer to one value is that value, and a pointer to an array is a [`Value::List`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// The result of a function that returns nothing.
    Void,
    /// A null pointer. Null handles and addresses keep their own variants.
    Null,
    /// A pointer to memory that could not be read. A list that runs into such memory ends with this.
    Unreadable(u64),
    /// A value that is not on the tape: past a limit, or of a size that the recorder could not learn.
    Omitted,
    /// A pointer that the call is to write through. What it wrote is among the call's outputs.
    Out {
        /// The pointer, which is not null.
        address: u64,
        /// The room in elements, or in bytes for a buffer; `None` for a single value.
        room: Option<u64>,
    },
    /// An integer.
    Int {
        /// Its bits, sign-extended if it is signed.
        bits: u64,
        /// Whether it is signed.
        signed: bool,
        /// What it counts.
        role: Role,
    },
    /// A `float`.
    F32(f32),
    /// A `double`.
    F64(f64),
    /// An enumerator.
    Enum {
        /// Its number in the recorded ABI.
        value: i64,
        /// Its name, if it has one.
        name: Option<Name>,
    },
    /// Named bits.
    Flags {
        /// All the bits, as the recorded ABI numbers them.
        bits: u64,
        /// The names of the bits that have one; with no bit set, the name of zero.
        names: Vec<Name>,
        /// The bits that no name covers.
        unnamed: u64,
    },
    /// A handle.
    Handle {
        /// What it stands for.
        kind: HandleKind,
        /// What the call does to it.
        life: Life,
        /// Its value in the recorded process.
        value: u64,
    },
    /// An address in device or host memory.
    Address(u64),
    /// A pointer that HIP only stores or hands back.
    Token(u64),
    /// The address of a function of the program.
    Callback(u64),
    /// Text, without its NUL. It need not be UTF-8.
    Text(Vec<u8>),
    /// Inline bytes with no structure.
    Bytes(Vec<u8>),
    /// The elements of an array.
    List(Vec<Value>),
    /// The members of a struct; of a union, those in use.
    Struct(Fields),
    /// The bytes of a buffer.
    Buffer(Payload),
    /// A code object or an offload bundle; for a fat binary wrapper, the image that it points to.
    Image(Payload),
    /// A kernel's explicit arguments, whether they came as an array of pointers or packed.
    Arguments(Vec<KernelArgument>),
}

impl Value {
    /// The bits of an integer, an enumerator, flags, a handle or a pointer that was not followed.
    pub fn bits(&self) -> Option<u64> {
        match *self {
            Value::Null => Some(0),
            Value::Enum { value, .. } => Some(value as u64),
            Value::Int { bits, .. }
            | Value::Flags { bits, .. }
            | Value::Handle { value: bits, .. }
            | Value::Out { address: bits, .. }
            | Value::Unreadable(bits)
            | Value::Address(bits)
            | Value::Token(bits)
            | Value::Callback(bits) => Some(bits),
            _ => None,
        }
    }

    /// Calls `visit` with this value and then with each value inside it, in order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Value)) {
        visit(self);
        match self {
            Value::List(items) => items.iter().for_each(|item| item.walk(visit)),
            Value::Struct(fields) => fields.iter().for_each(|field| field.value.walk(visit)),
            _ => {}
        }
    }
}

/// A named value.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The name of the parameter or the struct member.
    pub name: Name,
    /// Whether it describes the runtime or the machine.
    pub nature: Nature,
    /// The value.
    pub value: Value,
    /// Whether it is a scalar output that had this value before the call, which may not have written it.
    pub unchanged: bool,
}

/// Named values, in declaration order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub Vec<Member>);

impl Fields {
    /// The value with this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|member| *member.name == *name).map(|member| &member.value)
    }

    /// The members, in order.
    pub fn iter(&self) -> impl Iterator<Item = &Member> {
        self.0.iter()
    }
}

/// Where a kernel takes one explicit argument, by its code object's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArgumentLayout {
    /// The offset among the packed arguments.
    pub offset: u32,
    /// The size in bytes.
    pub size: u32,
    /// Whether it is declared as a pointer. Any other argument may still hold pointers.
    pub pointer: bool,
}

/// One argument of a kernel. Packed arguments with no known layout are one argument at offset 0.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelArgument {
    /// Where the kernel takes it.
    pub layout: ArgumentLayout,
    /// Its bytes, which [`Payload::inline`] gives unless the tape holds only hashes; `None` if they
    /// could not be read. Pointers are kept on every tape.
    pub value: Option<Payload>,
}
