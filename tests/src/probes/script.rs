//! The harness's side of a function's probes: starts processes until each has an outcome, and writes
//! the snapshot.

use std::collections::VecDeque;

use anyhow::{Context, Result, ensure};
use hiptape_api::model::Function;
use hiptape_drift::Absence;
use hiptape_drift::text::{CRASHED, FAULTS, HUNG, SKIPPED, UNSUPPORTED};
use hiptape_trace::{Tape, normal};

use super::child::{FINISHED, MARKER, STARTED};
use super::recipe::{self, Recipe};
use super::recipes::ALONE;
use super::{noise, variation};
use crate::harness::{Driver, End, Run};

/// What a runtime says of a GPU memory fault before it aborts, and the error that it gives if it does not.
const FAULT_MESSAGES: [&str; 2] = ["Memory access fault", "HSA_STATUS_ERROR_MEMORY_"];
const FAULT_ERROR: &str = "hipErrorIllegalAddress";

pub(super) fn probe(driver: &mut Driver, function: &'static Function) -> Result<String> {
    let probes = variation::probes(function, &Recipe::of(function));
    let excuse = |label: &str| noise::excuse(function, label, driver);
    let mut sections: Vec<_> = probes.iter().map(|probe| excuse(&probe.label)).collect();
    let mut waiting: VecDeque<_> =
        (0..probes.len()).filter(|&number| sections[number].is_none()).collect();
    let per_process = if recipe::matches(ALONE, function.base) { 1 } else { usize::MAX };

    while !waiting.is_empty() {
        let numbers: Vec<_> = waiting.iter().take(per_process).map(usize::to_string).collect();
        let run = driver.run(&numbers.join(","))?;
        ensure!(run.failures.is_empty(), "{}", run.failures.join("\n"));
        ensure!(run.children.is_empty(), "a probe started a process that called HIP");
        let reports: Vec<_> = run.notes.split(|note| note == STARTED).skip(1).collect();
        ensure!(!reports.is_empty(), "no probe started ({:?}): {}", run.end, run.stderr);
        for (position, notes) in reports.iter().enumerate() {
            let number = *waiting.front().context("more probes ran than were asked for")?;
            let end = if position + 1 == reports.len() { &run.end } else { &End::Finished };
            let section = section(&run, function, number, notes, end);
            // What an earlier probe left behind may be to blame, so this one gets a new process.
            if position > 0 && section.starts_with(SKIPPED) {
                break;
            }
            if number == 0 {
                no_valid_call(&section, end)?;
            }
            sections[number] = Some(section);
            waiting.pop_front();
        }
    }
    let labelled = probes.iter().zip(sections.into_iter().flatten());
    Ok(labelled.map(|(probe, section)| format!("## {}\n{section}\n", probe.label)).collect())
}

/// Where the valid call cannot be made, there is nothing to vary.
fn no_valid_call(section: &str, end: &End) -> Result<(), Absence> {
    match (end, section.strip_prefix(SKIPPED)) {
        (End::Absent(absence), _) => Err(absence.clone()),
        (_, Some(obstacle)) => Err(Absence::Skipped(obstacle.to_owned())),
        _ => Ok(()),
    }
}

/// The lines of one probe. `end` is how its process ended, if it ended with this probe.
fn section(run: &Run, function: &Function, number: usize, notes: &[String], end: &End) -> String {
    let how = match end {
        End::Absent(Absence::Unsupported(gap)) => return format!("{UNSUPPORTED}{gap}"),
        End::Absent(absence) => return format!("{SKIPPED}{absence}"),
        _ if notes.last().is_some_and(|note| note == FINISHED) => None,
        End::Crashed(cause) => Some(format!("{CRASHED} with {cause}")),
        End::Hung | End::Finished => Some(HUNG.to_owned()),
    };
    let mut notes = notes.iter().filter(|note| *note != FINISHED).cloned();
    let Some((line, returned)) = run.tape.as_ref().and_then(|tape| probed_call(tape, number))
    else {
        let fatal =
            run.fatal_line().map(|line| line.replacen("! ", &format!("{SKIPPED}its setup "), 1));
        return notes.next().or(fatal).unwrap_or_default();
    };
    let notes: Vec<_> = notes.collect();
    // A fault arrives at any time after the work was queued, so neither the result nor the place of an
    // abort would be the same in the next run.
    let aborted = how.is_some() && FAULT_MESSAGES.iter().any(|text| run.stderr.contains(text));
    if aborted || notes.iter().any(|note| note.ends_with(FAULT_ERROR)) {
        let call = line.split_once(") -> ").map_or(&*line, |(call, _)| call);
        return format!("{call})\n{FAULTS}");
    }
    let when = if returned { "after" } else { "in" };
    let fatal = how.map(|how| format!("{how} {when} {}", function.name));
    [line].into_iter().chain(notes).chain(fatal).collect::<Vec<_>>().join("\n")
}

/// The text of the call that follows a probe's marker on its thread, and whether it returned.
fn probed_call(tape: &Tape, number: usize) -> Option<(String, bool)> {
    let mut calls = tape.calls();
    let marker = calls.find(|call| {
        let code = call.args.get("hip_error").and_then(|code| code.bits());
        code == Some(u64::from(MARKER) + number as u64)
    })?;
    let call = calls.find(|call| call.id.thread == marker.id.thread)?;
    let text = normal::snapshot(tape, |normal| normal.index == call.index);
    Some((text.trim_end().to_owned(), call.result.is_some()))
}
