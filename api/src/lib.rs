//! The HIP API as data, its C types, and a table of its functions.
//!
//! Everything here derives from AMD's declarations and `api/overlay/`, by `cargo xtask codegen`.

#[macro_use]
#[rustfmt::skip]
mod generated;

mod call;
pub mod model;
mod shorthand;
pub mod sys;
#[cfg(feature = "load")]
mod table;

pub use call::{frames, invoke};
#[cfg(feature = "load")]
pub use table::{Hip, MissingFunction};
