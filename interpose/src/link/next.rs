//! The C library's functions behind those that this library replaces.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::with_objects;

pub(super) static DLSYM: Next = Next::new(c"dlsym");
pub(super) static DLVSYM: Next = Next::new(c"dlvsym");
pub(super) static DLOPEN: Next = Next::new(c"dlopen");

/// The definition of a function that comes after this library's own.
pub(crate) struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub(crate) const fn new(name: &'static CStr) -> Next {
        Next { name, address: AtomicUsize::new(0) }
    }

    /// Its address. This does not allocate, since allocators look functions up while they start.
    pub(crate) fn address(&self) -> usize {
        if self.address.load(Relaxed) == 0 {
            self.address.store(self.find().expect("the C library is loaded"), Relaxed);
        }
        self.address.load(Relaxed)
    }

    fn find(&self) -> Option<usize> {
        with_objects(|objects| {
            let own = objects.own().extent();
            let (mut passed_own, mut earlier) = (false, None);
            let later = objects.find_map(|object| {
                if object.extent() == own {
                    passed_own = true;
                } else if passed_own {
                    return object.function(self.name);
                } else {
                    earlier = object.function(self.name).or(earlier);
                }
                None
            });
            later.or(earlier)
        })
    }
}

/// Looks a symbol up on this library's behalf. A failure is left for `dlerror`.
///
/// # Safety
/// `handle` must be one that `dlsym` accepts.
pub(super) unsafe fn look_up(
    handle: *mut c_void,
    name: &CStr,
    version: Option<&CStr>,
) -> Option<usize> {
    type LookUp = unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char) -> usize;
    let function = if version.is_some() { &DLVSYM } else { &DLSYM };
    // SAFETY: this is `dlvsym`'s signature, and `dlsym` ignores the third register.
    let address = unsafe {
        transmute::<usize, LookUp>(function.address())(
            handle,
            name.as_ptr(),
            version.unwrap_or_default().as_ptr(),
        )
    };
    // `RTLD_NEXT` goes by the return address, so the call above must not become a jump.
    Some(std::hint::black_box(address)).filter(|&address| address != 0)
}

/// A handle to an object that is loaded already. It is never closed, so the object stays.
pub(super) fn pin(path: &CStr) -> Option<*mut c_void> {
    type Open = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;
    // SAFETY: this is `dlopen`'s signature, and with `RTLD_NOLOAD` it runs no code.
    let handle = unsafe {
        transmute::<usize, Open>(DLOPEN.address())(
            path.as_ptr(),
            libc::RTLD_LAZY | libc::RTLD_NOLOAD,
        )
    };
    (!handle.is_null()).then_some(handle)
}

/// Drops the message of a look-up that the program did not ask for.
pub(super) fn forget_error() {
    // SAFETY: `dlerror` has no preconditions.
    unsafe { libc::dlerror() };
}
