//! What replay does with each function.

use std::collections::BTreeMap;
use std::fmt::Write;

use hiptape_api::model::{self, Abi, Function, Property};
use hiptape_trace::{Call, Value};

/// Whether a call of the run-time compiler is left out of a replay. That does no harm, since the code
/// that it made is on the tape. Older tapes have only the addresses of a program and its source.
pub(crate) fn is_passed_over(call: &Call, function: &Function) -> bool {
    function.has(Property::Compiler)
        && (function.refusal.is_some()
            || call.args.iter().any(|argument| matches!(argument.value, Value::Token(_))))
}

/// A Markdown table of the functions whose successful calls are not replayed, by reason.
pub fn refusals_table() -> String {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for function in model::functions(Abi::LATEST) {
        if let Some(reason) = function.refusal {
            let treatment =
                if function.has(Property::Compiler) { "Passed over" } else { "Refused" };
            by_reason.entry((treatment, reason)).or_default().push(format!("`{}`", function.name));
        }
    }
    let mut table = "| Treatment | Reason | Functions |\n|---|---|---|\n".to_owned();
    for ((treatment, reason), functions) in by_reason {
        _ = writeln!(table, "| {treatment} | {reason} | {} |", functions.join(", "));
    }
    table
}
