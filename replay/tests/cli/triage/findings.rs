//! What a replay reports when a call goes another way, or cannot be made.

use serde_json::json;

use super::reproducers::PACKAGED;
use super::{Desk, HOME, mentions};
use crate::support::{program, release};

#[test]
fn read_backs_are_compared_exactly_unless_asked_otherwise() {
    let desk = Desk::record("nudge").without("hipLaunchKernel");
    let findings = &desk.replay(HOME, "", 1)["findings"];
    assert_eq!(findings.as_array().unwrap().len(), 1);
    assert_eq!(findings[0]["field"], "read_back");
    assert!(mentions(&findings[0]["context"], "hipMalloc"), "{findings}");

    assert_eq!(desk.replay(HOME, "--keep-going", 1)["findings"].as_array().unwrap().len(), 2);
    let before = findings[0]["call"].as_u64().unwrap() - 1;
    assert_eq!(desk.replay(HOME, &format!("--stop-at {before}"), 0)["compared"], before + 1);
    desk.replay(HOME, "--tolerance 1e-3", 0);
    desk.replay(HOME, "--tolerance 1e-6", 1);
}

#[test]
fn read_backs_are_compared_whichever_thread_brings_them() {
    let desk = Desk::record("crowd");
    assert_eq!(desk.replay(HOME, "", 0)["notes"], json!([]));
    assert_eq!(
        desk.without("hipLaunchKernel").replay(HOME, "", 1)["findings"][0]["field"],
        "read_back"
    );
}

#[test]
fn a_hang_names_its_call() {
    let report =
        Desk::record("gate").without("hipStreamWriteValue32").replay(HOME, "--timeout 4", 1);
    let finding = &report["findings"][0];
    assert_eq!(
        [&finding["kind"], &finding["function"]],
        [&json!("hang"), &json!("hipStreamSynchronize")]
    );
}

#[test]
fn waiting_after_launches_names_the_kernel_that_faults() {
    let desk = Desk::record("fault");
    for runtime in [HOME, "7.2.4"] {
        let report = desk.replay(runtime, "--sync-launches", 1);
        assert_eq!(report["findings"][0]["kernel"], "sum_rows(float**, float*)", "{report}");
    }
}

#[test]
fn a_fault_that_aborts_at_any_moment_is_one_behaviour() {
    let changes =
        &Desk::record("fault").report(&format!("bisect app.tape {PACKAGED}"), 1)["changes"];
    assert_eq!(changes.as_array().unwrap().len(), 1, "{changes}");
    assert_eq!(changes[0]["to"], "7.2.4");
}

#[test]
fn which_call_first_tells_of_a_fault_is_no_difference() {
    const NEW: &str = "7.2.4";
    let built = program("triage", &release(NEW), &[]);
    for arguments in ["late-fault pause", "late-fault"] {
        Desk::record_on(NEW, "", &built, arguments).replay(NEW, "", 0);
    }
}

#[test]
fn an_absent_function_is_a_finding() {
    let finding = &Desk::record("newer").replay("5.7.1", "", 1)["findings"][0];
    assert_eq!(
        [&finding["kind"], &finding["function"]],
        [&json!("absent"), &json!("hipExtGetLastError")]
    );
}

#[test]
fn a_refused_function_is_named_and_is_no_pass() {
    let gap = &Desk::record("foreign").replay(HOME, "", 2)["unsupported"][0];
    assert_eq!(gap["function"], "hipDestroyExternalSemaphore");
    assert!(gap["reason"].as_str().unwrap().contains("another API"));
}

#[test]
fn a_profiled_program_replays_and_exports_without_its_profiler() {
    let desk = Desk::record("profiler");
    assert!(mentions(&desk.replay(HOME, "", 0)["unchecked"], "profiler"));
    desk.run("export app.tape --format cpp -o app.cpp").exits(0);
    desk.run_export("app.cpp", HOME).exits(0);
}

#[test]
fn code_that_a_runtime_is_too_old_for_is_unsupported_and_can_be_stubbed() {
    let newer = program("triage", &release(HOME), &["-mcode-object-version=6", "-nogpulib", "-w"]);
    let desk = Desk::record_on(HOME, "", &newer, "nudge");
    assert!(mentions(&desk.replay("6.1.0", "", 2)["unsupported"], "code object version 6"));
    assert!(mentions(&desk.replay("6.1.0", "--kernels stub", 0)["notes"], "stubs"));
}

#[test]
fn bisect_finds_no_change_where_there_is_none() {
    let report = Desk::record("nudge").report("bisect app.tape --runtime 7.2.4 --runtime 5.7.1", 0);
    assert_eq!(report["changes"], json!([]));
    assert_eq!(report["replays"][0]["runtime"], "5.7.1");
}
