//! An interpreter for gfx1030 (RDNA2) machine code.
//!
//! The caller describes memory and interrupts with a [`Device`] and hands a [`Dispatch`] to
//! [`run`]. This crate knows nothing of HIP or of the kernel driver.

mod bits;
mod device;
mod dispatch;
mod engine;
mod error;
mod image;
mod instruction;
mod isa;
mod math;
mod memory;
mod operand;
mod scalar;
mod text;
mod value;
mod vector;

pub use device::{Device, Span};
pub use dispatch::{Dispatch, LDS_APERTURE, Resources, SCRATCH_APERTURE, run, run_with};
pub use engine::HostVectors;
pub use error::{Error, ErrorKind};
pub use instruction::{DecodeError, Instruction};
pub use isa::Isa;
