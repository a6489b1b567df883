//! `cargo xtask review`

use std::io::{self, Write};
use std::mem;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hiptape_drift::{Store, StoredCase};

use crate::suite::Snapshots;

/// Show the pending snapshot changes, and accept or reject them case by case
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the cases whose names contain this
    filter: Option<String>,
    /// Accept them all
    #[arg(long, conflicts_with = "reject")]
    accept: bool,
    /// Reject them all
    #[arg(long)]
    reject: bool,
    /// First take in the results of a bundle, from its snapshot folder
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    #[command(flatten)]
    snapshots: Snapshots,
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Accept,
    Reject,
    Leave,
    Quit,
}

/// Exits with 1 if something is still pending.
pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let store = args.snapshots.open()?;
    if let Some(folder) = &args.from {
        let inner = folder.join("snapshots");
        store.import(&Store::open(if inner.is_dir() { &inner } else { folder })?)?;
    }
    let mut given = args.accept.then_some(Answer::Accept).or(args.reject.then_some(Answer::Reject));
    let mut answers = Vec::new();
    for area in store.areas()? {
        let mut decided = Vec::new();
        for (case, entry) in store.cases(&area)? {
            let id = format!("{area}::{case}");
            if !entry.is_pending() || args.filter.as_ref().is_some_and(|part| !id.contains(part)) {
                continue;
            }
            if given != Some(Answer::Leave) {
                println!("=== {id}\n{}", entry.describe());
            }
            let answer = given.map_or_else(ask, Ok)?;
            if answer == Answer::Quit {
                given = Some(Answer::Leave);
            }
            answers.push(answer);
            decided.push((case, entry, answer));
            // What was typed must outlast a Ctrl-C.
            if given.is_none() {
                apply(&store, &area, mem::take(&mut decided))?;
            }
        }
        apply(&store, &area, decided)?;
    }
    if let Some(filter) = args.filter.filter(|_| answers.is_empty()) {
        eprintln!("no pending case has {filter:?} in its name");
    }
    let count = |wanted| answers.iter().filter(|&&answer| answer == wanted).count();
    let (accepted, rejected) = (count(Answer::Accept), count(Answer::Reject));
    let left = answers.len() - accepted - rejected;
    println!("{accepted} accepted, {rejected} rejected, {left} pending");
    Ok(ExitCode::from(u8::from(left > 0)))
}

fn apply(store: &Store, area: &str, mut decided: Vec<(String, StoredCase, Answer)>) -> Result<()> {
    decided.retain(|(.., answer)| matches!(answer, Answer::Accept | Answer::Reject));
    if decided.is_empty() {
        return Ok(());
    }
    let mut moved = Vec::new();
    store.edit_cases(area, |entries| {
        for (case, shown, answer) in decided {
            match entries.get_mut(&case).filter(|entry| **entry == shown) {
                Some(entry) if answer == Answer::Accept => entry.accept(),
                Some(entry) => entry.reject(),
                None => moved.push(case),
            }
        }
    })?;
    ensure!(
        moved.is_empty(),
        "these changed during the review, and are left: {}",
        moved.join(", ")
    );
    Ok(())
}

fn ask() -> Result<Answer> {
    loop {
        eprint!("[a]ccept, [r]eject, [s]kip or [q]uit? ");
        io::stderr().flush()?;
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 {
            eprintln!("no answer; --accept and --reject need none");
            return Ok(Answer::Quit);
        }
        match line.trim().to_lowercase().as_str() {
            "a" | "accept" => return Ok(Answer::Accept),
            "r" | "reject" => return Ok(Answer::Reject),
            "s" | "skip" => return Ok(Answer::Leave),
            "q" | "quit" => return Ok(Answer::Quit),
            _ => {}
        }
    }
}
