//! An interpreter for the machine code of AMD's GPUs: CDNA 2 and 3, and RDNA 2, 3 and 4.
//!
//! The caller describes memory and interrupts with a [`Device`], picks an [`Isa`], and hands a
//! [`Dispatch`] to [`Isa::run`]. The functions that take no [`Isa`] are for gfx1030. This crate
//! knows nothing of HIP or of the kernel driver.

mod bits;
mod decode;
mod device;
mod dispatch;
mod engine;
mod error;
mod image;
mod instruction;
mod isa;
mod math;
mod matrix;
mod memory;
mod minifloat;
mod mnemonic;
mod operand;
mod scalar;
mod text;
mod value;
mod vector;

pub use decode::DecodeError;
pub use device::{Device, LDS_APERTURE, SCRATCH_APERTURE, Span};
pub use dispatch::{Dispatch, Resources, run, run_with};
pub use engine::HostVectors;
pub use error::{Error, ErrorKind};
pub use instruction::Instruction;
pub use isa::Isa;
