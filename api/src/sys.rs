//! HIP's C types and constants, as the latest ABI declares them.
//!
//! A member that C leaves nameless is `u`, and one named with a Rust keyword ends in `_`.
#![allow(non_upper_case_globals)]

use std::ffi::c_void;
use std::ptr::without_provenance_mut;

pub use crate::generated::sys::*;

/// The stream that waits for all other blocking streams.
pub const hipStreamLegacy: hipStream_t = without_provenance_mut(1);
/// The calling thread's default stream.
pub const hipStreamPerThread: hipStream_t = without_provenance_mut(2);
/// The CPU, where a call takes a device ordinal.
pub const hipCpuDeviceId: i32 = -1;
/// No device.
pub const hipInvalidDeviceId: i32 = -2;
/// In a launch's `extra` list, comes before a pointer to the packed arguments.
pub const HIP_LAUNCH_PARAM_BUFFER_POINTER: *mut c_void = without_provenance_mut(1);
/// In a launch's `extra` list, comes before a pointer to their size.
pub const HIP_LAUNCH_PARAM_BUFFER_SIZE: *mut c_void = without_provenance_mut(2);
/// Ends a launch's `extra` list.
pub const HIP_LAUNCH_PARAM_END: *mut c_void = without_provenance_mut(3);
