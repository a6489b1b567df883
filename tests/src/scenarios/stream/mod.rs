//! Streams.

mod handles;
mod order;
mod properties;
mod values;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    handles::cases(area);
    order::cases(area);
    properties::cases(area);
    values::cases(area);
}
