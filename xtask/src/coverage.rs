//! `cargo xtask coverage`

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use hiptape_drift::{Coverage, History};
use hiptape_trace::{Ending, Tape};
use serde_json::Value;

use crate::suite::{self, Snapshots};

/// Count the functions that the suite reaches, and hold them to snapshots/coverage.toml
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Replay the tapes that `cargo xtask test --keep-tapes DIR` left, and count only what replays
    #[arg(long, value_name = "DIR")]
    tapes: Option<PathBuf>,
    #[command(flatten)]
    snapshots: Snapshots,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let store = args.snapshots.open()?;
    let mut coverage = Coverage::measure(&History::read(&store)?, &store)?;
    match args.tapes {
        Some(folder) => {
            let version = coverage.column().to_string();
            coverage.confirm(&replay(&folder.join(&version), &version)?);
        }
        None => eprintln!("without --tapes, a call that succeeds in a snapshot counts as replayed"),
    }
    print!("{coverage}");
    let problems = coverage.problems();
    problems.iter().for_each(|problem| println!("{problem}"));
    Ok(ExitCode::from(u8::from(!problems.is_empty())))
}

/// The functions of which a successful call replays. A tape that can add none is passed over.
fn replay(folder: &Path, version: &str) -> Result<BTreeSet<String>> {
    let hiptape = suite::build_program("hiptape", false)?;
    let mut replayed = BTreeSet::new();
    for Candidate { path, succeeding, .. } in candidates(folder)? {
        if !succeeding.is_subset(&replayed) {
            let mut command = Command::new(&hiptape);
            command.arg("replay").arg(&path).args([
                "--json",
                "--timeout=10",
                "--device",
                "sim",
                "--runtime",
                version,
            ]);
            let output = command.output()?;
            let failure =
                || format!("{}: {}", path.display(), String::from_utf8_lossy(&output.stderr));
            let mut report: Value = serde_json::from_slice(&output.stdout).with_context(failure)?;
            replayed.append(&mut serde_json::from_value(report["functions_replayed"].take())?);
        }
    }
    Ok(replayed)
}

struct Candidate {
    path: PathBuf,
    is_whole: bool,
    /// The functions that have a successful call on it.
    succeeding: BTreeSet<String>,
}

/// The tapes below a runtime's folder: first those that end well, and of them the most varied.
fn candidates(folder: &Path) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for area in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        for entry in fs::read_dir(area?.path())? {
            let path = entry?.path();
            let tape = Tape::open(&path)?;
            let succeeding = tape.calls().filter(|call| call.succeeded());
            let succeeding = succeeding.map(|call| call.function.to_string()).collect();
            let is_whole = tape.ending() == Some(Ending::Exited(0));
            candidates.push(Candidate { path, is_whole, succeeding });
        }
    }
    candidates.sort_by_cached_key(|tape| {
        (!tape.is_whole, std::cmp::Reverse(tape.succeeding.len()), tape.path.clone())
    });
    Ok(candidates)
}
