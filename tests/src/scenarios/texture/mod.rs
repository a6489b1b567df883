//! Textures and surfaces.

mod objects;
mod references;

use crate::prelude::*;

const FLOAT: hipChannelFormatDesc = one_channel(32, hipChannelFormatKindFloat);
/// A pitch that every GPU's textures can have.
const PITCH: usize = 512;

pub(super) fn cases(area: &mut Area) {
    objects::cases(area);
    references::cases(area);
}

/// An array of four by two floats.
#[track_caller]
fn small_array() -> Array {
    Array::new_2d(FLOAT, 4, 2, hipArraySurfaceLoadStore)
}
