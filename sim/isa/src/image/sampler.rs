//! Sampling: address modes, filters and mip levels.

use super::resource::{Image, Level, Shape};
use crate::bits::Bits;
use crate::engine::Fault;
use crate::error::ErrorKind;
use crate::memory::{Lane, Texel};

/// Filter weights have eight fractional bits.
const WEIGHT_STEPS: f32 = 256.0;

/// A sampler's descriptor.
#[derive(Clone, Copy)]
pub(super) struct Sampler(pub [u32; 4]);

/// What one lane asks a sampler for.
#[derive(Default)]
pub(super) struct Query {
    pub position: [f32; 3],
    pub layer: f32,
    /// Whole texels to add to the position.
    pub offsets: [i32; 3],
    pub lod: f32,
    pub unnormalised: bool,
}

/// The two texels along an axis that a filter reads, and the weight of the second. `None` is the
/// border.
#[derive(Clone, Copy)]
struct Taps {
    indices: [Option<u32>; 2],
    weight: f32,
}

impl Sampler {
    /// Refuses the features that are not modelled.
    pub(super) fn check(self) -> Result<Self, ErrorKind> {
        let missing = if self.0[0].field(29, 2) != 0 {
            "minimum and maximum texture filters"
        } else if self.0[3].field(30, 2) == 3 {
            "custom border colours"
        } else if (0..3).any(|axis| matches!(self.address_mode(axis), 4 | 5)) {
            "the half-border address modes"
        } else {
            return Ok(self);
        };
        Err(ErrorKind::Unsupported(missing.into()))
    }

    pub(super) fn unnormalised(self) -> bool {
        self.0[0].bit(15)
    }

    pub(super) fn degamma(self) -> bool {
        self.0[0].bit(20)
    }

    pub(super) fn anisotropic(self) -> bool {
        self.0[0].field(9, 3) != 0
    }

    fn address_mode(self, axis: usize) -> u32 {
        self.0[0].field(3 * axis as u32, 3)
    }

    /// The texel that an index outside `0..size` stands for.
    fn wrap(self, axis: usize, index: i64, size: u32, unnormalised: bool) -> Option<u32> {
        let size = i64::from(size);
        let mirrored = |index: i64| if index < 0 { !index } else { index };
        let wrapped = match self.address_mode(axis) {
            // Repeating needs normalised coordinates. Without them the hardware clamps.
            0 if !unnormalised => index.rem_euclid(size),
            1 if !unnormalised => mirrored((index + size).rem_euclid(2 * size) - size),
            0..=2 => index.clamp(0, size - 1),
            3 => mirrored(index).min(size - 1),
            7 => mirrored(index),
            _ => index,
        };
        (0..size).contains(&wrapped).then_some(wrapped as u32)
    }

    fn taps(self, query: &Query, axis: usize, size: u32, linear: bool) -> Taps {
        let scale = if query.unnormalised { 1.0 } else { size as f32 };
        let position = f64::from(query.position[axis] * scale).clamp(-1e15, 1e15);
        let steps = f64::from(WEIGHT_STEPS);
        // Unless told to truncate, the hardware rounds to its grid even for a point sample. AMD's
        // library relies on that: it moves such a sample to the very edge of its texel.
        let truncates = !linear && self.0[0].bit(27);
        let snapped = if truncates { position } else { (position * steps).round() / steps };
        let start = if linear { snapped - 0.5 } else { snapped };
        let first = start.floor() as i64 + i64::from(query.offsets[axis]);
        Taps {
            indices: [first, first + 1]
                .map(|index| self.wrap(axis, index, size, query.unnormalised)),
            weight: if linear && !start.is_nan() { (start - start.floor()) as f32 } else { 0.0 },
        }
    }

    /// The taps along all three axes of a level.
    fn footprint(
        self,
        image: &Image,
        level: &Level,
        query: &Query,
        linear: [bool; 3],
    ) -> [Taps; 3] {
        std::array::from_fn(|axis| {
            if axis < image.shape.axes() {
                return self.taps(query, axis, level.size[axis], linear[axis]);
            }
            let layer = query.layer.round_ties_even() as u32;
            // A cube's third coordinate counts eight for each cube, plus the face.
            let layer = if image.shape == Shape::Cube { layer / 8 * 6 + layer % 8 } else { layer };
            let index = layer.min(level.size[axis].saturating_sub(1));
            Taps { indices: [Some(index); 2], weight: 0.0 }
        })
    }

    fn fetch(
        self,
        lane: &mut Lane,
        image: &Image,
        level: &Level,
        position: [Option<u32>; 3],
    ) -> Result<Texel, Fault> {
        let format = image.format;
        let stored = match level.place(position.map(|index| index.unwrap_or(u32::MAX))) {
            Some(place) => format.decode(lane.read(place, format.bytes())?),
            None => match self.0[3].field(30, 2) {
                0 => [0; 4],
                1 => [0, 0, 0, format.one()],
                _ => [format.one(); 4],
            },
        };
        Ok(image.channels.select(stored, format))
    }

    /// Filters within one level.
    fn filter(
        self,
        lane: &mut Lane,
        image: &Image,
        query: &Query,
        level: u32,
        minify: bool,
    ) -> Result<Texel, Fault> {
        let Some(level) = image.level(level) else { return Ok([0; 4]) };
        let planar = self.0[2].bit(if minify { 22 } else { 20 });
        let deep = match self.0[2].field(24, 2) {
            0 => planar,
            filter => filter == 2,
        };
        let linear = [planar, planar, deep].map(|linear| linear && !image.format.is_integer());
        let [x, y, z] = self.footprint(image, &level, query, linear);
        blend(z.weight, |k| {
            blend(y.weight, |j| {
                blend(x.weight, |i| {
                    self.fetch(lane, image, &level, [x.indices[i], y.indices[j], z.indices[k]])
                })
            })
        })
    }

    /// The level of detail after the sampler's bias and limits.
    fn lod(self, query: &Query) -> f32 {
        let fixed = |value: i32| value as f32 / WEIGHT_STEPS;
        let (least, most) = (self.0[1].field(0, 12), self.0[1].field(12, 12));
        let biased = query.lod + fixed(self.0[2].signed_field(0, 14));
        let lod = biased.max(fixed(least as i32)).min(fixed(most as i32));
        (lod * WEIGHT_STEPS).round() / WEIGHT_STEPS
    }

    /// The level to read, and the weight of the one after it.
    fn level(self, image: &Image, lod: f32) -> (u32, f32) {
        let lod = lod.min((image.levels - 1) as f32);
        match self.0[2].field(26, 2) {
            0 => (0, 0.0),
            2 if !image.format.is_integer() => (lod as u32, lod.fract()),
            _ => (lod.round() as u32, 0.0),
        }
    }

    pub(super) fn sample(
        self,
        lane: &mut Lane,
        image: &Image,
        query: &Query,
    ) -> Result<Texel, Fault> {
        let lod = self.lod(query);
        let (level, weight) = self.level(image, lod);
        blend(weight, |next| self.filter(lane, image, query, level + next as u32, lod > 0.0))
    }

    /// One channel of each of the four texels that a linear filter would read.
    pub(super) fn gather(
        self,
        lane: &mut Lane,
        image: &Image,
        query: &Query,
        channel: usize,
    ) -> Result<Texel, Fault> {
        let mut gathered = [0; 4];
        if let Some(level) = image.level(self.level(image, self.lod(query)).0) {
            let [x, y, z] = self.footprint(image, &level, query, [true, true, false]);
            for (value, (i, j)) in gathered.iter_mut().zip([(0, 1), (1, 1), (1, 0), (0, 0)]) {
                let position = [x.indices[i], y.indices[j], z.indices[0]];
                *value = self.fetch(lane, image, &level, position)?[channel];
            }
        }
        Ok(gathered)
    }
}

/// Mixes texel 1 into texel 0. With no weight, texel 0 is passed on bit for bit.
fn blend(
    weight: f32,
    mut texel: impl FnMut(usize) -> Result<Texel, Fault>,
) -> Result<Texel, Fault> {
    let first = texel(0)?;
    if weight == 0.0 {
        return Ok(first);
    }
    let (second, weight) = (texel(1)?, f64::from(weight));
    Ok(std::array::from_fn(|channel| {
        let [a, b] = [first, second].map(|texel| f64::from(f32::from_bits(texel[channel])));
        ((a * (1.0 - weight) + b * weight) as f32).to_bits()
    }))
}
