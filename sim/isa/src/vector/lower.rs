//! Lowering of lane-wise instructions: each modifier becomes an op before or after the opcode's.

use super::integers::{bit_field_insert, extract_signed, extract_unsigned};
use super::opcode::{Form, Opcode, vectorised};
use super::{Alu, Input, Output, Part, Rest};
use crate::decode::unsupported;
use crate::engine::{
    Absorbs, Action, Builder, ComputeUnit, Flow, Handlers, Host, Lanes, Lowered, Op, Scalar, Sgpr,
    Source, Vgpr, Wave,
};
use crate::error::ErrorKind;
use crate::math::{Float, flush};
use crate::operand::Operand;
use crate::value::{Half, Type};

/// For an opcode that neither reads nor writes flags.
pub(super) const NO_FLAGS: (Sgpr, Sgpr) = (Sgpr::ZERO, Sgpr::SINK);

/// A source once scalar registers have been copied to all lanes.
#[derive(Clone, Copy)]
pub(super) enum Fetched {
    /// The same for both halves of the wave.
    Shared(Source),
    Vgpr(u16),
    /// Moved between lanes by DPP, into a temporary for each half.
    Moved([Source; 2]),
}

impl Fetched {
    /// Scalar registers are read here, before either half of the wave can overwrite them.
    pub(super) fn new(builder: &mut Builder, from: Operand, kind: Type) -> Result<Self, ErrorKind> {
        if let Operand::Vgpr(number) = from {
            return Ok(Self::Vgpr(number));
        }
        Ok(Self::Shared(match from.scalar(kind)? {
            _ if matches!(kind, Type::None | Type::Flag) => Source::UNUSED,
            Scalar::Constant(value) => builder.constant(value),
            register => {
                let temporary = builder.temporary();
                let handlers = match kind.is_wide() {
                    true => Handlers::vectorised::<Broadcast<true>>(),
                    false => Handlers::vectorised::<Broadcast<false>>(),
                };
                builder.emit(handlers).set_scalar(0, register).destination = temporary;
                temporary.into()
            }
        }))
    }

    pub(super) fn source(self, builder: &Builder) -> Source {
        match self {
            Self::Shared(source) => source,
            Self::Vgpr(number) => builder.vgpr(number).into(),
            Self::Moved(halves) => halves[builder.half],
        }
    }
}

struct Broadcast<const WIDE: bool>;

impl<const WIDE: bool> Action for Broadcast<WIDE> {
    const SELF_CONTAINED: bool = true;

    #[inline(always)]
    fn run<H: Host>(wave: &mut Wave, op: &Op, _: &mut ComputeUnit) -> Flow {
        if WIDE {
            wave.run_mut(op.destination)[1] = Lanes::splat((op.scalar_pair(wave, 0) >> 32) as u32);
        }
        wave[op.destination] = Lanes::splat(op.scalar(wave, 0));
        Flow::Next
    }
}

/// Adds a lane-wise op that writes `to`.
pub(super) fn apply<const N: usize>(
    builder: &mut Builder,
    handlers: Handlers,
    to: Vgpr,
    sources: [Source; N],
) {
    let op = builder.emit(handlers);
    op.sources[..N].copy_from_slice(&sources);
    op.destination = to;
}

/// Adds a lane-wise op that writes a new temporary.
pub(super) fn compute<const N: usize>(
    builder: &mut Builder,
    handlers: Handlers,
    sources: [Source; N],
) -> Source {
    let temporary = builder.temporary();
    apply(builder, handlers, temporary, sources);
    temporary.into()
}

pub(super) const fn identity(value: u32) -> u32 {
    value
}

/// Copies a dword to a register.
pub(crate) fn assign(builder: &mut Builder, to: Vgpr, from: Source) {
    apply(builder, vectorised(identity), to, [from]);
}

/// Copies a dword to a new temporary.
pub(crate) fn copy(builder: &mut Builder, from: Source) -> Source {
    compute(builder, vectorised(identity), [from])
}

/// Moves a part of a dword to the bottom of a new temporary.
pub(crate) fn extract(builder: &mut Builder, from: Source, part: Part, signed: bool) -> Source {
    let [offset, width] = [part.offset, part.width].map(|value| builder.constant(value.into()));
    let handlers = if signed { vectorised(extract_signed) } else { vectorised(extract_unsigned) };
    compute(builder, handlers, [from, offset, width])
}

/// Writes the bottom of `value` to a part of a register.
pub(crate) fn insert(builder: &mut Builder, to: Vgpr, value: Source, part: Part, rest: Rest) {
    const SHIFT: Handlers = vectorised(|value: u32, by: u32| value.wrapping_shl(by));
    let offset = builder.constant(part.offset.into());
    if rest == Rest::Preserve {
        let mask = builder.constant((u32::MAX >> (32 - part.width) << part.offset).into());
        let moved = if part.offset == 0 { value } else { compute(builder, SHIFT, [value, offset]) };
        apply(builder, vectorised(bit_field_insert), to, [mask, moved, to.into()]);
    } else if rest == Rest::Zero {
        let mask = builder.constant((u32::MAX >> (32 - part.width)).into());
        let place = vectorised(|value: u32, mask: u32, by: u32| (value & mask).wrapping_shl(by));
        apply(builder, place, to, [value, mask, offset]);
    } else {
        let value = extract(builder, value, Part { offset: 0, ..part }, true);
        apply(builder, SHIFT, to, [value, offset]);
    }
}

/// Applies a source's modifiers.
pub(super) fn modify(
    builder: &mut Builder,
    mut value: Source,
    input: &Input,
    kind: Type,
) -> Source {
    let already_in_place = kind.is_narrow() && input.part == Part::word(false);
    if input.part != Part::WHOLE && !already_in_place {
        value = extract(builder, value, input.part, input.sign_extend);
    }
    if input.absolute || input.negate {
        let [clear, flip] = [input.absolute, input.negate]
            .map(|set| builder.constant(if set { kind.sign_bit() } else { 0 }));
        let handlers = match kind.is_wide() {
            true => vectorised(|value: u64, clear: u64, flip: u64| value & !clear ^ flip),
            false => vectorised(|value: u32, clear: u32, flip: u32| value & !clear ^ flip),
        };
        value = compute(builder, handlers, [value, clear, flip]);
    }
    value
}

/// The ops that finish or prepare a float of one type.
struct FloatOps {
    flush: Handlers,
    /// Multiplies by an f32.
    scale: Handlers,
    /// Clamps to [0, 1]. A NaN becomes 0 if the second source is not zero.
    clamp: Handlers,
}

#[inline(always)]
fn clamp<F: Float>(value: F, nan_to_zero: u32) -> F {
    let one = F::power_of_two(0);
    let is_zero = (value <= F::ZERO) | (value.unordered() & (nan_to_zero != 0));
    if is_zero {
        F::ZERO
    } else if value > one {
        one
    } else {
        value
    }
}

impl FloatOps {
    fn of(kind: Type) -> Option<Self> {
        Some(match kind {
            Type::F16 => Self {
                flush: vectorised(|a: u16| if a & 0x7c00 == 0 { a & 0x8000 } else { a }),
                scale: vectorised(|a: Half, by: f32| Half(a.0 * by)),
                clamp: vectorised(|a: Half, nan_to_zero: u32| Half(clamp(a.0, nan_to_zero))),
            },
            Type::F32 => Self {
                flush: vectorised(flush::<f32>),
                scale: vectorised(|a: f32, by: f32| a * by),
                clamp: vectorised(clamp::<f32>),
            },
            Type::F64 => Self {
                flush: vectorised(flush::<f64>),
                scale: vectorised(|a: f64, by: f32| a * f64::from(by)),
                clamp: vectorised(clamp::<f64>),
            },
            _ => return None,
        })
    }
}

impl Opcode {
    /// Adds the opcode's own op, with what the float mode and `output` ask for around it. `flags`
    /// are the registers that its flags come from and go to.
    pub(super) fn emit(
        &self,
        builder: &mut Builder,
        to: Vgpr,
        mut sources: [Source; 3],
        output: Output,
        flags: (Sgpr, Sgpr),
    ) -> Lowered {
        let (mode, result) = (builder.mode, self.signature.result);
        for (source, kind) in sources.iter_mut().zip(self.signature.sources) {
            if let Some(ops) = FloatOps::of(kind)
                && self.flushes
                && mode.flushes_inputs(kind == Type::F32)
            {
                *source = compute(builder, ops.flush, [*source]);
            }
        }

        let in_part =
            output.part != Part::WHOLE || result.is_narrow() && output.rest != Rest::Preserve;
        let value = if in_part { builder.temporary() } else { to };
        let single = result == Type::F32;
        let op = match self.exact {
            Some(exact) if mode.rounding(single) != 0 => exact.emit(builder, self)?,
            _ => {
                let saturates = output.clamp && !result.is_float() && !self.is_compare();
                let handlers = if saturates { self.saturating } else { self.handlers };
                builder.emit(handlers.ok_or_else(|| unsupported(&format!("{} clamp", self.name)))?)
            }
        };
        (op.sources, op.destination) = (sources, value);
        (op.extra, op.scalar_destination) = flags;

        if let Some(ops) = FloatOps::of(result) {
            let flushes = mode.flushes_outputs(single);
            // The hardware ignores the output scale in IEEE mode and when denormals are kept.
            if output.scale != 0 && flushes && !mode.ieee() {
                let factor = [1.0f32, 2.0, 4.0, 0.5][output.scale as usize];
                let factor = builder.constant(factor.to_bits().into());
                apply(builder, ops.scale, value, [value.into(), factor]);
            }
            if flushes {
                apply(builder, ops.flush, value, [value.into()]);
            }
            if output.clamp {
                let nan_to_zero = builder.constant(mode.clamps_nan_to_zero().into());
                apply(builder, ops.clamp, value, [value.into(), nan_to_zero]);
            }
        }
        if in_part {
            let part = if output.part == Part::WHOLE { Part::word(false) } else { output.part };
            insert(builder, to, value.into(), part, output.rest);
        }
        Ok(())
    }
}

impl Alu {
    /// Fetches the three sources as the given types, and applies DPP.
    pub(super) fn fetch(
        &self,
        builder: &mut Builder,
        types: [Type; 3],
    ) -> Result<[Fetched; 3], ErrorKind> {
        let mut fetch =
            |index: usize| Fetched::new(builder, self.inputs[index].operand, types[index]);
        let mut fetched = [fetch(0)?, fetch(1)?, fetch(2)?];
        if let (Some(dpp), Fetched::Vgpr(number)) = (self.dpp, fetched[0]) {
            fetched[0] = Fetched::Moved(dpp.emit(builder, number, types[0].is_wide()));
        }
        Ok(fetched)
    }

    /// The sources for the current half of the wave. After DPP, this also limits the following ops
    /// to the lanes that are to be written.
    pub(super) fn sources(&self, builder: &mut Builder, fetched: [Fetched; 3]) -> [Source; 3] {
        if self.dpp.is_some() {
            builder.exec = Sgpr::WRITTEN_LANES.offset(builder.half);
        }
        fetched.map(|fetched| fetched.source(builder))
    }

    /// The sources for the current half of the wave, with all their modifiers.
    pub(super) fn modified(&self, builder: &mut Builder, fetched: [Fetched; 3]) -> [Source; 3] {
        let mut sources = self.sources(builder, fetched);
        for (index, kind) in self.opcode.signature.sources.into_iter().enumerate() {
            sources[index] = modify(builder, sources[index], &self.inputs[index], kind);
        }
        sources
    }

    /// The register that holds the third source's flags for the current half of the wave.
    fn flag_source(&self, builder: &mut Builder) -> Result<Sgpr, ErrorKind> {
        if self.opcode.signature.sources[2] != Type::Flag {
            return Ok(Sgpr::ZERO);
        }
        match self.inputs[2].operand {
            Operand::Sgpr(register) => Ok(register.read().offset(builder.half)),
            Operand::Integer(0) => Ok(Sgpr::ZERO),
            Operand::Integer(-1) => Ok(builder.exec),
            other => Err(unsupported(&format!("{} with mask {}", self.name, other.text(1)))),
        }
    }

    /// On CDNA, the 16-bit opcodes that GCN 3 had clear the high word, unless they accumulate.
    fn clears_high_word(&self) -> bool {
        let is_old = self.has_short_form || self.name.contains("_legacy_");
        self.generation.is_cdna() && is_old && self.opcode.form == Form::Plain
    }

    pub(super) fn lower_lanewise(&self, builder: &mut Builder) -> Lowered {
        self.lower_into(builder, |builder| builder.vgpr(self.destination))
    }

    /// Lowers the instruction as if it had another opcode.
    pub(super) fn lower_as(&self, opcode: &'static Opcode, builder: &mut Builder) -> Lowered {
        Self { opcode, ..*self }.lower_lanewise(builder)
    }

    /// Lowers a lane-wise instruction, with its result in the register that `to` gives for a half.
    pub(super) fn lower_into(
        &self,
        builder: &mut Builder,
        to: impl Fn(&Builder) -> Vgpr,
    ) -> Lowered {
        let fetched = self.fetch(builder, self.opcode.signature.sources)?;
        let writes_exec = self.opcode.form == Form::WritesExec;
        let flags = match writes_exec {
            true => Sgpr::EXEC,
            false => self.scalar_destination.written(),
        };
        let mut output = self.output;
        if output.part == Part::WHOLE && self.clears_high_word() {
            output.rest = Rest::Zero;
        }
        builder.for_each_half(|builder| {
            let mut sources = self.modified(builder, fetched);
            if self.opcode.form == Form::LaneIndex {
                sources[2] = Vgpr::lane_index(builder.half).into();
            }
            let flags = (self.flag_source(builder)?, flags.offset(builder.half));
            self.opcode.emit(builder, to(builder), sources, output, flags)
        })?;
        if writes_exec && self.generation.is_cdna() {
            let copy = Handlers::of(|wave, op, _| {
                wave.set_pair(op.scalar_destination, wave.pair(Sgpr::EXEC));
                Flow::Next
            });
            builder.emit(copy).scalar_destination = self.scalar_destination.written();
        } else if writes_exec && !builder.wave64 {
            builder.offer(Absorbs::Guard);
        }
        Ok(())
    }

    /// RDNA 4's transcendental functions of scalars, which the vector unit computes in one lane.
    pub(super) fn lower_pseudo_scalar(&self, builder: &mut Builder) -> Lowered {
        let element = Self { opcode: self.opcode.element(), ..*self };
        let (fetched, result) =
            (element.fetch(builder, element.opcode.signature.sources)?, builder.temporary());
        builder.call(move |wave, _, _| {
            (wave[Sgpr::WRITTEN_LANES], wave[result][0]) = (1, 0);
            Ok(())
        });
        builder.exec = Sgpr::WRITTEN_LANES;
        let sources = element.modified(builder, fetched);
        element.opcode.emit(builder, result, sources, self.output, NO_FLAGS)?;
        let to = self.scalar_destination.written();
        builder.call(move |wave, _, _| {
            wave[to] = wave[result][0];
            Ok(())
        });
        Ok(())
    }
}
