//! Assembly text, in LLVM's syntax.

use std::fmt::{self, Display, Write};

use crate::engine::{Sgpr, Vgpr};

/// One instruction's text: a mnemonic, then operands, then modifiers.
pub(crate) struct Line {
    text: String,
    operands: usize,
    /// The registers in a mask of lanes.
    pub mask_dwords: u8,
}

impl Line {
    pub(crate) fn new(wave64: bool) -> Self {
        Self { text: String::new(), operands: 0, mask_dwords: 1 + u8::from(wave64) }
    }

    /// Appends text with no separator.
    pub(crate) fn push(&mut self, text: impl Display) -> &mut Self {
        write!(self.text, "{text}").expect("a string accepts any text");
        self
    }

    pub(crate) fn operand(&mut self, text: impl Display) -> &mut Self {
        self.operands += 1;
        self.push(if self.operands == 1 { " " } else { ", " }).push(text)
    }

    pub(crate) fn sgprs(&mut self, first: Sgpr, count: u8) -> &mut Self {
        self.operand(sgprs(first, count))
    }

    /// Appends a range of vector registers, unless it is empty.
    pub(crate) fn vgprs(&mut self, first: u16, count: u8) -> &mut Self {
        if count == 0 { self } else { self.operand(vgprs(first, count)) }
    }

    pub(crate) fn flag(&mut self, name: impl Display, set: bool) -> &mut Self {
        if set { self.push(" ").push(name) } else { self }
    }

    /// Appends `name:value`, unless the value is zero.
    pub(crate) fn number(&mut self, name: &str, value: impl Into<i64>) -> &mut Self {
        let value = value.into();
        self.flag(format_args!("{name}:{value}"), value != 0)
    }

    /// Appends `name:[..]` with `count` bits of `mask`, unless they are those of `usual`.
    pub(crate) fn bits(&mut self, name: &str, mask: u32, count: u32, usual: u32) -> &mut Self {
        let bits: Vec<_> = (0..count).map(|index| (mask >> index & 1).to_string()).collect();
        let differs = (mask ^ usual) & ((1 << count) - 1) != 0;
        self.flag(format_args!("{name}:[{}]", bits.join(",")), differs)
    }

    /// Starts the second instruction of a pair.
    pub(crate) fn pair(&mut self) -> &mut Self {
        self.operands = 0;
        self.push(" :: ")
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }
}

/// The name of `count` scalar registers.
pub(crate) fn sgprs(first: Sgpr, count: u8) -> impl Display {
    let half = if count > 1 { "" } else { ["_lo", "_hi"][usize::from(first.0 % 2)] };
    fmt::from_fn(move |f| match (first, Sgpr(first.0 & !1)) {
        (Sgpr::NULL, _) => f.write_str("null"),
        (Sgpr::M0, _) => f.write_str("m0"),
        (_, Sgpr::VCC) => write!(f, "vcc{half}"),
        (_, Sgpr::EXEC) => write!(f, "exec{half}"),
        (_, Sgpr::FLAT_SCRATCH) => write!(f, "flat_scratch{half}"),
        (_, Sgpr::XNACK_MASK) => write!(f, "xnack_mask{half}"),
        _ if first.0 >= Sgpr::TTMP.0 => {
            write_range(f, "ttmp", (first.0 - Sgpr::TTMP.0).into(), count)
        }
        _ => write_range(f, "s", first.0.into(), count),
    })
}

/// The name of `count` vector registers.
pub(crate) fn vgprs(first: u16, count: u8) -> impl Display {
    fmt::from_fn(move |f| match first.checked_sub(Vgpr::AGPRS) {
        Some(first) => write_range(f, "a", first, count),
        None => write_range(f, "v", first, count),
    })
}

fn write_range(f: &mut fmt::Formatter, file: &str, first: u16, count: u8) -> fmt::Result {
    match count {
        0 | 1 => write!(f, "{file}{first}"),
        _ => write!(f, "{file}[{first}:{}]", u32::from(first) + u32::from(count) - 1),
    }
}
