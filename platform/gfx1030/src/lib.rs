//! An interpreter for gfx1030 (RDNA2) machine code.
//!
//! The caller describes memory and interrupts with a [`Device`] and hands a [`Dispatch`] to
//! [`run`]. This crate knows nothing of HIP or of the kernel driver.

mod device;
mod dispatch;
mod error;

pub use device::{Device, Span};
pub use dispatch::{Dispatch, LDS_APERTURE, SCRATCH_APERTURE, run};
pub use error::{Error, ErrorKind};
