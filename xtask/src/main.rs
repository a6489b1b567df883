//! Developer commands. Each has a file, with its `Args` and its `run`; the logic is in the libraries.

mod bench;
mod ci;
mod codegen;
mod dist;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Developer commands for hiptape
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Codegen(codegen::Args),
    Bench(bench::Args),
    Dist(dist::Args),
    Ci(ci::Args),
}

fn main() -> ExitCode {
    hiptape_runtimes::cli::init();
    let result = match Task::parse() {
        Task::Codegen(args) => codegen::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Dist(args) => dist::run(args),
        Task::Ci(args) => ci::run(args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
