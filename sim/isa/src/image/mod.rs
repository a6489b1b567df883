//! Image instructions, which are behind HIP's arrays, surfaces and textures.

mod opcode;
mod resource;
mod sampler;

use half::f16;
use opcode::{Lod, Meaning, Sampling};
use resource::{Image, Shape};
use sampler::{Query, Sampler};

use crate::bits::Bits;
use crate::decode::{DecodeError, Family, Words, unsupported};
use crate::engine::{Builder, ComputeUnit, Fault, Lowered, Op, Sgpr, Vgpr, Wave, active};
use crate::error::ErrorKind;
use crate::isa::{Generation, Isa};
use crate::memory::{self, Atomic, Format, Lane, Place, Registers};
use crate::text::Line;

/// The most address registers that an instruction can name.
const ADDRESSES: usize = 13;

/// An image instruction of a GPU other than gfx1030. Only its length is known.
pub(crate) struct Unmodelled(&'static Isa);

impl Unmodelled {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        words.next()?;
        let has_more_addresses = words.generation() == Generation::Rdna3 && first.bit(0);
        if has_more_addresses || words.generation() == Generation::Rdna4 {
            words.next()?;
        }
        Ok(Self(words.isa))
    }
}

impl Family for Unmodelled {
    fn lower(&self, _: &mut Builder) -> Lowered {
        Err(ErrorKind::Unsupported(format!("images on {}", self.0.name())))
    }

    fn write(&self, line: &mut Line) {
        line.push("image");
    }
}

/// A decoded MIMG instruction of gfx1030.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    code: u32,
    meaning: Meaning,
    /// The first word, for its flags.
    flags: u32,
    shape: Shape,
    addresses: [u8; ADDRESSES],
    /// Whether the address registers are named one by one.
    scattered: bool,
    data: u8,
    resource: Sgpr,
    sampler: Sgpr,
    half_addresses: bool,
    half_data: bool,
}

// Bits of the first word.
const DLC: u32 = 7;
const UNORM: u32 = 12;
const GLC: u32 = 13;
const R128: u32 = 15;
const TFE: u32 = 16;
const LWE: u32 = 17;
const SLC: u32 = 25;

impl Access {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let second = words.next()?;
        let code = first.field(18, 7) | first.field(0, 1) << 7;
        let mut addresses = std::array::from_fn(|index| second.byte(0).wrapping_add(index as u8));
        let extra_words = first.field(1, 2) as usize;
        for four in addresses[1..].chunks_mut(4).take(extra_words) {
            four.copy_from_slice(&words.next()?.to_le_bytes());
        }
        Ok(Self {
            code,
            meaning: Meaning::decode(code).ok_or(words.illegal())?,
            flags: first,
            shape: Shape::decode(first.field(3, 3)),
            addresses,
            scattered: extra_words > 0,
            data: second.byte(8),
            resource: Sgpr(4 * second.field(16, 5) as u8),
            sampler: Sgpr(4 * second.field(21, 5) as u8),
            half_addresses: second.bit(30),
            half_data: second.bit(31),
        })
    }

    /// The channels that the data registers hold.
    fn channel_mask(&self) -> u32 {
        match self.meaning {
            Meaning::Sample(Sampling { gather: true, .. }) => 0xf,
            _ => self.flags.field(8, 4).max(1),
        }
    }

    fn run(&self, wave: &mut Wave, op: &Op, unit: &mut ComputeUnit) -> Result<(), Fault> {
        if !unit.memory.device.has_images() {
            return Err(ErrorKind::Unsupported("images".into()).into());
        }
        let mut descriptor = wave.sgprs::<8>(self.resource);
        if self.flags.bit(R128) {
            descriptor[4..].fill(0);
        }
        let mut image = Image::decode(descriptor)?;
        let sampler = Sampler(wave.sgprs(self.sampler));
        if let (Meaning::Sample(_), Some(image)) = (self.meaning, &mut image)
            && sampler.check()?.degamma()
        {
            image.format = image.format.degamma();
        }
        let half = usize::from(op.half);
        let first = Vgpr::named(self.data.into(), half);
        let registers = Registers { first, mask: self.channel_mask(), half_size: self.half_data };
        let named = self.addresses.map(|number| Vgpr::named(number.into(), half));
        for index in active(wave[op.exec]) {
            let dwords = named.map(|register| wave[register][index]);
            let addresses = Addresses { dwords, position: 0 };
            let lane = &mut Lane::new(wave, op, unit, index);
            match &image {
                Some(image) => self.run_lane(lane, image, sampler, addresses, registers)?,
                None if matches!(self.meaning, Meaning::Store { .. }) => {}
                None => registers.write(lane, Format::DWORDS, [0; 4]),
            }
        }
        Ok(())
    }

    fn run_lane(
        &self,
        lane: &mut Lane,
        image: &Image,
        sampler: Sampler,
        mut addresses: Addresses,
        registers: Registers,
    ) -> Result<(), Fault> {
        let format = image.format;
        match self.meaning {
            Meaning::Load { mip } => {
                let stored = lane.read(self.place(image, addresses, mip), format.bytes())?;
                registers.write(lane, format, image.channels.select(format.decode(stored), format));
            }
            Meaning::Store { mip } => {
                let stored = format.encode(image.channels.unselect(registers.read(lane, format)));
                lane.write(self.place(image, addresses, mip), format.bytes(), stored)?;
            }
            Meaning::Update(atomic) => {
                self.update(lane, self.place(image, addresses, false), atomic, registers)?;
            }
            Meaning::Size => {
                let level = image.level(addresses.integer(self.half_addresses));
                let [width, height, depth] = level.map_or([0; 3], |level| level.size);
                let height = if image.shape == Shape::Lines { depth } else { height };
                registers.write(lane, Format::DWORDS, [width, height, depth, image.levels]);
            }
            Meaning::Sample(sampling) => {
                let query = self.query(image, sampler, sampling, addresses)?;
                let texel = if sampling.gather {
                    let channel = self.flags.field(8, 4).trailing_zeros() as usize % 4;
                    sampler.gather(lane, image, &query, channel)?
                } else {
                    sampler.sample(lane, image, &query)?
                };
                registers.write(lane, format, texel);
            }
            Meaning::Missing => return Err(unsupported(&opcode::name(self.code)).into()),
        }
        Ok(())
    }

    /// The texel at integer coordinates.
    fn place(&self, image: &Image, mut addresses: Addresses, mip: bool) -> Place {
        let mut next = || addresses.integer(self.half_addresses);
        let mut position = [0; 3];
        position[..self.shape.axes()].fill_with(&mut next);
        if self.shape.is_layered() {
            position[2] = next();
        }
        let level = image.level(if mip { next() } else { 0 });
        level.and_then(|level| level.place(position)).unwrap_or(Place::NOWHERE)
    }

    fn update(
        &self,
        lane: &mut Lane,
        place: Place,
        atomic: Atomic,
        registers: Registers,
    ) -> Result<(), Fault> {
        let dwords = (registers.mask.count_ones() as u8 / atomic.operands()).clamp(1, 2);
        let data = registers.read(lane, Format::DWORDS).map(u64::from);
        let [a, b] = match dwords {
            1 => [data[0], data[1]],
            _ => [data[0] | data[1] << 32, data[2] | data[3] << 32],
        };
        let old =
            lane.update(place, 4 * usize::from(dwords), |old| atomic.apply(dwords, old, a, b))?;
        if self.flags.bit(GLC) {
            let result = Registers { mask: (1 << dwords) - 1, ..registers };
            result.write(lane, Format::DWORDS, [old as u32, (old >> 32) as u32, 0, 0]);
        }
        Ok(())
    }

    fn query(
        &self,
        image: &Image,
        sampler: Sampler,
        sampling: Sampling,
        mut addresses: Addresses,
    ) -> Result<Query, ErrorKind> {
        let unnormalised = sampler.unnormalised() || self.flags.bit(UNORM);
        let mut query = Query { unnormalised, ..Query::default() };
        if sampling.offsets {
            let packed = addresses.integer(false);
            query.offsets = [0, 8, 16].map(|low| packed.signed_field(low, 6));
        }
        match sampling.lod {
            // A compute shader's lanes are no pixels, so implicit derivatives count as level 0.
            Lod::Biased => query.lod = addresses.float(false),
            Lod::Gradients if sampler.anisotropic() => {
                return Err(ErrorKind::Unsupported("anisotropic filtering".into()));
            }
            Lod::Gradients => {
                let size =
                    image.level(0).filter(|_| !unnormalised).map_or([1; 3], |level| level.size);
                let [horizontal, vertical] = [(); 2].map(|()| {
                    addresses.align();
                    let sizes = size.iter().take(self.shape.axes());
                    sizes
                        .map(|&size| {
                            (addresses.float(sampling.half_gradients) * size as f32).powi(2)
                        })
                        .sum()
                });
                query.lod = f32::max(horizontal, vertical).log2() / 2.0;
            }
            _ => {}
        }
        addresses.align();
        let mut next = || addresses.float(self.half_addresses);
        query.position[..self.shape.axes()].fill_with(&mut next);
        if self.shape.is_layered() {
            query.layer = next();
        }
        if self.shape == Shape::Cube {
            // The coordinates on a face run from 1 to 2.
            query.position = query.position.map(|coordinate| coordinate - 1.0);
        }
        if sampling.lod == Lod::Explicit {
            query.lod = next();
        }
        if sampling.clamp {
            query.lod = query.lod.max(next());
        }
        Ok(query)
    }

    /// How many address registers the instruction reads.
    fn address_dwords(&self) -> usize {
        let dwords = |values: usize, half: bool| values.div_ceil(1 + usize::from(half));
        let coordinates = |extra: bool| {
            dwords(self.shape.coordinates() + usize::from(extra), self.half_addresses)
        };
        match self.meaning {
            Meaning::Load { mip } | Meaning::Store { mip } => coordinates(mip),
            Meaning::Update(_) | Meaning::Missing => coordinates(false),
            Meaning::Size => 1,
            Meaning::Sample(sampling) => {
                let gradients = 2 * dwords(self.shape.axes(), sampling.half_gradients);
                let leading = [sampling.offsets, sampling.lod == Lod::Biased, sampling.compare];
                leading.into_iter().map(usize::from).sum::<usize>()
                    + if sampling.lod == Lod::Gradients { gradients } else { 0 }
                    + coordinates(sampling.lod == Lod::Explicit || sampling.clamp)
            }
        }
    }
}

/// One lane's address registers, read as a sequence of 16-bit and 32-bit values.
struct Addresses {
    dwords: [u32; ADDRESSES],
    /// In units of 16 bits.
    position: usize,
}

impl Addresses {
    fn align(&mut self) {
        self.position = self.position.next_multiple_of(2);
    }

    fn integer(&mut self, half: bool) -> u32 {
        let dword = self.dwords[self.position / 2];
        let value = if half { dword.field(16 * (self.position as u32 % 2), 16) } else { dword };
        self.position += if half { 1 } else { 2 };
        value
    }

    fn float(&mut self, half: bool) -> f32 {
        let bits = self.integer(half);
        if half { f16::from_bits(bits as u16).to_f32() } else { f32::from_bits(bits) }
    }
}

impl Family for Access {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        let name = || opcode::name(self.code);
        if matches!(
            self.meaning,
            Meaning::Missing | Meaning::Sample(Sampling { compare: true, .. })
        ) {
            return Err(unsupported(&name()));
        }
        if self.flags.bit(TFE) || self.flags.bit(LWE) {
            return Err(unsupported(&format!("{} with tfe or lwe", name())));
        }
        builder.for_each_half(|builder| {
            if self.flags.bit(GLC) {
                memory::poll(builder);
            }
            let this = *self;
            builder.call(move |wave, op, unit| this.run(wave, op, unit));
            Ok(())
        })
    }

    fn write(&self, line: &mut Line) {
        let channels = self.channel_mask().count_ones() as u8;
        let dwords =
            channels.div_ceil(1 + u8::from(self.half_data)) + u8::from(self.flags.bit(TFE));
        line.push(opcode::name(self.code)).vgprs(self.data.into(), dwords);
        let count = self.address_dwords();
        if self.scattered {
            let names: Vec<_> =
                self.addresses.iter().take(count).map(|n| format!("v{n}")).collect();
            line.operand(format_args!("[{}]", names.join(", ")));
        } else {
            line.vgprs(self.addresses[0].into(), count as u8);
        }
        line.sgprs(self.resource, if self.flags.bit(R128) { 4 } else { 8 });
        if matches!(self.meaning, Meaning::Sample(_)) {
            line.sgprs(self.sampler, 4);
        }
        line.number("dmask", self.flags.field(8, 4));
        line.push(format_args!(" dim:SQ_RSRC_IMG_{}", self.shape.name()));
        for (name, bit) in
            [("unorm", UNORM), ("glc", GLC), ("slc", SLC), ("dlc", DLC), ("r128", R128)]
        {
            line.flag(name, self.flags.bit(bit));
        }
        line.flag("a16", self.half_addresses).flag("tfe", self.flags.bit(TFE));
        line.flag("lwe", self.flags.bit(LWE)).flag("d16", self.half_data);
    }
}
