//! One host thread's share of a dispatch.
//!
//! A thread normally runs one group at a time, and groups start in the order of the grid. When the
//! resident groups seem to wait, it admits another, since that may be the one they wait for. When
//! they all provably wait, it sleeps.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::Grid;
use super::group::{Group, Turn};
use super::kernel::Items;
use super::program::Program;
use crate::engine::{ComputeUnit, DefaultFloatMode, Entry, HostVectors, Memory};
use crate::error::{Error, ErrorKind};
use crate::isa::Isa;

/// A dispatch gets more threads once it has run for this long.
const RECRUIT_AFTER: Duration = Duration::from_micros(100);
/// Groups that only poll get company once none has finished for this long.
const ADMIT_AFTER: Duration = Duration::from_millis(1);
/// Idle groups are retried for this long between naps.
const AWAKE: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(2);
/// The waves that the largest gfx1030 holds. Only a cooperative dispatch gets more.
const RESIDENT_WAVES: usize = 2560;
/// What a cache keeps between dispatches.
const CACHED_WAVES: usize = 64;
const CACHED_OPS: usize = 1 << 19;

/// What a thread keeps from one dispatch to the next.
#[derive(Default)]
struct Cache {
    /// By instruction set, entry point, wave size and host vectors.
    programs: FxHashMap<(&'static Isa, u64, bool, HostVectors), Program>,
    /// The ops in `programs`.
    ops: usize,
    spare_groups: Vec<Group>,
    items: Items,
}

/// The caches that no thread is using.
fn idle_caches() -> MutexGuard<'static, Vec<Cache>> {
    static CACHES: Mutex<Vec<Cache>> = Mutex::new(Vec::new());
    CACHES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs groups until none is left. Calls `recruit` once if more threads would help.
pub(super) fn work(grid: &Grid, mut memory: Memory, recruit: &mut dyn FnMut()) {
    let _float_mode = DefaultFloatMode::enter();
    let mut cache = idle_caches().pop().unwrap_or_default();
    let kernel = &grid.kernel;
    let key = (kernel.isa, kernel.entry, kernel.wave64, grid.resources.vectors);
    let cached = cache.programs.remove(&key).inspect(|program| cache.ops -= program.size());
    let mut program = cached
        .filter(|program| program.is_current(&mut memory))
        .unwrap_or_else(|| Program::new(kernel.isa, grid.resources.vectors, kernel.wave64));

    let mut worker = Worker {
        grid,
        entry: program.entry(kernel.entry, kernel.mode, &mut memory),
        program: &mut program,
        unit: ComputeUnit { memory, lds: Vec::new(), grid_barriers: &grid.barriers, fault: None },
        cache: &mut cache,
        resident: Vec::new(),
        claimed: 0..0,
    };
    if let Err(error) = worker.run(recruit) {
        grid.error.get_or_init(|| error);
    }

    if cache.ops + program.size() > CACHED_OPS {
        (cache.programs, cache.ops) = Default::default();
    }
    cache.ops += program.size();
    cache.programs.insert(key, program);
    let mut waves = 0;
    cache.spare_groups.retain(|group| {
        waves += group.capacity();
        waves <= CACHED_WAVES
    });
    idle_caches().push(cache);
}

struct Worker<'a> {
    grid: &'a Grid,
    program: &'a mut Program,
    entry: Entry,
    unit: ComputeUnit<'a>,
    cache: &'a mut Cache,
    resident: Vec<Group>,
    /// Groups that this thread has taken but not started.
    claimed: Range<u64>,
}

impl Worker<'_> {
    fn run(&mut self, recruit: &mut dyn FnMut()) -> Result<(), Error> {
        let mut alone_since = (self.grid.kernel.groups > 1).then(Instant::now);
        let mut stall: Option<Stall> = None;
        while (!self.resident.is_empty() || self.admit()) && self.grid.error.get().is_none() {
            self.unit.memory.device.while_running();
            if self.unit.memory.device.cancelled() {
                return Err(ErrorKind::Cancelled.into());
            }
            self.unit.memory.refresh();
            let turn = self.round()?;
            if alone_since.take_if(|since| since.elapsed() > RECRUIT_AFTER).is_some() {
                recruit();
            }
            if turn >= Turn::Working {
                stall = None;
                continue;
            }
            let stall = stall.get_or_insert_with(Stall::new);
            let is_due = self.grid.kernel.cooperative || stall.began.elapsed() > ADMIT_AFTER;
            // Doubling keeps the rounds that it takes to admit a whole grid few.
            let wanted = if turn <= Turn::Lagging { self.resident.len() } else { 1 };
            let admitted = is_due && alone_since.is_none() && self.admit_more(wanted);
            if turn != Turn::Lagging {
                stall.rest(turn == Turn::Idle && !admitted);
            }
        }
        Ok(())
    }

    /// Starts up to `count` groups beside the resident ones. Returns whether it started any.
    fn admit_more(&mut self, count: usize) -> bool {
        let waves = self.resident.iter().map(Group::waves).max().unwrap_or(1);
        let share = (RESIDENT_WAVES / waves).div_ceil(self.grid.resources.threads.get());
        let room = share.saturating_sub(self.resident.len());
        let count = if self.grid.kernel.cooperative { count } else { count.min(room) };
        (0..count).take_while(|_| self.admit()).count() > 0
    }

    /// Starts the next group, if there is one.
    fn admit(&mut self) -> bool {
        if self.claimed.is_empty() {
            self.claimed = self.grid.claim();
        }
        let Some(index) = self.claimed.next() else { return false };
        let mut group = self.cache.spare_groups.pop().unwrap_or_default();
        group.start(&self.grid.kernel, index, &mut self.cache.items, self.entry);
        self.resident.push(group);
        true
    }

    /// Gives each resident group a turn, and returns the most that any achieved.
    fn round(&mut self) -> Result<Turn, Error> {
        let (mut best, mut index) = (Turn::Idle, 0);
        while let Some(group) = self.resident.get_mut(index) {
            // SAFETY: `admit` started the group at an entry of this program.
            let turn = unsafe { group.run(&self.grid.kernel, self.program, &mut self.unit) }?;
            if turn < Turn::Working && !self.grid.has_polled.load(Relaxed) {
                self.grid.has_polled.store(true, Relaxed);
            }
            if turn == Turn::Finished {
                self.cache.spare_groups.push(self.resident.remove(index));
            } else {
                index += 1;
            }
            best = best.max(turn);
        }
        Ok(best)
    }
}

/// A time in which no group of a thread finishes or works.
struct Stall {
    began: Instant,
    idle_since: Instant,
    awake_since: Instant,
}

impl Stall {
    fn new() -> Self {
        let now = Instant::now();
        Self { began: now, idle_since: now, awake_since: now }
    }

    /// Sleeps if the groups are idle, longer as that lasts. Staying awake between naps bounds the
    /// delay of a loop that reads the clock but does not wait for it.
    fn rest(&mut self, idle: bool) {
        let now = Instant::now();
        if !idle {
            (self.idle_since, self.awake_since) = (now, now);
        } else if now - self.awake_since > AWAKE {
            std::thread::sleep(((now - self.idle_since) / 8).min(LONGEST_NAP));
            self.awake_since = Instant::now();
        }
    }
}
