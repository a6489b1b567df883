//! Leaks, waits, the end of the process and the device's answers, on `programs/footprint.hip`.

use serde_json::{Value, json};

use super::{Desk, HOME, mentions};
use crate::support::{program, release};

const NEW: &str = "7.2.4";
const BOTH: &str = "--runtime 6.4.3 --runtime 7.2.4";
const MIB: u64 = 1 << 20;

pub(super) fn record_on(runtime: &str, name: &str) -> Desk {
    Desk::record_on(runtime, "", &program("footprint", &release(runtime), &[]), name)
}

/// The differences of the one change that a bisection finds.
#[track_caller]
fn differences(desk: &Desk, options: &str) -> Vec<Value> {
    let report = desk.report(&format!("bisect app.tape {options}"), 1);
    let [change] = &report["changes"].as_array().unwrap()[..] else { panic!("{report}") };
    change["differences"].as_array().unwrap().clone()
}

/// Reduces to `small.tape`, and returns the functions that are left.
fn reduce(desk: &Desk, options: &str) -> Vec<String> {
    desk.report(&format!("reduce app.tape {options} -o small.tape"), 1);
    desk.calls("small.tape").iter().map(|call| call.function.to_string()).collect()
}

/// What the reproducer of `small.tape` prints on 7.2.4, where it must fail as it does not on 6.4.3.
fn reproduce(desk: &Desk) -> String {
    desk.run("export small.tape --format cpp -o small.cpp").exits(0);
    desk.run_export("small.cpp", HOME).exits(0);
    desk.run_export("small.cpp", NEW).exits(1).stdout
}

#[test]
fn a_leak_has_its_amount_its_causes_and_a_reproducer() {
    let desk = record_on(HOME, "export");
    let report = desk.replay(NEW, "", 1);
    let [leak] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!([&leak["kind"], &leak["function"], &report["control"]], ["leak", "hipFree", HOME]);
    assert_eq!(leak["leak"]["amount"], 128 * MIB);
    assert!(mentions(&leak["context"], "hipIpcGetMemHandle"), "{leak}");

    assert_eq!(reduce(&desk, BOTH), ["hipMalloc", "hipIpcGetMemHandle", "hipFree"]);
    assert!(reproduce(&desk).contains(&format!("that hipFree leaks -> {}", 64 * MIB)));
}

#[test]
fn a_release_that_mends_a_leak_passes_a_replay() {
    let notices = &record_on(NEW, "export").replay(HOME, "", 0)["notices"];
    assert_eq!([&notices[0]["function"], &notices[0]["after"]], ["hipFree", "none"]);
}

#[test]
fn the_library_that_leaks_is_named() {
    let report = record_on(HOME, "export").report(&format!("bisect app.tape {BOTH} --layers"), 1);
    assert_eq!(report["changes"][0]["layers"]["carrier"], "ROCr", "{report}");
}

/// 6.4.3 gives up the block that a small exported allocation lay in, and 7.2.4 uses it again.
#[test]
fn a_block_that_serves_the_next_allocation_is_no_leak() {
    record_on(HOME, "export-little").replay(NEW, "", 0);
}

#[test]
fn memory_that_comes_back_only_with_its_range_is_a_leak_until_then() {
    let desk = record_on(HOME, "keep-range");
    let leak = &differences(&desk, BOTH)[0];
    assert_eq!(leak["leak"]["amount"], 96 * MIB);
    let until = leak["leak"]["until"].as_u64().unwrap() as usize;
    assert_eq!(&*desk.calls("app.tape")[until].function, "hipMemAddressFree");
}

#[test]
fn a_death_at_exit_is_found_from_either_tape_and_traced_to_its_call() {
    for runtime in [NEW, HOME] {
        let desk = record_on(runtime, "overdraw");
        let found = differences(&desk, BOTH);
        let (exit, calls) = (found.last().unwrap(), desk.calls("app.tape").len());
        assert_eq!([&exit["kind"], &exit["before"]], ["exit", "exited normally"]);
        assert_eq!(exit["call"], calls);
        let other = if runtime == NEW { HOME } else { NEW };
        assert!(mentions(&desk.replay(other, "", 1)["findings"], r#""kind":"exit""#));
        if runtime == HOME {
            let left = reduce(&desk, &format!("{BOTH} --call {calls}"));
            assert!(left.len() <= 4 && left.last().unwrap() == "hipMallocAsync", "{left:?}");
        }
    }
}

#[test]
fn a_call_that_starts_to_wait_is_found_and_reproduced() {
    let desk = record_on(HOME, "event-and-callback");
    let found = differences(&desk, BOTH);
    let [wait] = &found[..] else { panic!("{found:?}") };
    assert_eq!(
        [&wait["kind"], &wait["function"], &wait["after"]],
        ["wait", "hipEventDestroy", "yes"]
    );
    assert!(reduce(&desk, BOTH).len() <= 8);
    assert!(reproduce(&desk).contains("it waits for earlier work -> yes"));
}

#[test]
fn a_call_that_stops_waiting_differs_until_it_is_accepted() {
    let desk = record_on(NEW, "event-and-kernel");
    let text = desk.run("replay app.tape --device sim --runtime 6.4.3").exits(1).stdout;
    assert!(text.contains("once reviewed: --accept hipEventDestroy:waits=no"), "{text}");
    let report = desk.replay(HOME, "--accept hipEventDestroy:waits=no --accept hipFree", 0);
    assert_eq!(report["accepted"][0]["kind"], "wait");
    assert!(mentions(&report["notes"], "accepted, but not seen: hipFree"));
    desk.report(&format!("bisect app.tape {BOTH} --accept hipEventDestroy:waits"), 0);
    assert!(mentions(&desk.replay(HOME, "--no-control", 0)["unchecked"], "leaks, waits"));
}

#[test]
fn more_packets_are_a_notice_that_fails_only_a_strict_run() {
    let (desk, line) =
        (record_on(HOME, "small-copies"), "bisect app.tape --runtime 6.1.0 --runtime 6.3.3");
    let is_barrier = |it: &Value| it["function"] == "hipMemcpy" && it["field"] == "barriers";
    let report = desk.report(line, 0);
    assert!(
        report["notices"][0]["differences"].as_array().unwrap().iter().any(is_barrier),
        "{report}"
    );
    let report = desk.report(&format!("{line} --strict"), 1);
    assert!(report["changes"][0]["differences"].as_array().unwrap().iter().any(is_barrier));
}

#[test]
fn values_that_a_program_asks_for_by_name_are_compared() {
    let pool = &differences(&record_on(HOME, "pool-reserve"), BOTH)[0];
    assert_eq!([&pool["kind"], &pool["field"]], ["pool", "hipMemPoolAttrReservedMemCurrent"]);
    let device = &differences(&record_on(HOME, "attribute"), "--runtime 6.1.0 --runtime 6.3.3")[0];
    assert_eq!([&device["kind"], &device["before"], &device["after"]], ["device", "0", "1"]);
}

#[test]
fn a_healthy_program_passes_with_notices_that_fit_on_a_screen() {
    let desk = record_on(HOME, "churn");
    let text = desk.run("replay app.tape --device sim --runtime 7.2.4").exits(0).stdout;
    assert!(text.contains("notices, against 6.4.3") && text.lines().count() <= 24, "{text}");
    assert_eq!(desk.report(&format!("bisect app.tape {BOTH}"), 0)["unchecked"], json!([]));
}
