//! The `LD_AUDIT` library that the launcher gives to every process.
//!
//! The loader shows an auditor each library, however it was asked for: by the program, by a
//! plugin's RPATH or by `dlopen` with a full path. This one has three uses for that:
//!
//! - `loads` tells the launcher which HIP runtime was loaded, and stops a wrong one.
//! - `search` keeps the launcher's search path from hiding a program's own runtime.
//! - `startup` caches the runtime's compile of its own copy and fill kernels.
//!
//! It redirects one function of the compiler, and none of HIP or HSA. It lives in a namespace of its
//! own with its own libc, so the program and the other preloads do not see it.

mod library;
mod loads;
mod search;
mod startup;

use std::ffi::{CStr, c_char, c_long, c_uint};

use crate::library::{Library, as_path, is_hip_runtime, is_named};

/// The name is as the program gave it, not a candidate from a search path.
const LA_SER_ORIG: c_uint = 1;
/// The name is a candidate from `LD_LIBRARY_PATH`.
const LA_SER_LIBPATH: c_uint = 2;

#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    1
}

/// # Safety
///
/// `name` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    user: &&Library,
    step: c_uint,
) -> *const c_char {
    // SAFETY: the loader passes a C string.
    let wanted = as_path(unsafe { CStr::from_ptr(name) });
    match step {
        LA_SER_ORIG if is_hip_runtime(wanted) => {
            loads::asked_for(wanted);
            search::await_fallback(wanted);
            search::copy_of(wanted).map_or(name, CStr::as_ptr)
        }
        // No file has an empty name, so the loader goes on to its next candidate.
        LA_SER_LIBPATH if search::shadows_own(wanted, user) => c"".as_ptr(),
        LA_SER_LIBPATH => {
            search::await_fallback(wanted);
            name
        }
        _ => name,
    }
}

#[unsafe(no_mangle)]
extern "C" fn la_objopen(library: &Library, _namespace: c_long, _cookie: usize) -> c_uint {
    if is_hip_runtime(library.path()) {
        loads::loaded(library.path());
        startup::runtime_loaded(library);
    } else if is_named(library.path(), "libamd_comgr") {
        startup::compiler_loaded(library);
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn la_objclose(library: &*const Library) -> c_uint {
    startup::unloading(*library);
    0
}
