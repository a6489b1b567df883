//! One HIP runtime in this process. Each has a tape of its own.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::{fs, mem};

use hiptape_api::model::{self, Abi};
use hiptape_trace::{Library, Note};

use crate::link::{Object, Route, newer_functions, with_objects};
use crate::plan::Plan;
use crate::recorder::Recorder;
use crate::registrations::Registrations;
use crate::session::Session;
use crate::thread::{Errno, Thread};

pub(crate) struct Runtime {
    extent: Range<usize>,
    pub(crate) library: Library,
    pub(crate) hip_major: u32,
    /// The functions that it exports and the model lacks.
    pub(crate) unknown_functions: Vec<String>,
    /// By the model's index.
    pub(crate) plans: Box<[Plan]>,
    /// Always a leaked box. A forked child gets a new one, whatever state its parent's was in.
    process: AtomicPtr<Process>,
}

/// What belongs to this process alone.
#[derive(Default)]
struct Process {
    /// `None` inside if no tape could be made.
    session: OnceLock<Option<Session>>,
    registrations: Mutex<Registrations>,
    has_inherited: OnceLock<()>,
}

impl Runtime {
    /// Describes the library at an address, without calling it.
    pub(crate) fn containing(address: usize) -> Option<&'static Runtime> {
        static WATCH_FORKS: Once = Once::new();
        // SAFETY: the handlers are functions of this library, which is never unloaded.
        WATCH_FORKS.call_once(|| unsafe {
            libc::pthread_atfork(None, Some(note_fork), Some(after_fork));
        });
        with_objects(|objects| {
            objects.containing(address).map(|object| &*Box::leak(Box::new(Runtime::new(object))))
        })
    }

    fn new(object: Object<'_>) -> Runtime {
        let path = Path::new(OsStr::from_bytes(object.path.to_bytes()));
        let path = fs::canonicalize(path).unwrap_or_else(|_| PathBuf::from(path));
        let version = [
            path.file_name().and_then(OsStr::to_str),
            object.soname().and_then(|name| name.to_str().ok()),
        ]
        .into_iter()
        .find_map(|name| Some(name?.split_once(".so.")?.1.to_owned()));
        let stated_major =
            version.as_ref().and_then(|version| version.split('.').next()?.parse().ok());
        // Wheels rename the library. Each of these functions came with a major version.
        let newest = [(c"hipLaunchKernelExC", 7), (c"hipGetDevicePropertiesR0600", 6)];
        let hip_major = stated_major.unwrap_or_else(|| {
            newest
                .into_iter()
                .find(|(name, _)| object.function(name).is_some())
                .map_or(5, |(_, major)| major)
        });
        Runtime {
            extent: object.extent(),
            library: Library {
                path: path.to_string_lossy().into_owned(),
                build_id: object
                    .build_id()
                    .unwrap_or_default()
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect(),
                version: version.unwrap_or_default(),
            },
            hip_major,
            unknown_functions: newer_functions(object)
                .map(|it| it.to_string_lossy().into())
                .collect(),
            plans: model::functions(Abi::of_major(hip_major))
                .iter()
                .map(|function| Plan::new(function))
                .collect(),
            process: AtomicPtr::new(Box::into_raw(Box::default())),
        }
    }

    /// Whether an address is in the runtime's own code or data.
    #[inline]
    pub(crate) fn contains(&self, address: usize) -> bool {
        self.extent.contains(&address)
    }

    fn process(&self) -> &'static Process {
        // SAFETY: the pointer is always that of a leaked box.
        unsafe { &*self.process.load(Ordering::Acquire) }
    }

    /// A recorder for this thread, unless no tape can be made. The first one starts the tape.
    pub(crate) fn recorder(&'static self) -> Option<Recorder> {
        let process = self.process();
        let mut recorder =
            Recorder::new(self, process.session.get_or_init(|| Session::start(self)).as_ref()?);
        process.has_inherited.get_or_init(|| {
            let inherited = mem::take(&mut *self.registrations());
            recorder.inherit(inherited);
        });
        Some(recorder)
    }

    pub(crate) fn started_session(&self) -> Option<&'static Session> {
        self.process().session.get()?.as_ref()
    }

    pub(crate) fn was_called(&self) -> bool {
        self.process().session.get().is_some()
    }

    pub(crate) fn registrations(&self) -> MutexGuard<'_, Registrations> {
        self.process().registrations.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Says on the parent's tapes that it has children, whose calls are on tapes of their own.
extern "C" fn note_fork() {
    let _errno = Errno::keep();
    // The runtime forks its own compiler's helpers.
    if !Thread::current().is_in_call.get() {
        let note = Note::Fact { name: "forks".to_owned(), value: "yes".to_owned() };
        let sessions = Route::all().filter_map(|route| route.runtime.started_session());
        sessions.for_each(|session| session.writer.note(&note));
    }
}

/// Leaves the parent's tapes to the parent.
extern "C" fn after_fork() {
    Thread::forget_recorders();
    for Route { runtime, .. } in Route::all() {
        // A thread that held the lock is gone, and may have left the list half changed.
        let inherited =
            runtime.process().registrations.try_lock().map(|mut parents| mem::take(&mut *parents));
        let process = Process {
            registrations: Mutex::new(inherited.unwrap_or_default()),
            ..Process::default()
        };
        runtime.process.store(Box::into_raw(Box::new(process)), Ordering::Release);
    }
}
