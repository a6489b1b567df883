//! Buffer instructions. Compilers use them for scratch memory, and libraries for range checks.

use super::space::{Lane, Place, Request, Space, Window};
use super::table::{OPCODES, Transfer};
use crate::ErrorKind;
use crate::bits::Bits;
use crate::engine::{
    Builder, Flow, Handlers, Host, Lanes, Lowered, Op, Scalar, Sgpr, Unit, Wave, active,
};
use crate::image::{Channels, Format, Registers};
use crate::instruction::{DecodeError, Family, Words, unsupported};
use crate::operand::Operand;
use crate::text::Line;
use crate::value::Type;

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
    pub(crate) fn stride(self) -> u32 {
        self.0[1].field(16, 14)
    }

    #[inline(always)]
    pub(crate) fn records(self) -> u32 {
        self.0[2]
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

    #[inline(always)]
    fn range_check(self) -> u32 {
        self.0[3].field(28, 2)
    }

    /// How many bytes are in range from an offset into a record.
    fn bytes_in_range(self, index: u32, offset: u32, scalar_offset: u32) -> u32 {
        match self.range_check() {
            0 | 1 if index >= self.records() => 0,
            0 => self.stride().saturating_sub(offset),
            2 if self.records() == 0 => 0,
            1 | 2 => u32::MAX,
            _ => self.records().saturating_sub(scalar_offset).saturating_sub(offset),
        }
    }
}

/// The buffer that the op's `extra` describes. The first vector source is an offset and the third
/// an index. The scalar sources are an offset and the base-2 logarithm of the wave's size.
struct Buffered;

impl Buffered {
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
        unit: &mut Unit,
        request: Request,
    ) -> Option<Window> {
        let buffer = BufferResource(wave.sgprs(op.extra));
        if buffer.is_scratch() {
            return Window::scratch::<H>(wave, op, Self::private_base(wave, op, buffer), request);
        }
        if buffer.range_check() != 3 || buffer.stride() != 0 {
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
        Place::Clipped(address, buffer.bytes_in_range(index, offset, scalar_offset) as usize)
    }
}

#[derive(Clone, Copy)]
enum Meaning {
    Plain(&'static str, Transfer),
    /// Converts `channels` channels to or from a format: the instruction's, or else the buffer's.
    Formatted {
        store: bool,
        channels: u8,
        half_size: bool,
        format: Option<u32>,
    },
    /// Invalidates the cache of this level, as an acquiring fence does.
    Invalidate(u32),
    Missing(&'static str),
}

/// A decoded MUBUF or MTBUF instruction.
pub(crate) struct Buffer {
    meaning: Meaning,
    resource: Sgpr,
    address: u8,
    has_index: bool,
    has_offset: bool,
    scalar_offset: Operand,
    offset: u32,
    data: u8,
    glc: bool,
    slc: bool,
    dlc: bool,
    /// Whether the data goes to the LDS.
    lds: bool,
    /// Whether an extra register reports the status of the access.
    tfe: bool,
}

impl Buffer {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let second = words.next()?;
        let formatted = |code: u32, half_size, format| {
            let channels = code.field(0, 2) as u8 + 1;
            Meaning::Formatted { store: code.bit(2), channels, half_size, format }
        };
        let typed = first.bit(27);
        let meaning = match first.field(18, 8) {
            _ if typed => formatted(first.field(16, 3), second.bit(21), Some(first.field(19, 7))),
            code @ (0x00..=0x07 | 0x80..=0x87) => formatted(code, code.bit(7), None),
            0x26 => Meaning::Missing("load_format_d16_hi_x"),
            0x27 => Meaning::Missing("store_format_d16_hi_x"),
            code @ (0x71 | 0x72) => Meaning::Invalidate(code - 0x71),
            code => {
                let &(_, name, transfer) = words.find(OPCODES, |row| u32::from(row.0) == code)?;
                Meaning::Plain(name, transfer)
            }
        };
        Ok(Self {
            meaning,
            resource: Sgpr(4 * second.field(16, 5) as u8),
            address: second.byte(0),
            has_index: first.bit(13),
            has_offset: first.bit(12),
            scalar_offset: match second.field(24, 8) {
                255 => return Err(words.illegal()),
                code => Operand::decode(code, words)?,
            },
            offset: first.field(0, 12),
            data: second.byte(8),
            glc: first.bit(14),
            slc: second.bit(22),
            dlc: first.bit(15),
            lds: !typed && first.bit(16),
            tfe: second.bit(23),
        })
    }

    fn name(&self) -> String {
        match self.meaning {
            Meaning::Plain(name, _) | Meaning::Missing(name) => format!("buffer_{name}"),
            Meaning::Invalidate(level) => format!("buffer_gl{level}_inv"),
            Meaning::Formatted { store, channels, half_size, format } => format!(
                "{}buffer_{}_format_{}{}",
                if format.is_some() { "t" } else { "" },
                if store { "store" } else { "load" },
                if half_size { "d16_" } else { "" },
                &"xyzw"[..channels.into()],
            ),
        }
    }

    /// A function that fills in an op's address, for the current half of the wave.
    fn address(&self, builder: &mut Builder) -> Result<impl FnOnce(&mut Op) + '_, ErrorKind> {
        let scalar_offset = self.scalar_offset.scalar(Type::B32)?;
        let zero = builder.constant(0);
        let register = |used: bool, number| if used { builder.vgpr(number).into() } else { zero };
        let index = register(self.has_index, self.address);
        let offset = register(self.has_offset, self.address.wrapping_add(self.has_index.into()));
        let wave_size = Scalar::Constant(builder.last_lane().count_ones().into());
        Ok(move |op: &mut Op| {
            op.set_scalar(0, scalar_offset).set_scalar(1, wave_size);
            (op.sources[0], op.sources[2]) = (offset, index);
            (op.extra, op.immediate) = (self.resource, self.offset);
        })
    }
}

/// Adds an op that loads or stores with conversion.
fn emit_formatted<'a>(
    builder: &'a mut Builder,
    store: bool,
    registers: Registers,
    format: Option<u32>,
) -> &'a mut Op {
    builder.call(move |wave, op, unit| {
        let [.., word] = wave.sgprs::<4>(op.extra);
        let (format, channels) = match format {
            Some(code) => (Format::find(code)?, None),
            None => (Format::find(word.field(12, 7))?, Some(Channels(word))),
        };
        let channels = channels.unwrap_or(Channels::natural(format));
        for index in active(wave[op.exec]) {
            let place = match Buffered::place(wave, op, index) {
                Place::Clipped(_, valid) if valid < format.bytes() => Place::NOWHERE,
                place => place,
            };
            let mut lane = Lane::new(wave, op, unit, index);
            if store {
                let texel = channels.unselect(registers.read(&mut lane, format));
                lane.write(place, format.bytes(), format.encode(texel))?;
            } else {
                let texel = format.decode(lane.read(place, format.bytes())?);
                registers.write(&mut lane, format, channels.select(texel, format));
            }
        }
        Ok(())
    })
}

impl Family for Buffer {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        if let Meaning::Invalidate(level) = self.meaning {
            // Level 0 is private to a group, whose waves share a host thread.
            if level > 0 {
                builder.emit(Handlers::of(|_, _, _| {
                    super::fence();
                    Flow::Next
                }));
            }
            return Ok(());
        }
        if self.lds || self.tfe {
            return Err(unsupported(&format!("{} with lds or tfe", self.name())));
        }
        builder.for_each_half(|builder| {
            let address = self.address(builder)?;
            match self.meaning {
                Meaning::Plain(_, transfer) => {
                    transfer.emit::<Buffered>(builder, [self.data; 2], self.glc, address);
                }
                Meaning::Formatted { store, channels, half_size, format } => {
                    let mask = (1 << channels) - 1;
                    let registers = Registers { first: builder.vgpr(self.data), mask, half_size };
                    address(emit_formatted(builder, store, registers, format));
                }
                _ => return Err(unsupported(&self.name())),
            }
            Ok(())
        })
    }

    fn write(&self, line: &mut Line) {
        line.push(self.name());
        let (dwords, format) = match self.meaning {
            Meaning::Invalidate(_) => return,
            Meaning::Plain(_, transfer) => {
                (transfer.data_dwords().max(transfer.result_dwords(true)), None)
            }
            Meaning::Formatted { channels, half_size, format, .. } => {
                (channels.div_ceil(1 + u8::from(half_size)), format)
            }
            Meaning::Missing(_) => (1, None),
        };
        line.vgprs(self.data, if self.lds { 0 } else { dwords + u8::from(self.tfe) });
        match u8::from(self.has_index) + u8::from(self.has_offset) {
            0 => line.operand("off"),
            count => line.vgprs(self.address, count),
        };
        line.sgprs(self.resource, 4).operand(self.scalar_offset.text(1));
        line.number("format", format.unwrap_or(0));
        line.flag("idxen", self.has_index)
            .flag("offen", self.has_offset)
            .number("offset", self.offset);
        line.flag("glc", self.glc).flag("slc", self.slc).flag("dlc", self.dlc);
        line.flag("lds", self.lds).flag("tfe", self.tfe);
    }
}
