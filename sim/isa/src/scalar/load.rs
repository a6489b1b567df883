//! Scalar memory instructions.

use super::control::{real_time, shader_cycles};
use crate::bits::Bits;
use crate::engine::{Builder, Fault, Flow, Handlers, Lowered, Op, Scalar, Sgpr, Unit, Wave};
use crate::instruction::{DecodeError, Family, Words};
use crate::memory::BufferResource;
use crate::text::Line;

#[derive(Clone, Copy)]
enum Meaning {
    /// Loads this many dwords from an address.
    Load(u8, Handlers),
    /// Loads this many dwords from a buffer.
    BufferLoad(u8),
    Clock(fn(&mut Wave, &Unit) -> u64),
    /// Cache maintenance. There are no caches.
    Nothing,
}

const fn load<const DWORDS: usize>() -> Meaning {
    Meaning::Load(DWORDS as u8, Handlers::of_caller(run_load::<DWORDS>))
}

static OPCODES: &[(u8, &str, Meaning)] = &[
    (0x00, "s_load_dword", load::<1>()),
    (0x01, "s_load_dwordx2", load::<2>()),
    (0x02, "s_load_dwordx4", load::<4>()),
    (0x03, "s_load_dwordx8", load::<8>()),
    (0x04, "s_load_dwordx16", load::<16>()),
    (0x08, "s_buffer_load_dword", Meaning::BufferLoad(1)),
    (0x09, "s_buffer_load_dwordx2", Meaning::BufferLoad(2)),
    (0x0a, "s_buffer_load_dwordx4", Meaning::BufferLoad(4)),
    (0x0b, "s_buffer_load_dwordx8", Meaning::BufferLoad(8)),
    (0x0c, "s_buffer_load_dwordx16", Meaning::BufferLoad(16)),
    (0x1f, "s_gl1_inv", Meaning::Nothing),
    (0x20, "s_dcache_inv", Meaning::Nothing),
    (0x24, "s_memtime", Meaning::Clock(shader_cycles)),
    (0x25, "s_memrealtime", Meaning::Clock(real_time)),
];

/// A decoded SMEM instruction.
pub(crate) struct Load {
    name: &'static str,
    meaning: Meaning,
    destination: Sgpr,
    base: Sgpr,
    offset_register: Sgpr,
    offset: i32,
    glc: bool,
    dlc: bool,
}

impl Load {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let second = words.next()?;
        let &(_, name, meaning) = words.find(OPCODES, |row| row.0 == first.byte(18))?;
        Ok(Self {
            name,
            meaning,
            destination: Sgpr(first.field(6, 7) as u8),
            base: Sgpr(2 * first.field(0, 6) as u8),
            offset_register: Sgpr(second.field(25, 7) as u8),
            offset: second.signed_field(0, 21),
            glc: first.bit(16),
            dlc: first.bit(14),
        })
    }
}

impl Family for Load {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        let op = match self.meaning {
            Meaning::Load(_, handlers) => builder.emit(handlers),
            Meaning::BufferLoad(dwords) => {
                builder.call(move |wave, op, unit| load_from_buffer(wave, op, unit, dwords.into()))
            }
            Meaning::Clock(read) => builder.call(move |wave, op, unit| {
                let time = read(wave, unit);
                wave.set_pair(op.scalar_destination, time);
                Ok(())
            }),
            Meaning::Nothing => return Ok(()),
        };
        op.set_scalar(0, Scalar::Register(self.offset_register));
        (op.extra, op.immediate) = (self.base, self.offset as u32);
        op.scalar_destination = self.destination.written();
        if self.glc {
            crate::memory::poll(builder);
        }
        Ok(())
    }

    fn write(&self, line: &mut Line) {
        line.push(self.name);
        let (dwords, base_dwords) = match self.meaning {
            Meaning::Load(dwords, _) => (dwords, 2),
            Meaning::BufferLoad(dwords) => (dwords, 4),
            Meaning::Clock(_) => {
                line.sgprs(self.destination, 2);
                return;
            }
            Meaning::Nothing => return,
        };
        line.sgprs(self.destination, dwords).sgprs(self.base, base_dwords);
        if self.offset_register == Sgpr::NULL && self.offset != 0 {
            line.operand(self.offset);
        } else {
            line.sgprs(self.offset_register, 1).number("offset", self.offset);
        }
        line.flag("glc", self.glc).flag("dlc", self.dlc);
    }
}

#[inline(always)]
fn address(wave: &Wave, op: &Op) -> u64 {
    let offset = i64::from(op.scalar(wave, 0)) + i64::from(op.immediate as i32);
    wave.pair(op.extra).wrapping_add_signed(offset) & !3
}

#[inline(always)]
fn run_load<const DWORDS: usize>(wave: &mut Wave, op: &Op, unit: &mut Unit) -> Flow {
    let address = address(wave, op);
    let span = unit.memory.hinted(&op.span_hint, address);
    let Some(host) = span.and_then(|span| span.host_range(address, 4 * DWORDS, false)) else {
        return load_slowly(wave, op, unit, DWORDS);
    };
    // SAFETY: the span, which the memory keeps alive, holds these bytes.
    let values = unsafe { host.cast::<[u32; DWORDS]>().read_unaligned() };
    wave.sgprs_mut(op.scalar_destination)[..DWORDS].copy_from_slice(&values);
    Flow::Next
}

#[inline(never)]
fn load_slowly(wave: &mut Wave, op: &Op, unit: &mut Unit, dwords: usize) -> Flow {
    let address = address(wave, op);
    unit.memory.aim(&op.span_hint, address);
    let result = fill(wave, op, unit, address, dwords);
    unit.flow(result)
}

fn load_from_buffer(wave: &mut Wave, op: &Op, unit: &mut Unit, dwords: usize) -> Result<(), Fault> {
    let buffer = BufferResource(wave.sgprs(op.extra));
    let offset = u64::from(op.scalar(wave, 0).wrapping_add(op.immediate) & !3);
    let size = u64::from(buffer.records()) * u64::from(buffer.stride().max(1));
    let inside = (size.saturating_sub(offset) / 4).min(dwords as u64) as usize;
    wave.sgprs_mut(op.scalar_destination)[inside..dwords].fill(0);
    fill(wave, op, unit, (buffer.base() + offset) & !3, inside)
}

/// Loads the op's first `dwords` destination registers.
fn fill(wave: &mut Wave, op: &Op, unit: &mut Unit, from: u64, dwords: usize) -> Result<(), Fault> {
    let mut words = [[0; 4]; 16];
    unit.memory.read(from, words[..dwords].as_flattened_mut())?;
    for (register, word) in wave.sgprs_mut(op.scalar_destination).iter_mut().zip(&words[..dwords]) {
        *register = u32::from_le_bytes(*word);
    }
    Ok(())
}
