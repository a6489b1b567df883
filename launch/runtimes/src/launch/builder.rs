//! What to launch, and how.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hiptape_protocol::switches;

use crate::device::Device;
use crate::gpu::{Gpu, SimArch};
use crate::runtime::Runtime;

/// A program to run on a runtime and a device. It is built up like a [`Command`](std::process::Command).
///
/// The program and all that it starts find the runtime through `LD_LIBRARY_PATH`, and by its full
/// path in `HIPTAPE_LIBRARY`. Lists that the user has set, `LD_PRELOAD` among them, follow ours.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launch {
    pub(super) runtime: Runtime,
    pub(super) gpu: Gpu,
    pub(super) program: PathBuf,
    pub(super) args: Vec<OsString>,
    pub(super) env: BTreeMap<OsString, Option<OsString>>,
    pub(super) current_dir: Option<PathBuf>,
    pub(super) preloads: Vec<PathBuf>,
    pub(super) gpus: Option<u32>,
    pub(super) time_limit: Option<Duration>,
    pub(super) core_limit: Option<u64>,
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

    /// The value that the program would get for `name` without our settings.
    pub(super) fn users_setting(&self, name: &str) -> Option<OsString> {
        self.env.get(OsStr::new(name)).cloned().unwrap_or_else(|| env::var_os(name))
    }

    /// A [setting](Self::users_setting) that is a list of paths.
    pub(super) fn users_list(&self, name: &str) -> Vec<PathBuf> {
        let list = self.users_setting(name).filter(|list| !list.is_empty());
        list.iter().flat_map(env::split_paths).collect()
    }
}
