//! Reports on HIP runtimes to the file named by `HIPTAPE_LOADS`.
//!
//! Each record is a letter, a name and a NUL:
//!
//! | Letter | The process |
//! |---|---|
//! | `?` | asked for a HIP runtime by this name |
//! | `+` | loaded this HIP runtime |
//! | `!` | loaded this one and not the file named by `HIPTAPE_EXPECT`, and was ended before it ran |

use std::env;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

static FIRST: OnceLock<PathBuf> = OnceLock::new();

/// The first HIP runtime that this process loaded.
pub(crate) fn first() -> Option<&'static Path> {
    FIRST.get().map(PathBuf::as_path)
}

pub(crate) fn asked_for(name: &Path) {
    report(b'?', name);
}

pub(crate) fn loaded(library: &Path) {
    let expected = env::var_os("HIPTAPE_EXPECT");
    if expected.is_some_and(|expected| !is_same_file(expected.as_ref(), library)) {
        report(b'!', library);
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(2) };
    }
    FIRST.get_or_init(|| library.to_owned());
    report(b'+', library);
}

pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |file| fs::metadata(file).ok().map(|file| (file.dev(), file.ino()));
    identity(one) == identity(other)
}

fn report(letter: u8, library: &Path) {
    let Some(log) = env::var_os("HIPTAPE_LOADS") else { return };
    let record = [&[letter], library.as_os_str().as_bytes(), b"\0"].concat();
    // A process that outlives its launcher finds the file gone, and has nobody to tell.
    let _ = OpenOptions::new().append(true).open(log).and_then(|mut log| log.write_all(&record));
}
