//! Source operands: registers and constants.

use std::fmt::{self, Display};

use half::f16;

use crate::decode::{DecodeError, Words};
use crate::device::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::engine::{Scalar, Sgpr};
use crate::error::ErrorKind;
use crate::text::{sgprs, vgprs};
use crate::value::Type;

/// The inline float constants, from code 240 on. The last is 1 / 2π, as the hardware rounds it.
const FLOATS: [f64; 9] =
    [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];

/// A source operand.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Operand {
    Sgpr(Sgpr),
    Vgpr(u16),
    Integer(i32),
    Float(f64),
    Literal(u32),
    /// A read-only value, with its name. Those without a value are not modelled.
    Special(&'static str, Option<Scalar>),
}

impl Operand {
    /// Decodes a 9-bit source field.
    pub(crate) fn decode(code: u32, words: &mut Words) -> Result<Self, DecodeError> {
        let aperture = |name, address| Self::Special(name, Some(Scalar::Constant(address)));
        Ok(match code {
            0..128 => Self::Sgpr(words.sgpr(code)),
            128..=192 => Self::Integer(code as i32 - 128),
            193..=208 => Self::Integer(192 - code as i32),
            235 => aperture("src_shared_base", LDS_APERTURE),
            236 => aperture("src_shared_limit", LDS_APERTURE | 0xffff_ffff),
            237 => aperture("src_private_base", SCRATCH_APERTURE),
            238 => aperture("src_private_limit", SCRATCH_APERTURE | 0xffff_ffff),
            239 => Self::Special("src_pops_exiting_wave_id", None),
            240..=248 => Self::Float(FLOATS[code as usize - 240]),
            251 => Self::Special("src_vccz", None),
            252 => Self::Special("src_execz", None),
            253 => Self::Special("src_scc", Some(Scalar::Register(Sgpr::SCC))),
            254 => Self::Special("src_lds_direct", None),
            255 => Self::Literal(words.literal()?),
            256..512 => Self::Vgpr(code as u16 - 256),
            _ => return Err(words.illegal()),
        })
    }

    /// The operand as a scalar source of the given type.
    pub(crate) fn scalar(self, kind: Type) -> Result<Scalar, ErrorKind> {
        Ok(Scalar::Constant(match (self, kind) {
            (Self::Sgpr(register), _) => return Ok(Scalar::Register(register)),
            (Self::Special(_, Some(scalar)), _) => return Ok(scalar),
            (Self::Special(..) | Self::Vgpr(_), _) => {
                return Err(ErrorKind::Unsupported(format!("the operand {}", self.text(1))));
            }
            (Self::Integer(value), _) if kind.is_wide() => i64::from(value) as u64,
            (Self::Integer(value), _) => (value as u32).into(),
            (Self::Float(value), Type::F16 | Type::F16x2) => f16::from_f64(value).to_bits().into(),
            (Self::Float(value), _) if kind.is_wide() => value.to_bits(),
            (Self::Float(value), _) => (value as f32).to_bits().into(),
            (Self::Literal(value), Type::F64) => u64::from(value) << 32,
            (Self::Literal(value), Type::I64) => i64::from(value as i32) as u64,
            (Self::Literal(value), _) => value.into(),
        }))
    }

    /// The high dword of an operand that holds two values. A constant fills only the low one.
    pub(crate) fn high_dword(self) -> Self {
        match self {
            Self::Vgpr(number) => Self::Vgpr(number + 1),
            Self::Sgpr(register) => Self::Sgpr(register.offset(1)),
            _ => Self::Integer(0),
        }
    }

    /// The assembly text of an operand that spans `dwords` registers.
    pub(crate) fn text(self, dwords: u8) -> impl Display {
        fmt::from_fn(move |f| match self {
            Self::Sgpr(first) => sgprs(first, dwords).fmt(f),
            Self::Vgpr(first) => vgprs(first, dwords).fmt(f),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) if dwords > 1 => write!(f, "{value:?}"),
            Self::Float(value) => write!(f, "{:?}", value as f32),
            Self::Literal(value) => write!(f, "{value:#x}"),
            Self::Special(name, _) => f.write_str(name),
        })
    }
}
