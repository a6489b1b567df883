//! What the launcher and the libraries that it preloads agree on.
//!
//! This crate is internal. It runs inside other people's programs, so it has no dependencies.

pub mod descriptors;
pub mod footprint;
pub mod gaps;
pub mod switches;
pub mod topology;
