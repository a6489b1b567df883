//! Supplies a runtime while a program runs, if it turns out to have none of its own.
//!
//! An empty folder is on the program's search path. When the loader is about to look there for a
//! runtime, `hiptape-audit` creates `wanted` beside it and waits for `ready`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use crate::error::{AtPath, Result};
use crate::links;
use crate::runtime::{Kind, Runtime};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) fn folder(scratch: &Path) -> PathBuf {
    scratch.join("on-demand")
}

/// How the names of the libraries start for which the folder is filled.
///
/// Debian's runtimes need their own libstdc++, which is too late once the machine's is loaded.
pub(super) fn triggers(runtime: &Runtime) -> Option<&'static str> {
    match runtime.kind {
        Kind::OnDemand { has_own: true } => Some("libamdhip64:libhiprtc"),
        Kind::OnDemand { has_own: false } => Some("libamdhip64:libhiprtc:libstdc++"),
        _ => None,
    }
}

/// Runs a program, and meanwhile answers its request.
pub(super) fn serving<T>(runtime: &Runtime, scratch: &Path, run: impl FnOnce() -> T) -> T {
    if triggers(runtime).is_none() {
        return run();
    }
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while !scratch.join("wanted").exists() {
                if ended.recv_timeout(POLL_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            if let Err(error) = supply(&folder(scratch)) {
                eprintln!(
                    "hiptape: there is no runtime to give the program: {}",
                    error.with_causes()
                );
            }
            // A rename needs no room on the disk, so the program is not left waiting.
            let _ = fs::rename(scratch.join("wanted"), scratch.join("ready"));
        });
        run()
    })
}

fn supply(folder: &Path) -> Result<()> {
    let runtime = Runtime::preferred()?;
    let entries = fs::read_dir(runtime.library_dir()).at(runtime.library_dir())?.flatten();
    let missing =
        links::missing(runtime.library()).into_iter().map(|(name, file)| (name.into(), file));
    (entries.map(|entry| (entry.file_name(), entry.path())).chain(missing))
        .try_for_each(|(name, file)| symlink(file, folder.join(name)).at(folder))
}
