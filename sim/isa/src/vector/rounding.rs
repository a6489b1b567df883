//! Arithmetic in the directed rounding modes, which kernels seldom ask for.
//!
//! The operation is done in software with 113 bits and then narrowed. Rounding twice in the same
//! direction gives the same result as rounding once.

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::opcode::Opcode;
use crate::decode::unsupported;
use crate::engine::{Builder, Op, active};
use crate::error::ErrorKind;
use crate::value::{Signature, Type};

/// The operation whose exact result an opcode rounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Exact {
    Add,
    Subtract,
    SubtractReversed,
    Multiply,
    MultiplyAdd,
    Scale,
    Convert,
    FromSigned,
    FromUnsigned,
    /// The result depends on the mode in a way that is not modelled.
    Unknown,
}

impl Exact {
    /// Adds the op that replaces the opcode's own.
    pub(super) fn emit<'a>(
        self,
        builder: &'a mut Builder,
        opcode: &Opcode,
    ) -> Result<&'a mut Op, ErrorKind> {
        if self == Self::Unknown {
            return Err(unsupported(&format!("{} with directed rounding", opcode.name)));
        }
        let signature = opcode.signature;
        let round = match builder.mode.rounding(signature.result == Type::F32) {
            1 => Round::TowardPositive,
            2 => Round::TowardNegative,
            _ => Round::TowardZero,
        };
        Ok(builder.call(move |wave, op, _| {
            for lane in active(wave[op.exec]) {
                let sources = [0, 1, 2].map(|index| op.lane_pair(wave, index, lane));
                let bits = self.compute(signature, sources, round);
                let [low, high, ..] = wave.run_mut(op.destination);
                match signature.result {
                    Type::F16 => low[lane] = low[lane] & 0xffff_0000 | bits as u32,
                    Type::F64 => (low[lane], high[lane]) = (bits as u32, (bits >> 32) as u32),
                    _ => low[lane] = bits as u32,
                }
            }
            Ok(())
        }))
    }

    fn compute(self, signature: Signature, sources: [u64; 3], round: Round) -> u128 {
        let [a, b, c] = [0, 1, 2].map(|index| widen(sources[index], signature.sources[index]));
        let integer = |index: usize, signed: bool| match (signature.sources[index], signed) {
            (Type::B16, true) => i64::from(sources[index] as i16),
            (Type::B16, false) => i64::from(sources[index] as u16),
            (_, true) => i64::from(sources[index] as i32),
            (_, false) => i64::from(sources[index] as u32),
        };
        let exact = match self {
            Self::Add => a.add_r(b, round).value,
            Self::Subtract => a.sub_r(b, round).value,
            Self::SubtractReversed => b.sub_r(a, round).value,
            Self::Multiply => a.mul_r(b, round).value,
            Self::MultiplyAdd => a.mul_add_r(b, c, round).value,
            Self::Scale => a.scalbn_r(integer(1, true).clamp(-4096, 4096) as i32, round),
            Self::FromSigned => Quad::from_i128(integer(0, true).into()).value,
            Self::FromUnsigned => Quad::from_i128(integer(0, false).into()).value,
            Self::Convert | Self::Unknown => a,
        };
        match signature.result {
            Type::F16 => convert::<_, Half>(exact, round).to_bits(),
            Type::F32 => convert::<_, Single>(exact, round).to_bits(),
            _ => convert::<_, Double>(exact, round).to_bits(),
        }
    }
}

fn convert<From: FloatConvert<To>, To: Float>(value: From, round: Round) -> To {
    value.convert_r(round, &mut false).value
}

fn widen(bits: u64, kind: Type) -> Quad {
    match kind {
        Type::F16 => convert(Half::from_bits((bits as u16).into()), Round::TowardZero),
        Type::F32 => convert(Single::from_bits((bits as u32).into()), Round::TowardZero),
        _ => convert(Double::from_bits(bits.into()), Round::TowardZero),
    }
}
