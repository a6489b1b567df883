//! Recordings of two processes that share memory and an event.

use std::fs;

use hiptape_trace::{Tape, TapeSet};
use serde_json::Value;

use super::{Desk, HOME, mentions};
use crate::support::{program, release};

/// The recording, and the child's tape in it.
fn record(runtime: &str, arguments: &str) -> (Desk, Tape) {
    let program = program("two_processes", &release(runtime), &[]);
    let desk = Desk::record_on(runtime, "", &program, arguments);
    let set = TapeSet::open(desk.path("app.tape")).unwrap();
    let [_, child] = set.tapes() else { panic!("{} tapes", set.tapes().len()) };
    (desk, child.clone())
}

/// The report on each tape, which must exit with `code` together.
#[track_caller]
fn reports(desk: &Desk, line: &str, code: i32) -> Vec<Value> {
    let ran = desk.run(&format!("{line} app.tape --all --device sim --json")).exits(code);
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn ipc_handles_and_descriptors_cross_between_the_players() {
    for (runtime, arguments, import) in [
        (HOME, "", "hipIpcOpenMemHandle"),
        ("7.2.4", "descriptor", "hipMemImportFromShareableHandle"),
    ] {
        let reports =
            reports(&record(runtime, arguments).0, &format!("replay --runtime {runtime}"), 0);
        assert!(reports.iter().all(|report| report["compared"] == report["calls"]), "{reports:?}");
        assert!(mentions(&reports[1]["functions_replayed"], import));
    }
}

#[test]
fn what_one_process_does_shows_in_the_others_data() {
    let (desk, child) = record(HOME, "");
    child.write_subset(child.path(), |call| *call.function != *"hipLaunchKernel").unwrap();
    assert_eq!(desk.replay(HOME, "--no-control", 1)["findings"][0]["field"], "read_back");
}

#[test]
fn bisect_takes_each_tape() {
    let reports = reports(&record(HOME, "").0, "bisect --runtime 6.3.3 --runtime 6.4.3", 0);
    assert_eq!(reports.len(), 2);
}

#[test]
fn an_import_without_the_exporters_tape_is_unsupported() {
    let (desk, child) = record(HOME, "");
    fs::rename(child.path(), desk.path("app.tape")).unwrap();
    assert!(mentions(&desk.replay(HOME, "", 2)["unsupported"], "no replayed call exported"));
}
