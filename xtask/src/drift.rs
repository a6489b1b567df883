//! `cargo xtask drift`

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hiptape_drift::{Drift, History};

use crate::suite::Snapshots;

/// Show what differs between two versions, grouped by HIP function, from the snapshots
///
/// Exits with 0 if nothing is known to differ, and with 1 if something does.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The first version, such as 6.4.3
    from: String,
    /// The second version, or `cuda`
    to: String,
    /// How to write it [default: by the output's extension, else text]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    snapshots: Snapshots,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let history = History::read(&args.snapshots.open()?)?;
    let [from, to] = history.pair([&args.from, &args.to])?;
    let drift = Drift::between(&history, from, to);
    ensure!(drift.compared > 0, "no case has a result on both {from} and {to}");
    let extension = args.output.as_ref().and_then(|path| path.extension()?.to_str());
    let implied = extension.and_then(|extension| clap::ValueEnum::from_str(extension, true).ok());
    let text = match args.format.or(args.json.then_some(Format::Json)).or(implied) {
        None | Some(Format::Text) => drift.to_string(),
        Some(Format::Markdown) => drift.markdown().to_string(),
        Some(Format::Json) => serde_json::to_string_pretty(&drift)? + "\n",
    };
    match &args.output {
        Some(path) => {
            fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?
        }
        None => print!("{text}"),
    }
    Ok(ExitCode::from(u8::from(!drift.is_empty())))
}
