//! The probes that are not made, because their outcome varies from run to run or for another reason.

use hiptape_api::model::Function;
use hiptape_drift::text::SKIPPED;

use super::recipe::matches;
use crate::case::{CUDA, On, ROCM, since, until};
use crate::harness::{self, Driver};

/// Patterns of functions and of labels (with `_` for a space), where, and why.
type Entry = (&'static str, &'static str, On, &'static str);

const UNDEFINED: &[Entry] = &[
    ("hipDrvMemcpy* hipMemcpyParam2D*", "*MemoryType_out_of_range", until(6, 4), NO_COMMAND),
    ("hipMemcpyFromArray hipMemcpyToArray", "kind_out_of_range", until(6, 4), NO_COMMAND),
    ("hipFuncGetAttributes", "valid in_*", since(7, 14), "one attribute is never set"),
    ("hipMemcpy3DBatchAsync", "*.type_out_of_range", ROCM, "it crashes in some runs"),
    (
        "hipCtxDestroy hipDevicePrimaryCtxReset",
        "in_*",
        CUDA,
        "the capturing stream goes with its context",
    ),
    (
        "hipGetTextureObjectResourceViewDesc hipGetTextureObjectTextureDesc",
        "valid in_*",
        CUDA,
        "what was never set reads back as stray bytes",
    ),
];

const NO_COMMAND: &str = "it enqueues a command that it never made";

const SKIPS: &[Entry] = &[
    ("hipMallocManaged", "size_huge", CUDA, "more managed memory than the GPU has can hang it"),
    (
        "hipMemPoolImportPointer hipIpcOpenMemHandle",
        "valid in_* flags_*",
        ROCM,
        "it waits for the process that made the handle",
    ),
    ("hipIpcOpenMemHandle", "devPtr_null", until(5, 7), "zero is a flag here, and none in HIP 6"),
];

/// The line that stands for a probe that is not made.
pub(super) fn excuse(function: &Function, label: &str, driver: &Driver) -> Option<String> {
    let label = label.replace(' ', "_");
    let find = |entries: &[Entry]| {
        let applies = |(functions, labels, on, _): &&Entry| {
            driver.is_among(*on) && matches(functions, function.base) && matches(labels, &label)
        };
        entries.iter().find(applies).map(|&(.., why)| why)
    };
    let undefined = find(UNDEFINED).filter(|_| !driver.runs_undefined());
    let undefined = undefined.map(|why| format!("{}{why}", harness::UNDEFINED));
    undefined.or_else(|| find(SKIPS).map(|why| format!("{SKIPPED}{why}")))
}

#[cfg(test)]
pub(super) fn functions() -> impl Iterator<Item = &'static str> {
    UNDEFINED.iter().chain(SKIPS).map(|&(functions, ..)| functions)
}
