//! The vector encodings.

use super::cross_lane::Dpp;
use super::opcode::{Form, Opcode, VOP1, VOP2, VOP3P};
use super::packed::Selection;
use super::{Alu, Encoding, Input, Output, Part, Rest};
use crate::bits::Bits;
use crate::engine::Sgpr;
use crate::instruction::{DecodeError, Words};
use crate::operand::Operand;
use crate::value::Type;

// Codes of the first source that announce a second word.
const DPP8: u32 = 0xe9;
const DPP8_FETCH_INACTIVE: u32 = 0xea;
const SDWA: u32 = 0xf9;
const DPP16: u32 = 0xfa;

impl Alu {
    /// An instruction with no modifiers, whose flags go to and come from VCC.
    fn new(code: u32, destination: u8, words: &Words) -> Result<Self, DecodeError> {
        let opcode = Opcode::find(code).ok_or(words.illegal())?;
        let mut inputs = [Input::new(Operand::Integer(0)); 3];
        if opcode.form == Form::Accumulate {
            inputs[2].operand = Operand::Vgpr(destination);
        } else if opcode.signature.sources[2] == Type::Flag {
            inputs[2].operand = Operand::Sgpr(Sgpr::VCC);
        }
        let (encoding, output) = (Encoding::Short, Output::PLAIN);
        Ok(Self { opcode, encoding, inputs, output, destination, flag_destination: Sgpr::VCC })
    }

    /// VOP1, VOP2 and VOPC, also with SDWA or DPP.
    pub(crate) fn decode_short(word: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let code = match word.field(25, 6) {
            0x3e => word.field(17, 8),
            0x3f if !word.bit(16) => VOP1 + word.field(9, 8),
            0x3f => return Err(words.illegal()),
            code => VOP2 + code,
        };
        let mut this = Self::new(code, word.byte(17), words)?;
        if code < VOP1 {
            this.inputs[1].operand = Operand::Vgpr(word.byte(9));
        }
        match word.field(0, 9) {
            SDWA => this.decode_sdwa(word, words)?,
            marker @ (DPP16 | DPP8 | DPP8_FETCH_INACTIVE) => this.decode_dpp(marker, words)?,
            source => this.inputs[0].operand = Operand::decode(source, words)?,
        }
        let signature = this.opcode.signature;
        let is_wide = signature.result.is_wide() || signature.sources[0].is_wide();
        let has_literal = matches!(this.opcode.form, Form::LiteralFactor | Form::LiteralAddend);
        if !matches!(this.encoding, Encoding::Short) && (is_wide || has_literal) {
            return Err(words.illegal());
        }
        if has_literal {
            this.inputs[2].operand = Operand::Literal(words.literal()?);
        }
        if this.opcode.form == Form::LiteralFactor {
            this.inputs.swap(1, 2);
        }
        Ok(this)
    }

    fn decode_sdwa(&mut self, first: u32, words: &mut Words) -> Result<(), DecodeError> {
        let word = words.next()?;
        let illegal = words.illegal();
        let part = |select| match select {
            0..4 => Ok(Part { offset: 8 * select, width: 8 }),
            4 | 5 => Ok(Part::word(select == 5)),
            6 => Ok(Part::WHOLE),
            _ => Err(illegal),
        };
        let fields = [(word.field(0, 8), word.field(16, 8)), (first.field(9, 8), word >> 24)];
        let inputs = self.inputs.iter_mut().take(self.opcode.signature.arity());
        for (input, (number, modifiers)) in inputs.zip(fields) {
            *input = Input {
                operand: Operand::decode(number | u32::from(!modifiers.bit(7)) << 8, words)?,
                part: part(modifiers.field(0, 3))?,
                sign_extend: modifiers.bit(3),
                negate: modifiers.bit(4),
                absolute: modifiers.bit(5),
            };
        }
        if !self.opcode.is_compare() {
            let rests = [Rest::Zero, Rest::SignExtend, Rest::Preserve];
            self.output = Output {
                part: part(word.field(8, 3))?,
                rest: *rests.get(word.field(11, 2) as usize).ok_or(illegal)?,
                clamp: word.bit(13),
                scale: word.field(14, 2),
            };
        } else if word.bit(15) {
            self.flag_destination = Sgpr(word.field(8, 7) as u8);
        }
        self.encoding = Encoding::Sdwa;
        Ok(())
    }

    fn decode_dpp(&mut self, marker: u32, words: &mut Words) -> Result<(), DecodeError> {
        let word = words.next()?;
        self.inputs[0].operand = Operand::Vgpr(word.byte(0));
        self.encoding = Encoding::Dpp(if marker == DPP16 {
            for (input, low) in self.inputs.iter_mut().zip([20, 22]) {
                (input.negate, input.absolute) = (word.bit(low), word.bit(low + 1));
            }
            Dpp::rows(word).ok_or(words.illegal())?
        } else {
            Dpp::octets(word >> 8, marker == DPP8_FETCH_INACTIVE)
        });
        Ok(())
    }

    /// What VOP3 and VOP3P have in common. Also returns the second word.
    fn decode_three_sources(
        code: u32,
        first: u32,
        words: &mut Words,
    ) -> Result<(Self, u32), DecodeError> {
        let second = words.next()?;
        let mut this = Self::new(code, first.byte(0), words)?;
        let fields = match this.opcode.form {
            Form::Accumulate | Form::LaneIndex => 2,
            Form::LiteralFactor | Form::LiteralAddend => return Err(words.illegal()),
            _ => this.opcode.signature.arity(),
        };
        for (input, index) in this.inputs.iter_mut().take(fields).zip(0..) {
            input.operand = Operand::decode(second.field(9 * index, 9), words)?;
        }
        this.output.clamp = first.bit(15);
        Ok((this, second))
    }

    /// VOP3.
    pub(crate) fn decode_long(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let (mut this, second) = Self::decode_three_sources(first.field(16, 10), first, words)?;
        let signature = this.opcode.signature;
        let (mut absolute, mut op_sel) = (first.field(8, 3), first.field(11, 4));
        if this.opcode.is_compare() {
            this.flag_destination = Sgpr(this.destination & 0x7f);
        } else if signature.has_flag {
            this.flag_destination = Sgpr(first.field(8, 7) as u8);
            (absolute, op_sel) = (0, 0);
        }
        for ((input, kind), index) in this.inputs.iter_mut().zip(signature.sources).zip(0..) {
            (input.absolute, input.negate) = (absolute.bit(index), second.bit(29 + index));
            if kind.is_narrow() && op_sel.bit(index) {
                input.part = Part::word(true);
            }
        }
        if signature.result.is_narrow() && op_sel.bit(3) {
            this.output.part = Part::word(true);
        }
        this.output.scale = second.field(27, 2);
        this.encoding = Encoding::Long { op_sel };
        Ok(this)
    }

    /// VOP3P.
    pub(crate) fn decode_packed(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let code = VOP3P + first.field(16, 10);
        let (mut this, second) = Self::decode_three_sources(code, first, words)?;
        this.encoding = Encoding::Packed(Selection {
            high_words: [first.field(11, 3), second.field(27, 2) | first.field(14, 1) << 2],
            negate: [second.field(29, 3), first.field(8, 3)],
        });
        Ok(this)
    }
}
