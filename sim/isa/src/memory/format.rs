//! Texel formats, and the selection of their channels.

use half::f16;

use super::space::Lane;
use crate::bits::Bits;
use crate::engine::Vgpr;
use crate::error::ErrorKind;

/// Four channels as a shader sees them: the bits of f32, or integers.
pub(crate) type Texel = [u32; 4];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
    Srgb,
}

use Number::{Float, Sint, Snorm, Srgb, Sscaled, Uint, Unorm, Uscaled};

const ALL: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const FIXED: &[Number] = ALL.split_at(6).0;
const WIDE: &[Number] = ALL.split_at(4).1;

/// Runs of format codes: the first code, the channels' widths from the lowest bits up, and how
/// each code of the run reads them.
const FORMATS: &[(u32, &[u32], &[Number])] = &[
    (1, &[8], FIXED),
    (7, &[16], ALL),
    (14, &[8, 8], FIXED),
    (20, &[32], WIDE),
    (23, &[16, 16], ALL),
    (44, &[2, 10, 10, 10], FIXED),
    (50, &[10, 10, 10, 2], FIXED),
    (56, &[8, 8, 8, 8], FIXED),
    (62, &[32, 32], WIDE),
    (65, &[16, 16, 16, 16], ALL),
    (72, &[32, 32, 32], WIDE),
    (75, &[32, 32, 32, 32], WIDE),
    (128, &[8], &[Srgb]),
    (129, &[8, 8], &[Srgb]),
    (130, &[8, 8, 8, 8], &[Srgb]),
    (133, &[5, 6, 5], &[Unorm]),
    (134, &[5, 5, 5, 1], &[Unorm]),
    (135, &[1, 5, 5, 5], &[Unorm]),
    (136, &[4, 4, 4, 4], &[Unorm]),
];

/// How a texel is stored.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Format {
    widths: &'static [u32],
    number: Number,
}

impl Format {
    /// Four dwords that are not converted.
    pub(crate) const DWORDS: Self = Self { widths: &[32; 4], number: Uint };

    pub(crate) fn find(code: u32) -> Result<Self, ErrorKind> {
        let found = FORMATS.iter().find_map(|&(first, widths, numbers)| {
            Some(Self { widths, number: *numbers.get(code.checked_sub(first)? as usize)? })
        });
        found.ok_or_else(|| ErrorKind::Unsupported(format!("texel format {code}")))
    }

    pub(crate) fn bytes(self) -> usize {
        self.widths.iter().sum::<u32>() as usize / 8
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.number, Uint | Sint)
    }

    /// The same format, with 8-bit normalised channels read as sRGB.
    pub(crate) fn degamma(self) -> Self {
        let applies = self.number == Unorm && self.widths[0] == 8;
        if applies { Self { number: Srgb, ..self } } else { self }
    }

    /// The value 1 in the type of this format's channels.
    pub(crate) fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// Alpha is linear in an sRGB format.
    fn channel_number(self, channel: usize) -> Number {
        if self.number == Srgb && channel == 3 { Unorm } else { self.number }
    }

    pub(crate) fn decode(self, mut stored: u128) -> Texel {
        let mut texel = [0; 4];
        for (channel, &width) in self.widths.iter().enumerate() {
            let (unsigned, signed) =
                ((stored as u32).field(0, width), (stored as u32).signed_field(0, width));
            let largest = u32::MAX.field(0, width);
            texel[channel] = match self.channel_number(channel) {
                Unorm => (unsigned as f32 / largest as f32).to_bits(),
                Snorm => (signed as f32 / (largest / 2) as f32).max(-1.0).to_bits(),
                Uscaled => (unsigned as f32).to_bits(),
                Sscaled => (signed as f32).to_bits(),
                Sint => signed as u32,
                Float if width == 16 => f16::from_bits(unsigned as u16).to_f32().to_bits(),
                Uint | Float => unsigned,
                Srgb => srgb_to_linear(unsigned as f32 / largest as f32).to_bits(),
            };
            stored >>= width;
        }
        texel
    }

    /// Values outside a channel's range are clamped to it.
    pub(crate) fn encode(self, texel: Texel) -> u128 {
        self.widths.iter().enumerate().rev().fold(0, |stored, (channel, &width)| {
            let (bits, value) = (texel[channel], f32::from_bits(texel[channel]));
            let largest = u32::MAX.field(0, width);
            let positive = (largest / 2) as i32;
            let scaled = |value: f32, by: u32| (value * by as f32).round_ties_even() as i32 as u32;
            let field = match self.channel_number(channel) {
                Unorm => scaled(value.clamp(0.0, 1.0), largest),
                Snorm => scaled(value.clamp(-1.0, 1.0), largest / 2),
                Uscaled => (value as u32).min(largest),
                Sscaled => (value as i32).clamp(!positive, positive) as u32,
                Uint => bits.min(largest),
                Sint => (bits as i32).clamp(!positive, positive) as u32,
                Float if width == 16 => f16::from_f32(value).to_bits().into(),
                Float => bits,
                Srgb => scaled(linear_to_srgb(value.clamp(0.0, 1.0)), largest),
            };
            stored << width | u128::from(field & largest)
        })
    }
}

fn srgb_to_linear(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

fn linear_to_srgb(value: f32) -> f32 {
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}

/// A descriptor's four 3-bit selectors: 0 and 1 are constants, and 4 to 7 the stored channels.
#[derive(Clone, Copy)]
pub(crate) struct Channels(pub u32);

impl Channels {
    /// The stored channels in order, then zeros, and 1 for a missing alpha.
    pub(crate) fn natural(format: Format) -> Self {
        Self([0o1004, 0o1054, 0o1654, 0o7654][format.widths.len() - 1])
    }

    fn selector(self, channel: usize) -> usize {
        self.0.field(3 * channel as u32, 3) as usize
    }

    /// From stored order to the shader's.
    pub(crate) fn select(self, stored: Texel, format: Format) -> Texel {
        std::array::from_fn(|channel| match self.selector(channel) {
            1 => format.one(),
            selector @ 4.. => stored[selector - 4],
            _ => 0,
        })
    }

    /// From the shader's order to stored order.
    pub(crate) fn unselect(self, texel: Texel) -> Texel {
        std::array::from_fn(|stored| {
            let channel = (0..4).find(|&channel| self.selector(channel) == stored + 4);
            channel.map_or(0, |channel| texel[channel])
        })
    }
}

/// The registers that hold the channels which `mask` selects, with no gaps between them.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    pub first: Vgpr,
    pub mask: u32,
    /// Whether each channel takes 16 bits.
    pub half_size: bool,
}

impl Registers {
    /// Each selected channel, with its position among them.
    fn slots(self) -> impl Iterator<Item = (usize, usize)> {
        (0..4).filter(move |&channel| self.mask.bit(channel as u32)).zip(0..)
    }

    pub(crate) fn read(self, lane: &mut Lane, format: Format) -> Texel {
        let registers = lane.wave.run_mut(self.first);
        let mut texel = [0; 4];
        for (channel, slot) in self.slots() {
            let word = (registers[slot / 2][lane.lane] >> (16 * (slot % 2))) as u16;
            texel[channel] = match format.number {
                _ if !self.half_size => registers[slot][lane.lane],
                Uint => word.into(),
                Sint => word as i16 as u32,
                _ => f16::from_bits(word).to_f32().to_bits(),
            };
        }
        texel
    }

    pub(crate) fn write(self, lane: &mut Lane, format: Format, texel: Texel) {
        let registers = lane.wave.run_mut(self.first);
        for (channel, slot) in self.slots() {
            if self.half_size {
                let word = match format.is_integer() {
                    true => texel[channel] as u16,
                    false => f16::from_f32(f32::from_bits(texel[channel])).to_bits(),
                };
                let (register, shift) = (&mut registers[slot / 2][lane.lane], 16 * (slot % 2));
                *register = *register & !(0xffff << shift) | u32::from(word) << shift;
            } else {
                registers[slot][lane.lane] = texel[channel];
            }
        }
    }
}
