//! The process that makes a function's probes, one after another, and reports on each with notes.

use std::{env, fs, thread};

use hiptape_api::model::{Function, Life, Type};
use hiptape_api::sys::*;
use hiptape_drift::text::SKIPPED;

use super::arguments::{Fixtures, Obstacle};
use super::recipe::Recipe;
use super::variation::{self, Variation};
use crate::check::hangs_after;

/// A note that starts a probe.
pub(super) const STARTED: &str = "started";
/// A note that ends one.
pub(super) const FINISHED: &str = "finished";
/// The call before each probed one is `hipGetErrorName` of this plus the probe's number.
pub(super) const MARKER: u32 = 1_000_000;

const PATIENCE_SECONDS: u32 = 10;

/// Makes the probes with these numbers. It stops early once the process is unfit for another.
pub(super) fn run(function: &'static Function, recipe: &Recipe, numbers: &str) {
    let probes = variation::probes(function, recipe);
    for number in
        numbers.split(',').map(|number| number.parse::<usize>().expect("a probe's number"))
    {
        note!("{STARTED}");
        // A new thread has its own last error, current device, context stack and capture mode.
        let variation = &probes[number].variation;
        let outcome = thread::scope(|scope| {
            scope.spawn(|| probe(function, recipe, variation, number)).join()
        });
        let is_fit = outcome.expect("a panic ends the process").unwrap_or_else(|obstacle| {
            note!("{SKIPPED}{obstacle}");
            false
        });
        hangs_after(0);
        note!("{FINISHED}");
        if !is_fit || met_a_gap() {
            return;
        }
    }
}

fn met_a_gap() -> bool {
    env::var_os("HIPTAPE_GAPS")
        .and_then(|path| fs::metadata(path).ok())
        .is_some_and(|file| file.len() > 0)
}

/// Makes one probe, and says whether the process is as good as before.
fn probe(
    function: &Function,
    recipe: &Recipe,
    variation: &Variation,
    number: usize,
) -> Result<bool, Obstacle> {
    let mut fixtures = Fixtures::default();
    let call = match variation {
        Variation::Set(path, value) => {
            let call = fixtures.prepare(function.name, &recipe.clone().with(path, value))?;
            call.has(path).then_some(call).ok_or_else(|| format!("the runtime lacks {path}"))?
        }
        _ => fixtures.prepare(function.name, recipe)?,
    };
    let mut capturing = None;
    if let Variation::InCapture(mode) = *variation {
        let destroys = function
            .params
            .fields
            .iter()
            .any(|field| matches!(field.ty, Type::Handle(_, Life::Destroy)));
        let stream =
            fixtures.get(if destroys { "$other_stream" } else { "$stream" })? as hipStream_t;
        match call!(hipStreamBeginCapture(stream, mode)) {
            error if error != hipSuccess => {
                return Err(format!("hipStreamBeginCapture gives {error:?}"));
            }
            _ => capturing = Some(stream),
        }
    }

    call!(hipGetLastError());
    call!(hipGetErrorName(hipError_t(MARKER + number as u32)));
    hangs_after(PATIENCE_SECONDS);
    let result = call.make().unwrap_or(hipSuccess);
    let last_error = call!(hipGetLastError());
    if last_error != result {
        note!("# last error: {last_error:?}");
    }
    if capturing.is_some_and(|stream| !end_capture(stream)) {
        return Ok(false);
    }
    let settled = call!(hipDeviceSynchronize());
    if settled != hipSuccess {
        note!("# then hipDeviceSynchronize: {settled:?}");
    }
    Ok(settled == hipSuccess)
}

fn end_capture(stream: hipStream_t) -> bool {
    let (mut graph, mut nodes) = (std::ptr::null_mut(), 0);
    let ended = call!(hipStreamEndCapture(stream, &mut graph));
    if ended == hipSuccess
        && call!(hipGraphGetNodes(graph, std::ptr::null_mut(), &mut nodes)) == hipSuccess
    {
        note!("# nodes captured: {nodes}");
    } else {
        note!("# then hipStreamEndCapture: {ended:?}");
    }
    ended == hipSuccess
}
