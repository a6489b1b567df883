//! The snapshot folder read as the history of ROCm's behaviour.
//!
//! A [`Setup`] is a runtime on a GPU. A [`Store`] holds the [`Results`] of each case: a snapshot for
//! each setup on which the case behaves differently, and a manifest entry for each that it was tried
//! on. A [`History`] is all of them, and from it come the [`Drift`] between two setups, its
//! [`Impact`] on a program, the suite's [`Coverage`] and the [`report`].

mod change;
mod column;
mod coverage;
mod delta;
mod drift;
mod history;
mod impact;
mod judge;
mod lab;
mod manifest;
mod render;
mod report;
mod results;
mod review;
mod setup;
mod snapshot;
mod store;
pub mod text;
mod timeline;
mod usage;

pub use change::{Change, Direction, Kind, Row};
pub use column::{Column, Key};
pub use coverage::Coverage;
pub use drift::Drift;
pub use history::{COST_AREA, FOOTPRINT_AREA, History};
pub use impact::{Finding, Impact};
pub use judge::Judgement;
pub use report::report;
pub use results::{Held, Results};
pub use review::StoredCase;
pub use setup::{Gpu, RuntimeId, Setup};
pub use snapshot::{Absence, Snapshot, Status};
pub use store::{Store, StoredCases};
pub use timeline::{Entries, Entry, Timeline};
pub use usage::{Likelihood, Usage};
