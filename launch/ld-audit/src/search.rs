//! Corrections to the loader's search, for what the launcher's `LD_LIBRARY_PATH` would get wrong.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, thread};

use crate::library::{Library, is_hip_runtime, is_named};
use crate::loads::{self, is_same_file};

/// The runtime to load in place of `wanted`, if the launcher runs a copy of that very file.
///
/// `HIPTAPE_ORIGINAL` names a runtime that cannot load with this machine's glibc.
pub(crate) fn copy_of(wanted: &Path) -> Option<&'static CStr> {
    static COPY: OnceLock<Option<CString>> = OnceLock::new();
    env::var_os("HIPTAPE_ORIGINAL").filter(|original| is_same_file(original.as_ref(), wanted))?;
    COPY.get_or_init(|| CString::new(env::var_os("HIPTAPE_LIBRARY")?.into_vec()).ok()).as_deref()
}

/// Whether `candidate` would take the place of a library that `user` brings along, or be a second
/// HIP runtime in the process.
///
/// `HIPTAPE_FALLBACK` lists the folders of a runtime that the user did not ask for. It must not
/// replace the runtime in a wheel, or mix its own parts into that one.
pub(crate) fn shadows_own(candidate: &Path, user: &Library) -> bool {
    let Some(name) = candidate.file_name().filter(|_| is_fallback(candidate)) else { return false };
    let is_second = |first: &Path| is_hip_runtime(candidate) && !is_same_file(first, candidate);
    loads::first().is_some_and(is_second)
        || user.runpath().unwrap_or_default().iter().any(|own| own.join(name).exists())
}

fn is_fallback(candidate: &Path) -> bool {
    let folders = env::var_os("HIPTAPE_FALLBACK").unwrap_or_default();
    !folders.is_empty() && env::split_paths(&folders).any(|it| Some(&*it) == candidate.parent())
}

/// Has the launcher fill the fallback's folder, if that was left empty and `candidate` needs it.
///
/// `HIPTAPE_ON_DEMAND` lists how the names of such libraries start.
pub(crate) fn await_fallback(candidate: &Path) {
    let Ok(triggers) = env::var("HIPTAPE_ON_DEMAND") else { return };
    let is_needed =
        loads::first().is_none() && triggers.split(':').any(|it| is_named(candidate, it));
    let scratch = candidate.ancestors().nth(2).filter(|_| is_needed && is_fallback(candidate));
    let Some(scratch) = scratch else { return };
    let (wanted, ready) = (scratch.join("wanted"), scratch.join("ready"));
    if !ready.exists() && File::create(&wanted).is_ok() {
        // A launcher that has ended has taken the request away with its folder.
        while !ready.exists() && wanted.exists() {
            thread::sleep(Duration::from_millis(50));
        }
    }
}
