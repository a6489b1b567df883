//! AVX2 and AVX-512.
//!
//! `Avx2` and `Avx512` are private, and are named only by the `step` and `run` functions, which run only
//! after `detect`. So their methods may assume the instructions. Each method also relies on `Lanes`
//! having the size of four 256-bit or two 512-bit vectors.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{DefaultFloatMode, Host, HostVectors, VectorRoutine};
use crate::engine::wavefronts::step;
use crate::engine::{Action, ComputeUnit, Lanes, Op, Wave, Wavefronts};

pub(super) fn detect() -> HostVectors {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if !has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt") {
        HostVectors::Portable
    } else if has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl") {
        HostVectors::Avx512
    } else {
        HostVectors::Avx2
    }
}

impl DefaultFloatMode {
    pub(crate) fn enter() -> Self {
        Self { saved: swap_float_control(0x1f80) }
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        swap_float_control(self.saved);
    }
}

#[inline(always)]
pub(super) fn prefetch(address: *const u32) {
    // SAFETY: every x86-64 processor has the instruction, and it accepts any address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

/// Sets MXCSR, and returns what it was.
fn swap_float_control(new: u32) -> u32 {
    let mut old = 0;
    // SAFETY: both operands are valid dwords, and the value is either the default that Rust
    // assumes or the one that the thread had before.
    unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new) };
    old
}

/// # Safety
///
/// As for a `Handler`.
#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
pub(super) unsafe fn step_avx2<A: Action>(
    wavefronts: &mut Wavefronts,
    op: *const Op,
    unit: &mut ComputeUnit,
    running: u32,
) {
    // SAFETY: the caller keeps the contract of a `Handler`.
    unsafe { step::<A, Avx2>(wavefronts, op, unit, running) }
}

/// # Safety
///
/// As for a `Handler`.
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
pub(super) unsafe fn step_avx512<A: Action>(
    wavefronts: &mut Wavefronts,
    op: *const Op,
    unit: &mut ComputeUnit,
    running: u32,
) {
    // SAFETY: the caller keeps the contract of a `Handler`.
    unsafe { step::<A, Avx512>(wavefronts, op, unit, running) }
}

#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn run_avx2<R: VectorRoutine>(routine: &R, wave: &mut Wave) {
    routine.run::<Avx2>(wave);
}

#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn run_avx512<R: VectorRoutine>(routine: &R, wave: &mut Wave) {
    routine.run::<Avx512>(wave);
}

/// Evaluates an expression for each host vector of a register. A closure would not inherit the
/// target features of the handler, and so would stop the intrinsics from being inlined.
macro_rules! each {
    ($part:ident in [$($index:literal),*] => $value:expr) => {
        [$({ let $part: usize = $index; $value }),*]
    };
}

/// Views a register as host vectors, and back.
macro_rules! parts {
    ($host:ident, $vector:ty, $count:literal) => {
        impl $host {
            #[inline(always)]
            fn split(lanes: &Lanes) -> &[$vector; $count] {
                // SAFETY: the size is the same, `Lanes` is aligned, and any bits are valid.
                unsafe { &*std::ptr::from_ref(lanes).cast() }
            }

            #[inline(always)]
            fn join(parts: [$vector; $count]) -> Lanes {
                // SAFETY: any bits are valid.
                unsafe { transmute(parts) }
            }
        }
    };
}

struct Avx2;
parts!(Avx2, __m256i, 4);

impl Host for Avx2 {
    #[inline(always)]
    fn merge(register: &mut Lanes, new: &Lanes, mask: u32) {
        if mask == u32::MAX {
            *register = *new;
            return;
        }
        let mask = Self::expand(mask);
        let (old, new, mask) = (Self::split(register), Self::split(new), Self::split(&mask));
        // SAFETY: see the module.
        *register = Self::join(unsafe {
            each!(i in [0, 1, 2, 3] => _mm256_blendv_epi8(old[i], new[i], mask[i]))
        });
    }

    #[inline(always)]
    fn expand(mask: u32) -> Lanes {
        // SAFETY: see the module.
        Self::join(unsafe {
            let (mask, bits) =
                (_mm256_set1_epi32(mask as i32), _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128));
            each!(i in [0, 1, 2, 3] => {
                let bits = _mm256_sllv_epi32(bits, _mm256_set1_epi32(8 * i as i32));
                _mm256_cmpeq_epi32(_mm256_and_si256(mask, bits), bits)
            })
        })
    }

    #[inline(always)]
    fn compress(lanes: &Lanes) -> u32 {
        let parts = Self::split(lanes);
        // SAFETY: see the module.
        u32::from_le_bytes(unsafe {
            each!(i in [0, 1, 2, 3] => _mm256_movemask_ps(_mm256_castsi256_ps(parts[i])) as u8)
        })
    }

    #[inline(always)]
    fn equal(a: &Lanes, b: &Lanes) -> u32 {
        let (a, b) = (Self::split(a), Self::split(b));
        // SAFETY: see the module.
        let equal = unsafe { each!(i in [0, 1, 2, 3] => _mm256_cmpeq_epi32(a[i], b[i])) };
        Self::compress(&Self::join(equal))
    }

    #[inline(always)]
    fn at_most(a: &Lanes, limit: u32) -> u32 {
        let parts = Self::split(a);
        // SAFETY: see the module.
        let least = unsafe {
            each!(i in [0, 1, 2, 3] => _mm256_min_epu32(parts[i], _mm256_set1_epi32(limit as i32)))
        };
        Self::equal(a, &Self::join(least))
    }

    #[inline(always)]
    fn widen(halves: &Lanes) -> Lanes {
        let parts = Self::split(halves);
        // SAFETY: see the module.
        Self::join(unsafe {
            each!(i in [0, 1, 2, 3] => {
                let low = _mm256_and_si256(parts[i], _mm256_set1_epi32(0xffff));
                let packed = _mm_packus_epi32(
                    _mm256_castsi256_si128(low),
                    _mm256_extracti128_si256::<1>(low),
                );
                _mm256_castps_si256(_mm256_cvtph_ps(packed))
            })
        })
    }

    #[inline(always)]
    fn narrow(singles: &Lanes) -> Lanes {
        let parts = Self::split(singles);
        // SAFETY: see the module.
        Self::join(unsafe {
            each!(i in [0, 1, 2, 3] => _mm256_cvtepu16_epi32(
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_castsi256_ps(parts[i])),
            ))
        })
    }

    #[inline(always)]
    unsafe fn load(from: *const u32, mask: u32) -> Lanes {
        let mask = Self::expand(mask);
        let mask = Self::split(&mask);
        // SAFETY: see the module. The caller vouches for the selected dwords.
        Self::join(unsafe {
            each!(i in [0, 1, 2, 3] => _mm256_maskload_epi32(from.wrapping_add(8 * i).cast(), mask[i]))
        })
    }

    #[inline(always)]
    unsafe fn store(to: *mut u32, lanes: &Lanes, mask: u32) {
        // Masked stores are very slow on several processors that lack AVX-512.
        // SAFETY: the caller vouches for the selected dwords.
        unsafe {
            if mask == u32::MAX {
                to.cast::<[u32; 32]>().write_unaligned(lanes.0);
            } else {
                super::Portable::store(to, lanes, mask);
            }
        }
    }
}

struct Avx512;
parts!(Avx512, __m512i, 2);

impl Avx512 {
    #[inline(always)]
    fn split_mask(mask: u32) -> [u16; 2] {
        [mask as u16, (mask >> 16) as u16]
    }

    #[inline(always)]
    fn join_mask([low, high]: [u16; 2]) -> u32 {
        u32::from(low) | u32::from(high) << 16
    }
}

impl Host for Avx512 {
    #[inline(always)]
    fn merge(register: &mut Lanes, new: &Lanes, mask: u32) {
        // The next op can read a whole store at once, but must wait for a masked one.
        if mask == u32::MAX {
            *register = *new;
            return;
        }
        let (old, new, mask) = (Self::split(register), Self::split(new), Self::split_mask(mask));
        // SAFETY: see the module. The volatile read, of a reference, keeps the store whole.
        *register = Self::join(unsafe {
            each!(i in [0, 1] => _mm512_mask_mov_epi32((&raw const old[i]).read_volatile(), mask[i], new[i]))
        });
    }

    #[inline(always)]
    fn expand(mask: u32) -> Lanes {
        let mask = Self::split_mask(mask);
        // SAFETY: see the module.
        Self::join(unsafe { each!(i in [0, 1] => _mm512_movm_epi32(mask[i])) })
    }

    #[inline(always)]
    fn compress(lanes: &Lanes) -> u32 {
        let parts = Self::split(lanes);
        // SAFETY: see the module.
        Self::join_mask(unsafe { each!(i in [0, 1] => _mm512_movepi32_mask(parts[i])) })
    }

    #[inline(always)]
    fn equal(a: &Lanes, b: &Lanes) -> u32 {
        let (a, b) = (Self::split(a), Self::split(b));
        // SAFETY: see the module.
        Self::join_mask(unsafe { each!(i in [0, 1] => _mm512_cmpeq_epi32_mask(a[i], b[i])) })
    }

    #[inline(always)]
    fn at_most(a: &Lanes, limit: u32) -> u32 {
        let a = Self::split(a);
        // SAFETY: see the module.
        Self::join_mask(unsafe {
            each!(i in [0, 1] => _mm512_cmple_epu32_mask(a[i], _mm512_set1_epi32(limit as i32)))
        })
    }

    #[inline(always)]
    fn widen(halves: &Lanes) -> Lanes {
        let parts = Self::split(halves);
        // SAFETY: see the module.
        Self::join(unsafe {
            each!(i in [0, 1] => _mm512_castps_si512(_mm512_cvtph_ps(_mm512_cvtepi32_epi16(parts[i]))))
        })
    }

    #[inline(always)]
    fn narrow(singles: &Lanes) -> Lanes {
        let parts = Self::split(singles);
        // SAFETY: see the module.
        Self::join(unsafe {
            each!(i in [0, 1] => _mm512_cvtepu16_epi32(
                _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm512_castsi512_ps(parts[i])),
            ))
        })
    }

    #[inline(always)]
    unsafe fn load(from: *const u32, mask: u32) -> Lanes {
        let mask = Self::split_mask(mask);
        // SAFETY: see the module. The caller vouches for the selected dwords.
        Self::join(unsafe {
            each!(i in [0, 1] => _mm512_maskz_loadu_epi32(mask[i], from.wrapping_add(16 * i).cast()))
        })
    }

    #[inline(always)]
    unsafe fn store(to: *mut u32, lanes: &Lanes, mask: u32) {
        let (parts, mask) = (Self::split(lanes), Self::split_mask(mask));
        for i in 0..2 {
            // SAFETY: see the module. The caller vouches for the selected dwords.
            unsafe { _mm512_mask_storeu_epi32(to.wrapping_add(16 * i).cast(), mask[i], parts[i]) };
        }
    }
}
