//! What the recorder tells the user.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::os::unix::process::parent_id;
use std::sync::Mutex;

use hiptape_trace::Note;

use crate::link::Route;
use crate::settings;

/// What this process could not record, for the tapes that it has yet to start.
static LOSSES: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(crate) fn say(message: impl Display) {
    // With stderr closed there is nobody to tell.
    let _ = io::stderr().write_all(format!("hiptape: {message}\n").as_bytes());
}

/// Says once that calls are missing, and marks this process's tapes.
pub(crate) fn loss(message: String) {
    if let Ok(mut losses) = LOSSES.try_lock() {
        if losses.contains(&message) {
            return;
        }
        losses.push(message.clone());
    }
    say(&message);
    let note = Note::RecorderFailure(message);
    Route::all()
        .filter_map(|route| route.runtime.started_session())
        .for_each(|session| session.writer.note(&note));
}

pub(crate) fn losses() -> Vec<String> {
    LOSSES.try_lock().map(|losses| losses.clone()).unwrap_or_default()
}

/// Without a launcher to do it, the outermost process says that there is no tape.
pub(crate) fn if_nothing_was_recorded() {
    let settings = settings::get();
    if settings.claims.is_some()
        || settings.tape.exists()
        || Route::all().any(|route| route.runtime.was_called())
    {
        return;
    }
    let parent = fs::read(format!("/proc/{}/maps", parent_id())).unwrap_or_default();
    if !String::from_utf8_lossy(&parent).contains(env!("CARGO_CRATE_NAME")) {
        say("no HIP call was seen, so no tape was written");
    }
}
