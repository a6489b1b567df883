//! The normal form and its text.

use hiptape_trace::{DataMode, Summary, Tape, normal, write_json_line};

use crate::support::*;

#[test]
fn addresses_are_named_by_their_allocations() {
    let tape = tape(|caller| {
        caller.malloc(DEVICE, 256);
        caller.ok("hipMemcpyDtoD", &[DEVICE + 64, DEVICE + 256, 0]);
        caller.ok("hipMemcpyDtoD", &[HOST, 8, 0]);
        caller.ok("hipFree", &[DEVICE]);
        caller.call("hipFree", &[DEVICE], INVALID_VALUE, &[]);
        caller.malloc(DEVICE, 16);
    });
    let expected = [
        "hipMalloc(size: 256) -> hipSuccess, ptr: device#1",
        "hipMemcpyDtoD(dst: device#1+64, src: device#1+256, sizeBytes: 0) -> hipSuccess",
        "hipMemcpyDtoD(dst: host, src: 0x8, sizeBytes: 0) -> hipSuccess",
        "hipFree(ptr: device#1) -> hipSuccess",
        "hipFree(ptr: device#1 (stale)) -> hipErrorInvalidValue",
        "hipMalloc(size: 16) -> hipSuccess, ptr: device#2",
    ];
    assert_eq!(lines(&tape), expected);
}

#[test]
fn names_do_not_depend_on_whether_values_are_reused() {
    let run = |second_graph: u64, second_node: u64| {
        lines(&tape(|caller| {
            for (graph, node) in [(HANDLE, HANDLE + 8), (second_graph, second_node)] {
                caller.call("hipGraphCreate", &[OUT, 0], 0, &[graph]);
                caller.put_words(OUT + 8, &[1]);
                caller.call("hipGraphGetNodes", &[graph, OUT, OUT + 8], 0, &[node]);
                caller.ok("hipGraphDestroy", &[graph]);
            }
        }))
    };
    assert_eq!(run(HANDLE, HANDLE + 8), run(HANDLE + 16, HANDLE + 24));
    assert!(run(HANDLE, HANDLE + 8)[4].contains("nodes: [node#2]"));
}

#[test]
fn pointers_are_named_inside_arguments_and_uploads() {
    let run = |base: u64| {
        lines(&tape(|caller| {
            caller.malloc(base, 256);
            let unaligned = [&[1][..], &(base + 8).to_le_bytes()].concat();
            let words = [(base + 16).to_le_bytes(), 5_u64.to_le_bytes()];
            caller.launch(&[
                &base.to_le_bytes(),
                &7_u32.to_le_bytes(),
                &unaligned,
                words.as_flattened(),
            ]);
            caller.upload(base, &[base.to_le_bytes(); 40].concat());
        }))
    };
    let text = run(DEVICE);
    assert_eq!(text, run(DEVICE + 0x1234_5000));
    assert!(text[1].contains("args: [device#1, 7, <9 bytes "), "{}", text[1]);
    assert!(text[1].contains("at 1: device#1+8>, [device#1+16, 5, 0]]"), "{}", text[1]);
}

#[test]
fn what_the_device_chose_is_reduced() {
    let run = |pitch: u64, memory: u64| {
        tape(|caller| {
            caller.call("hipMallocPitch", &[OUT, OUT + 8, 10, 4], 0, &[DEVICE, pitch]);
            caller.ok("hipMemcpy2D", &[HOST, 256, DEVICE + 2 * pitch + 1, pitch, 4, 2, 2]);
            caller.call("hipDeviceTotalMem", &[OUT, 0], 0, &[memory]);
            caller.launch(&[&DEVICE.to_le_bytes(), &pitch.to_le_bytes(), &memory.to_le_bytes()]);
        })
    };
    let snapshot = |tape| normal::snapshot(&tape, |_| true);
    assert_eq!(snapshot(run(256, 1 << 30)), snapshot(run(512, 1 << 34)));
    let text = lines(&run(256, 4096));
    assert!(text[3].contains("[device#1, <pitch>, 4096]"), "only snapshots follow facts: {text:?}");
    assert!(
        text[1].contains("dpitch: 256, src: device#1+2*<pitch>+1, spitch: <pitch>"),
        "{text:?}"
    );
}

#[test]
fn enumerators_read_the_same_in_every_abi() {
    // Device memory is 1 in HIP 5, and 2 since.
    let [old, new] = [(5, 1), (7, 2)].map(|(major, device_memory)| {
        let recording = Recording::with(major, DataMode::Full);
        recording.thread().call("hipPointerGetAttributes", &[OUT, HOST], 0, &[device_memory]);
        lines(&recording.open())
    });
    assert_eq!(old, new);
    assert!(new[0].ends_with("attributes: {type: hipMemoryTypeDevice}"), "{new:?}");
}

#[test]
fn flags_are_named_and_unknown_bits_are_kept() {
    let tape = tape(|caller| caller.call("hipEventCreateWithFlags", &[0, 0x103], 77_777, &[]));
    let flags = "hipEventBlockingSync|hipEventDisableTiming|0x100";
    assert_eq!(
        lines(&tape),
        [format!("hipEventCreateWithFlags(event: null, flags: {flags}) -> 77777")]
    );
}

#[test]
fn a_failed_call_shows_only_what_it_stored() {
    let tape = tape(|caller| {
        caller.put_words(OUT, &[99]);
        caller.call("hipGetDevice", &[OUT], INVALID_VALUE, &[]);
        caller.call("hipGetDevice", &[OUT], INVALID_VALUE, &[5]);
    });
    let failure = "hipGetDevice() -> hipErrorInvalidValue";
    assert_eq!(lines(&tape), [failure.into(), format!("{failure}, deviceId: 5")]);
}

#[test]
fn a_failed_call_returns_a_handle_only_as_the_culprit() {
    let text = lines(&tape(|caller| {
        caller.call("hipStreamEndCapture", &[0, OUT], INVALID_VALUE, &[HANDLE]);
        caller.call("hipGraphExecUpdate", &[0, 0, OUT, OUT + 8], INVALID_VALUE, &[HANDLE + 8, 2]);
    }));
    assert_eq!(text[0], "hipStreamEndCapture(stream: null) -> hipErrorInvalidValue");
    assert!(text[1].contains("hErrorNode_out: node#1"), "{text:?}");
}

#[test]
fn polling_loops_collapse() {
    let run = |rounds: usize| {
        lines(&tape(|caller| {
            caller.stream(HANDLE);
            for _ in 0..rounds {
                caller.call("hipStreamQuery", &[HANDLE], NOT_READY, &[]);
                caller.call("hipGetLastError", &[], NOT_READY, &[]);
            }
            caller.ok("hipStreamQuery", &[HANDLE]);
            (0..=rounds).for_each(|_| caller.call("hipStreamQuery", &[0], NOT_READY, &[]));
            caller.ok("hipDeviceSynchronize", &[]);
        }))
    };
    let expected = [
        "hipStreamQuery(stream: stream#1) -> hipSuccess",
        "hipStreamQuery(stream: null) -> hipErrorNotReady",
        "hipDeviceSynchronize() -> hipSuccess",
    ];
    assert_eq!(run(0)[1..], expected);
    assert_eq!(run(50)[1..], expected);
}

#[test]
fn long_lists_are_abridged_but_still_tell_apart() {
    let run = |last: u64| {
        lines(&tape(|caller| {
            let handles: Vec<_> = [9; 100].into_iter().chain(100..400).chain([last]).collect();
            caller.put_words(HOST, &handles);
            caller.ok("hipGraphAddEmptyNode", &[0, 0, HOST, 401]);
        }))
        .remove(0)
    };
    assert!(run(1).contains("[0x9 x100, 0x64, ") && run(1).len() < 300, "{}", run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn a_snapshot_does_not_depend_on_interleaving() {
    let run = |worker_first: bool| {
        let recording = Recording::new();
        let mut threads = [recording.thread(), recording.thread()];
        threads[0].ok("hipInit", &[0]);
        for thread in if worker_first { [1, 0] } else { [0, 1] } {
            threads[thread].malloc(DEVICE + 4096 * thread as u64, 16 + thread as u64);
        }
        normal::snapshot(&recording.open(), |call| call.name() != "hipInit")
    };
    let expected = "hipMalloc(size: 16) -> hipSuccess, ptr: device#1\n# thread 1\n\
                    hipMalloc(size: 17) -> hipSuccess, ptr: device#2\n";
    assert_eq!([run(true), run(false)], [expected; 2]);
}

#[test]
fn text_from_a_tape_stays_text() {
    let name = "a\"\\\n\x1b[2J\u{9b}\u{202e}é";
    let tape = tape(|caller| {
        caller.memory.put(HOST, &[name.as_bytes(), b"\xff"].concat());
        caller.ok("hipModuleGetFunction", &[0, 0, HOST]);
    });
    let call = normal::calls(&tape).next().unwrap();
    assert!(call.to_string().contains(r#"kname: "a\"\\\n\u{1b}[2J\u{9b}\u{202e}é\xff""#), "{call}");

    let mut line = Vec::new();
    write_json_line(&mut line, &call).unwrap();
    let line = String::from_utf8(line).unwrap();
    assert!(!line.trim_end().contains(['\n', '\x1b', '\u{9b}', '\u{202e}']));
    let json: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!(json["args"]["kname"], format!("{name}\u{fffd}"));
}

#[test]
fn a_range_has_the_names_of_the_calls_that_it_skips() {
    let tape = Tape::open(fixture("format-1.tape")).unwrap();
    let all: Vec<_> = normal::calls(&tape).collect();
    for first in 0..=all.last().unwrap().index {
        let rest = all.iter().filter(|call| call.index >= first).cloned();
        assert!(normal::calls(&tape).starting_at(first).eq(rest), "from {first}");
        assert!(tape.scan().starting_at(first).calls().eq(tape.calls().skip(first as usize)));
    }
}

#[test]
fn a_poll_that_is_not_ready_is_no_failure() {
    let tape = tape(|caller| {
        (0..3).for_each(|_| caller.call("hipStreamQuery", &[0], NOT_READY, &[]));
        caller.call("hipSetDevice", &[9], INVALID_VALUE, &[]);
    });
    let summary = serde_json::to_value(Summary::of(&tape)).unwrap();
    assert_eq!([&summary["failed"], &summary["not_ready"]], [1, 3]);
}

#[test]
fn the_facts_that_the_text_hides_can_be_listed() {
    let tape = tape(|caller| {
        caller.call("hipDeviceGetAttribute", &[OUT, 10, 0], 0, &[1]);
        caller.call("hipGetDevicePropertiesR0600", &[OUT, 0], 0, &[0x41]);
    });
    assert!(lines(&tape)[0].ends_with("pi: <fact>"));
    let facts = tape.calls().flat_map(|call| normal::facts(&call)).take(2);
    let facts: Vec<_> =
        facts.map(|it| format!("{} {} {}", it.path, it.value, it.is_member)).collect();
    assert_eq!(facts, ["pi 1 false", r#"prop.name "A" true"#]);
}
