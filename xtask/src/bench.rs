//! `cargo xtask bench`

use std::process::ExitCode;

use crate::workspace;

/// Run the benchmarks of docs/performance.md, optimised
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The one benchmark to run; a name that is not known lists them
    name: Option<String>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let name = args.name.as_deref().unwrap_or("*");
    workspace::become_command(workspace::cargo().args([
        "bench",
        "--workspace",
        "--no-fail-fast",
        "--bench",
        name,
    ]))
}
