//! `info`, `show` and `diff`, on recorded runs.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Ran, Run, hiptape, program, release};

/// A run of `tour.hip` that ends in a crash.
fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../trace/tests/trace/fixtures/format-1.tape")
}

fn on_fixture(verb: &str, options: &[&str]) -> Ran {
    hiptape([verb]).arg(fixture()).args(options).ran()
}

fn json_lines(ran: Ran) -> Vec<Value> {
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn in_folder(folder: &TempDir, args: &[&str]) -> Command {
    let mut command = hiptape(args);
    command.current_dir(folder);
    command
}

#[test]
fn info_describes_the_run() {
    let text = on_fixture("info", &[]).exits(0).stdout;
    for fact in ["killed by SIGSEGV", "gfx1030", "hipSetDevice -> hipErrorInvalidDevice"] {
        assert!(text.contains(fact), "no {fact} in:\n{text}");
    }
    let info = json_lines(on_fixture("info", &["--json"]).exits(0)).remove(0);
    assert_eq!([&info["calls"], &info["threads"]], [23, 3]);
    assert_eq!(info["whole"], true);
    assert_eq!(info["never_returned"][0]["function"], "hipGetDevice");
}

#[test]
fn show_filters() {
    let indices = |options: &[&str]| {
        let calls = json_lines(on_fixture("show", &[options, &["--json"]].concat()).exits(0));
        calls.iter().map(|call| call["index"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(indices(&["--range", "3..5"]), [3, 4]);
    assert_eq!(indices(&["--range", "3-5"]), [3, 4, 5]);
    assert_eq!(indices(&["--range", "22.."]), [22]);
    assert_eq!(indices(&["--function", "hipmalloc*,hipGetDeviceProperties"]), [2, 3, 4, 15]);
    assert_eq!(indices(&["--thread", "1"]), [18]);
    assert_eq!(indices(&["--failed"]), [18, 22]);
    assert_eq!(indices(&["--failed", "--raw", "--range", "..13"]), [12]);
    assert!(indices(&["--range", "12"]).is_empty(), "call 12 is part of a polling loop");
    on_fixture("show", &["--range", "5..5"]).exits(2).says("the range is empty");
}

#[test]
fn show_prints_names_unless_it_is_raw() {
    let line = |options: &[&str]| on_fixture("show", options).exits(0).stdout;
    assert_eq!(line(&["--range", "3"]), "hipMalloc(size: 1024) -> hipSuccess, ptr: device#1\n");
    assert!(line(&["--range", "3", "--raw"]).contains("hipSuccess, ptr: 0x7"));
    let last = json_lines(on_fixture("show", &["--json", "--raw"])).pop().unwrap();
    assert_eq!([&last["result"], &last["returned_ns"]], [&Value::Null; 2]);
    assert_eq!(last["args"]["deviceId"], "0x8");
}

#[test]
fn bad_tapes_exit_2_with_the_cause() {
    let (folder, whole) = (TempDir::new().unwrap(), std::fs::read(fixture()).unwrap());
    let cut = &whole[..whole.len() - 10];
    for (bytes, cause) in [(&b""[..], "is empty"), (b"text", "not a hiptape"), (cut, "cut short")] {
        std::fs::write(folder.path().join("bad"), bytes).unwrap();
        for args in [&["info", "bad"][..], &["show", "bad"], &["diff", "bad", "bad"]] {
            let ran = in_folder(&folder, args).ran().exits(2);
            assert!(ran.stderr.contains(cause) || ran.stdout.contains(cause), "{ran:?}");
        }
    }
    let saved = in_folder(&folder, &["show", "bad"]).ran().stdout;
    assert!(saved.contains("hipLaunchKernel"), "{saved}");
    in_folder(&folder, &["show", "absent"]).ran().exits(2).says("absent: No such file");
}

#[test]
fn diff_compares_real_runs_across_major_versions() {
    let folder = TempDir::new().unwrap();
    let runs = [("same", "6.4.3"), ("extra", "6.4.3"), ("scale", "6.4.3"), ("old", "5.7.1")];
    for (mode, version) in runs {
        let record = ["record", "--device", "sim", "--runtime", version, "-o", mode, "--"];
        let tour = program("tour", &release(version), &[]);
        in_folder(&folder, &record).arg(tour).arg(mode).ran().exits(0);
    }
    let diff = |args: &[&str]| in_folder(&folder, &["diff", "same"]).args(args).ran();
    diff(&["old"]).exits(0);
    assert!(diff(&["extra"]).exits(1).stdout.contains("1 of 26 calls differs"));

    let report = json_lines(diff(&["scale", "--json"]).exits(1)).remove(0);
    let first = &report["differences"][0];
    assert_eq!(
        [&first["left"]["function"], &first["field"]["path"]],
        ["hipLaunchKernel", "args[0]"]
    );
    assert_eq!(first["origins"][1]["call"]["function"], "hipMalloc");
    assert_eq!(report["total"], 3);
    assert_eq!(json_lines(diff(&["scale", "--json", "--no-data"]))[0]["total"], 1);
    assert_eq!(json_lines(diff(&["scale", "--json", "--tolerance", "0.9"]))[0]["total"], 3);
}
