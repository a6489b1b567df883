//! The recording of one runtime in one process.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hiptape_protocol::switches;
use hiptape_trace::write::Writer;
use hiptape_trace::{DataMode, Header, Note, Switches, driver_note};

use crate::kernels::Kernels;
use crate::runtime::Runtime;
use crate::settings::{self, Settings};
use crate::track::Tracker;
use crate::{code, notice};

/// No lock in here is held across a call into the runtime.
pub(crate) struct Session {
    pub(crate) writer: Writer,
    kernels: Mutex<Kernels>,
    kernels_version: AtomicU64,
    tracker: Mutex<Tracker>,
    /// Held from when a call is timed until it has the tracker.
    turn: Mutex<()>,
    /// Whether the tracker has nothing to follow, so that a launch need not wait for its lock.
    tracks_nothing: AtomicBool,
    stopped: AtomicBool,
}

impl Session {
    /// Creates the tape, or says why it cannot.
    pub(crate) fn start(runtime: &Runtime) -> Option<Session> {
        let settings = settings::get();
        let writer = create_tape(settings, &header(settings.data, runtime))
            .inspect_err(|error| {
                notice::say(format_args!(
                    "cannot write {:?}: {error}; no call is recorded",
                    settings.tape
                ));
            })
            .ok()?;
        let unknown = runtime.unknown_functions.iter().cloned().map(Note::Unrecorded);
        let losses = notice::losses().into_iter().map(Note::RecorderFailure);
        unknown.chain(losses).for_each(|note| writer.note(&note));
        // A launcher knows the device, also where that is not AMD's.
        if settings.claims.is_none() {
            code::gpus().iter().for_each(|name| writer.note(&Note::Architecture(name.clone())));
            driver_note().inspect(|note| writer.note(note));
        }
        if settings.stubs {
            writer.note(&Note::Fact { name: "kernels".to_owned(), value: "stub".to_owned() });
        }
        writer.note_when_runtime_starts(|| Switches::of_this_process(switches::current()).notes());
        Some(Session {
            kernels: Mutex::new(Kernels::new(writer.clone())),
            writer,
            kernels_version: AtomicU64::new(0),
            tracker: Mutex::default(),
            turn: Mutex::default(),
            tracks_nothing: AtomicBool::new(true),
            stopped: AtomicBool::new(false),
        })
    }

    pub(crate) fn kernels(&self) -> MutexGuard<'_, Kernels> {
        self.kernels.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The kernels, for a call that loads, names or unloads some.
    pub(crate) fn kernels_to_change(&self) -> MutexGuard<'_, Kernels> {
        let kernels = self.kernels();
        self.kernels_version.fetch_add(1, Relaxed);
        kernels
    }

    #[inline]
    pub(crate) fn kernels_version(&self) -> u64 {
        self.kernels_version.load(Relaxed)
    }

    /// Makes the tape's order that in which the tracker sees calls, as samples of shared memory need.
    #[inline]
    pub(crate) fn take_turn(&self) -> Option<MutexGuard<'_, ()>> {
        let is_needed = !self.tracks_nothing.load(Relaxed);
        is_needed.then(|| self.turn.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn track<T>(&self, work: impl FnOnce(&mut Tracker) -> T) -> T {
        let mut tracker = self.tracker.lock().unwrap_or_else(PoisonError::into_inner);
        let result = work(&mut tracker);
        self.tracks_nothing.store(tracker.has_nothing_to_follow(), Relaxed);
        result
    }

    /// As [`Tracker::can_ignore`].
    #[inline]
    pub(crate) fn can_ignore(&self, handed_over: &[u8]) -> bool {
        self.tracks_nothing.load(Relaxed) || self.track(|tracker| tracker.can_ignore(handed_over))
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Ends the recording after a panic. Calls are still forwarded.
    #[cold]
    pub(crate) fn stop(&self) {
        if !self.stopped.swap(true, Relaxed) {
            let message = "the recorder failed, so later calls are missing";
            notice::say(message);
            self.writer.note(&Note::RecorderFailure(message.to_owned()));
        }
    }
}

fn header(data: DataMode, runtime: &Runtime) -> Header {
    // Arguments may be prompts or secrets.
    let words = if data == DataMode::Full { usize::MAX } else { 1 };
    Header {
        hip_major: runtime.hip_major,
        data,
        pid: process::id(),
        parent_pid: parent_id(),
        command: settings::command()
            .iter()
            .take(words)
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
        library: runtime.library.clone(),
    }
}

/// The first to come gets the name that was asked for, and the others one beside it.
fn create_tape(settings: &Settings, header: &Header) -> io::Result<Writer> {
    let Settings { tape, claims, membership, .. } = settings;
    let is_first = claims.as_ref().is_none_or(|claims| claims.claim(tape));
    if fs::metadata(tape).is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    // An earlier run's tape goes only now that there is a new one.
    claims.iter().filter(|_| is_first).for_each(|claims| claims.remove_earlier(tape));
    let mut attempt = usize::from(!is_first);
    let (writer, path) = loop {
        let path = tape_name(tape, attempt);
        match Writer::create_in(&path, header, membership) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
            writer => break (writer?, path),
        }
    };
    if !claims.as_ref().is_some_and(|claims| claims.confirm(&path)) && attempt > 0 {
        notice::say(format_args!("{tape:?} is taken; this process writes {path:?}"));
    }
    Ok(writer)
}

/// `app.tape`, then `app.PID.tape`, `app.PID-2.tape` and so on: `exec` and containers repeat a pid.
fn tape_name(tape: &Path, attempt: usize) -> PathBuf {
    let mut extension = OsString::from(match attempt {
        0 => return tape.to_owned(),
        1 => process::id().to_string(),
        _ => format!("{}-{attempt}", process::id()),
    });
    if let Some(original) = tape.extension() {
        extension.extend([".".as_ref(), original]);
    }
    tape.with_extension(extension)
}
