//! Graphs.

mod batch_node_update;
mod executable;
mod memcpy_node_params;
mod structure;
mod user_objects;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    batch_node_update::cases(area);
    executable::cases(area);
    memcpy_node_params::cases(area);
    structure::cases(area);
    user_objects::cases(area);
}
