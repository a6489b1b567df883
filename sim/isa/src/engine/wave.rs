//! The registers of a wave.

use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
use std::ops::{Index, IndexMut};

use super::{Entry, LANES, Lanes};
use crate::bits::Bits;

/// A slot of the scalar register file. Slots below 128 are numbered as instructions number them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Sgpr(pub u8);

impl Sgpr {
    pub(crate) const VCC: Self = Self(106);
    pub(crate) const M0: Self = Self(124);
    pub(crate) const NULL: Self = Self(125);
    pub(crate) const EXEC: Self = Self(126);
    /// A pair that is never written. It lies beyond the longest run that starts at a register.
    pub(crate) const ZERO: Self = Self(160);
    /// The scalar condition code, as 0 or 1.
    pub(crate) const SCC: Self = Self(162);
    /// The lanes that a DPP instruction writes.
    pub(crate) const DPP_EXEC: Self = Self(164);
    /// Sixteen slots that take what is written to `null`.
    pub(crate) const SINK: Self = Self(176);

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
    const SLOTS: usize = Self::NAMED + 2 * 256 + Self::LONGEST_RUN;

    const fn slot(index: usize) -> Self {
        assert!(index + Self::LONGEST_RUN <= Self::SLOTS);
        Self((index * size_of::<Lanes>()) as u32)
    }

    /// The register that instructions call `v{number}`, in one half of the wave.
    pub(crate) const fn named(number: u8, half: usize) -> Self {
        Self::slot(Self::NAMED + 256 * half + number as usize)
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
    pub read_clock: bool,
    pub stored: bool,
}

impl Wave {
    /// The fuel of one time slice.
    const SLICE: i32 = 1024;
    const POLL_COST: i32 = Self::SLICE / 64;

    pub(crate) fn new() -> Box<Self> {
        let layout = Layout::new::<Self>();
        // SAFETY: the layout is not empty, zero is valid for every field but `scratch`, and
        // `scratch` is written before the box is made.
        let mut wave = unsafe {
            let wave = alloc_zeroed(layout).cast::<Self>();
            if wave.is_null() {
                handle_alloc_error(layout);
            }
            (&raw mut (*wave).scratch).write(Default::default());
            Box::from_raw(wave)
        };
        for half in 0..2 {
            wave[Vgpr::lane_index(half)] = Lanes::from_fn(|lane| (half * LANES + lane) as u32);
        }
        wave
    }

    /// Starts a new time slice.
    pub(crate) fn refuel(&mut self) {
        (self.fuel, self.activity) = (Self::SLICE, Activity::default());
    }

    /// Notes something that a loop does while it waits for another wave or for the host.
    pub(crate) fn poll(&mut self) {
        self.activity.polled = true;
        self.fuel = self.fuel.saturating_sub(Self::POLL_COST);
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
