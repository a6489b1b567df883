//! `hiptape replay`

use std::path::PathBuf;

use hiptape::Options;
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
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let mut options = Options::default();
    (options.stop_at, options.keep_going) = (args.stop_at, args.keep_going);
    let replayer = args.source.open(options)?;
    let output = args.output.as_deref();
    output.map(|output| check_new_tape(replayer.tape().path(), output)).transpose()?;
    let target = args.source.target(args.runtime.resolve()?)?;
    let earlier = output.and_then(identity);
    let report = progress::shown(|progress| replayer.replay(&target, output, progress))?;
    print(&report, args.json)?;
    if let Some(output) = output.filter(|output| identity(output) == earlier) {
        eprintln!("hiptape: no call was replayed, so {} was not written", output.display());
    }
    Ok(report.verdict.into())
}
