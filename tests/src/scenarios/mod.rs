//! The scenarios: a module per area of the API, each with a function that declares its cases.

mod array;
mod capture;
mod context;
mod copy;
mod device;
mod error;
mod event;
mod execution_context;
mod fill;
mod graph;
mod interop;
mod ipc;
mod launch;
mod lookup;
mod managed;
mod memory;
mod module;
mod node;
mod occupancy;
mod peer;
mod per_thread;
mod pool;
mod runtime;
mod stream;
mod texture;
mod virtual_memory;

use hiptape_drift::{COST_AREA, FOOTPRINT_AREA};

use crate::case::Declaration;

/// Every area, by the name of its folder in `snapshots/`.
pub const AREAS: &[Declaration] = &[
    ("array", array::cases),
    ("capture", capture::cases),
    ("context", context::cases),
    ("copy", copy::cases),
    (COST_AREA, crate::footprint::costs),
    ("device", device::cases),
    ("error", error::cases),
    ("event", event::cases),
    ("execution_context", execution_context::cases),
    ("fill", fill::cases),
    (FOOTPRINT_AREA, crate::footprint::cases),
    ("graph", graph::cases),
    ("interop", interop::cases),
    ("ipc", ipc::cases),
    ("launch", launch::cases),
    ("lookup", lookup::cases),
    ("managed", managed::cases),
    ("memory", memory::cases),
    ("module", module::cases),
    ("node", node::cases),
    ("occupancy", occupancy::cases),
    ("peer", peer::cases),
    ("per_thread", per_thread::cases),
    ("pool", pool::cases),
    ("probe", crate::probes::cases),
    ("runtime", runtime::cases),
    ("stream", stream::cases),
    ("texture", texture::cases),
    ("virtual_memory", virtual_memory::cases),
];
