//! Modules, libraries and the kernels in them.

mod function_attributes;
mod library;
mod loading;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    function_attributes::cases(area);
    library::cases(area);
    loading::cases(area);
}
