//! What a value is: its C shape together with its meaning.

use super::{Expr, HandleKind, Life, Path};

/// A struct, or the frame of a call.
///
/// Unions and nameless structs are flattened, and each member of a union is a field with a
/// [`when`](Field::when). So is each reading of
/// a `void*` whose type another argument selects; such readings share a name and an offset, and at
/// most one of them is present. Padding and reserved members are not fields, and are zero when rebuilt.
#[derive(Debug)]
pub struct Record {
    /// The C name. A frame has its function's name.
    pub name: &'static str,
    /// The size in bytes.
    pub size: usize,
    /// The fields, in declaration order.
    pub fields: &'static [Field],
}

impl Record {
    /// The first field with this name.
    pub fn field(&self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

/// A struct member, a parameter or a return value.
#[derive(Debug)]
pub struct Field {
    /// The C name, the same in every ABI. A flattened member has its C path, such as `res.linear.devPtr`.
    pub name: &'static str,
    /// The offset in its record.
    pub offset: usize,
    /// What it holds.
    pub ty: &'static Type,
    /// The type as C++ spells it, such as `const hipMemcpy3DParms*`.
    pub spelling: &'static str,
    /// Whether the value, and all that is behind it, may stand in a snapshot.
    pub nature: Nature,
    /// The field is present only when this is non-zero. Paths start at the same record.
    pub when: Option<Expr>,
}

/// Whether a value describes the runtime, or the machine and the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Nature {
    /// Behaviour: the same on any machine.
    Exact,
    /// A fact of the device or the machine: a name, a size, a limit, a register count.
    Fact,
    /// A measured time.
    Time,
    /// A path in the file system.
    File,
    /// The runtime's own version or build.
    Version,
    /// Different from run to run: free memory, an id, an IPC handle, a file descriptor.
    Volatile,
}

/// The shape and meaning of a value.
#[derive(Debug)]
pub enum Type {
    /// No value.
    Void,
    /// An integer; also `bool` and `char`.
    Int {
        /// The width.
        bytes: usize,
        /// Whether it is signed.
        signed: bool,
        /// What it counts.
        role: Role,
    },
    /// A `float` or a `double`.
    Float {
        /// The width.
        bytes: usize,
    },
    /// One of a set of named values. Other values are legal.
    Enum {
        /// The width.
        bytes: usize,
        /// The names.
        of: &'static Enum,
    },
    /// Named bits. Other bits are legal.
    Flags {
        /// The width.
        bytes: usize,
        /// The names; one may be zero, or cover several bits. There may be none.
        of: &'static Enum,
    },
    /// A handle, never dereferenced.
    Handle(HandleKind, Life),
    /// An address in device or host memory. The function's effects say which bytes it touches.
    Address,
    /// A pointer that HIP only stores or hands back, such as a callback's user data.
    Token,
    /// A function of the program that HIP calls.
    Callback(Callback),
    /// A pointer to NUL-terminated text.
    Text,
    /// NUL-terminated text in an inline `char` array of this size.
    Chars(usize),
    /// This many inline bytes with no structure.
    Bytes(usize),
    /// An inline array.
    Array {
        /// The element.
        of: &'static Type,
        /// The number of elements.
        len: usize,
    },
    /// An inline struct.
    Struct(&'static Record),
    /// A pointer to one value, or to an array of them. Whatever an output points to is an output.
    Pointer {
        /// The pointee.
        to: &'static Type,
        /// Who writes it.
        direction: Direction,
        /// The length, if it is an array. For an output it gives the room before the call, and the
        /// number filled after it (at most the room). Paths start at the record that holds the pointer.
        count: Option<Expr>,
    },
    /// A pointer to bytes with no structure.
    Buffer {
        /// Who writes them.
        direction: Direction,
        /// How many there are. In an array of buffers, [`Step::Index`](super::Step) is this one's index.
        size: Expr,
    },
    /// A pointer to a buffer that the call fills with text.
    TextBuffer {
        /// The room in bytes.
        size: Expr,
    },
    /// A pointer to a code object or an offload bundle, whose header gives its size.
    Image,
    /// A pointer to a compiler's fat binary wrapper: magic and version as `u32`, then an image pointer.
    FatBinary,
    /// A pointer to one pointer per argument of a kernel, whose metadata gives their number and sizes.
    KernelArguments {
        /// The kernel's handle, in the same record.
        kernel: Path,
    },
    /// A pointer to a `HIP_LAUNCH_PARAM_*` list that holds a kernel's packed arguments.
    KernelExtra {
        /// The kernel's handle, in the same record.
        kernel: Path,
    },
}

impl Type {
    /// The bytes that a value takes in its record.
    pub const fn size(&self) -> usize {
        match *self {
            Type::Void => 0,
            Type::Int { bytes, .. }
            | Type::Float { bytes }
            | Type::Enum { bytes, .. }
            | Type::Flags { bytes, .. }
            | Type::Chars(bytes)
            | Type::Bytes(bytes) => bytes,
            Type::Array { of, len } => of.size() * len,
            Type::Struct(record) => record.size,
            _ => size_of::<usize>(),
        }
    }
}

/// What an integer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Anything else.
    Plain,
    /// Bytes or elements of memory, or an offset into it.
    Size,
    /// The length of an array that the call also takes.
    Count,
    /// The bytes from row to row, which the device may have chosen.
    Pitch,
    /// A device ordinal.
    Device,
}

/// Who writes what a pointer points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// The caller.
    In,
    /// The call.
    Out,
    /// The caller, and then the call.
    InOut,
}

/// The signature of a callback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callback {
    /// `void (void* userData)`.
    Host,
    /// `void (hipStream_t, hipError_t, void* userData)`.
    Stream,
}

/// Named integers: a C enum, or a family of macros.
#[derive(Debug)]
pub struct Enum {
    /// The C name, or the overlay's name for a family of macros.
    pub name: &'static str,
    /// Names and values. Where two names share a value, the preferred one comes first.
    pub values: &'static [(&'static str, i64)],
}

impl Enum {
    /// The preferred name of a value.
    pub fn name_of(&self, value: i64) -> Option<&'static str> {
        self.values.iter().find(|&&(_, known)| known == value).map(|&(name, _)| name)
    }

    /// The value of a name.
    pub fn value_of(&self, name: &str) -> Option<i64> {
        self.values.iter().find(|&&(known, _)| known == name).map(|&(_, value)| value)
    }
}
