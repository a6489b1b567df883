//! Reads tapes. Damage costs only the part that it touches, and is reported.

mod blobs;
mod calls;
mod decode;
mod error;
mod events;
mod frames;
mod images;
mod index;
mod merge;
mod rewrite;
mod schema;
mod set;
mod thread_calls;
mod trim;

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use hiptape_api::model::Abi;

pub use self::calls::{Calls, Scan, ScannedCall};
pub use self::error::{Cause, Error};
use self::frames::FrameFile;
use self::index::Index;
use self::merge::Merge;
pub use self::rewrite::finish;
pub use self::set::TapeSet;
pub use self::trim::Replacement;
use crate::wire::Malformed;
use crate::{Ending, Header, Membership, Note, Switches};

/// An open tape. Clones share it.
#[derive(Clone)]
pub struct Tape {
    shared: Arc<Shared>,
}

struct Shared {
    path: PathBuf,
    file: FrameFile,
    index: Index,
    nanoseconds_per_tick: f64,
    unused_images: OnceLock<HashSet<u128>>,
}

/// A thread of the recorded process that called HIP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// Its number on the tape, as in [`CallId`](crate::CallId).
    pub number: u32,
    /// The id that the operating system gave it.
    pub os_id: u32,
}

impl Tape {
    /// Opens a tape, which need not be finished or whole.
    pub fn open(path: impl AsRef<Path>) -> Result<Tape, Error> {
        let path = path.as_ref();
        let file = FrameFile::open(path).map_err(|cause| Error::new(path, cause))?;
        let index = Index::build(&file).map_err(|cause| Error::new(path, cause))?;
        let nanoseconds_per_tick = match index.heading.timing.ticks_per_second {
            0 => 1.0,
            rate => 1e9 / rate as f64,
        };
        let unused_images = OnceLock::new();
        let shared = Shared { path: path.into(), file, index, nanoseconds_per_tick, unused_images };
        Ok(Tape { shared: Arc::new(shared) })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.shared.path
    }

    /// The format that it was written in.
    pub fn format(&self) -> u32 {
        self.file().preamble.format
    }

    /// The size of its file.
    pub fn size(&self) -> u64 {
        self.file().size
    }

    /// Whether a process is still recording to it.
    pub fn is_being_written(&self) -> bool {
        let file = File::open(self.path());
        file.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    /// What was known when the recording started.
    pub fn header(&self) -> &Header {
        &self.index().heading.header
    }

    /// The recording and the job that it belongs to.
    pub fn membership(&self) -> &Membership {
        &self.index().heading.membership
    }

    /// What steered the runtime; `None` if the tape does not say.
    pub fn switches(&self) -> Option<Switches> {
        Switches::from_tape(self)
    }

    /// The value of the first [`Note::Fact`] with this name, such as `runtime`, `device` or `driver`.
    pub fn fact<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.facts(name).next()
    }

    /// The values of all such notes, in the order written.
    pub fn facts<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a str> {
        self.notes().iter().filter_map(move |note| match note {
            Note::Fact { name, value } if name == wanted => Some(value.as_str()),
            _ => None,
        })
    }

    /// When the recording started.
    pub fn started(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.index().heading.timing.started)
    }

    /// The ABI that its numbers belong to.
    pub fn abi(&self) -> Abi {
        Abi::of_major(self.header().hip_major)
    }

    /// Its notes, in the order written.
    pub fn notes(&self) -> &[Note] {
        &self.index().notes
    }

    /// How the process ended, if a launcher saw that.
    pub fn ending(&self) -> Option<Ending> {
        self.notes().iter().rev().find_map(|note| match note {
            Note::Ended(ending) => Some(*ending),
            _ => None,
        })
    }

    /// The architectures of the GPUs, each once.
    pub fn architectures(&self) -> impl Iterator<Item = &str> {
        self.texts(|note| if let Note::Architecture(text) = note { Some(text) } else { None })
    }

    /// What the simulator, the bridge or the replayer lacked, each once.
    pub fn gaps(&self) -> impl Iterator<Item = &str> {
        self.texts(|note| if let Note::Gap(text) = note { Some(text) } else { None })
    }

    /// How the recorder failed, each once.
    pub fn recorder_failures(&self) -> impl Iterator<Item = &str> {
        self.texts(|note| if let Note::RecorderFailure(text) = note { Some(text) } else { None })
    }

    /// The functions that the runtime has and the recorder did not know, each once.
    pub fn unrecorded(&self) -> impl Iterator<Item = &str> {
        self.texts(|note| if let Note::Unrecorded(text) = note { Some(text) } else { None })
    }

    /// The threads that called HIP, by number.
    pub fn threads(&self) -> &[Thread] {
        &self.index().threads
    }

    /// The calls of all threads, by the time of their entry. One that returns a handle or an
    /// allocation stands at the time of its return, and a nested one follows the call around it.
    ///
    /// Calls that are damaged are left out; see [`damage`](Self::damage).
    pub fn calls(&self) -> Calls {
        self.scan().calls()
    }

    /// The same calls, of which only those that are asked for are decoded, and into memory that is
    /// used again.
    pub fn scan(&self) -> Scan {
        Scan::new(self, Merge::new(self))
    }

    /// The damage that has been found so far. Reading the calls and payloads finds the rest.
    pub fn damage(&self) -> Vec<String> {
        self.index().damage.findings()
    }

    /// Fails if any damage has been found so far.
    pub fn check_damage(&self) -> Result<(), Error> {
        let damage = self.damage();
        if damage.is_empty() { Ok(()) } else { Err(self.error(Cause::Damaged(damage.join("; ")))) }
    }

    /// Every reason so far to doubt that the tape shows all that the runtime did, and only that.
    pub fn doubts(&self) -> Vec<String> {
        let gaps = self.gaps().map(|gap| format!("unsupported: {gap}"));
        let failures = self.recorder_failures().map(|text| format!("the recorder failed: {text}"));
        let damage = self.damage().into_iter().map(|text| format!("the tape is damaged: {text}"));
        gaps.chain(failures).chain(damage).collect()
    }

    /// The calls of the thread at this position in [`threads`](Self::threads), counted from 0.
    pub(crate) fn thread_calls(&self, position: usize) -> Calls {
        Scan::new(self, Merge::of_thread(self, position)).calls()
    }

    /// A key that sorts threads in the order that the process started them.
    pub(crate) fn start_order(&self, thread: Thread) -> (u32, u32) {
        // Ids rise from the process's own, and wrap around.
        (thread.os_id.wrapping_sub(self.header().pid), thread.number)
    }

    fn texts(&self, pick: fn(&Note) -> Option<&String>) -> impl Iterator<Item = &str> {
        let mut seen = HashSet::new();
        self.notes().iter().filter_map(pick).map(String::as_str).filter(move |it| seen.insert(*it))
    }

    fn file(&self) -> &FrameFile {
        &self.shared.file
    }

    #[inline]
    fn index(&self) -> &Index {
        &self.shared.index
    }

    #[inline]
    pub(crate) fn nanoseconds(&self, tick: u64) -> u64 {
        // The processor converts only signed numbers in one step.
        ((tick as i64 as f64 * self.shared.nanoseconds_per_tick) as i64).max(0) as u64
    }

    #[cold]
    fn report_lost_calls(&self, thread: u32, Malformed(cause): Malformed) {
        self.index().damage.report(format!("calls of thread {thread} are lost: {cause}"));
    }

    fn error(&self, cause: impl Into<Cause>) -> Error {
        Error::new(self.path(), cause)
    }
}
