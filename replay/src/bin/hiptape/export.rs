//! `hiptape export`

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, bail};
use hiptape::{Kernels, export_cpp};
use hiptape_runtimes::{DeferredStop, Device};
use hiptape_trace::{Tape, perfetto, printable};
use tempfile::NamedTempFile;

use crate::Exit;
use crate::output::check_output;

const EXAMPLES: &str = "\
Examples:
  hiptape export small.tape --format cpp -o repro.cpp
  hiptape export app.tape --format perfetto -o app.pftrace";

/// Write a tape as a standalone reproducer, or as a timeline
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The tape
    tape: PathBuf,
    /// What to write
    #[arg(long, value_enum, ignore_case = true)]
    format: Format,
    /// Where to write it [default: stdout]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Which device code a reproducer holds; stubs are for the simulated GPU
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    kernels: Kernels,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A C++ program that needs only the HIP headers and library
    Cpp,
    /// A trace for Perfetto's viewer and trace processor
    Perfetto,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let tape = Tape::open(&args.tape)?;
    let export = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        match args.format {
            Format::Cpp => out.write_all(
                export_cpp(&tape, args.kernels, Device::SIM.architecture())?.as_bytes(),
            )?,
            Format::Perfetto => perfetto::export(&tape, &mut out)?,
        }
        Ok(out.flush()?)
    };
    match args.output.as_deref().filter(|&path| path != "-") {
        None if matches!(args.format, Format::Perfetto) && io::stdout().is_terminal() => {
            bail!("a Perfetto trace is not text; give -o PATH")
        }
        None => export(&mut io::stdout().lock())?,
        Some(path) => {
            check_output(&args.tape, path)?;
            write_whole(path, export)?;
        }
    }
    let doubts = tape.doubts();
    doubts.iter().for_each(|doubt| eprintln!("hiptape: {}", printable(doubt)));
    Ok(if doubts.is_empty() { Exit::Success } else { Exit::Trouble })
}

/// Replaces a file only once its new content is complete. A device or a pipe is written as it is.
fn write_whole(
    path: &Path,
    write: impl Fn(&mut dyn Write) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let cannot_write = || format!("cannot write {}", path.display());
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return write(&mut File::create(path).with_context(cannot_write)?);
    }
    let target =
        path.canonicalize().or_else(|_| path::absolute(path)).with_context(cannot_write)?;
    let stop = DeferredStop::start();
    let mut file =
        NamedTempFile::new_in(target.parent().unwrap_or(&target)).with_context(cannot_write)?;
    write(&mut file)?;
    stop.check()?;
    file.persist(target).with_context(cannot_write)?;
    Ok(())
}
