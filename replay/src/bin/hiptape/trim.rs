//! `hiptape trim`

use std::path::PathBuf;

use hiptape_record::CodeFor;
use hiptape_trace::{Tape, printable};
use indicatif::DecimalBytes;

use crate::Exit;
use crate::output::{check_new_tape, identity};

const EXAMPLES: &str = "\
Examples:
  hiptape trim app.tape -o small.tape
  hiptape trim app.tape -o app.tape --code-for gfx942

Every call and all data stay. The tape is replaced only once its trimmed copy is complete.";

/// Drop the device code that a replay does not need
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The tape
    tape: PathBuf,
    /// Where to write the trimmed tape, which may be the tape itself
    #[arg(short, long, value_name = "TAPE")]
    output: PathBuf,
    /// Keep the device code of more GPUs than the one that ran it: `all`, or a list such as gfx942,gfx1100
    #[arg(long, value_name = "GPUS", default_value_t)]
    code_for: CodeFor,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let tape = Tape::open(&args.tape)?;
    if identity(&args.output) == identity(&args.tape) {
        anyhow::ensure!(
            !tape.is_being_written(),
            "{} is still being recorded",
            args.tape.display()
        );
    } else {
        check_new_tape(&args.tape, &args.output)?;
    }
    hiptape::trim(&tape, &args.output, args.code_for)?;
    let [before, after] = [tape.size(), args.output.metadata()?.len()].map(DecimalBytes);
    let output = args.output.to_string_lossy();
    eprintln!("hiptape: wrote {}: {after}, from {before}", printable(&output));
    Ok(Exit::Success)
}
