//! Damaged files give what can be saved, and never a wrong call or a claim to be whole.

use hiptape_trace::{Call, Cause, Summary, Tape, finish};

use crate::support::*;

fn cause_of(bytes: &[u8]) -> String {
    open_bytes(bytes).err().unwrap().cause().to_string()
}

fn unnumbered(tape: &Tape) -> Vec<Call> {
    // Times hang on the header, which may be what was lost.
    let strip = |mut call: Call| {
        (call.index, call.entered, call.returned) = (0, 0, None);
        call
    };
    tape.calls().map(strip).collect()
}

/// A small tape's bytes, as the recorder leaves them or as the launcher does.
fn sample(finished: bool) -> Vec<u8> {
    let recording = Recording::new();
    let mut caller = recording.thread();
    caller.malloc(DEVICE, 300);
    caller.upload(DEVICE, &noise(300, 1));
    (0..3).for_each(|_| caller.ok("hipSetDevice", &[0]));
    if finished {
        drop((caller, recording.writer));
        finish(&recording.path, &[]).unwrap();
    }
    std::fs::read(&recording.path).unwrap()
}

#[test]
fn other_files_are_refused_with_the_cause() {
    assert_eq!(cause_of(b""), "the file is empty");
    assert_eq!(cause_of(b"hipMalloc(size: 16)\n"), "not a hiptape tape");
    assert!(cause_of(&sample(true)[..20]).contains("cut short"));
    let mut later = sample(true);
    later[8] = 2;
    assert!(cause_of(&later).contains("has format 2"));
    for path in ["/", "/dev/zero"] {
        assert!(matches!(Tape::open(path).err().unwrap().cause(), Cause::NotAFile));
    }
}

#[test]
fn a_flipped_bit_is_noticed_wherever_it_matters() {
    for finished in [true, false] {
        let bytes = sample(finished);
        let original = unnumbered(&open_bytes(&bytes).unwrap());
        // Most of a window is zeros that nothing has been written to.
        let is_used = |&at: &usize| bytes[at.saturating_sub(16)..=at].iter().any(|&byte| byte != 0);
        for at in (0..bytes.len()).filter(is_used) {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            let Ok(tape) = open_bytes(&flipped) else {
                assert!(at < 24, "byte {at} lost the whole tape");
                continue;
            };
            let calls = unnumbered(&tape);
            tape.verify_payloads();
            assert!(calls.iter().all(|call| original.contains(call)), "byte {at} made up a call");
            let is_harmless = !finished && calls == original;
            assert!(is_harmless || !tape.damage().is_empty(), "byte {at} went unnoticed");
        }
    }
}

#[test]
fn a_cut_is_noticed_at_any_length() {
    for (finished, step) in [(true, 1), (false, 97)] {
        let bytes = sample(finished);
        for length in (40..bytes.len()).step_by(step) {
            let summary = Summary::of(&open_bytes(&bytes[..length]).unwrap()).to_string();
            assert!(summary.contains("cut short"), "at {length}:\n{summary}");
        }
    }
}

#[test]
fn damage_costs_only_the_chunk_that_it_hits() {
    let recording = Recording::new();
    let mut caller = recording.thread();
    (0..60_000).for_each(|device| caller.ok("hipSetDevice", &[device]));
    let mut bytes = std::fs::read(&recording.path).unwrap();
    let middle = 66_000 + (bytes.len() - 66_000) / 2;

    let cut = open_bytes(&bytes[..middle]).unwrap();
    assert!(cut.calls().filter(Call::succeeded).count() > 15_000);

    bytes[middle] ^= 1;
    let tape = open_bytes(&bytes).unwrap();
    let calls: Vec<_> = tape.calls().collect();
    assert!((50_000..60_000).contains(&calls.len()), "{}", calls.len());
    let is_true = |call: &Call| call.args.get("deviceId").unwrap().bits() == Some(call.id.ordinal);
    assert!(calls.iter().all(|call| call.succeeded() && is_true(call)));
    assert!(tape.check_damage().is_err());
}

#[test]
fn a_frame_torn_by_a_kill_is_no_damage() {
    let recording = Recording::new();
    let mut caller = recording.thread();
    caller.ok("hipMemcpy", &[0; 4]);
    let before = std::fs::read(&recording.path).unwrap();
    caller.upload(DEVICE, &noise(5000, 1));
    let blob = std::fs::read(&recording.path).unwrap().split_off(before.len());
    let tape = open_bytes(&[&before, &blob[..2000]].concat()).unwrap();
    assert_eq!((tape.calls().count(), tape.damage()), (1, vec![]));
}

#[test]
fn an_uploaded_tape_is_not_taken_for_frames() {
    let recording = Recording::new();
    let mut caller = recording.thread();
    caller.ok("hipMemcpy", &[0; 4]);
    let blob_at = recording.size() as usize;
    caller.upload(DEVICE, &sample(true));
    let mut bytes = std::fs::read(&recording.path).unwrap();
    bytes[blob_at] = 0;
    let tape = open_bytes(&bytes).unwrap();
    assert!(tape.calls().map(|call| call.function.to_string()).eq(["hipMemcpy"; 2]));
}
