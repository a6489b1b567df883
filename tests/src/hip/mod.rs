//! Safe wrappers that own their handles. Each asserts that its calls succeed, and makes no call that
//! its name does not promise, so a snapshot reads like its scenario.
//!
//! A wrapper is a tuple struct around its handle: `Stream(raw)` adopts one, `stream.0` lends it to a
//! raw call, and `stream.release()` gives it up without destroying it.
#![allow(clippy::not_unsafe_ptr_arg_deref, reason = "as in `call!`, a crash is an outcome")]

mod abi;
mod array;
mod data;
mod device;
mod graph;
mod kernel;
mod memory;
mod order;
mod pool;
mod stream;

pub use abi::*;
pub use array::*;
pub use data::*;
pub use device::*;
pub use graph::*;
pub use kernel::*;
pub use memory::*;
pub use order::*;
pub use pool::*;
pub use stream::*;

pub use crate::harness::child::{kernel_file, runtime, table};
