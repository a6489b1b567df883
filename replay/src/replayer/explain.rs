//! Adds to findings what a reader needs to understand them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use hiptape_api::model::{Effect, HandleKind, Life};
use hiptape_trace::{Call, Tape, Value, diff, normal};

use super::report::MAX_SHOWN;
use crate::finding::{Contrast, EXIT, Finding, FindingKind};
use crate::recorded::{Handle, has_effect, walk};

/// Gives the first findings their call's line and kernel, and the very first the calls behind its handles.
pub(crate) fn findings(tape: &Tape, findings: &mut [Finding]) {
    let shown = findings.len().min(MAX_SHOWN);
    findings[shown..].iter_mut().for_each(|finding| finding.context.clear());
    let of_calls = findings[..shown].iter_mut().filter(|it| it.function != EXIT);
    let mut by_call: HashMap<_, _> = of_calls.map(|it| (it.call, it)).collect();
    let (Some(&first), Some(&last)) = (by_call.keys().min(), by_call.keys().max()) else { return };

    let mut kernels = KernelNames::default();
    for call in tape.calls().take_while(|call| call.index <= last) {
        let kernel = kernels.launched_by(tape, &call);
        if let Some(finding) = by_call.get_mut(&call.index) {
            finding.kernel = kernel.map(demangled);
        }
    }
    for call in normal::calls(tape) {
        if let Some(finding) = by_call.remove(&call.index) {
            finding.context.insert(0, call.to_string());
            let origins = if call.index == first { diff::origins(tape, &call) } else { Vec::new() };
            let origins = origins
                .iter()
                .map(|it| format!("{} comes from call {}: {}", it.name, it.call.index, it.call));
            finding.context.extend(origins);
        }
        if by_call.is_empty() {
            break;
        }
    }
}

/// Gives the first differences their call's line, and a leak the calls that lead up to it.
pub(crate) fn contrasts(tape: &Tape, contrasts: &mut [Contrast]) {
    let is_bare = |it: &&mut Contrast| it.line.is_none() && it.function != EXIT;
    let mut bare: Vec<_> = contrasts.iter_mut().take(MAX_SHOWN).filter(is_bare).collect();
    let causes = |it: &Contrast| {
        if it.kind == FindingKind::Leak { history(tape, it.call) } else { Vec::new() }
    };
    let histories: Vec<_> = bare.iter().map(|it| causes(it)).collect();
    let wanted: BTreeSet<_> = bare.iter().map(|it| it.call).chain(histories.concat()).collect();
    let lines = normal::calls(tape).filter(|call| wanted.contains(&call.index)).take(wanted.len());
    let lines: HashMap<_, _> = lines.map(|call| (call.index, call.to_string())).collect();
    for (contrast, history) in bare.iter_mut().zip(histories) {
        contrast.line = lines.get(&contrast.call).cloned();
        let earlier = history
            .iter()
            .filter_map(|call| Some(format!("after call {call}: {}", lines.get(call)?)));
        contrast.context.extend(earlier);
    }
}

/// The latest call of each function that dealt with a call's objects, or with those tied to them,
/// since they were made.
fn history(tape: &Tape, last: u64) -> Vec<u64> {
    /// How many earlier calls are searched.
    const REACH: usize = 10_000;
    const MAX_CALLS: usize = 8;
    let mut earlier = VecDeque::new();
    for call in tape.calls().take_while(|call| call.index <= last) {
        let objects = objects(&call);
        if !objects.is_empty() || call.index == last {
            earlier.push_front((call.index, call.function, objects));
            earlier.truncate(REACH);
        }
    }
    let Some((_, _, own)) = earlier.pop_front() else { return Vec::new() };
    let mut wanted: HashSet<_> = own.iter().map(|&(object, _)| object).collect();
    let mut found = BTreeMap::new();
    // The second pass follows the objects that the first met, such as the range that memory was mapped to.
    for _ in 0..2 {
        let mut live = wanted.clone();
        for (index, function, objects) in &earlier {
            if objects.iter().any(|(object, _)| live.contains(object)) {
                found.entry(function).or_insert(*index);
                wanted.extend(objects.iter().map(|&(object, _)| object));
                live.retain(|object| !objects.contains(&(*object, true)));
            }
        }
    }
    let mut calls: Vec<_> = found.into_values().collect();
    calls.sort_unstable();
    calls.split_off(calls.len().saturating_sub(MAX_CALLS))
}

/// The addresses and handles of a call, but for streams that it only uses, and whether it made each.
fn objects(call: &Call) -> Vec<(u64, bool)> {
    let mut objects = Vec::new();
    for (fields, is_output) in [(&call.args, false), (&call.outputs, true)] {
        walk(fields, |value| match (value, Handle::of(value)) {
            (&Value::Address(address @ 1..), _) => objects.push((address, is_output)),
            (_, Some((Handle { kind: HandleKind::Stream, .. }, Life::Use)) | None) => {}
            (_, Some((handle, life))) => objects.push((handle.value, life == Life::Create)),
        });
    }
    objects
}

/// The first and the last lines of what a runtime printed.
pub(super) fn excerpt(stderr: &str) -> Vec<String> {
    const LINES_AT_EACH_END: usize = 4;
    let mut lines: Vec<_> = stderr.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    if lines.len() > 2 * LINES_AT_EACH_END {
        lines.splice(LINES_AT_EACH_END..lines.len() - LINES_AT_EACH_END, ["..."]);
    }
    lines.into_iter().map(str::to_owned).collect()
}

/// The name of each function handle.
#[derive(Default)]
struct KernelNames(HashMap<u64, Vec<u8>>);

impl KernelNames {
    /// Takes in a call, and gives the name of the kernel that it launches, if any.
    fn launched_by(&mut self, tape: &Tape, call: &Call) -> Option<&[u8]> {
        let function = call.model(tape.abi())?;
        for effect in function.effects.iter().filter(|_| call.succeeded()) {
            let (handle, name) = match effect {
                Effect::NamesKernel { function, name, .. }
                    if let Some(Value::Text(name)) = call.at(name, 0) =>
                {
                    (function, name.clone())
                }
                Effect::AliasesKernel { function, of } => {
                    (function, self.0.get(&call.load(of, 0)?)?.clone())
                }
                _ => continue,
            };
            self.0.insert(call.load(handle, 0)?, name);
        }
        let mut launched = None;
        walk(&call.args, |value| {
            let handle =
                Handle::of(value).filter(|(handle, _)| handle.kind == HandleKind::Function);
            launched = launched.or(handle.map(|(handle, _)| handle.value));
        });
        self.0
            .get(&launched.filter(|_| has_effect!(function, Effect::Launches))?)
            .map(Vec::as_slice)
    }
}

fn demangled(name: &[u8]) -> String {
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with(b"_Z"));
    let demangled = symbol.and_then(|symbol| symbol.demangle(&Default::default()).ok());
    demangled.unwrap_or_else(|| String::from_utf8_lossy(name).into_owned())
}
