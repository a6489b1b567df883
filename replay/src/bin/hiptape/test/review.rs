//! `hiptape test --review`

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use hiptape_drift::{PROGRAMS_AREA, Store};
use hiptape_trace::printable;

use crate::exit::Exit;

/// Shows each test that waits for a review, or the one with this name. `decision` says whether to
/// accept them all or to reject them all; without one, a user at a terminal is asked.
pub(super) fn run(store: &Store, name: Option<&str>, decision: Option<bool>) -> Result<Exit> {
    let mut cases = store.cases(PROGRAMS_AREA)?;
    if let Some(name) = name {
        cases.retain(|other, _| other == name);
        ensure!(!cases.is_empty(), "{} has no test named {name}", store.root().display());
    }
    cases.retain(|_, case| case.is_pending());
    let (mut accepted, mut rejected) = (0, 0);
    for (name, shown) in &cases {
        println!("=== {}", printable(name));
        shown.describe().lines().for_each(|line| println!("{}", printable(line)));
        let Some(accept) = decision.map_or_else(ask, |accept| Ok(Some(accept)))? else { continue };
        store.edit_cases(PROGRAMS_AREA, |cases| {
            // A run may have changed the proposal since it was shown.
            let Some(case) = cases.get_mut(name).filter(|case| *case == shown) else { return };
            if accept {
                case.accept();
                accepted += 1;
            } else {
                case.reject();
                rejected += 1;
            }
        })?;
    }
    let waiting = cases.len() - accepted - rejected;
    println!("{accepted} accepted, {rejected} rejected, {waiting} waiting");
    if waiting > 0 {
        println!("Add --accept or --reject to decide, and --name NAME for one test alone.");
    }
    Ok(if waiting == 0 { Exit::Success } else { Exit::Different })
}

/// Whether to accept. `None` leaves it for later, as does a standard input that is no terminal.
fn ask() -> io::Result<Option<bool>> {
    if !io::stdin().is_terminal() {
        return Ok(None);
    }
    print!("[a]ccept, [r]eject or [s]kip? ");
    io::stdout().flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(match answer.trim().to_ascii_lowercase().as_str() {
        "a" | "accept" => Some(true),
        "r" | "reject" => Some(false),
        _ => None,
    })
}
