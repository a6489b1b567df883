//! What every hook needs: the function that it hides, and C's conventions.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::os::{self, Result};

/// The function that a hook hides: `next!(name: fn(Arguments) -> Result)`.
///
/// It is looked up when this library loads. A first look-up on one of the GPU's threads would wait
/// for the loader's lock, which a plugin holds while its constructors wait for the GPU.
///
/// It expands to unsafe code, which is sound if the signature is the function's own.
macro_rules! next {
    ($name:ident: fn($($arguments:tt)*) $(-> $result:ty)?) => {{
        use std::ffi::c_void;
        use std::sync::atomic::{AtomicPtr, Ordering};

        type Function = unsafe extern "C" fn($($arguments)*) $(-> $result)?;
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        #[used]
        #[unsafe(link_section = ".init_array")]
        static AT_LOAD: extern "C" fn() = look_up;
        extern "C" fn look_up() {
            $crate::preload::hook::find_next(concat!(stringify!($name), "\0"), &NEXT);
        }
        if NEXT.load(Ordering::Relaxed).is_null() {
            look_up();
        }
        std::mem::transmute::<*mut c_void, Option<Function>>(NEXT.load(Ordering::Relaxed))
    }};
}
pub(super) use next;

/// Stores the next library's definition of `name`, which ends in a null, or else a null pointer.
pub(super) fn find_next(name: &str, slot: &AtomicPtr<c_void>) {
    // SAFETY: `name` is a C string, and `dlerror` has no preconditions.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast());
        slot.store(next, Ordering::Relaxed);
        if next.is_null() {
            libc::dlerror();
        }
    }
}

/// Calls the libc function that a hook hides: `forward!(name(argument: Type) -> Result)`.
macro_rules! forward {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {
        $crate::preload::hook::next!($name: fn($($type),*) -> $result)
            .expect(concat!("libc defines ", stringify!($name)))($($argument),*)
    };
}
pub(super) use forward;

/// Returns a result as C does: the value, or `failure` with `errno` set.
pub(super) fn or_errno<T>(result: Result<T>, failure: T) -> T {
    result.unwrap_or_else(|errno| {
        os::set_errno(errno);
        failure
    })
}

/// A path as text. The simulator's own paths all are.
///
/// # Safety
///
/// `path` must be null or a C string that outlives the result.
pub(super) unsafe fn path_text<'a>(path: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller passes a C string.
    (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?.to_str().ok()
}
