//! One dword for each of 32 lanes.

use std::ops::{Deref, DerefMut};

/// The lanes in a wave32, and in each half of a wave64.
pub(crate) const LANES: usize = 32;

/// The contents of a vector register.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [u32; LANES]);

impl Lanes {
    pub(crate) const ZERO: Self = Self::splat(0);

    #[inline(always)]
    pub(crate) const fn splat(value: u32) -> Self {
        Self([value; LANES])
    }

    /// Written as a plain loop, which the compiler turns into host vector instructions.
    #[inline(always)]
    pub(crate) fn from_fn(mut value: impl FnMut(usize) -> u32) -> Self {
        let mut lanes = Self::ZERO;
        for lane in 0..LANES {
            lanes.0[lane] = value(lane);
        }
        lanes
    }

    /// Copies the lanes of `new` that `mask` selects.
    pub(crate) fn merge(&mut self, new: &Self, mask: u32) {
        if mask == u32::MAX {
            *self = *new;
        } else {
            active(mask).for_each(|lane| self[lane] = new[lane]);
        }
    }
}

impl Deref for Lanes {
    type Target = [u32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Lanes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// The lanes whose bit is set in `mask`, lowest first.
#[inline(always)]
pub(crate) fn active(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
