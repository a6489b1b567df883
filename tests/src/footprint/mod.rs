//! The footprint: what a runtime keeps, waits for, asks of the driver and says of the device.
//!
//! None of this shows in a call's result, and all of it depends on the GPU. So these cases count on
//! the simulator, and hold for one simulated GPU at a time. Each measurement is a section whose label
//! starts with the HIP function that it is about.

mod answers;
mod calls;
mod compiles;
mod growth;
mod waits;

use anyhow::{Result, bail};
use hiptape_drift::Absence;
use hiptape_drift::text::{CRASHED, SKIPPED, UNSUPPORTED};
use hiptape_protocol::footprint::Simulator;

use crate::case::{Added, Area, Feature, until};
use crate::harness::{Driver, End, Run};

/// The cases whose changes are differences.
pub(crate) fn cases(area: &mut Area) {
    let declare = |area: &mut Area| {
        measure_each(area, "growth", growth::ROUNDS, growth::measure);
        measure_each(area, "failures", growth::FAILURES, growth::measure_once);
        measure_each(area, "waits", calls::CALLS, waits::waits);
        measure_all(area, "attributes", answers::attributes);
        measure_all(area, "limits", answers::limits);
        measure_all(area, "peers", answers::peers).gpus(2).uses(Feature::PeerAccess);
        measure_all(area, "occupancy", answers::occupancy).undefined(
            until(6, 1),
            "the numbers depend on a flag of the kernel that it never sets",
        );
        area.scripted("compiles", compiles::script, compiles::compile);
    };
    area.group(declare).footprint();
}

/// The cases whose changes are notices.
pub(crate) fn costs(area: &mut Area) {
    let declare = |area: &mut Area| {
        measure_each(area, "calls", calls::CALLS, waits::cost);
        area.scripted("properties", answers::properties, |_| answers::ask_for_properties());
    };
    area.group(declare).footprint();
}

/// Adds a case with a section for each labelled subject, which is measured in a process of its own.
fn measure_each<T: Copy + Sync>(
    area: &mut Area,
    name: &str,
    subjects: &'static [(&str, T)],
    measure: fn(T),
) {
    let script = move |driver: &mut Driver| {
        let sections = subjects.iter().enumerate().map(|(number, (label, _))| {
            Ok(format!("## {label}\n{}\n", section(&driver.run_unrecorded(&number.to_string())?)?))
        });
        sections.collect()
    };
    area.scripted(name, script, move |number| {
        measure(subjects[number.parse::<usize>().expect("a subject's number")].1);
    });
}

/// Adds a case whose one process gives all its sections, each with [`answer`].
fn measure_all<'a>(area: &'a mut Area, name: &str, measure: fn()) -> Added<'a> {
    area.scripted(
        name,
        |driver| Ok(whole(driver.run_unrecorded("")?)?.notes.join("\n")),
        move |_| measure(),
    )
}

/// Gives a section of a case that [`measure_all`] added.
fn answer(label: std::fmt::Arguments, value: std::fmt::Arguments) {
    note!("## {label}\n# {value}");
}

/// A run that must have come to its end.
fn whole(run: Run) -> Result<Run> {
    match run.end {
        End::Absent(absence) => Err(absence.into()),
        End::Finished if run.failures.is_empty() => Ok(run),
        end => bail!("it ended as {end:?}: {}\n{}", run.failures.join("\n"), run.stderr),
    }
}

/// The lines for what one process measured.
fn section(run: &Run) -> Result<String> {
    // A failure starts with its place in the source, which no snapshot should hold.
    let failure = run.failures.first().map(|it| it.split_once(": ").map_or(&**it, |(_, why)| why));
    let crash = match (&run.end, failure) {
        (End::Absent(Absence::Unsupported(gap)), _) => return Ok(format!("{UNSUPPORTED}{gap}")),
        (End::Absent(Absence::Skipped(why) | Absence::Undefined(why)), _) => {
            return Ok(format!("{SKIPPED}{why}"));
        }
        // No footprint may depend on a clock, and on a busy machine a compile can take this long.
        (End::Hung, _) => bail!("a measurement ran out of time; --time-limit gives it more"),
        (_, Some(why)) => return Ok(format!("{SKIPPED}{why}")),
        (End::Crashed(cause), _) => Some(format!("{CRASHED} with {cause}")),
        (End::Finished, _) => None,
    };
    Ok(Vec::from_iter(run.notes.iter().map(|note| format!("# {note}")).chain(crash)).join("\n"))
}

/// The simulator that this process runs on.
fn simulator() -> Simulator {
    Simulator::find().unwrap_or_else(|| crate::check::unsupported("the simulator has no counters"))
}

/// The counters that are not zero, as in `barriers: 1, dispatches: 2`.
fn listing(counters: impl IntoIterator<Item = (&'static str, i64)>) -> String {
    let counted = counters.into_iter().filter(|&(_, count)| count != 0);
    let parts: Vec<_> = counted.map(|(name, count)| format!("{name}: {count}")).collect();
    if parts.is_empty() { "nothing".to_owned() } else { parts.join(", ") }
}
