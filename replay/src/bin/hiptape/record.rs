//! `hiptape record`

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hiptape_record::{CodeFor, DataMode, Destination, Recorded, Recording};
use hiptape_trace::printable;

use crate::Exit;
use crate::output::identity;
use crate::run::Program;

const EXAMPLES: &str = "\
Examples:
  hiptape record -o app.tape -- ./app --size 1024
  hiptape record --data hashes --runtime 6.4.3 -- python3 train.py
  mpirun -np 4 hiptape record -o 'app.{rank}.tape' -- ./app

A tape holds the program's data and device code, unless you pass --data hashes.";

/// Run a program, and record its HIP calls on a tape
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The tape of the first process that calls HIP; others write beside it. `{rank}` in its name
    /// stands for the MPI, Slurm or torchrun rank [default: PROGRAM.tape]
    #[arg(short, long, value_name = "TAPE")]
    output: Option<PathBuf>,
    /// What to keep of the program's data, kernel arguments and code
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    data: Data,
    /// Keep the device code of more GPUs than the one that runs it: `all`, or a list such as gfx942,gfx1100
    #[arg(long, value_name = "GPUS", default_value_t)]
    code_for: CodeFor,
    #[command(flatten)]
    program: Program,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Data {
    /// All that a replay needs
    #[default]
    Full,
    /// Only sizes and hashes, so that the tape is safe to share
    Hashes,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    // First of all, so that no tape which another `record` writes meanwhile is taken for an old one.
    let destination =
        Destination::new(args.output.unwrap_or_else(|| default_tape(args.program.name())));
    let tape = destination.first_tape();
    let is_the_tape = |word: &Path| identity(word).is_some_and(|it| Some(it) == identity(&tape));
    ensure!(
        !args.program.words().any(is_the_tape),
        "the tape would replace {}, which the command names",
        tape.display()
    );
    destination.check().context("cannot write the tape")?;
    let data = match args.data {
        Data::Full => DataMode::Full,
        Data::Hashes => DataMode::Hashes,
    };
    let recorded = Recording::to(args.program.launch()?, destination)
        .data(data)
        .code_for(args.code_for)
        .stub_kernels(args.program.has_stub_kernels())
        .run_in_foreground()?;
    let status = recorded.outcome.status;
    report(recorded);
    Ok(Exit::Program(status.code()))
}

fn default_tape(program: &Path) -> PathBuf {
    Path::new(program.file_name().unwrap_or("hip".as_ref())).with_added_extension("tape")
}

fn report(recorded: Recorded) {
    if !recorded.called_hip {
        eprintln!("hiptape: no HIP call was seen, so no tape was written");
        if !recorded.outcome.loaded.is_empty() {
            eprintln!(
                "hiptape: HIP was loaded, though; calls are missed after `dlmopen`, or if LD_PRELOAD is cleared"
            );
        }
    }
    for path in &recorded.tapes {
        eprintln!("hiptape: wrote {}", printable(&path.to_string_lossy()));
    }
    for (_, error) in recorded.unfinished {
        eprintln!("hiptape: a tape lacks its device and ending: {:#}", anyhow::Error::from(error));
    }
}
