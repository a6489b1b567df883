//! Comparing tapes.

use hiptape_trace::diff::{Float, Lockstep, Options, Report, Tolerance, Verdict, compare};
use hiptape_trace::{AttachmentKind, CallId, DataMode, Ending, Note, Region};

use crate::support::*;

/// Compares two runs of a program, which is told whether it is the second.
fn compare_runs(options: &Options, program: impl Fn(&mut Caller, bool)) -> Report {
    let [left, right] = [false, true].map(|second| tape(|caller| program(caller, second)));
    compare(&left, &right, options)
}

/// Each difference as `-` or `+` for a call of one tape alone, or else as its field.
fn kinds(program: impl Fn(&mut Caller, bool)) -> Vec<String> {
    let report = compare_runs(&Options::default(), program);
    assert_eq!(report.total, report.differences.len() as u64);
    let kind = |difference: hiptape_trace::diff::Difference| match difference.field {
        Some(field) => field.path,
        None => if difference.left.is_some() { "-" } else { "+" }.into(),
    };
    report.differences.into_iter().map(kind).collect()
}

#[test]
fn the_first_difference_is_explained() {
    let report = compare_runs(&Options::default(), |caller, second| {
        let stream = HANDLE + 64 * u64::from(second);
        caller.stream(stream);
        caller.call("hipFreeAsync", &[0, stream], (!second).into(), &[]);
    });
    let text = report.to_string();
    let explanation = "\
- call 1: hipFreeAsync(dev_ptr: null, stream: stream#1) -> hipErrorInvalidValue
+ call 1: hipFreeAsync(dev_ptr: null, stream: stream#1) -> hipSuccess
  result changes from hipErrorInvalidValue to hipSuccess
  stream#1 comes from call 0: hipStreamCreate() -> hipSuccess, stream: stream#1

1 of 2 calls differs.
";
    assert!(text.ends_with(explanation), "{text}");
    assert_eq!(report.verdict(), Verdict::Different);
}

#[test]
fn an_inserted_allocation_renames_nothing() {
    for extra_size in [16, 32] {
        let found = kinds(|caller, second| {
            if second {
                caller.malloc(DEVICE - 4096, extra_size);
            }
            (0..3).for_each(|slot| caller.malloc(DEVICE + 64 * slot, 16));
            (0..3).for_each(|slot| caller.ok("hipMemset", &[DEVICE + 64 * slot, slot, 16]));
            if second {
                caller.ok("hipFree", &[DEVICE - 4096]);
            }
            (0..3).for_each(|slot| caller.ok("hipFree", &[DEVICE + 64 * slot]));
        });
        assert_eq!(found, ["+", "+"]);
    }
}

#[test]
fn using_another_handle_is_a_difference() {
    let found = kinds(|caller, second| {
        (0..2).for_each(|slot| caller.stream(HANDLE + slot));
        caller.ok("hipStreamSynchronize", &[HANDLE + u64::from(second)]);
        (0..2).for_each(|slot| caller.ok("hipStreamDestroy", &[HANDLE + slot]));
    });
    assert_eq!(found, ["stream"]);
}

#[test]
fn padding_that_a_pointer_left_hides_no_number() {
    let launch = |words: [u64; 2]| {
        kinds(|caller, second| {
            let job = [0, words[usize::from(second)]].map(u64::to_le_bytes);
            caller.launch(&[&[0; 8], job.as_flattened()]);
        })
    };
    assert_eq!(launch([0x7ffc_1234_5678, 0x7ffd_8765_4320]), [""; 0]);
    assert_eq!(launch([0x7ffc_0000_0100, 0x7ffd_0000_0100]), [""; 0]);
    assert_eq!(launch([0x7ffc_0000_0100, 0x7ffc_0000_0200]), ["args[1]"]);
}

#[test]
fn a_change_in_a_loop_is_not_taken_for_an_insertion() {
    let changed = kinds(|caller, second| {
        (0..1000).for_each(|round| caller.ok("hipSetDevice", &[(second && round == 9).into()]));
    });
    assert_eq!(changed, ["deviceId"]);
    let inserted = kinds(|caller, second| {
        for round in 0..100 {
            if second && round == 9 {
                caller.ok("hipSetDevice", &[1]);
            }
            caller.ok("hipSetDevice", &[0]);
        }
    });
    assert_eq!(inserted, ["+"]);
}

#[test]
fn long_and_dense_insertions_are_counted_exactly() {
    let total =
        |program: &dyn Fn(&mut Caller, bool)| compare_runs(&Options::default(), program).total;
    let long = total(&|caller, second| {
        (0..if second { 20_000 } else { 0 }).for_each(|round| caller.ok("hipInit", &[round]));
        (0..100).for_each(|device| caller.ok("hipSetDevice", &[device]));
    });
    let dense = total(&|caller, second| {
        for device in 0..2000 {
            caller.ok("hipSetDevice", &[device]);
            if second {
                caller.ok("hipGetLastError", &[]);
            }
        }
    });
    assert_eq!((long, dense), (20_000, 2000));
}

#[test]
fn interleaving_and_thread_numbers_make_no_difference() {
    let run = |order: [usize; 2], result: u64| {
        let recording = Recording::new();
        let mut threads = [recording.thread(), recording.thread()];
        for thread in order {
            let (caller, address) = (&mut threads[thread], DEVICE + 4096 * thread as u64);
            caller.malloc(address, 16 + thread as u64);
            (0..2000).for_each(|_| caller.ok("hipMemset", &[address, 0, 16]));
            caller.call("hipFree", &[address], result * thread as u64, &[]);
        }
        recording.open()
    };
    let (left, options) = (run([0, 1], 0), Options::default());
    assert_eq!(compare(&left, &run([1, 0], 0), &options).verdict(), Verdict::Same);
    let report = compare(&left, &run([1, 0], INVALID_VALUE), &options);
    let index = |call: &Option<hiptape_trace::normal::NormalCall>| call.as_ref().unwrap().index;
    let first = &report.differences[0];
    assert_eq!((report.total, index(&first.left), index(&first.right)), (1, 4003, 2001));
}

#[test]
fn data_is_exact_unless_a_tolerance_is_given() {
    let compare_words = |words: [u32; 2], tolerance| {
        compare_runs(&Options { tolerance, ..Options::default() }, |caller, second| {
            let mut bytes = noise(400_000, 1);
            bytes[300_000..][..4].copy_from_slice(&words[usize::from(second)].to_le_bytes());
            caller.read_back(DEVICE, &bytes);
        })
    };
    let tolerance = Some(Tolerance { float: Float::F32, relative: 1e-5, absolute: 1e-9 });
    let close = [1.0, 1.000_001].map(f32::to_bits);
    let field = compare_words(close, None).differences.remove(0).field.unwrap();
    assert_eq!(field.detail.unwrap(), "first at byte 300000: 0x3f800000 and 0x3f800008");
    assert_eq!(compare_words(close, tolerance).verdict(), Verdict::Same);
    let integers = [1_000_000, 1_000_001];
    for words in [[1.0, 1.1].map(f32::to_bits), [1.0, f32::NAN].map(f32::to_bits), integers] {
        assert_eq!(compare_words(words, tolerance).verdict(), Verdict::Different);
    }
}

#[test]
fn endings_differ_and_gaps_leave_it_open() {
    let noted = |note: Note| {
        let recording = Recording::new();
        recording.writer.note(&note);
        recording.open()
    };
    let exited = noted(Note::Ended(Ending::Exited(0)));
    let verdict = |note| compare(&exited, &noted(note), &Options::default()).verdict();
    assert_eq!(verdict(Note::Ended(Ending::Exited(0))), Verdict::Same);
    assert_eq!(verdict(Note::Ended(Ending::Signalled(11))), Verdict::Different);
    assert_eq!(verdict(Note::Gap("an ioctl".into())), Verdict::CouldNotTell);
    assert_eq!(verdict(Note::RecorderFailure("a panic".into())), Verdict::CouldNotTell);
}

#[test]
fn lockstep_compares_answers_and_not_requests() {
    let [left, right] = [0, 1].map(|run| {
        tape(|caller| {
            let base = DEVICE + run * 0x10_0000;
            caller.call("hipMalloc", &[OUT, 1 << 60], 2 * run, &[(1 - run) * HANDLE]);
            caller.malloc(base, 64);
            caller.upload(base, &[run as u8]);
            caller.read_back(base, &[base.to_le_bytes(); 50_000].concat());
            caller.put_words(OUT, &[40 + run]);
            caller.ok("hipGetDevice", &[OUT]);
            caller.call("hipGetDevice", &[OUT], 0, &[run]);
        })
    });
    let mut lockstep = Lockstep::new(&left, &right, &Options::default());
    let pairs = left.calls().zip(right.calls());
    let fields =
        pairs.filter_map(|(a, b)| Some(lockstep.step(Some(&a), Some(&b))?.field?.to_string()));
    let expected =
        ["result changes from hipSuccess to hipErrorOutOfMemory", "deviceId changes from 0 to 1"];
    assert_eq!(fields.collect::<Vec<_>>(), expected);
}

#[test]
fn hashes_that_may_hide_an_address_are_a_doubt_and_others_a_difference() {
    let verdict = |size: usize| {
        let [left, right] = [1, 2].map(|byte| {
            let recording = Recording::with(7, DataMode::Hashes);
            recording.thread().launch(&[&[0; 8], &vec![byte; size]]);
            recording.open()
        });
        compare(&left, &right, &Options::default()).verdict()
    };
    assert_eq!([4, 16].map(verdict), [Verdict::Different, Verdict::CouldNotTell]);
}

#[test]
fn a_read_back_is_compared_whichever_threads_wait_brings_it() {
    let run = |waiter: usize, value: u8| {
        let recording = Recording::new();
        let mut threads = [recording.thread(), recording.thread()];
        threads[0].malloc(DEVICE, 4);
        threads[0].ok("hipMemcpyAsync", &[HOST, DEVICE, 4, 2, 0]);
        for position in [1, 0] {
            let thread = &mut threads[position];
            thread.enter("hipDeviceSynchronize", &[]);
            thread.memory.put(HOST, &[value; 4]);
            let (region, origin) = (Region::linear(HOST, 4), CallId { thread: 0, ordinal: 1 });
            if position == waiter {
                thread.writer.attach(
                    AttachmentKind::ReadBack,
                    region,
                    Some(origin),
                    &mut thread.memory,
                );
            }
            thread.leave(0);
        }
        recording.open()
    };
    let total = |left, right| compare(&left, &right, &Options::default()).total;
    assert_eq!([total(run(0, 7), run(1, 7)), total(run(0, 7), run(1, 8))], [0, 1]);
}

#[test]
fn hashed_structs_are_compared_without_their_addresses() {
    let run = |shift: u64, offset: u64, count: u32| {
        let recording = Recording::with(7, DataMode::Hashes);
        let mut caller = recording.thread();
        caller.malloc(DEVICE + shift, 4096);
        let pointer = (DEVICE + shift + offset).to_le_bytes();
        // An `int` that was stored over an old pointer, whose upper half is now padding.
        let padded = ((HOST + (shift << 16)) | u64::from(count)).to_le_bytes();
        caller.launch(&[&pointer, &pointer, &[pointer, padded, [1; 8]].concat()]);
        recording.open()
    };
    let verdict = |right| compare(&run(0, 16, 5), &right, &Options::default()).verdict();
    assert_eq!(verdict(run(1 << 20, 16, 5)), Verdict::Same);
    assert_ne!(verdict(run(1 << 20, 32, 5)), Verdict::Same);
    assert_ne!(verdict(run(1 << 20, 16, 6)), Verdict::Same);
}

#[test]
fn a_repeated_call_is_compared_again_once_its_names_have_changed() {
    let run = |stale: bool| {
        tape(|caller| {
            caller.malloc(DEVICE, 64);
            caller.malloc(DEVICE + 4096, 64);
            (0..3).for_each(|_| caller.ok("hipMemset", &[DEVICE, 0, 4]));
            caller.ok("hipFree", &[if stale { DEVICE } else { DEVICE + 4096 }]);
            caller.ok("hipMemset", &[DEVICE, 0, 4]);
        })
    };
    assert_eq!(compare(&run(false), &run(true), &Options::default()).total, 2);
}
