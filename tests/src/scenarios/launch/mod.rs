//! Kernel launches.

mod arguments;
mod entry;
mod extended;
mod limits;
mod shapes;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    arguments::cases(area);
    extended::cases(area);
    limits::cases(area);
    shapes::cases(area);
}
