//! Crashes, hangs, deviations, skips and gaps.

use hiptape_trace::Tape;

use crate::lab::Lab;

crate::tests![
    a_crash_fails_names_its_call_and_keeps_its_tape,
    a_declared_crash_is_a_snapshot,
    a_hang_names_its_last_call,
    a_false_claim_fails_even_with_accept,
    a_deviation_that_passes_is_reported,
    repeat_finds_a_case_that_varies,
    skips_give_their_reasons_and_write_no_snapshot,
    a_case_sees_the_gpus_that_it_declares,
    a_script_goes_on_after_a_crash,
    a_second_process_is_in_the_snapshot,
    the_machines_switches_do_not_reach_a_case,
    what_is_undefined_can_be_run_again,
    a_feature_switched_off_is_unsupported_and_writes_nothing,
];

fn a_crash_fails_names_its_call_and_keeps_its_tape() {
    let lab = Lab::new();
    let tape = lab.path("tapes/7.2.4/fixture/undeclared_crash.tape");
    lab.fixture("undeclared_crash", 1)
        .says("it crashed with SIGSEGV in hipGetDeviceCount")
        .says(&format!("show '{}'", tape.display()));
    assert_eq!(Tape::open(&tape).unwrap().calls().count(), 1);
    assert!(lab.files().is_empty());
}

fn a_declared_crash_is_a_snapshot() {
    let lab = Lab::new();
    lab.fixture("::declared_crash --accept", 0);
    let snapshot = &lab.files()["declared_crash@rocm-7.2.4.snap"];
    assert!(snapshot.ends_with("! crashed with SIGSEGV in hipGetDeviceCount\n"), "{snapshot}");
    lab.fixture("::declared_crash", 0).says("7.2.4: 1 passed");
}

fn a_hang_names_its_last_call() {
    let lab = Lab::new();
    lab.fixture("hang", 1).says("it hung in hipStreamSynchronize");
    lab.fixture("endless --time-limit 10", 1).says("it hung after hipGetDeviceCount");
}

fn a_false_claim_fails_even_with_accept() {
    let lab = Lab::new();
    lab.fixture("false_claim --accept", 1).says("fixture.rs:").says("untrue: one is two");
    assert!(lab.files().is_empty());
}

fn a_deviation_that_passes_is_reported() {
    Lab::new().fixture("cured --accept", 1).says("declared to deviate: it once failed");
}

fn repeat_finds_a_case_that_varies() {
    let lab = Lab::new();
    lab.fixture("varies --repeat 2 --accept", 1).says("it varies from run 1 (-) to run 2 (+)");
    assert!(lab.files().is_empty());
}

fn skips_give_their_reasons_and_write_no_snapshot() {
    let lab = Lab::new();
    lab.fixture("new_function --runtime 5.7.1", 0)
        .says("skipped: the runtime lacks hipGraphAddBatchMemOpNode")
        .says("skipped: the runtime lacks hipGraphBatchMemOpNodeGetParams")
        .says("5.7.1: 2 skipped");
    lab.fixture("undefined", 0).says("undefined: it reads freed memory");
    assert!(lab.snapshots().is_empty());
    assert!(lab.files()["manifest.rocm.jsonl"].contains(r#"{"it reads freed memory":["7.2.4"]}"#));
}

fn a_case_sees_the_gpus_that_it_declares() {
    let lab = Lab::new();
    lab.fixture("sees --accept", 0).says("7.2.4: 2 accepted");
    lab.fixture("sees --sim-gpus 2", 0).says("skipped: it needs 3 GPUs").says("1 passed");
}

fn a_script_goes_on_after_a_crash() {
    let lab = Lab::new();
    lab.fixture("scripted --accept --keep-tapes kept", 0);
    let snapshot = &lab.files()["scripted@rocm-7.2.4.snap"];
    let end = "in hipGetDeviceCount\n## carry on\nhipGetDeviceCount() -> hipSuccess";
    assert!(snapshot.contains(end), "{snapshot}");
    assert!(lab.path("kept/7.2.4/fixture/scripted.2.tape").exists());
}

fn a_second_process_is_in_the_snapshot() {
    let lab = Lab::new();
    lab.fixture("pair --accept", 0);
    let snapshot = &lab.files()["pair@rocm-7.2.4.snap"];
    assert!(
        snapshot.contains("\n# in a child process:\nhipEventCreate() -> hipSuccess"),
        "{snapshot}"
    );
}

fn the_machines_switches_do_not_reach_a_case() {
    Lab::new().env("HIP_LAUNCH_BLOCKING", "1").fixture("switches", 1).says("\n+# None\n");
}

fn what_is_undefined_can_be_run_again() {
    let lab = Lab::new();
    lab.fixture("fixture:: --undefined 2", 0)
        .says("undefined on 7.2.4: it is declared undefined, but was the same in 2 runs")
        .says("random on 7.2.4: it still varies")
        .says("7.2.4: 2 passed");
    assert!(lab.files().is_empty());
}

fn a_feature_switched_off_is_unsupported_and_writes_nothing() {
    let lab = Lab::new().env("HIPTAPE_SIM_DISABLE", "images");
    lab.fixture("fills_array --accept", 0).says("unsupported: ").says("7.2.4: 1 unsupported");
    assert!(lab.files().is_empty());

    // Where the case is known to run, the gap must not pass unnoticed.
    let lab = Lab::new();
    lab.fixture("fills_array --accept", 0).says("7.2.4: 1 accepted");
    let lab = lab.env("HIPTAPE_SIM_DISABLE", "images");
    let before = lab.files();
    lab.fixture("fills_array --accept", 2).says("is now unsupported: ").says("image");
    assert_eq!(lab.files(), before);
}
