//! What a tape says of a file descriptor that a call exported or imported.

use std::fmt;

/// One successful call's descriptor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// The call's argument: the descriptor, or its address.
    pub argument: u64,
    /// What is the same for every descriptor of its file, in any process.
    pub file: String,
}

impl Descriptor {
    /// The name of the tape's facts that hold these, in the order of their calls.
    pub const FACT: &str = "descriptor";

    /// Whether an argument is a descriptor itself. Before ROCm 7, imports took its address.
    pub fn is_by_value(argument: u64) -> bool {
        argument < 1 << 20
    }

    /// Reads a fact's value.
    pub fn parse(text: &str) -> Option<Descriptor> {
        let (argument, file) = text.split_once(' ')?;
        Some(Descriptor { argument: argument.parse().ok()?, file: file.to_owned() })
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.argument, self.file)
    }
}
