//! Reads tapes. Damage costs only the part that it touches, and is reported.

mod blobs;
mod calls;
mod decode;
mod error;
mod events;
mod frames;
mod index;
mod rewrite;
mod schema;
mod set;
mod thread_calls;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hiptape_api::model::Abi;

pub use self::calls::Calls;
pub use self::error::{Cause, Error};
use self::frames::FrameFile;
use self::index::Index;
pub use self::rewrite::finish;
pub use self::set::TapeSet;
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
        let shared = Shared { path: path.into(), file, index, nanoseconds_per_tick };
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
        Calls::new(self)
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

    /// The calls of the thread at this position in [`threads`](Self::threads), with no index.
    pub(crate) fn thread_calls(&self, position: usize) -> impl Iterator<Item = crate::Call> {
        let mut calls = thread_calls::ThreadCalls::new(self, position);
        std::iter::from_fn(move || calls.peek(calls::MAX_WEIGHT).ok().and_then(|_| calls.pop()))
    }

    /// A key that sorts threads in the order that the process started them.
    pub(crate) fn start_order(&self, thread: Thread) -> (u32, u32) {
        // Ids rise from the process's own, and wrap around.
        (thread.os_id.wrapping_sub(self.header().pid), thread.number)
    }

    fn texts(&self, pick: fn(&Note) -> Option<&String>) -> impl Iterator<Item = &str> {
        let mut seen = std::collections::HashSet::new();
        self.notes().iter().filter_map(pick).map(String::as_str).filter(move |it| seen.insert(*it))
    }

    fn file(&self) -> &FrameFile {
        &self.shared.file
    }

    fn index(&self) -> &Index {
        &self.shared.index
    }

    fn nanoseconds(&self, tick: u64) -> u64 {
        (tick as f64 * self.shared.nanoseconds_per_tick) as u64
    }

    fn error(&self, cause: impl Into<Cause>) -> Error {
        Error::new(self.path(), cause)
    }
}
