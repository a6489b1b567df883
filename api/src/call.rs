//! Calling any function from a frame in memory.

use std::ffi::c_void;

use crate::model::FUNCTION_COUNT;
use crate::sys::*;

type Thunk = unsafe fn(address: *const c_void, frame: *const u8, result: *mut u8);

macro_rules! define_calls {
    ($($index:literal $symbol:literal $name:ident($($param:ident: $ty:ty),*) -> $result:ty;)*) => {
        /// The frame of each function: its parameters, laid out as a C struct.
        #[allow(missing_docs, non_camel_case_types, non_snake_case)]
        pub mod frames {
            use crate::sys::*;
            $(#[repr(C)] pub struct $name { $(pub $param: $ty),* })*
        }

        #[allow(non_snake_case)]
        static THUNKS: [Thunk; FUNCTION_COUNT] = [$(|address, frame, result| {
            type Real = unsafe extern "C-unwind" fn($($ty),*) -> $result;
            // SAFETY: `invoke`'s caller vouches for the address, the frame and the room for the result.
            unsafe {
                let frames::$name { $($param),* } = frame.cast::<frames::$name>().read_unaligned();
                let real = std::mem::transmute::<*const c_void, Real>(address);
                result.cast::<$result>().write_unaligned(real($($param),*));
            }
        }),*];
    };
}

for_each_function!(define_calls);

/// Calls the function with this [index](crate::model::Function::index), found at `address`.
///
/// # Safety
///
/// `address` is that function, `frame` holds its parameters, `result` has room for its result, and
/// the call is one that the runtime can take. Neither pointer needs alignment.
#[inline]
pub unsafe fn invoke(index: usize, address: *const c_void, frame: *const u8, result: *mut u8) {
    // SAFETY: the caller's promises are the thunk's.
    unsafe { THUNKS[index](address, frame, result) }
}
