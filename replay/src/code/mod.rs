//! Device code from a tape, made fit for the GPU and the runtime of a replay.

mod stub;

use hiptape_api::model::Function;
use hiptape_codeobj::{CodeObject, Image};
use hiptape_runtimes::{Device, Runtime, Version};
use hiptape_trace::{AttachmentKind, Call, DataMode, Payload, Tape};

use crate::Kernels;

/// The first ROCm that loads code object version 6.
const FIRST_WITH_VERSION_6: Version = Version::new(6, 2, 0);

const NOT_CODE: &str =
    "This stands in for a file that held neither a code object nor an offload bundle.\n";

/// The bytes of a payload, or why the tape does not give them.
pub(crate) fn bytes(tape: &Tape, payload: &Payload) -> Result<Vec<u8>, String> {
    if !payload.is_stored() && tape.header().data == DataMode::Hashes {
        return Err("it needs bytes that `--data hashes` left off the tape".to_owned());
    }
    tape.bytes(payload).map_err(|error| error.to_string())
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
    /// A recorded image without compression, or its stubs. One that the runtime refused stays as it was.
    pub(crate) fn image(&self, call: &Call, image: &Payload) -> Result<Vec<u8>, String> {
        let recorded = bytes(self.tape, image)?;
        let (true, Ok(image)) = (call.succeeded(), Image::parse(&recorded)) else {
            return Ok(recorded);
        };
        if self.kernels == Kernels::Recorded {
            return Ok(image.unpacked().to_vec());
        }
        let ran = |code: &CodeObject<'_>| self.tape.architectures().any(|gpu| code.runs_on(gpu));
        let original = image.code_objects().min_by_key(|code| !ran(code));
        let original = original.ok_or("its image holds no AMDGPU code to make stubs from")?;
        stub::image(&original, image.format(), self.architecture)
    }

    /// A file that fares as the recorded one did.
    pub(crate) fn file(&self, call: &Call, function: &Function) -> Result<File, String> {
        if let Some(code) = call.attachments.iter().find(|it| it.kind == AttachmentKind::Code) {
            return self.image(call, &code.payload).map(File::Holding);
        }
        let is_read = function.base != "hipGraphDebugDotPrint";
        match (is_read, call.succeeded()) {
            (true, true) => Err("its file is not on the tape".to_owned()),
            // The recorder keeps only files that hold code.
            (true, false) if !call.gave("hipErrorFileNotFound") => {
                Ok(File::Holding(NOT_CODE.into()))
            }
            (_, false) => Ok(File::Missing),
            (false, true) => Ok(File::Writable),
        }
    }
}
