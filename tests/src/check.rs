//! What a running case tells the harness. Scenarios reach most of it through macros.

use std::fmt::{Arguments, Debug};
use std::panic::Location;
use std::thread::sleep;
use std::time::Duration;

use hiptape_api::sys::{hipError_t, hipSuccess};
use hiptape_protocol::footprint::Simulator;

use crate::harness::child::{Message, finish, send};

/// The most characters of a value that a failure prints.
const SHOWN: usize = 400;

/// Ends the case as skipped. Prefer a declaration, which the harness can act on while it lists.
pub fn skip(reason: &str) -> ! {
    send(&Message::Skip(reason.to_owned()));
    finish()
}

/// Ends the case as unsupported: a gap of ours keeps it from a result.
pub(crate) fn unsupported(gap: &str) -> ! {
    send(&Message::Unsupported(gap.to_owned()));
    finish()
}

/// From now on the process counts as hung after this many seconds; zero takes that back.
///
/// Call it just before a call that is known to hang, so that a slow start cannot be taken for it.
pub fn hangs_after(seconds: u32) {
    // SAFETY: `alarm` has no preconditions. Its signal ends the process, as intended.
    unsafe { libc::alarm(seconds) };
}

/// Lets the runtime finish what it does in the background, such as releasing a destroyed exec.
///
/// The simulator sees when that is done. On a real GPU this can only give it time.
pub fn settle() {
    match Simulator::find() {
        Some(simulator) if simulator.settle() => {}
        Some(_) => unsupported("the process never came to rest"),
        None => sleep(Duration::from_millis(200)),
    }
}

/// Adds a line to the end of the snapshot.
pub fn note(text: String) {
    send(&Message::Note(text));
}

/// Fails and ends the case unless a call succeeded.
#[track_caller]
pub fn succeeded(function: &str, result: hipError_t) {
    if result != hipSuccess {
        let line = format!("stopped: the case cannot go on without {function}");
        fail(format!("{function} returned {result:?}"), Some(line));
        finish()
    }
}

/// Fails the case unless a call gave the expected result.
#[track_caller]
pub fn returned(function: &str, result: hipError_t, expected: hipError_t) {
    if result != expected {
        fail(format!("{function} returned {result:?}, not {expected:?}"), None);
    }
}

/// Fails the case if a call succeeded.
#[track_caller]
pub fn refused(function: &str, result: hipError_t) {
    if result == hipSuccess {
        fail(format!("{function} succeeded, but should fail"), None);
    }
}

/// Fails the case unless a claim is true.
#[track_caller]
pub fn holds(condition: bool, claim: Arguments) {
    if !condition {
        let line = format!("untrue: {claim}");
        fail(line.clone(), Some(line));
    }
}

/// Fails the case unless two values are equal.
#[track_caller]
pub fn equal<A: PartialEq<E> + Debug, E: Debug>(actual: &A, expected: &E, claim: Arguments) {
    if actual != expected {
        let (actual, expected) = (format!("{actual:?}"), format!("{expected:?}"));
        let detail = format!(
            "untrue: {claim}\n  actual:   {actual:.SHOWN$}\n  expected: {expected:.SHOWN$}"
        );
        fail(detail, Some(format!("untrue: {claim}")));
    }
}

#[track_caller]
fn fail(detail: String, line: Option<String>) {
    send(&Message::Failure { detail: format!("{}: {detail}", Location::caller()), line });
}
