//! The command line and the environment.

use std::env;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use hiptape_runtimes::cli::{GpuOptions, RuntimeOptions};
use hiptape_runtimes::{Device, Runtime};
use twox_hash::XxHash3_64;

/// Runs the scenarios on real runtimes and compares their tapes with the snapshots.
///
/// Exits with 0 if all match, 1 if one differs, and 2 if it could not tell.
#[derive(clap::Parser)]
#[command(
    name = "hiptape-suite",
    help_template = "{about-with-newline}\n{usage-heading} {usage}\n\n{all-args}",
    mut_arg("runtimes", |arg| arg.env("HIPTAPE_TEST_RUNTIME").value_delimiter(',')),
    mut_arg("device", |arg| arg.env("HIPTAPE_TEST_DEVICE")),
)]
pub(super) struct Options {
    #[command(flatten)]
    pub(super) runtimes: RuntimeOptions,
    #[command(flatten)]
    pub(super) gpu: GpuOptions,
    /// Which board of its architecture the simulator describes. Only the default writes snapshots
    #[arg(long, value_name = "MODEL", env = "HIPTAPE_SIM_MODEL", default_value = DEFAULT_MODEL)]
    #[arg(value_parser = [DEFAULT_MODEL, "alternate"])]
    pub(super) sim_model: String,
    /// Accept what differs without a review. With no filter, also remove stale files
    #[arg(long)]
    pub(super) accept: bool,
    /// Run each case this many times, and fail those that vary
    #[arg(long, value_name = "N", default_value = "1")]
    pub(super) repeat: NonZeroU32,
    /// Run only what is declared undefined, N times each, and say whether it still varies
    #[arg(long, value_name = "N", conflicts_with_all = ["accept", "repeat"])]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    pub(super) undefined: Option<u32>,
    /// Run a sample of about one case in N
    #[arg(long, value_name = "N", default_value = "1")]
    one_in: NonZeroU32,
    /// The text that chooses the sample. `cargo xtask test` passes the commit
    #[arg(long, value_name = "TEXT", env = "HIPTAPE_TEST_SALT", default_value = "")]
    salt: String,
    /// The seconds after which a process counts as hung
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    pub(super) time_limit: NonZeroU32,
    /// Fail if the filter leaves no test, as `cargo xtask test` does
    #[arg(long, hide = true)]
    pub(super) require_match: bool,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub(super) junit: Option<PathBuf>,
    /// Keep every tape, as DIR/RUNTIME/AREA/CASE.tape
    #[arg(long, value_name = "DIR")]
    pub(super) keep_tapes: Option<PathBuf>,
    /// Where the tapes of failing cases go without --keep-tapes
    #[arg(long, value_name = "DIR", default_value_os_t = place("tapes", "target/tapes"))]
    pub(super) failed_tapes: PathBuf,
    /// The snapshot folder
    #[arg(long, value_name = "DIR", env = "HIPTAPE_SNAPSHOTS")]
    #[arg(default_value_os_t = place("snapshots", "snapshots"))]
    pub(super) snapshots: PathBuf,
    #[command(flatten, next_help_heading = "Options of every Rust test")]
    pub(super) libtest: libtest_mimic::Arguments,
}

const DEFAULT_MODEL: &str = "default";

/// The folder of `cargo xtask bundle`, if this program lies in one.
fn bundle() -> Option<PathBuf> {
    let folder = env::current_exe().ok()?.parent()?.to_owned();
    folder.join("BUNDLE.txt").exists().then_some(folder)
}

/// Whether this program lies in a bundle, whose snapshot folder is a copy for results to go back in.
pub(super) fn in_bundle() -> bool {
    bundle().is_some()
}

fn place(in_bundle: &str, in_checkout: &str) -> PathBuf {
    let in_checkout = || Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(in_checkout);
    bundle().map_or_else(in_checkout, |folder| folder.join(in_bundle))
}

/// The kernels of a bundle, which has no compiler.
pub(super) fn prebuilt_kernels() -> Option<PathBuf> {
    bundle().map(|folder| folder.join("kernels"))
}

fn is_set(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !["", "0", "false"].iter().any(|&off| value == off))
}

impl Options {
    /// The runtimes that were named. With none, a bundle takes the machine's and fetches nothing.
    pub(super) fn resolve_runtimes(&self) -> hiptape_runtimes::Result<Vec<Runtime>> {
        if !self.runtimes.runtimes.is_empty() || bundle().is_none() {
            self.runtimes.resolve()
        } else if Device::nvidia().is_ok() && Device::amd().is_err() {
            Ok(vec![Runtime::cuda()?])
        } else {
            Ok(vec![Runtime::system()?])
        }
    }

    /// Whether the sample has a case. It has the same ones on every runtime, so that their tapes can
    /// be compared, and others on each simulated GPU.
    pub(super) fn samples(&self, id: &str) -> bool {
        let key = format!("{} {} {id}", self.salt, self.gpu.sim_arch.unwrap_or_default());
        XxHash3_64::oneshot(key.as_bytes()).is_multiple_of(self.one_in.get().into())
    }

    /// What to say of the sample, if there is one.
    pub(super) fn sample(&self) -> Option<String> {
        let Options { one_in, salt, .. } = self;
        (one_in.get() > 1).then(|| format!("this is the sample --one-in {one_in} --salt {salt:?}"))
    }

    /// Whether the simulator is the one that the snapshots were taken on.
    pub(super) fn has_standard_simulator(&self) -> bool {
        self.sim_model == DEFAULT_MODEL
            && self.gpu.device.sim_gpus.is_none()
            && !is_set("HIPTAPE_SIM_DISABLE")
    }
}

/// Whether this is a CI run, which leaves the snapshot folder alone.
pub(super) fn in_ci() -> bool {
    is_set("CI")
}

/// Whether cargo-nextest started us. It takes every test that exits with 0 for a pass.
pub(super) fn in_nextest() -> bool {
    is_set("NEXTEST")
}

/// The command that shows a tape, quoted for a shell.
pub(super) fn show_command(tape: &Path) -> Result<String, shlex::QuoteError> {
    let bundled = bundle().map(|folder| folder.join("hiptape").display().to_string());
    let from_source = vec!["cargo", "run", "-q", "-p", "hiptape", "--"];
    let program = bundled.as_deref().map_or(from_source, |program| vec![program]);
    shlex::try_join(program.into_iter().chain(["show", &tape.to_string_lossy()]))
}
