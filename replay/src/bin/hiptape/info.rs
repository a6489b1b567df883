//! `hiptape info`

use std::path::PathBuf;

use hiptape_trace::{Summary, Tape};

use crate::Exit;
use crate::output::print;

const EXAMPLES: &str = "\
Examples:
  hiptape info app.tape
  hiptape info app.tape --json | jq .failures

Exits with 2 if the tape is damaged, after describing what is left of it.";

/// Describe a tape: its runtime, device, calls and failures, and whether it is whole
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The tape
    tape: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let tape = Tape::open(&args.tape)?;
    print(&Summary::of(&tape), args.json)?;
    tape.check_damage()?;
    Ok(Exit::Success)
}
