//! Image descriptors, and where texels are in memory.
//!
//! A linear image has the hardware's layout. A tiled image is stored as tightly packed rows, which
//! never needs more room than the tiles would. Only image instructions can tell where its texels are.

use crate::bits::Bits;
use crate::error::ErrorKind;
use crate::memory::{Channels, Format, Place};

/// The rows of a linear image start at multiples of this many bytes.
const ROW_ALIGNMENT: usize = 256;

/// The shapes of an image, numbered as in instructions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Line,
    Plane,
    Volume,
    Cube,
    Lines,
    Planes,
    Multisampled,
    MultisampledPlanes,
}

impl Shape {
    pub(super) fn decode(code: u32) -> Self {
        use Shape::*;
        [Line, Plane, Volume, Cube, Lines, Planes, Multisampled, MultisampledPlanes]
            [code as usize % 8]
    }

    pub(super) fn name(self) -> &'static str {
        ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"]
            [self as usize]
    }

    /// How many coordinates are filtered.
    pub(super) fn axes(self) -> usize {
        match self {
            Self::Line | Self::Lines => 1,
            Self::Volume => 3,
            _ => 2,
        }
    }

    pub(super) fn is_layered(self) -> bool {
        matches!(self, Self::Cube | Self::Lines | Self::Planes | Self::MultisampledPlanes)
    }

    pub(super) fn is_multisampled(self) -> bool {
        matches!(self, Self::Multisampled | Self::MultisampledPlanes)
    }

    pub(super) fn coordinates(self) -> usize {
        self.axes() + usize::from(self.is_layered()) + usize::from(self.is_multisampled())
    }
}

/// A decoded image descriptor.
pub(super) struct Image {
    base: u64,
    pub format: Format,
    pub channels: Channels,
    pub shape: Shape,
    /// Of level 0. The third is 1 unless the image is a volume.
    size: [u32; 3],
    /// The row length of a linear image, in texels, if the descriptor has one.
    pitch: Option<u32>,
    linear: bool,
    first_layer: u32,
    pub layers: u32,
    first_level: u32,
    /// How many levels the view has.
    pub levels: u32,
    /// How many levels memory holds.
    stored_levels: u32,
}

/// One mip level of a view.
pub(super) struct Level {
    /// The third is the depth of a volume, or else the number of layers.
    pub size: [u32; 3],
    base: u64,
    strides: [u64; 3],
}

impl Image {
    /// Returns `None` for a null descriptor, from which every read gives zero.
    pub(super) fn decode(words: [u32; 8]) -> Result<Option<Self>, ErrorKind> {
        if !words[3].bit(31) {
            return Ok(None);
        }
        let shape = Shape::decode(words[3].field(28, 3));
        if shape.is_multisampled() {
            return Err(ErrorKind::Unsupported("multisampled images".into()));
        }
        let width = (words[1].field(30, 2) | words[2].field(0, 14) << 2) + 1;
        let height = if shape.axes() > 1 { words[2].field(14, 16) + 1 } else { 1 };
        // One field is the depth, the end of the layers or the pitch, according to the shape.
        let slices = words[4].field(0, 13) + 1;
        let pitch = words[4].field(0, 14) + 1;
        let first_layer = if shape.is_layered() { words[4].field(16, 13) } else { 0 };
        let (first_level, last_level) = (words[3].field(12, 4), words[3].field(16, 4));
        let stored_levels = words[5].field(4, 4).max(last_level) + 1;
        let has_pitch = matches!(shape, Shape::Line | Shape::Plane) && stored_levels == 1;
        Ok(Some(Self {
            base: (u64::from(words[0]) | u64::from(words[1].field(0, 8)) << 32) << 8,
            format: Format::find(words[1].field(20, 9))?,
            channels: Channels(words[3]),
            shape,
            size: [width, height, if shape == Shape::Volume { slices } else { 1 }],
            pitch: (has_pitch && pitch >= width).then_some(pitch),
            linear: words[3].field(20, 5) == 0,
            first_layer,
            layers: if shape.is_layered() { slices.saturating_sub(first_layer) } else { 1 },
            first_level,
            levels: last_level.saturating_sub(first_level) + 1,
            stored_levels,
        }))
    }

    fn stored_size(&self, level: u32) -> [u32; 3] {
        self.size.map(|size| (size >> level).max(1))
    }

    /// The bytes in a row and in a slice of a stored level.
    fn row_and_slice(&self, level: u32) -> (u64, u64) {
        let bytes = self.format.bytes();
        let (width, height) = if self.linear {
            let [width, height, _] = self.size.map(|size| size.div_ceil(1 << level));
            let aligned = width.next_multiple_of((ROW_ALIGNMENT / bytes) as u32);
            (self.pitch.unwrap_or(aligned), height)
        } else {
            let [width, height, _] = self.stored_size(level);
            (width, height)
        };
        let row = u64::from(width) * bytes as u64;
        (row, row * u64::from(height))
    }

    /// A level of the view, or `None` if it has no such level.
    pub(super) fn level(&self, index: u32) -> Option<Level> {
        let level = self.first_level + Some(index).filter(|&index| index < self.levels)?;
        let (row, slice) = self.row_and_slice(level);
        let slice_of = |level| self.row_and_slice(level).1;
        let (offset, layer): (u64, u64) = if self.shape == Shape::Volume && !self.linear {
            let volume = |level| slice_of(level) * u64::from(self.stored_size(level)[2]);
            ((0..level).map(volume).sum(), slice)
        } else {
            // Each layer holds all its levels, the smallest first.
            let from = |first| (first..self.stored_levels).map(slice_of).sum();
            (from(level + 1), from(0))
        };
        let [width, height, depth] = self.stored_size(level);
        Some(Level {
            size: [width, height, depth * self.layers],
            base: self.base + offset + u64::from(self.first_layer) * layer,
            strides: [self.format.bytes() as u64, row, layer],
        })
    }
}

impl Level {
    /// Where a texel is, or `None` if it is outside the image.
    pub(super) fn place(&self, position: [u32; 3]) -> Option<Place> {
        let mut address = self.base;
        for ((index, size), stride) in position.into_iter().zip(self.size).zip(self.strides) {
            address += u64::from(Some(index).filter(|&index| index < size)?) * stride;
        }
        Some(Place::Global(address))
    }
}
