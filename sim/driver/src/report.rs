//! What the simulator tells the user and the launcher.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::sync::Mutex;
use std::{env, process};

use crate::os::Errno;

/// Writes a line to stderr, in one piece.
pub(crate) fn notice(text: impl Display) {
    // A program may have closed stderr, and then there is nobody to tell.
    let _ = io::stderr().write_all(format!("hiptape: {text}\n").as_bytes());
}

/// Reports, once, something that the real driver or GPU does and the simulator does not.
/// Returns the error with which to refuse it.
pub(crate) fn gap(what: impl Display) -> Errno {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    let text = format!("the simulated GPU does not support {what}");
    let mut reported = REPORTED.lock().unwrap();
    if reported.insert(text.clone()) {
        notice(&text);
        if let Some(path) = env::var_os("HIPTAPE_GAPS") {
            let file = OpenOptions::new().append(true).create(true).open(&path);
            let line = format!("{text}\n");
            if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
                notice(format_args!("cannot write to {}: {error}", path.display()));
            }
        }
    }
    Errno(libc::EOPNOTSUPP)
}

/// Reports a gap in work that was already queued, and ends the process: no call is left to
/// refuse, and the runtime would wait for the work forever.
pub(crate) fn fatal_gap(what: impl Display) -> ! {
    gap(what);
    process::abort()
}
