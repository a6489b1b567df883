//! `hiptape replay`

use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use hiptape::{Kernels, Options, Replayer, Target};
use hiptape_runtimes::Runtime;
use hiptape_runtimes::cli::{DeviceOptions, RuntimeOption};
use hiptape_trace::write_json_line;

use crate::tolerance::ToleranceOptions;
use crate::{Exit, progress};

const EXAMPLES: &str = "\
Examples:
  hiptape replay app.tape --runtime 7.2.4
  hiptape replay app.tape --runtime 7.2.4 --keep-going -o on-7.2.4.tape
  hiptape replay mi300.tape --kernels stub

A replay executes the code in the tape. Replay only tapes that you would run as programs.";

/// Make a tape's calls again, and report the first that differs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    runtime: RuntimeOption,
    /// Keep the replay's own tape
    #[arg(short, long, value_name = "TAPE")]
    output: Option<PathBuf>,
    /// Stop after the call with this index
    #[arg(long, value_name = "N")]
    stop_at: Option<u64>,
    /// Go on past differences, and past calls that cannot be replayed
    #[arg(long)]
    keep_going: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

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
    /// Put device memory at its recorded addresses; the calls that allocate it are then not compared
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

/// Refuses an output that would replace the tape that is read, or whose folder is missing.
pub(crate) fn check_output(tape: &Path, output: &Path) -> anyhow::Result<()> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    ensure!(identity(output) != identity(tape), "{} is the tape that is read", output.display());
    let has_folder = std::path::absolute(output)?.parent().is_some_and(Path::is_dir);
    ensure!(has_folder, "the folder of {} does not exist", output.display());
    ensure!(!output.is_dir(), "{} is a folder", output.display());
    Ok(())
}

/// Prints a result as text or as JSON.
pub(crate) fn print(result: &(impl Display + serde::Serialize), json: bool) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    Ok(if json { write_json_line(out, result) } else { write!(out, "{result}") }?)
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let mut options = Options::default();
    (options.stop_at, options.keep_going) = (args.stop_at, args.keep_going);
    let replayer = args.source.open(options)?;
    let output = args.output.as_deref();
    output.map(|output| check_output(replayer.tape().path(), output)).transpose()?;
    let target = args.source.target(args.runtime.resolve()?)?;
    let report = progress::shown(|progress| replayer.replay(&target, output, progress))?;
    print(&report, args.json)?;
    Ok(report.verdict.into())
}
