//! The exported HIP functions.
//!
//! An export starts with one entry point per route, so that a program with two runtimes can be given
//! a different address for each. The entry notes its route and the caller, and jumps to a typed
//! function that lays the arguments out as a frame.

use std::arch::{asm, global_asm, naked_asm};
use std::mem::MaybeUninit;

use hiptape_api::frames;
use hiptape_api::sys::*;

use crate::intercept::intercept;
use crate::thread::Thread;

/// The number of entry points in each export.
pub(crate) const ROUTES: usize = 8;
/// The bytes from one entry point to the next.
pub(crate) const ENTRY_BYTES: usize = 8;

// Thread-local words that can be reached without a call, which those of `thread_local!` cannot in a
// library: the route, the caller, and the thread's state.
global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl hiptape_words",
    ".hidden hiptape_words",
    "hiptape_words: .zero 24",
    ".popsection",
);

/// How a call reached its export.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    /// The entry point that it took.
    pub(crate) route: usize,
    /// The address that it will return to.
    pub(crate) caller: usize,
}

impl Arrival {
    /// The arrival of this thread's latest call.
    #[inline(always)]
    pub(crate) fn latest() -> Arrival {
        let (route, caller);
        // SAFETY: this reads only words that are defined above.
        unsafe {
            asm!(
                "mov {caller}, [rip + hiptape_words@gottpoff]",
                "mov {route}, fs:[{caller}]",
                "mov {caller}, fs:[{caller} + 8]",
                route = out(reg) route,
                caller = out(reg) caller,
                options(nostack, readonly, preserves_flags),
            );
        }
        Arrival { route, caller }
    }
}

/// The word that holds this thread's state. It has no destructor, so it works in `atexit` handlers.
#[inline(always)]
pub(crate) fn thread_word() -> *mut *const Thread {
    let address;
    // SAFETY: this reads the word's offset and the thread pointer, which never change.
    unsafe {
        asm!(
            "mov {address}, [rip + hiptape_words@gottpoff]",
            "add {address}, fs:[0]",
            "add {address}, 16",
            address = out(reg) address,
            options(nostack, readonly),
        );
    }
    address
}

macro_rules! export {
    ($($index:literal $symbol:literal $name:ident($($param:ident: $ty:ty),* $(,)?) -> $result:ty;)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::unused_unit)]
        const _: () = {
            unsafe extern "C-unwind" fn typed($($param: $ty),*) -> $result {
                let mut frame = frames::$name { $($param),* };
                let mut result = MaybeUninit::<$result>::zeroed();
                // SAFETY: the frame and the result are this function's, and the real function fills
                // the result.
                unsafe {
                    intercept($index, (&raw mut frame).cast(), result.as_mut_ptr().cast());
                    result.assume_init()
                }
            }

            // r10 and r11 carry no argument, and no caller expects them to be kept.
            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn entries() {
                naked_asm!(
                    "2:",
                    ".rept {routes}",
                    // mov r11d, ROUTE; jmp 3f
                    ".byte 0x41, 0xbb",
                    ".long (. - 2b) / {entry_bytes}",
                    ".byte 0xeb",
                    ".byte 3f - . - 1",
                    ".endr",
                    "3:",
                    "mov r10, [rip + hiptape_words@gottpoff]",
                    "mov fs:[r10], r11",
                    "mov r11, [rsp]",
                    "mov fs:[r10 + 8], r11",
                    "jmp {typed}",
                    routes = const ROUTES,
                    entry_bytes = const ENTRY_BYTES,
                    typed = sym typed,
                )
            }
        };
    )*};
}

hiptape_api::for_each_function!(export);
