//! The snapshot folder read as the history of ROCm's behaviour.
//!
//! A [`Setup`] is a runtime on a GPU. A [`Store`] holds the [`Results`] of each case: a snapshot for
//! each setup on which the case behaves differently, and a manifest entry for each that it was tried
//! on. A [`History`] is all of them, and from it come the [`Drift`] between two setups, its
//! [`Impact`] on a program, the suite's [`Coverage`] and the [`report`].

mod align;
mod amd;
mod case;
mod change;
pub mod cli;
mod column;
mod compare;
mod coverage;
mod delta;
mod drift;
mod history;
mod impact;
mod judge;
mod lab;
mod line;
mod manifest;
pub mod markdown;
mod pattern;
mod render;
mod report;
mod results;
mod review;
mod roles;
mod setup;
mod snapshot;
mod store;
mod symbols;
pub mod text;
mod timeline;
mod trigger;
mod usage;

pub use case::PROGRAMS_AREA;
pub use change::{AmdNote, Category, Change, CudaAnswer, Direction, Kind, Listing, Row, Totals};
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
pub use symbols::Warning;
pub use timeline::{Entries, Entry, Timeline};
pub use usage::{Likelihood, Usage};
