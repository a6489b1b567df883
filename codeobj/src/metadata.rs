//! The MessagePack note that describes a code object's kernels.

use rmpv::ValueRef;

use crate::Error;
use crate::msgpack::{self, list, member_mut, number, text};

/// The largest argument block that is accepted. GPUs take a few KiB.
pub const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// A kernel, as its compiler describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name that HIP finds it by, mangled if it is C++.
    pub name: String,
    /// The arguments that the caller passes, in order. Those that the runtime adds are left out.
    pub arguments: Vec<Argument>,
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// Its name, which compilers rarely keep.
    pub name: Option<String>,
    /// Its place in the packed argument block.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
    /// What it holds.
    pub kind: ArgumentKind,
}

/// What a kernel argument holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    /// A pointer to global memory.
    Pointer,
    /// Anything else. A struct may have pointers inside.
    Value,
}

impl Kernel {
    /// The bytes that the caller's arguments take when packed.
    pub fn argument_bytes(&self) -> usize {
        self.arguments.iter().map(|argument| argument.offset + argument.size).max().unwrap_or(0)
    }
}

pub(crate) fn kernels(note: &[u8]) -> Result<Vec<Kernel>, Error> {
    list(&msgpack::parse(note)?, "amdhsa.kernels").iter().map(kernel).collect()
}

fn kernel(map: &ValueRef<'_>) -> Result<Kernel, Error> {
    let name = text(map, ".name").ok_or_else(|| Error::damaged("a kernel has no name"))?;
    let arguments: Vec<_> = list(map, ".args")
        .iter()
        .filter(|map| !is_hidden(map))
        .map(argument)
        .collect::<Result<_, _>>()?;
    let is_too_large =
        |argument: &Argument| argument.offset.saturating_add(argument.size) > MAX_ARGUMENT_BYTES;
    if arguments.iter().any(is_too_large)
        || arguments.iter().map(|it| it.size).sum::<usize>() > MAX_ARGUMENT_BYTES
    {
        return Err(Error::Unsupported("a kernel with more than 1 MiB of arguments".into()));
    }
    Ok(Kernel { name: name.to_owned(), arguments })
}

fn argument(map: &ValueRef<'_>) -> Result<Argument, Error> {
    Ok(Argument {
        name: text(map, ".name").map(str::to_owned),
        offset: number(map, ".offset")?,
        size: number(map, ".size")?,
        kind: if text(map, ".value_kind") == Some("global_buffer") {
            ArgumentKind::Pointer
        } else {
            ArgumentKind::Value
        },
    })
}

fn is_hidden(argument: &ValueRef<'_>) -> bool {
    text(argument, ".value_kind").is_some_and(|kind| kind.starts_with("hidden_"))
}

/// A note of the same size without the arguments that the runtime adds; `None` if it has none. A stub
/// reads none of them, and a runtime crashes on those that are newer than itself.
pub(crate) fn for_stubs(note: &[u8]) -> Result<Option<Vec<u8>>, Error> {
    /// The name of a last member, and the start of its text, which has a 32-bit length.
    const PADDING: &[u8] = b"\xa4.pad\xdb";
    let mut root = msgpack::parse(note)?;
    let mut has_hidden = false;
    if let Some(ValueRef::Array(kernels)) = member_mut(&mut root, "amdhsa.kernels") {
        for kernel in kernels {
            if let Some(ValueRef::Array(arguments)) = member_mut(kernel, ".args") {
                has_hidden |= arguments.iter().any(is_hidden);
                arguments.retain(|argument| !is_hidden(argument));
            }
        }
    }
    let (true, ValueRef::Map(members)) = (has_hidden, &mut root) else { return Ok(None) };
    // This counts the padding among the members, and its two bytes are then replaced.
    members.push((ValueRef::Nil, ValueRef::Nil));
    let mut rewritten = Vec::new();
    rmpv::encode::write_value_ref(&mut rewritten, &root).map_err(Error::damaged)?;
    rewritten.truncate(rewritten.len() - 2);
    rewritten.extend(PADDING);
    let Some(room) = note.len().checked_sub(rewritten.len() + 4) else { return Ok(None) };
    rewritten.extend((room as u32).to_be_bytes());
    rewritten.resize(note.len(), b'.');
    Ok(Some(rewritten))
}
