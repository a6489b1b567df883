//! `hiptape replay`

use std::path::PathBuf;

use hiptape::{Control, Options};
use hiptape_runtimes::RuntimeSpec;
use hiptape_runtimes::cli::RuntimeOption;

use crate::output::{check_new_tape, identity, print};
use crate::source::Source;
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
    /// Compare with a replay on this runtime [default: the release that the tape is from]
    #[arg(long, value_name = "R")]
    control: Option<RuntimeSpec>,
    /// Replay only once; leaks, waits and the device's answers are then not compared
    #[arg(long, conflicts_with_all = ["control", "strict"])]
    no_control: bool,
    /// Take each tape of the recording in turn, with a report for each
    #[arg(long, conflicts_with_all = ["output", "stop_at"])]
    all: bool,
    /// Count notices as differences
    #[arg(long)]
    strict: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    args.source.for_each(args.all, args.json, |source| replay(&args, source))
}

fn replay(args: &Args, source: &Source) -> anyhow::Result<Exit> {
    let mut options = Options::default();
    (options.stop_at, options.keep_going) = (args.stop_at, args.keep_going);
    options.strict = args.strict;
    let replayer = source.open(options)?;
    let output = args.output.as_deref();
    output.map(|output| check_new_tape(replayer.tape().path(), output)).transpose()?;
    let target = source.target(args.runtime.resolve()?)?;
    let control = match &args.control {
        Some(control) => Control::Runtime(control.resolve()?),
        None if args.no_control => Control::None,
        None => Control::OwnRelease,
    };
    let earlier = output.and_then(identity);
    let report = progress::shown(|progress| replayer.check(&target, &control, output, progress))?;
    print(&report, args.json)?;
    if let Some(output) = output.filter(|output| identity(output) == earlier) {
        eprintln!("hiptape: no call was replayed, so {} was not written", output.display());
    }
    Ok(report.verdict.into())
}
