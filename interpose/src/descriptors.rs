//! Names the file behind a shareable handle.
//!
//! A descriptor has another number in the process that imports it. Its inode is the same in both,
//! and so ties an import on one tape to an export on another.

use std::fs;
use std::os::unix::fs::MetadataExt;

use hiptape_api::model::{Field, Type};
use hiptape_protocol::descriptors::Descriptor;
use hiptape_trace::Note;

use crate::frame::Frame;
use crate::memory::Memory;
use crate::runtime::Runtime;
use crate::thread::Errno;

/// Makes a call, which says whether it succeeded, and notes the descriptor in its parameter `field`.
#[cold]
pub(crate) fn note_around(
    runtime: &Runtime,
    field: &Field,
    frame: &[u8],
    call: impl FnOnce() -> bool,
) {
    // The runtime may close a descriptor that it imports.
    let imported = matches!(field.ty, Type::Token).then(|| identify(field, frame));
    if call()
        && let Some(descriptor) = imported.unwrap_or_else(|| identify(field, frame))
        && let Some(session) = runtime.started_session()
    {
        let _errno = Errno::keep();
        let (name, value) = (Descriptor::FACT.to_owned(), descriptor.to_string());
        session.writer.note(&Note::Fact { name, value });
    }
}

fn identify(field: &Field, frame: &[u8]) -> Option<Descriptor> {
    let _errno = Errno::keep();
    let mut frame = Frame { address: frame.as_ptr() as u64, memory: &mut Memory::default() };
    let argument = frame.field(field)?;
    let number = match Descriptor::is_by_value(argument) {
        true => argument,
        false => frame.memory.integer(argument, size_of::<i32>())?,
    };
    let file = fs::metadata(format!("/proc/self/fd/{number}")).ok()?;
    Some(Descriptor { argument, file: format!("{}-{}", file.dev(), file.ino()) })
}
