//! DS instructions: the LDS, lane permutations and the grid-wide barrier.

mod permute;
mod table;

use permute::Permutation;
use table::{Addressing, Meaning, OPCODES};

use super::access::{load, store};
use super::atomic::{Atomic, Registers};
use super::lds::{Lds, lane_offsets};
use super::space::{Lane, Place, Space};
use super::transfer::Transfer;
use crate::bits::Bits;
use crate::decode::{DecodeError, Family, Words, unsupported};
use crate::engine::{Builder, Exit, Flow, LANES, Lanes, Lowered, Op, Sgpr, Source, Vgpr, Wave};
use crate::isa::Generation;
use crate::text::Line;
use crate::vector;

/// A decoded DS instruction.
pub(crate) struct DataShare {
    name: &'static str,
    meaning: Meaning,
    offset: u32,
    gds: bool,
    address: u16,
    data: [u16; 2],
    result: u16,
}

impl DataShare {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let [address, data0, data1, result] = words.next()?.to_le_bytes().map(u16::from);
        let (code, gds, file) = match words.generation().is_cdna() {
            true => (first.field(17, 8), first.bit(16), Vgpr::AGPRS * u16::from(first.bit(25))),
            false => (first.field(18, 8), first.bit(17), 0),
        };
        let mnemonic = words.mnemonic("ds", code)?;
        let key = mnemonic.key();
        Ok(Self {
            name: mnemonic.name,
            meaning: OPCODES.iter().find(|row| row.0 == key).ok_or(words.illegal())?.1,
            offset: first.field(0, 16),
            gds,
            address,
            data: [file + data0, file + data1],
            result: file + result,
        })
    }

    fn access(
        &self,
        builder: &mut Builder,
        transfer: Transfer,
        addressing: Addressing,
        returns: bool,
    ) {
        let mut base = builder.vgpr(self.address).into();
        let dwords = transfer.result_dwords(true).max(transfer.data_dwords());
        let offsets = match addressing {
            Addressing::Single => vec![self.offset],
            Addressing::LaneIndex => {
                base = lane_offsets(builder, Sgpr::M0);
                vec![self.offset]
            }
            Addressing::Pair(elements) => {
                if returns && self.address.wrapping_sub(self.result) < dwords.into() {
                    base = vector::copy(builder, base);
                }
                [0, 8]
                    .map(|low| self.offset.field(low, 8) * elements * 4 * u32::from(dwords))
                    .into()
            }
        };
        for (offset, index) in offsets.into_iter().zip(0u8..) {
            let address = |op: &mut Op| (op.sources[0], op.immediate) = (base, offset);
            let (data, result) =
                (self.data[usize::from(index)], self.result + u16::from(index * dwords));
            match transfer {
                Transfer::Load(size, word) => {
                    load::<Lds>(builder, size, word, builder.vgpr(result), address)
                }
                Transfer::Store(size, word) => {
                    store::<Lds>(builder, size, word, builder.vgpr(data).into(), address)
                }
                Transfer::Update(atomic, dwords) => {
                    // Unlike other families, DS has the value to compare with first, until RDNA 3.
                    let operands = match atomic {
                        Atomic::CompareSwap | Atomic::FloatCompareSwap
                            if builder.generation < Generation::Rdna3 =>
                        {
                            [self.data[1], data]
                        }
                        _ => [data, self.data[1]],
                    };
                    let registers = Registers { operands, result: returns.then_some(result) };
                    address(atomic.emit(builder, dwords, registers, Lds::place));
                }
            }
        }
    }

    fn permutation(&self, builder: &Builder) -> Permutation {
        // RDNA 2 and 3 permute each half of a wave64 by itself.
        let by_halves = matches!(builder.generation, Generation::Rdna2 | Generation::Rdna3);
        Permutation {
            address: self.address,
            data: self.data[0],
            result: self.result,
            offset: self.offset,
            reach: if by_halves { 31 } else { builder.last_lane() },
        }
    }

    /// `ds_append` and `ds_consume`: one update for the whole wave, whose result every lane gets.
    fn count(&self, builder: &mut Builder, each: i32) -> Lowered {
        let (offset, old) = (self.offset, builder.temporary());
        let all_lanes = builder.all_lanes();
        builder.call(move |wave, op, unit| {
            let change =
                i64::from(each) * i64::from((wave.pair(Sgpr::EXEC) & all_lanes).count_ones());
            let place = Place::Lds(wave[Sgpr::M0].field(0, 16) + offset);
            let new = |old: u64| old.wrapping_add_signed(change);
            wave[old] = Lanes::splat(Lane::new(wave, op, unit, 0).update(place, 4, new)? as u32);
            Ok(())
        });
        builder.for_each_half(|builder| {
            vector::assign(builder, builder.vgpr(self.result), old.into());
            Ok(())
        })
    }

    /// The wave waits until one more wave than its data says has arrived.
    fn grid_barrier(&self, builder: &mut Builder) {
        let offset = self.offset;
        let resource = move |wave: &Wave| (wave[Sgpr::M0].field(16, 6) + offset) as usize % 64;
        let data = [0, 1].map(|half| Source::from(Vgpr::named(self.address, half)));
        let last_lane = builder.last_lane();
        let arrive = builder.call(move |wave, op, unit| {
            let lane = (wave.pair(Sgpr::EXEC).trailing_zeros() & last_lane) as usize;
            let others = op.vector(wave, lane / LANES)[lane % LANES];
            wave.grid_barrier_round = unit.grid_barriers.arrive(resource(wave), others);
            Ok(())
        });
        arrive.sources[..2].copy_from_slice(&data);
        builder.call_with_flow(move |wave, _, unit| {
            let released = unit.grid_barriers.round(resource(wave)) != wave.grid_barrier_round;
            Ok(if released { Flow::Next } else { Flow::Exit(Exit::Blocked) })
        });
    }
}

impl Family for DataShare {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        match self.meaning {
            // Each barrier carries its own count, so there is nothing to set up.
            Meaning::Nothing | Meaning::GridBarrierInit => {}
            Meaning::GridBarrier => self.grid_barrier(builder),
            Meaning::Missing => return Err(unsupported(self.name)),
            _ if self.gds => return Err(unsupported(&format!("{} on the GDS", self.name))),
            Meaning::Count(each) => return self.count(builder, each),
            Meaning::Swizzle => self.permutation(builder).swizzle(builder),
            Meaning::Pull { fetch_inactive } => {
                self.permutation(builder).pull(builder, fetch_inactive)
            }
            Meaning::Push => self.permutation(builder).push(builder),
            Meaning::Access { transfer, addressing, returns } => {
                return builder.for_each_half(|builder| {
                    self.access(builder, transfer, addressing, returns);
                    Ok(())
                });
            }
        }
        Ok(())
    }

    fn write(&self, line: &mut Line) {
        // How many registers the result, the address and the two data operands take.
        let dwords = match self.meaning {
            Meaning::Access { transfer, addressing, returns } => {
                let (result, data) = (transfer.result_dwords(returns), transfer.data_dwords());
                match (addressing, transfer) {
                    (Addressing::Pair(_), _) => [2 * result, 1, data, data],
                    (Addressing::LaneIndex, _) => [result, 0, data, 0],
                    (_, Transfer::Update(_, dwords)) => [result, 1, dwords, data - dwords],
                    _ => [result, 1, data, 0],
                }
            }
            Meaning::Count(_) => [1, 0, 0, 0],
            Meaning::Swizzle => [1, 1, 0, 0],
            Meaning::Push | Meaning::Pull { .. } => [1, 1, 1, 0],
            Meaning::GridBarrierInit | Meaning::GridBarrier => [0, 1, 0, 0],
            Meaning::Nothing | Meaning::Missing => [0; 4],
        };
        line.push(self.name);
        for (first, count) in
            [self.result, self.address, self.data[0], self.data[1]].into_iter().zip(dwords)
        {
            line.vgprs(first, count);
        }
        if let Meaning::Access { addressing: Addressing::Pair(_), .. } = self.meaning {
            line.number("offset0", self.offset.byte(0)).number("offset1", self.offset.byte(8));
        } else {
            line.number("offset", self.offset);
        }
        line.flag("gds", self.gds);
    }
}
