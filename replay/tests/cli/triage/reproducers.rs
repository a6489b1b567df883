//! From one call among 10,000 to a C++ program.

use std::path::Path;

use serde_json::Value;

use super::{Desk, HOME, mentions};
use crate::support::release;

/// The releases that Debian and conda-forge package. A bisection by default may take more.
pub(super) const PACKAGED: &str = "--runtime 5.7.1 --runtime 6.0.2 --runtime 6.1.0 \
    --runtime 6.3.3 --runtime 6.4.3 --runtime 7.2.4";

/// The releases in which `bisect` finds a change at a call of `function`.
fn changes(desk: &Desk, options: &str, function: &str) -> Vec<Value> {
    let report = desk.report(&format!("bisect app.tape {PACKAGED} {options}"), 1);
    assert!(report["replays"][0]["calls"].as_u64().unwrap() >= 10_000);
    let changes = report["changes"].as_array().unwrap().iter();
    let at_function = changes.filter(|change| change["differences"][0]["function"] == function);
    at_function.map(|change| change["to"].clone()).collect()
}

/// Reduces to `small.tape`, exports that as `small.cpp`, and returns the functions that are left.
fn reduce(desk: &Desk, options: &str) -> Vec<String> {
    assert_eq!(
        desk.report(&format!("reduce app.tape {options} -o small.tape"), 1)["minimal"],
        true
    );
    desk.run("export small.tape --format cpp -o small.cpp").exits(0);
    desk.calls("small.tape").iter().map(|call| call.function.to_string()).collect()
}

#[test]
fn a_change_that_depends_on_earlier_calls() {
    let desk = Desk::record("bury capture");
    assert_eq!(changes(&desk, "", "hipMallocManaged"), ["7.2.4"]);
    let left = reduce(&desk, "--runtime 6.4.3 --runtime 7.2.4");
    assert_eq!(left, ["hipStreamCreate", "hipStreamBeginCapture", "hipMallocManaged"]);
    desk.report("replay small.tape --runtime 6.4.3", 0);
    desk.report("replay small.tape --runtime 7.2.4", 1);

    assert!(desk.run_export("small.cpp", "6.4.3").exits(0).stdout.ends_with("-> hipSuccess\n"));
    let after = desk.run_export("small.cpp", "7.2.4").exits(1).stdout;
    assert!(
        after.contains("-> hipErrorStreamCaptureUnsupported (recorded: hipSuccess)"),
        "{after}"
    );
}

#[test]
fn with_no_time_the_calls_up_to_the_difference_are_kept() {
    let line = "reduce app.tape --runtime 6.4.3 --runtime 7.2.4 --time-limit 0 -o small.tape";
    let report = Desk::record("bury free").report(line, 1);
    assert_eq!(report["minimal"], false);
    let kept = report["kept"].as_array().unwrap().len() as u64;
    assert_eq!(report["difference"]["call"], kept - 1);
}

#[test]
fn a_crash() {
    let desk = Desk::record("bury legacy");
    assert_eq!(changes(&desk, "", "hipStreamDestroy"), ["6.3.3", "6.4.3"]);
    let finding = &desk.replay("6.3.3", "", 1)["findings"][0];
    assert_eq!(finding["kind"], "crash");
    assert_eq!(reduce(&desk, "--runtime 6.3.3 --runtime 6.4.3"), ["hipStreamDestroy"]);

    assert!(
        desk.run_export("small.cpp", "6.4.3").exits(0).stdout.contains("hipErrorInvalidHandle")
    );
    let crashed = desk.run_export("small.cpp", "6.3.3").exits(128 + libc::SIGSEGV);
    assert!(crashed.stdout.contains("hipStreamDestroy"));
}

#[test]
fn a_tape_with_code_for_another_gpu() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/programs/triage.hip");
    let program = hiptape_kernels::program(source, &release(HOME), "gfx942", &[]).unwrap();
    let desk = Desk::record_on(HOME, "--sim-arch gfx1030", &program, "bury-without-kernels free");
    // It launches nothing, but code with a managed variable counts as used.
    assert!(mentions(&desk.replay(HOME, "", 2)["unsupported"], "gfx942"));
    assert_eq!(changes(&desk, "--kernels stub", "hipFreeAsync"), ["7.2.4"]);
    let left = reduce(&desk, "--kernels stub --runtime 6.4.3 --runtime 7.2.4");
    assert_eq!(left, ["hipStreamCreate", "hipFreeAsync"]);

    assert!(desk.run_export("small.cpp", "6.4.3").exits(0).stdout.contains("hipErrorInvalidValue"));
    assert!(
        desk.run_export("small.cpp", "7.2.4").exits(1).stdout.contains("-> hipSuccess (recorded")
    );

    // The simulated GPU could not launch these kernels for the program, but it can launch their stubs.
    let desk = Desk::record_on(HOME, "--sim-arch gfx1030", &program, "nudge");
    assert!(mentions(&desk.replay(HOME, "", 2)["unsupported"], "gfx942"));
    for runtime in ["5.7.1", "7.2.4"] {
        let report = desk.replay(runtime, "--kernels stub --sync-launches --keep-going", 1);
        assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report}");
        assert_eq!(report["findings"][0]["function"], "hipLaunchKernel");
        assert_eq!(report["findings"][0]["replayed"], "hipSuccess");
    }
}

#[test]
fn a_varied_program_exports_whole_and_its_text_stays_text() {
    let desk = Desk::record("tour graph.dot");
    desk.run("export app.tape --format cpp -o app.cpp").exits(0);
    for version in ["5.7.1", "7.2.4"] {
        assert!(!desk.run_export("app.cpp", version).exits(0).stdout.contains("escaped"));
    }
}

#[test]
fn an_export_notices_other_data() {
    let desk = Desk::record("table");
    desk.run("export app.tape --format cpp -o app.cpp").exits(0);
    desk.run_export("app.cpp", HOME).exits(0);
    let desk = desk.without("hipLaunchKernel");
    desk.run("export app.tape --format cpp -o app.cpp").exits(0);
    assert!(desk.run_export("app.cpp", HOME).exits(1).stdout.contains("hash_of"));
}

#[test]
fn nothing_is_written_where_nothing_differs() {
    let desk = Desk::record("newer");
    let line = "reduce app.tape --device sim --runtime 6.4.3 --runtime 7.2.4 -o small.tape";
    desk.run(line).exits(0).says("no steady difference");
    assert!(!desk.path("small.tape").exists());
}
