//! `cargo xtask drift`

use std::process::ExitCode;

use anyhow::Result;
use hiptape_drift::History;
use hiptape_drift::cli::DriftOptions;

use crate::suite::Snapshots;

/// Show what differs between two versions, grouped by HIP function, from the snapshots
///
/// Exits with 0 if nothing is known to differ, and with 1 if something does.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: DriftOptions,
    #[command(flatten)]
    snapshots: Snapshots,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let drift = args.options.run(&History::read(&args.snapshots.open()?)?)?;
    Ok(ExitCode::from(u8::from(!drift.is_empty())))
}
