//! Buffer descriptors, and the address space that they describe.

use super::space::{Place, Request, Space, Window};
use crate::bits::Bits;
use crate::engine::{Builder, ComputeUnit, Host, Lanes, Op, Scalar, Wave};

/// A buffer's descriptor.
#[derive(Clone, Copy)]
pub(crate) struct BufferResource(pub [u32; 4]);

impl BufferResource {
    /// The descriptor of a wave's scratch memory: swizzled, and indexed by lane.
    pub(crate) const SCRATCH: Self = Self([0, 1 << 31, u32::MAX, 1 << 23]);

    #[inline(always)]
    pub(crate) fn base(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1].field(0, 16)) << 32
    }

    #[inline(always)]
    fn stride(self) -> u32 {
        self.0[1].field(16, 14)
    }

    #[inline(always)]
    fn records(self) -> u32 {
        self.0[2]
    }

    /// In bytes, as scalar instructions see it.
    pub(crate) fn size(self) -> u64 {
        u64::from(self.records()) * u64::from(self.stride().max(1))
    }

    #[inline(always)]
    fn swizzled(self) -> bool {
        self.0[1].bit(31)
    }

    #[inline(always)]
    fn adds_lane(self) -> bool {
        self.0[3].bit(23)
    }

    #[inline(always)]
    fn is_scratch(self) -> bool {
        self.swizzled() && self.adds_lane() && self.stride() == 0
    }

    /// What is checked, numbered as RDNA's descriptors number it. CDNA has no such field: it checks
    /// the index if the access has one, and else the offset.
    #[inline(always)]
    fn range_check(self, addressing: u32) -> u32 {
        match addressing & Buffered::CDNA != 0 {
            true if addressing & Buffered::INDEXED != 0 && self.stride() != 0 => 1,
            true => 3,
            false => self.0[3].field(28, 2),
        }
    }

    /// How many bytes are in range from an offset into a record.
    fn bytes_in_range(self, addressing: u32, index: u32, offset: u32, scalar_offset: u32) -> u32 {
        match self.range_check(addressing) {
            0 | 1 if index >= self.records() => 0,
            0 => self.stride().saturating_sub(offset),
            2 if self.records() == 0 => 0,
            1 | 2 => u32::MAX,
            _ => self.records().saturating_sub(scalar_offset).saturating_sub(offset),
        }
    }
}

/// The buffer that the op's `extra` describes. The first vector source is an offset and the third
/// an index. The scalar sources are an offset and [`Buffered::addressing`].
pub(super) struct Buffered;

impl Buffered {
    const CDNA: u32 = 1 << 8;
    const INDEXED: u32 = 1 << 9;

    /// The base-2 logarithm of the wave's size, and the two flags above.
    pub(super) fn addressing(builder: &Builder, has_index: bool) -> Scalar {
        let cdna = if builder.generation.is_cdna() { Self::CDNA } else { 0 };
        let indexed = if has_index { Self::INDEXED } else { 0 };
        Scalar::Constant((builder.last_lane().count_ones() | cdna | indexed).into())
    }

    /// Scalar offsets into scratch memory count the bytes of all lanes.
    #[inline(always)]
    fn private_base(wave: &Wave, op: &Op, buffer: BufferResource) -> u32 {
        let whole_wave = buffer.0[0].wrapping_add(op.scalar(wave, 0));
        whole_wave.wrapping_shr(op.scalar(wave, 1)).wrapping_add(op.immediate)
    }
}

impl Space for Buffered {
    #[inline(always)]
    fn window<H: Host>(
        wave: &mut Wave,
        op: &Op,
        unit: &mut ComputeUnit,
        request: Request,
    ) -> Option<Window> {
        let buffer = BufferResource(wave.sgprs(op.extra));
        if buffer.is_scratch() {
            return Window::scratch::<H>(wave, op, Self::private_base(wave, op, buffer), request);
        }
        let addressing = op.scalar(wave, 1);
        let has_records =
            addressing & Self::INDEXED != 0 || buffer.adds_lane() || buffer.swizzled();
        if buffer.range_check(addressing) != 3 || has_records && buffer.stride() != 0 {
            return None;
        }
        let (offsets, scalar_offset) = (op.vector(wave, 0), op.scalar(wave, 0));
        let offsets = Lanes::from_fn(|lane| offsets[lane].wrapping_add(op.immediate));
        let limit = buffer.records().checked_sub(scalar_offset)?.checked_sub(request.bytes)?;
        if !request.all(H::at_most(&offsets, limit)) {
            return None;
        }
        Window::global::<H>(op, unit, buffer.base() + u64::from(scalar_offset), &offsets, request)
    }

    fn place(wave: &Wave, op: &Op, lane: usize) -> Place {
        let buffer = BufferResource(wave.sgprs(op.extra));
        let offset = op.vector(wave, 0)[lane];
        if buffer.is_scratch() {
            return Place::Scratch(offset.wrapping_add(Self::private_base(wave, op, buffer)));
        }
        if buffer.swizzled() && buffer.stride() != 0 {
            return Place::Unsupported("swizzled buffers other than scratch memory");
        }
        let (offset, scalar_offset) = (offset.wrapping_add(op.immediate), op.scalar(wave, 0));
        let lane_index = if buffer.adds_lane() { 32 * u32::from(op.half) + lane as u32 } else { 0 };
        let index = op.vector(wave, 2)[lane].wrapping_add(lane_index);
        let record = u64::from(index) * u64::from(buffer.stride());
        let address = buffer.base() + record + u64::from(scalar_offset) + u64::from(offset);
        Place::Clipped(
            address,
            buffer.bytes_in_range(op.scalar(wave, 1), index, offset, scalar_offset) as usize,
        )
    }
}
