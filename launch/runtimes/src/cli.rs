//! The options and start-up that the `hiptape` binary, xtask and the test harness share.

use std::io;
use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr};

use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::catalogue::Catalogue;
use crate::device::{Device, DeviceChoice};
use crate::error::Result;
use crate::gpu::{Gpu, SimArch};
use crate::runtime::Runtime;
use crate::spec::RuntimeSpec;
use crate::{device_code, host};

/// `--runtime R`, once.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct RuntimeOption {
    /// A name from `hiptape runtime list`, a ROCm folder, `system` or `cuda` [default: the
    /// machine's ROCm, else 7.2.4]
    #[arg(long, value_name = "R")]
    pub runtime: Option<RuntimeSpec>,
}

impl RuntimeOption {
    /// The runtime that was named, else [`Runtime::preferred`].
    pub fn resolve(&self) -> Result<Runtime> {
        self.runtime.as_ref().map_or_else(Runtime::preferred, RuntimeSpec::resolve)
    }

    /// The runtime that was named, else [`Runtime::preferred_for`] the program.
    pub fn resolve_for(&self, program: impl AsRef<OsStr>) -> Result<Runtime> {
        match &self.runtime {
            Some(spec) => spec.resolve(),
            None => Runtime::preferred_for(Path::new(&program)),
        }
    }

    /// The runtime that was named, else [`Runtime::preferred_for_command`].
    pub fn resolve_for_command(&self, command: &[impl AsRef<OsStr>]) -> Result<Runtime> {
        let preferred = || Runtime::preferred_for_command(command);
        self.runtime.as_ref().map_or_else(preferred, RuntimeSpec::resolve)
    }
}

/// `--runtime R`, any number of times.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct RuntimeOptions {
    /// A name from `hiptape runtime list`, a ROCm folder, `system`, `cuda` or `all`; may be repeated
    #[arg(long = "runtime", value_name = "R")]
    pub runtimes: Vec<RuntimeSpec>,
}

impl RuntimeOptions {
    /// The runtimes that were named, else [`Runtime::preferred`] alone.
    pub fn resolve(&self) -> Result<Vec<Runtime>> {
        match self.runtimes.as_slice() {
            [] => Ok(vec![Runtime::preferred()?]),
            specs => RuntimeSpec::resolve_all(specs),
        }
    }

    /// The runtimes that were named, else those of [`Catalogue::defaults`] that can be fetched.
    pub fn resolve_or_all(&self) -> Result<Vec<Runtime>> {
        match self.runtimes.as_slice() {
            [] => Runtime::obtainable(&Catalogue::get()?.defaults()),
            specs => RuntimeSpec::resolve_all(specs),
        }
    }
}

/// `--device D` and `--sim-gpus N`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct DeviceOptions {
    /// Which GPU to run on
    #[arg(long, value_name = "D", value_enum, default_value_t, ignore_case = true)]
    pub device: DeviceChoice,
    /// How many GPUs the simulator has
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=16))]
    pub sim_gpus: Option<u32>,
}

impl DeviceOptions {
    /// The device that the options mean for `runtime`.
    pub fn resolve(&self, runtime: &Runtime) -> Result<Device> {
        self.device.resolve(runtime, self.sim_gpus)
    }
}

/// `--device D`, `--sim-gpus N` and `--sim-arch ARCH`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct GpuOptions {
    /// `--device` and `--sim-gpus`.
    #[command(flatten)]
    pub device: DeviceOptions,
    /// Which GPU to simulate [default: one that suits the device code, gfx1030 if that does]
    #[arg(long, value_name = "ARCH", value_enum, ignore_case = true, env = SimArch::VARIABLE)]
    pub sim_arch: Option<SimArch>,
}

impl GpuOptions {
    /// The GPU that the options mean for `runtime`. A simulator is a gfx1030 unless they name another.
    pub fn resolve(&self, runtime: &Runtime) -> Result<Gpu> {
        self.resolve_or(runtime, SimArch::default)
    }

    /// As [`resolve`](Self::resolve), but `suiting` chooses where the options name no architecture.
    /// It is called only for the simulator.
    pub fn resolve_or(&self, runtime: &Runtime, suiting: impl FnOnce() -> SimArch) -> Result<Gpu> {
        let choice = match self.device.device {
            // Whoever names a simulated GPU wants the simulator.
            DeviceChoice::Auto if self.sim_arch.is_some() && !runtime.is_cuda() => {
                DeviceChoice::Sim
            }
            choice => choice,
        };
        let device = choice.resolve(runtime, self.device.sim_gpus)?;
        if !device.is_simulated() {
            return Ok(device.into());
        }
        Ok(Gpu::new(device, self.sim_arch.unwrap_or_else(suiting)))
    }

    /// As [`resolve`](Self::resolve), but a simulator suits the device code in a command's program,
    /// in the files that its arguments name, and in their libraries. If none does, stderr says so.
    pub fn resolve_for(&self, runtime: &Runtime, command: &[impl AsRef<OsStr>]) -> Result<Gpu> {
        self.resolve_or(runtime, || {
            Self::suiting(runtime, command).unwrap_or_else(|why| {
                eprintln!("hiptape: {why}");
                SimArch::DEFAULT
            })
        })
    }

    /// The simulated GPU that suits a command's device code, or why none does.
    pub fn suiting(runtime: &Runtime, command: &[impl AsRef<OsStr>]) -> Result<SimArch, String> {
        let program = command.first().and_then(|program| which::which(program).ok());
        let files: Vec<PathBuf> =
            program.into_iter().chain(command.iter().skip(1).map(PathBuf::from)).collect();
        let users = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders =
            [runtime.library_dir().to_owned()].into_iter().chain(env::split_paths(&users));
        let folders = folders.chain(["/opt/rocm/lib".into()]).chain(host::library_dirs());
        device_code::choose(&files, &env::join_paths(folders).unwrap_or_default())
    }
}

/// Starts logging to stderr as `HIPTAPE_LOG` asks, and lets a closed pipe end the process quietly.
///
/// `HIPTAPE_LOG` is a level, such as `debug`, or a list such as `hiptape_runtimes=debug,warn`.
pub fn init() {
    // SAFETY: restoring a signal's default action has no preconditions.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };

    let filter = env::var("HIPTAPE_LOG").ok().filter(|filter| !filter.is_empty());
    match filter.as_deref().unwrap_or("warn").parse::<Targets>() {
        Ok(filter) => {
            let to_stderr = tracing_subscriber::fmt::layer().with_writer(io::stderr);
            tracing_subscriber::registry().with(to_stderr).with(filter).init();
        }
        Err(error) => eprintln!("hiptape: ignoring HIPTAPE_LOG: {error}"),
    }
}
