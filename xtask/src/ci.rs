//! `cargo xtask ci`

use std::fs;
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Context, Result};
use hiptape_runtimes::RuntimeSpec;

use crate::workspace;

/// The hip-sys client, which is outside the workspace because its build needs HIP's headers.
const CLIENT: &str = "interpose/tests/hip-sys-client/Cargo.toml";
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
    Install,
}

impl Step {
    fn command(self) -> Result<Command> {
        let cargo = |line: &str| {
            let mut cargo = workspace::cargo();
            cargo.args(line.split(' '));
            cargo
        };
        Ok(match self {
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
            Self::Clippy => {
                cargo("clippy --workspace --all-targets --test install --locked -- -D warnings")
            }
            Self::FuzzClippy => {
                cargo("clippy --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings")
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
                cargo(&format!("xtask test --runtime all --keep-tapes {TAPES}"))
            }
            Self::Coverage => cargo(&format!("xtask coverage --tapes {TAPES}")),
            Self::Replay => cargo(&format!("xtask replay-check --tapes {TAPES} --one-in 100")),
            Self::Install => cargo("test --workspace --locked --test install"),
        })
    }
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let all = <Step as clap::ValueEnum>::value_variants();
    for step in all.iter().filter(|step| args.steps.is_empty() || args.steps.contains(step)) {
        let mut command = step.command()?;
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
    Ok(ExitCode::SUCCESS)
}
