//! The HIP functions that the bridge exports: all of them, so that a missing one is a named gap.

use std::mem::MaybeUninit;

use hiptape_api::frames;
use hiptape_api::sys::*;

macro_rules! define_exports {
    ($($index:literal $symbol:literal $name:ident($($param:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        #[allow(non_snake_case)]
        #[unsafe(export_name = $symbol)]
        unsafe extern "C" fn $name($($param: $ty),*) -> $result {
            let mut frame = frames::$name { $($param),* };
            let mut result = MaybeUninit::<$result>::zeroed();
            // SAFETY: frame and result are this function's, and zero is valid for every result type.
            unsafe {
                crate::route::call($index, (&raw mut frame).cast(), result.as_mut_ptr().cast());
                result.assume_init()
            }
        }
    )*};
}

hiptape_api::for_each_function!(define_exports);
