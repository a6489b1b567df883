//! Runs a program under the recorder, and adds to its tapes what only the launcher knows.
//!
//! ```no_run
//! use hiptape_record::Recording;
//! use hiptape_runtimes::{Device, Launch, Runtime};
//!
//! let launch = Launch::new(&Runtime::preferred()?, &Device::SIM, "./vector_add");
//! let recorded = Recording::new(launch, "vector_add.tape").output()?;
//! assert!(recorded.outcome.status.success() && recorded.tapes.len() == 1);
//! # Ok::<(), hiptape_runtimes::Error>(())
//! ```

mod destination;

use std::path::{self, Path, PathBuf};
use std::{fs, io, process};

pub use hiptape_codeobj::CodeFor;
use hiptape_preloads::Preload;
use hiptape_runtimes::{DeferredStop, Device, Error, Launch, Outcome, Result, Status};
pub use hiptape_trace::DataMode;
use hiptape_trace::write::claims::Claims;
use hiptape_trace::{Ending, Membership, Note, Tape, driver_note};

pub use crate::destination::Destination;

/// A program to record.
#[derive(Clone, Debug)]
#[must_use]
pub struct Recording {
    launch: Launch,
    tape: PathBuf,
    /// What was at `tape` earlier, if the caller has looked.
    destination: Option<Destination>,
    data: DataMode,
    code_for: CodeFor,
    stubs: bool,
}

/// What came of a recording.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// What came of the program.
    pub outcome: Outcome,
    /// The tapes that were written, first the one that was asked for. There is one for each process
    /// and runtime that saw a HIP call.
    pub tapes: Vec<PathBuf>,
    /// Whether the program called HIP. If it did and there is no tape, its stderr says why.
    pub called_hip: bool,
    /// The tapes that could not be marked with the device, the gaps and the ending, and why. They
    /// still hold their calls.
    pub unfinished: Vec<(PathBuf, hiptape_trace::Error)>,
}

impl Recording {
    /// A recording to `tape`, which is replaced once the program calls HIP. Other processes write
    /// beside it, and replace nothing. So does this one, if another recording is using the name.
    pub fn new(launch: Launch, tape: impl AsRef<Path>) -> Recording {
        Recording {
            launch,
            tape: tape.as_ref().to_owned(),
            destination: None,
            data: DataMode::Full,
            code_for: CodeFor::Recorded,
            stubs: false,
        }
    }

    /// As [`new`](Self::new), but it replaces only what was there when `destination` was made.
    pub fn to(launch: Launch, destination: Destination) -> Recording {
        let recording = Recording::new(launch, destination.template());
        Recording { destination: Some(destination), ..recording }
    }

    /// Sets whether the tapes hold the program's data, or only hashes of it.
    pub fn data(self, data: DataMode) -> Recording {
        Recording { data, ..self }
    }

    /// Sets which GPUs' device code the tapes hold. Code that the program does not use is never stored.
    pub fn code_for(self, code_for: CodeFor) -> Recording {
        Recording { code_for, ..self }
    }

    /// Sets whether the runtime gets empty kernels in place of the program's, so that a program that
    /// was built for another GPU runs. The tapes still hold the program's code, and say so.
    pub fn stub_kernels(self, stubs: bool) -> Recording {
        Recording { stubs, ..self }
    }

    /// Records as [`Launch::output`] runs.
    pub fn output(&self) -> Result<Recorded> {
        self.record(Launch::output)
    }

    /// Records as [`Launch::run`] runs.
    pub fn run(&self) -> Result<Recorded> {
        self.record(Launch::run)
    }

    /// Records as [`Launch::run_in_foreground`] runs.
    pub fn run_in_foreground(&self) -> Result<Recorded> {
        self.record(Launch::run_in_foreground)
    }

    fn record(&self, run: fn(&Launch) -> Result<Outcome>) -> Result<Recorded> {
        let _tidy = DeferredStop::start();
        let destination = self.destination.clone().unwrap_or_else(|| Destination::new(&self.tape));
        let running = destination.open()?;
        // The recorder asks AMD's driver itself, which may have GPUs of several kinds.
        let gpu = self.launch.gpu();
        let stand_in =
            if matches!(gpu.device(), Device::Amd { .. }) { "" } else { gpu.architecture() };
        let launch = (self.launch.clone())
            .preload(Preload::Recorder.path()?)
            .env("HIPTAPE_TAPE", path::absolute(&self.tape).map_err(at(&self.tape))?)
            .env("HIPTAPE_DATA", if self.data == DataMode::Full { "full" } else { "hashes" })
            .env(CodeFor::VARIABLE, self.code_for.to_string())
            .env("HIPTAPE_GPU", stand_in)
            .env("HIPTAPE_KERNELS", if self.stubs { "stub" } else { "recorded" })
            .env(Claims::VARIABLE, running.claims.folder())
            .env(Membership::VARIABLE, &running.id);
        let outcome = run(&launch)?;

        let claimed = self.claimed(&running.claims).map_err(at(running.claims.folder()))?;
        let called_hip = !claimed.is_empty();
        let tapes: Vec<PathBuf> =
            claimed.into_iter().filter_map(|(tape, written)| written.then_some(tape)).collect();
        let finish = |tape: &PathBuf| Some((tape.clone(), self.finish(tape, &outcome).err()?));
        let unfinished = tapes.iter().filter_map(finish).collect();
        Ok(Recorded { outcome, tapes, called_hip, unfinished })
    }

    /// The tapes that processes set out to write, and whether each did.
    fn claimed(&self, claims: &Claims) -> io::Result<Vec<(PathBuf, bool)>> {
        let first = Membership::of_this_process().tape_path(&self.tape);
        let claimed = claims.claimed()?.into_iter();
        let mut claimed: Vec<_> =
            claimed.map(|(name, written)| (self.tape.with_file_name(name), written)).collect();
        claimed.sort_by_key(|(tape, _)| (*tape != first, tape.clone()));
        Ok(claimed)
    }

    fn finish(&self, tape: &Path, outcome: &Outcome) -> Result<(), hiptape_trace::Error> {
        let device = self.launch.gpu();
        let fact = |name: &str, value: String| Note::Fact { name: name.to_owned(), value };
        let mut notes = vec![
            Note::Architecture(device.architecture().to_owned()),
            fact("device", device.to_string()),
        ];
        // Where none was named, the program may have loaded a runtime of its own.
        let (header, runtime) = (Tape::open(tape)?.header().clone(), self.launch.runtime());
        if fs::canonicalize(&header.library.path).ok() == runtime.library().canonicalize().ok() {
            notes.insert(1, fact("runtime", runtime.to_string()));
        }
        notes.extend(self.launch.visible_gpus().map(|count| fact("gpus", count.to_string())));
        notes.extend(driver_note().filter(|_| matches!(device.device(), Device::Amd { .. })));
        notes.extend(outcome.gaps.iter().cloned().map(Note::Gap));
        // The status is that of the process that was started, and says nothing of its children.
        if header.parent_pid == process::id() {
            notes.push(Note::Ended(match outcome.status {
                Status::Exited(code) => Ending::Exited(code),
                Status::Signalled(signal) => Ending::Signalled(signal),
                Status::TimedOut => Ending::TimedOut,
            }));
        }
        hiptape_trace::finish(tape, &notes)
    }
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |source| Error::File { path: path.to_owned(), source }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use hiptape_runtimes::SimArch;

    #[test]
    fn the_recorder_knows_which_gpus_are_simulated() {
        let simulated: BTreeSet<_> = SimArch::ALL.iter().map(|gpu| gpu.name()).collect();
        assert_eq!(simulated, hiptape_codeobj::SIMULATED.into());
    }
}
