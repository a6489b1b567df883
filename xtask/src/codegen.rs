//! `cargo xtask codegen`

use std::process::ExitCode;

use anyhow::Context;
use hiptape_runtimes::RuntimeSpec;

use crate::workspace;

/// The release whose headers describe each ABI, oldest first.
const HEADER_RELEASES: [&str; 3] = ["5.7.1", "6.4.3", "7.2.4"];

/// Generate the API model from AMD's headers and the overlay
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Change nothing, and fail if a generated file is stale
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut includes = Vec::new();
    for version in HEADER_RELEASES {
        let runtime = version.parse::<RuntimeSpec>()?.resolve()?;
        includes.push(runtime.include_dir().context("the runtime has no headers")?);
    }
    workspace::become_command(
        workspace::cargo()
            .args(["run", "--quiet", "--package", "hiptape-codegen", "--"])
            .args(args.check.then_some("--check"))
            .args(includes),
    )
}
