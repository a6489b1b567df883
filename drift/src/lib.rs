//! The snapshot folder read as the history of ROCm's behaviour.
//!
//! A [`Store`] holds a [`Timeline`] per case: a snapshot for each version at which the case behaves
//! differently, and a manifest entry for each version that it was tried on. A [`History`] is all of
//! them, and from it come the [`Drift`] between two versions, its [`Impact`] on a program, the
//! suite's [`Coverage`] and the [`report`].

mod change;
mod column;
mod coverage;
mod drift;
mod history;
mod impact;
mod lab;
mod manifest;
mod render;
mod report;
mod review;
mod store;
pub mod text;
mod timeline;
mod usage;

pub use change::{Change, Direction, Kind, Row};
pub use column::{Column, Key};
pub use coverage::Coverage;
pub use drift::Drift;
pub use history::History;
pub use impact::{Finding, Impact};
pub use report::report;
pub use store::{Entries, Entry, Store};
pub use timeline::{Absence, Snapshot, Status, Timeline};
pub use usage::{Likelihood, Usage};
