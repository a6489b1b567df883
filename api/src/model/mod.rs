//! The HIP API as data.
//!
//! A call's arguments lie in a *frame*: a `#[repr(C)]` struct of its parameters, in order. The model
//! describes a frame as it describes any struct, so one walk over a [`Record`] can record, print or
//! rebuild any call.

mod effect;
mod expr;
mod handle;
mod property;
mod types;

use crate::generated::model::{FUNCTIONS, PROPERTIES};

pub use crate::generated::model::FUNCTION_COUNT;
pub use effect::{Effect, MemoryKind, Span};
pub use expr::{Expr, Live, Operator, Path, Scope, Step};
pub use handle::{HandleKind, Life};
pub use property::Property;
pub use types::{Callback, Direction, Enum, Field, Nature, Record, Role, Type};

/// A major version of HIP. Struct layouts and enum values change only between these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Abi {
    /// HIP 5.
    V5,
    /// HIP 6.
    V6,
    /// HIP 7.
    V7,
}

impl Abi {
    /// Every ABI, oldest first.
    pub const ALL: [Abi; 3] = [Abi::V5, Abi::V6, Abi::V7];
    /// The ABI of the types in `sys`.
    pub const LATEST: Abi = Abi::V7;

    /// The ABI of a HIP major version, or the nearest one that the model knows.
    pub const fn of_major(major: u32) -> Abi {
        match major {
            ..=5 => Abi::V5,
            6 => Abi::V6,
            _ => Abi::V7,
        }
    }
}

/// One exported function, as one ABI declares it.
#[derive(Debug)]
pub struct Function {
    /// The position in this build's list, the same in every ABI. Never store it: it moves when a
    /// function is added.
    pub index: usize,
    /// The name that people use.
    pub name: &'static str,
    /// The exported symbol: the name, but for C++-mangled exports.
    pub symbol: &'static str,
    /// The function that this one is a variant of (`_spt`, `R0600`, mangled), else its own name.
    pub base: &'static str,
    /// The area of the API, such as `stream` or `graph`.
    pub area: &'static str,
    /// The frame.
    pub params: &'static Record,
    /// The return value, named `result`, at offset 0.
    pub result: &'static Field,
    /// What a successful call does beyond its outputs. Paths start at the frame.
    pub effects: &'static [Effect],
    /// Why no tape can reproduce a successful call, if none can.
    pub refusal: Option<&'static str>,
}

impl Function {
    /// Whether the overlay gives it this property.
    pub fn has(&self, property: Property) -> bool {
        PROPERTIES[self.index].contains(&property)
    }

    /// The parameter in which it exports or imports a handle that processes share. That is a file
    /// descriptor if its nature is volatile, and else a struct of opaque bytes.
    pub fn shared_handle(&self) -> Option<&'static Field> {
        let is_handle = |field: &&Field| {
            field.nature == Nature::Volatile
                || matches!(field.ty, Type::Struct(_) | Type::Pointer { to: Type::Struct(_), .. })
        };
        let shares = self.has(Property::ExportsHandle) || self.has(Property::ImportsHandle);
        self.params.fields.iter().find(is_handle).filter(|_| shares)
    }
}

/// Every function that a catalogue runtime exports, sorted by name.
pub fn functions(abi: Abi) -> &'static [&'static Function] {
    &FUNCTIONS[abi as usize]
}

/// The function with this name.
pub fn function(abi: Abi, name: &str) -> Option<&'static Function> {
    let all = functions(abi);
    all.binary_search_by_key(&name, |function| function.name).ok().map(|index| all[index])
}
