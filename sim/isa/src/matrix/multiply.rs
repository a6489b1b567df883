//! The micro-kernel behind every matrix instruction.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::layout::{Layout, Strip};
use super::shape::Element;
use crate::bits::Bits;
use crate::engine::{Builder, Host, LANES, Lanes, VectorRoutine, Vgpr, Wave};
use crate::isa::Generation;
use crate::minifloat::Minifloat;

/// A or B.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub register: u16,
    pub element: Element,
    /// Whether an integer is signed.
    pub signed: bool,
    /// The bits to flip in each register, which negates floats.
    pub flips: u32,
}

/// Where C is.
#[derive(Clone, Copy)]
pub(super) enum Addend {
    Registers(u16),
    /// The bits of every element.
    Constant(u64),
}

/// One matrix instruction, with its modifiers worked out.
pub(super) struct Multiplication {
    pub generation: Generation,
    pub layout: Layout,
    pub strips: Vec<Strip>,
    pub factors: [Factor; 2],
    /// The lane that each lane of B is replaced with.
    pub b_lanes: Option<fn(usize) -> usize>,
    /// The register and the first bit of the places of a sparse A's elements.
    pub indices: Option<(u16, u32)>,
    pub addend: Addend,
    /// The bits of an element of C to clear, and then to flip.
    pub addend_signs: [u64; 2],
    pub result: u16,
    pub output: Element,
    /// The lowest bit of the first element of C and D.
    pub first_bit: usize,
    pub clamp: bool,
}

impl Multiplication {
    pub(super) fn emit(self, builder: &mut Builder) {
        let few = self.layout.inputs_per_lane() <= 4;
        match (self.output, self.layout.width()) {
            (Element::F64, 4) => self.emit_as::<f64, 4, 1>(builder),
            (Element::F64, _) => self.emit_as::<f64, 16, 1>(builder),
            (Element::Integer(_), 4) => self.emit_as::<i32, 4, 4>(builder),
            (Element::Integer(_), _) => self.emit_as::<i32, 16, 16>(builder),
            (_, 4) => self.emit_as::<f32, 4, 4>(builder),
            _ if few => self.emit_as::<f32, 16, 4>(builder),
            _ => self.emit_as::<f32, 16, 16>(builder),
        }
    }

    fn emit_as<T: Number, const WIDTH: usize, const MOST: usize>(self, builder: &mut Builder) {
        builder.call_vectorised(Kernel::<T, WIDTH, MOST>(self, PhantomData));
    }
}

/// The type in which products are summed.
trait Number: Copy + Default + Send + 'static {
    /// One element of each of 32 lanes of a factor.
    fn unpack<H: Host>(
        wave: &Wave,
        factor: Factor,
        generation: Generation,
        index: usize,
        half: usize,
    ) -> [Self; LANES];
    fn multiply_add(self, factor: Self, sum: Self) -> Self;
    fn from_bits(bits: u64) -> Self;
    fn to_bits(self) -> u64;

    /// Adds C to the sum of the products.
    #[inline(always)]
    fn finish(self, _addend: Self, _clamp: bool) -> Self {
        self
    }

    /// What the sum of the products starts from. It is C, unless `finish` adds that.
    #[inline(always)]
    fn start(addend: Self) -> Self {
        addend
    }
}

/// The register that holds an element, shifted to have that at the bottom.
#[inline(always)]
fn field(wave: &Wave, factor: Factor, index: usize, half: usize) -> Lanes {
    let low = index * factor.element.bits();
    let register = &wave[Vgpr::named(factor.register + (low / 32) as u16, half)];
    Lanes::from_fn(|lane| (register[lane] ^ factor.flips) >> (low % 32))
}

impl Number for f32 {
    #[inline(always)]
    fn unpack<H: Host>(
        wave: &Wave,
        factor: Factor,
        generation: Generation,
        index: usize,
        half: usize,
    ) -> [Self; LANES] {
        let bits = field(wave, factor, index, half);
        let singles = match factor.element {
            Element::F16 => H::widen(&bits),
            Element::Bf16 => Lanes::from_fn(|lane| bits[lane] << 16),
            Element::Xf32 => Lanes::from_fn(|lane| bits[lane] & !0x1fff),
            Element::Fp8 | Element::Bf8 => {
                let format = Minifloat::new(generation, factor.element == Element::Bf8);
                Lanes::from_fn(|lane| format.widen(bits[lane]).to_bits())
            }
            _ => bits,
        };
        bytemuck::cast(singles.0)
    }

    #[inline(always)]
    fn multiply_add(self, factor: Self, sum: Self) -> Self {
        self.mul_add(factor, sum)
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    #[inline(always)]
    fn to_bits(self) -> u64 {
        self.to_bits().into()
    }
}

impl Number for f64 {
    #[inline(always)]
    fn unpack<H: Host>(
        wave: &Wave,
        factor: Factor,
        _: Generation,
        _: usize,
        half: usize,
    ) -> [Self; LANES] {
        let low = &wave[Vgpr::named(factor.register, half)];
        let high = &wave[Vgpr::named(factor.register + 1, half)];
        let mut values = [0.0; LANES];
        for (lane, value) in values.iter_mut().enumerate() {
            *value =
                Self::from_bits(u64::from(low[lane]) | u64::from(high[lane] ^ factor.flips) << 32);
        }
        values
    }

    #[inline(always)]
    fn multiply_add(self, factor: Self, sum: Self) -> Self {
        self.mul_add(factor, sum)
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[inline(always)]
    fn to_bits(self) -> u64 {
        self.to_bits()
    }
}

impl Number for i32 {
    #[inline(always)]
    fn unpack<H: Host>(
        wave: &Wave,
        factor: Factor,
        _: Generation,
        index: usize,
        half: usize,
    ) -> [Self; LANES] {
        let (bits, width) = (field(wave, factor, index, half), factor.element.bits() as u32);
        let integers = match factor.signed {
            true => Lanes::from_fn(|lane| bits[lane].signed_field(0, width) as u32),
            false => Lanes::from_fn(|lane| bits[lane].field(0, width)),
        };
        bytemuck::cast(integers.0)
    }

    #[inline(always)]
    fn multiply_add(self, factor: Self, sum: Self) -> Self {
        self * factor + sum
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        bits as Self
    }

    #[inline(always)]
    fn to_bits(self) -> u64 {
        (self as u32).into()
    }

    #[inline(always)]
    fn finish(self, addend: Self, clamp: bool) -> Self {
        if clamp { self.saturating_add(addend) } else { self.wrapping_add(addend) }
    }

    #[inline(always)]
    fn start(_: Self) -> Self {
        0
    }
}

/// A multiplication in strips of `WIDTH` lanes, with at most `MOST` elements of B in a lane.
struct Kernel<T, const WIDTH: usize, const MOST: usize>(Multiplication, PhantomData<T>);

/// A factor's elements, each for all lanes of the wave.
type Unpacked<T, const MOST: usize> = [[T; 2 * LANES]; MOST];

impl<T: Number, const WIDTH: usize, const MOST: usize> Kernel<T, WIDTH, MOST> {
    #[inline(always)]
    fn unpack<H: Host>(
        &self,
        wave: &Wave,
        factor: Factor,
        count: usize,
        into: &mut Unpacked<T, MOST>,
    ) {
        for (index, element) in into[..count].iter_mut().enumerate() {
            for (half, values) in
                element.as_chunks_mut().0[..self.0.layout.halves()].iter_mut().enumerate()
            {
                *values = T::unpack::<H>(wave, factor, self.0.generation, index, half);
            }
        }
    }

    /// The register that holds a bit of a strip, from `first` on, and which of its strips that is.
    #[inline(always)]
    fn place(first: u16, bit: usize, strip: &Strip) -> (Vgpr, usize) {
        (Vgpr::named(first + (bit / 32) as u16, strip.lane / LANES % 2), strip.lane % LANES / WIDTH)
    }

    /// A strip of C, whose element starts at `bit`.
    #[inline(always)]
    fn addend(&self, wave: &Wave, strip: &Strip, bit: usize) -> [T; WIDTH] {
        let dword = |index: usize| match self.0.addend {
            Addend::Constant(value) => [(value >> (32 * index)) as u32; WIDTH],
            Addend::Registers(first) => {
                let (register, strip) = Self::place(first, bit + 32 * index, strip);
                wave[register].as_chunks().0[strip]
            }
        };
        let (low, high) = (dword(0), if size_of::<T>() == 8 { dword(1) } else { [0; WIDTH] });
        let ([clear, flip], mut values) = (self.0.addend_signs, [T::default(); WIDTH]);
        if self.0.output.bits() == 16 {
            let shift = if matches!(self.0.addend, Addend::Constant(_)) { 0 } else { bit % 32 };
            for lane in 0..WIDTH {
                let bits = u64::from(low[lane] >> shift) & !clear ^ flip;
                values[lane] = T::from_bits(widen(bits as u16, self.0.output).to_bits().into());
            }
        } else {
            for lane in 0..WIDTH {
                let bits = u64::from(low[lane]) | u64::from(high[lane]) << 32;
                values[lane] = T::from_bits(bits & !clear ^ flip);
            }
        }
        values
    }

    /// Writes a strip of D, whose element starts at `bit`.
    #[inline(always)]
    fn store(&self, wave: &mut Wave, strip: &Strip, bit: usize, values: [T; WIDTH]) {
        for dword in 0..size_of::<T>() / 4 {
            let (register, strip) = Self::place(self.0.result, bit + 32 * dword, strip);
            let words = &mut wave[register].as_chunks_mut::<WIDTH>().0[strip];
            if self.0.output.bits() == 16 {
                for (word, value) in words.iter_mut().zip(values) {
                    let narrowed = narrow(f32::from_bits(value.to_bits() as u32), self.0.output);
                    *word = *word & !(0xffff << (bit % 32)) | u32::from(narrowed) << (bit % 32);
                }
            } else {
                for lane in 0..WIDTH {
                    words[lane] = (values[lane].to_bits() >> (32 * dword)) as u32;
                }
            }
        }
    }
}

fn widen(bits: u16, element: Element) -> f32 {
    if element == Element::F16 {
        f16::from_bits(bits).to_f32()
    } else {
        bf16::from_bits(bits).to_f32()
    }
}

fn narrow(value: f32, element: Element) -> u16 {
    if element == Element::F16 {
        f16::from_f32(value).to_bits()
    } else {
        bf16::from_f32(value).to_bits()
    }
}

/// Moves each of a sparse A's elements to its place among four, which two bits of `indices` give.
#[inline(never)]
fn spread<T: Number>(a: &mut [[T; 2 * LANES]], indices: [u32; 2 * LANES], first_bit: u32) {
    for four in (0..a.len() / 4).rev() {
        let given = [a[2 * four], a[2 * four + 1]];
        a[4 * four..][..4].fill([T::default(); 2 * LANES]);
        for (index, values) in given.iter().enumerate() {
            let low = first_bit + 2 * (2 * four + index) as u32;
            for (lane, &value) in values.iter().enumerate() {
                a[4 * four + indices[lane].field(low, 2) as usize][lane] = value;
            }
        }
    }
}

impl<T: Number, const WIDTH: usize, const MOST: usize> VectorRoutine for Kernel<T, WIDTH, MOST> {
    /// All lanes take part, whatever EXEC holds.
    #[inline(always)]
    fn run<H: Host>(&self, wave: &mut Wave) {
        let Multiplication { layout, factors, indices, .. } = self.0;
        let (count, pitch) = (layout.inputs_per_lane().min(MOST), layout.output_pitch());
        let [mut a, mut b] = [[[T::default(); 2 * LANES]; MOST]; 2];
        self.unpack::<H>(wave, factors[0], count >> u8::from(indices.is_some()), &mut a);
        self.unpack::<H>(wave, factors[1], count, &mut b);
        if let Some((register, first_bit)) = indices {
            spread(&mut a[..count], wave.lanes(register), first_bit);
        }
        if let Some(source) = self.0.b_lanes {
            b = b.map(|element| std::array::from_fn(|lane| element[source(lane)]));
        }
        // The sums of four strips do not wait for each other.
        for strips in self.0.strips.as_chunks::<4>().0 {
            let mut addends = [[T::default(); WIDTH]; 4];
            let mut sums = addends;
            for (index, strip) in strips.iter().enumerate() {
                addends[index] = self.addend(wave, strip, self.0.first_bit + pitch * strip.element);
                for lane in 0..WIDTH {
                    sums[index][lane] = T::start(addends[index][lane]);
                }
            }
            for offset in (0..layout.groups).map(|group| group * layout.stride) {
                for (a, b) in a[..count].iter().zip(&b) {
                    for (strip, sums) in strips.iter().zip(&mut sums) {
                        let factor = a[(strip.a + offset) % 64];
                        let row = &b.as_chunks::<WIDTH>().0[(strip.b + offset) % 64 / WIDTH];
                        for lane in 0..WIDTH {
                            sums[lane] = factor.multiply_add(row[lane], sums[lane]);
                        }
                    }
                }
            }
            for (index, strip) in strips.iter().enumerate() {
                for lane in 0..WIDTH {
                    sums[index][lane] =
                        sums[index][lane].finish(addends[index][lane], self.0.clamp);
                }
                self.store(wave, strip, self.0.first_bit + pitch * strip.element, sums[index]);
            }
        }
    }
}
