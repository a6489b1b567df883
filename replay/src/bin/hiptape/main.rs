//! The `hiptape` command. Each verb has a file, with its `Args` and its `run`.

mod bisect;
mod completions;
mod diff;
mod doctor;
mod drift;
mod exit;
mod export;
mod impact;
mod info;
mod output;
mod progress;
mod record;
mod reduce;
mod replay;
mod report;
mod run;
mod runtime;
mod show;
mod snapshots;
mod source;
mod test;
mod tolerance;
mod trim;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

const EXAMPLES: &str = "\
Examples:
  hiptape record --runtime 6.4.3 -o app.tape -- ./app    Record a program
  hiptape show app.tape                                  Read its calls
  hiptape replay app.tape --runtime 7.2.4                See what another ROCm does
  hiptape bisect app.tape                                Find the versions that differ
  hiptape test --runtime all -- ./app                    Hold a program to its snapshots
  hiptape drift 6.4.3 7.2.4                              List the known changes

Exit status:
  `run` and `record` exit with the program's status. The others exit with 0 for the same,
  1 for different, and 2 for bad input or if they could not tell.";

/// Record HIP programs and find what a ROCm upgrade changes
#[derive(Parser)]
#[command(name = "hiptape", version, after_help = EXAMPLES)]
enum Verb {
    Record(record::Args),
    Run(run::Args),
    Info(info::Args),
    Show(show::Args),
    Diff(diff::Args),
    Trim(trim::Args),
    Replay(replay::Args),
    Bisect(bisect::Args),
    Reduce(reduce::Args),
    Export(export::Args),
    Test(test::Args),
    Impact(impact::Args),
    Drift(drift::Args),
    Report(report::Args),
    Runtime(runtime::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    hiptape::play_if_asked();
    hiptape_runtimes::cli::init();
    exit::code(match Verb::parse() {
        Verb::Record(args) => record::run(args),
        Verb::Run(args) => run::run(args),
        Verb::Info(args) => info::run(args),
        Verb::Show(args) => show::run(args),
        Verb::Diff(args) => diff::run(args),
        Verb::Trim(args) => trim::run(args),
        Verb::Replay(args) => replay::run(args),
        Verb::Bisect(args) => bisect::run(args),
        Verb::Reduce(args) => reduce::run(args),
        Verb::Export(args) => export::run(args),
        Verb::Test(args) => test::run(args),
        Verb::Impact(args) => impact::run(args),
        Verb::Drift(args) => drift::run(args),
        Verb::Report(args) => report::run(args),
        Verb::Runtime(args) => runtime::run(args),
        Verb::Doctor(args) => doctor::run(args),
        Verb::Completions(args) => completions::run(args),
    })
}
