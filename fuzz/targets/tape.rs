//! Reads, prints, compares and copies a tape.
#![no_main]

use hiptape_trace::diff::{Options, compare};
use hiptape_trace::{Summary, Tape, normal, write_json_line};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let (path, part) = (folder.path().join("whole"), folder.path().join("part"));
    std::fs::write(&path, hiptape_fuzz::wrap(input)).unwrap();
    let Ok(tape) = Tape::open(&path) else { return };

    let raw: String = tape.calls().map(|call| normal::raw(&call).to_string()).collect();
    let text = [raw, normal::snapshot(&tape, |_| true), Summary::of(&tape).to_string()].concat();
    assert!(text.chars().all(|character| character == '\n' || !character.is_control()));
    normal::calls(&tape).for_each(|call| write_json_line(std::io::sink(), &call).unwrap());

    assert_eq!(compare(&tape, &tape, &Options::default()).total, 0);
    if tape.write_subset(&part, |call| call.index % 3 != 1).is_ok() {
        compare(&tape, &Tape::open(&part).unwrap(), &Options::default()).to_string();
    }
});
