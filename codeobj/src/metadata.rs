//! The MessagePack note that describes a code object's kernels.

use rmpv::ValueRef;

use crate::Error;

/// The largest argument block that is accepted. GPUs take a few KiB.
pub const MAX_ARGUMENT_BYTES: usize = 1 << 20;
/// Real notes nest five deep, and the decoder counts each level twice.
const MAX_DEPTH: usize = 64;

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

pub(crate) fn kernels(mut note: &[u8]) -> Result<Vec<Kernel>, Error> {
    let root = rmpv::decode::read_value_ref_with_max_depth(&mut note, MAX_DEPTH)
        .map_err(Error::damaged)?;
    list(&root, "amdhsa.kernels").iter().map(kernel).collect()
}

fn kernel(map: &ValueRef<'_>) -> Result<Kernel, Error> {
    let name = text(map, ".name").ok_or_else(|| Error::damaged("a kernel has no name"))?;
    let is_hidden = |map: &ValueRef<'_>| {
        text(map, ".value_kind").is_some_and(|kind| kind.starts_with("hidden_"))
    };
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

fn as_text<'v>(value: &'v ValueRef<'_>) -> Option<&'v str> {
    match value {
        ValueRef::String(text) => text.as_str(),
        _ => None,
    }
}

fn member<'v, 'a>(map: &'v ValueRef<'a>, key: &str) -> Option<&'v ValueRef<'a>> {
    let ValueRef::Map(members) = map else { return None };
    members.iter().find(|(name, _)| as_text(name) == Some(key)).map(|(_, value)| value)
}

fn text<'v>(map: &'v ValueRef<'_>, key: &str) -> Option<&'v str> {
    member(map, key).and_then(as_text)
}

fn list<'v, 'a>(map: &'v ValueRef<'a>, key: &str) -> &'v [ValueRef<'a>] {
    match member(map, key) {
        Some(ValueRef::Array(items)) => items,
        _ => &[],
    }
}

fn number(map: &ValueRef<'_>, key: &str) -> Result<usize, Error> {
    let value = member(map, key).and_then(ValueRef::as_u64);
    value
        .map(|value| value as usize)
        .ok_or_else(|| Error::Damaged(format!("the metadata lacks `{key}`")))
}
