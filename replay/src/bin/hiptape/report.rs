//! `hiptape report`

use std::path::PathBuf;

use hiptape_drift::cli::write_report;

use crate::exit::Exit;
use crate::snapshots::Snapshots;

const EXAMPLES: &str = "\
Examples:
  hiptape report -o drift.html
  hiptape report --snapshots hiptape-snapshots -o ours.html";

/// Write the drift map: one HTML page with every known change of every version and GPU
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Where to write it
    #[arg(short, long, value_name = "FILE", default_value = "hiptape-report.html")]
    output: PathBuf,
    #[command(flatten)]
    snapshots: Snapshots,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    write_report(&args.snapshots.history()?, &args.output)?;
    println!("{}", args.output.display());
    Ok(Exit::Success)
}
