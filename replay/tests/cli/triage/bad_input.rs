//! Tapes and options that cannot be used.

use std::fs;

use super::{Desk, HOME, mentions};
use crate::support::{program, release};

const VERBS: [&str; 5] = [
    "replay bad.tape --device sim --runtime 6.4.3",
    "bisect bad.tape --device sim --runtime 6.4.3",
    "reduce bad.tape --device sim --runtime 6.4.3 --runtime 7.2.4 -o out",
    "export bad.tape --format cpp -o out",
    "export bad.tape --format perfetto -o out",
];

#[test]
fn what_is_no_tape_is_refused_by_name() {
    let desk = Desk(tempfile::tempdir().unwrap());
    for content in [
        None,
        Some(""),
        Some("#!/bin/sh\necho this is no tape, though it is long enough for one\n"),
    ] {
        content.inspect(|content| fs::write(desk.path("bad.tape"), content).unwrap());
        for verb in VERBS {
            desk.run(verb).exits(2).says("bad.tape");
        }
    }
    assert!(!desk.path("out").exists());
}

#[test]
fn a_damaged_tape_is_never_a_pass_or_a_difference() {
    let desk = Desk::record("nudge");
    let whole = fs::read(desk.path("app.tape")).unwrap();
    for eighths in 1..8 {
        let at = whole.len() * eighths / 8;
        let mut flipped = whole.clone();
        flipped[at] ^= 0x10;
        for damaged in [&whole[..at], &flipped] {
            fs::write(desk.path("bad.tape"), damaged).unwrap();
            for verb in [VERBS[0], VERBS[3]] {
                desk.run(verb).exits(2);
            }
        }
    }
}

#[test]
fn a_tape_of_hashes_says_why_it_cannot_be_replayed() {
    let desk =
        Desk::record_on(HOME, "--data hashes", &program("triage", &release(HOME), &[]), "nudge");
    assert!(mentions(&desk.replay(HOME, "", 2)["unsupported"], "--data hashes"));
    desk.run("replay app.tape --device sim --runtime 6.4.3 -o out").exits(2).says("not written");
    desk.run("export app.tape --format cpp").exits(2).says("--data hashes");
    desk.run("export app.tape --format perfetto -o app.pftrace").exits(0);
    assert!(fs::metadata(desk.path("app.pftrace")).unwrap().len() > 0);
}

#[test]
fn no_output_replaces_the_tape_that_is_read() {
    let desk = Desk::record("newer");
    let before = fs::read(desk.path("app.tape")).unwrap();
    for verb in ["replay", "reduce --runtime 6.4.3 --runtime 5.7.1", "export --format cpp"] {
        desk.run(&format!("{verb} app.tape -o ./app.tape"))
            .exits(2)
            .says("is the tape that is read");
        desk.run(&format!("{verb} app.tape -o nowhere/out")).exits(2).says("nowhere");
    }
    assert_eq!(fs::read(desk.path("app.tape")).unwrap(), before);
    desk.run("reduce app.tape --runtime 6.4.3 -o out").exits(2).says("twice");
}

#[test]
fn what_cannot_be_done_is_refused_before_any_replay() {
    let desk = Desk::record("newer");
    let reduce = "reduce app.tape --device sim --runtime 6.4.3 --runtime 7.2.4";
    desk.run(&format!("{reduce} -o out --call 999")).exits(2).says("the tape has only");
    desk.run(&format!("{reduce} -o /dev/null")).exits(2).says("not a regular file");
    desk.run("replay app.tape -o /proc/replay.tape").exits(2).says("cannot write");
}
