//! Runs the real binary, and builds programs for it to run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use hiptape_runtimes::{Device, Runtime, RuntimeSpec};

/// What a command printed, and its exit code.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    /// Checks the exit code, and shows all the output if it is another.
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks that stderr has `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }
}

pub(crate) trait Run {
    /// Runs the command to its end.
    fn ran(&mut self) -> Ran;
}

impl Run for Command {
    fn ran(&mut self) -> Ran {
        let Output { status, stdout, stderr } = self.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: status.code(), stdout: text(&stdout), stderr: text(&stderr) }
    }
}

/// The `hiptape` under test, with these arguments.
pub(crate) fn hiptape(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hiptape"));
    command.args(args);
    command
}

/// A catalogue runtime.
pub(crate) fn release(version: &str) -> Runtime {
    version.parse::<RuntimeSpec>().unwrap().resolve().unwrap()
}

/// `programs/NAME.hip`, built for the simulated GPU and linked to `runtime`.
pub(crate) fn program(name: &str, runtime: &Runtime, flags: &[&str]) -> PathBuf {
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/programs/{name}.hip"));
    hiptape_kernels::program(source, runtime, Device::SIM.architecture(), flags)
        .unwrap_or_else(|error| panic!("{error}"))
}
