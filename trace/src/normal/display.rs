//! The text form: one line for a call. With `{:#}`, names have no numbers.

use std::fmt::{self, Display, Formatter, Write};

use super::term::{Data, Form, Measure, Object, State, Term};
use super::{NormalCall, Transfer};
use crate::{AttachmentKind, Name, printable};

/// Bytes up to this many are shown, and more are hashed.
const MAX_SHOWN_BYTES: usize = 32;
/// A list of elements, pointers or transfers shows this many items and then a hash of the others.
const MAX_SHOWN_ITEMS: usize = 16;
/// Where a kernel is used, its name is cut to this.
const MAX_LABEL: usize = 60;
/// A word beyond this is more likely a `float` or a pattern than a count, and prints in hexadecimal.
const MAX_DECIMAL: u64 = 1 << 26;

impl Display for NormalCall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        f.write_char('(')?;
        separated(f, &self.args, member)?;
        f.write_str(") -> ")?;
        match &self.result {
            Some(result) => result.fmt(f)?,
            None => f.write_str("never returned")?,
        }
        for output in &self.outputs {
            f.write_str(", ")?;
            member(f, output)?;
        }
        if !self.data.is_empty() {
            f.write_str(", ")?;
            abridged(f, &self.data, |f, transfer| transfer.fmt(f))?;
        }
        if self.in_callback { f.write_str(" [in a callback]") } else { Ok(()) }
    }
}

impl Display for Transfer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.kind.name())?;
        if self.kind != AttachmentKind::Code && self.place.0 != super::HOST {
            self.place.fmt(f)?;
            f.write_str(" = ")?;
        }
        self.bytes.fmt(f)
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Null => f.write_str("null"),
            Form::Word(word) | Form::Reduced(word) => f.write_str(word),
            Form::Unsigned(number) => write!(f, "{number}"),
            Form::Signed(number) => write!(f, "{number}"),
            Form::Hex(number) => write!(f, "{number:#x}"),
            Form::F32(number) => write!(f, "{number:?}"),
            Form::F64(number) => write!(f, "{number:?}"),
            Form::Name(name) => f.write_str(name),
            Form::Flags { names, unnamed, .. } => match (&names[..], unnamed) {
                ([], 0) => f.write_char('0'),
                ([], _) => write!(f, "{unnamed:#x}"),
                (_, 0) => f.write_str(&names.join("|")),
                _ => write!(f, "{}|{unnamed:#x}", names.join("|")),
            },
            Form::Text(text) => quoted(f, text),
            Form::Measure(measure) => measure.fmt(f),
            Form::Object(object) => object.fmt(f),
            Form::Data(data) => data.fmt(f),
            Form::List(items) => {
                let runs: Vec<_> = items.chunk_by(PartialEq::eq).collect();
                f.write_char('[')?;
                abridged(f, &runs, |f, run| match run.len() {
                    ..=3 => separated(f, *run, |f, item| item.fmt(f)),
                    count => run[0].fmt(f).and_then(|()| write!(f, " x{count}")),
                })?;
                f.write_char(']')
            }
            Form::Struct(members) => {
                f.write_char('{')?;
                separated(f, members.iter().filter(|(_, term)| !term.is_blank()), member)?;
                f.write_char('}')
            }
        }
    }
}

impl Display for Measure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (times, rest) = self.parts();
        match (self.unit, times) {
            (None, _) | (_, 0) => return write!(f, "{rest}"),
            (Some(unit), 1) => f.write_str(unit.name)?,
            (Some(unit), _) => write!(f, "{times}*{}", unit.name)?,
        }
        if rest == 0 { Ok(()) } else { write!(f, "+{rest}") }
    }
}

impl Display for Object {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.identity.kind)?;
        if !f.alternate() {
            write!(f, "#{}", self.identity.number)?;
        }
        if self.offset.value != 0 {
            write!(f, "+{}", self.offset)?;
        }
        match (self.state, &self.identity.label) {
            (State::Ended, _) => f.write_str(" (stale)"),
            (State::Live, Some(label)) => {
                f.write_char(' ')?;
                quoted(f, &label[..label.len().min(MAX_LABEL)])?;
                if label.len() > MAX_LABEL { f.write_str("..") } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }
}

impl Display for Data {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let shown = self.payload.inline().filter(|bytes| bytes.len() <= MAX_SHOWN_BYTES);
        let in_words = self.payload.size().is_multiple_of(4)
            && self.pointers.iter().all(|(offset, _)| offset.is_multiple_of(4));
        match (shown, self.pointers.is_empty()) {
            (Some(bytes), true) if self.is_argument && matches!(bytes.len(), 1 | 2 | 4 | 8) => {
                number(f, bytes)
            }
            _ if self.payload.left_out().is_some() => {
                write!(f, "<{} bytes, not used>", self.payload.size())
            }
            (Some(bytes), _) if in_words => self.words(f, bytes),
            (Some(bytes), true) => {
                f.write_str("x\"")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
                f.write_char('"')
            }
            _ => {
                write!(f, "<{} bytes {:016x}", self.payload.size(), self.hash as u64)?;
                if !self.pointers.is_empty() {
                    f.write_str(", ")?;
                }
                abridged(f, &self.pointers, |f, (offset, pointer)| {
                    write!(f, "at {offset}: ").and_then(|()| pointer.fmt(f))
                })?;
                f.write_char('>')
            }
        }
    }
}

impl Data {
    /// Prints the bytes as 32-bit words and pointers.
    fn words(&self, f: &mut Formatter<'_>, bytes: &[u8]) -> fmt::Result {
        let in_pointer = |at: usize| self.pointers.iter().any(|(offset, _)| offset + 4 == at);
        f.write_char('[')?;
        separated(
            f,
            (0..bytes.len()).step_by(4).filter(|&at| !in_pointer(at)),
            |f, at| match self.pointers.iter().find(|(offset, _)| *offset == at) {
                Some((_, pointer)) => pointer.fmt(f),
                None => number(f, &bytes[at..at + 4]),
            },
        )?;
        f.write_char(']')
    }
}

/// Prints up to eight bytes of unknown type.
fn number(f: &mut Formatter<'_>, bytes: &[u8]) -> fmt::Result {
    let bits = crate::wire::values::word(bytes, bytes.len());
    match crate::wire::values::sign_extend(bits, bytes.len()) {
        _ if bits <= MAX_DECIMAL => write!(f, "{bits}"),
        negative @ -0xffff..0 => write!(f, "{negative}"),
        _ => write!(f, "{bits:#x}"),
    }
}

fn member(f: &mut Formatter<'_>, (name, term): &(Name, Term)) -> fmt::Result {
    f.write_str(name)?;
    f.write_str(": ")?;
    term.fmt(f)
}

fn quoted(f: &mut Formatter<'_>, text: &[u8]) -> fmt::Result {
    f.write_char('"')?;
    for chunk in text.utf8_chunks() {
        let escaped = chunk.valid().replace('\\', "\\\\").replace('"', "\\\"");
        write!(f, "{}{}", printable(&escaped), chunk.invalid().escape_ascii())?;
    }
    f.write_char('"')
}

fn separated<T>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    show: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(position, item)| {
        if position > 0 {
            f.write_str(", ")?;
        }
        show(f, item)
    })
}

/// Prints the first items, and a hash of the text of the others, so that a change still shows.
fn abridged<T>(
    f: &mut Formatter<'_>,
    items: &[T],
    show: impl Fn(&mut Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    let (shown, others) = items.split_at(items.len().min(MAX_SHOWN_ITEMS));
    separated(f, shown, &show)?;
    if others.is_empty() {
        return Ok(());
    }
    let rest = fmt::from_fn(|f| separated(f, others, &show));
    let text = if f.alternate() { format!("{rest:#}") } else { rest.to_string() };
    write!(f, ", <{} more {:08x}>", others.len(), crc32fast::hash(text.as_bytes()))
}
