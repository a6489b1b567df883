//! Cuts a tape's device code down to what the recorder would have kept.

use std::path::Path;

use anyhow::Result;
use hiptape_codeobj::{CodeFor, Selection, entry_ids};
use hiptape_trace::{LeftOut, Payload, Replacement, Tape};

/// Writes a tape with the same calls and data, without the fat binaries that no call uses, and with
/// the other code only for the recorded GPU and those that `code_for` adds.
///
/// It replaces any file at `output`, the tape itself too, and only once it is complete.
pub fn trim(tape: &Tape, output: impl AsRef<Path>, code_for: CodeFor) -> Result<()> {
    anyhow::ensure!(code_for != CodeFor::None, "a trimmed tape keeps the code that a replay needs");
    let selection = Selection::new(tape.architectures(), code_for);
    Ok(tape.write_with_images(output, |image| match left_out(tape, image) {
        Some(left_out) => Ok(Some(Replacement::LeftOut(left_out))),
        None => Ok(selection.trim(&tape.bytes(image)?).map(Replacement::Bytes)),
    })?)
}

/// What matters of an image if no call uses it, whether or not the tape holds it.
pub(super) fn left_out(tape: &Tape, image: &Payload) -> Option<LeftOut> {
    let lacks_code = || {
        let start = tape.first_bytes(image).ok()?;
        let read = |at: usize, into: &mut [u8]| {
            let part = start.get(at..).and_then(|rest| rest.get(..into.len()));
            part.map(|part| into.copy_from_slice(part)).is_some()
        };
        let ids = entry_ids(read, start.len()).ok()?;
        Some(Selection::new(tape.architectures(), CodeFor::Recorded).lacks_code(&ids))
    };
    let unused = || LeftOut::new(lacks_code().unwrap_or(false));
    image.left_out().or_else(|| tape.is_unused(image).then(unused))
}
