//! The child process that makes a tape's calls again.
//!
//! One thread reads the tape, and translates each call and what it returned. The calls themselves are
//! made by a thread for each recorded one. The recorder that is preloaded here writes what happens.

mod assumed;
mod callbacks;
mod compiler;
mod exchange;
mod frame;
mod gates;
mod helper;
mod host;
mod invocation;
mod journal;
mod lookahead;
mod placement;
mod pointers;
mod probe;
mod session;
mod storage;
mod threads;
mod turns;
mod watchdog;
mod world;

use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io, panic, process};

use hiptape_api::Hip;
use hiptape_trace::Tape;
use serde::{Deserialize, Serialize};

use self::compiler::Compiler;
pub(crate) use self::journal::{Event, Journal, Obstacle};
use self::placement::Placement;
use self::session::Session;
pub(crate) use self::turns::{Board, Seat};
use crate::Options;
use crate::footprint::Probing;
use crate::recorded::Survey;

/// The first argument of a player. The folder and the tape follow.
const FLAG: &str = "--play-for-hiptape";
const ORDER: &str = "order";
const EXIT_NO_JOURNAL: i32 = 2;

/// What a parent asks of its player.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) options: Options,
    pub(crate) survey: Survey,
    pub(crate) architecture: String,
    pub(crate) probing: Probing,
    /// `None` if no other process is replayed beside it.
    pub(crate) seat: Option<Seat>,
}

impl Order {
    /// Leaves the order in an empty folder, and returns the arguments of a player that takes it up.
    pub(crate) fn place(&self, folder: &Path, tape: &Path) -> io::Result<[OsString; 3]> {
        fs::write(folder.join(ORDER), serde_json::to_vec(self)?)?;
        Ok([FLAG.into(), folder.into(), tape.into()])
    }
}

/// What stays the same throughout a replay.
struct Job {
    order: Order,
    tape: Tape,
    /// Where files may be written.
    folder: PathBuf,
    journal: &'static Journal,
    hip: &'static Hip,
}

/// Replays a tape and exits, if this process was started for that; else returns at once.
///
/// A replay runs in a copy of the current executable, so a program that uses [`Replayer`](crate::Replayer)
/// calls this first in its `main`.
pub fn play_if_asked() {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    if arguments == [compiler::TRIAL_FLAG] {
        quit(if open_runtime().is_ok_and(Compiler::trial) { 0 } else { 1 });
    }
    let [flag, folder, tape] = arguments.as_slice() else { return };
    if flag != FLAG {
        return;
    }
    let Ok(journal) = Journal::open(Path::new(folder)) else { quit(EXIT_NO_JOURNAL) };
    let journal = &*Box::leak(Box::new(journal));
    let fail = |cause: String| {
        journal.write(&Event::Failed(cause));
        quit(0)
    };
    panic::set_hook(Box::new(move |panic| fail(panic.to_string())));
    if let Err(error) = play(folder.into(), Path::new(tape), journal) {
        fail(error.to_string());
    }
    process::exit(0)
}

fn play(folder: PathBuf, tape: &Path, journal: &'static Journal) -> Result<(), Box<dyn Error>> {
    let order: Order = serde_json::from_slice(&fs::read(folder.join(ORDER))?)?;
    // Before anything else is mapped.
    let placement = order.options.same_addresses.then(|| Placement::reserve(&order.survey.device));
    let Ok(placement) = placement.transpose() else {
        journal.write(&Event::AddressesTaken);
        return Ok(());
    };
    let hip = open_runtime()?;
    let job = Job { order, tape: Tape::open(tape)?, folder, journal, hip };
    // The runtime may use a session's memory until the process is gone.
    Ok(Box::leak(Box::new(Session::new(job, placement)?)).run()?)
}

fn open_runtime() -> Result<&'static Hip, Box<dyn Error>> {
    let library = env::var_os("HIPTAPE_LIBRARY").ok_or("HIPTAPE_LIBRARY is not set")?;
    // SAFETY: the launcher names a HIP runtime there.
    Ok(Box::leak(Box::new(unsafe { Hip::open(library) }?)))
}

/// Ends the process without its exit handlers, which may wait for calls or work that never end.
fn quit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}
