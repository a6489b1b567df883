//! Holds the project's snapshots to drift that was measured without them.

use hiptape_drift::{Absence, Column, Store};

const RELEASES: [Column; 6] = [
    Column::Rocm(5, 7, 1),
    Column::Rocm(6, 0, 2),
    Column::Rocm(6, 1, 0),
    Column::Rocm(6, 3, 3),
    Column::Rocm(6, 4, 3),
    Column::Rocm(7, 2, 4),
];

const OK: &str = "hipSuccess";
const INVALID: &str = "hipErrorInvalidValue";
const DESTROYED: &str = "hipErrorContextIsDestroyed";
const FORBIDDEN: &str = "hipErrorStreamCaptureUnsupported";
const INVALIDATED: &str = "hipErrorStreamCaptureInvalidated";
const SEGFAULT: &str = "SIGSEGV";
const ABSENT: &str = "absent";
const UNDEFINED: &str = "undefined";

/// Checks what the last call that starts so gives on each release. `read` picks the answer from
/// what follows the call's arrow.
#[track_caller]
fn check(case: &str, call: &str, read: fn(&str) -> &str, measured: [&str; 6]) {
    let (area, name) = case.split_once("::").unwrap();
    let store = Store::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../snapshots")).unwrap();
    let timeline = &store.read(area).unwrap()[name].accepted;
    let found = RELEASES.map(|release| match timeline.result(release).unwrap() {
        Ok(snapshot) => {
            let line = snapshot.text.lines().rfind(|line| line.starts_with(call)).unwrap();
            match line.split_once(" -> ").unwrap().1 {
                "never returned" if snapshot.text.contains("! crashed with SIGSEGV") => SEGFAULT,
                outcome => read(outcome),
            }
        }
        Err(Absence::Skipped(_)) => ABSENT,
        Err(Absence::Undefined(_)) => UNDEFINED,
        Err(gap) => panic!("{case} is {gap}"),
    });
    assert_eq!(found, measured, "{call} in {case}");
}

#[track_caller]
fn returns(case: &str, call: &str, measured: [&str; 6]) {
    check(case, call, |outcome| outcome.split(',').next().unwrap(), measured);
}

/// One answer before a ROCm release, and another from it on.
fn changes_in(release: (u32, u32), old: &'static str, new: &'static str) -> [&'static str; 6] {
    RELEASES.map(|column| if column.release() < release { old } else { new })
}

#[test]
fn the_last_error_is_kept_from_7() {
    let kept = |error| changes_in((7, 2), OK, error);
    returns("error::last_outlives_a_success", "hipGetLastError", kept("hipErrorOutOfMemory"));
    returns("error::last_after_a_module_failure", "hipGetLastError", kept("hipErrorFileNotFound"));
}

#[test]
fn arguments_are_checked_differently() {
    let batch = [ABSENT, ABSENT, ABSENT, ABSENT, OK, INVALID];
    returns("graph::batch_node_update_invalid_params", "hipGraphExecBatchMemOp", batch);
    returns("pool::free_of_null", "hipFreeAsync", changes_in((7, 2), INVALID, OK));
    returns(
        "pool::default_cannot_be_destroyed",
        "hipMemPoolDestroy",
        changes_in((6, 3), OK, INVALID),
    );
    returns(
        "device::cache_config_out_of_range",
        "hipDeviceSetCacheConfig",
        changes_in((6, 4), OK, INVALID),
    );
    returns(
        "memory::attributes_of_ordinary_memory",
        "hipPointerGetAttributes",
        changes_in((6, 0), INVALID, OK),
    );
}

#[test]
fn renumbered_memory_types_are_not_drift() {
    let type_of: fn(&str) -> &str =
        |outcome| outcome.split([',', ' ']).find(|word| word.starts_with("hipMemoryType")).unwrap();
    for (memory, name) in [("pinned", "hipMemoryTypeHost"), ("device", "hipMemoryTypeDevice")] {
        let call = format!("hipPointerGetAttributes(ptr: {memory}");
        check("memory::attributes_of_each_kind", &call, type_of, [name; 6]);
    }
}

#[test]
fn captures_forbid_more_and_survive_less() {
    let (from_6_3, from_7) = (|new| changes_in((6, 3), OK, new), |new| changes_in((7, 2), OK, new));
    for (case, call, results, endings) in [
        ("malloc_managed", "hipMallocManaged", from_7(FORBIDDEN), from_7(INVALIDATED)),
        ("pool_create", "hipMemPoolCreate", from_7(FORBIDDEN), [OK; 6]),
        ("device_synchronize", "hipDeviceSynchronize", from_6_3(FORBIDDEN), from_6_3(INVALIDATED)),
        ("malloc", "hipMalloc", [FORBIDDEN; 6], from_6_3(INVALIDATED)),
    ] {
        let case = format!("capture::forbids_{case}");
        returns(&case, call, results);
        returns(&case, "hipStreamEndCapture", endings);
    }
}

#[test]
fn a_3d_fill_is_captured_from_6_3() {
    let count: fn(&str) -> &str = |outcome| outcome.rsplit(' ').next().unwrap();
    check("capture::fill_3d", "hipGraphGetNodes", count, changes_in((6, 3), "0", "1"));
}

#[test]
fn more_2d_copies_succeed_from_6_1() {
    let fixed = |error| changes_in((6, 1), error, OK);
    returns("copy::rows_of_width_zero", "hipMemcpy2D(dst: null", fixed(INVALID));
    let without_pitch = "hipMemcpy2D(dst: device#2, dpitch: 0";
    returns("copy::rows_of_width_zero", without_pitch, fixed("hipErrorInvalidPitchValue"));
    returns("copy::rows_into_managed_memory", "hipMemcpy2D", fixed(INVALID));
}

#[test]
fn crashes_are_results() {
    let handle = "hipErrorInvalidHandle";
    let destroyed = [DESTROYED, DESTROYED, DESTROYED, SEGFAULT, handle, handle];
    returns("stream::cannot_destroy_legacy", "hipStreamDestroy", destroyed);
    let case = "stream::wait_for_an_event_on_legacy";
    returns(case, "hipEventRecord", changes_in((6, 3), DESTROYED, OK));
    returns(case, "hipStreamWaitEvent", changes_in((6, 3), OK, SEGFAULT));
    returns("capture::again_after_an_unjoined_fork", "hipStreamEndCapture", [SEGFAULT; 6]);
}

#[test]
fn what_varies_has_no_snapshot() {
    returns(
        "stream::use_after_destroy",
        "hipStreamQuery",
        changes_in((7, 2), DESTROYED, UNDEFINED),
    );
    let external = changes_in((6, 4), INVALID, UNDEFINED);
    returns("stream::wait_for_an_external_event", "hipStreamWaitEvent", external);
}
