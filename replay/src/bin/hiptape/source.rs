//! The options that `replay`, `bisect` and `reduce` share.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use hiptape::{Acceptance, Kernels, Options, Replayer, Target};
use hiptape_runtimes::Runtime;
use hiptape_runtimes::cli::GpuOptions;
use hiptape_trace::{TapeSet, printable};

use crate::Exit;
use crate::tolerance::ToleranceOptions;

/// A tape, and how to replay it.
#[derive(Clone, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Source {
    /// The tape
    tape: PathBuf,
    #[command(flatten)]
    gpu: GpuOptions,
    /// Which device code to run
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    kernels: Kernels,
    /// Put device memory at its recorded addresses; the calls that allocate or describe it are then not compared
    #[arg(long)]
    same_addresses: bool,
    /// Wait after each launch, to name the kernel that faults
    #[arg(long)]
    sync_launches: bool,
    /// A call counts as hung after this long, plus ten times what it took on the tape
    #[arg(long, value_name = "SECONDS", default_value_t = Options::TIMEOUT_SECONDS)]
    timeout: u64,
    #[command(flatten)]
    tolerance: ToleranceOptions,
    /// Set an environment variable of the runtime, on top of the switches that the tape holds
    #[arg(long = "switch", value_name = "NAME=VALUE", value_parser = parse_switch)]
    switches: Vec<(String, String)>,
    /// Let a reviewed difference pass; may be repeated
    #[arg(long, value_name = "FUNCTION[:FIELD[=VALUE]]")]
    accept: Vec<Acceptance>,
    /// Let the differences pass that a file lists, one on a line
    #[arg(long, value_name = "FILE")]
    accept_file: Vec<PathBuf>,
    /// Run at most this many replays at once [default: what the processors and the memory allow]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Source {
    /// Reads the tape. `options` holds those that only some verbs have.
    pub(crate) fn open(&self, mut options: Options) -> anyhow::Result<Replayer> {
        options.kernels = self.kernels;
        options.same_addresses = self.same_addresses;
        options.sync_launches = self.sync_launches;
        options.timeout = Duration::from_secs(self.timeout);
        (options.sim_arch, options.jobs) = (self.gpu.sim_arch, self.jobs);
        (options.switches, options.accept) = (self.switches.clone(), self.accept.clone());
        for file in &self.accept_file {
            options.accept.extend(Acceptance::read_file(file)?);
        }
        Ok(Replayer::open(&self.tape, options)?.tolerance(self.tolerance.resolve()))
    }

    /// Runs a verb on the tape or, with `all`, on each tape of its recording. The verdict is the gravest.
    pub(crate) fn for_each(
        &self,
        all: bool,
        json: bool,
        verb: impl Fn(&Source) -> anyhow::Result<Exit>,
    ) -> anyhow::Result<Exit> {
        if !all {
            return verb(self);
        }
        let mut exits = Vec::new();
        for tape in TapeSet::open(&self.tape)?.tapes() {
            if !json {
                let (gap, path) = (if exits.is_empty() { "" } else { "\n" }, tape.path());
                writeln!(io::stdout(), "{gap}== {}", printable(&path.to_string_lossy()))?;
            }
            exits.push(verb(&Source { tape: tape.path().into(), ..self.clone() })?);
        }
        let gravest = [Exit::Different, Exit::Trouble].into_iter().find(|it| exits.contains(it));
        Ok(gravest.unwrap_or(Exit::Success))
    }

    pub(crate) fn target(&self, runtime: Runtime) -> anyhow::Result<Target> {
        Ok(Target { device: self.gpu.resolve(&runtime)?.device().clone(), runtime })
    }
}

fn parse_switch(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = (text.split_once('=').filter(|(name, _)| !name.is_empty()))
        .ok_or("expected NAME=VALUE, such as HIP_LAUNCH_BLOCKING=1")?;
    Ok((name.to_owned(), value.to_owned()))
}
