//! The rows of the vector tables, and the handler that most of them share.

use std::marker::PhantomData;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::rounding::Exact;
use super::{Alu, compares, cross_lane, floats, integers, minifloats, ordering, packed};
use crate::decode::unsupported;
use crate::engine::{
    Action, Builder, ComputeUnit, Flow, Handlers, Host, LANES, Lanes, Lowered, Op, Sgpr, Wave,
    zero_sized,
};
use crate::value::{Function, Signature, Type};

/// Operands that are not where the encoding usually has them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// The third source is the destination.
    Accumulate,
    /// The second source is a literal, and the second field is the third source.
    LiteralFactor,
    /// The third source is a literal.
    LiteralAddend,
    /// The third source is the lane's index.
    LaneIndex,
    /// The flag goes to EXEC.
    WritesExec,
    /// The destination field names a scalar register.
    ScalarResult,
    /// The source is an accumulation register if the first is true, and the result if the second is.
    Agprs(bool, bool),
}

pub(super) type Lower = fn(&Alu, &mut Builder) -> Lowered;

/// A row of the vector tables.
#[derive(Clone, Copy)]
pub(super) struct Opcode {
    pub name: &'static str,
    pub signature: Signature,
    pub form: Form,
    pub lower: Lower,
    /// The handlers of an opcode that works lane by lane.
    pub handlers: Option<Handlers>,
    /// Those for an integer result with the clamp bit.
    pub saturating: Option<Handlers>,
    /// What to compute when the rounding mode is not to nearest.
    pub exact: Option<Exact>,
    /// Whether the denormal mode applies to its operands.
    pub flushes: bool,
    /// The opcode that this one applies to each half of its operands, or to scalars.
    pub element: &'static str,
}

/// An opcode that applies a function to each lane, with the host's vector instructions.
pub(super) const fn op<F: Function<A>, A>(name: &'static str, function: F) -> Opcode {
    lanewise(name, F::SIGNATURE, vectorised(function))
}

/// The same, compiled only once: for a function that is rare or that does not vectorise.
pub(super) const fn rare<F: Function<A>, A>(name: &'static str, _: F) -> Opcode {
    lanewise(name, F::SIGNATURE, Handlers::portable::<Lanewise<F, A>>())
}

pub(super) const fn lanewise(
    name: &'static str,
    signature: Signature,
    handlers: Handlers,
) -> Opcode {
    let opcode = special(name, signature.sources, signature.result, Alu::lower_lanewise);
    Opcode { signature, handlers: Some(handlers), ..opcode }
}

/// An opcode with a lowering of its own.
pub(super) const fn special(
    name: &'static str,
    sources: [Type; 3],
    result: Type,
    lower: Lower,
) -> Opcode {
    Opcode {
        name,
        signature: Signature::new(sources, result),
        form: Form::Plain,
        lower,
        handlers: None,
        saturating: None,
        exact: None,
        flushes: true,
        element: name,
    }
}

pub(super) fn missing(instruction: &Alu, _: &mut Builder) -> Lowered {
    Err(unsupported(instruction.name))
}

/// The handlers that apply a function to each lane.
pub(super) const fn vectorised<F: Function<A>, A>(_: F) -> Handlers {
    Handlers::vectorised::<Lanewise<F, A>>()
}

impl Opcode {
    pub(super) const fn form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub(super) const fn saturating<F: Function<A>, A>(self, _: F) -> Self {
        Self { saturating: Some(Handlers::portable::<Lanewise<F, A>>()), ..self }
    }

    pub(super) const fn rounded(self, exact: Exact) -> Self {
        Self { exact: Some(exact), ..self }
    }

    pub(super) const fn keeping_denormals(self) -> Self {
        Self { flushes: false, ..self }
    }

    /// Says that the first source, which the function takes as bits, is an f16.
    pub(super) const fn reading_half_bits(mut self) -> Self {
        self.signature.sources[0] = Type::F16;
        self
    }

    pub(super) const fn lowered_by(self, lower: Lower) -> Self {
        Self { lower, ..self }
    }

    pub(super) fn find(name: &str) -> Option<&'static Self> {
        static INDEX: LazyLock<FxHashMap<&str, &Opcode>> = LazyLock::new(|| {
            let tables = [
                integers::OPCODES,
                floats::OPCODES,
                minifloats::OPCODES,
                packed::OPCODES,
                cross_lane::OPCODES,
            ];
            let compares = compares::OPCODES.iter().copied().flatten().flatten();
            let tables = tables.iter().chain(ordering::OPCODES).copied();
            tables.flatten().chain(compares).map(|opcode| (opcode.name, opcode)).collect()
        });
        INDEX.get(name).copied()
    }

    pub(super) fn element(&self) -> &'static Self {
        Self::find(self.element).expect("the table has the opcode of an element")
    }

    pub(super) fn is_compare(&self) -> bool {
        self.signature.has_flag && self.signature.result == Type::None
    }
}

/// One source of a lane-wise op.
struct Column<'a> {
    kind: Type,
    registers: &'a [Lanes; 4],
    /// Flags as masks, or f16 as f32.
    converted: Lanes,
}

impl<'a> Column<'a> {
    #[inline(always)]
    fn read<H: Host>(wave: &'a Wave, op: &'a Op, index: usize, kind: Type) -> Self {
        let registers = op.vectors(wave, index);
        let converted = match kind {
            Type::Flag => H::expand(wave[op.extra]),
            Type::F16 => H::widen(&registers[0]),
            _ => Lanes::ZERO,
        };
        Self { kind, registers, converted }
    }

    #[inline(always)]
    fn lane(&self, lane: usize) -> u64 {
        let [low, high, ..] = self.registers;
        match self.kind {
            Type::None => 0,
            Type::Flag | Type::F16 => self.converted[lane].into(),
            kind if kind.is_wide() => u64::from(low[lane]) | u64::from(high[lane]) << 32,
            _ => low[lane].into(),
        }
    }
}

/// Applies a function to every lane, and keeps the results of the active ones.
struct Lanewise<F, Arguments>(PhantomData<(F, Arguments)>);

impl<F: Function<Arguments>, Arguments> Action for Lanewise<F, Arguments> {
    const SELF_CONTAINED: bool = true;

    #[inline(always)]
    fn run<H: Host>(wave: &mut Wave, op: &Op, _: &mut ComputeUnit) -> Flow {
        let a = Column::read::<H>(wave, op, 0, F::SIGNATURE.sources[0]);
        let b = Column::read::<H>(wave, op, 1, F::SIGNATURE.sources[1]);
        let c = Column::read::<H>(wave, op, 2, F::SIGNATURE.sources[2]);
        let (mut low, mut high, mut flags) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
        for lane in 0..LANES {
            let (value, flag) = zero_sized::<F>().apply(a.lane(lane), b.lane(lane), c.lane(lane));
            low[lane] = value as u32;
            high[lane] = (value >> 32) as u32;
            flags[lane] = u32::from(flag).wrapping_neg();
        }

        let exec = wave[op.exec];
        let [first, second, ..] = wave.run_mut(op.destination);
        if const { matches!(F::SIGNATURE.result, Type::F16) } {
            low = H::narrow(&low);
        }
        if const { F::SIGNATURE.result.is_narrow() } {
            low = Lanes::from_fn(|lane| first[lane] & 0xffff_0000 | low[lane]);
        }
        if const { !matches!(F::SIGNATURE.result, Type::None) } {
            H::merge(first, &low, exec);
        }
        if const { F::SIGNATURE.result.is_wide() } {
            H::merge(second, &high, exec);
        }
        // Compilers send most carries of a 64-bit product nowhere, and finding them takes long.
        let is_unread =
            const { F::SIGNATURE.result.is_wide() } && op.scalar_destination == Sgpr::SINK;
        if const { F::SIGNATURE.has_flag } && !is_unread {
            let flags = H::compress(&flags) & exec;
            wave[op.scalar_destination] = flags;
            if const { matches!(F::SIGNATURE.result, Type::None) } {
                return Flow::Branch(op.guards & (flags == 0));
            }
        }
        Flow::Next
    }
}
