//! `hiptape bisect`

use hiptape::Options;
use hiptape_runtimes::cli::RuntimeOptions;

use crate::output::print;
use crate::source::Source;
use crate::{Exit, progress};

const EXAMPLES: &str = "\
Examples:
  hiptape bisect app.tape                                  On the whole catalogue
  hiptape bisect app.tape --runtime 6.4.3 --runtime /opt/rocm
  hiptape bisect mi300.tape --kernels stub";

/// Name the versions at which a tape's behaviour changes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    runtimes: RuntimeOptions,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let replayer = args.source.open(Options::default())?;
    let targets = args.runtimes.resolve_or_all()?.into_iter().map(|it| args.source.target(it));
    let targets = targets.collect::<anyhow::Result<Vec<_>>>()?;
    let bisection = progress::shown(|progress| replayer.bisect(&targets, progress))?;
    print(&bisection, args.json)?;
    Ok(bisection.verdict.into())
}
