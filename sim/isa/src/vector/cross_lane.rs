//! Instructions that move data between lanes, or between registers chosen at run time.

use super::lower::{extract, insert};
use super::opcode::{Form, Opcode, special};
use super::{Alu, Encoding, Part, Rest};
use crate::bits::Bits;
use crate::decode::unsupported;
use crate::engine::{Builder, Flow, Handlers, LANES, Lanes, Lowered, Op, Scalar, Sgpr, Vgpr, Wave};
use crate::error::ErrorKind;
use crate::math::split_m0;
use crate::operand::Operand;
use crate::value::Type::{self, B16, B32, None as Nothing};

const ONE: [Type; 3] = [B32, Nothing, Nothing];
const TWO: [Type; 3] = [B32, B32, Nothing];

pub(super) static OPCODES: &[Opcode] = &[
    special("v_readfirstlane_b32", ONE, B32, read_first_lane).form(Form::ScalarResult),
    special("v_readlane_b32", TWO, B32, read_lane).form(Form::ScalarResult),
    special("v_writelane_b32", TWO, B32, write_lane),
    special("v_permlane16_b32", [B32; 3], B32, permute_rows::<0>),
    special("v_permlanex16_b32", [B32; 3], B32, permute_rows::<16>),
    special("v_movreld_b32", ONE, B32, |i, b| i.relative(b, |m0| (0, m0), false)),
    special("v_movrels_b32", ONE, B32, |i, b| i.relative(b, |m0| (m0, 0), false)),
    special("v_movrelsd_b32", ONE, B32, |i, b| i.relative(b, |m0| (m0, m0), false)),
    special("v_movrelsd_2_b32", ONE, B32, |i, b| i.relative(b, split_m0, false)),
    special("v_swap_b32", ONE, B32, |i, b| i.relative(b, |_| (0, 0), true)),
    special("v_swaprel_b32", ONE, B32, |i, b| i.relative(b, split_m0, true)),
    special("v_permlane16_var_b32", TWO, B32, permute_rows::<0>),
    special("v_permlanex16_var_b32", TWO, B32, permute_rows::<16>),
    special("v_permlane64_b32", ONE, B32, swap_halves),
    special("v_swap_b16", [B16, Nothing, Nothing], B16, swap_words),
];

impl Alu {
    fn scalar_input(&self, index: usize) -> Result<Scalar, ErrorKind> {
        self.inputs[index].operand.scalar(B32)
    }

    /// The number of the first source, which must be a vector register.
    fn vector_input(&self) -> Result<u16, ErrorKind> {
        match self.inputs[0].operand {
            Operand::Vgpr(number) => Ok(number),
            other => Err(unsupported(&format!("{} of {}", self.name, other.text(1)))),
        }
    }

    /// Adds an op that reads one lane of the first source into a scalar register.
    fn emit_read<'a>(
        &self,
        builder: &'a mut Builder,
        handlers: Handlers,
    ) -> Result<&'a mut Op, ErrorKind> {
        let (number, last_lane) = (self.vector_input()?, builder.last_lane());
        let op = builder.emit(handlers);
        for half in 0..2 {
            op.sources[half] = Vgpr::named(number, half).into();
        }
        op.scalar_destination = self.scalar_destination.written();
        op.immediate = last_lane;
        Ok(op)
    }

    /// An instruction between CDNA's `s_set_gpr_idx_on` and `s_set_gpr_idx_off`.
    pub(super) fn lower_indexed(&self, builder: &mut Builder) -> Lowered {
        if self.opcode.name != "v_mov_b32" {
            return Err(unsupported(&format!("{} with indexed registers", self.name)));
        }
        let operands = builder.mode.indexed_operands();
        let [from, to] = [0, 3].map(|bit| 0xff * operands.field(bit, 1));
        self.relative(builder, move |m0| (m0 & from, m0 & to), false)
    }

    /// Moves or swaps registers whose numbers are offset by what `offsets` makes of M0.
    fn relative(
        &self,
        builder: &mut Builder,
        offsets: impl Fn(u32) -> (u32, u32) + Copy + Send + 'static,
        swap: bool,
    ) -> Lowered {
        if self.dpp.is_some() || matches!(self.encoding, Encoding::Sdwa) {
            return Err(unsupported(&format!("{} with SDWA or DPP", self.name)));
        }
        let [fetched, ..] = self.fetch(builder, ONE)?;
        let (source, destination) = (self.vector_input().ok(), self.destination);
        builder.for_each_half(|builder| {
            let unindexed = fetched.source(builder);
            let op = builder.call(move |wave, op, _| {
                let (from, to) = offsets(wave[Sgpr::M0]);
                let indexed = |base: u16, by: u32| {
                    base.checked_add(by.try_into().ok()?).filter(|&number| number < Vgpr::AGPRS)
                };
                let register = |number| Vgpr::named(number, op.half.into());
                // Out of range, a read gives v0 and a write is dropped.
                let from = source.map(|base| register(indexed(base, from).unwrap_or(0)));
                let Some(to) = indexed(destination, to).map(register) else { return Ok(()) };
                let (exec, old) = (wave[op.exec], wave[to]);
                let value = from.map_or(*op.vector(wave, 0), |from| wave[from]);
                wave[to].merge(&value, exec);
                if let Some(from) = from.filter(|_| swap) {
                    wave[from].merge(&old, exec);
                }
                Ok(())
            });
            op.sources[0] = unindexed;
            Ok(())
        })
    }
}

/// Reads a lane of the whole wave. The op's immediate is the last lane.
#[inline(always)]
fn finish_read(wave: &mut Wave, op: &Op, lane: u32) -> Flow {
    let lane = (lane & op.immediate) as usize;
    wave[op.scalar_destination] = op.vector(wave, lane / LANES % 2)[lane % LANES];
    Flow::Next
}

fn read_first_lane(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let handlers = Handlers::of(|wave, op, _| {
        let exec = wave.pair(Sgpr::EXEC) & u64::MAX >> (63 - op.immediate);
        finish_read(wave, op, exec.trailing_zeros())
    });
    instruction.emit_read(builder, handlers).map(drop)
}

fn read_lane(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let handlers = Handlers::of(|wave, op, _| finish_read(wave, op, op.scalar(wave, 0)));
    instruction.emit_read(builder, handlers)?.set_scalar(0, instruction.scalar_input(1)?);
    Ok(())
}

fn write_lane(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let (value, lane) = (instruction.scalar_input(0)?, instruction.scalar_input(1)?);
    builder.for_each_half(|builder| {
        let (destination, last_lane) = (builder.vgpr(instruction.destination), builder.last_lane());
        let op = builder.emit(Handlers::of(|wave, op, _| {
            let lane = (op.scalar(wave, 1) & op.immediate) as usize;
            if lane / LANES == op.half.into() {
                wave[op.destination][lane % LANES] = op.scalar(wave, 0);
            }
            Flow::Next
        }));
        op.set_scalar(0, value).set_scalar(1, lane);
        (op.destination, op.immediate) = (destination, last_lane);
        Ok(())
    })
}

/// Each lane reads any lane of its own row of 16, or with `ACROSS` = 16, of the other row. The
/// selectors are in two scalars, or in a vector register.
fn permute_rows<const ACROSS: usize>(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let op_sel = if let Encoding::Long { op_sel } = instruction.encoding { op_sel } else { 0 };
    let (fetch_inactive, zero_fill) = (op_sel.bit(0), op_sel.bit(1));
    let (per_lane, scalars) =
        match (instruction.inputs[1].operand, instruction.opcode.signature.arity()) {
            (Operand::Vgpr(number), 2) => (Some(number), [Scalar::Constant(0); 2]),
            _ => (None, [instruction.scalar_input(1)?, instruction.scalar_input(2)?]),
        };
    let source = instruction.vector_input()?;
    builder.for_each_half(|builder| {
        let (from, to) = (builder.vgpr(source), builder.vgpr(instruction.destination));
        let per_lane = per_lane.map(|number| builder.vgpr(number));
        builder.call(move |wave, op, _| {
            let (exec, scalars) = (wave[op.exec], scalars.map(|scalar| scalar.read(wave)));
            let readable = if fetch_inactive { !0 } else { exec };
            let (mut values, mut found) = (Lanes::ZERO, 0);
            for lane in 0..LANES {
                let shared = scalars[lane / 8 % 2] >> (4 * (lane % 8));
                let selector = per_lane.map_or(shared, |register| wave[register][lane]);
                let source = (lane & 16 ^ ACROSS) | selector as usize & 0xf;
                if readable.bit(source as u32) {
                    values[lane] = wave[from][source];
                    found |= 1 << lane;
                }
            }
            wave[to].merge(&values, if zero_fill { exec } else { exec & found });
            Ok(())
        });
        Ok(())
    })
}

/// Each half of a wave64 reads the other. A wave32 does nothing.
fn swap_halves(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let (source, to) = (instruction.vector_input()?, instruction.destination);
    if builder.wave64 {
        builder.call(move |wave, _, _| {
            let halves = [1, 0].map(|half| wave[Vgpr::named(source, half)]);
            for (half, values) in halves.iter().enumerate() {
                let exec = wave[Sgpr::EXEC.offset(half)];
                wave[Vgpr::named(to, half)].merge(values, exec);
            }
            Ok(())
        });
    }
    Ok(())
}

fn swap_words(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let numbers = [instruction.vector_input()?, instruction.destination];
    let parts = [instruction.inputs[0].part, instruction.output.part]
        .map(|part| Part::word(part == Part::word(true)));
    builder.for_each_half(|builder| {
        let registers = numbers.map(|number| builder.vgpr(number));
        let words =
            [0, 1].map(|index| extract(builder, registers[index].into(), parts[index], false));
        for index in 0..2 {
            insert(builder, registers[index], words[1 - index], parts[index], Rest::Preserve);
        }
        Ok(())
    })
}
