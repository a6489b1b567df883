//! Graphs.

mod batch_node_update;
mod memcpy_node_params;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    batch_node_update::cases(area);
    memcpy_node_params::cases(area);
}
