//! Exit codes, and the one place where errors become them.

use std::io::ErrorKind;
use std::process::ExitCode;

use hiptape_runtimes::{Error, Status};
use hiptape_trace::diff::Verdict;

/// How a verb ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// Done. For a comparison: the same.
    Success,
    /// A comparison found a difference.
    Different,
    /// Bad input, or no way to tell.
    Trouble,
    /// The status of the user's program, as a shell reports it.
    Program(u8),
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Exit {
        match verdict {
            Verdict::Same => Exit::Success,
            Verdict::Different => Exit::Different,
            Verdict::CouldNotTell => Exit::Trouble,
        }
    }
}

/// The exit code for what a verb returned. An error is printed here.
pub(crate) fn code(result: anyhow::Result<Exit>) -> ExitCode {
    let exit = result.unwrap_or_else(|error| {
        let cause = error.chain().find_map(|cause| cause.downcast_ref::<Error>());
        if let Some(&Error::Interrupted(signal)) = cause {
            return Exit::Program(Status::Signalled(signal).code());
        }
        eprintln!("hiptape: {error:#}");
        match cause {
            Some(Error::Start { source, .. }) if source.kind() == ErrorKind::NotFound => {
                Exit::Program(127)
            }
            Some(Error::Start { .. }) => Exit::Program(126),
            _ => Exit::Trouble,
        }
    });
    ExitCode::from(match exit {
        Exit::Success => 0,
        Exit::Different => 1,
        Exit::Trouble => 2,
        Exit::Program(code) => code,
    })
}
