//! The machinery that every instruction family shares.
//!
//! An instruction is lowered once, by a [`Builder`], to one or more [`Op`]s. An op holds a pointer
//! to its handler, and each handler calls the next. Modifiers become ops of their own, so the
//! handler of an opcode computes nothing but the opcode. A wave64 instruction is lowered twice,
//! once for each half of the wave.

mod builder;
mod global;
mod grid_barrier;
mod host;
mod lanes;
mod op;
mod wave;
mod wavefronts;

pub(crate) use builder::{Absorbs, Builder, Constants, Lowered};
pub(crate) use global::{Memory, read_pair, write_pair};
pub(crate) use grid_barrier::GridBarriers;
pub use host::HostVectors;
pub(crate) use host::{DefaultFloatMode, Handlers, Host, VectorRoutine};
pub(crate) use lanes::{LANES, Lanes, active};
pub(crate) use op::{
    Action, ComputeUnit, Entry, Exit, Fault, Flow, Op, Scalar, Source, zero_sized,
};
pub(crate) use wave::{Mode, Sgpr, Vgpr, Wave, Waves};
pub(crate) use wavefronts::Wavefronts;
