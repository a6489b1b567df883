//! Scalar instructions: arithmetic, control flow and memory access.

mod access;
mod control;
mod floats;
mod table;

use std::marker::PhantomData;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub(crate) use access::Access;

use crate::bits::Bits;
use crate::decode::{DecodeError, Family, Words, unsupported};
use crate::engine::{
    Absorbs, Action, Builder, ComputeUnit, Flow, Handlers, Host, Lowered, Op, Scalar, Sgpr, Wave,
    zero_sized,
};
use crate::operand::Operand;
use crate::text::Line;
use crate::value::{Function, Signature, Type};

/// Where a source of an opcode's function comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Input {
    /// The next source field.
    Field,
    Literal,
    Destination,
    Exec,
    SignedImmediate,
    UnsignedImmediate,
    /// A source field, at this bit, that holds a plain number.
    Number(u32),
}

#[derive(Clone, Copy)]
enum Meaning {
    Compute(Handlers),
    Control(fn(&Alu, &mut Builder) -> Lowered),
}

/// A row of the scalar tables.
struct Opcode {
    name: &'static str,
    signature: Signature,
    inputs: [Input; 2],
    meaning: Meaning,
}

impl Opcode {
    fn find(name: &str) -> Option<&'static Self> {
        static INDEX: LazyLock<FxHashMap<&str, &Opcode>> = LazyLock::new(|| {
            let tables =
                [table::SOP2, table::SOP1, table::SOPC, table::SOPK, table::SOPP, floats::OPCODES];
            tables.into_iter().flatten().map(|opcode| (opcode.name, opcode)).collect()
        });
        INDEX.get(name).copied()
    }
}

/// Applies a function to scalar sources. A flag is the condition code.
struct Compute<F, Arguments>(PhantomData<(F, Arguments)>);

impl<F: Function<Arguments>, Arguments> Action for Compute<F, Arguments> {
    const SELF_CONTAINED: bool = true;

    #[inline(always)]
    fn run<H: Host>(wave: &mut Wave, op: &Op, _: &mut ComputeUnit) -> Flow {
        let read = |index: usize| match F::SIGNATURE.sources[index] {
            Type::None => 0,
            Type::Flag => wave[Sgpr::SCC].into(),
            kind if kind.is_wide() => op.scalar_pair(wave, index),
            kind if kind.is_float() => floats::read(op.scalar(wave, index), kind, wave.mode),
            _ => op.scalar(wave, index).into(),
        };
        let (value, flag) = zero_sized::<F>().apply(read(0), read(1), read(2));
        let value = match F::SIGNATURE.result {
            kind if kind.is_float() => floats::finish(value, kind, wave.mode).into(),
            _ => value,
        };
        match F::SIGNATURE.result {
            Type::None => {}
            kind if kind.is_wide() => wave.set_pair(op.scalar_destination, value),
            _ => (wave[op.scalar_destination], wave[op.extra]) = (value as u32, value as u32),
        }
        if F::SIGNATURE.has_flag {
            wave[Sgpr::SCC] = flag.into();
        }
        Flow::Next
    }
}

/// Applies a function to a source and EXEC, and makes the result the new EXEC. The destination
/// gets the old one or the new one.
struct SetExec<F, Arguments, const KEEPS_OLD: bool>(PhantomData<(F, Arguments)>);

impl<F: Function<Arguments>, Arguments, const KEEPS_OLD: bool> Action
    for SetExec<F, Arguments, KEEPS_OLD>
{
    const SELF_CONTAINED: bool = true;

    #[inline(always)]
    fn run<H: Host>(wave: &mut Wave, op: &Op, _: &mut ComputeUnit) -> Flow {
        let wide = F::SIGNATURE.result.is_wide();
        let (source, old) = match wide {
            true => (op.scalar_pair(wave, 0), wave.pair(Sgpr::EXEC)),
            false => (op.scalar(wave, 0).into(), wave[Sgpr::EXEC].into()),
        };
        let (new, _) = zero_sized::<F>().apply(source, old, 0);
        let kept = if KEEPS_OLD { old } else { new };
        for (register, value) in [(op.scalar_destination, kept), (Sgpr::EXEC, new)] {
            if wide { wave.set_pair(register, value) } else { wave[register] = value as u32 }
        }
        wave[Sgpr::SCC] = (new != 0).into();
        Flow::Branch(op.guards & (new == 0))
    }
}

/// A decoded scalar instruction, other than one that accesses memory.
pub(crate) struct Alu {
    name: &'static str,
    opcode: &'static Opcode,
    destination: Sgpr,
    /// The sources that are encoded in fields.
    sources: [Option<Operand>; 2],
    immediate: u16,
    /// The literal of `s_fmaak_f32` and `s_fmamk_f32`.
    constant: Option<u32>,
}

impl Alu {
    pub(crate) fn decode(word: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let (encoding, code) = match word.field(23, 7) {
            0x7f => ("sopp", word.field(16, 7)),
            0x7e => ("sopc", word.field(16, 7)),
            0x7d => ("sop1", word.field(8, 8)),
            0x60.. => ("sopk", word.field(23, 5)),
            code => ("sop2", code),
        };
        let mnemonic = words.mnemonic(encoding, code)?;
        let opcode = Opcode::find(mnemonic.key()).ok_or(words.illegal())?;
        let mut sources = [None; 2];
        for (index, source) in sources.iter_mut().enumerate() {
            let kind = opcode.signature.sources[index];
            if opcode.inputs[index] == Input::Field && !matches!(kind, Type::None | Type::Flag) {
                *source = Some(Operand::decode(word.field(8 * index as u32, 8), words)?);
            } else if opcode.inputs[index] == Input::Literal {
                *source = Some(Operand::Literal(words.literal()?));
            }
        }
        let has_constant = matches!(opcode.name, "s_fmaak_f32" | "s_fmamk_f32");
        Ok(Self {
            name: mnemonic.name,
            opcode,
            destination: words.sgpr(word >> 16),
            sources,
            immediate: word as u16,
            constant: has_constant.then(|| words.literal()).transpose()?,
        })
    }

    fn lower_function(&self, handlers: Handlers, builder: &mut Builder) -> Lowered {
        let (first, second) = (self.input(0)?, self.input(1)?);
        let destination = self.destination.written();
        if let ("s_mov_b32", Scalar::Register(source)) = (self.opcode.name, first)
            && let Some(op) = builder.absorb(Absorbs::CopyOf(source))
        {
            op.extra = destination;
            return Ok(());
        }
        let op = builder.emit(handlers).set_scalar(0, first).set_scalar(1, second);
        (op.scalar_destination, op.extra) = (destination, Sgpr::SINK);
        match (self.opcode.signature.result, self.opcode.inputs[1]) {
            (kind, Input::Exec) if kind.is_wide() == builder.wave64 => {
                builder.offer(Absorbs::Guard)
            }
            (_, Input::Exec) => {}
            (Type::B32, _) => builder.offer(Absorbs::CopyOf(destination)),
            _ => {}
        }
        Ok(())
    }

    /// One of the two inputs of the opcode's function.
    fn input(&self, index: usize) -> Result<Scalar, crate::error::ErrorKind> {
        Ok(match (self.opcode.inputs[index], self.sources[index]) {
            (Input::Field | Input::Literal, Some(operand)) => {
                operand.scalar(self.opcode.signature.sources[index])?
            }
            (Input::Field | Input::Literal, None) => Scalar::Constant(0),
            (Input::Destination, _) => Scalar::Register(self.destination),
            (Input::Exec, _) => Scalar::Register(Sgpr::EXEC),
            (Input::SignedImmediate, _) => Scalar::Constant(self.immediate as i16 as u64),
            (Input::UnsignedImmediate, _) => Scalar::Constant(self.immediate.into()),
            (Input::Number(low), _) => Scalar::Constant((self.immediate >> low & 0xff).into()),
        })
    }
}

impl Family for Alu {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        let result = self.opcode.signature.result;
        if result.is_float() && builder.mode.rounding(result == Type::F32) != 0 {
            return Err(unsupported(&format!("{} with directed rounding", self.name)));
        }
        match self.opcode.meaning {
            Meaning::Control(lower) => lower(self, builder),
            Meaning::Compute(handlers) => self.lower_function(handlers, builder),
        }
    }

    fn write(&self, line: &mut Line) {
        let Opcode { name, signature, inputs, .. } = self.opcode;
        let immediate = format_args!("{:#x}", self.immediate);
        // `s_setreg` names its hardware register first, and takes no destination.
        let immediate_leads = name.starts_with("s_setreg");
        line.push(self.name);
        if immediate_leads {
            line.operand(immediate);
        }
        if signature.result != Type::None || inputs[0] == Input::Destination {
            line.sgprs(self.destination, signature.result.dwords());
        }
        for (index, source) in self.sources.iter().enumerate() {
            if let Some(source) = source {
                line.operand(source.text(signature.sources[index].dwords()));
            } else if let Input::Number(low) = inputs[index] {
                line.operand(self.immediate >> low & 0xff);
            }
            if let Some(constant) = self.constant
                && index == usize::from(*name == "s_fmaak_f32")
            {
                line.operand(format_args!("{constant:#x}"));
            }
        }
        let immediates = [Input::SignedImmediate, Input::UnsignedImmediate];
        if !immediate_leads && inputs.iter().any(|input| immediates.contains(input)) {
            line.operand(immediate);
        }
    }
}
