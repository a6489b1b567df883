//! Builds and records the programs in `programs/`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hiptape_preloads::Preload;
use hiptape_record::{DataMode, Recording};
use hiptape_runtimes::{Device, Launch, Outcome, Runtime, RuntimeSpec};
use hiptape_trace::{Call, Tape};
use tempfile::TempDir;

pub(crate) fn release(version: &str) -> Runtime {
    version.parse::<RuntimeSpec>().unwrap().resolve().unwrap()
}

pub(crate) fn newest() -> Runtime {
    release("7.2.4")
}

pub(crate) fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/record/programs").join(name)
}

pub(crate) fn build(name: &str, runtime: &Runtime, flags: &[&str]) -> PathBuf {
    hiptape_kernels::program(source(name), runtime, Device::SIM.architecture(), flags)
        .unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn launch(runtime: &Runtime, program: impl AsRef<OsStr>) -> Launch {
    Launch::new(runtime, &Device::SIM, program).time_limit(Duration::from_secs(120))
}

/// One case of a program that takes the case's name.
pub(crate) fn case(runtime: &Runtime, program: &str, name: &str) -> Launch {
    launch(runtime, build(program, runtime, &[])).arg(name)
}

/// Python code, in which `hip` is the runtime as ctypes opens it.
pub(crate) fn python(runtime: &Runtime, code: &str) -> Launch {
    let start = "import os, sys\nfrom ctypes import *\nhip = CDLL(os.environ['HIPTAPE_LIBRARY'])\n";
    launch(runtime, "python3").args(["-c", &format!("{start}{code}")])
}

/// The launch with nothing but `LD_PRELOAD` and `HIPTAPE_TAPE` added.
pub(crate) fn bare(launch: Launch, tape: impl AsRef<OsStr>) -> Launch {
    launch.preload(Preload::Recorder.path().unwrap()).env("HIPTAPE_TAPE", tape)
}

pub(crate) fn stdout(outcome: &Outcome) -> &str {
    str::from_utf8(&outcome.stdout).unwrap()
}

pub(crate) fn stderr(outcome: &Outcome) -> &str {
    str::from_utf8(&outcome.stderr).unwrap()
}

#[track_caller]
pub(crate) fn assert_success(outcome: &Outcome) {
    assert!(
        outcome.status.success(),
        "{}\n{}\n{}",
        outcome.status,
        stdout(outcome),
        stderr(outcome)
    );
    assert_eq!(outcome.gaps, [""; 0]);
}

pub(crate) struct Run {
    pub(crate) outcome: Outcome,
    pub(crate) tapes: Vec<Tape>,
    _folder: TempDir,
}

impl Run {
    /// A recording, however the program ends.
    pub(crate) fn of(launch: Launch, data: DataMode) -> Run {
        let folder = TempDir::new().unwrap();
        let recorded =
            Recording::new(launch, folder.path().join("test.tape")).data(data).output().unwrap();
        assert!(recorded.unfinished.is_empty(), "{:?}", recorded.unfinished);
        let tapes = recorded.tapes.iter().map(|path| Tape::open(path).unwrap()).collect();
        Run { outcome: recorded.outcome, tapes, _folder: folder }
    }

    /// The only tape.
    #[track_caller]
    pub(crate) fn tape(&self) -> &Tape {
        assert_eq!(self.tapes.len(), 1, "{}", stderr(&self.outcome));
        &self.tapes[0]
    }

    /// The calls of one function.
    pub(crate) fn calls(&self, function: &str) -> Vec<Call> {
        self.tape().calls().filter(|call| *call.function == *function).collect()
    }
}

/// A recording of a program that succeeds, with nothing lost.
#[track_caller]
pub(crate) fn record(launch: Launch) -> Run {
    let run = Run::of(launch, DataMode::Full);
    assert_success(&run.outcome);
    for tape in &run.tapes {
        assert!(tape.calls().all(|call| call.result.is_some()));
        tape.verify_payloads();
        assert_eq!(tape.doubts(), [""; 0]);
    }
    run
}

/// The functions that were called, less those that compilers add.
pub(crate) fn functions(tape: &Tape) -> Vec<String> {
    tape.calls()
        .map(|call| call.function.to_string())
        .filter(|name| !name.starts_with("__"))
        .collect()
}

/// The value of a call's first argument.
pub(crate) fn first_argument(call: &Call) -> u64 {
    call.args.iter().next().and_then(|argument| argument.value.bits()).unwrap()
}
