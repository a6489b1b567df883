//! Modules, libraries and the kernels in them.

mod function_attributes;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    function_attributes::cases(area);
}
