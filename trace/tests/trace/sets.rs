//! The tapes of one recording.

use std::path::Path;

use hiptape_api::model::Abi;
use hiptape_trace::write::Writer;
use hiptape_trace::{Header, Membership, Tape, TapeSet};

use crate::support::*;

fn process(folder: &Path, name: &str, recording: &str, rank: Option<u32>) -> Caller {
    let mut membership = Membership::default();
    (membership.recording, membership.rank) = (Some(recording.into()), rank);
    membership.job = rank.map(|_| "job".into());
    let header = Header { hip_major: 7, ..Header::default() };
    let writer = Writer::create_in(folder.join(name), &header, &membership).unwrap();
    let mut caller = Caller::new(&writer, Abi::LATEST);
    caller.ok("hipInit", &[0]);
    caller
}

fn names(folder: &Path, name: &str) -> Vec<String> {
    let set = TapeSet::open(folder.join(name)).unwrap();
    set.tapes().iter().map(|it| it.path().file_name().unwrap().display().to_string()).collect()
}

#[test]
fn a_set_has_its_own_recording_and_no_copy_or_part() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for (name, recording) in [("a.9.tape", "old"), ("a.tape", "new"), ("a.7.tape", "new")] {
        process(folder, name, recording, None);
    }
    std::fs::write(folder.join("notes.tape"), "no tape").unwrap();
    let child = Tape::open(folder.join("a.7.tape")).unwrap();
    child.write_subset(folder.join("copy.tape"), |_| true).unwrap();
    child.write_subset(folder.join("part.tape"), |_| false).unwrap();

    assert_eq!(names(folder, "a.tape"), ["a.tape", "a.7.tape"]);
    assert_eq!(names(folder, "copy.tape"), ["a.tape", "copy.tape"]);
    assert_eq!(names(folder, "part.tape"), ["part.tape"]);
    assert_eq!(TapeSet::open(fixture("format-1.tape")).unwrap().tapes().len(), 1);
}

#[test]
fn each_other_rank_brings_its_nearest_recording() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for (name, rank) in [("stale.tape", 0), ("zero.tape", 0), ("two.tape", 2), ("one.tape", 1)] {
        process(folder, name, name, Some(rank));
    }
    assert_eq!(names(folder, "two.tape"), ["zero.tape", "one.tape", "two.tape"]);
}

#[test]
fn the_shared_clock_keeps_the_order_of_calls() {
    let folder = tempfile::tempdir().unwrap();
    let mut processes = ["a.tape", "b.tape"].map(|name| process(folder.path(), name, "id", None));
    (0..200).for_each(|turn| processes[turn % 2].ok("hipSetDevice", &[turn as u64]));

    let set = TapeSet::open(folder.path().join("b.tape")).unwrap();
    let mut turns = Vec::new();
    for (position, tape) in set.tapes().iter().enumerate() {
        let turn = |call: &hiptape_trace::Call| call.args.get("deviceId")?.bits();
        turns.extend(
            tape.calls().filter_map(|it| Some((set.time(position, it.entered), turn(&it)?))),
        );
    }
    turns.sort();
    assert!(turns.iter().map(|(_, turn)| *turn).eq(0..200));
}
