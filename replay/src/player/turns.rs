//! Keeps the players of several processes in their recorded order.
//!
//! The pipes and MPI messages that ordered the processes are on no tape, but their effect is: a call
//! starts only once the other processes' calls that had returned before it have returned.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{io, thread};

use hiptape_trace::Call;
use memmap2::MmapRaw;
use serde::{Deserialize, Serialize};

const BOARD: &str = "turns";
const POLL_INTERVAL: Duration = Duration::from_micros(200);
/// The time of a player that has made all its calls.
const FINISHED: u64 = u64::MAX;

/// One player's place among those of a recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// The folder that all of them share.
    pub(crate) folder: PathBuf,
    pub(crate) index: usize,
    pub(crate) players: usize,
    /// The recording's clock at its tape's time zero, and nanoseconds of that clock for one of the tape's.
    pub(crate) clock: (u64, f64),
}

/// What the players know of each other, in a file that all of them map.
pub(crate) struct Board(MmapRaw);

#[repr(C)]
struct Slot {
    /// When the call that the player is at had returned, on the recording's clock.
    time: AtomicU64,
    /// Not zero once its process is gone.
    has_ended: AtomicU64,
}

impl Board {
    pub(crate) fn open(folder: &Path, players: usize) -> io::Result<Board> {
        let file = File::options().create(true).read(true).append(true).open(folder.join(BOARD))?;
        file.set_len((players * size_of::<Slot>()) as u64)?;
        MmapRaw::map_raw(&file).map(Board)
    }

    /// Says that a player's process is gone, so that nobody waits for it.
    pub(crate) fn end(&self, player: usize) {
        self.slots()[player].has_ended.store(1, Ordering::Release);
    }

    fn slots(&self) -> &[Slot] {
        // SAFETY: the mapping is page-aligned and lives as long as `self`; any bytes are valid atomics.
        unsafe {
            std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / size_of::<Slot>())
        }
    }
}

/// A player's side of the [`Board`].
pub(super) struct Turns {
    seat: Seat,
    board: Board,
}

impl Turns {
    pub(super) fn new(seat: &Seat) -> io::Result<Turns> {
        Ok(Turns { board: Board::open(&seat.folder, seat.players)?, seat: seat.clone() })
    }

    /// Says that this is the call whose return the player waits for.
    pub(super) fn attend(&self, call: &Call) {
        self.publish(call.returned.map_or(FINISHED, |time| self.on_shared_clock(time)));
    }

    /// Waits for a call's turn. Fails if a process that had to come first has ended too early.
    pub(super) fn wait_for(&self, call: &Call) -> Result<(), String> {
        self.attend(call);
        let has_come = self.wait_until(self.on_shared_clock(call.entered));
        has_come.then_some(()).ok_or_else(|| {
            "the replay of another process, with which it shares memory or events, ended before this \
             call; `--all` shows why"
                .to_owned()
        })
    }

    /// Keeps the player's memory and events alive until the others have made their calls.
    pub(super) fn finish(&self) {
        self.publish(FINISHED);
        self.wait_until(FINISHED);
    }

    fn on_shared_clock(&self, time: u64) -> u64 {
        let (start, rate) = self.seat.clock;
        start.saturating_add((time as f64 * rate) as u64)
    }

    fn publish(&self, time: u64) {
        self.board.slots()[self.seat.index].time.store(time, Ordering::Release);
    }

    /// Waits until each player has reached a time or ended, and says whether all reached it.
    fn wait_until(&self, time: u64) -> bool {
        let is_behind = |slot: &&Slot| slot.time.load(Ordering::Acquire) < time;
        let slots = self.board.slots();
        while slots.iter().filter(is_behind).any(|it| it.has_ended.load(Ordering::Acquire) == 0) {
            thread::sleep(POLL_INTERVAL);
        }
        !slots.iter().any(|slot| is_behind(&slot))
    }
}
