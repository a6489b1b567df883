//! `hiptape impact`

use std::path::PathBuf;

use anyhow::{Context, Result};
use hiptape_drift::{Column, History, Impact, Store, Usage};
use hiptape_trace::{Tape, normal, printable};

use crate::exit::Exit;

const EXAMPLES: &str = "\
Examples:
  hiptape impact app.tape --from 6.4.3 --to 7.2.4
  hiptape impact app.tape --json";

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
    /// Show the calls of every change, and the calls around them
    #[arg(long)]
    full: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Take the changes from this snapshot folder
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let tape = Tape::open(&args.tape)?;
    let history = match &args.snapshots {
        Some(folder) => History::read(&Store::open(folder)?)?,
        None => hiptape_snapshots::history()?,
    };
    let [from, to] = match [args.from.as_deref(), args.to.as_deref()] {
        [Some(from), Some(to)] => history.pair([from, to])?,
        [from, to] => [
            from.map_or_else(|| recorded_on(&tape, &history), |name| history.column(name))?,
            to.map_or_else(|| history.latest(), |name| history.column(name))?,
        ],
    };

    let mut usage = Usage::default();
    normal::calls(&tape).for_each(|call| usage.add(&call.to_string()));
    let impact = Impact::assess(&history, &usage, from, to);
    if args.json {
        println!("{}", serde_json::to_string_pretty(&impact)?);
    } else {
        print!("{}", impact.text(args.full));
    }

    let doubts = tape.doubts();
    for doubt in &doubts {
        eprintln!("hiptape: the tape may lack calls: {}", printable(doubt));
    }
    Ok(match (impact.is_empty(), doubts.is_empty()) {
        (false, _) => Exit::Different,
        (true, true) => Exit::Success,
        (true, false) => Exit::Trouble,
    })
}

fn recorded_on(tape: &Tape, history: &History) -> Result<Column> {
    let release: Vec<_> = tape.header().library.version.split('.').take(2).collect();
    history.column(&release.join(".")).context("cannot use the tape's version; pass --from")
}
