//! Tapes that must replay as they were recorded.

use std::fs;
use std::path::Path;

use hiptape_runtimes::{CATALOGUE, fetch_debian_packages};
use hiptape_trace::{AttachmentKind, Note, Tape, Value};
use tempfile::TempDir;

use super::{Desk, HOME, mentions};
use crate::support::{Run, program, release};

#[test]
fn a_varied_program_replays_on_every_runtime_and_writes_none_of_its_files() {
    let elsewhere = TempDir::new().unwrap();
    let dot_file = elsewhere.path().join("graph.dot");
    let desk = Desk::record(&format!("tour {}", dot_file.display()));
    fs::remove_file(&dot_file).unwrap();
    for release in CATALOGUE {
        let report = desk.replay(&release.version.to_string(), "--keep-going", 0);
        assert_eq!(report["compared"], report["calls"]);
        assert!(mentions(&report["functions_replayed"], "hipGraphAddKernelNode"));
    }
    assert!(!dot_file.exists());
}

#[test]
fn waiting_after_launches_leaves_no_mark() {
    let desk = Desk::record("tour graph.dot");
    desk.replay("7.2.4", "--sync-launches -o replay.tape", 0);
    let functions = |tape| {
        let mut functions: Vec<_> =
            desk.calls(tape).into_iter().map(|call| call.function).collect();
        functions.retain(|function| &**function != "hipEventQuery");
        functions
    };
    assert_eq!(functions("replay.tape"), functions("app.tape"));
}

#[test]
fn a_thread_may_wait_for_what_another_does_later() {
    Desk::record("gate").replay(HOME, "--timeout 10", 0);
}

#[test]
fn a_kernel_may_wait_for_a_flag_that_the_cpu_sets() {
    assert!(mentions(&Desk::record("flag").replay(HOME, "", 0)["notes"], "flag"));
}

#[test]
fn a_replay_has_as_many_gpus_as_the_program_had() {
    let desk =
        Desk::record_on(HOME, "--sim-gpus 2", &program("triage", &release(HOME), &[]), "two-gpus");
    desk.replay("5.7.1", "-o replay.tape", 0);
    desk.replay("5.7.1", "--sim-gpus 1", 1);
    let notes = Tape::open(desk.path("replay.tape")).unwrap().notes().to_vec();
    assert!(notes.contains(&Note::Fact { name: "gpus".into(), value: "2".into() }), "{notes:?}");
}

#[test]
fn a_pointer_table_is_translated_and_said_to_be_there() {
    assert!(mentions(&Desk::record("table").replay("5.7.1", "", 0)["notes"], "--same-addresses"));
}

#[test]
fn same_addresses_places_a_pointer_table() {
    let desk = Desk::record("table");
    let report = desk.replay("7.2.4", "--same-addresses -o replay.tape", 0);
    assert!(mentions(&report["notes"], "not compared: 6 calls"), "{report}");
    let sources = |tape| -> Vec<Value> {
        let copies = desk.calls(tape).into_iter();
        let reads =
            copies.filter(|it| it.attachments.iter().any(|it| it.kind == AttachmentKind::ReadBack));
        reads.filter_map(|call| call.args.get("src").cloned()).collect()
    };
    assert_eq!(sources("app.tape").len(), 3);
    assert_eq!(sources("replay.tape"), sources("app.tape"));
    assert!(mentions(&desk.replay("5.7.1", "--same-addresses", 2)["unsupported"], "cannot place"));
}

#[test]
fn placed_memory_is_no_difference_where_a_call_describes_or_returns_it() {
    Desk::record("describe").replay("7.2.4", "--same-addresses", 0);
}

#[test]
fn compressed_bundles_replay_on_runtimes_that_cannot_unpack_them() {
    let compressed = program("triage", &release(HOME), &["--offload-compress"]);
    Desk::record_on("6.3.3", "", &compressed, "nudge").replay("6.0.2", "", 0);
}

#[test]
fn rocrand_replays_with_the_same_read_backs() {
    let root = fetch_debian_packages("sid", &["librocrand1", "librocrand1-tests"]).unwrap();
    for name in ["test_rocrand_basic", "test_rocrand_kernel_philox4x32_10"] {
        let desk = Desk(TempDir::new().unwrap());
        let mut record =
            desk.command(&format!("record --device sim --runtime {HOME} -o app.tape --"));
        record.env("LD_LIBRARY_PATH", root.join("usr/lib/x86_64-linux-gnu"));
        record.arg(root.join("usr/libexec/rocm/librocrand1-tests").join(name)).ran().exits(0);
        let report = desk.replay(HOME, "", 0);
        assert_eq!(report["compared"], report["calls"]);
        assert!(mentions(&report["functions_replayed"], "hipLaunchKernel"), "{name}");
    }
}

/// A stale table is rewritten, so that the next run passes.
#[test]
fn the_manual_lists_what_does_not_replay() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/triage.md");
    let manual = fs::read_to_string(&path).unwrap();
    let (head, rest) = manual.split_once("| Treatment |").unwrap();
    let tail = rest.find("\n\n").map_or("", |end| &rest[end + 1..]);
    let current = format!("{head}{}{tail}", hiptape::support::refusals_table());
    if manual != current {
        fs::write(&path, current).unwrap();
        panic!("the table in docs/triage.md was stale, and has been rewritten");
    }
}
