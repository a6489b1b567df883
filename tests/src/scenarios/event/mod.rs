//! Events.

mod record;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    record::cases(area);
}
