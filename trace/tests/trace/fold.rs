//! Folded text.

use hiptape_trace::{Tape, normal};

use crate::support::*;

fn folded(tape: &Tape) -> String {
    normal::folded_snapshot(tape, |_| true).unwrap()
}

/// 50 rounds of 20 fills and a read-back. `odd` is the round that reads something else.
fn nested(odd: u8) -> Tape {
    tape(|caller| {
        caller.call("__hipRegisterFatBinary", &[0], HANDLE, &[]);
        caller.malloc(DEVICE, 4096);
        for round in 0..50 {
            (0..20).for_each(|_| caller.ok("hipMemset", &[DEVICE, 0, 4]));
            caller.read_back(DEVICE, &[u8::from(round == odd), 0, 0, 0]);
        }
        caller.ok("hipFree", &[DEVICE]);
    })
}

#[test]
fn loops_nest_and_show_their_first_round() {
    let expected = "\
# registrations
hipMalloc(size: 4096) -> hipSuccess, ptr: device#1
# 50 times:
  # 20 times:
    hipMemset(dst: device#1, value: 0, sizeBytes: 4) -> hipSuccess
  hipMemcpy(dst: host, src: device#1, sizeBytes: 4, kind: hipMemcpyDeviceToHost) -> hipSuccess, read_back: [0]
hipFree(ptr: device#1) -> hipSuccess
";
    assert_eq!(folded(&nested(u8::MAX)), expected);
}

#[test]
fn a_change_in_any_round_changes_the_text() {
    let texts: std::collections::HashSet<_> =
        [0, 1, 17, 48, 49, u8::MAX].map(|odd| folded(&nested(odd))).into();
    assert_eq!(texts.len(), 6);
    assert!(texts.iter().all(|text| text.lines().count() == 7));
}

#[test]
fn a_failure_ends_a_loop_and_a_short_loop_is_not_folded() {
    let text = folded(&tape(|caller| {
        (0..30).for_each(|round| caller.call("hipInit", &[0], u64::from(round == 27), &[]));
    }));
    let ok = "hipInit(flags: 0) -> hipSuccess\n";
    assert_eq!(
        text,
        format!("# 27 times:\n  {ok}hipInit(flags: 0) -> hipErrorInvalidValue\n{ok}{ok}")
    );
}

#[test]
fn the_padding_of_a_struct_does_not_show() {
    let launch = |padding| {
        folded(&tape(|caller| {
            caller.launch(&[&[0; 8], &[1, padding, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0]])
        }))
    };
    assert_eq!(launch(0), launch(7));
}

#[test]
fn calls_that_form_no_loop_all_appear_under_their_threads() {
    let recording = Recording::new();
    let mut threads = [recording.thread(), recording.thread()];
    let results = noise(5000, 1);
    for (size, result) in (0..).zip(&results) {
        threads[size as usize % 2].call("hipMemset", &[0, 0, size], (*result).into(), &[]);
    }
    let (tape, mut text) = (recording.open(), Vec::new());
    normal::write_folded(&tape, normal::calls(&tape), &mut text).unwrap();

    let lines = lines(&tape);
    let of = |thread| {
        lines.iter().skip(thread).step_by(2).map(|it| format!("{it}\n")).collect::<String>()
    };
    assert!(text == format!("{}# thread 1\n{}", of(0), of(1)).as_bytes());
}
