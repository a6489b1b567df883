//! Flat, global and scratch instructions.

use super::access::Size;
use super::space::{Place, Request, Space, Window};
use super::table::{OPCODES, Transfer};
use crate::bits::Bits;
use crate::engine::{Builder, Host, Lanes, Lowered, Op, Scalar, Sgpr, Unit, Wave};
use crate::instruction::{DecodeError, Family, Words};
use crate::text::Line;
use crate::{LDS_APERTURE, SCRATCH_APERTURE};

/// Addresses that are the sum of the first scalar source, the immediate, and the first and third
/// vector sources as low and high dword. The apertures count if the second scalar source is set.
struct Addresses;

impl Addresses {
    #[inline(always)]
    fn base(wave: &Wave, op: &Op, lane: usize) -> u64 {
        let high = u64::from(op.vector(wave, 2)[lane]) << 32;
        op.scalar_pair(wave, 0).wrapping_add(high).wrapping_add_signed((op.immediate as i32).into())
    }
}

impl Space for Addresses {
    #[inline(always)]
    fn window<H: Host>(
        wave: &mut Wave,
        op: &Op,
        unit: &mut Unit,
        request: Request,
    ) -> Option<Window> {
        let highs = op.vector(wave, 2);
        let high = highs[request.first_lane()];
        if !request.all(H::equal(highs, &Lanes::splat(high))) {
            return None;
        }
        match u64::from(high) << 32 {
            LDS_APERTURE if op.scalar(wave, 1) != 0 => {
                Window::lds::<H>(unit, op.immediate, op.vector(wave, 0), request)
            }
            SCRATCH_APERTURE if op.scalar(wave, 1) != 0 => {
                let base = op.scalar(wave, 0).wrapping_add(op.immediate);
                Window::scratch::<H>(wave, op, base, request)
            }
            _ => {
                let base = Self::base(wave, op, request.first_lane());
                Window::global::<H>(op, unit, base, op.vector(wave, 0), request)
            }
        }
    }

    fn place(wave: &Wave, op: &Op, lane: usize) -> Place {
        let (low, high) = (op.vector(wave, 0)[lane], op.vector(wave, 2)[lane]);
        // The aperture is chosen before any offset is added.
        let offset = low.wrapping_add(op.scalar(wave, 0)).wrapping_add(op.immediate);
        match u64::from(high) << 32 {
            LDS_APERTURE if op.scalar(wave, 1) != 0 => Place::Lds(offset),
            SCRATCH_APERTURE if op.scalar(wave, 1) != 0 => Place::Scratch(offset),
            _ => Place::Global(Self::base(wave, op, lane).wrapping_add(low.into())),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Segment {
    Flat,
    Scratch,
    Global,
}

/// The global opcodes whose address has the lane's index in place of a vector register.
static LANE_INDEXED: &[(u8, &str, Transfer)] = &[
    (0x16, "load_dword_addtid", Transfer::Load(Size::Dwords(1), None)),
    (0x17, "store_dword_addtid", Transfer::Store(Size::Dwords(1), None)),
];

/// A decoded flat, global or scratch instruction.
pub(crate) struct Flat {
    segment: Segment,
    name: &'static str,
    transfer: Transfer,
    lane_indexed: bool,
    address: u8,
    /// How many registers the address takes.
    address_dwords: u8,
    base: Option<Sgpr>,
    offset: i32,
    data: u8,
    result: u8,
    glc: bool,
    slc: bool,
    dlc: bool,
}

impl Flat {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let [address, data, base, result] = words.next()?.to_le_bytes();
        let segment = match first.field(13, 3) {
            0 => Segment::Flat,
            2 => Segment::Scratch,
            4 => Segment::Global,
            _ => return Err(words.illegal()),
        };
        let code = first.field(18, 7) as u8;
        let lane_indexed =
            segment == Segment::Global && LANE_INDEXED.iter().any(|row| row.0 == code);
        let table = if lane_indexed { LANE_INDEXED } else { OPCODES };
        let &(_, name, transfer) = words.find(table, |row| row.0 == code)?;
        // Scratch marks an address that is only an offset with the number of `exec_hi`.
        let offset_only = segment == Segment::Scratch && base & 0x7f == 0x7f;
        let base = Some(Sgpr(base & 0x7f))
            .filter(|&base| base != Sgpr::NULL && segment != Segment::Flat && !offset_only);
        Ok(Self {
            segment,
            name,
            transfer,
            lane_indexed,
            address,
            address_dwords: match (segment, base) {
                _ if lane_indexed || offset_only => 0,
                (Segment::Scratch, Some(_)) => 0,
                (Segment::Scratch, None) | (_, Some(_)) => 1,
                (_, None) => 2,
            },
            base,
            offset: match segment {
                Segment::Flat => first.field(0, 12) as i32,
                _ => first.signed_field(0, 12),
            },
            data,
            result,
            glc: first.bit(16),
            slc: first.bit(17),
            dlc: first.bit(12),
        })
    }
}

impl Family for Flat {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        builder.for_each_half(|builder| {
            let low = match self.address_dwords {
                _ if self.lane_indexed => super::lane_offsets(builder, Sgpr::ZERO),
                0 => builder.constant(0),
                _ => builder.vgpr(self.address).into(),
            };
            let high = match (self.segment, self.address_dwords) {
                (Segment::Scratch, _) => builder.constant(SCRATCH_APERTURE >> 32),
                (_, 2) => builder.vgpr(self.address.wrapping_add(1)).into(),
                _ => builder.constant(0),
            };
            self.transfer.emit::<Addresses>(builder, [self.data, self.result], self.glc, |op| {
                op.set_scalar(0, self.base.map_or(Scalar::Constant(0), Scalar::Register));
                op.set_scalar(1, Scalar::Constant((self.segment != Segment::Global).into()));
                (op.sources[0], op.sources[2], op.immediate) = (low, high, self.offset as u32);
            });
            Ok(())
        })
    }

    fn write(&self, line: &mut Line) {
        line.push(match self.segment {
            Segment::Flat => "flat_",
            Segment::Scratch => "scratch_",
            Segment::Global => "global_",
        });
        line.push(self.name).vgprs(self.result, self.transfer.result_dwords(self.glc));
        if self.address_dwords == 0 && !self.lane_indexed {
            line.operand("off");
        }
        line.vgprs(self.address, self.address_dwords).vgprs(self.data, self.transfer.data_dwords());
        match (self.segment, self.base) {
            (Segment::Flat, _) => &mut *line,
            (_, None) => line.operand("off"),
            (_, Some(base)) => line.sgprs(base, 1 + u8::from(self.segment == Segment::Global)),
        };
        line.number("offset", self.offset);
        line.flag("glc", self.glc).flag("slc", self.slc).flag("dlc", self.dlc);
    }
}
