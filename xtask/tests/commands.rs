//! The commands that read and review a snapshot folder.

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use hiptape_drift::{Column, Snapshot, Store};
use tempfile::TempDir;

/// Runs xtask on a snapshot folder with this input, and gives its exit status and its output.
fn xtask(snapshots: &Path, arguments: &[&str], input: &str) -> (i32, String) {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    let output =
        command.args(arguments).arg("--snapshots").arg(snapshots).stdin(stdin).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

/// A folder in which the cases `a`, `b` and `c` are pending, each with a change at 7.2.4.
fn pending() -> TempDir {
    let folder = TempDir::new().unwrap();
    let results =
        [(Column::Rocm(6, 4, 3), "hipSuccess"), (Column::Rocm(7, 2, 4), "hipErrorUnknown")];
    let edit = Store::open(folder.path()).unwrap().edit("init", |entries| {
        for (case, (column, result)) in
            ["a", "b", "c"].iter().flat_map(|case| results.map(|r| (case, r)))
        {
            let snapshot = Snapshot { text: format!("hipInit() -> {result}"), description: None };
            entries.entry((*case).to_owned()).or_default().proposed.record(column, Ok(snapshot));
        }
    });
    edit.unwrap();
    folder
}

#[test]
fn review_takes_an_answer_for_each_case_and_leaves_the_unanswered() {
    let folder = pending();
    let (status, printed) = xtask(folder.path(), &["review"], "A\r\nwhat?\nr\n");
    assert!(printed.contains("=== init::a\n--- on 6.4.3\n"), "{printed}");
    assert!(printed.contains("1 accepted, 1 rejected, 1 pending") && status == 1, "{printed}");
    assert_eq!(xtask(folder.path(), &["review", "::c", "--reject"], "").0, 0);

    let files = fs::read_dir(folder.path().join("init")).unwrap();
    let mut names: Vec<_> = files.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["a@rocm-6.4.3.snap", "a@rocm-7.2.4.snap", "manifest.rocm.jsonl"]);
}

#[test]
fn drift_exits_as_diff_does_and_writes_each_format() {
    let folder = pending();
    let run = |arguments: &[&str]| xtask(folder.path(), arguments, "");
    assert_eq!(run(&["review", "--accept"]).0, 0);
    assert_eq!(run(&["drift", "7.2", "7.2.4"]).0, 0);
    assert_eq!(run(&["drift", "6.4.3", "8.0"]).0, 2);

    let (status, json) = run(&["drift", "6.4.3", "7.2.4", "--format", "json"]);
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!((status, &json["changes"][2]["case"]), (1, &"init::c".into()));

    let file = folder.path().join("drift.md");
    run(&["drift", "6.4.3", "7.2.4", "-o", file.to_str().unwrap()]);
    assert!(
        fs::read_to_string(file)
            .unwrap()
            .starts_with("# From 6.4.3 to 7.2.4\n\n3 changes in 1 function;")
    );
}

#[test]
fn bundle_replaces_no_folder_that_is_not_one() {
    let folder = pending();
    let (status, printed) =
        xtask(folder.path(), &["bundle", "-o", folder.path().to_str().unwrap()], "");
    assert!(status == 2 && printed.contains("is not a bundle"), "{printed}");
}
