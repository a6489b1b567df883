//! Starts a program on a runtime and a device.

mod builder;
mod environment;
mod loader;
mod loads;
mod on_demand;

use std::env;
use std::fs::{self, File};
use std::path::{self, PathBuf};
use std::process::Stdio;

pub use self::builder::Launch;
use self::environment::{GAPS, LOADS, distinct};
use crate::error::{AtPath, Result};
use crate::process::{self, Policy, Status};

/// The files in a launch's scratch folder that take what the program prints.
const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";

/// What came of a launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// How the program ended.
    pub status: Status,
    /// What the simulator or the bridge could not do, each once. If there is any, the run says
    /// nothing about the runtime.
    pub gaps: Vec<String>,
    /// The HIP runtimes that were loaded, each once.
    pub loaded: Vec<PathBuf>,
    /// What the program printed. Only [`Launch::output`] collects it.
    pub stdout: Vec<u8>,
    /// What the program printed as errors. Only [`Launch::output`] collects it.
    pub stderr: Vec<u8>,
}

impl Launch {
    /// Runs the program with no input, and collects what it prints.
    ///
    /// A signal to this process kills the program, and gives [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn output(&self) -> Result<Outcome> {
        self.start(&Policy::Batch { time_limit: self.time_limit }, true)
    }

    /// As [`output`](Self::output), but the program shares this process's streams.
    pub fn run(&self) -> Result<Outcome> {
        self.start(&Policy::Batch { time_limit: self.time_limit }, false)
    }

    /// Runs the user's own program. It shares this process's streams, and gets its signals.
    pub fn run_in_foreground(&self) -> Result<Outcome> {
        self.start(&Policy::Foreground, false)
    }

    fn start(&self, policy: &Policy, capture: bool) -> Result<Outcome> {
        let temporary = path::absolute(env::temp_dir()).at(env::temp_dir())?;
        let scratch = tempfile::TempDir::with_prefix_in("hiptape-", &temporary).at(&temporary)?;
        let scratch = scratch.path();
        let create = |name| File::create(scratch.join(name)).at(scratch);
        let read = |name| fs::read(scratch.join(name)).at(scratch);
        create(GAPS)?;
        create(LOADS)?;

        let mut command = environment::command(self, scratch)?;
        if capture {
            command.stdin(Stdio::null()).stdout(create(STDOUT)?).stderr(create(STDERR)?);
        }
        let run = || process::run(&mut command, policy);
        let status = on_demand::serving(&self.runtime, scratch, run)?;
        let gaps = read(GAPS)?;
        let (stdout, stderr) =
            if capture { (read(STDOUT)?, read(STDERR)?) } else { Default::default() };
        Ok(Outcome {
            status,
            gaps: distinct(String::from_utf8_lossy(&gaps).lines()),
            loaded: distinct(loads::check(&read(LOADS)?, &self.runtime)?),
            stdout,
            stderr,
        })
    }
}
