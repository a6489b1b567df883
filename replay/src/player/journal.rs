//! What the player tells its parent. It holds whatever becomes of the player.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;
use serde::{Deserialize, Serialize};

use crate::assumption::Assumption;
use crate::footprint::Measurements;

const EVENTS: &str = "events";
const POSITION: &str = "position";

/// Why the player did not issue a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Obstacle {
    /// The runtime lacks the function.
    Absent,
    /// It takes a handle or an address that this replay did not get.
    Orphaned,
    /// It drives the run-time compiler, whose product is on the tape.
    Compiles,
    /// Other calls did its work.
    Substituted,
    /// hiptape cannot reproduce it, for this reason.
    Unsupported(String),
}

impl From<String> for Obstacle {
    fn from(reason: String) -> Self {
        Obstacle::Unsupported(reason)
    }
}

/// Something that the replay's own tape does not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Event {
    /// From this call on, its recorded thread is played by this thread.
    Moved { call: u64, os_thread: u32 },
    /// A poll was made this many more times, until the work was done.
    Retried { call: u64, times: u64 },
    /// A call was not issued.
    PassedOver { call: u64, why: Obstacle },
    /// This is the first upload that held addresses.
    UploadedAddresses { call: u64 },
    /// The attachment at this position differs from what the replay has at `address`, which is in `file`.
    ReadBackDiffers { call: u64, position: usize, address: u64, file: PathBuf },
    /// The read-back at this position is not to be compared again, though its bytes differ.
    ReadBackExplained { call: u64, position: usize },
    /// This assumption would have changed what the player did.
    Doubted(Assumption),
    /// This many words of shared memory were taken for the CPU's writes.
    TakenForCpu { call: u64, words: u64 },
    /// The recorder left out a sample here.
    SampleSkipped { call: u64 },
    /// A compile failed with this log.
    CompileFailed { call: u64, log: String },
    /// The wait after this launch gave an error.
    Faulted { call: u64, error: String },
    /// This call stalled, and what it read back on the tape was written for it.
    Released { call: u64 },
    /// The call at the position did not return in time. A kernel that can reach host memory may be running.
    Hung { may_await_host: bool },
    /// The replay did not check something at this call. `what` names it in the plural, with the reason
    /// and with no numbers. With `may_hide`, the verdict cannot be "the same".
    Unchecked { call: u64, what: String, may_hide: bool },
    /// This call was made, but a limit of hiptape's may explain any difference from here on.
    Limit { call: u64, reason: String },
    /// The footprint of the calls so far.
    Measured(Measurements),
    /// The recorded addresses are in use in this process.
    AddressesTaken,
    /// The player could not do its job.
    Failed(String),
    /// All of this many calls were issued or passed over.
    Finished { calls: u64 },
}

/// Two files that parent and player both have open.
pub(crate) struct Journal {
    events: File,
    position: MmapRaw,
}

impl Journal {
    pub(crate) fn open(folder: &Path) -> io::Result<Journal> {
        let open =
            |name| File::options().create(true).read(true).append(true).open(folder.join(name));
        let position = open(POSITION)?;
        position.set_len(size_of::<AtomicU64>() as u64)?;
        Ok(Journal { events: open(EVENTS)?, position: MmapRaw::map_raw(&position)? })
    }

    /// The events in a folder. One that the player did not finish writing is left out.
    pub(crate) fn read(folder: &Path) -> io::Result<Vec<Event>> {
        let text = fs::read(folder.join(EVENTS))?;
        Ok(serde_json::Deserializer::from_slice(&text).into_iter().map_while(Result::ok).collect())
    }

    pub(super) fn write(&self, event: &Event) {
        let line = serde_json::to_vec(event).expect("an event has only text and numbers");
        if (&self.events).write_all(&line).is_err() {
            // Without its events, the parent would misread the replay.
            super::quit(super::EXIT_NO_JOURNAL);
        }
    }

    /// The call that the player last began, or is waiting for.
    pub(crate) fn position(&self) -> Option<u64> {
        self.counter().load(Ordering::Relaxed).checked_sub(1)
    }

    pub(super) fn set_position(&self, call: u64) {
        self.counter().store(call + 1, Ordering::Relaxed);
    }

    fn counter(&self) -> &AtomicU64 {
        // SAFETY: the mapping is aligned, has room, lives as long as `self`, and is only used atomically.
        unsafe { AtomicU64::from_ptr(self.position.as_mut_ptr().cast()) }
    }
}
