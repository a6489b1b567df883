//! An `LD_AUDIT` library that tells the launcher which HIP runtime each process loads.
//!
//! The loader shows an auditor every library, however it was asked for: by the program, by a
//! plugin's RPATH or by `dlopen` with a full path. This one binds no symbol, so calls cost nothing.
//!
//! It appends records to the file named by `HIPTAPE_LOADS`. Each is a letter, a name and a NUL:
//!
//! | Letter | The process |
//! |---|---|
//! | `?` | asked for a HIP runtime by this name |
//! | `+` | loaded this HIP runtime |
//! | `!` | loaded this one and not the file named by `HIPTAPE_EXPECT`, and was ended before it ran |

use std::env;
use std::ffi::{CStr, OsStr, c_char, c_long, c_uint};
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// `LA_SER_ORIG`: the name is as the program gave it, not a candidate from a search path.
const ORIGINAL_NAME: c_uint = 1;

/// The head of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    load_bias: usize,
    path: *const c_char,
}

unsafe extern "C" {
    safe fn _exit(status: i32) -> !;
}

#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    _cookie: *mut usize,
    origin: c_uint,
) -> *const c_char {
    // SAFETY: the loader passes a C string.
    let wanted = as_path(unsafe { CStr::from_ptr(name) });
    if origin == ORIGINAL_NAME && is_hip_runtime(wanted) {
        report(b'?', wanted);
    }
    name
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(map: &LinkMap, _namespace: c_long, _cookie: *mut usize) -> c_uint {
    // SAFETY: a link map's path is a C string, empty for the program itself.
    let loaded = as_path(unsafe { CStr::from_ptr(map.path) });
    if is_hip_runtime(loaded) {
        let expected = env::var_os("HIPTAPE_EXPECT");
        if expected.is_some_and(|expected| identity(expected.as_ref()) != identity(loaded)) {
            report(b'!', loaded);
            _exit(2);
        }
        report(b'+', loaded);
    }
    0
}

fn as_path(name: &CStr) -> &Path {
    OsStr::from_bytes(name.to_bytes()).as_ref()
}

/// Goes by the start of the name, since wheels rename it: `libamdhip64-1a2b3c4d.so.6`.
fn is_hip_runtime(library: &Path) -> bool {
    library.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libamdhip64"))
}

fn identity(file: &Path) -> Option<(u64, u64)> {
    fs::metadata(file).ok().map(|file| (file.dev(), file.ino()))
}

fn report(letter: u8, library: &Path) {
    let Some(log) = env::var_os("HIPTAPE_LOADS") else { return };
    let record = [&[letter], library.as_os_str().as_bytes(), b"\0"].concat();
    // A process that outlives its launcher finds the file gone, and has nobody to tell.
    let _ = OpenOptions::new().append(true).open(log).and_then(|mut log| log.write_all(&record));
}
