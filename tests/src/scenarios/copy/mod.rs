//! Copies between linear memory, and to and from device variables.

mod linear;
mod pitched;
mod symbols;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    linear::cases(area);
    pitched::cases(area);
    symbols::cases(area);
}
