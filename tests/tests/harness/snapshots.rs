//! The rules of the snapshot folder.

use std::fs;
use std::os::unix::fs::symlink;

use hiptape_drift::{Entry, Setup, Snapshot, Store};
use hiptape_runtimes::RuntimeSpec;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::lab::{Lab, RELEASES};

crate::tests![
    a_changed_snapshot_fails_with_a_diff,
    a_missing_snapshot_fails_and_is_proposed,
    a_runtime_that_answers_one_call_differently_fails,
    ci_writes_nothing,
    a_first_run_on_every_runtime_leaves_the_fewest_files,
    a_change_in_one_version_pins_the_next,
    stale_files_are_reported_and_removed,
    a_release_between_two_may_match_either,
    a_release_newer_than_all_is_held_to_the_latest,
    an_amd_gpu_writes_an_override_and_leaves_the_base,
    a_lab_run_on_an_unknown_release_brings_its_results_back,
    the_snapshots_hold_on_another_simulated_device,
];

const CASE: &str = "event::record_null_event";
const FILE: &str = "event/record_null_event@rocm-5.7.1.snap";
/// A case that changes between 6.4.3 and 7.2.4.
const DRIFTING: &str = "graph::batch_node_update_invalid_params";

fn accept_all(store: &Store, area: &str) {
    store.edit(area, |entries| entries.values_mut().for_each(Entry::accept)).unwrap();
}

/// Makes `runtime/` in the lab: ROCm 7.2.4, but with a function that starts with this machine code.
fn patch_runtime(lab: &Lab, function: &str, code: &[u8]) {
    let runtime = "7.2.4".parse::<RuntimeSpec>().unwrap().resolve().unwrap();
    let library = fs::canonicalize(runtime.library()).unwrap();
    let mut bytes = fs::read(&library).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let symbol = elf.dynamic_symbols().find(|symbol| symbol.name() == Ok(function)).unwrap();
    let section = elf.section_by_index(symbol.section_index().unwrap()).unwrap();
    let start = (symbol.address() - section.address() + section.file_range().unwrap().0) as usize;
    bytes[start..][..code.len()].copy_from_slice(code);

    let folder = lab.path("runtime");
    fs::create_dir(&folder).unwrap();
    for entry in fs::read_dir(runtime.library_dir()).unwrap().map(Result::unwrap) {
        if fs::canonicalize(entry.path()).is_ok_and(|target| target != library) {
            symlink(entry.path(), folder.join(entry.file_name())).unwrap();
        }
    }
    fs::write(folder.join("libamdhip64.so.7"), bytes).unwrap();
}

/// Makes `runtime/` in the lab: ROCm 7.2.4, but saying that it is another release.
fn rename_runtime(lab: &Lab, version: u32) {
    // mov dword [rdi], version; xor eax, eax; ret
    let code = [&[0xc7, 0x07][..], &version.to_le_bytes(), &[0x31, 0xc0, 0xc3]].concat();
    patch_runtime(lab, "hipRuntimeGetVersion", &code);
}

fn a_changed_snapshot_fails_with_a_diff() {
    let lab = Lab::with(CASE);
    lab.suite(CASE, 0);
    lab.spoil(FILE, "hipErrorInvalidHandle", "hipSuccess");
    lab.suite(CASE, 1)
        .says(FILE)
        .says("\n-hipEventRecord(event: null, stream: null) -> hipSuccess\n")
        .says("\n+hipEventRecord(event: null, stream: null) -> hipErrorInvalidHandle\n");
    assert_eq!(lab.snapshots(), ["rocm-5.7.1.snap", "rocm-7.2.4.snap.new"]);
}

fn a_missing_snapshot_fails_and_is_proposed() {
    let lab = Lab::new();
    lab.suite(CASE, 1).says("it has no snapshot yet").says("\n+hipEventRecord(event: null");
    assert_eq!(lab.snapshots(), ["rocm-7.2.4.snap.new"]);
    // This is all that `cargo insta review` does.
    let file = lab.path("snapshots/event/record_null_event@rocm-7.2.4.snap");
    fs::rename(file.with_extension("snap.new"), file).unwrap();
    lab.suite(CASE, 0);
    assert_eq!(Vec::from_iter(lab.files().keys())[0], "manifest.rocm.jsonl");
    assert_eq!(lab.files().len(), 2);
}

fn a_runtime_that_answers_one_call_differently_fails() {
    const CASE: &str = "module::attribute_out_of_range";
    let lab = Lab::with(CASE);
    // mov eax, hipErrorUnknown; ret. The case wants any error, so only its snapshot can tell.
    patch_runtime(&lab, "hipFuncGetAttribute", &[0xb8, 0xe7, 0x03, 0, 0, 0xc3]);
    lab.suite(&format!("{CASE} --runtime ./runtime"), 1)
        .says("\n-hipFuncGetAttribute(")
        .says("\n+hipFuncGetAttribute(")
        .says("-> hipErrorUnknown");
}

fn ci_writes_nothing() {
    let lab = Lab::with(CASE).env("CI", "true");
    lab.spoil(FILE, "hipErrorInvalidHandle", "hipSuccess");
    let before = lab.files();
    lab.suite(CASE, 1).says("it differs");
    lab.suite("module::attributes_of_null_function", 1).says("it has no snapshot yet");
    lab.suite(&format!("{CASE} --accept"), 2).says("CI");
    assert_eq!(lab.files(), before);

    let lab = Lab::with(CASE).env("CI", "true");
    lab.spoil("event/manifest.rocm.jsonl", r#","7.2.4""#, "");
    lab.suite(CASE, 1).says("the manifest is out of date");
}

fn a_first_run_on_every_runtime_leaves_the_fewest_files() {
    let (lab, all) = (Lab::new(), RELEASES.join(","));
    lab.suite(&format!("{DRIFTING} --runtime {all}"), 1);
    accept_all(&lab.store(), "graph");
    assert_eq!(lab.snapshots(), ["rocm-6.4.3.snap", "rocm-7.2.4.snap"]);
    assert_eq!(lab.files(), Lab::with(DRIFTING).files());

    let lab = Lab::new();
    lab.suite(&format!("{CASE} --runtime {all} --accept"), 0);
    assert_eq!(lab.snapshots(), ["rocm-5.7.1.snap"]);
    assert_eq!(lab.files(), Lab::with(CASE).files());
}

fn a_change_in_one_version_pins_the_next() {
    let lab = Lab::with(CASE);
    lab.spoil(FILE, "hipErrorInvalidHandle", "hipSuccess");
    lab.suite(&format!("{CASE} --runtime 6.3.3"), 1);
    assert_eq!(lab.snapshots(), ["rocm-5.7.1.snap", "rocm-6.3.3.snap.new", "rocm-6.4.3.snap.new"]);
    accept_all(&lab.store(), "event");
    lab.suite(&format!("{CASE} --runtime 6.3.3"), 0);
    lab.suite(CASE, 1).says("record_null_event@rocm-6.4.3.snap");
}

fn stale_files_are_reported_and_removed() {
    let lab = Lab::with(CASE);
    // A release that the catalogue lacks is not stale: a lab may have sent it.
    let result = Ok(Snapshot { text: "# from a lab".into(), description: None });
    let setup = "6.2.0".parse().unwrap();
    let edit = lab.store().edit_cases("event", |cases| {
        cases.get_mut("record_null_event").unwrap().post(&setup, result, true);
    });
    edit.unwrap();
    let before = lab.files();
    let stale = ["gone@rocm-5.7.1", "record_null_event@rocm-6.4.3"];
    for name in stale {
        let folder = lab.path("snapshots");
        fs::copy(folder.join(FILE), folder.join(format!("event/{name}.snap"))).unwrap();
    }
    lab.suite(CASE, 0);
    lab.suite("none_is_stale", 1)
        .says("gone@rocm-5.7.1.snap: there is no such case")
        .says("6.4.3.snap: the case does not change at that version");
    lab.suite("none_is_stale --accept", 0);
    assert_eq!(lab.files(), before);
}

fn a_release_between_two_may_match_either() {
    let lab = Lab::with(DRIFTING);
    rename_runtime(&lab, 70_100_000);
    let run = format!("{DRIFTING} --runtime ./runtime");
    lab.suite(&run, 0).says("on 7.1.0: it behaves like 7.2.4");

    let file = "graph/batch_node_update_invalid_params@rocm-7.2.4.snap";
    lab.spoil(file, "hipErrorInvalidValue", "hipErrorUnknown");
    let before = lab.files();
    lab.suite(&run, 1).says("@rocm-6.4.3.snap").says(file);
    assert_eq!(lab.files(), before);
}

fn a_release_newer_than_all_is_held_to_the_latest() {
    let lab = Lab::with(DRIFTING);
    rename_runtime(&lab, 90_100_000);
    lab.suite(&format!("{DRIFTING} --runtime ./runtime"), 0)
        .says("is rocm-9.1.0; it writes no snapshots")
        .says("9.1.0: 1 passed");
}

/// The simulator stands in for the hardware: preloaded by the user, it is just a GPU to the harness.
fn an_amd_gpu_writes_an_override_and_leaves_the_base() {
    let simulator = hiptape_preloads::Preload::Simulator.path().unwrap();
    let lab = Lab::with(CASE).env("LD_PRELOAD", simulator.display().to_string().leak());
    let on_gpu = format!("{CASE} --device gpu");
    lab.suite(&on_gpu, 0);
    assert_eq!(lab.snapshots(), ["rocm-5.7.1.snap"]);

    lab.spoil(FILE, "hipErrorInvalidHandle", "hipSuccess");
    lab.suite(&format!("{on_gpu} --accept"), 0);
    assert_eq!(lab.snapshots(), ["rocm-5.7.1.snap", "rocm-7.2.4+gfx1030.snap"]);
    lab.suite(&on_gpu, 0);
    lab.suite(CASE, 1);
}

fn a_lab_run_on_an_unknown_release_brings_its_results_back() {
    let simulator = hiptape_preloads::Preload::Simulator.path().unwrap();
    let (home, lab) = (Lab::with(CASE), Lab::new());
    home.store().export(&lab.store()).unwrap();
    rename_runtime(&lab, 90_100_000);
    let lab = lab.env("LD_PRELOAD", simulator.display().to_string().leak());
    lab.suite(&format!("{CASE} --device gpu --runtime ./runtime"), 0);
    // Nobody could have declared this crash, so it comes back as it is.
    lab.fixture("undeclared_crash --device gpu --runtime ./runtime", 1);

    home.store().import(&lab.store()).unwrap();
    let proposed = |area, case: &str| {
        let results = home.store().cases(area).unwrap().remove(case).unwrap().proposed;
        let setup: Setup = "9.1.0+gfx1030".parse().unwrap();
        results.result(setup).unwrap().unwrap().text.clone()
    };
    assert!(proposed("event", "record_null_event").contains("hipErrorInvalidHandle"));
    assert!(proposed("fixture", "undeclared_crash").contains("! crashed with SIGSEGV"));
}

fn the_snapshots_hold_on_another_simulated_device() {
    const CASE: &str = "module::attributes_of_host_stub";
    let lab = Lab::with(CASE);
    lab.suite(&format!("{CASE} --sim-model alternate"), 0)
        .says("writes no snapshots")
        .says("1 passed");
}
