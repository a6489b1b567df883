//! `hiptape run`

use std::ffi::OsString;
use std::path::Path;

use anyhow::Context;
use hiptape::Kernels;
use hiptape_record::{CodeFor, DataMode, Recording};
use hiptape_runtimes::Launch;
use hiptape_runtimes::cli::{GpuOptions, RuntimeOption};

use crate::Exit;

const EXAMPLES: &str = "\
Examples:
  hiptape run --runtime 6.4.3 -- ./vector_add 1024
  hiptape run --sim-arch gfx942 --sim-gpus 2 -- python3 train.py";

/// Run a program on a runtime, without recording
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    program: Program,
}

/// The user's program, and what to run it on.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Program {
    #[command(flatten)]
    runtime: RuntimeOption,
    #[command(flatten)]
    gpu: GpuOptions,
    /// Which device code to run; `stub` makes every kernel empty, so that code for any GPU runs
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    kernels: Kernels,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Program {
    /// The program as the user named it.
    pub(crate) fn name(&self) -> &Path {
        self.command[0].as_ref()
    }

    /// The program and its arguments, any of which may name a file.
    pub(crate) fn words(&self) -> impl Iterator<Item = &Path> {
        self.command.iter().map(Path::new)
    }

    /// Whether its kernels are to be replaced by empty ones.
    pub(crate) fn has_stub_kernels(&self) -> bool {
        self.kernels == Kernels::Stub
    }

    /// Its launch, for which the runtime is fetched if need be.
    pub(crate) fn launch(&self) -> anyhow::Result<Launch> {
        let (program, args) = self.command.split_first().expect("clap requires a program");
        let runtime = self.runtime.resolve_for_command(&self.command)?;
        let gpu = if self.has_stub_kernels() {
            // Stubs run on any GPU, so code that suits none is nothing to warn of.
            let suiting = || GpuOptions::suiting(&runtime, &self.command).unwrap_or_default();
            self.gpu.resolve_or(&runtime, suiting)?
        } else {
            self.gpu.resolve_for(&runtime, &self.command)?
        };
        Ok(Launch::on(&runtime, &gpu, program).args(args))
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let launch = args.program.launch()?;
    let outcome = if args.program.has_stub_kernels() {
        // It is the recorder that swaps the code. Its tape is thrown away.
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let recording = Recording::new(launch, folder.path().join("stubs.tape"));
        let recording = recording.data(DataMode::Hashes).code_for(CodeFor::None);
        recording.stub_kernels(true).run_in_foreground()?.outcome
    } else {
        launch.run_in_foreground()?
    };
    Ok(Exit::Program(outcome.status.code()))
}
