//! Adds to findings what a reader needs to understand them.

use std::collections::HashMap;

use hiptape_api::model::{Effect, HandleKind};
use hiptape_trace::{Call, Tape, Value, diff, normal};

use super::Finding;
use super::report::MAX_SHOWN;
use crate::recorded::{Handle, has_effect, walk};

/// Gives the first findings their call's line and kernel, and the very first the calls behind its handles.
pub(super) fn findings(tape: &Tape, findings: &mut [Finding]) {
    let shown = findings.len().min(MAX_SHOWN);
    findings[shown..].iter_mut().for_each(|finding| finding.context.clear());
    let mut by_call: HashMap<_, _> = findings[..shown].iter_mut().map(|it| (it.call, it)).collect();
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
