//! Device code from a tape, made fit for the GPU and the runtime of a replay.

mod trim;

use hiptape_api::model::{Function, Property};
use hiptape_codeobj::{Image, empty_fat_binary, stub};
use hiptape_runtimes::{Device, Runtime, Version};
use hiptape_trace::{AttachmentKind, Call, DataMode, Payload, Tape};

pub use self::trim::trim;
use crate::Kernels;

/// The first ROCm that loads code object version 6.
const FIRST_WITH_VERSION_6: Version = Version::new(6, 2, 0);

/// A GPU that no catalogue runtime supports, for an image that must lack code for the replay's.
const OTHER_GPU: &str = "gfx600";

const NOT_CODE: &str =
    "This stands in for a file that held neither a code object nor an offload bundle.\n";

/// The bytes of a payload, or why the tape does not give them.
pub(crate) fn bytes(tape: &Tape, payload: &Payload) -> Result<Vec<u8>, String> {
    match (payload.is_stored(), tape.header().data) {
        (true, _) => tape.bytes(payload).map_err(|error| error.to_string()),
        (false, DataMode::Hashes) => {
            Err("it needs bytes that `--data hashes` left off the tape".to_owned())
        }
        (false, DataMode::Full) => Err("the recorder did not store its code or data".to_owned()),
    }
}

/// Says why a runtime and a device cannot run an image, if they cannot. What a runtime makes of code
/// that is not meant for it says nothing about the program.
pub(crate) fn check(image: &[u8], runtime: &Runtime, architecture: &str) -> Result<(), String> {
    const ADVICE: &str = "`--kernels stub` replays the calls without the code";
    // What is no image at all is so everywhere, and the bridge names its own gaps.
    let (Ok(image), false) = (Image::parse(image), runtime.is_cuda()) else { return Ok(()) };
    if architecture == Device::UNKNOWN_ARCHITECTURE {
        return Ok(());
    }
    let Some(code) = image.code_object_for(architecture) else {
        let mut held: Vec<_> = image.code_objects().filter_map(|it| it.architecture()).collect();
        held.dedup();
        let held = if held.is_empty() { "no known GPU".to_owned() } else { held.join(", ") };
        return Err(format!("its code is for {held}, and the GPU is a {architecture}; {ADVICE}"));
    };
    if code.version() >= 6 && runtime.version().is_some_and(|it| it < FIRST_WITH_VERSION_6) {
        let version = code.version();
        return Err(format!("{runtime} cannot load code object version {version}; {ADVICE}"));
    }
    Ok(())
}

/// What stands in for a file that a call names. No path from a tape is ever used.
pub(crate) enum File {
    /// A file with this content.
    Holding(Vec<u8>),
    /// A path at which nothing can be read or written.
    Missing,
    /// A path that may be written.
    Writable,
}

/// Gives a call its device code.
#[derive(Clone, Copy)]
pub(crate) struct Loader<'a> {
    pub(crate) tape: &'a Tape,
    pub(crate) kernels: Kernels,
    /// The GPU that stubs are for.
    pub(crate) architecture: &'a str,
}

impl Loader<'_> {
    /// A recorded image without compression, or its stubs. One that the runtime refused stays as it
    /// was, and a fat binary that is never used has no kernels.
    pub(crate) fn image(&self, call: &Call, image: &Payload) -> Result<Vec<u8>, String> {
        if let Some(left_out) = trim::left_out(self.tape, image) {
            let lacks_code = left_out.lacks_code && self.kernels == Kernels::Recorded;
            return Ok(empty_fat_binary(if lacks_code { OTHER_GPU } else { self.architecture }));
        }
        let recorded = bytes(self.tape, attached_code(call).unwrap_or(image))?;
        let (true, Ok(image)) = (call.succeeded(), Image::parse(&recorded)) else {
            return Ok(recorded);
        };
        match self.kernels {
            Kernels::Recorded => Ok(image.unpacked().to_vec()),
            Kernels::Stub => {
                let ran_on: Vec<_> = self.tape.architectures().collect();
                stub(&image, &ran_on, self.architecture).map_err(|error| error.to_string())
            }
        }
    }

    /// A file that fares as the recorded one did.
    pub(crate) fn file(&self, call: &Call, function: &Function) -> Result<File, String> {
        if let Some(code) = attached_code(call) {
            return self.image(call, code).map(File::Holding);
        }
        let is_read = !function.has(Property::WritesFile);
        match (is_read, call.succeeded()) {
            (true, true) => Err("its file is not on the tape".to_owned()),
            // The recorder keeps no large file that it does not understand.
            (true, false) if !call.gave("hipErrorFileNotFound") => {
                Ok(File::Holding(NOT_CODE.into()))
            }
            (_, false) => Ok(File::Missing),
            (false, true) => Ok(File::Writable),
        }
    }
}

/// The code that goes with a call. After a part of an image, a load that failed has the whole.
fn attached_code(call: &Call) -> Option<&Payload> {
    call.attachments.iter().rfind(|it| it.kind == AttachmentKind::Code).map(|it| &it.payload)
}
