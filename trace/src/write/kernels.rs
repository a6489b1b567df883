//! What a thread has learned of the kernels that it launches, so that a launch takes no lock.

use std::sync::Arc;

use super::Program;
use crate::ArgumentLayout;

const SLOTS: usize = 256;

#[derive(Default)]
pub(super) struct KnownKernels {
    /// By a hash of the handle; empty before the first launch.
    slots: Vec<Option<Known>>,
}

#[derive(Clone)]
pub(super) struct Known {
    handle: u64,
    /// The version of the program's kernels for which this holds.
    version: u64,
    /// `None` until it is asked for and known.
    pub(super) layout: Option<Arc<[ArgumentLayout]>>,
}

impl KnownKernels {
    /// What is known of a kernel or a variable. The program is told of its first use.
    #[inline]
    pub(super) fn get(&mut self, handle: u64, program: &mut impl Program) -> &mut Known {
        if self.slots.is_empty() {
            self.slots.resize(SLOTS, None);
        }
        let version = program.kernels_version();
        let slot = &mut self.slots[(handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize];
        slot.take_if(|known| (known.handle, known.version) != (handle, version));
        slot.get_or_insert_with(|| {
            program.will_use(handle);
            Known { handle, version, layout: None }
        })
    }
}
