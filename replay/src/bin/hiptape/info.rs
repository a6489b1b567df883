//! `hiptape info`

use std::io::{self, Write};
use std::path::PathBuf;

use hiptape_trace::{Summary, Tape, write_json_line};

use crate::Exit;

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
    let summary = Summary::of(&tape);
    if args.json {
        write_json_line(io::stdout(), &summary)?;
    } else {
        write!(io::stdout(), "{summary}")?;
    }
    tape.check_damage()?;
    Ok(Exit::Success)
}
