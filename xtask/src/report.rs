//! `cargo xtask report`

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use hiptape_drift::{Coverage, History};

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
    let store = args.snapshots.open()?;
    let history = History::read(&store)?;
    let page = hiptape_drift::report(&history, &Coverage::measure(&history, &store)?)?;
    let path = args.output.unwrap_or_else(|| workspace::root().join("target/report.html"));
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(&path, page))
        .with_context(|| format!("cannot write {}", path.display()))?;
    println!("{}", path.display());
    Ok(ExitCode::SUCCESS)
}
