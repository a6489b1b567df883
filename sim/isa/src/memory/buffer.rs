//! Buffer instructions. Compilers use them for scratch memory, and libraries for range checks.

use super::buffer_resource::Buffered;
use super::cache_policy::{CachePolicy, invalidate};
use super::format::{Channels, Format, Registers};
use super::lds::load_to_lds;
use super::space::{Lane, Place, Space};
use super::transfer::Transfer;
use crate::bits::Bits;
use crate::decode::{DecodeError, Family, Words, unsupported};
use crate::engine::{Builder, Lowered, Op, Sgpr, Vgpr, active};
use crate::error::ErrorKind;
use crate::isa::Generation;
use crate::operand::Operand;
use crate::text::Line;
use crate::value::Type;

#[derive(Clone, Copy)]
enum Meaning {
    Plain(Transfer),
    /// Converts `channels` channels to or from a format: the instruction's, or else the buffer's.
    Formatted {
        store: bool,
        channels: u8,
        half_size: bool,
    },
    /// Invalidates a cache that other groups write through.
    Invalidate,
    /// Other cache maintenance.
    Nothing,
    Missing,
}

impl Meaning {
    /// The meaning of a mnemonic without its `buffer_` or `tbuffer_`.
    fn find(name: &str) -> Option<Self> {
        Some(match name {
            "gl1_inv" | "inv" | "invl2" | "wbinvl1" | "wbinvl1_vol" => Self::Invalidate,
            "gl0_inv" | "wbl2" => Self::Nothing,
            _ if name.contains("_format_d16_hi_") || name.contains("_lds_") => Self::Missing,
            _ if name.contains("_format_") => Self::Formatted {
                store: name.starts_with("store"),
                channels: name.rsplit('_').next()?.len() as u8,
                half_size: name.contains("_d16_"),
            },
            _ => Self::Plain(Transfer::find(name)?),
        })
    }
}

/// A decoded MUBUF, MTBUF or VBUFFER instruction.
pub(crate) struct Buffer {
    name: &'static str,
    meaning: Meaning,
    /// The format of a typed access.
    format: Option<u32>,
    resource: Sgpr,
    address: u16,
    has_index: bool,
    has_offset: bool,
    scalar_offset: Operand,
    offset: u32,
    data: u16,
    policy: CachePolicy,
    /// Whether the data goes to the LDS.
    lds: bool,
    /// Whether an extra register reports the status of the access.
    tfe: bool,
}

impl Buffer {
    pub(crate) fn decode(first: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let (second, generation) = (words.next()?, words.generation());
        if generation == Generation::Rdna4 {
            return Self::decode_rdna4([first, second, words.next()?], words);
        }
        let typed = first.bit(27);
        let code = match generation {
            _ if !typed => first.field(18, 8),
            Generation::Rdna2 => first.field(16, 3) | second.field(21, 1) << 3,
            _ => first.field(15, 4),
        };
        let (name, meaning) = Self::opcode(if typed { "mtbuf" } else { "mubuf" }, code, words)?;
        let (is_cdna, is_rdna3) = (generation.is_cdna(), generation == Generation::Rdna3);
        let [slc, dlc] = match (is_cdna, typed) {
            _ if is_rdna3 => [first.bit(12), first.bit(13)],
            (true, true) => [second.bit(22), second.bit(21)],
            (true, false) => [first.bit(17), first.bit(15)],
            (false, _) => [second.bit(22), first.bit(15)],
        };
        Ok(Self {
            name,
            meaning,
            format: typed.then_some(first.field(19, 7)),
            resource: Sgpr(4 * second.field(16, 5) as u8),
            address: second.byte(0).into(),
            has_index: if is_rdna3 { second.bit(23) } else { first.bit(13) },
            has_offset: if is_rdna3 { second.bit(22) } else { first.bit(12) },
            scalar_offset: match second.field(24, 8) {
                255 => return Err(words.illegal()),
                code => Operand::decode(code, words)?,
            },
            offset: first.field(0, 12),
            data: u16::from(second.byte(8)) + Vgpr::AGPRS * u16::from(is_cdna && second.bit(23)),
            policy: CachePolicy::new(generation, [first.bit(14), slc, dlc]),
            lds: !typed && !is_rdna3 && first.bit(16),
            tfe: !is_cdna && second.bit(if is_rdna3 { 21 } else { 23 }),
        })
    }

    fn decode_rdna4([first, second, third]: [u32; 3], words: &Words) -> Result<Self, DecodeError> {
        let (name, meaning) = Self::opcode("vbuffer", first.field(14, 8), words)?;
        Ok(Self {
            name,
            meaning,
            format: name.starts_with('t').then_some(second.field(23, 7)),
            resource: Sgpr(second.field(9, 7) as u8),
            address: third.byte(0).into(),
            has_index: second.bit(31),
            has_offset: second.bit(30),
            scalar_offset: Operand::Sgpr(words.sgpr(first)),
            offset: third >> 8,
            data: second.byte(0).into(),
            policy: CachePolicy::scoped(second.field(18, 5)),
            lds: false,
            tfe: first.bit(22),
        })
    }

    fn opcode(
        encoding: &'static str,
        code: u32,
        words: &Words,
    ) -> Result<(&'static str, Meaning), DecodeError> {
        let mnemonic = words.mnemonic(encoding, code)?;
        let meaning = mnemonic.key().split_once('_').and_then(|(_, name)| Meaning::find(name));
        Ok((mnemonic.name, meaning.ok_or(words.illegal())?))
    }

    /// A function that fills in an op's address, for the current half of the wave.
    fn address(&self, builder: &mut Builder) -> Result<impl FnOnce(&mut Op) + '_, ErrorKind> {
        let scalar_offset = self.scalar_offset.scalar(Type::B32)?;
        let zero = builder.constant(0);
        let register = |used: bool, number| if used { builder.vgpr(number).into() } else { zero };
        let index = register(self.has_index, self.address);
        let offset = register(self.has_offset, self.address + u16::from(self.has_index));
        let addressing = Buffered::addressing(builder, self.has_index);
        Ok(move |op: &mut Op| {
            op.set_scalar(0, scalar_offset).set_scalar(1, addressing);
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
        match self.meaning {
            Meaning::Invalidate if self.policy.reaches_other_groups() => {
                invalidate(builder);
                return Ok(());
            }
            Meaning::Invalidate | Meaning::Nothing => return Ok(()),
            _ if self.tfe => return Err(unsupported(&format!("{} with tfe", self.name))),
            _ => {}
        }
        builder.for_each_half(|builder| {
            let address = self.address(builder)?;
            match self.meaning {
                Meaning::Plain(Transfer::Load(size, None)) if self.lds && size.dwords() == 1 => {
                    load_to_lds::<Buffered>(builder, size, self.offset, address);
                }
                _ if self.lds => return Err(unsupported(&format!("{} with lds", self.name))),
                Meaning::Plain(transfer) => {
                    transfer.emit::<Buffered>(builder, [self.data; 2], self.policy, address);
                }
                // Other generations number the formats differently.
                Meaning::Formatted { store, channels, half_size }
                    if builder.generation == Generation::Rdna2 =>
                {
                    let mask = (1 << channels) - 1;
                    let registers = Registers { first: builder.vgpr(self.data), mask, half_size };
                    address(emit_formatted(builder, store, registers, self.format));
                }
                _ => return Err(unsupported(self.name)),
            }
            Ok(())
        })
    }

    fn write(&self, line: &mut Line) {
        line.push(self.name);
        let dwords = match self.meaning {
            Meaning::Invalidate | Meaning::Nothing => return self.policy.write(line),
            Meaning::Plain(transfer) => transfer.data_dwords().max(transfer.result_dwords(true)),
            Meaning::Formatted { channels, half_size, .. } => {
                channels.div_ceil(1 + u8::from(half_size))
            }
            Meaning::Missing => 1,
        };
        line.vgprs(self.data, if self.lds { 0 } else { dwords + u8::from(self.tfe) });
        match u8::from(self.has_index) + u8::from(self.has_offset) {
            0 => line.operand("off"),
            count => line.vgprs(self.address, count),
        };
        line.sgprs(self.resource, 4).operand(self.scalar_offset.text(1));
        line.number("format", self.format.unwrap_or(0));
        line.flag("idxen", self.has_index)
            .flag("offen", self.has_offset)
            .number("offset", self.offset);
        self.policy.write(line);
        line.flag("lds", self.lds).flag("tfe", self.tfe);
    }
}
