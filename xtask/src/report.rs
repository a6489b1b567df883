//! `cargo xtask report`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use hiptape_drift::{History, cli};

use crate::suite::Snapshots;
use crate::workspace;

/// Write the drift map, one self-contained HTML page, and print its path
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write it [default: target/report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    snapshots: Snapshots,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let path = args.output.unwrap_or_else(|| workspace::root().join("target/report.html"));
    cli::write_report(&History::read(&args.snapshots.open()?)?, &path)?;
    println!("{}", path.display());
    Ok(ExitCode::SUCCESS)
}
