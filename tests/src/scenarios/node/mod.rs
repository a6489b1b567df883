//! Each kind of graph node: made, read, changed in the graph, and changed in its executable.

mod allocation;
mod copy;
mod fill;
mod general;
mod kernel;
mod ordering;

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    allocation::cases(area);
    copy::cases(area);
    fill::cases(area);
    general::cases(area);
    kernel::cases(area);
    ordering::cases(area);
}

/// Launches a graph, and gives what it left in a buffer of zeros.
#[track_caller]
fn effect<T: bytemuck::Pod>(exec: &Exec, memory: &DeviceBuffer<T>) -> Vec<T> {
    exec.run(NULL_STREAM);
    memory.take()
}
