//! The vector encodings.

use super::dpp::Dpp;
use super::opcode::{Form, Opcode};
use super::packed::Selection;
use super::{Alu, Encoding, Input, Output, Part, Rest};
use crate::bits::Bits;
use crate::decode::{DecodeError, Words};
use crate::engine::{Sgpr, Vgpr};
use crate::isa::Generation;
use crate::mnemonic::Mnemonic;
use crate::operand::Operand;
use crate::value::Type;

// Codes of the first source that announce another word.
const DPP8: u32 = 0xe9;
const DPP8_FETCH_INACTIVE: u32 = 0xea;
const SDWA: u32 = 0xf9;
const DPP16: u32 = 0xfa;

impl Alu {
    /// An instruction with no modifiers, whose flags go to and come from VCC.
    fn new(mnemonic: &Mnemonic, destination: u8, words: &Words) -> Result<Self, DecodeError> {
        let opcode = Opcode::find(mnemonic.key()).ok_or(words.illegal())?;
        let in_agprs = matches!(opcode.form, Form::Agprs(_, true));
        let destination = u16::from(destination) + Vgpr::AGPRS * u16::from(in_agprs);
        let mut inputs = [Input::new(Operand::Integer(0)); 3];
        if opcode.form == Form::Accumulate {
            inputs[2].operand = Operand::Vgpr(destination);
        } else if opcode.signature.sources[2] == Type::Flag {
            inputs[2].operand = Operand::Sgpr(Sgpr::VCC);
        }
        Ok(Self {
            name: mnemonic.name,
            generation: words.generation(),
            opcode,
            encoding: Encoding::Short,
            has_short_form: true,
            dpp: None,
            inputs,
            output: Output::PLAIN,
            destination,
            scalar_destination: match opcode.form {
                Form::ScalarResult => words.sgpr(destination.into()),
                _ => Sgpr::VCC,
            },
        })
    }

    /// VOP1, VOP2 and VOPC, also with SDWA or DPP.
    pub(crate) fn decode_short(word: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let mnemonic = match word.field(25, 6) {
            0x3e => words.mnemonic("vopc", word.field(17, 8)),
            0x3f => words.mnemonic("vop1", word.field(9, 8)),
            code => words.mnemonic("vop2", code),
        }?;
        let mut this = Self::new(mnemonic, word.byte(17), words)?;
        let signature = this.opcode.signature;
        if signature.arity() > 1 {
            this.inputs[1].operand = Operand::Vgpr(word.byte(9).into());
        }
        let has_true16 = this.generation >= Generation::Rdna3;
        match word.field(0, 9) {
            SDWA if !has_true16 => this.decode_sdwa(word, words)?,
            marker @ (DPP16 | DPP8 | DPP8_FETCH_INACTIVE) => this.decode_dpp(marker, words)?,
            source => this.decode_source(0, source, words)?,
        }
        let is_modified = this.dpp.is_some() || matches!(this.encoding, Encoding::Sdwa);
        let is_wide = signature.result.is_wide() || signature.sources[0].is_wide();
        let has_literal = matches!(this.opcode.form, Form::LiteralFactor | Form::LiteralAddend);
        if is_modified && (has_literal || is_wide && !this.generation.is_cdna()) {
            return Err(words.illegal());
        }
        this.decode_literal(words)?;
        if has_true16 {
            this.select_words();
        }
        Ok(this)
    }

    /// One of the two instructions of a VOPD, from its opcode and its three register fields.
    pub(super) fn decode_dual(
        code: u32,
        [destination, first, second]: [u32; 3],
        words: &mut Words,
    ) -> Result<Self, DecodeError> {
        let mut this = Self::new(words.mnemonic("vopd", code)?, destination as u8, words)?;
        this.decode_source(0, first, words)?;
        if this.opcode.signature.arity() > 1 {
            this.inputs[1].operand = Operand::Vgpr(second as u16);
        }
        this.decode_literal(words)?;
        Ok(this)
    }

    fn decode_source(
        &mut self,
        index: usize,
        code: u32,
        words: &mut Words,
    ) -> Result<(), DecodeError> {
        self.inputs[index].operand = match (Operand::decode(code, words)?, self.opcode.form) {
            (Operand::Vgpr(number), Form::Agprs(true, _)) => Operand::Vgpr(Vgpr::AGPRS + number),
            (operand, _) => operand,
        };
        Ok(())
    }

    /// The literal that some opcodes always have.
    fn decode_literal(&mut self, words: &mut Words) -> Result<(), DecodeError> {
        if matches!(self.opcode.form, Form::LiteralFactor | Form::LiteralAddend) {
            self.inputs[2].operand = Operand::Literal(words.literal()?);
        }
        if self.opcode.form == Form::LiteralFactor {
            self.inputs.swap(1, 2);
        }
        Ok(())
    }

    /// From RDNA 3 on, the top bit of a 16-bit operand's register selects the high word.
    fn select_words(&mut self) {
        let select = |number: &mut u16, part: &mut Part| {
            if *number >= 128 {
                (*number, *part) = (*number - 128, Part::word(true));
            }
        };
        for (input, kind) in self.inputs.iter_mut().zip(self.opcode.signature.sources) {
            if let (Operand::Vgpr(number), true) = (&mut input.operand, kind.is_narrow()) {
                select(number, &mut input.part);
            }
        }
        if self.opcode.signature.result.is_narrow() {
            select(&mut self.destination, &mut self.output.part);
        }
    }

    fn decode_sdwa(&mut self, first: u32, words: &mut Words) -> Result<(), DecodeError> {
        let word = words.next()?;
        let illegal = words.illegal();
        let part = |select| match select {
            0..4 => Ok(Part::byte(select)),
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
            self.scalar_destination = words.sgpr(word >> 8);
        }
        self.encoding = Encoding::Sdwa;
        Ok(())
    }

    fn decode_dpp(&mut self, marker: u32, words: &mut Words) -> Result<(), DecodeError> {
        let word = words.next()?;
        self.inputs[0].operand = Operand::Vgpr(word.byte(0).into());
        let dpp = if marker == DPP16 {
            // VOP3 has modifiers of its own, which replace these.
            for (input, low) in self.inputs.iter_mut().zip([20, 22]) {
                (input.negate, input.absolute) = (word.bit(low), word.bit(low + 1));
            }
            Dpp::rows(word, self.generation)
        } else {
            (!self.generation.is_cdna())
                .then(|| Dpp::octets(word >> 8, marker == DPP8_FETCH_INACTIVE))
        };
        self.dpp = Some(dpp.ok_or(words.illegal())?);
        Ok(())
    }

    /// What VOP3 and VOP3P have in common. Also returns the second word.
    fn decode_three_sources(
        mnemonic: &Mnemonic,
        first: u32,
        words: &mut Words,
    ) -> Result<(Self, u32), DecodeError> {
        let second = words.next()?;
        let mut this = Self::new(mnemonic, first.byte(0), words)?;
        let fields = match this.opcode.form {
            Form::Accumulate | Form::LaneIndex => 2,
            Form::LiteralFactor | Form::LiteralAddend => return Err(words.illegal()),
            _ => this.opcode.signature.arity(),
        };
        for index in 0..fields {
            match second.field(9 * index as u32, 9) {
                marker @ (DPP16 | DPP8 | DPP8_FETCH_INACTIVE)
                    if index == 0 && this.generation >= Generation::Rdna3 =>
                {
                    this.decode_dpp(marker, words)?;
                }
                code => this.decode_source(index, code, words)?,
            }
        }
        this.output.clamp = first.bit(15);
        Ok((this, second))
    }

    /// VOP3.
    pub(crate) fn decode_long(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let code = first.field(16, 10);
        let (mut this, second) =
            Self::decode_three_sources(words.mnemonic("vop3", code)?, first, words)?;
        this.has_short_form = match this.generation.is_cdna() {
            true => code < 0x1c0,
            false => matches!(code, 0..0x140 | 0x180..0x200),
        };
        let signature = this.opcode.signature;
        let (mut absolute, mut op_sel) = (first.field(8, 3), first.field(11, 4));
        if this.opcode.is_compare() {
            this.scalar_destination = words.sgpr(first);
        } else if signature.has_flag {
            this.scalar_destination = words.sgpr(first >> 8);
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
            if this.opcode.form == Form::Accumulate {
                this.inputs[2].part = Part::word(true);
            }
        }
        this.output.scale = second.field(27, 2);
        this.encoding = Encoding::Long { op_sel };
        Ok(this)
    }

    /// VOP3P.
    pub(crate) fn decode_packed(
        mnemonic: &Mnemonic,
        first: u32,
        words: &mut Words,
    ) -> Result<Self, DecodeError> {
        let (mut this, second) = Self::decode_three_sources(mnemonic, first, words)?;
        this.encoding = Encoding::Packed(Selection {
            high_words: [first.field(11, 3), second.field(27, 2) | first.field(14, 1) << 2],
            negate: [second.field(29, 3), first.field(8, 3)],
        });
        Ok(this)
    }
}
