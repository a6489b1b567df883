//! `hiptape completions`

use std::io::{self, Write};

use clap::CommandFactory;

use crate::{Exit, Verb};

const EXAMPLES: &str = "\
Examples:
  source <(hiptape completions bash)
  hiptape completions fish > ~/.config/fish/completions/hiptape.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The shell to complete for
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Verb::command(), "hiptape", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Success)
}
