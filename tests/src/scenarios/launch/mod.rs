//! Kernel launches.

mod extended;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    extended::cases(area);
}
