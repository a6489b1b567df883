//! `dlsym`, `dlvsym` and `dlopen`.
//!
//! glibc goes by their return address to find `RTLD_NEXT`, the caller's scope and its `RPATH`. So each
//! hook asks a router what to do, and then *jumps* to the real function.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_int, c_void};

use hiptape_api::model::Function;

use super::{Route, function_named, newer, next, plugins, with_objects};

/// A router's answer, which is returned in `rax` and `rdx`.
#[repr(C)]
struct Verdict {
    result: usize,
    /// Unless this is 0, the function that gets the call instead.
    pass_to: usize,
}

macro_rules! hook {
    ($name:ident => $router:ident) => {
        // Three pushes keep the arguments and align the stack. The fourth argument is the caller.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                "mov rcx, [rsp]",
                "push rdi",
                "push rsi",
                "push rdx",
                "call {router}",
                "mov r11, rdx",
                "pop rdx",
                "pop rsi",
                "pop rdi",
                "test r11, r11",
                "jz 2f",
                "jmp r11",
                "2: ret",
                router = sym $router,
            )
        }
    };
}

hook!(dlsym => route_dlsym);
hook!(dlvsym => route_dlvsym);
hook!(dlopen => route_dlopen);

unsafe extern "C" fn route_dlsym(
    handle: *mut c_void,
    name: *const c_char,
    _: usize,
    caller: usize,
) -> Verdict {
    // SAFETY: these are the arguments of `dlsym`.
    let answer = unsafe { answer(handle, CStr::from_ptr(name), None, caller) };
    verdict(answer, &next::DLSYM)
}

unsafe extern "C" fn route_dlvsym(
    handle: *mut c_void,
    name: *const c_char,
    version: *const c_char,
    caller: usize,
) -> Verdict {
    // SAFETY: these are the arguments of `dlvsym`.
    let answer =
        unsafe { answer(handle, CStr::from_ptr(name), Some(CStr::from_ptr(version)), caller) };
    verdict(answer, &next::DLVSYM)
}

extern "C" fn route_dlopen(_path: *const c_char, flags: c_int) -> Verdict {
    plugins::before_open(flags);
    verdict(None, &next::DLOPEN)
}

fn verdict(answer: Option<usize>, real: &next::Next) -> Verdict {
    Verdict {
        result: answer.unwrap_or(0),
        pass_to: if answer.is_some() { 0 } else { real.address() },
    }
}

/// What a look-up returns, unless the real function may answer it.
///
/// # Safety
/// `handle` must be one that `dlsym` accepts.
unsafe fn answer(
    handle: *mut c_void,
    name: &CStr,
    version: Option<&CStr>,
    caller: usize,
) -> Option<usize> {
    let is_library = handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT;
    if is_library {
        plugins::check_new_objects();
    }
    if handle != libc::RTLD_NEXT && newer::may_be_watched(name) {
        // SAFETY: the caller vouches for the handle.
        return newer::watch_lookup(name, unsafe { next::look_up(handle, name, version) }?);
    }
    let function = function_named(name)?;
    let (own, caller_follows) = with_objects(|objects| {
        let own = objects.own().extent();
        let first = objects.find_map(|object| {
            Some(object.extent()).filter(|it| *it == own || it.contains(&caller))
        });
        (own.clone(), first == Some(own))
    });
    // A library that is searched after this one forwards a call that is on the tape already.
    if handle == libc::RTLD_NEXT && caller_follows {
        return None;
    }

    let request = Request { function, name, version };
    // SAFETY: the caller vouches for the handle, and the others come from the loader.
    unsafe {
        if handle != libc::RTLD_NEXT {
            match next::look_up(handle, name, version) {
                Some(address) if own.contains(&address) => {}
                Some(_) if is_library => return request.entry_in(handle),
                None if is_library => return None,
                Some(_) if version.is_none() => return None,
                _ => {}
            }
        }
        // The export would answer, but may do so only if the search would have found the function.
        let local =
            || (handle == libc::RTLD_DEFAULT).then(|| plugins::provider_for(caller, name))?;
        let entry = request.entry_in(libc::RTLD_NEXT).or_else(|| request.entry_in(local()?));
        entry.or_else(|| Some(next::look_up(libc::RTLD_NEXT, name, version).unwrap_or(0)))
    }
}

struct Request<'a> {
    function: &'a Function,
    name: &'a CStr,
    version: Option<&'a CStr>,
}

impl Request<'_> {
    /// The entry that leads to the function as `scope` has it, or else the function itself.
    ///
    /// # Safety
    /// `scope` must be a handle that `dlsym` accepts.
    unsafe fn entry_in(&self, scope: *mut c_void) -> Option<usize> {
        // SAFETY: the caller vouches for the handle.
        let address = unsafe { next::look_up(scope, self.name, self.version) }?;
        // SAFETY: as above.
        let route = unsafe { Route::through(scope, self.function, address) };
        Some(route.and_then(|route| route.entry(self.function)).unwrap_or(address))
    }
}
