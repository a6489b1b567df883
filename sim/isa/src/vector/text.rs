//! The assembly text of vector instructions.

use super::opcode::Form;
use super::{Alu, Encoding, Input, Part, Rest};
use crate::bits::Bits;
use crate::operand::Operand;
use crate::text::Line;
use crate::value::Type;

impl Alu {
    pub(super) fn write_text(&self, line: &mut Line) {
        let (opcode, signature) = (self.opcode, self.opcode.signature);
        line.push(self.name).push(self.suffix());
        if opcode.form == Form::ScalarResult {
            line.sgprs(self.scalar_destination, 1);
        } else if signature.result != Type::None {
            line.vgprs(self.destination, signature.result.dwords())
                .push(self.word_suffix(self.output.part));
        }
        if signature.has_flag && (opcode.form != Form::WritesExec || self.generation.is_cdna()) {
            line.sgprs(self.scalar_destination, line.mask_dwords);
        }
        let sources = match opcode.form {
            Form::Accumulate | Form::LaneIndex => 2,
            _ if self.is_dual() && signature.sources[2] == Type::Flag => 2,
            _ => signature.arity(),
        };
        for (index, kind) in signature.sources.into_iter().enumerate().take(sources) {
            let dwords = if kind == Type::Flag { line.mask_dwords } else { kind.dwords() };
            line.operand(self.input_text(index, dwords));
        }
        self.write_modifiers(line, sources as u32);
    }

    fn suffix(&self) -> &'static str {
        match self.encoding {
            Encoding::Short if self.dpp.is_some() => "_dpp",
            _ if self.dpp.is_some() => "_e64_dpp",
            Encoding::Short if !self.is_dual() => "_e32",
            Encoding::Long { .. } if self.has_short_form => "_e64",
            Encoding::Sdwa => "_sdwa",
            _ => "",
        }
    }

    /// Marks the high word of a register where no modifier does.
    fn word_suffix(&self, part: Part) -> &'static str {
        if matches!(self.encoding, Encoding::Short) && part != Part::WHOLE { ".h" } else { "" }
    }

    fn is_dual(&self) -> bool {
        self.name.starts_with("v_dual_")
    }

    fn is_mix(&self) -> bool {
        self.opcode.name.starts_with("v_fma_mix")
    }

    fn input_text(&self, index: usize, dwords: u8) -> String {
        let Input { operand, part, sign_extend, mut absolute, mut negate } = self.inputs[index];
        if let Encoding::Packed(selection) = self.encoding
            && self.is_mix()
        {
            [negate, absolute] = selection.negate.map(|mask| mask.bit(index as u32));
        }
        let is_constant =
            matches!(operand, Operand::Integer(_) | Operand::Float(_) | Operand::Literal(_));
        let text = format!("{}{}", operand.text(dwords), self.word_suffix(part));
        match (negate, absolute) {
            (true, true) => format!("-|{text}|"),
            (false, true) => format!("|{text}|"),
            (true, false) if is_constant => format!("neg({text})"),
            (true, false) => format!("-{text}"),
            (false, false) if sign_extend => format!("sext({text})"),
            (false, false) => text,
        }
    }

    fn write_modifiers(&self, line: &mut Line, sources: u32) {
        let byte_select = self.byte_select().filter(|_| !self.generation.is_cdna());
        line.number("byte_sel", byte_select.unwrap_or(0));
        let mut list = |name: &str, mask: u32, count: u32, usual: u32| {
            line.bits(name, mask, count, usual);
        };
        match self.encoding {
            _ if byte_select.is_some() => {}
            Encoding::Long { op_sel } if self.byte_select().is_some() => {
                list("op_sel", op_sel, 4, 0)
            }
            Encoding::Long { op_sel } if self.opcode.name.starts_with("v_permlane") => {
                list("op_sel", op_sel, 2, 0);
            }
            Encoding::Long { op_sel } => {
                let of_sources = op_sel & ((1 << sources) - 1);
                list("op_sel", of_sources | op_sel >> 3 << sources, sources + 1, 0);
            }
            Encoding::Packed(selection) => {
                list("op_sel", selection.high_words[0], sources, 0);
                list(
                    "op_sel_hi",
                    selection.high_words[1],
                    sources,
                    if self.is_mix() { 0 } else { 7 },
                );
                if !self.is_mix() {
                    list("neg_lo", selection.negate[0], sources, 0);
                    list("neg_hi", selection.negate[1], sources, 0);
                }
            }
            _ => {}
        }
        line.flag("clamp", self.output.clamp);
        line.push(["", " mul:2", " mul:4", " div:2"][self.output.scale as usize]);
        if matches!(self.encoding, Encoding::Sdwa) {
            self.write_sdwa(line, sources.min(2) as usize);
        }
        if let Some(dpp) = self.dpp {
            dpp.write(line);
        }
    }

    fn write_sdwa(&self, line: &mut Line, sources: usize) {
        let name = |part: Part| match part.width {
            8 => format!("BYTE_{}", part.offset / 8),
            16 => format!("WORD_{}", part.offset / 16),
            _ => "DWORD".into(),
        };
        if !self.opcode.is_compare() && !self.name.ends_with("p8") && !self.name.ends_with("f8") {
            let rest = match self.output.rest {
                Rest::Zero => "PAD",
                Rest::SignExtend => "SEXT",
                Rest::Preserve => "PRESERVE",
            };
            line.push(format_args!(" dst_sel:{} dst_unused:UNUSED_{rest}", name(self.output.part)));
        }
        for (index, input) in self.inputs.iter().enumerate().take(sources) {
            line.push(format_args!(" src{index}_sel:{}", name(input.part)));
        }
    }
}
