//! Events.

mod record;
mod states;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    record::cases(area);
    states::cases(area);
}
