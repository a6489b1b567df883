//! `hiptape diff`

use std::path::PathBuf;

use hiptape_trace::Tape;
use hiptape_trace::diff::{self, Options};

use crate::Exit;
use crate::output::print;
use crate::tolerance::ToleranceOptions;

const EXAMPLES: &str = "\
Examples:
  hiptape diff old.tape new.tape
  hiptape diff old.tape new.tape --tolerance 1e-5 --float f32
  hiptape diff old.tape new.tape --json | jq '.differences[0].field'

Exits with 0 if the tapes are the same and 1 if they differ. Exits with 2 if it could not tell:
a tape is damaged or incomplete, or its run met something unsupported.";

/// Compare two tapes, and explain the first difference
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The first tape
    first: PathBuf,
    /// The second tape
    second: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print at most this many differences; all are counted
    #[arg(long, value_name = "N", default_value_t = Options::default().keep)]
    limit: usize,
    /// Leave out the bytes of uploads and read-backs
    #[arg(long)]
    no_data: bool,
    #[command(flatten)]
    tolerance: ToleranceOptions,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let (first, second) = (Tape::open(&args.first)?, Tape::open(&args.second)?);
    let options = Options {
        tolerance: args.tolerance.resolve(),
        skip_data: args.no_data,
        keep: args.limit,
        ..Options::default()
    };
    let report = diff::compare(&first, &second, &options);
    print(&report, args.json)?;
    Ok(report.verdict().into())
}
