//! DS instructions: the LDS, lane permutations and the grid-wide barrier.

mod table;

use std::sync::{Mutex, MutexGuard, PoisonError};

use table::{Addressing, Meaning, OPCODES};

use super::Atomic;
use super::access::{load, store};
use super::atomic::Registers;
use super::space::{Lane, Place, Request, Space, Window, as_dwords};
use super::table::Transfer;
use crate::bits::Bits;
use crate::engine::{
    Builder, Exit, Flow, Host, LANES, Lanes, Lowered, Op, Sgpr, Source, Unit, Vgpr, Wave, active,
};
use crate::instruction::{DecodeError, Family, Words, unsupported};
use crate::text::Line;
use crate::vector;

/// The LDS, at the first source plus the immediate.
struct Lds;

impl Space for Lds {
    const STREAMS: bool = false;

    #[inline(always)]
    fn private_row<'a, H: Host>(
        wave: &Wave,
        op: &Op,
        unit: &'a mut Unit,
        request: Request,
    ) -> Option<&'a mut [u32; LANES]> {
        let (addresses, lane) = (op.vector(wave, 0), request.first_lane());
        let start = addresses[lane].wrapping_sub(4 * lane as u32);
        let in_a_row = Lanes::from_fn(|lane| start.wrapping_add(4 * lane as u32));
        let start = start.wrapping_add(op.immediate) as usize;
        let row = as_dwords(&mut unit.lds).get_mut(start / 4..)?.first_chunk_mut()?;
        (start.is_multiple_of(4) && request.all(H::equal(addresses, &in_a_row))).then_some(row)
    }

    #[inline(always)]
    fn window<H: Host>(
        wave: &mut Wave,
        op: &Op,
        unit: &mut Unit,
        request: Request,
    ) -> Option<Window> {
        Window::lds::<H>(unit, op.immediate, op.vector(wave, 0), request)
    }

    fn place(wave: &Wave, op: &Op, lane: usize) -> Place {
        Place::Lds(op.vector(wave, 0)[lane].wrapping_add(op.immediate))
    }
}

/// A decoded DS instruction.
pub(crate) struct DataShare {
    name: &'static str,
    meaning: Meaning,
    offset: u32,
    gds: bool,
    address: u8,
    data: [u8; 2],
    result: u8,
}

impl DataShare {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let [address, data0, data1, result] = words.next()?.to_le_bytes();
        let &(_, name, meaning) = words.find(OPCODES, |row| row.0 == first.byte(18))?;
        let (offset, gds) = (first.field(0, 16), first.bit(17));
        Ok(Self { name, meaning, offset, gds, address, data: [data0, data1], result })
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
                base = super::lane_offsets(builder, Sgpr::M0);
                vec![self.offset]
            }
            Addressing::Pair(elements) => {
                if returns && self.address.wrapping_sub(self.result) < dwords {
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
                (self.data[usize::from(index)], self.result.wrapping_add(index * dwords));
            match transfer {
                Transfer::Load(size, word) => load::<Lds>(builder, size, word, result, address),
                Transfer::Store(size, word) => store::<Lds>(builder, size, word, data, address),
                Transfer::Update(atomic, dwords) => {
                    // Unlike other families, DS has the value to compare with first.
                    let operands = match atomic {
                        Atomic::CompareSwap | Atomic::FloatCompareSwap => [self.data[1], data],
                        _ => [data, self.data[1]],
                    };
                    let registers = Registers { operands, result: returns.then_some(result) };
                    address(atomic.emit(builder, dwords, registers, Lds::place));
                }
            }
        }
    }

    /// Adds an op that makes new lanes of the address lanes, the data lanes and the active mask.
    fn rearrange(
        &self,
        builder: &mut Builder,
        compute: impl Fn(&Lanes, &Lanes, u32) -> Lanes + Send + 'static,
    ) {
        let [address, data, result] =
            [self.address, self.data[0], self.result].map(|number| builder.vgpr(number));
        builder.call(move |wave, op, _| {
            let exec = wave[op.exec];
            let values = compute(&wave[address], &wave[data], exec);
            wave[result].merge(&values, exec);
            Ok(())
        });
    }

    /// `ds_append` and `ds_consume`: one update for the whole wave, whose result every lane gets.
    fn count(&self, builder: &mut Builder, each: i32) -> Lowered {
        let (offset, old) = (self.offset, builder.temporary());
        let all_lanes = u64::MAX >> (63 - builder.last_lane());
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

/// The data of an active lane, or zero.
#[inline(always)]
fn fetch(data: &Lanes, exec: u32, lane: u32) -> u32 {
    data[lane as usize % LANES] & exec.signed_field(lane % 32, 1) as u32
}

/// The lane that `lane` reads in `ds_swizzle_b32`.
fn swizzle_source(pattern: u32, lane: u32) -> u32 {
    let mask = pattern.field(0, 5);
    match pattern {
        0xe000.. => (lane.reverse_bits() >> 27 >> mask.count_ones()) | lane & mask,
        0xc000.. => {
            let amount = pattern.field(5, 5);
            let rotated = if pattern.bit(10) { lane.wrapping_sub(amount) } else { lane + amount };
            (lane & mask | rotated & !mask) % 32
        }
        0x8000.. => lane & !3 | pattern.field(2 * (lane % 4), 2),
        _ => (lane & mask | pattern.field(5, 5)) ^ pattern.field(10, 5),
    }
}

impl Family for DataShare {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        let offset = self.offset;
        let lane_at = move |address: u32| address.wrapping_add(offset) / 4;
        match self.meaning {
            // Each barrier carries its own count, so there is nothing to set up.
            Meaning::Nothing | Meaning::GridBarrierInit => return Ok(()),
            Meaning::GridBarrier => {
                self.grid_barrier(builder);
                return Ok(());
            }
            Meaning::Missing => return Err(unsupported(self.name)),
            _ if self.gds => return Err(unsupported(&format!("{} on the GDS", self.name))),
            Meaning::Count(each) => return self.count(builder, each),
            _ => {}
        }
        builder.for_each_half(|builder| {
            match self.meaning {
                Meaning::Access { transfer, addressing, returns } => {
                    self.access(builder, transfer, addressing, returns);
                }
                Meaning::Swizzle => {
                    let sources = Lanes::from_fn(|lane| swizzle_source(offset, lane as u32));
                    self.rearrange(builder, move |data, _, exec| {
                        Lanes::from_fn(|lane| fetch(data, exec, sources[lane]))
                    });
                }
                Meaning::Pull => self.rearrange(builder, move |addresses, data, exec| {
                    Lanes::from_fn(|lane| fetch(data, exec, lane_at(addresses[lane])))
                }),
                _ => self.rearrange(builder, move |addresses, data, exec| {
                    let mut pushed = Lanes::ZERO;
                    for lane in active(exec) {
                        pushed[lane_at(addresses[lane]) as usize % LANES] = data[lane];
                    }
                    pushed
                }),
            }
            Ok(())
        })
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
            Meaning::Push | Meaning::Pull => [1, 1, 1, 0],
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

#[derive(Clone, Copy, Default)]
struct GridBarrier {
    round: u64,
    arrived: u32,
}

/// The barriers that all waves of a dispatch share.
#[derive(Default)]
pub(crate) struct GridBarriers(Mutex<Vec<GridBarrier>>);

impl GridBarriers {
    fn lock(&self) -> MutexGuard<'_, Vec<GridBarrier>> {
        let mut barriers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        barriers.resize(64, GridBarrier::default());
        barriers
    }

    /// Returns the round that the wave takes part in. The last to arrive ends it.
    fn arrive(&self, index: usize, others: u32) -> u64 {
        let barrier = &mut self.lock()[index];
        let round = barrier.round;
        barrier.arrived += 1;
        if barrier.arrived > others {
            *barrier = GridBarrier { round: round + 1, arrived: 0 };
        }
        round
    }

    fn round(&self, index: usize) -> u64 {
        self.lock()[index].round
    }
}
