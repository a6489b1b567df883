//! `cargo xtask test`

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use crate::{suite, workspace};

/// Run the scenarios on real runtimes and compare them with the snapshots
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Args {
    /// A filter and options, which --help lists
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let suite = suite::build_program("hiptape-suite", false)?;
    let mut command = Command::new(suite);
    command.arg("--require-match").args(args.arguments).env(suite::SALT, suite::salt());
    workspace::become_command(&mut command)
}
