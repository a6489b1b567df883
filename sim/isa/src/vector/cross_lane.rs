//! Instructions that move data between lanes, or between registers chosen at run time.

use super::opcode::{Form, Opcode, special};
use super::{Alu, Encoding};
use crate::ErrorKind;
use crate::bits::Bits;
use crate::engine::{
    Builder, Flow, Handlers, LANES, Lanes, Lowered, Op, Scalar, Sgpr, Source, Vgpr, Wave,
};
use crate::instruction::unsupported;
use crate::math::split_m0;
use crate::operand::Operand;
use crate::text::Line;
use crate::value::Type::{self, B32, None as Nothing};

const ONE: [Type; 3] = [B32, Nothing, Nothing];
const TWO: [Type; 3] = [B32, B32, Nothing];

pub(super) static OPCODES: &[Opcode] = &[
    special(0x182, "v_readfirstlane_b32", ONE, B32, read_first_lane).form(Form::ScalarResult),
    special(0x360, "v_readlane_b32", TWO, B32, read_lane).form(Form::ScalarResult),
    special(0x361, "v_writelane_b32", TWO, B32, write_lane),
    special(0x377, "v_permlane16_b32", [B32; 3], B32, permute_rows::<0>),
    special(0x378, "v_permlanex16_b32", [B32; 3], B32, permute_rows::<16>),
    special(0x1c2, "v_movreld_b32", ONE, B32, |i, b| i.relative(b, |m0| (0, m0), false)),
    special(0x1c3, "v_movrels_b32", ONE, B32, |i, b| i.relative(b, |m0| (m0, 0), false)),
    special(0x1c4, "v_movrelsd_b32", ONE, B32, |i, b| i.relative(b, |m0| (m0, m0), false)),
    special(0x1c8, "v_movrelsd_2_b32", ONE, B32, |i, b| i.relative(b, split_m0, false)),
    special(0x1e5, "v_swap_b32", ONE, B32, |i, b| i.relative(b, |_| (0, 0), true)),
    special(0x1e8, "v_swaprel_b32", ONE, B32, |i, b| i.relative(b, split_m0, true)),
];

/// A DPP modifier: which lane each lane takes its first source from.
#[derive(Debug, Clone, Copy)]
pub(super) struct Dpp {
    pattern: Pattern,
    /// Whether lanes that are not active can be read.
    fetch_inactive: bool,
    /// Whether a lane with nothing to read takes zero. If not, it is not written.
    zero_fill: bool,
    row_mask: u32,
    bank_mask: u32,
}

#[derive(Debug, Clone, Copy)]
enum Pattern {
    /// Two bits for each lane of a quad.
    Quads(u32),
    /// Three bits for each lane of a group of eight.
    Octets(u32),
    ShiftLeft(u32),
    ShiftRight(u32),
    RotateRight(u32),
    Mirror,
    HalfMirror,
    Share(u32),
    Xor(u32),
}

impl Dpp {
    /// Decodes the second word of DPP16.
    pub(super) fn rows(word: u32) -> Option<Self> {
        let (control, amount) = (word.field(8, 9), word.field(8, 4));
        let pattern = match control {
            0x000..=0x0ff => Pattern::Quads(control),
            0x101..=0x10f => Pattern::ShiftLeft(amount),
            0x111..=0x11f => Pattern::ShiftRight(amount),
            0x121..=0x12f => Pattern::RotateRight(amount),
            0x140 => Pattern::Mirror,
            0x141 => Pattern::HalfMirror,
            0x150..=0x15f => Pattern::Share(amount),
            0x160..=0x16f => Pattern::Xor(amount),
            _ => return None,
        };
        Some(Self {
            pattern,
            fetch_inactive: word.bit(18),
            zero_fill: word.bit(19),
            row_mask: word.field(28, 4),
            bank_mask: word.field(24, 4),
        })
    }

    pub(super) fn octets(selectors: u32, fetch_inactive: bool) -> Self {
        let pattern = Pattern::Octets(selectors);
        Self { pattern, fetch_inactive, zero_fill: true, row_mask: 0xf, bank_mask: 0xf }
    }

    /// The lane that `lane` reads, or `None` if that lies outside its row of 16.
    fn source_lane(self, lane: u32) -> Option<u8> {
        let column = lane % 16;
        let source = match self.pattern {
            Pattern::Quads(selectors) => column & !3 | selectors.field(2 * (column % 4), 2),
            Pattern::Octets(selectors) => column & !7 | selectors.field(3 * (column % 8), 3),
            Pattern::ShiftLeft(by) => column + by,
            Pattern::ShiftRight(by) => column.wrapping_sub(by),
            Pattern::RotateRight(by) => column.wrapping_sub(by) % 16,
            Pattern::Mirror => column ^ 15,
            Pattern::HalfMirror => column ^ 7,
            Pattern::Share(source) => source,
            Pattern::Xor(mask) => column ^ mask,
        };
        (source < 16).then_some((lane & 16 | source) as u8)
    }

    /// Adds the op that moves the source, and limits the following ops to the lanes to be written.
    pub(super) fn emit(self, builder: &mut Builder, from: Source) -> Source {
        let pattern: [_; LANES] = std::array::from_fn(|lane| self.source_lane(lane as u32));
        let first_row = 2 * builder.half as u32;
        let enabled: u32 = (0..32)
            .filter(|lane| self.row_mask.bit(first_row + lane / 16))
            .filter(|lane| self.bank_mask.bit(lane % 16 / 4))
            .map(|lane| 1 << lane)
            .sum();
        let moved = builder.temporary();
        let op = builder.call(move |wave, op, _| {
            let (values, written) =
                shuffle(wave, op, self.fetch_inactive, self.zero_fill, |lane| pattern[lane]);
            wave[moved] = values;
            wave[Sgpr::DPP_EXEC] = written & enabled;
            Ok(())
        });
        op.sources[0] = from;
        builder.exec = Sgpr::DPP_EXEC;
        moved.into()
    }

    pub(super) fn write(self, line: &mut Line) {
        let list = |selectors: u32, width: u32| {
            let fields = (0..1 << width).map(|i| selectors.field(width * i, width).to_string());
            fields.collect::<Vec<_>>().join(",")
        };
        line.push(match self.pattern {
            Pattern::Quads(selectors) => format!(" quad_perm:[{}]", list(selectors, 2)),
            Pattern::Octets(selectors) => format!(" dpp8:[{}]", list(selectors, 3)),
            Pattern::ShiftLeft(by) => format!(" row_shl:{by}"),
            Pattern::ShiftRight(by) => format!(" row_shr:{by}"),
            Pattern::RotateRight(by) => format!(" row_ror:{by}"),
            Pattern::Mirror => " row_mirror".into(),
            Pattern::HalfMirror => " row_half_mirror".into(),
            Pattern::Share(source) => format!(" row_share:{source}"),
            Pattern::Xor(mask) => format!(" row_xmask:{mask}"),
        });
        if !matches!(self.pattern, Pattern::Octets(_)) {
            line.push(format_args!(
                " row_mask:{:#x} bank_mask:{:#x}",
                self.row_mask, self.bank_mask
            ));
            line.number("bound_ctrl", self.zero_fill);
        }
        line.number("fi", self.fetch_inactive);
    }
}

/// Reads the op's first source through `source_lane`. Also returns the lanes to be written.
#[inline(always)]
fn shuffle(
    wave: &Wave,
    op: &Op,
    fetch_inactive: bool,
    zero_fill: bool,
    source_lane: impl Fn(usize) -> Option<u8>,
) -> (Lanes, u32) {
    let (exec, from) = (wave[op.exec], op.vector(wave, 0));
    let readable = if fetch_inactive { !0 } else { exec };
    let (mut values, mut found) = (Lanes::ZERO, 0);
    for lane in 0..LANES {
        if let Some(source) = source_lane(lane).filter(|&source| readable.bit(source.into())) {
            values[lane] = from[usize::from(source) % LANES];
            found |= 1 << lane;
        }
    }
    (values, if zero_fill { exec } else { exec & found })
}

impl Alu {
    fn scalar_input(&self, index: usize) -> Result<Scalar, ErrorKind> {
        self.inputs[index].operand.scalar(B32)
    }

    /// The number of the first source, which must be a vector register.
    fn vector_input(&self) -> Result<u8, ErrorKind> {
        match self.inputs[0].operand {
            Operand::Vgpr(number) => Ok(number),
            other => Err(unsupported(&format!("{} of {}", self.opcode.name, other.text(1)))),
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
        op.scalar_destination = Sgpr(self.destination & 0x7f).written();
        op.immediate = last_lane;
        Ok(op)
    }

    /// Moves or swaps registers whose numbers are offset by what `offsets` makes of M0.
    fn relative(
        &self,
        builder: &mut Builder,
        offsets: fn(u32) -> (u32, u32),
        swap: bool,
    ) -> Lowered {
        if !matches!(self.encoding, Encoding::Short | Encoding::Long { .. }) {
            return Err(unsupported(&format!("{} with SDWA or DPP", self.opcode.name)));
        }
        let [fetched, ..] = self.fetch(builder, ONE)?;
        let (source, destination) = (self.vector_input().ok(), self.destination);
        builder.for_each_half(|builder| {
            let unindexed = fetched.source(builder);
            let op = builder.call(move |wave, op, _| {
                let (from, to) = offsets(wave[Sgpr::M0]);
                let indexed = |base: u8, by: u32| base.checked_add(by.try_into().ok()?);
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

/// Each lane reads any lane of its own row of 16, or with `ACROSS` = 16, of the other row.
fn permute_rows<const ACROSS: usize>(instruction: &Alu, builder: &mut Builder) -> Lowered {
    let op_sel = if let Encoding::Long { op_sel } = instruction.encoding { op_sel } else { 0 };
    let (low, high) = (instruction.scalar_input(1)?, instruction.scalar_input(2)?);
    let source = instruction.vector_input()?;
    builder.for_each_half(|builder| {
        let (from, to) = (builder.vgpr(source), builder.vgpr(instruction.destination));
        let op = builder.call(move |wave, op, _| {
            let selectors = u64::from(op.scalar(wave, 0)) | u64::from(op.scalar(wave, 1)) << 32;
            let (values, written) = shuffle(wave, op, op_sel.bit(0), op_sel.bit(1), |lane| {
                Some((lane & 16 ^ ACROSS) as u8 | (selectors >> (4 * (lane % 16))) as u8 & 0xf)
            });
            wave[to].merge(&values, written);
            Ok(())
        });
        op.set_scalar(0, low).set_scalar(1, high).sources[0] = from.into();
        Ok(())
    })
}
