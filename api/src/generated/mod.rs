//! What `cargo xtask codegen` writes. Names are C's.
#![allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals)]

#[macro_use]
mod functions;
pub(crate) mod model;
pub(crate) mod sys;
