//! Tapes built byte by byte from `docs/tape-format.md`, with right checksums around bad contents.

use hiptape_trace::Tape;

use crate::support::*;

const NOTE: u8 = 2;
const DEFINITIONS: u8 = 3;
const CHUNK: u8 = 5;

// Types, as bincode writes them.
const VOID: &[u8] = &[0];
const ARRAY: u8 = 12;

// Events of function 0, with no time between them.
const RETURN: &[u8] = &[2, 0, 0];

fn frame(kind: u8, is_packed: bool, thread: u32, body: &[u8]) -> Vec<u8> {
    let size = (body.len() as u32).to_le_bytes();
    let (key, checksum) = (u128::from(thread).to_le_bytes(), crc32fast::hash(body).to_le_bytes());
    let head = [&[0xf7, 0x9e, kind, is_packed.into()][..], &size, &key, &checksum].concat();
    [&head[..], &crc32fast::hash(&head).to_le_bytes(), body].concat()
}

fn packed(kind: u8, thread: u32, body: &[u8]) -> Vec<u8> {
    frame(kind, true, thread, &zstd::bulk::compress(body, 1).unwrap())
}

/// A tape with a salt of 0, an empty header and these frames.
fn file(frames: &[Vec<u8>]) -> Vec<u8> {
    let fixed = [&b"\x89HIPTAPE"[..], &[1, 0, 0, 0], &[0; 8]].concat();
    let sealed_zero = [0, 0, 0, 0, 0, 0, 0xff, 0xff];
    let checksum = crc32fast::hash(&fixed).to_le_bytes();
    [&fixed[..], &checksum, &sealed_zero, &sealed_zero, &frame(1, false, 0, &[0]), &frames.concat()]
        .concat()
}

fn text(text: &str) -> Vec<u8> {
    bincode::encode_to_vec(text, bincode::config::standard()).unwrap()
}

/// Function 0, whose one parameter is of `depth` arrays around nothing.
fn function(name: &str, depth: u8) -> Vec<u8> {
    let arrays = (1..=depth).flat_map(|number| [number, ARRAY, number - 1]);
    let types: Vec<_> =
        [depth + 1, 0].into_iter().chain(VOID.iter().copied()).chain(arrays).collect();
    let field = |name, ty| [text(name), vec![ty], text("exact"), vec![0]].concat();
    let record =
        [types, vec![0], text(name), vec![1], field("a", depth), field("result", 0), vec![0]];
    frame(DEFINITIONS, false, 0, &record.concat())
}

fn enter(body: &[u8]) -> Vec<u8> {
    [&[0, 0, body.len() as u8], body].concat()
}

/// The calls of a tape, and its damage.
fn read(frames: &[Vec<u8>]) -> (Vec<String>, String) {
    let tape: Tape = open_bytes(&file(frames)).unwrap();
    (lines(&tape), tape.damage().join("\n"))
}

#[test]
fn additions_to_the_format_are_skipped() {
    let extension = [7 | 5 << 3, 0, 2, 0xaa, 0xbb];
    let events = [&extension[..], &enter(&[]), &extension, RETURN].concat();
    let note = [text("colour"), text("red"), vec![1, 2, 3]].concat();
    let frames = [
        frame(200, false, 0, b"new"),
        frame(NOTE, false, 0, &note),
        function("hipFromTheFuture", 0),
        frame(CHUNK, false, 0, &events),
    ];
    assert_eq!(read(&frames), (vec!["hipFromTheFuture(a: void) -> void".into()], String::new()));
}

#[test]
fn types_nest_up_to_the_limit() {
    assert_eq!(read(&[function("f", 31)]).1, "");
    assert!(read(&[function("f", 32)]).1.contains("nested past the limit of 32"));
}

#[test]
fn a_name_cannot_hold_code_or_control_characters() {
    for name in ["f\x1b[2J", "f(); system(\"x\")", "", &"f".repeat(257)] {
        let (calls, damage) = read(&[function(name, 0), frame(CHUNK, false, 0, &enter(&[]))]);
        assert!(calls.is_empty() && damage.contains("not an identifier"), "{name}: {damage}");
    }
}

#[test]
fn huge_counts_and_sizes_are_refused() {
    let endless_array = enter(&[0xff, 0xff, 0xff, 0xff, 0xff, 0x7f]);
    let endless_text = [&[253][..], &(1_u64 << 40).to_le_bytes()].concat();
    let cases = [
        (frame(CHUNK, false, 0, &endless_array), "limit of 1,048,576 values"),
        (frame(NOTE, false, 0, &endless_text), "limit of 4 MiB"),
        (packed(CHUNK, 0, &vec![0; (16 << 20) + 1]), "limit of 16 MiB"),
        (frame(CHUNK, false, 0, &enter(&[0]).repeat(65)), "limit of 64"),
    ];
    for (frame, cause) in cases {
        let (_, damage) = read(&[function("f", 1), frame]);
        assert!(damage.contains(cause), "{cause}: {damage}");
    }
}

#[test]
fn a_small_file_cannot_claim_much_memory() {
    let padding = [&[7, 0, 0x80, 0x80, 0x80, 0x07][..], &vec![0; 14 << 20]].concat();
    let late_entry = [&[0, 100, 0][..], RETURN, &padding].concat();
    let body = zstd::bulk::compress(&late_entry, 1).unwrap();
    let threads = (0..100).map(|thread| frame(CHUNK, true, thread, &body));
    let frames: Vec<_> = [function("f", 0)].into_iter().chain(threads).collect();
    assert!(read(&frames).1.contains("limit of 512 MiB"));

    let note = packed(NOTE, 0, &[text("a"), text(&"b".repeat(3 << 20))].concat());
    let refusal = open_bytes(&file(&vec![note; 12])).err().unwrap();
    assert!(refusal.to_string().contains("limit of 32 MiB"));
}
