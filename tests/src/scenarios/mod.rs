//! The scenarios: a module per area of the API, each with a function that declares its cases.

mod event;
mod graph;
mod launch;
mod module;
mod runtime;

use crate::case::Declaration;

/// Every area, by the name of its folder in `snapshots/`.
pub const AREAS: &[Declaration] = &[
    ("event", event::cases),
    ("graph", graph::cases),
    ("launch", launch::cases),
    ("module", module::cases),
    ("runtime", runtime::cases),
];
