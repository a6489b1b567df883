//! The instruction sets that the interpreter runs.

use crate::{DecodeError, Device, Dispatch, Error, Instruction};

/// The instruction set of one GPU.
#[derive(Debug)]
pub struct Isa {
    name: &'static str,
}

impl Isa {
    /// Every instruction set.
    pub const ALL: &'static [&'static Self] = &[&Self { name: "gfx1030" }];

    /// The instruction set with a name such as `gfx1030`.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().copied().find(|isa| isa.name == name)
    }

    /// The name that compilers know it by.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Runs a dispatch of code in this instruction set, as [`run`](crate::run) does.
    pub fn run(&'static self, device: &dyn Device, dispatch: &Dispatch) -> Result<(), Error> {
        crate::run(device, dispatch)
    }

    /// Decodes the instruction at the start of `code`. No input makes it panic.
    pub fn decode(&'static self, code: &[u8]) -> Result<Instruction, DecodeError> {
        Instruction::decode(code)
    }
}
