//! The host's vector instructions. Each vector handler is compiled once for each set.

#[cfg(target_arch = "x86_64")]
mod x86;

use half::f16;

use super::wavefronts::{Handler, step};
use super::{Action, ComputeUnit, Flow, Lanes, Op, Wave, active, zero_sized};

/// The sets of host vector instructions that the interpreter can use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HostVectors {
    /// Whatever the compiler's baseline for the target offers.
    Portable,
    /// x86-64-v3.
    Avx2,
    /// x86-64-v4.
    Avx512,
}

impl HostVectors {
    /// The widest set that this processor has.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        return x86::detect();
        #[cfg(not(target_arch = "x86_64"))]
        Self::Portable
    }

    /// A routine, compiled for these instructions. It may be called only if the host has them.
    pub(super) fn select<R: VectorRoutine>(self) -> unsafe fn(&R, &mut Wave) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => x86::run_avx2::<R>,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => x86::run_avx512::<R>,
            _ => R::run::<Portable>,
        }
    }
}

/// Work on a whole wave that needs more operands than an op holds, and vector instructions.
pub(crate) trait VectorRoutine {
    /// It must be `#[inline(always)]`, to be compiled with the instructions of `H`.
    fn run<H: Host>(&self, wave: &mut Wave);
}

/// While it lives, the thread rounds to nearest and keeps denormals. A program that was built with
/// `-ffast-math` passes other settings on to its threads.
pub(crate) struct DefaultFloatMode {
    #[cfg(target_arch = "x86_64")]
    saved: u32,
}

#[cfg(not(target_arch = "x86_64"))]
impl DefaultFloatMode {
    pub(crate) fn enter() -> Self {
        Self {}
    }
}

/// The operations that a compiler does not find by itself in a loop over lanes.
pub(crate) trait Host {
    /// Copies the lanes of `new` that `mask` selects.
    fn merge(register: &mut Lanes, new: &Lanes, mask: u32);
    /// All ones in the lanes that `mask` selects, zero in the others.
    fn expand(mask: u32) -> Lanes;
    /// The top bit of each lane.
    fn compress(lanes: &Lanes) -> u32;
    /// The lanes in which `a` equals `b`.
    fn equal(a: &Lanes, b: &Lanes) -> u32;
    /// The lanes in which `a` is at most `limit`.
    fn at_most(a: &Lanes, limit: u32) -> u32;
    /// Converts the f16 in the low half of each lane to f32.
    fn widen(halves: &Lanes) -> Lanes;
    /// Rounds the f32 in each lane to the nearest f16.
    fn narrow(singles: &Lanes) -> Lanes;

    /// Hints that memory will soon be read.
    #[inline(always)]
    fn prefetch(address: *const u32) {
        #[cfg(target_arch = "x86_64")]
        x86::prefetch(address);
    }

    /// Reads consecutive dwords into the lanes that `mask` selects.
    ///
    /// # Safety
    ///
    /// The selected dwords must be readable. They need not be aligned.
    unsafe fn load(from: *const u32, mask: u32) -> Lanes;

    /// Writes the lanes that `mask` selects to consecutive dwords.
    ///
    /// # Safety
    ///
    /// The selected dwords must be writable. They need not be aligned.
    unsafe fn store(to: *mut u32, lanes: &Lanes, mask: u32);
}

struct Portable;

impl Portable {
    fn mask(test: impl Fn(usize) -> bool) -> u32 {
        (0..super::LANES).fold(0, |mask, lane| mask | u32::from(test(lane)) << lane)
    }
}

impl Host for Portable {
    fn merge(register: &mut Lanes, new: &Lanes, mask: u32) {
        register.merge(new, mask);
    }

    fn expand(mask: u32) -> Lanes {
        Lanes::from_fn(|lane| (mask >> lane & 1).wrapping_neg())
    }

    fn compress(lanes: &Lanes) -> u32 {
        Self::mask(|lane| lanes[lane] >> 31 != 0)
    }

    fn equal(a: &Lanes, b: &Lanes) -> u32 {
        Self::mask(|lane| a[lane] == b[lane])
    }

    fn at_most(a: &Lanes, limit: u32) -> u32 {
        Self::mask(|lane| a[lane] <= limit)
    }

    fn widen(halves: &Lanes) -> Lanes {
        Lanes::from_fn(|lane| f16::from_bits(halves[lane] as u16).to_f32().to_bits())
    }

    fn narrow(singles: &Lanes) -> Lanes {
        Lanes::from_fn(|lane| f16::from_f32(f32::from_bits(singles[lane])).to_bits().into())
    }

    unsafe fn load(from: *const u32, mask: u32) -> Lanes {
        let mut lanes = Lanes::ZERO;
        for lane in active(mask) {
            // SAFETY: the caller vouches for the selected dwords.
            lanes[lane] = unsafe { from.wrapping_add(lane).read_unaligned() };
        }
        lanes
    }

    unsafe fn store(to: *mut u32, lanes: &Lanes, mask: u32) {
        for lane in active(mask) {
            // SAFETY: the caller vouches for the selected dwords.
            unsafe { to.wrapping_add(lane).write_unaligned(lanes[lane]) };
        }
    }
}

/// One action's handler for each of the [`HostVectors`].
#[derive(Clone, Copy)]
pub(crate) struct Handlers([Handler; 3]);

impl Handlers {
    /// Compiles `A` for each set of vector instructions.
    pub(crate) const fn vectorised<A: Action>() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self([step::<A, Portable>, x86::step_avx2::<A>, x86::step_avx512::<A>]);
        #[cfg(not(target_arch = "x86_64"))]
        Self::portable::<A>()
    }

    /// Compiles `A` once.
    pub(crate) const fn portable<A: Action>() -> Self {
        Self([step::<A, Portable>; 3])
    }

    /// Makes a handler of a short function that captures nothing.
    pub(crate) const fn of<F: Fn(&mut Wave, &Op, &mut ComputeUnit) -> Flow + Copy>(_: F) -> Self {
        Self::portable::<Function<F, true>>()
    }

    /// The same for a function that is not [self-contained](Action::SELF_CONTAINED).
    pub(crate) const fn of_caller<F: Fn(&mut Wave, &Op, &mut ComputeUnit) -> Flow + Copy>(
        _: F,
    ) -> Self {
        Self::portable::<Function<F, false>>()
    }

    pub(super) fn select(self, vectors: HostVectors) -> Handler {
        self.0[vectors as usize]
    }
}

struct Function<F, const SELF_CONTAINED: bool>(F);

impl<F: Fn(&mut Wave, &Op, &mut ComputeUnit) -> Flow + Copy, const SELF_CONTAINED: bool> Action
    for Function<F, SELF_CONTAINED>
{
    const SELF_CONTAINED: bool = SELF_CONTAINED;

    #[inline(always)]
    fn run<H: Host>(wave: &mut Wave, op: &Op, unit: &mut ComputeUnit) -> Flow {
        zero_sized::<F>()(wave, op, unit)
    }
}
