//! Pending files, and results that come back from a lab.

use std::fs;

use hiptape_drift::{Absence, Column, Entry, History, Key, Snapshot};

use crate::folder::*;

fn propose(folder: &Folder, change: impl FnOnce(&mut Entry)) -> Entry {
    folder
        .store
        .edit("memory", |entries| change(entries.entry("free".into()).or_default()))
        .unwrap();
    folder.store.read("memory").unwrap().remove("free").unwrap_or_default()
}

#[test]
fn a_proposal_changes_no_history_until_it_is_accepted() {
    let folder = Folder::new();
    folder.set("memory::free", &[OLD, MID, NEW], Ok(FREE_FAILS));
    let entry = propose(&folder, |entry| entry.proposed.record(NEW, Ok(snapshot(FREE_WORKS))));
    assert_eq!(
        entry.describe(),
        format!("--- on 7.2.4\n@@ -1 +1 @@\n-{FREE_FAILS}\n+{FREE_WORKS}\n")
    );
    assert!(folder.drift().is_empty());
    assert!(!propose(&folder, Entry::accept).is_pending());
    assert_eq!(folder.drift().changes.len(), 1);
}

#[test]
fn rejecting_leaves_no_trace() {
    let folder = Folder::new();
    let entry = propose(&folder, |entry| {
        entry.proposed.record(OLD, Err(Absence::Skipped("absent".into())));
        entry.proposed.record(NEW, Ok(snapshot(FREE_WORKS)));
    });
    assert!(entry.is_pending());
    propose(&folder, Entry::reject);
    assert_eq!(fs::read_dir(folder.store.root().join("memory")).unwrap().count(), 0);
}

#[test]
fn insta_accepts_our_files_as_its_own() {
    let folder = Folder::new();
    folder.set("memory::free", &[NEW], Ok(FREE_WORKS));
    insta::with_settings!({
        snapshot_path => folder.store.root().join("memory"),
        prepend_module_to_snapshot => false,
        snapshot_suffix => "rocm-7.2.4",
    }, { insta::assert_snapshot!("free", FREE_WORKS) });
}

#[test]
fn a_lab_brings_back_hardware_results_and_no_others() {
    let (home, lab) = (Folder::new(), Folder::new());
    home.set("memory::free", &[NEW], Ok(FREE_FAILS));
    lab.set("memory::free", &[NEW], Ok("an outdated base"));
    let on_h100 =
        Snapshot { description: Some("H100: \"driver\" 580".into()), ..snapshot(FREE_WORKS) };
    let gfx942 = Key { column: NEW, architecture: Some("gfx942".into()) };
    propose(&lab, |entry| {
        entry.proposed.record(CUDA, Ok(on_h100.clone()));
        entry.proposed.record_override(gfx942.clone(), snapshot(FREE_WORKS));
    });
    home.store.import(&lab.store).unwrap();
    let expected = [
        (NEW.into(), snapshot(FREE_FAILS)),
        (gfx942, snapshot(FREE_WORKS)),
        (CUDA.into(), on_h100),
    ];
    assert_eq!(propose(&home, Entry::accept).accepted.snapshots, expected.into());
}

#[test]
fn a_lab_brings_back_only_what_changed_there() {
    let (home, lab) = (Folder::new(), Folder::new());
    assert!(home.store.import(&lab.store).is_err());
    let gfx942 = Key { column: NEW, architecture: Some("gfx942".into()) };
    home.set("memory::free", &[NEW, CUDA], Ok(FREE_FAILS));
    propose(&home, |entry| entry.proposed.record_override(gfx942.clone(), snapshot(FREE_WORKS)));
    propose(&home, Entry::accept);
    home.store.export(&lab.store).unwrap();
    assert!(!lab.store.has_news().unwrap());

    home.set("memory::free", &[CUDA], Ok(FREE_WORKS));
    propose(&lab, |entry| entry.proposed.record_override(gfx942.clone(), snapshot(FREE_FAILS)));
    propose(&lab, Entry::accept);
    assert!(lab.store.has_news().unwrap());
    home.store.import(&lab.store).unwrap();
    let expected = [(NEW.into(), snapshot(FREE_FAILS)), (CUDA.into(), snapshot(FREE_WORKS))];
    assert_eq!(propose(&home, Entry::accept).accepted.snapshots, expected.into());
}

#[test]
fn files_with_windows_line_ends_and_byte_order_marks_read_the_same_on_disk_and_embedded() {
    let folder = Folder::new();
    let expected =
        folder.change("memory::free", &format!("# a\n{FREE_FAILS}"), FREE_WORKS).drift().changes;
    let mut files = Vec::new();
    for entry in fs::read_dir(folder.store.root().join("memory")).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(entry.path()).unwrap();
        let text = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
        fs::write(entry.path(), &text).unwrap();
        files.push(("memory", &*entry.file_name().into_string().unwrap().leak(), &*text.leak()));
    }
    assert_eq!(folder.drift().changes, expected);
    let embedded = History::from_files(&files).unwrap();
    assert_eq!(hiptape_drift::Drift::between(&embedded, MID, NEW).changes, expected);
}

#[test]
fn a_damaged_file_is_named() {
    for (name, contents, cause) in [
        ("free.snap", "", "misnamed"),
        ("free@rocm-7.2.4.snap", "source: a\n---\nb\n", "does not start with"),
        ("free@rocm-7.2.4.snap", "---\nsource: a\n", "has no end"),
        ("manifest.rocm+sim-gfx1030.jsonl", r#"{"case":"a","ran":["7.2.4"]}"#, "belongs in"),
        ("manifest.rocm.jsonl", "<<<<<<< HEAD\n", "not a manifest"),
    ] {
        let folder = Folder::new();
        folder.set("memory::other", &[Column::Rocm(5, 7, 1)], Ok(FREE_WORKS));
        fs::write(folder.store.root().join("memory").join(name), contents).unwrap();
        let message = format!("{:#}", folder.store.read("memory").unwrap_err());
        assert!(message.contains(name) && message.contains(cause), "{message}");
    }
}
