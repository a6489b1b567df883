//! The options and start-up that the `hiptape` binary, xtask and the test harness share.

use std::io;
use std::path::Path;
use std::{env, ffi::OsStr};

use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::{Device, DeviceChoice, Result, Runtime, RuntimeSpec};

/// `--runtime R`, once.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct RuntimeOption {
    /// A catalogue version, a ROCm folder, `system` or `cuda` [default: the machine's ROCm, else
    /// the newest that can be fetched]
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
}

/// `--runtime R`, any number of times.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct RuntimeOptions {
    /// A catalogue version, a ROCm folder, `system`, `cuda` or `all`; may be repeated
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

    /// The runtimes that were named, else the whole catalogue.
    pub fn resolve_or_all(&self) -> Result<Vec<Runtime>> {
        match self.runtimes.as_slice() {
            [] => Runtime::catalogue(),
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
