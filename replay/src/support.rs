//! What replay does with each function.

use std::collections::BTreeMap;
use std::fmt::Write;

use hiptape_api::model::{self, Abi, Function, Property};

/// Whether a function's calls are left out of a replay with no harm: they drive the run-time compiler,
/// and the code that it made is on the tape.
pub(crate) fn is_passed_over(function: &Function) -> bool {
    function.has(Property::Compiler)
}

/// A Markdown table of the functions whose successful calls are not replayed, by reason.
pub fn refusals_table() -> String {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for function in model::functions(Abi::LATEST) {
        if let Some(reason) = function.refusal {
            let treatment = if is_passed_over(function) { "Passed over" } else { "Refused" };
            by_reason.entry((treatment, reason)).or_default().push(format!("`{}`", function.name));
        }
    }
    let mut table = "| Treatment | Reason | Functions |\n|---|---|---|\n".to_owned();
    for ((treatment, reason), functions) in by_reason {
        _ = writeln!(table, "| {treatment} | {reason} | {} |", functions.join(", "));
    }
    table
}
