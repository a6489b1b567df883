//! Caches the compile of the runtime's copy and fill kernels, which each process would repeat.
//!
//! The runtime builds them from OpenCL source in a few steps, each a call of the compiler's
//! `amd_comgr_do_action`. We keep what a step gave under a hash of the runtime's and the compiler's
//! files and of all that the step was given, so a process runs the very kernels that this runtime
//! compiled. Other compiles, such as hiprtc's, go straight through.

mod comgr;
mod exports;
mod store;

use std::hash::{Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs, ptr};

use twox_hash::{XxHash3_64, XxHash3_128};

use self::comgr::{Comgr, Data, Handle, SUCCESS, Status};
use self::exports::Exports;
use crate::library::Library;

/// In the source of the runtime's kernels, in every version.
const KERNEL_PREFIX: &[u8] = b"__amd_rocclr_";

#[derive(Clone)]
struct Compiler {
    comgr: Comgr,
    /// The cache of this build of the compiler.
    folder: PathBuf,
}

static COMPILER: Mutex<Option<Compiler>> = Mutex::new(None);

/// The library of [`COMPILER`] while it is loaded. A second one in the process is left alone.
static COMPILER_LIBRARY: AtomicUsize = AtomicUsize::new(0);

/// A hash of the builds of the HIP runtimes that have been loaded.
static RUNTIMES: AtomicU64 = AtomicU64::new(0);

/// Hashes of what the last cached step gave. A step that takes one of them continues that compile.
static LAST_RESULTS: Mutex<Vec<u128>> = Mutex::new(Vec::new());

pub(crate) fn runtime_loaded(library: &Library) {
    RUNTIMES.fetch_add(build_of(library.path()).unwrap_or_default(), Ordering::Relaxed);
}

pub(crate) fn compiler_loaded(library: &Library) {
    if COMPILER_LIBRARY.load(Ordering::Relaxed) == 0
        && let Some(folder) = folder_for(library.path())
        && let Some(exports) = Exports::of(library, "amd_comgr_")
        // SAFETY: the functions are used only from `cached_action`, which is this library's export.
        && let Some(comgr) = unsafe { Comgr::of(&exports) }
    {
        *lock(&COMPILER) = Some(Compiler { comgr, folder });
        COMPILER_LIBRARY.store(ptr::from_ref(library).addr(), Ordering::Relaxed);
        // SAFETY: the loader has just mapped the library, and `cached_action` has that type.
        unsafe { exports.redirect("do_action", cached_action as *const () as usize) };
    }
}

pub(crate) fn unloading(library: *const Library) {
    // The loader calls its auditors one thread at a time.
    if COMPILER_LIBRARY.load(Ordering::Relaxed) == library.addr() {
        COMPILER_LIBRARY.store(0, Ordering::Relaxed);
    }
}

fn folder_for(compiler: &Path) -> Option<PathBuf> {
    let cache = PathBuf::from(env::var_os("HIPTAPE_STARTUP_DIR")?);
    // Whoever sets one of the compiler's own variables wants to see it at work.
    let steered = env::vars_os().any(|(name, _)| name.as_bytes().starts_with(b"AMD_COMGR_"));
    Some(cache.join(format!("{:016x}", build_of(compiler).filter(|_| !steered)?)))
}

/// A hash that changes when the library is replaced.
fn build_of(library: &Path) -> Option<u64> {
    let file = fs::metadata(library).ok()?;
    let mut hasher = XxHash3_64::new();
    (fs::canonicalize(library).ok()?, file.len(), file.modified().ok()?).hash(&mut hasher);
    Some(hasher.finish())
}

extern "C" fn cached_action(kind: u32, info: Handle, input: Handle, output: Handle) -> Status {
    let Compiler { comgr, folder } = lock(&COMPILER).clone().expect("set before the redirection");
    let Some(key) = key(&comgr, kind, info, input) else {
        return comgr.compile(kind, info, input, output);
    };

    let entry = folder.join(format!("{key:016x}"));
    if let Some(results) = store::read(&entry) {
        remember(&results);
        return results
            .iter()
            .try_for_each(|data| comgr.add(output, data))
            .err()
            .unwrap_or(SUCCESS);
    }
    let status = comgr.compile(kind, info, input, output);
    if status == SUCCESS
        && let Ok(results) = comgr.contents(output)
    {
        remember(&results);
        // A cache that cannot be written costs the next process time, and nothing else.
        let _ = store::write(&entry, &results);
    }
    status
}

/// The hash of a step, if it is part of the start-up compile.
fn key(comgr: &Comgr, kind: u32, info: Handle, input: Handle) -> Option<u64> {
    let inputs = comgr.contents(input).ok()?;
    let begins = |data: &Data| {
        data.is_source() && data.bytes.windows(KERNEL_PREFIX.len()).any(|w| w == KERNEL_PREFIX)
    };
    let continues = |data: &Data| lock(&LAST_RESULTS).contains(&XxHash3_128::oneshot(&data.bytes));
    let is_continued = inputs.iter().any(continues);
    // Only now is the action safe to read: the compiler crashes if asked about one with no ISA.
    let action = (is_continued || inputs.iter().any(begins)).then(|| comgr.action(info).ok())??;
    if !is_continued && !action.is_opencl() {
        return None;
    }
    let mut hasher = XxHash3_64::new();
    (RUNTIMES.load(Ordering::Relaxed), kind, action, inputs).hash(&mut hasher);
    Some(hasher.finish())
}

fn remember(results: &[Data]) {
    let products = results.iter().filter(|data| data.is_code());
    *lock(&LAST_RESULTS) = products.map(|data| XxHash3_128::oneshot(&data.bytes)).collect();
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
