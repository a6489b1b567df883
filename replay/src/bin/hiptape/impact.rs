//! `hiptape impact`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use hiptape_drift::cli::GpuOption;
use hiptape_drift::{Column, Gpu, History, Impact, Setup, Usage};
use hiptape_trace::{Tape, TapeSet, normal, printable};

use crate::exit::Exit;
use crate::snapshots::Snapshots;

const EXAMPLES: &str = "\
Examples:
  hiptape impact app.tape --from 6.4.3 --to 7.2.4
  hiptape impact app.tape --gpu gfx942 --json";

/// List the known changes in the functions that a program calls, the likeliest first
///
/// It runs nothing: it reads the tape, and the scenario snapshots that hiptape carries. It exits
/// with 1 if it lists any, else with 0, or with 2 if the tape may lack calls.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A tape of the program
    tape: PathBuf,
    /// The version that it runs on now [default: the tape's]
    #[arg(long, value_name = "A")]
    from: Option<String>,
    /// The version to move to, or `cuda` [default: the newest]
    #[arg(long, value_name = "B")]
    to: Option<String>,
    /// Take the calls of every process of the recording
    #[arg(long)]
    all: bool,
    /// Show the calls of every change, and the calls around them
    #[arg(long)]
    full: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gpu: GpuOption,
    #[command(flatten)]
    snapshots: Snapshots,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let tape = Tape::open(&args.tape)?;
    let history = args.snapshots.history()?;
    let own = recorded_on(&tape).and_then(|setup| history.nearest(&setup));
    let [from, to] = pair(&args, &history, &tape, own.as_ref())?;

    let mut usage = own.map_or_else(Usage::default, |own| Usage::recorded_on(own.column()));
    let set = if args.all { TapeSet::around(&tape)? } else { TapeSet::single(&tape) };
    for tape in set.tapes() {
        normal::calls(tape).for_each(|it| usage.add_call(&it.to_string(), &it.function, it.thread));
        usage.next_process();
    }
    if !args.all && !tape.companions().is_empty() {
        eprintln!("hiptape: the recording has other processes, whose calls --all takes too");
    }
    let impact = Impact::compare(&history, &usage, &from, &to);
    if args.json {
        println!("{}", serde_json::to_string_pretty(&impact)?);
    } else {
        print!("{}", impact.text(args.full));
    }

    let doubts: Vec<_> = set.tapes().iter().flat_map(Tape::doubts).collect();
    for doubt in &doubts {
        eprintln!("hiptape: the tape may lack calls: {}", printable(doubt));
    }
    Ok(match (impact.is_empty(), doubts.is_empty()) {
        (false, _) => Exit::Different,
        (true, true) => Exit::Success,
        (true, false) => Exit::Trouble,
    })
}

/// The runtime and the GPU of a tape, as far as it tells.
fn recorded_on(tape: &Tape) -> Option<Setup> {
    let mut numbers = tape.header().library.version.split('.').map(|number| number.parse().ok());
    // The library's third number is a build's, so the release's newest patch stands for it.
    let release = Column::Rocm(numbers.next()??, numbers.next()??, u32::MAX);
    let named = tape
        .fact("runtime")
        .and_then(|it| it.strip_prefix("ROCm ")?.split(' ').next()?.parse().ok());
    let is_simulated = tape.fact("device").is_some_and(|device| device.contains("simulated"));
    let gpu = tape.architectures().next().and_then(|name| Gpu::new(name, is_simulated).ok());
    Some(Setup::new(named.unwrap_or(release.into()), gpu))
}

/// The two setups that the options mean. Where they name no GPU it is the tape's, if that has
/// results for both versions.
fn pair(args: &Args, history: &History, tape: &Tape, own: Option<&Setup>) -> Result<[Setup; 2]> {
    let from = args.from.clone().or(own.map(|own| own.runtime().to_string())).with_context(|| {
        let known: BTreeSet<_> = history.setups().iter().map(|it| it.runtime().clone()).collect();
        let known = Vec::from_iter(known.iter().map(ToString::to_string)).join(", ");
        let version = printable(&tape.header().library.version);
        format!("there are no snapshots for the tape's HIP {version}; pass --from with one of {known}")
    })?;
    let newest = || {
        let setups = history.setups();
        let releases =
            setups.iter().map(Setup::runtime).filter(|it| it.is_rocm() && it.is_release());
        releases.max().map(ToString::to_string).context("there are no snapshots from ROCm")
    };
    let names = [from, args.to.clone().map_or_else(newest, Ok)?];
    let on = |gpu: &GpuOption| {
        let [from, to] = names.each_ref().map(|name| gpu.qualify(name));
        history.find_pair([&from, &to])
    };
    let mut of_tape = GpuOption::default();
    of_tape.gpu = own.and_then(Setup::gpu).map(Gpu::to_string);
    match args.gpu.gpu {
        Some(_) => on(&args.gpu),
        None => on(&of_tape).or_else(|_| on(&args.gpu)),
    }
}
