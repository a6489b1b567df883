//! Runs the waves of a group together.
//!
//! A handler applies its op to every wave that is at that op, and then jumps to the next handler.
//! That spreads the cost of the jump, gives the host independent work to overlap, and makes a
//! barrier free when all waves reach it together. Waves that branch forward within a block wait at
//! their target until the others get there.

use std::hint::select_unpredictable;
use std::mem::ManuallyDrop;

use super::{Action, ComputeUnit, Entry, Exit, Flow, Host, Op, Waves};

/// Runs an op and those after it for a set of waves, until all have left the block.
///
/// The op must be in a block that a `Builder` finished, for vector instructions that the host has.
/// The set must not be empty, and each of its bits must be one of the group's waves.
pub(super) type Handler = unsafe fn(&mut Wavefronts, *const Op, &mut ComputeUnit, u32);

/// The waves of one group. A set of them is a mask with a bit for each.
#[derive(Default)]
pub(crate) struct Wavefronts {
    pub waves: Waves,
    /// The waves that have not ended.
    pub live: u32,
    /// The waves that have not waited for global memory since the last barrier. They run first.
    pub behind: u32,
    /// The wave that the unit's fault belongs to.
    pub first_to_fault: usize,
    /// The waves that are in the current block.
    inside: u32,
    exits: Exits,
}

/// The waves that left a block in each way.
#[derive(Clone, Copy, Default)]
pub(crate) struct Exits([u32; Exit::Fault as usize + 1]);

impl Exits {
    #[inline(always)]
    pub(crate) fn by(&self, exit: Exit) -> u32 {
        self.0[exit as usize]
    }
}

impl Wavefronts {
    /// Runs the first of `candidates` to the end of its block, with the others that are at the same
    /// op, up to `most` in all.
    ///
    /// # Safety
    ///
    /// Each candidate's `next` must come from a program that is still alive.
    #[inline(always)]
    pub(crate) unsafe fn run_block(
        &mut self,
        candidates: u32,
        most: usize,
        unit: &mut ComputeUnit,
    ) -> Exits {
        let behind = candidates & self.behind;
        let candidates = if behind == 0 { candidates } else { behind };
        let leader = &self.waves[candidates.trailing_zeros() as usize];
        // Waves in step would make each other's compare-and-swap loops fail.
        let (Entry(op), most) = (leader.next, if leader.activity.polled { 1 } else { most });
        let together = super::active(candidates).filter(|&index| self.waves[index].next.0 == op);
        let running = together.take(most.max(1)).fold(0, |set, index| set | 1 << index);
        (self.inside, self.exits) = (running, Exits::default());
        // SAFETY: a program never drops or moves the ops of a block, and it makes them for vector
        // instructions that the host has. The set holds the first candidate, and only waves.
        unsafe { ((*op).handler)(self, op, unit, running) };
        self.exits
    }

    /// Takes a set of waves out of the block at an op.
    #[inline(always)]
    fn leave(&mut self, set: u32, op: *const Op, exit: Exit) {
        let next = Entry(op.wrapping_add(matches!(exit, Exit::Barrier | Exit::Pause).into()));
        for index in super::active(set) {
            if let Some(wave) = self.waves.get_mut(index) {
                wave.next = next;
            }
        }
        if exit == Exit::Fault && self.exits.by(exit) == 0 {
            self.first_to_fault = set.trailing_zeros() as usize;
        }
        self.exits.0[exit as usize] |= set;
        self.inside ^= set;
    }
}

/// The body of every handler. Its last call compiles to a jump; where it does not, the length of a
/// block bounds the depth.
///
/// # Safety
///
/// As for a [`Handler`].
#[inline(always)]
pub(super) unsafe fn step<A: Action, H: Host>(
    wavefronts: &mut Wavefronts,
    op: *const Op,
    unit: &mut ComputeUnit,
    mut running: u32,
) {
    // SAFETY: the op is in a finished block, whose skips stay inside it and whose last op makes all
    // waves leave. A wave that is inside but not running waits at a later op. The copy of the op is
    // never dropped.
    unsafe {
        let copy = ManuallyDrop::new(op.read());
        let operands = if A::SELF_CONTAINED { &*copy } else { &*op };

        let (mut remaining, mut branching) = (running, 0);
        let needed = A::begin(wavefronts, running);
        std::hint::assert_unchecked(remaining != 0);
        let waves = wavefronts.waves.as_mut_ptr();
        while needed && remaining != 0 {
            let (wave, bit) = (
                &mut *waves.add(remaining.trailing_zeros() as usize),
                remaining & remaining.wrapping_neg(),
            );
            match A::run::<H>(wave, operands, unit) {
                Flow::Next => {}
                Flow::Again => continue,
                Flow::Branch(taken) => branching |= select_unpredictable(taken, bit, 0),
                Flow::Exit(exit) => {
                    wavefronts.leave(bit, op, exit);
                    running ^= bit;
                }
            }
            remaining &= remaining - 1;
        }

        let mut next = op.add(1);
        running ^= branching;
        if branching != 0 && operands.immediate == 0 {
            wavefronts.leave(branching, op, Exit::Jump);
        } else if branching != 0 {
            let target = op.add(operands.immediate as usize);
            (*target).waiting.set((*target).waiting.get() | branching);
            if branching == wavefronts.inside {
                next = target;
            }
        }
        if running == 0 {
            if wavefronts.inside == 0 {
                return;
            }
            while (*next).waiting.get() == 0 {
                next = next.add(1);
            }
        }
        ((*next).handler)(wavefronts, next, unit, running | (*next).waiting.take());
    }
}
