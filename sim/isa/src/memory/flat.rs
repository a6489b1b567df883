//! Flat, global and scratch instructions.

use super::access::Size;
use super::cache_policy::{CachePolicy, invalidate};
use super::lds::{lane_offsets, load_to_lds};
use super::space::{Place, Request, Space, Window};
use super::transfer::Transfer;
use crate::bits::Bits;
use crate::decode::{DecodeError, Family, Words, unsupported};
use crate::device::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::engine::{Builder, ComputeUnit, Host, Lanes, Lowered, Op, Scalar, Sgpr, Vgpr, Wave};
use crate::isa::Generation;
use crate::text::Line;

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
        unit: &mut ComputeUnit,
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Plain(Transfer),
    /// The address has the lane's index in place of a vector register.
    LaneIndexed(Transfer),
    LoadToLds(Size),
    Invalidate,
    WriteBack,
    Missing,
}

impl Meaning {
    /// The meaning of a mnemonic without its segment.
    fn find(name: &str) -> Option<Self> {
        const DWORD: Size = Size::Dwords(1);
        Some(match name {
            "load_dword_addtid" | "load_addtid_b32" => {
                Self::LaneIndexed(Transfer::Load(DWORD, None))
            }
            "store_dword_addtid" | "store_addtid_b32" => {
                Self::LaneIndexed(Transfer::Store(DWORD, None))
            }
            "inv" | "wbinv" => Self::Invalidate,
            "wb" => Self::WriteBack,
            "load_block"
            | "store_block"
            | "load_tr_b64"
            | "load_tr_b128"
            | "atomic_ordered_add_b64" => Self::Missing,
            _ if name.contains("_lds_") => Self::find(&name.replace("_lds_", "_"))?.to_lds()?,
            _ => Self::Plain(Transfer::find(name)?),
        })
    }

    fn to_lds(self) -> Option<Self> {
        match self {
            Self::Plain(Transfer::Load(size, None)) if size.dwords() == 1 => {
                Some(Self::LoadToLds(size))
            }
            _ => None,
        }
    }
}

/// The fields that generations keep in different places.
struct Fields {
    code: u32,
    segment: u32,
    /// The registers of the address, the data and the result.
    vgprs: [u16; 3],
    base: Option<Sgpr>,
    /// Whether a scratch address has a vector register.
    has_vgpr: bool,
    offset: i32,
    policy: CachePolicy,
    /// Whether a flag sends the data to the LDS.
    lds: bool,
}

impl Fields {
    fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let (second, generation) = (words.next()?, words.generation());
        let [address, data, base, result] = second.to_le_bytes().map(u16::from);
        let register = |field: u32| Some(words.sgpr(field)).filter(|&base| base != Sgpr::NULL);
        let policy = |bits: [u32; 3]| CachePolicy::new(generation, bits.map(|bit| first.bit(bit)));
        // Before RDNA 3, the number of `exec_hi` marks an address with no scalar register.
        let off = base & 0x7f == 0x7f;
        let rdna2 = Self {
            code: first.field(18, 7),
            segment: first.field(14, 2),
            vgprs: [address, data, result],
            base: register(base.into()).filter(|_| !off),
            has_vgpr: register(base.into()).is_none(),
            offset: first.signed_field(0, 12),
            policy: policy([16, 17, 12]),
            lds: first.bit(13),
        };
        Ok(match generation {
            Generation::Cdna2 | Generation::Cdna3 => {
                let file = Vgpr::AGPRS * u16::from(second.bit(23));
                let is_cdna2 = generation == Generation::Cdna2;
                Self {
                    vgprs: [address, file + data, file + result],
                    has_vgpr: if is_cdna2 { off } else { first.bit(13) },
                    offset: first.signed_field(0, 13),
                    policy: policy([16, 17, 25]),
                    lds: is_cdna2 && first.bit(13),
                    ..rdna2
                }
            }
            Generation::Rdna2 if rdna2.lds => return Err(words.illegal()),
            Generation::Rdna2 if rdna2.segment == 0 => {
                Self { offset: first.field(0, 12) as i32, ..rdna2 }
            }
            Generation::Rdna2 => rdna2,
            Generation::Rdna3 => Self {
                segment: first.field(16, 2),
                has_vgpr: second.bit(23),
                offset: first.signed_field(0, 13),
                policy: policy([14, 15, 13]),
                lds: false,
                ..rdna2
            },
            Generation::Rdna4 => {
                let (base, third) = (register(first), words.next()?);
                Self {
                    code: first.field(14, 8),
                    segment: first.field(24, 2),
                    vgprs: [third.byte(0), second.byte(23), second.byte(0)].map(u16::from),
                    base,
                    has_vgpr: second.bit(17),
                    offset: third.signed_field(8, 24),
                    policy: CachePolicy::scoped(second.field(18, 5)),
                    lds: false,
                }
            }
        })
    }
}

/// A decoded flat, global or scratch instruction.
pub(crate) struct Flat {
    name: &'static str,
    meaning: Meaning,
    segment: Segment,
    /// How many registers the address takes.
    address_dwords: u8,
    fields: Fields,
}

impl Flat {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let mut fields = Fields::decode(first, words)?;
        let (segment, encoding) = match fields.segment {
            0 => (Segment::Flat, "flat"),
            1 => (Segment::Scratch, "scratch"),
            2 => (Segment::Global, "global"),
            _ => return Err(words.illegal()),
        };
        let mnemonic = words.mnemonic(encoding, fields.code)?;
        let meaning = Meaning::find(&mnemonic.key()[encoding.len() + 1..])
            .and_then(|meaning| if fields.lds { meaning.to_lds() } else { Some(meaning) })
            .ok_or(words.illegal())?;
        fields.base.take_if(|_| segment == Segment::Flat);
        let address_dwords = match (segment, fields.base) {
            _ if matches!(meaning, Meaning::LaneIndexed(_)) => 0,
            (Segment::Scratch, _) => fields.has_vgpr.into(),
            (_, Some(_)) => 1,
            (_, None) => 2,
        };
        Ok(Self { name: mnemonic.name, meaning, segment, address_dwords, fields })
    }

    /// A function that fills in an op's address, for the current half of the wave.
    fn address(&self, builder: &mut Builder) -> impl FnOnce(&mut Op) + '_ {
        let Fields { vgprs: [address, ..], base, offset, .. } = self.fields;
        let low = match self.address_dwords {
            _ if matches!(self.meaning, Meaning::LaneIndexed(_)) => {
                lane_offsets(builder, Sgpr::ZERO)
            }
            0 => builder.constant(0),
            _ => builder.vgpr(address).into(),
        };
        let high = match (self.segment, self.address_dwords) {
            (Segment::Scratch, _) => builder.constant(SCRATCH_APERTURE >> 32),
            (_, 2) => builder.vgpr(address + 1).into(),
            _ => builder.constant(0),
        };
        move |op| {
            op.set_scalar(0, base.map_or(Scalar::Constant(0), Scalar::Register));
            op.set_scalar(1, Scalar::Constant((self.segment != Segment::Global).into()));
            (op.sources[0], op.sources[2], op.immediate) = (low, high, offset as u32);
        }
    }
}

impl Family for Flat {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        let Fields { vgprs: [_, data, result], offset, policy, .. } = self.fields;
        match self.meaning {
            Meaning::Plain(transfer) | Meaning::LaneIndexed(transfer) => {
                builder.for_each_half(|builder| {
                    let address = self.address(builder);
                    transfer.emit::<Addresses>(builder, [data, result], policy, address);
                    Ok(())
                })
            }
            Meaning::LoadToLds(size) => builder.for_each_half(|builder| {
                let address = self.address(builder);
                load_to_lds::<Addresses>(builder, size, offset as u32, address);
                Ok(())
            }),
            Meaning::Invalidate if policy.reaches_other_groups() => {
                invalidate(builder);
                Ok(())
            }
            Meaning::Invalidate | Meaning::WriteBack => Ok(()),
            Meaning::Missing => Err(unsupported(self.name)),
        }
    }

    fn write(&self, line: &mut Line) {
        let Fields { vgprs: [address, data, result], base, offset, policy, lds, .. } = self.fields;
        line.push(self.name);
        let (result_dwords, data_dwords) = match self.meaning {
            Meaning::Plain(transfer) | Meaning::LaneIndexed(transfer) => {
                (transfer.result_dwords(policy.returns()), transfer.data_dwords())
            }
            Meaning::LoadToLds(_) => (0, 0),
            Meaning::Invalidate | Meaning::WriteBack | Meaning::Missing => {
                return policy.write(line);
            }
        };
        line.vgprs(result, result_dwords);
        if self.address_dwords == 0 && !matches!(self.meaning, Meaning::LaneIndexed(_)) {
            line.operand("off");
        }
        line.vgprs(address, self.address_dwords).vgprs(data, data_dwords);
        match (self.segment, base) {
            (Segment::Flat, _) => &mut *line,
            (_, None) => line.operand("off"),
            (_, Some(base)) => line.sgprs(base, 1 + u8::from(self.segment == Segment::Global)),
        };
        policy.write(line.number("offset", offset));
        line.flag("lds", lds);
    }
}
