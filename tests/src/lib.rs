//! The scenario suite and its harness. `docs/scenarios.md` shows how to add a case.

#[macro_use]
mod macros;

pub mod case;
pub mod check;
mod footprint;
pub mod harness;
pub mod hip;
mod probes;
mod scenarios;

pub use scenarios::AREAS;

/// All that a scenario needs besides the macros, which are in scope everywhere.
pub mod prelude {
    pub use std::ffi::c_void;
    pub use std::ptr::{null, null_mut};

    pub use hiptape_api::sys::*;

    pub use crate::case::{Area, CUDA, Feature, On, Pipe, ROCM, only, since, until};
    pub use crate::check::{hangs_after, settle, skip};
    pub use crate::hip::*;
}
