//! Every later build must read the committed tapes. Never record them again.
//!
//! `format-1.tape` is a run of `replay/tests/cli/programs/tour.hip` with the argument `crash`, on
//! ROCm 6.4.3 and the simulated GPU.

use hiptape_trace::{AttachmentKind, Ending, Tape, Value, normal};

use crate::support::*;

#[test]
fn format_1_reads_as_it_did() {
    let tape = Tape::open(fixture("format-1.tape")).unwrap();
    let line = |call: hiptape_trace::Call| format!("{} {}\n", call.id.thread, normal::raw(&call));
    let text: String = tape.calls().map(line).collect();
    assert_eq!(text, std::fs::read_to_string(fixture("format-1.txt")).unwrap());

    assert_eq!(tape.header().hip_major, 6);
    assert_eq!(tape.architectures().collect::<Vec<_>>(), ["gfx1030"]);
    assert_eq!(tape.ending(), Some(Ending::Signalled(libc::SIGSEGV)));
    assert_eq!(tape.doubts(), [""; 0]);
}

#[test]
fn format_1_holds_its_code_and_data() {
    let tape = Tape::open(fixture("format-1.tape")).unwrap();
    let Some(Value::Image(image)) = tape.calls().next().unwrap().args.0.pop().map(|it| it.value)
    else {
        panic!("the first call registers no image");
    };
    assert!(tape.bytes(&image).unwrap().starts_with(b"__CLANG_OFFLOAD_BUNDLE__"));

    let mut attachments = tape.calls().flat_map(|call| call.attachments);
    let late = attachments.find(|it| it.kind == AttachmentKind::ReadBack && it.origin.is_some());
    let doubled: Vec<_> = (0..256_i32).flat_map(|number| (2 * number).to_le_bytes()).collect();
    assert_eq!(tape.bytes(&late.unwrap().payload).unwrap(), doubled);
}
