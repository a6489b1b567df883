//! `hiptape export`

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use hiptape::{Kernels, export_cpp};
use hiptape_runtimes::{DeferredStop, SimArch};
use hiptape_trace::{Tape, TapeSet, perfetto, printable};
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
    /// Which device code a reproducer holds
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    kernels: Kernels,
    /// The GPU that stubs are for [default: the tape's if the simulator has it, else gfx1030]
    #[arg(long, value_name = "ARCH", value_enum, ignore_case = true)]
    sim_arch: Option<SimArch>,
    /// Put all processes of the tape's recording on one timeline
    #[arg(long)]
    all: bool,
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
    ensure!(!args.all || matches!(args.format, Format::Perfetto), "--all is for --format perfetto");
    let output = args.output.as_deref().filter(|&path| path != "-");
    output.map(|path| check_output(&args.tape, path)).transpose()?;
    let set = args.all.then(|| TapeSet::around(&tape)).transpose()?;
    for (other, path) in set.iter().flat_map(TapeSet::tapes).zip(output.into_iter().cycle()) {
        check_output(other.path(), path)?;
    }
    let gpu = args.sim_arch.or_else(|| tape.architectures().find_map(SimArch::named));
    let source = matches!(args.format, Format::Cpp)
        .then(|| export_cpp(&tape, args.kernels, gpu.unwrap_or_default().name()))
        .transpose()?;
    let export = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        match (&source, &set) {
            (Some(source), _) => out.write_all(source.as_bytes())?,
            (None, Some(set)) => perfetto::export_set(set, &mut out)?,
            (None, None) => perfetto::export(&tape, &mut out)?,
        }
        Ok(out.flush()?)
    };
    match output {
        None if matches!(args.format, Format::Perfetto) && io::stdout().is_terminal() => {
            bail!("a Perfetto trace is not text; give -o PATH")
        }
        None => export(&mut io::stdout().lock())?,
        Some(path) => write_whole(path, export)?,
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
    let written = write(&mut Stoppable { out: &mut file, stop: &stop });
    stop.check()?;
    written?;
    file.persist(target).with_context(cannot_write)?;
    Ok(())
}

/// A file that takes no more once the user has pressed Ctrl-C.
struct Stoppable<'a> {
    out: &'a mut dyn Write,
    stop: &'a DeferredStop,
}

impl Write for Stoppable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stop.check().map_err(io::Error::other)?;
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
