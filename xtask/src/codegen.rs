//! `cargo xtask codegen`

use std::process::ExitCode;

use crate::workspace;

/// Generate the API model from AMD's headers and the overlay
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Change nothing, and fail if a generated file is stale
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    workspace::become_command(
        workspace::cargo()
            .args(["run", "--quiet", "--package", "hiptape-codegen", "--"])
            .args(args.check.then_some("--check")),
    )
}
