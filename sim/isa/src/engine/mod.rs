//! The machinery that every instruction family shares.
//!
//! An instruction is lowered once, by a [`Builder`], to one or more [`Op`]s. An op holds a pointer
//! to its handler, and each handler calls the next. Modifiers become ops of their own, so the
//! handler of an opcode computes nothing but the opcode. A wave64 instruction is lowered twice,
//! once for each half of the wave.

mod builder;
mod crew;
mod host;
mod lanes;
mod op;
mod program;
mod wave;

pub(crate) use builder::{Absorbs, Builder, Lowered};
pub(crate) use crew::Crew;
pub use host::HostVectors;
pub(crate) use host::{DefaultFloatMode, Handlers, Host};
pub(crate) use lanes::{LANES, Lanes, active};
pub(crate) use op::{Action, Exit, Fault, Flow, Op, Scalar, Source, Unit, conjure};
pub(crate) use program::{Entry, Program};
pub(crate) use wave::{Mode, Sgpr, Vgpr, Wave};
