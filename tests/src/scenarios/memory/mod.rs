//! Allocating and freeing linear memory, and asking about addresses.

mod device;
mod pinned;
mod pointers;

use crate::case::Area;

pub(super) fn cases(area: &mut Area) {
    device::cases(area);
    pinned::cases(area);
    pointers::cases(area);
}
