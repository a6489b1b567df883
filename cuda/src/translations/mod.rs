//! The HIP functions that are no single CUDA function with the same parameters.
//!
//! A translation gets its arguments in CUDA's form already. Those that it passes on have the types that
//! CUDA's headers declare, and the HIP function's caller vouches for their values.

use crate::gap::Gap;

/// Makes a call from its frame, and writes its result.
pub(crate) type Translation = unsafe fn(frame: *const u8, result: *mut u8) -> Result<(), Gap>;

/// Defines `ALL`. Each body gives `Result<T, Gap>`, where `T` has the layout of the function's result.
macro_rules! translations {
    ($($name:ident { $($params:tt)* } => $body:expr,)*) => {
        #[allow(non_snake_case)]
        pub(super) const ALL: &[(&str, super::Translation)] = &[$((stringify!($name), |frame, result| {
            // SAFETY: the frame and the room for the result are this function's; see also this module's head.
            unsafe {
                let hiptape_api::frames::$name { $($params)* } = frame.cast::<hiptape_api::frames::$name>().read();
                let body = || -> Result<_, crate::gap::Gap> { $body };
                body().map(|value| std::ptr::write(result.cast(), value))
            }
        })),*];
    };
}

mod device;
mod graph;
mod kernel;
mod memory;

pub(crate) use device::complete_properties;

/// An absent pointer argument.
const NULL: usize = 0;

pub(crate) fn find(name: &str) -> Option<Translation> {
    let all = [device::ALL, graph::ALL, kernel::ALL, memory::ALL].into_iter().flatten();
    all.copied().find(|(known, _)| *known == name).map(|(_, translation)| translation)
}
