//! Assembly text, in LLVM's syntax.

use std::fmt::{Display, Write};

use crate::engine::Sgpr;
use crate::operand::Operand;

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
        self.operand(Operand::Sgpr(first).text(count))
    }

    /// Appends a range of vector registers, unless it is empty.
    pub(crate) fn vgprs(&mut self, first: u8, count: u8) -> &mut Self {
        if count == 0 { self } else { self.operand(Operand::Vgpr(first).text(count)) }
    }

    pub(crate) fn flag(&mut self, name: impl Display, set: bool) -> &mut Self {
        if set { self.push(" ").push(name) } else { self }
    }

    /// Appends `name:value`, unless the value is zero.
    pub(crate) fn number(&mut self, name: &str, value: impl Into<i64>) -> &mut Self {
        let value = value.into();
        self.flag(format_args!("{name}:{value}"), value != 0)
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }
}
