//! `cargo xtask ci`

use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Context, Result};
use hiptape_runtimes::{RuntimeSpec, SimArch};

use crate::workspace;

/// The hip-sys client, which is outside the workspace because its build needs HIP's headers.
const CLIENT: &str = "interpose/tests/hip-sys-client/Cargo.toml";
/// The newest release that has snapshots.
const NEWEST: &str = "7.14.0";
/// Where the scenarios leave their tapes for the steps after them.
const TAPES: &str = "target/ci-tapes";

/// Run all the project's checks and tests
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only these steps
    #[arg(value_enum)]
    steps: Vec<Step>,
}

/// In the order in which they run: the quick ones first, and each reusing the builds before it.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Step {
    Format,
    FuzzFormat,
    Shell,
    Kernels,
    Script,
    Python,
    Clippy,
    FuzzClippy,
    ClientFormat,
    ClientClippy,
    Check,
    Doc,
    PublicApi,
    Codegen,
    Test,
    Scenarios,
    Coverage,
    Replay,
    Gpus,
    Workload,
    Install,
}

impl Step {
    fn commands(self) -> Result<Vec<Command>> {
        let cargo = |line: &str| {
            let mut cargo = workspace::cargo();
            cargo.args(line.split(' '));
            cargo
        };
        let command = match self {
            Self::Format => cargo("fmt --all --check"),
            Self::FuzzFormat => cargo("fmt --check --manifest-path fuzz/Cargo.toml"),
            Self::Kernels => {
                let mut tidy = Command::new("clang-tidy-19");
                tidy.current_dir(workspace::root().join("kernels/src")).arg("--quiet");
                tidy.args(hiptape_kernels::names().map(|name| format!("{name}.hip")));
                tidy.args(["--", "-x", "hip", "-std=c++20", "-include", "prelude.h"]);
                tidy.args([
                    "--cuda-device-only",
                    "--offload-arch=gfx1030",
                    "-nogpuinc",
                    "-nogpulib",
                ]);
                tidy
            }
            Self::Shell => {
                let mut shellcheck = Command::new("shellcheck");
                let scripts = [".ci/run", "fuzz/run", "xtask/public-api/rustdoc"];
                shellcheck.args(scripts.map(|file| workspace::root().join(file)));
                shellcheck
            }
            Self::Script => {
                let mut npm = Command::new("npm");
                npm.args(["run", "check"]).current_dir(workspace::root().join("drift"));
                npm
            }
            Self::Python => return Ok(python_checks()),
            Self::Clippy => {
                cargo("clippy --workspace --all-targets --test install --locked -- -D warnings")
            }
            Self::FuzzClippy => {
                let line =
                    "clippy --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings";
                let mut clippy = cargo(line);
                // Else its build scripts optimise libFuzzer and zstd, which a check does not link.
                clippy.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0");
                clippy
            }
            Self::ClientFormat => cargo(&format!("fmt --check --manifest-path {CLIENT}")),
            Self::ClientClippy => {
                let runtime = "5.7.1".parse::<RuntimeSpec>()?.resolve()?;
                let headers = runtime.include_dir().context("ROCm 5.7.1 has no headers")?;
                let line =
                    format!("clippy --manifest-path {CLIENT} --target-dir target -- -D warnings");
                let mut clippy = cargo(&line);
                clippy.env("HIP_PATH", headers.with_file_name(""));
                clippy
            }
            Self::Check => cargo("check --workspace --locked"),
            Self::Doc => {
                let mut doc = cargo("doc --workspace --no-deps --locked");
                doc.env("RUSTDOCFLAGS", "-D warnings");
                doc
            }
            Self::PublicApi => cargo("xtask public-api"),
            Self::Codegen => cargo("xtask codegen --check"),
            Self::Test => cargo("test --workspace --locked --no-fail-fast"),
            Self::Scenarios => {
                let earlier = workspace::root().join(TAPES);
                if earlier.exists() {
                    fs::remove_dir_all(earlier)?;
                }
                // `cargo test` has run the default release whole, and coverage needs the newest whole.
                let runs = [format!("--runtime {NEWEST}"), "--runtime all --one-in 6".to_owned()];
                let test = |run| cargo(&format!("xtask test {run} --keep-tapes {TAPES}"));
                return Ok(runs.map(test).into());
            }
            Self::Coverage => cargo(&format!("xtask coverage --tapes {TAPES}")),
            Self::Replay => cargo(&format!("xtask replay-check --tapes {TAPES} --one-in 50")),
            Self::Gpus => {
                let others = SimArch::ALL.iter().filter(|&&gpu| gpu != SimArch::DEFAULT);
                let test = |gpu| cargo(&format!("xtask test --sim-arch {gpu} --one-in 16"));
                return Ok(others.map(test).collect());
            }
            Self::Workload => cargo("xtask workloads tinygrad --sim-arch gfx1100 --debug"),
            // With the harness among the targets, the build of the step `test` fits.
            Self::Install => {
                cargo("test --workspace --locked --test install --test harness an_installed")
            }
        };
        Ok(vec![command])
    }
}

/// Installs Python's linter and type checker under `target`, and runs them on the workloads' scripts.
fn python_checks() -> Vec<Command> {
    let tools = workspace::root().join("target/python");
    let run = |program: PathBuf, arguments: &str| {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(workspace::root().join("xtask/workloads"));
        command
    };
    let mut create = run("python3".into(), "-m venv");
    create.arg(&tools);
    let tool = |name, arguments| run(tools.join("bin").join(name), arguments);
    vec![
        create,
        tool("pip", "install --quiet ruff==0.17.8 mypy==2.5.0 numpy==2.4.6"),
        tool("ruff", "check ."),
        tool("ruff", "format --check ."),
        tool("mypy", "."),
    ]
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let all = <Step as clap::ValueEnum>::value_variants();
    for step in all.iter().filter(|step| args.steps.is_empty() || args.steps.contains(step)) {
        for mut command in step.commands()? {
            // No snapshot is written under `CI`, and nothing is skipped for want of a tool or a runtime.
            command.env("CI", "true").env("HIPTAPE_REQUIRE_RUNTIMES", "1");
            let line = workspace::command_line(&command);
            eprintln!("==> {line}");
            let started = Instant::now();
            if !workspace::succeeds(&mut command)? {
                eprintln!("==> failed: {line}");
                return Ok(ExitCode::FAILURE);
            }
            eprintln!("==> passed in {} s", started.elapsed().as_secs());
        }
    }
    Ok(ExitCode::SUCCESS)
}
