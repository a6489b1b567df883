//! What is written is what is read.

use std::os::unix::fs::PermissionsExt;

use hiptape_api::model::{self, Abi};
use hiptape_trace::write::Writer;
use hiptape_trace::{
    AttachmentKind, Cause, DataMode, Ending, Header, HostCallback, Library, Note, Region, Tape,
    Value, finish, normal,
};

use crate::support::*;

#[test]
fn header_and_notes_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.tape");
    let library = Library { path: "/lib".into(), build_id: "ab".into(), version: "6.4".into() };
    let command = vec!["app".into(), "two words".into()];
    let header =
        Header { hip_major: 6, data: DataMode::Hashes, pid: 5, parent_pid: 4, command, library };
    let writer = Writer::create(&path, &header).unwrap();
    let unrecorded = Note::Unrecorded("hipNew".into());
    writer.note(&unrecorded);
    writer.note(&unrecorded);
    drop(writer);
    let late = [Note::Gap("an ioctl".into()), Note::Ended(Ending::Signalled(11))];
    finish(&path, &late).unwrap();

    let tape = Tape::open(&path).unwrap();
    assert_eq!(tape.header(), &header);
    assert_eq!(tape.notes(), [&[unrecorded][..], &late].concat());
    assert_eq!(tape.doubts(), ["unsupported: an ioctl"]);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let again = Writer::create(&path, &header).err().unwrap();
    assert_eq!(again.kind(), std::io::ErrorKind::AlreadyExists);
}

#[test]
fn every_function_takes_null_valid_and_garbage_arguments() {
    for (abi, major) in Abi::ALL.into_iter().zip(5..) {
        let recording = Recording::with(major, DataMode::Full);
        let mut caller = recording.thread();
        // Each word is a pointer to more of the same, a small count, or neither.
        let words = [0, HOST + HOST_SIZE - 2048, 3, u64::MAX];
        for word in words {
            caller.put_words(HOST + HOST_SIZE - 2048, &[word; 256]);
            for function in model::functions(abi) {
                let frame = word.to_le_bytes().into_iter().cycle().take(function.params.size);
                caller.enter_frame(function, frame.collect());
                caller.leave(0);
            }
        }
        let tape = recording.open();
        let names: Vec<_> = normal::calls(&tape).map(|call| call.function.to_string()).collect();
        let expected = words.iter().flat_map(|_| model::functions(abi)).map(|it| it.name);
        assert_eq!(tape.damage(), [""; 0]);
        assert!(names.iter().eq(expected));
    }
}

#[test]
fn a_count_that_lies_stops_at_unreadable_memory() {
    let last_two = HOST + HOST_SIZE - 16;
    let tape = tape(|caller| caller.ok("hipGraphAddEmptyNode", &[0, HANDLE, last_two, 400]));
    let call = tape.calls().next().unwrap();
    let Some(Value::List(items)) = call.args.get("pDependencies") else { panic!("{call:?}") };
    assert_eq!(items[2..], [Value::Unreadable(HOST + HOST_SIZE)]);
}

#[test]
fn arrays_and_texts_past_their_limits_are_omitted() {
    let tape = tape(|caller| {
        caller.ok("hipGraphAddEmptyNode", &[0, HANDLE, HOST, u64::MAX]);
        caller.memory.put(HOST, &vec![b'a'; (1 << 20) + 1]);
        caller.ok("hipModuleGetFunction", &[0, HANDLE, HOST]);
        caller.ok("hipModuleGetFunction", &[0, HANDLE, HOST + 1]);
    });
    let calls: Vec<_> = tape.calls().collect();
    let Some(Value::List(items)) = calls[0].args.get("pDependencies") else { panic!() };
    assert_eq!((items.len(), items.last()), ((1 << 19) + 1, Some(&Value::Omitted)));
    assert_eq!(calls[1].args.get("kname"), Some(&Value::Omitted));
    assert_eq!(calls[2].args.get("kname"), Some(&Value::Text(vec![b'a'; 1 << 20])));
    assert_eq!(calls.iter().map(|call| call.id.ordinal).collect::<Vec<_>>(), [0, 1, 2]);
}

#[test]
fn equal_payloads_are_stored_once() {
    let recording = Recording::new();
    let (mut caller, bytes) = (recording.thread(), noise(600_000, 1));
    caller.upload(DEVICE, &bytes);
    let after_one = recording.size();
    caller.upload(DEVICE + 64, &bytes);
    assert_eq!(recording.size(), after_one);
    let tape = recording.open();
    let stored: Vec<_> =
        tape.calls().map(|it| tape.bytes(&it.attachments[0].payload).unwrap()).collect();
    assert!(stored == [bytes.clone(), bytes]);
}

#[test]
fn a_pitched_region_is_stored_without_its_gaps() {
    let tape = tape(|caller| {
        caller.memory.put(HOST, b"ab..cd....ef..gh");
        let region =
            Region { address: HOST, width: 2, rows: 2, pitch: 4, slices: 2, slice_pitch: 10 };
        caller.enter("hipDeviceSynchronize", &[]);
        let mut attach =
            |it| caller.writer.attach(AttachmentKind::ReadBack, it, None, &mut caller.memory);
        assert!(attach(region));
        assert!(!attach(Region::linear(HOST, HOST_SIZE + 1)));
        assert!(!attach(Region { rows: u64::MAX, ..region }));
        caller.leave(0);
    });
    let attachments = tape.calls().next().unwrap().attachments;
    assert_eq!(attachments.len(), 1);
    assert_eq!(tape.bytes(&attachments[0].payload).unwrap(), b"abcdefgh");
}

#[test]
fn a_tape_of_hashes_holds_no_bytes() {
    let secret = b"a prompt that must stay private";
    let [full, hashes] = [DataMode::Full, DataMode::Hashes].map(|mode| {
        let recording = Recording::with(7, mode);
        let mut caller = recording.thread();
        caller.upload(DEVICE, secret);
        caller.upload(DEVICE, &secret.repeat(20_000));
        caller.launch(&[&DEVICE.to_le_bytes(), secret]);
        let file = std::fs::read(&recording.path).unwrap();
        assert_eq!(file.windows(secret.len()).any(|it| it == secret), mode == DataMode::Full);
        recording.open()
    });
    let payload = hashes.calls().next().unwrap().attachments.remove(0).payload;
    assert!(matches!(hashes.bytes(&payload).unwrap_err().cause(), Cause::HashOnly));
    assert_eq!(hiptape_trace::diff::compare(&full, &hashes, &Default::default()).total, 0);
}

#[test]
fn threads_merge_in_the_order_of_entry_and_creation() {
    let recording = Recording::new();
    let (mut first, mut second) = (recording.thread(), recording.thread());
    first.malloc(DEVICE, 16);
    second.enter("hipDeviceSynchronize", &[]);
    first.ok("hipSetDevice", &[0]);
    second.leave(0);
    // The second allocation gets the address that the other thread frees meanwhile.
    second.enter("hipMalloc", &[OUT, 32]);
    first.ok("hipFree", &[DEVICE]);
    second.put_words(OUT, &[DEVICE]);
    second.leave(0);
    let expected = [
        "hipMalloc(size: 16) -> hipSuccess, ptr: device#1",
        "hipDeviceSynchronize() -> hipSuccess",
        "hipSetDevice(deviceId: 0) -> hipSuccess",
        "hipFree(ptr: device#1) -> hipSuccess",
        "hipMalloc(size: 32) -> hipSuccess, ptr: device#2",
    ];
    assert_eq!(lines(&recording.open()), expected);
}

#[test]
fn times_are_nanoseconds() {
    let start = std::time::Instant::now();
    let tape = tape(|caller| {
        caller.enter("hipDeviceSynchronize", &[]);
        std::thread::sleep(std::time::Duration::from_millis(20));
        caller.leave(0);
    });
    let (call, most) = (tape.calls().next().unwrap(), start.elapsed().as_nanos() as u64);
    assert!((10_000_000..most).contains(&(call.returned.unwrap() - call.entered)));
}

#[test]
fn nested_calls_follow_the_call_around_them() {
    let callback = HostCallback { function: 7, data: 8 };
    let tape = tape(|caller| {
        caller.enter("hipDeviceSynchronize", &[]);
        for device in 0..2 {
            caller.writer.begin_callback(callback);
            caller.ok("hipSetDevice", &[device]);
            caller.writer.end_callback();
        }
        caller.leave(0);
        caller.enter("hipDeviceReset", &[]);
        caller.writer.unwound();
        caller.ok("hipSetDevice", &[0]);
    });
    let shape = |it: hiptape_trace::Call| (it.depth, it.callback, it.callback_run, it.succeeded());
    let inner = |run| (1, Some(callback), run, true);
    let expected =
        [(0, None, 0, true), inner(1), inner(2), (0, None, 0, false), (0, None, 0, true)];
    assert_eq!(tape.calls().map(shape).collect::<Vec<_>>(), expected);
}

#[test]
fn calls_nested_past_the_limit_are_reported() {
    let tape = tape(|caller| {
        (0..70).for_each(|_| caller.enter("hipDeviceSynchronize", &[]));
        (0..70).for_each(|_| caller.leave(0));
    });
    assert_eq!(tape.calls().filter(|call| call.succeeded()).count(), 64);
    assert_eq!(tape.doubts(), ["the recorder failed: calls nested more than 64 deep are missing"]);
}

#[test]
fn a_repeated_launch_follows_its_handle_to_another_kernel() {
    let recording = Recording::new();
    let mut caller = recording.thread();
    for _ in 0..5 {
        caller.launch(&[&DEVICE.to_le_bytes()]);
    }
    // All that the earlier launches read is as it was.
    caller.launch(&[&DEVICE.to_le_bytes(), b"more"]);
    let calls: Vec<_> = recording.open().calls().map(|call| format!("{:?}", call.args)).collect();
    assert_eq!(calls[0], calls[4]);
    assert_ne!(calls[4], calls[5]);
}

#[test]
fn finished_tapes_are_small() {
    let size_of = |calls: u64| {
        let recording = Recording::new();
        let mut caller = recording.thread();
        for round in 0..calls {
            caller.launch(&[&DEVICE.to_le_bytes(), &(round as u32).to_le_bytes()]);
        }
        drop((caller, recording.writer));
        finish(&recording.path, &[]).unwrap();
        let tape = Tape::open(&recording.path).unwrap();
        assert_eq!(tape.calls().count() as u64, calls);
        tape.size()
    };
    assert!(size_of(1) < 2500);
    assert!(size_of(20_000) < 20_000 * 10);
}

#[test]
fn threads_that_have_ended_pass_on_their_windows() {
    let recording = Recording::new();
    (0..50).for_each(|device| recording.thread().ok("hipSetDevice", &[device]));
    assert!(recording.size() < 100_000);
    let threads: Vec<_> = recording.open().calls().map(|call| call.id.thread).collect();
    assert_eq!(threads, (0..50).collect::<Vec<_>>());
}

#[test]
fn a_subset_keeps_its_calls_and_only_their_payloads() {
    let recording = Recording::new();
    let mut caller = recording.thread();
    caller.upload(DEVICE, &noise(900_000, 1));
    caller.upload(DEVICE, &noise(300_000, 2));
    (0..30_000).for_each(|device| caller.ok("hipSetDevice", &[device % 3]));
    recording.thread().ok("hipDeviceReset", &[]);
    let (tape, path) = (recording.open(), recording.path.with_extension("part"));
    let keep = |call: &hiptape_trace::Call| call.index % 2 == 1 || call.id.thread == 1;
    tape.write_subset(&path, keep).unwrap();

    let part = Tape::open(&path).unwrap();
    let unnumbered = |mut call: hiptape_trace::Call| {
        call.index = 0;
        call
    };
    assert!(part.calls().map(unnumbered).eq(tape.calls().filter(keep).map(unnumbered)));
    let payload = part.calls().next().unwrap().attachments.remove(0).payload;
    assert!(part.bytes(&payload).unwrap() == noise(300_000, 2));
    assert!(part.size() < 500_000 && part.doubts().is_empty());
}
