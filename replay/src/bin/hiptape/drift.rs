//! `hiptape drift`

use hiptape_drift::cli::DriftOptions;

use crate::exit::Exit;
use crate::snapshots::Snapshots;

const EXAMPLES: &str = "\
Examples:
  hiptape drift 6.4.3 7.2.4
  hiptape drift 6.4.3 7.2.4 --gpu gfx942 -o drift.md
  hiptape drift 7.2.4 7.2.4+gfx942                      One release on two GPUs
  hiptape drift 7.2.4 cuda --json";

/// List the known changes between two versions, by HIP function
///
/// It runs nothing: it reads snapshots. It exits with 0 if nothing is known to differ, and with 1 if
/// something does.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    options: DriftOptions,
    #[command(flatten)]
    snapshots: Snapshots,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let drift = args.options.run(&args.snapshots.history()?)?;
    Ok(if drift.is_empty() { Exit::Success } else { Exit::Different })
}
