//! The registers of a wave.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use super::{Entry, LANES, Lanes};
use crate::bits::Bits;

/// A slot of the scalar register file. Slots below 128 are numbered as gfx1030 numbers them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Sgpr(pub u8);

impl Sgpr {
    pub(crate) const VCC: Self = Self(106);
    /// The first of the sixteen trap temporaries.
    pub(crate) const TTMP: Self = Self(108);
    pub(crate) const M0: Self = Self(124);
    pub(crate) const NULL: Self = Self(125);
    pub(crate) const EXEC: Self = Self(126);
    /// A pair that is never written. It lies beyond the longest run that starts at a register.
    pub(crate) const ZERO: Self = Self(160);
    /// The scalar condition code, as 0 or 1.
    pub(crate) const SCC: Self = Self(162);
    /// A pair with the lanes that an instruction writes, if they are not those of EXEC.
    pub(crate) const WRITTEN_LANES: Self = Self(164);
    /// Sixteen slots that take what is written to `null`.
    pub(crate) const SINK: Self = Self(176);
    /// Two pairs that CDNA has in place of s102 to s105. They hold what is written, to no effect.
    pub(crate) const FLAT_SCRATCH: Self = Self(192);
    pub(crate) const XNACK_MASK: Self = Self(194);

    #[inline(always)]
    pub(crate) fn offset(self, by: usize) -> Self {
        Self(self.0.wrapping_add(by as u8))
    }

    /// The slot that a write to this register goes to.
    pub(crate) fn written(self) -> Self {
        if self == Self::NULL { Self::SINK } else { self }
    }

    /// The slot that a read of this register comes from.
    pub(crate) fn read(self) -> Self {
        if self == Self::NULL { Self::ZERO } else { self }
    }
}

/// A slot of the vector register file, as its offset in bytes. At least [`Vgpr::LONGEST_RUN`]
/// slots follow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Vgpr(u32);

impl Vgpr {
    const LONGEST_RUN: usize = 4;
    pub(super) const TEMPORARIES: usize = 64;
    const NAMED: usize = Self::TEMPORARIES + 2;
    /// The number of a0, the first of CDNA's accumulation registers, which follow v255.
    pub(crate) const AGPRS: u16 = 256;
    /// The slots of one half of the wave. The gap puts the halves in different sets of a cache.
    const HALF: usize = 512 + 16;
    const SLOTS: usize = Self::NAMED + 2 * Self::HALF;

    const fn slot(index: usize) -> Self {
        assert!(index + Self::LONGEST_RUN <= Self::SLOTS);
        Self((index * size_of::<Lanes>()) as u32)
    }

    /// The register that instructions call `v{number}`, in one half of the wave.
    pub(crate) const fn named(number: u16, half: usize) -> Self {
        Self::slot(Self::NAMED + Self::HALF * half + number as usize % 512)
    }

    /// A read-only register that holds each lane's index in the wave.
    pub(crate) const fn lane_index(half: usize) -> Self {
        Self::slot(Self::TEMPORARIES + half)
    }

    /// A register for values that live within one instruction.
    pub(super) const fn temporary(index: usize) -> Self {
        assert!(index + 2 <= Self::TEMPORARIES);
        Self::slot(index)
    }

    pub(super) fn byte_offset(self) -> usize {
        self.0 as usize
    }
}

/// The MODE register.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Mode(pub u32);

impl Mode {
    /// Where `indexed_operands` is kept. The hardware has it in M0, but blocks depend on it.
    pub(crate) const INDEXED_OPERANDS: u32 = 28;

    /// The rounding mode of f32, or else of f16 and f64. 0 is to nearest.
    pub(crate) fn rounding(self, single: bool) -> u32 {
        self.0.field(if single { 0 } else { 2 }, 2)
    }

    pub(crate) fn flushes_inputs(self, single: bool) -> bool {
        !self.0.bit(if single { 4 } else { 6 })
    }

    pub(crate) fn flushes_outputs(self, single: bool) -> bool {
        !self.0.bit(if single { 5 } else { 7 })
    }

    pub(crate) fn clamps_nan_to_zero(self) -> bool {
        self.0.bit(8)
    }

    pub(crate) fn ieee(self) -> bool {
        self.0.bit(9)
    }

    /// Whether a conversion to eight bits gives the largest number when it overflows.
    pub(crate) fn clamps_overflow(self) -> bool {
        self.0.bit(23)
    }

    /// The operands whose register M0 is added to on CDNA: three sources, then the destination.
    pub(crate) fn indexed_operands(self) -> u32 {
        self.0.field(Self::INDEXED_OPERANDS, 4)
    }
}

/// The state of one wave.
#[repr(C)]
pub(crate) struct Wave {
    vgprs: [Lanes; Vgpr::SLOTS],
    sgprs: [u32; 256],
    /// The op to run next, or the one that stopped the wave.
    pub next: Entry,
    /// Jumps left before the wave must let others run.
    pub fuel: i32,
    pub mode: Mode,
    /// The target of an indirect jump.
    pub target: u64,
    /// What the wave has done since it was last given fuel.
    pub activity: Activity,
    /// What the wave last read from the clock, while it does nothing but wait for the time.
    pub clock_seen: Option<u64>,
    /// A hash of the registers when the wave last seemed to wait.
    pub digest: u64,
    /// The round of the grid-wide barrier that the wave waits in.
    pub grid_barrier_round: u64,
    /// Scratch memory for each half: one row per dword of a work-item. It grows when written.
    pub scratch: [Vec<Lanes>; 2],
}

/// What tells a wave that waits from one that works.
#[derive(Clone, Copy, Default)]
pub(crate) struct Activity {
    pub polled: bool,
    pub clock_reads: u32,
    /// The last of them.
    pub time: u64,
    /// Whether that was behind the true time.
    pub lags: bool,
    pub stored: bool,
}

impl Wave {
    /// The fuel of one time slice.
    const SLICE: i32 = 1024;
    const POLL_COST: i32 = Self::SLICE / 64;

    /// Starts a new time slice.
    pub(crate) fn refuel(&mut self) {
        (self.fuel, self.activity) = (Self::SLICE, Activity::default());
    }

    /// Notes something that a loop does while it waits for another wave or for the host.
    pub(crate) fn poll(&mut self) {
        self.activity.polled = true;
        self.fuel = self.fuel.saturating_sub(Self::POLL_COST);
    }

    /// Reads the 100 MHz clock, which says `now`. A loop that does so is taken to be waiting.
    ///
    /// The host thread sleeps while its waves wait, or loses its core. A waiting wave is then shown
    /// the time that it missed in small steps, so that a series of waits takes the sum of their
    /// lengths however late each is noticed.
    pub(crate) fn read_clock(&mut self, now: u64) -> u64 {
        /// Five microseconds.
        const STEP: u64 = 500;
        self.poll();
        self.clock_seen.take_if(|_| self.activity.stored);
        let time = self.clock_seen.as_mut().map_or(now, |seen| {
            *seen = now.min(seen.saturating_add(STEP.max(now.saturating_sub(*seen) / 64)));
            *seen
        });
        self.activity.clock_reads = self.activity.clock_reads.saturating_add(1);
        (self.activity.time, self.activity.lags) = (time, time < now);
        time
    }

    /// A vector register in both halves of the wave.
    #[inline(always)]
    pub(crate) fn lanes(&self, number: u16) -> [u32; 2 * LANES] {
        let mut lanes = [0; 2 * LANES];
        lanes[..LANES].copy_from_slice(&self[Vgpr::named(number, 0)].0);
        lanes[LANES..].copy_from_slice(&self[Vgpr::named(number, 1)].0);
        lanes
    }

    #[inline(always)]
    pub(crate) fn pair(&self, low: Sgpr) -> u64 {
        // Two loads: one wide load would stall behind the two narrow stores that made the pair.
        // SAFETY: the pointer comes from a reference.
        let high = unsafe { std::ptr::read_volatile(&self[low.offset(1)]) };
        u64::from(self[low]) | u64::from(high) << 32
    }

    #[inline(always)]
    pub(crate) fn set_pair(&mut self, low: Sgpr, value: u64) {
        self[low] = value as u32;
        self[low.offset(1)] = (value >> 32) as u32;
    }

    /// `N` consecutive scalar registers.
    #[inline(always)]
    pub(crate) fn sgprs<const N: usize>(&self, first: Sgpr) -> [u32; N] {
        std::array::from_fn(|index| self[first.offset(index)])
    }

    /// The scalar registers from `first` on.
    #[inline(always)]
    pub(crate) fn sgprs_mut(&mut self, first: Sgpr) -> &mut [u32] {
        &mut self.sgprs[usize::from(first.0)..]
    }

    /// A vector register and those that follow it.
    #[inline(always)]
    pub(crate) fn run_mut(&mut self, first: Vgpr) -> &mut [Lanes; Vgpr::LONGEST_RUN] {
        // SAFETY: every `Vgpr` is made by `slot`, which checks that the run is inside `vgprs`.
        unsafe { &mut *self.vgprs.as_mut_ptr().byte_add(first.byte_offset()).cast() }
    }
}

/// Waves, side by side in memory that starts as zeros. Most of a wave is never touched, and so the
/// host never has to provide it.
#[derive(Default)]
pub(crate) struct Waves {
    memory: Vec<u8>,
    /// The offset in `memory` that is aligned for the first wave.
    start: usize,
    count: usize,
}

// Waves that run in step should not have their registers in the same sets of a cache.
const _: () = assert!(size_of::<Wave>() % 4096 >= 512 && size_of::<Wave>() % 4096 <= 3584);

impl Waves {
    pub(crate) fn new(count: usize) -> Self {
        let mut memory = vec![0u8; count * size_of::<Wave>() + align_of::<Wave>()];
        let start = memory.as_ptr().addr().wrapping_neg() % align_of::<Wave>();
        for index in 0..count {
            // SAFETY: the memory has room for the wave, which is aligned. Zero is valid for every
            // field but the two that are written before a reference is made.
            let wave = unsafe {
                let wave = memory.as_mut_ptr().add(start).cast::<Wave>().add(index);
                (&raw mut (*wave).scratch).write(Default::default());
                (&raw mut (*wave).clock_seen).write(None);
                &mut *wave
            };
            for half in 0..2 {
                wave[Vgpr::lane_index(half)] = Lanes::from_fn(|lane| (half * LANES + lane) as u32);
            }
        }
        Self { memory, start, count }
    }

    /// The first wave, if there is one.
    #[inline(always)]
    pub(super) fn as_mut_ptr(&mut self) -> *mut Wave {
        self.memory.as_mut_ptr().wrapping_add(self.start).cast()
    }
}

impl Deref for Waves {
    type Target = [Wave];

    #[inline(always)]
    fn deref(&self) -> &[Wave] {
        if self.count == 0 {
            return &[];
        }
        // SAFETY: `new` made this many waves there.
        unsafe {
            std::slice::from_raw_parts(self.memory.as_ptr().add(self.start).cast(), self.count)
        }
    }
}

impl DerefMut for Waves {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Wave] {
        if self.count == 0 {
            return &mut [];
        }
        // SAFETY: `new` made this many waves there.
        unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), self.count) }
    }
}

impl Drop for Waves {
    fn drop(&mut self) {
        // SAFETY: the waves are valid, and are not used again.
        unsafe { std::ptr::drop_in_place(&raw mut **self) }
    }
}

impl Index<Sgpr> for Wave {
    type Output = u32;

    #[inline(always)]
    fn index(&self, register: Sgpr) -> &u32 {
        &self.sgprs[usize::from(register.0)]
    }
}

impl IndexMut<Sgpr> for Wave {
    #[inline(always)]
    fn index_mut(&mut self, register: Sgpr) -> &mut u32 {
        &mut self.sgprs[usize::from(register.0)]
    }
}

impl Index<Vgpr> for Wave {
    type Output = Lanes;

    #[inline(always)]
    fn index(&self, register: Vgpr) -> &Lanes {
        &self.vgprs[register.byte_offset() / size_of::<Lanes>()]
    }
}

impl IndexMut<Vgpr> for Wave {
    #[inline(always)]
    fn index_mut(&mut self, register: Vgpr) -> &mut Lanes {
        &mut self.run_mut(register)[0]
    }
}
