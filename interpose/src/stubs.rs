//! Gives the runtime empty kernels in place of the program's, whose own code may be for another GPU.
//!
//! The tape still holds the program's code.

use std::fs::File;
use std::io::Write;
use std::os::fd::{FromRawFd, IntoRawFd};

use hiptape_api::model::{Effect, Field, Type};
use hiptape_codeobj::{Image, empty_fat_binary, stub};

use crate::code::{self, FatBinary};
use crate::frame::Frame;
use crate::memory::Memory;
use crate::notice;
use crate::plan::Plan;
use crate::thread::Errno;

/// A fat binary wrapper starts with this magic number and version 1.
const WRAPPER_HEAD: u64 = 0x4849_5046 | 1 << 32;
const PAGE: usize = 4096;

/// A copy of a call's frame, with stubs for its code; `None` if it takes no code that has any.
#[cold]
pub(crate) fn frame(plan: &Plan, bytes: &[u8]) -> Option<Vec<u64>> {
    let _errno = Errno::keep();
    let architecture = code::gpus().first()?;
    let frame = &mut Frame { address: bytes.as_ptr() as u64, memory: &mut Memory::default() };
    let stubs = |image: &[u8]| {
        let made = Image::parse(image).and_then(|it| stub(&it, &[architecture], architecture));
        made.inspect_err(|error| notice::say(format_args!("some code has no stubs: {error}"))).ok()
    };
    let params = plan.function.params.fields;
    if let Some(param) = params.iter().find(|param| matches!(param.ty, Type::FatBinary)) {
        let image = FatBinary::at(frame.field(param)?, frame.memory)?.image(frame.memory).ok();
        let image = image.and_then(|it| stubs(&it)).unwrap_or(empty_fat_binary(architecture));
        let wrapper = Box::leak(Box::new([WRAPPER_HEAD, keep(&image), 0]));
        return Some(replacing(bytes, param, wrapper.as_ptr() as u64));
    }
    plan.function.effects.iter().find(|effect| matches!(effect, Effect::Loads(_)))?;
    let image = stubs(&code::loaded_by(plan, frame)?)?;
    if let Some(param) = code::image_parameter(plan) {
        return Some(replacing(bytes, param, keep(&image)));
    }
    // SAFETY: the name ends in a NUL.
    let descriptor = unsafe { libc::memfd_create(c"stubs".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the new descriptor has no other owner.
    let mut file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
    file.write_all(&image).ok()?;
    // The runtime knows a file by its name, so the descriptor stays open and its number is not reused.
    let name = format!("/proc/self/fd/{}\0", file.into_raw_fd());
    Some(replacing(bytes, code::file_parameter(plan)?, name.leak().as_ptr() as u64))
}

fn replacing(frame: &[u8], param: &Field, pointer: u64) -> Vec<u64> {
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    let mut frame: Vec<_> = frame.chunks(8).map(word).collect();
    frame[param.offset / 8] = pointer;
    frame
}

/// The address of a copy that starts a page, and stays for as long as the runtime may load it.
fn keep(image: &[u8]) -> u64 {
    let room = vec![0; image.len() + PAGE].leak();
    let start = room.as_ptr().align_offset(PAGE);
    room[start..][..image.len()].copy_from_slice(image);
    room[start..].as_ptr() as u64
}
