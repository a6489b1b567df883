//! Device code. An image is for CUDA if it is a bundle with a source entry, which NVRTC compiles.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{ptr, slice};

use hiptape_codeobj::{CUDA_SOURCE_ID, Image, image_size};

use crate::cuda::{Code, SUCCESS};
use crate::gap::Gap;

/// The oldest architecture of CUDA 13. The driver compiles its PTX for any later one.
const ARCHITECTURE: &CStr = c"75";
const OPTIONS: [&CStr; 2] = [c"--std=c++20", c"--gpu-architecture=compute_75"];

/// What a compiler hands to `__hipRegisterFatBinary`, and to CUDA's function of the same job.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: *const u8,
    unused: *const c_void,
}

const CUDA_WRAPPER_MAGIC: u32 = 0x4662_43b1;

/// The fat binaries whose registration CUDA has not been told is over. HIP has no such call.
static UNENDED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static ANY_UNENDED: AtomicBool = AtomicBool::new(false);

/// The source in an image; `None` for bytes that are not AMD's, which are left for CUDA to judge.
fn source(bytes: &[u8]) -> Result<Option<CString>, Gap> {
    let Ok(image) = Image::parse(bytes) else { return Ok(None) };
    match image.entries().find(|entry| entry.id == CUDA_SOURCE_ID) {
        Some(entry) => {
            CString::new(entry.bytes).map(Some).map_err(|_| Gap::new("source with a NUL in it"))
        }
        None if image.code_objects().next().is_some() => Err(Gap::new("AMD machine code")),
        None => Ok(None),
    }
}

/// The PTX that stands for an image, if it is not for CUDA as it is.
pub(crate) fn ptx(image: &[u8]) -> Result<Option<CString>, Gap> {
    source(image)?.map(|source| compile(&source)).transpose()
}

/// The same for an image whose size only its header gives.
///
/// # Safety
///
/// The pointer is null, or to a whole image.
pub(crate) unsafe fn ptx_at(image: *const u8) -> Result<Option<CString>, Gap> {
    let read = |offset: usize, into: &mut [u8]| {
        // SAFETY: only an image's header is read, and what it says is there.
        !image.is_null()
            && unsafe {
                ptr::copy(image.add(offset), into.as_mut_ptr(), into.len());
                true
            }
    };
    // SAFETY: the header gave the size.
    image_size(read).map_or(Ok(None), |size| ptx(unsafe { slice::from_raw_parts(image, size) }))
}

fn compile(source: &CStr) -> Result<CString, Gap> {
    let (mut program, mut size) = (0usize, 0usize);
    let (options, none) = (OPTIONS.map(CStr::as_ptr), ptr::null::<c_char>());
    // SAFETY: the arguments have the types that `nvrtc.h` declares, and each buffer the size that it gave.
    unsafe {
        cuda!(nvrtcCreateProgram(&raw mut program, source.as_ptr(), none, 0i32, none, none));
        let compiled =
            cuda!(nvrtcCompileProgram(program, options.len() as i32, options.as_ptr())) == SUCCESS;
        let mut text;
        if compiled {
            cuda!(nvrtcGetPTXSize(program, &raw mut size));
            text = vec![0u8; size];
            cuda!(nvrtcGetPTX(program, text.as_mut_ptr()));
        } else {
            cuda!(nvrtcGetProgramLogSize(program, &raw mut size));
            text = vec![0u8; size];
            cuda!(nvrtcGetProgramLog(program, text.as_mut_ptr()));
        }
        cuda!(nvrtcDestroyProgram(&raw mut program));
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default();
        if compiled {
            return Ok(text.to_owned());
        }
        let log = text.to_string_lossy();
        Err(Gap::new(format!(
            "source that NVRTC rejects: {}",
            log.lines().next().unwrap_or_default()
        )))
    }
}

/// A fat binary of some PTX. It lives as long as the process, since CUDA loads it on first use.
fn fat_binary(ptx: &CStr) -> Result<*const u8, Gap> {
    let (mut builder, mut size) = (0usize, 0usize);
    let (bytes, none) = (ptx.to_bytes_with_nul(), ptr::null::<c_char>());
    let check =
        |code: Code| (code == SUCCESS).then_some(()).ok_or(Gap::new("PTX that nvFatbin rejects"));
    // SAFETY: the arguments have the types that `nvFatbin.h` declares, and the buffer the size that it gave.
    unsafe {
        check(cuda!(nvFatbinCreate(&raw mut builder, &raw const none, 0usize)))?;
        check(cuda!(nvFatbinAddPTX(
            builder,
            bytes.as_ptr(),
            bytes.len(),
            ARCHITECTURE.as_ptr(),
            c"hip".as_ptr(),
            c"".as_ptr()
        )))?;
        check(cuda!(nvFatbinSize(builder, &raw mut size)))?;
        let binary = vec![0u64; size.div_ceil(8)].leak().as_mut_ptr();
        check(cuda!(nvFatbinGet(builder, binary)))?;
        cuda!(nvFatbinDestroy(&raw mut builder));
        Ok(binary.cast())
    }
}

/// Registers a HIP fat binary with CUDA, so that host stubs and symbols are CUDA's own from then on.
///
/// # Safety
///
/// The pointer is null, or to a wrapper of a whole image.
pub(crate) unsafe fn register(wrapper: *const c_void) -> Result<*mut *mut c_void, Gap> {
    // SAFETY: as the caller promises; CUDA's wrapper has the layout of HIP's.
    unsafe {
        let image = wrapper.cast::<Wrapper>().as_ref().map_or(ptr::null(), |wrapper| wrapper.image);
        let ptx = ptx_at(image)?.ok_or_else(|| Gap::new("a fat binary with no device code"))?;
        let wrapper = Wrapper {
            magic: CUDA_WRAPPER_MAGIC,
            version: 1,
            image: fat_binary(&ptx)?,
            unused: ptr::null(),
        };
        let handle =
            cuda!(__cudaRegisterFatBinary(Box::into_raw(Box::new(wrapper))) -> *mut *mut c_void);
        UNENDED.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).push(handle as usize);
        ANY_UNENDED.store(true, Ordering::Release);
        Ok(handle)
    }
}

/// Tells CUDA that the fat binaries registered so far have all their kernels and variables.
pub(crate) fn end_registration() -> Result<(), Gap> {
    if !ANY_UNENDED.load(Ordering::Acquire) {
        return Ok(());
    }
    let mut unended = UNENDED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    for handle in unended.drain(..) {
        // SAFETY: CUDA gave the handle.
        unsafe { cuda!(__cudaRegisterFatBinaryEnd(handle) -> ()) };
    }
    ANY_UNENDED.store(false, Ordering::Release);
    Ok(())
}

#[cfg(test)]
mod tests {
    use hiptape_codeobj::{Entry, write_bundle};

    use super::*;

    #[test]
    fn a_bundles_source_entry_is_what_is_compiled() {
        let bundle =
            write_bundle(&[Entry { id: CUDA_SOURCE_ID, bytes: b"__global__ void f() {}" }]);
        assert_eq!(source(&bundle), Ok(Some(c"__global__ void f() {}".to_owned())));
    }

    #[test]
    fn what_is_not_amds_is_left_for_cuda() {
        assert_eq!(source(b".version 9.0\n.target sm_90\n"), Ok(None));
    }
}
