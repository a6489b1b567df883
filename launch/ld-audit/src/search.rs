//! Two corrections to the loader's search, for what the launcher's `LD_LIBRARY_PATH` would get wrong.

use std::env;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::OnceLock;

use crate::Library;
use crate::loads::is_same_file;

/// The runtime to load in place of `wanted`, if the launcher runs a copy of that very file.
///
/// `HIPTAPE_ORIGINAL` names a runtime that cannot load with this machine's glibc.
pub(crate) fn copy_of(wanted: &Path) -> Option<&'static CStr> {
    static COPY: OnceLock<Option<CString>> = OnceLock::new();
    env::var_os("HIPTAPE_ORIGINAL").filter(|original| is_same_file(original.as_ref(), wanted))?;
    COPY.get_or_init(|| CString::new(env::var_os("HIPTAPE_LIBRARY")?.into_vec()).ok()).as_deref()
}

/// Whether `candidate` would take the place of a library that `user` brings along.
///
/// `HIPTAPE_FALLBACK` names the folder of a runtime that the user did not ask for. It must not
/// replace the runtime in a wheel, or mix its own parts into that one.
pub(crate) fn shadows_own(candidate: &Path, user: &Library) -> bool {
    let (Some(folder), Some(name)) = (candidate.parent(), candidate.file_name()) else {
        return false;
    };
    env::var_os("HIPTAPE_FALLBACK").is_some_and(|fallback| folder == fallback)
        && user.runpath().unwrap_or_default().iter().any(|own| own.join(name).exists())
}
