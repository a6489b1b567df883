//! One resident work-group: its waves take turns on one host thread.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::kernel::{Items, Kernel, item};
use crate::Error;
use crate::engine::{Entry, Exit, LANES, Lanes, Program, Sgpr, Unit, Vgpr, Wave, active};

/// How a group's turn ended, from the least progress to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    /// Its waves can do nothing until the time, the host or another group moves on.
    Idle,
    /// Its waves may be waiting, but their state changes.
    Polling,
    Working,
    Finished,
}

/// A wave, and what its registers were when it last seemed to wait.
struct Slot {
    wave: Box<Wave>,
    digest: u64,
}

/// The waves and the LDS of a work-group. It is reused for group after group.
#[derive(Default)]
pub(super) struct Group {
    position: [u32; 3],
    slots: Vec<Slot>,
    lds: Vec<Lanes>,
    /// A bit for each wave that has not ended.
    live: u32,
    /// A bit for each wave that waits at the barrier.
    arrived: u32,
    /// Whether any of its waves has polled.
    pub has_polled: bool,
}

impl Group {
    /// Becomes the group with a flat index, with all its waves at `entry`.
    pub(super) fn start(&mut self, kernel: &Kernel, index: u64, items: &mut Items, entry: Entry) {
        self.position = kernel.group_position(index);
        items.resize(kernel.group_size(self.position));
        let waves = items.rows.len().div_ceil(kernel.halves());
        while self.slots.len() < waves {
            self.slots.push(Slot { wave: Wave::new(), digest: 0 });
        }
        for (index, Slot { wave, .. }) in self.slots[..waves].iter_mut().enumerate() {
            kernel.start_wave(wave, self.position, items, index);
            wave.next = entry;
            wave.refuel();
        }
        self.lds.resize(kernel.lds_rows, Lanes::ZERO);
        (self.live, self.arrived, self.has_polled) = (u32::MAX >> (32 - waves), 0, false);
    }

    pub(super) fn waves(&self) -> usize {
        self.live.count_ones() as usize
    }

    /// How many waves it has memory for.
    pub(super) fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// Runs the waves until all have ended, or one has used up its time slice.
    ///
    /// # Safety
    ///
    /// The group must have been started with an entry of `program`.
    pub(super) unsafe fn run(
        &mut self,
        kernel: &Kernel,
        program: &mut Program,
        unit: &mut Unit,
    ) -> Result<Turn, Error> {
        std::mem::swap(&mut self.lds, &mut unit.lds);
        let mut turn = None;
        while self.live != 0 && turn.is_none() {
            for index in active(self.live & !self.arrived) {
                let slot = &mut self.slots[index];
                // SAFETY: the wave started in `program`, and has run only there.
                match unsafe { program.resume(&mut slot.wave, unit) } {
                    Exit::Barrier => self.arrived |= 1 << index,
                    Exit::End => {
                        self.live &= !(1 << index);
                        self.has_polled |= slot.wave.activity.polled;
                    }
                    Exit::Blocked => turn = turn.max(Some(Turn::Idle)),
                    Exit::Jump | Exit::IndirectJump => {
                        turn = turn.max(Some(slot.end_slice(kernel)))
                    }
                    Exit::Fault => return Err(self.error(kernel, program, unit, index)),
                }
            }
            if self.arrived == self.live {
                self.arrived = 0;
            }
        }
        std::mem::swap(&mut self.lds, &mut unit.lds);
        Ok(turn.unwrap_or(Turn::Finished))
    }

    #[cold]
    fn error(&self, kernel: &Kernel, program: &Program, unit: &mut Unit, index: usize) -> Error {
        let wave = &self.slots[index].wave;
        let fault = unit.fault.take().expect("a wave that faults says why");
        let (pc, half) = program.locate(wave.next).expect("the wave runs in this program");
        // An error of the whole wave goes to its first active lane.
        let exec = wave[Sgpr::EXEC.offset(half)];
        let lane = active(exec).find(|&lane| lane >= fault.lane).unwrap_or(0);
        let flat = (index * kernel.halves() + half) * LANES + lane;
        let work_item = item(kernel.group_size(self.position), flat as u32);
        Error { kind: fault.kind, pc, work_group: self.position, work_item }
    }
}

impl Slot {
    /// Judges the slice that the wave has just used up, and gives it another.
    fn end_slice(&mut self, kernel: &Kernel) -> Turn {
        let activity = self.wave.activity;
        self.wave.refuel();
        if !activity.polled {
            return Turn::Working;
        }
        if activity.read_clock && !activity.stored {
            return Turn::Idle;
        }
        let mut hasher = FxHasher::default();
        self.wave.sgprs::<128>(Sgpr(0)).hash(&mut hasher);
        for half in 0..kernel.halves() {
            for number in 0..kernel.vgprs {
                self.wave[Vgpr::named(number as u8, half)].0.hash(&mut hasher);
            }
        }
        let previous = std::mem::replace(&mut self.digest, hasher.finish());
        if previous == self.digest { Turn::Idle } else { Turn::Polling }
    }
}
