//! Developer commands. Each has a file, with its `Args` and its `run`; the logic is in the libraries.

mod bench;
mod bundle;
mod ci;
mod codegen;
mod coverage;
mod dist;
mod drift;
mod public_api;
mod replay_check;
mod report;
mod review;
mod suite;
mod test;
mod workloads;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Developer commands for hiptape
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Test(test::Args),
    Review(review::Args),
    Drift(drift::Args),
    Report(report::Args),
    Coverage(coverage::Args),
    ReplayCheck(replay_check::Args),
    Bundle(bundle::Args),
    Codegen(codegen::Args),
    PublicApi(public_api::Args),
    Bench(bench::Args),
    Workloads(workloads::Args),
    Dist(dist::Args),
    Ci(ci::Args),
}

fn main() -> ExitCode {
    hiptape_runtimes::cli::init();
    let result = match Task::parse() {
        Task::Test(args) => test::run(args),
        Task::Review(args) => review::run(args),
        Task::Drift(args) => drift::run(args),
        Task::Report(args) => report::run(args),
        Task::Coverage(args) => coverage::run(args),
        Task::ReplayCheck(args) => replay_check::run(args),
        Task::Bundle(args) => bundle::run(args),
        Task::Codegen(args) => codegen::run(args),
        Task::PublicApi(args) => public_api::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Workloads(args) => workloads::run(args),
        Task::Dist(args) => dist::run(args),
        Task::Ci(args) => ci::run(args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
