//! `cargo xtask bench`

use std::process::ExitCode;

use crate::workspace;

/// The benchmark of other projects' programs, which is no target of cargo's.
const WORKLOADS: &str = "workloads";

/// Run the benchmarks of docs/performance.md, optimised
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The one benchmark to run; a name that is not known lists all but `workloads`
    name: Option<String>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let name = args.name.as_deref().unwrap_or("*");
    let mut lines = Vec::new();
    if name != WORKLOADS {
        lines.push(format!("bench --workspace --no-fail-fast --bench {name}"));
    }
    if [WORKLOADS, "*"].contains(&name) {
        let timed =
            |it| format!("xtask workloads {it} --sim-arch gfx1030 --until replay --repeat 3");
        lines.extend(["llama.cpp", "cupy"].map(timed));
    }
    let mut all_passed = true;
    for line in lines {
        all_passed &= workspace::succeeds(workspace::cargo().args(line.split(' ')))?;
    }
    Ok(ExitCode::from(u8::from(!all_passed)))
}
