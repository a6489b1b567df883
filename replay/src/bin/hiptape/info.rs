//! `hiptape info`

use std::io::{self, Write};
use std::path::PathBuf;

use hiptape_trace::{Summary, Tape, TapeSet, printable};

use crate::Exit;
use crate::output::print;

const EXAMPLES: &str = "\
Examples:
  hiptape info app.tape
  hiptape info app.tape --json | jq .failures
  hiptape info app.tape --all          Every process of the recording

Exits with 2 if the tape is damaged, after describing what is left of it.";

/// Describe a tape: its runtime, device, calls and failures, and whether it is whole
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The tape
    tape: PathBuf,
    /// Describe every tape of its recording that is in the same folder
    #[arg(long)]
    all: bool,
    /// Print one JSON object, on a line, for each tape
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let tape = Tape::open(&args.tape)?;
    let set = if args.all { TapeSet::around(&tape)? } else { TapeSet::single(&tape) };
    for (position, tape) in set.tapes().iter().enumerate() {
        if args.all && !args.json {
            let gap = if position > 0 { "\n" } else { "" };
            writeln!(io::stdout(), "{gap}{}:", printable(&tape.path().to_string_lossy()))?;
        }
        print(&Summary::of(tape), args.json)?;
    }
    set.tapes().iter().try_for_each(Tape::check_damage)?;
    Ok(Exit::Success)
}
