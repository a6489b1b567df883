//! The barriers of the global wave sync unit, which cooperative kernels use.

use std::sync::{Mutex, MutexGuard, PoisonError};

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
    pub(crate) fn arrive(&self, index: usize, others: u32) -> u64 {
        let barrier = &mut self.lock()[index];
        let round = barrier.round;
        barrier.arrived += 1;
        if barrier.arrived > others {
            *barrier = GridBarrier { round: round + 1, arrived: 0 };
        }
        round
    }

    pub(crate) fn round(&self, index: usize) -> u64 {
        self.lock()[index].round
    }
}
