//! The process that runs one case, and its channel to the harness.

use std::env;
use std::fs::File;
use std::io::Write;
use std::panic::{self, PanicHookInfo};
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use hiptape_api::{Hip, MissingFunction};
use hiptape_drift::Column;
use serde::{Deserialize, Serialize};

use super::machine::Machine;
use crate::case::{Area, Declaration};

/// The first argument of a child. The second is its [`Order`], as JSON.
pub(super) const FLAG: &str = "--child";

/// What a child is to do.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    /// The file that takes its messages, a JSON line each.
    pub(super) messages: PathBuf,
    /// The case to run. With none, it describes the machine.
    pub(super) job: Option<Job>,
}

/// One run of a case's body.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) area: String,
    pub(super) case: String,
    pub(super) argument: String,
    pub(super) column: Column,
    pub(super) kernels: PathBuf,
    /// Whether a case started it, and not the harness.
    pub(super) is_started_by_case: bool,
}

/// What a child tells the harness.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    Machine(Machine),
    Note(String),
    /// A failed assertion: what the run prints, and the snapshot's line if no call shows it.
    Failure {
        detail: String,
        line: Option<String>,
    },
    Skip(String),
    Unsupported(String),
    /// The case called a function that the runtime lacks.
    Absent(String),
    /// The process ends of its own accord.
    Done,
}

struct Child {
    hip: Hip,
    messages: File,
    messages_path: PathBuf,
    job: Option<Job>,
}

static CHILD: OnceLock<Child> = OnceLock::new();

fn child() -> &'static Child {
    CHILD.get().expect("only the body of a case can use HIP")
}

fn job() -> &'static Job {
    child().job.as_ref().expect("this process runs a case")
}

/// The functions of the runtime under test.
pub fn table() -> &'static Hip {
    &child().hip
}

/// The runtime under test. Branch on it only where the API itself differs.
pub fn runtime() -> Column {
    job().column
}

/// The file with the device code of `kernels/src/{source}.hip`, built for the device under test.
pub fn kernel_file(source: &str) -> PathBuf {
    job().kernels.join(format!("{source}.bundle"))
}

/// The command that runs this case's body in a second process, with this argument.
pub(crate) fn second_process(argument: &str) -> Result<Command> {
    let job = Job { argument: argument.to_owned(), is_started_by_case: true, ..job().clone() };
    let order = Order { messages: child().messages_path.clone(), job: Some(job) };
    let mut command = Command::new(env::current_exe()?);
    command.args([FLAG, &serde_json::to_string(&order)?]);
    Ok(command)
}

/// Writes a message in one piece, so that it survives a crash and other threads.
pub(crate) fn send(message: &Message) {
    let line = serde_json::to_string(message).expect("a message is plain data") + "\n";
    if let Err(error) = (&child().messages).write_all(line.as_bytes()) {
        eprintln!("cannot report to the harness: {error}");
        std::process::abort();
    }
}

/// Ends the process. The runtime's exit handlers do not run: they race with the work and the handles
/// that a case leaves behind on purpose.
pub(crate) fn finish() -> ! {
    if child().job.as_ref().is_none_or(|job| !job.is_started_by_case) {
        send(&Message::Done);
    }
    // SAFETY: `_exit` has no preconditions, and a tape is valid at every moment.
    unsafe { libc::_exit(0) }
}

/// Carries out an order. It returns only if it cannot start.
pub(super) fn main(areas: &[Declaration], order: &str) -> Result<()> {
    let Order { messages: messages_path, job } = serde_json::from_str(order)?;
    // SAFETY: the pointer is to a valid limit. Cases crash by design, and a core takes long to write.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    // SAFETY: the default action is always valid. Rust's handler would turn a stack overflow in the
    // runtime into an abort, but only on the runtimes that do not replace it.
    unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
    let library = env::var_os("HIPTAPE_LIBRARY").context("HIPTAPE_LIBRARY is not set")?;
    // SAFETY: the launcher has checked that this is a HIP runtime.
    let hip = unsafe { Hip::open(PathBuf::from(library)) }?;
    let messages = File::options().append(true).create(true).open(&messages_path)?;
    let Some(job) = &CHILD.get_or_init(|| Child { hip, messages, messages_path, job }).job else {
        send(&Message::Machine(Machine::describe()?));
        finish()
    };

    let area = areas.iter().find(|(name, _)| *name == job.area).context("no such area")?;
    let cases = Area::collect(area);
    let case = cases.iter().find(|case| case.name == job.case).context("no such case")?;
    // A panic on any thread ends the case at once: destructors would only add calls to its tape.
    panic::set_hook(Box::new(end_with));
    (case.body)(&job.argument);
    finish()
}

fn end_with(panic: &PanicHookInfo) {
    let detail = panic.to_string();
    send(&match panic.payload().downcast_ref() {
        Some(MissingFunction(name)) => Message::Absent((*name).to_owned()),
        None => Message::Failure { detail, line: Some("stopped by an assertion".to_owned()) },
    });
    finish()
}
