//! The DS instructions that move data between lanes and touch no memory.

use crate::bits::Bits;
use crate::engine::{Builder, LANES, Lanes, Sgpr, Vgpr, Wave};

type WaveLanes = [u32; 2 * LANES];

/// The operands of a permutation.
#[derive(Clone, Copy)]
pub(super) struct Permutation {
    pub address: u16,
    pub data: u16,
    pub result: u16,
    pub offset: u32,
    /// The bits of a lane's index that its address replaces.
    pub reach: u32,
}

impl Permutation {
    /// `ds_swizzle_b32`, whose data is in the address operand.
    pub(super) fn swizzle(self, builder: &mut Builder) {
        let sources: WaveLanes = std::array::from_fn(|lane| {
            lane as u32 & 32 | swizzle_source(self.offset, lane as u32 % 32)
        });
        self.emit(builder, move |wave, exec, lanes, result| {
            let data = wave.lanes(self.address);
            for (value, &source) in result[..lanes].iter_mut().zip(&sources) {
                *value = fetch(&data, exec, source);
            }
        });
    }

    /// `ds_bpermute_b32`.
    pub(super) fn pull(self, builder: &mut Builder, fetch_inactive: bool) {
        self.emit(builder, move |wave, exec, lanes, result| {
            let (addresses, data) = (wave.lanes(self.address), wave.lanes(self.data));
            let readable = if fetch_inactive { !0 } else { exec };
            for (lane, value) in result[..lanes].iter_mut().enumerate() {
                *value = fetch(&data, readable, self.partner(lane, addresses[lane]));
            }
        });
    }

    /// `ds_permute_b32`.
    pub(super) fn push(self, builder: &mut Builder) {
        self.emit(builder, move |wave, exec, lanes, result| {
            let (addresses, data) = (wave.lanes(self.address), wave.lanes(self.data));
            for lane in (0..lanes).filter(|lane| exec >> lane & 1 != 0) {
                result[self.partner(lane, addresses[lane]) as usize] = data[lane];
            }
        });
    }

    /// The lane that a lane's address names.
    #[inline(always)]
    fn partner(self, lane: usize, address: u32) -> u32 {
        (address.wrapping_add(self.offset) / 4) & self.reach | lane as u32 & !self.reach
    }

    /// Adds an op that has `compute` fill in the result, given EXEC and the size of the wave.
    fn emit(
        self,
        builder: &mut Builder,
        compute: impl Fn(&Wave, u64, usize, &mut WaveLanes) + Send + 'static,
    ) {
        let halves = builder.halves();
        builder.call(move |wave, _, _| {
            let (exec, mut result) = (wave.pair(Sgpr::EXEC), [0; 2 * LANES]);
            compute(wave, exec, halves * LANES, &mut result);
            for (half, values) in result.as_chunks().0.iter().enumerate().take(halves) {
                let active = (exec >> (LANES * half)) as u32;
                wave[Vgpr::named(self.result, half)].merge(&Lanes(*values), active);
            }
            Ok(())
        });
    }
}

/// The data of an active lane, or zero.
#[inline(always)]
fn fetch(data: &WaveLanes, exec: u64, lane: u32) -> u32 {
    data[lane as usize % 64] & ((exec >> (lane % 64)) as u32 & 1).wrapping_neg()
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
