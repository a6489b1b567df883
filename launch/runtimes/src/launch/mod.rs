//! Starts a program on a runtime and a device.

mod environment;
mod loader;
mod loads;

use std::collections::{BTreeMap, HashSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use hiptape_protocol::switches;

use crate::error::AtPath;
use crate::process::{self, Policy};
use crate::{Device, Gpu, Result, Runtime, SimArch, Status};

/// The files in a launch's scratch folder.
const GAPS: &str = "gaps";
const LOADS: &str = "loads";
const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";

/// A program to run on a runtime and a device. It is built up like a [`Command`](std::process::Command).
///
/// The program and all that it starts find the runtime through `LD_LIBRARY_PATH`, and by its full
/// path in `HIPTAPE_LIBRARY`. Lists that the user has set, `LD_PRELOAD` among them, follow ours.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launch {
    runtime: Runtime,
    gpu: Gpu,
    program: PathBuf,
    args: Vec<OsString>,
    env: BTreeMap<OsString, Option<OsString>>,
    current_dir: Option<PathBuf>,
    preloads: Vec<PathBuf>,
    gpus: Option<u32>,
    time_limit: Option<Duration>,
    core_limit: Option<u64>,
}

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
    /// A launch of `program`, which is looked up in `PATH` as a shell would.
    pub fn new(runtime: &Runtime, device: &Device, program: impl AsRef<OsStr>) -> Self {
        Self::on(runtime, &device.clone().into(), program)
    }

    /// As [`new`](Self::new), on a GPU that may be any of the simulator's architectures.
    pub fn on(runtime: &Runtime, gpu: &Gpu, program: impl AsRef<OsStr>) -> Self {
        Self {
            runtime: runtime.clone(),
            gpu: gpu.clone(),
            program: program.as_ref().into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            current_dir: None,
            preloads: Vec::new(),
            gpus: None,
            time_limit: None,
            core_limit: None,
        }
    }

    /// The runtime that the program will run on.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The device that the program will run on.
    pub fn device(&self) -> &Device {
        self.gpu.device()
    }

    /// The device with its architecture.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Gives the simulator this architecture. It does nothing on a real GPU.
    pub fn sim_arch(self, architecture: SimArch) -> Self {
        Self { gpu: Gpu::new(self.device().clone(), architecture), ..self }
    }

    /// How many GPUs the program will see, unless that is left to the simulator's own settings.
    pub fn visible_gpus(&self) -> Option<u32> {
        match *self.device() {
            Device::Sim { gpus } => self.gpus.or(gpus),
            _ => self.gpus.into_iter().chain(self.device().gpus()).min(),
        }
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets an environment variable, as if the user had.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.as_ref().to_owned(), Some(value.as_ref().to_owned()));
        self
    }

    /// Keeps an environment variable from the program.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.as_ref().to_owned(), None);
        self
    }

    /// Keeps all of the runtime's own switches, such as `HIP_LAUNCH_BLOCKING`, from the program.
    /// The variables that choose GPUs stay, as do those set with [`env`](Self::env).
    pub fn clear_switches(mut self) -> Self {
        let names = env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.to_str().is_some_and(switches::is_switch)) {
            self.env.entry(name).or_default();
        }
        self
    }

    /// Gives the program the switches that a tape holds, in place of this process's.
    ///
    /// What a recorder would not have stored is neither set nor cleared, so a tape cannot set
    /// `LD_PRELOAD`, and the user's `AMD_LOG_LEVEL` holds.
    pub fn switches<N: AsRef<str>, V: AsRef<str>>(
        self,
        recorded: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        let cleared =
            switches::current().into_iter().fold(self, |it, (name, _)| it.env_remove(name));
        (recorded.into_iter())
            .filter(|(name, value)| switches::is_portable(name.as_ref(), value.as_ref()))
            .fold(cleared, |launch, (name, value)| launch.env(name.as_ref(), value.as_ref()))
    }

    /// Sets the soft limit on the size of a core file, as far as the hard limit allows.
    ///
    /// From ROCm 7 on, a kernel's fault is an error if the limit is 0, and an abort otherwise.
    pub fn core_limit(mut self, bytes: u64) -> Self {
        self.core_limit = Some(bytes);
        self
    }

    /// Sets the program's working folder.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.current_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Preloads a library, after those added before it and ahead of the simulator.
    pub fn preload(mut self, library: impl AsRef<Path>) -> Self {
        self.preloads.push(library.as_ref().to_owned());
        self
    }

    /// Shows the program this many GPUs, or as many as the machine has.
    pub fn gpus(mut self, count: u32) -> Self {
        self.gpus = Some(count);
        self
    }

    /// Kills the program and all that it started after this long.
    /// It does not apply to [`run_in_foreground`](Self::run_in_foreground).
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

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
        let status = process::run(&mut command, policy)?;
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

fn distinct<T: Clone + Eq + std::hash::Hash, U: From<T>>(
    items: impl IntoIterator<Item = T>,
) -> Vec<U> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).map(U::from).collect()
}
