//! The options that `replay`, `bisect` and `reduce` share.

use std::path::PathBuf;
use std::time::Duration;

use hiptape::{Kernels, Options, Replayer, Target};
use hiptape_runtimes::Runtime;
use hiptape_runtimes::cli::DeviceOptions;

use crate::tolerance::ToleranceOptions;

/// A tape, and how to replay it.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Source {
    /// The tape
    tape: PathBuf,
    #[command(flatten)]
    device: DeviceOptions,
    /// Which device code to run
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    kernels: Kernels,
    /// Put device memory at its recorded addresses; the calls that allocate or describe it are then not compared
    #[arg(long)]
    same_addresses: bool,
    /// Wait after each launch, to name the kernel that faults
    #[arg(long)]
    sync_launches: bool,
    /// A call counts as hung after this long, plus ten times what it took on the tape
    #[arg(long, value_name = "SECONDS", default_value_t = Options::TIMEOUT_SECONDS)]
    timeout: u64,
    #[command(flatten)]
    tolerance: ToleranceOptions,
}

impl Source {
    /// Reads the tape. `options` holds those that only some verbs have.
    pub(crate) fn open(&self, mut options: Options) -> anyhow::Result<Replayer> {
        options.kernels = self.kernels;
        options.same_addresses = self.same_addresses;
        options.sync_launches = self.sync_launches;
        options.timeout = Duration::from_secs(self.timeout);
        Ok(Replayer::open(&self.tape, options)?.tolerance(self.tolerance.resolve()))
    }

    pub(crate) fn target(&self, runtime: Runtime) -> anyhow::Result<Target> {
        Ok(Target { device: self.device.resolve(&runtime)?, runtime })
    }
}
