//! One resident work-group: its waves take turns on one host thread.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::kernel::{Items, Kernel, item};
use super::program::Program;
use crate::engine::{
    ComputeUnit, Entry, Exit, LANES, Lanes, Sgpr, Vgpr, Wave, Wavefronts, Waves, active,
};
use crate::error::Error;

/// How a group's turn ended, from the least progress to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    /// Its waves can do nothing until the time, the host or another group moves on.
    Idle,
    /// Its waves wait for the time, and have not yet seen all that has passed.
    Lagging,
    /// Its waves may be waiting, but their state changes.
    Polling,
    Working,
    Finished,
}

/// The waves and the LDS of a work-group. It is reused for group after group.
#[derive(Default)]
pub(super) struct Group {
    position: [u32; 3],
    wavefronts: Wavefronts,
    lds: Vec<Lanes>,

    /// A bit for each wave that waits at the barrier.
    arrived: u32,
}

impl Group {
    /// Becomes the group with a flat index, with all its waves at `entry`.
    pub(super) fn start(&mut self, kernel: &Kernel, index: u64, items: &mut Items, entry: Entry) {
        self.position = kernel.group_position(index);
        items.resize(kernel.group_size(self.position), kernel.packed_axes);
        let waves = items.rows.len().div_ceil(kernel.halves());
        if self.wavefronts.waves.len() < waves {
            self.wavefronts.waves = Waves::new(waves);
        }
        for (index, wave) in self.wavefronts.waves[..waves].iter_mut().enumerate() {
            kernel.start_wave(wave, self.position, items, index);
            (wave.next, wave.clock_seen) = (entry, None);
            wave.refuel();
        }
        self.wavefronts.behind = 0;
        self.lds.resize(kernel.lds_rows, Lanes::ZERO);
        (self.wavefronts.live, self.arrived) = (u32::MAX >> (32 - waves), 0);
    }

    pub(super) fn waves(&self) -> usize {
        self.wavefronts.live.count_ones() as usize
    }

    /// How many waves it has memory for.
    pub(super) fn capacity(&self) -> usize {
        self.wavefronts.waves.len()
    }

    /// Runs the waves until all have ended, or those that can run have used up their time slices.
    ///
    /// # Safety
    ///
    /// The group must have been started with an entry of `program`.
    pub(super) unsafe fn run(
        &mut self,
        kernel: &Kernel,
        program: &mut Program,
        unit: &mut ComputeUnit,
    ) -> Result<Turn, Error> {
        std::mem::swap(&mut self.lds, &mut unit.lds);
        let (mut turn, mut runnable) = (None, self.wavefronts.live & !self.arrived);
        while runnable != 0 {
            // SAFETY: the waves started in `program`, and have run only there.
            let exits = unsafe { self.wavefronts.run_block(runnable, kernel.waves_together, unit) };
            if exits.by(Exit::Fault) != 0 {
                return Err(self.error(kernel, program, unit));
            }
            let indirect = exits.by(Exit::IndirectJump);
            for index in active(exits.by(Exit::Jump) | indirect) {
                let wave = &mut self.wavefronts.waves[index];
                // SAFETY: as above.
                unsafe { program.follow(wave, indirect >> index & 1 != 0, &mut unit.memory) };
                wave.fuel -= 1;
                if wave.fuel < 0 {
                    turn = turn.max(Some(end_slice(wave, kernel)));
                    runnable &= !(1 << index);
                }
            }
            if exits.by(Exit::Blocked) != 0 {
                turn = turn.max(Some(Turn::Idle));
            }
            self.arrived |= exits.by(Exit::Barrier);
            self.wavefronts.live &= !exits.by(Exit::End);
            runnable &= self.wavefronts.live & !self.arrived & !exits.by(Exit::Blocked);
            self.wavefronts.behind &= runnable;
            if self.arrived == self.wavefronts.live {
                runnable = std::mem::take(&mut self.arrived);
                self.wavefronts.behind = runnable;
                // A loop that holds a barrier must also give way to other groups.
                if turn.is_some() {
                    break;
                }
            }
        }
        std::mem::swap(&mut self.lds, &mut unit.lds);
        Ok(turn.filter(|_| self.wavefronts.live != 0).unwrap_or(Turn::Finished))
    }

    #[cold]
    fn error(&self, kernel: &Kernel, program: &Program, unit: &mut ComputeUnit) -> Error {
        let index = self.wavefronts.first_to_fault;
        let wave = &self.wavefronts.waves[index];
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

/// Judges the slice that a wave has just used up, and gives it another.
#[cold]
fn end_slice(wave: &mut Wave, kernel: &Kernel) -> Turn {
    /// Fewer readings of the clock in a slice may be measurements of the work between them.
    const READS_OF_A_WAIT: u32 = 8;
    let activity = wave.activity;
    wave.refuel();
    let waits_for_time = activity.clock_reads >= READS_OF_A_WAIT && !activity.stored;
    wave.clock_seen = waits_for_time.then_some(activity.time);
    if !activity.polled {
        return Turn::Working;
    }
    if activity.clock_reads > 0 && !activity.stored {
        return if activity.lags { Turn::Lagging } else { Turn::Idle };
    }
    let mut hasher = FxHasher::default();
    wave.sgprs::<128>(Sgpr(0)).hash(&mut hasher);
    for half in 0..kernel.halves() {
        for number in (0..kernel.vgprs).chain(Vgpr::AGPRS..Vgpr::AGPRS + kernel.agprs) {
            wave[Vgpr::named(number, half)].0.hash(&mut hasher);
        }
    }
    let previous = std::mem::replace(&mut wave.digest, hasher.finish());
    if previous == wave.digest { Turn::Idle } else { Turn::Polling }
}
