//! Starts a program on a runtime and a device.

mod loader;
mod loads;

use std::collections::{BTreeMap, HashSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use hiptape_preloads::Preload;

use crate::error::AtPath;
use crate::process::{self, Policy};
use crate::{Device, Error, Result, Runtime, Status, cache_dir};

/// The files in a launch's scratch folder.
const GAPS: &str = "gaps";
const LOADS: &str = "loads";
const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";

/// A program to run on a runtime and a device. It is built up like a [`Command`].
///
/// The program and all that it starts find the runtime through `LD_LIBRARY_PATH`, and by its full
/// path in `HIPTAPE_LIBRARY`. Lists that the user has set, `LD_PRELOAD` among them, follow ours.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launch {
    runtime: Runtime,
    device: Device,
    program: PathBuf,
    args: Vec<OsString>,
    env: BTreeMap<OsString, Option<OsString>>,
    current_dir: Option<PathBuf>,
    preloads: Vec<PathBuf>,
    gpus: Option<u32>,
    time_limit: Option<Duration>,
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
        Self {
            runtime: runtime.clone(),
            device: device.clone(),
            program: program.as_ref().into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            current_dir: None,
            preloads: Vec::new(),
            gpus: None,
            time_limit: None,
        }
    }

    /// The runtime that the program will run on.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The device that the program will run on.
    pub fn device(&self) -> &Device {
        &self.device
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
    /// A signal to this process kills the program, and gives [`Error::Interrupted`].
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

        let mut command = self.command(scratch)?;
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
            loaded: distinct(loads::check(&read(LOADS)?, &self.runtime, status)?),
            stdout,
            stderr,
        })
    }

    fn command(&self, scratch: &Path) -> Result<Command> {
        let search_path = self.search_path(scratch)?;
        let mut command = loader::command(self, &search_path)?;
        command.args(&self.args);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = &self.current_dir {
            command.current_dir(folder);
        }

        let mut preloads = self.preloads.clone();
        if self.device.is_simulated() {
            preloads.push(Preload::Simulator.path()?);
        }
        command
            .env("LD_LIBRARY_PATH", search_path)
            .env("LD_PRELOAD", join(preloads.into_iter().chain(self.users_list("LD_PRELOAD")))?)
            .env(
                "LD_AUDIT",
                join([Preload::Auditor.path()?].into_iter().chain(self.users_list("LD_AUDIT")))?,
            )
            .env("HIPTAPE_LIBRARY", self.runtime.library())
            .env("HIPTAPE_GAPS", scratch.join(GAPS))
            .env("HIPTAPE_LOADS", scratch.join(LOADS));
        if self.runtime.named {
            command.env("HIPTAPE_EXPECT", self.runtime.library());
        } else {
            command.env_remove("HIPTAPE_EXPECT");
        }
        if self.caches_startup() {
            command.env("HIPTAPE_STARTUP_DIR", cache_dir().join("startup"));
        } else {
            command.env_remove("HIPTAPE_STARTUP_DIR");
        }
        self.limit_gpus(&mut command);
        Ok(command)
    }

    fn caches_startup(&self) -> bool {
        let setting = self.users_setting("HIPTAPE_STARTUP_CACHE").unwrap_or_default();
        !["0", "off", "no", "false"].iter().any(|off| setting.eq_ignore_ascii_case(off))
    }

    fn limit_gpus(&self, command: &mut Command) {
        let count = match self.device {
            Device::Sim { gpus } => self.gpus.or(gpus),
            _ => self.gpus,
        };
        if self.device.is_simulated() && self.gpus.is_some() {
            // What the user hides of the machine's GPUs must not hide simulated ones.
            for name in crate::device::AMD_VISIBLE {
                if !self.env.contains_key(OsStr::new(name)) {
                    command.env_remove(name);
                }
            }
        }
        command.envs(count.map(|count| self.device.limit(count)));
    }

    /// A runtime that the user named comes first. One that we chose is the last resort.
    fn search_path(&self, scratch: &Path) -> Result<OsString> {
        let ours = loader::library_dirs(&self.runtime, scratch)?;
        let users = self.users_list("LD_LIBRARY_PATH");
        join(if self.runtime.named { [ours, users] } else { [users, ours] }.concat())
    }

    /// The value that the program would get for `name` without our settings.
    fn users_setting(&self, name: &str) -> Option<OsString> {
        self.env.get(OsStr::new(name)).cloned().unwrap_or_else(|| env::var_os(name))
    }

    fn users_list(&self, name: &str) -> Vec<PathBuf> {
        let list = self.users_setting(name).filter(|list| !list.is_empty());
        list.iter().flat_map(env::split_paths).collect()
    }
}

/// A list for the loader, with each entry once: a launch within a launch finds ours in the user's.
fn join(paths: impl IntoIterator<Item = PathBuf>) -> Result<OsString> {
    let paths: Vec<PathBuf> = distinct(paths);
    env::join_paths(&paths).map_err(|_| {
        let culprit = paths.into_iter().find(|path| env::join_paths([path]).is_err());
        let source = std::io::Error::other("the loader cannot search a path with a colon in it");
        Error::File { path: culprit.unwrap_or_default(), source }
    })
}

fn distinct<T: Clone + Eq + std::hash::Hash, U: From<T>>(
    items: impl IntoIterator<Item = T>,
) -> Vec<U> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).map(U::from).collect()
}
