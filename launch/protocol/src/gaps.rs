//! How a stand-in for real hardware tells the launcher what it cannot do.
//!
//! A runtime turns a driver's refusal into an ordinary error, which would read as ROCm's behaviour.
//! So each gap is also a line in the file that [`VARIABLE`] names.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::{env, panic, process};

/// The environment variable that names the file of gaps.
pub const VARIABLE: &str = "HIPTAPE_GAPS";

/// Writes a line to stderr, in one piece.
pub fn notice(text: impl Display) {
    // A program may have closed stderr, and then there is nobody to tell.
    let _ = io::stderr().write_all(format!("hiptape: {text}\n").as_bytes());
}

/// Reports, once, that `component` does not support `what`.
pub fn report(component: &str, what: impl Display) {
    write(&format!("{component} does not support {what}"));
}

/// Makes a panic in this library a gap that ends the process.
///
/// Otherwise it would pass for the runtime's own hang or crash. Each preloaded library has its own
/// copy of the standard library, so the program's panics are not affected.
pub fn report_panics(component: &'static str) {
    panic::set_hook(Box::new(move |panic| {
        write(&format!("{component} has a bug: it {panic}"));
        process::abort();
    }));
}

fn write(text: &str) {
    static WRITTEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    let text = text.replace('\n', " ");
    // The lock is held until the line is written, so no thread ends the process before that.
    let mut written = WRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
    if !written.insert(text.clone()) {
        return;
    }
    notice(&text);
    if let Some(path) = env::var_os(VARIABLE) {
        let file = File::options().append(true).create(true).open(&path);
        if let Err(error) = file.and_then(|mut file| file.write_all((text + "\n").as_bytes())) {
            notice(format_args!("cannot write to {}: {error}", path.display()));
        }
    }
}
