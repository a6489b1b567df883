//! Reads the program's device code, and cuts it down to what the tape keeps.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;

use hiptape_api::model::{Field, Nature, Type};
use hiptape_codeobj::{Error, Selection, kpack};
use hiptape_protocol::topology;

use crate::frame::Frame;
use crate::link::with_objects;
use crate::memory::Memory;
use crate::plan::Plan;
use crate::settings;

const PAGE: u64 = 4096;
/// The most bytes that are kept of a module's file in no known format.
const MAX_OTHER_FILE: u64 = 16 << 20;

/// The architectures of the GPUs that the program runs on.
pub(crate) fn gpus() -> &'static [String] {
    static GPUS: OnceLock<Vec<String>> = OnceLock::new();
    GPUS.get_or_init(|| match &settings::get().gpu {
        Some(gpu) => vec![gpu.clone()],
        None => topology::architectures(topology::NODES.as_ref()),
    })
}

pub(crate) fn selection() -> &'static Selection {
    static SELECTION: OnceLock<Selection> = OnceLock::new();
    SELECTION.get_or_init(|| Selection::new(gpus(), settings::get().code_for.clone()))
}

/// What a program hands to `__hipRegisterFatBinary`.
#[derive(Clone, Copy)]
pub(crate) struct FatBinary {
    wrapper: u64,
    /// The address of its image, or of its kpack reference.
    content: u64,
    /// Its number in its library, if its code is in kpack archives.
    kpack_index: Option<u64>,
}

impl FatBinary {
    pub(crate) fn at(wrapper: u64, memory: &mut Memory) -> Option<FatBinary> {
        let mut word = |number: u64| memory.integer(wrapper.checked_add(8 * number)?, 8);
        let is_kpack = word(0)?.to_le_bytes().starts_with(&kpack::WRAPPER_MAGIC);
        Some(FatBinary { wrapper, content: word(1)?, kpack_index: word(2).filter(|_| is_kpack) })
    }

    /// The size of its image, and whether that surely lacks code for the GPU. This reads only headers.
    pub(crate) fn survey(self, memory: &mut Memory) -> Option<(u64, bool)> {
        if self.kpack_index.is_some() {
            return Some((0, false));
        }
        let size = image_size(self.content, memory)?;
        let ids = hiptape_codeobj::entry_ids(reader(self.content, memory), size);
        Some((size as u64, ids.is_ok_and(|ids| selection().lacks_code(&ids))))
    }

    /// The part of its image that is kept.
    pub(crate) fn image(self, memory: &mut Memory) -> Result<Vec<u8>, Error> {
        let Some(index) = self.kpack_index else {
            return image_at(self.content, memory).map(trimmed).ok_or(Error::Truncated);
        };
        // Only parsing the reference tells its size, so all that can be read after it is taken.
        let mut reference = Vec::new();
        while reference.len() < kpack::MAX_REFERENCE_BYTES {
            let next = self.content.wrapping_add(reference.len() as u64);
            let Some(page) = memory.bytes(next, (PAGE - next % PAGE) as usize) else { break };
            reference.extend(page);
        }
        let path = with_objects(|objects| {
            Some(objects.containing(self.wrapper as usize)?.path.to_owned())
        });
        let path = path.filter(|path| !path.is_empty()).unwrap_or(c"/proc/self/exe".to_owned());
        let library = fs::canonicalize(OsStr::from_bytes(path.to_bytes())).unwrap_or_default();
        kpack::bundle(&reference, &library, index, selection())
    }
}

fn reader(address: u64, memory: &mut Memory) -> impl FnMut(usize, &mut [u8]) -> bool {
    move |offset, into| memory.read(address.wrapping_add(offset as u64), into)
}

pub(crate) fn image_size(address: u64, memory: &mut Memory) -> Option<usize> {
    hiptape_codeobj::image_size(reader(address, memory)).ok()
}

pub(crate) fn image_at(address: u64, memory: &mut Memory) -> Option<Vec<u8>> {
    let size = image_size(address, memory)?;
    memory.bytes(address, size)
}

pub(crate) fn trimmed(image: Vec<u8>) -> Vec<u8> {
    selection().trim(&image).unwrap_or(image)
}

/// What the tape keeps of the image at an address, if not all of it.
pub(crate) fn trimmed_at(address: u64, memory: &mut Memory) -> Option<Vec<u8>> {
    selection().trim(&image_at(address, memory)?)
}

/// The whole image that a call has failed to load, if the tape has only a part. The rest may be why.
pub(crate) fn refused(plan: &Plan, frame: &mut Frame) -> Option<Vec<u8>> {
    loaded_by(plan, frame).filter(|image| selection().trim(image).is_some())
}

/// The parameter that has the image of a module or a library.
pub(crate) fn image_parameter(plan: &Plan) -> Option<&'static Field> {
    plan.function.params.fields.iter().find(|param| matches!(param.ty, Type::Image))
}

/// The parameter that names a file.
pub(crate) fn file_parameter(plan: &Plan) -> Option<&'static Field> {
    plan.function.params.fields.iter().find(|param| param.nature == Nature::File)
}

/// The image in the memory or the file that a call loads, whole.
pub(crate) fn loaded_by(plan: &Plan, frame: &mut Frame) -> Option<Vec<u8>> {
    match image_parameter(plan) {
        Some(param) => image_at(frame.field(param)?, frame.memory),
        None => file_of(plan, frame),
    }
}

/// The code in the file that a call names. A file that is not understood is taken whole if it is
/// small, so that a replay fails as the program did.
pub(crate) fn file_of(plan: &Plan, frame: &mut Frame) -> Option<Vec<u8>> {
    let path = frame.field(file_parameter(plan)?).and_then(|address| frame.memory.text(address))?;
    let path = Path::new(OsStr::from_bytes(&path));
    // Opening a pipe would take what the runtime is about to read.
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let size = hiptape_codeobj::image_size(|at, into| file.read_exact_at(into, at as u64).is_ok());
    let size = match size {
        Ok(size) => size as u64,
        Err(_) => file.metadata().ok().map(|it| it.len()).filter(|&it| it <= MAX_OTHER_FILE)?,
    };
    let mut code = Vec::new();
    file.take(size).read_to_end(&mut code).ok()?;
    Some(code)
}
