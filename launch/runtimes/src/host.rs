//! This machine's glibc, its library folders, and hiptape's settings in its environment.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, mem};

use crate::version::Version;

/// The version of this machine's glibc.
pub(crate) static GLIBC: LazyLock<Version> = LazyLock::new(|| {
    // SAFETY: the function returns a static C string.
    let text = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    let major_and_minor = text.split('.').take(2).collect::<Vec<_>>().join(".");
    major_and_minor.parse().expect("glibc's version is MAJOR.MINOR")
});

/// The folder of this machine's glibc.
pub(crate) static GLIBC_DIR: LazyLock<PathBuf> = LazyLock::new(|| {
    // SAFETY: `Dl_info` is plain data. The address lies in glibc, so `dladdr` succeeds and names a
    // library that is never unloaded.
    let file = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr(libc::gnu_get_libc_version().cast(), &mut info);
        Path::new(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()))
    };
    folder_of(&fs::canonicalize(file).unwrap_or_else(|_| file.to_owned())).to_owned()
});

/// The folders in which the loader usually finds the machine's own libraries.
pub(crate) fn library_dirs() -> impl Iterator<Item = PathBuf> {
    let others = ["/usr/lib64", "/usr/local/lib", "/opt/amdgpu/lib/x86_64-linux-gnu"];
    [GLIBC_DIR.clone()].into_iter().chain(others.map(PathBuf::from))
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// An environment variable, unless it is blank.
pub(crate) fn setting(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether a value switches something off.
pub(crate) fn means_off(value: &OsStr) -> bool {
    ["0", "off", "no", "false"].iter().any(|off| value.eq_ignore_ascii_case(off))
}

/// Whether a setting that is off by default has been switched on.
pub(crate) fn is_on(name: &str) -> bool {
    setting(name).is_some_and(|value| !means_off(value.as_ref()))
}
