//! Scalar memory instructions.

use super::control::{real_time, shader_cycles};
use crate::bits::Bits;
use crate::decode::{DecodeError, Family, Words, unsupported};
use crate::engine::{Builder, ComputeUnit, Fault, Flow, Handlers, Lowered, Op, Scalar, Sgpr, Wave};
use crate::isa::Generation;
use crate::memory::{self, Atomic, BufferResource, CachePolicy, Lane, Place, Size, Transfer};
use crate::text::Line;

#[derive(Clone, Copy)]
enum Meaning {
    /// Loads this many dwords.
    Load(u8, Handlers),
    /// Anything else that a vector instruction can do to memory.
    Transfer(Transfer),
    Clock(fn(&mut Wave, &ComputeUnit) -> u64),
    /// Cache maintenance and prefetching. There are no caches.
    Nothing,
    Missing,
}

const fn load<const DWORDS: usize>() -> Meaning {
    Meaning::Load(DWORDS as u8, Handlers::of_caller(run_load::<DWORDS>))
}

impl Meaning {
    /// The meaning of a mnemonic without its `s_` or `s_buffer_`.
    fn find(name: &str) -> Option<Self> {
        Some(match name {
            "load_dword" | "load_b32" => load::<1>(),
            "load_dwordx2" | "load_b64" => load::<2>(),
            "load_b96" => load::<3>(),
            "load_dwordx4" | "load_b128" => load::<4>(),
            "load_dwordx8" | "load_b256" => load::<8>(),
            "load_dwordx16" | "load_b512" => load::<16>(),
            "memtime" => Self::Clock(shader_cycles),
            "memrealtime" => Self::Clock(real_time),
            _ if ["gl1_", "dcache_", "prefetch_"].iter().any(|word| name.starts_with(word)) => {
                Self::Nothing
            }
            _ if name.starts_with("scratch_") => Self::Missing,
            _ => Self::Transfer(Transfer::find(name)?),
        })
    }
}

/// A decoded SMEM instruction.
pub(crate) struct Access {
    name: &'static str,
    meaning: Meaning,
    /// Whether the base is a buffer's descriptor, not an address.
    is_buffer: bool,
    data: Sgpr,
    base: Sgpr,
    offset_register: Option<Sgpr>,
    offset: i32,
    policy: CachePolicy,
}

impl Access {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let (second, generation) = (words.next()?, words.generation());
        let flags = |glc, dlc| CachePolicy::Flags([("glc", glc), ("slc", false), ("dlc", dlc)]);
        let (mut code, mut offset) = (first.field(18, 8), second.signed_field(0, 21));
        let mut offset_register = Some(words.sgpr(second >> 25));
        let policy = match generation {
            Generation::Cdna2 | Generation::Cdna3 => {
                let (has_immediate, has_register) = (first.bit(17), first.bit(14));
                if !has_register {
                    offset_register = (!has_immediate).then(|| words.sgpr(second));
                }
                offset = if has_immediate { offset } else { 0 };
                flags(first.bit(16), false)
            }
            Generation::Rdna2 => flags(first.bit(16), first.bit(14)),
            Generation::Rdna3 => flags(first.bit(14), first.bit(13)),
            Generation::Rdna4 => {
                (code, offset) = (first.field(13, 6), second.signed_field(0, 24));
                CachePolicy::scoped(first.field(21, 4))
            }
        };
        offset_register.take_if(|register| {
            *register == Sgpr::NULL && (offset != 0 || generation == Generation::Rdna4)
        });
        let name = words.mnemonic("smem", code)?.name;
        let in_buffer = name.strip_prefix("s_buffer_");
        Ok(Self {
            name,
            meaning: Meaning::find(in_buffer.unwrap_or(&name[2..])).ok_or(words.illegal())?,
            is_buffer: in_buffer.is_some(),
            data: words.sgpr(first >> 6),
            base: words.sgpr(2 * first.field(0, 6)),
            offset_register,
            offset,
            policy,
        })
    }
}

impl Family for Access {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        let op = match self.meaning {
            Meaning::Load(dwords, _) if self.is_buffer => {
                builder.call(move |wave, op, unit| load_from_buffer(wave, op, unit, dwords.into()))
            }
            Meaning::Load(_, handlers) => builder.emit(handlers),
            Meaning::Transfer(transfer) => {
                let (is_buffer, returns) = (self.is_buffer, self.policy.returns());
                builder.call(move |wave, op, unit| {
                    let place = place(wave, op, is_buffer);
                    run_transfer(Lane::new(wave, op, unit, 0), op, place, transfer, returns)
                })
            }
            Meaning::Clock(read) => builder.call(move |wave, op, unit| {
                let time = read(wave, unit);
                wave.set_pair(op.scalar_destination, time);
                Ok(())
            }),
            Meaning::Nothing => return Ok(()),
            Meaning::Missing => return Err(unsupported(self.name)),
        };
        op.set_scalar(0, self.offset_register.map_or(Scalar::Constant(0), Scalar::Register));
        (op.extra, op.immediate) = (self.base, self.offset as u32);
        op.scalar_destination = self.data.written();
        if self.policy.is_coherent() {
            memory::poll(builder);
        }
        Ok(())
    }

    fn write(&self, line: &mut Line) {
        line.push(self.name);
        let dwords = match self.meaning {
            Meaning::Load(dwords, _) => dwords,
            Meaning::Transfer(transfer) => transfer.data_dwords().max(1),
            Meaning::Clock(_) => {
                line.sgprs(self.data, 2);
                return;
            }
            Meaning::Nothing | Meaning::Missing => return,
        };
        line.sgprs(self.data, dwords).sgprs(self.base, if self.is_buffer { 4 } else { 2 });
        match self.offset_register {
            Some(register) => line.sgprs(register, 1).number("offset", self.offset),
            None => line.operand(self.offset),
        };
        self.policy.write(line);
    }
}

/// Where an access that need not be aligned starts.
fn place(wave: &Wave, op: &Op, is_buffer: bool) -> Place {
    let offset = i64::from(op.scalar(wave, 0)) + i64::from(op.immediate as i32);
    if !is_buffer {
        return Place::Global(wave.pair(op.extra).wrapping_add_signed(offset));
    }
    let (buffer, offset) = (BufferResource(wave.sgprs(op.extra)), u64::from(offset as u32));
    Place::Clipped(buffer.base() + offset, buffer.size().saturating_sub(offset) as usize)
}

/// RDNA 4's loads of less than a dword, and CDNA's stores and atomics.
fn run_transfer(
    mut lane: Lane,
    op: &Op,
    place: Place,
    transfer: Transfer,
    returns: bool,
) -> Result<(), Fault> {
    let register = op.scalar_destination;
    let words = lane.wave.sgprs::<4>(register);
    let data = words.iter().rev().fold(0, |data, &word| data << 32 | u128::from(word));
    let mut update = |atomic: Atomic, dwords: u8| {
        let bits = 32 * u32::from(dwords);
        let [a, b] = [0, bits].map(|low| (data >> low) as u64 & u64::MAX >> (64 - bits));
        lane.update(place, 4 * usize::from(dwords), |old| atomic.apply(dwords, old, a, b))
    };
    match transfer {
        Transfer::Update(atomic, dwords) => match (update(atomic, dwords)?, returns) {
            (_, false) => {}
            (old, true) if dwords == 2 => lane.wave.set_pair(register, old),
            (old, true) => lane.wave[register] = old as u32,
        },
        Transfer::Store(size, _) => lane.write(place, size.bytes(), data)?,
        Transfer::Load(size, _) => {
            let value = lane.read(place, size.bytes())?;
            lane.wave[register] = match size {
                Size::I8 => value as i8 as u32,
                Size::I16 => value as i16 as u32,
                _ => value as u32,
            };
        }
    }
    Ok(())
}

#[inline(always)]
fn address(wave: &Wave, op: &Op) -> u64 {
    let offset = i64::from(op.scalar(wave, 0)) + i64::from(op.immediate as i32);
    wave.pair(op.extra).wrapping_add_signed(offset) & !3
}

#[inline(always)]
fn run_load<const DWORDS: usize>(wave: &mut Wave, op: &Op, unit: &mut ComputeUnit) -> Flow {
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
fn load_slowly(wave: &mut Wave, op: &Op, unit: &mut ComputeUnit, dwords: usize) -> Flow {
    let address = address(wave, op);
    unit.memory.aim(&op.span_hint, address);
    let result = fill(wave, op, unit, address, dwords);
    unit.flow(result)
}

fn load_from_buffer(
    wave: &mut Wave,
    op: &Op,
    unit: &mut ComputeUnit,
    dwords: usize,
) -> Result<(), Fault> {
    let buffer = BufferResource(wave.sgprs(op.extra));
    let offset = u64::from(op.scalar(wave, 0).wrapping_add(op.immediate) & !3);
    let inside = (buffer.size().saturating_sub(offset) / 4).min(dwords as u64) as usize;
    wave.sgprs_mut(op.scalar_destination)[inside..dwords].fill(0);
    fill(wave, op, unit, (buffer.base() + offset) & !3, inside)
}

/// Loads the op's first `dwords` destination registers.
fn fill(
    wave: &mut Wave,
    op: &Op,
    unit: &mut ComputeUnit,
    from: u64,
    dwords: usize,
) -> Result<(), Fault> {
    let mut words = [[0; 4]; 16];
    unit.memory.read(from, words[..dwords].as_flattened_mut())?;
    for (register, word) in wave.sgprs_mut(op.scalar_destination).iter_mut().zip(&words[..dwords]) {
        *register = u32::from_le_bytes(*word);
    }
    Ok(())
}
