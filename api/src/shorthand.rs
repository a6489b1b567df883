//! The shorthand that the generated files are written in.

use crate::model::{Enum, Expr, Field, Nature, Path, Role, Span, Step, Type};

/// The names of flags that HIP has given no meaning.
pub(crate) static NO_FLAGS: Enum = Enum { name: "Flags", values: &[] };

pub(crate) const fn field(
    name: &'static str,
    offset: usize,
    spelling: &'static str,
    ty: &'static Type,
) -> Field {
    Field { name, offset, ty, spelling, nature: Nature::Exact, when: None }
}

pub(crate) const fn int(bytes: usize, signed: bool, role: Role) -> Type {
    Type::Int { bytes, signed, role }
}

pub(crate) const fn path(bytes: usize, steps: &'static [Step]) -> Path {
    Path { steps, bytes }
}

pub(crate) const fn load(bytes: usize, steps: &'static [Step]) -> Expr {
    Expr::Load(path(bytes, steps))
}

/// One empty row at an address.
pub(crate) const fn span(address: Path) -> Span {
    let (zero, one) = (Expr::Const(0), Expr::Const(1));
    Span {
        address,
        each: None,
        when: None,
        offset: zero,
        width: zero,
        rows: one,
        pitch: zero,
        slices: one,
        slice_pitch: zero,
    }
}

/// A C enum: an integer for which unnamed values are legal.
macro_rules! c_enum {
    ($name:ident: $integer:ty { $($enumerator:ident = $value:literal,)* }) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $integer);

        $(pub const $enumerator: $name = $name($value);)*

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                const NAMES: &[($integer, &str)] = &[$(($value, stringify!($enumerator))),*];
                match NAMES.iter().find(|(value, _)| *value == self.0) {
                    Some((_, name)) => out.write_str(name),
                    None => write!(out, "{}({})", stringify!($name), self.0),
                }
            }
        }
    };
}

/// A C struct or union, checked against the size that the C compiler gave it.
macro_rules! c_record {
    ($(#[$attribute:meta])* $keyword:ident $name:ident [$size:literal] { $($member:ident: $ty:ty,)* }) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        $(#[$attribute])*
        pub $keyword $name { $(pub $member: $ty,)* }

        const _: () = assert!(size_of::<$name>() == $size);

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: members are numbers, raw pointers and optional functions; zero suits them all.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}

pub(crate) use {c_enum, c_record};
