//! Compares the bytes of two payloads.

use half::{bf16, f16};

use crate::wire::values::word;
use crate::{Payload, Tape};

/// How far floating-point data may differ and still count as the same.
///
/// A tape does not know what its bytes mean, so all uploads and read-backs are read as `float`.
/// Infinities must still be equal. So must subnormal numbers, which is how small integers read, in
/// every type but `F16`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// The type of the elements.
    pub float: Float,
    /// The allowed difference, as a part of the larger number.
    pub relative: f64,
    /// The allowed difference besides that.
    pub absolute: f64,
}

/// A floating-point type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    /// IEEE half precision.
    F16,
    /// Brain floating point.
    Bf16,
    /// `float`.
    F32,
    /// `double`.
    F64,
}

impl std::str::FromStr for Float {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Float, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "f16" => Ok(Float::F16),
            "bf16" => Ok(Float::Bf16),
            "f32" => Ok(Float::F32),
            "f64" => Ok(Float::F64),
            _ => Err("expected f16, bf16, f32 or f64"),
        }
    }
}

impl Float {
    fn size(self) -> usize {
        match self {
            Float::F16 | Float::Bf16 => 2,
            Float::F32 => 4,
            Float::F64 => 8,
        }
    }

    fn read(self, bits: u64) -> f64 {
        match self {
            Float::F16 => f16::from_bits(bits as u16).into(),
            Float::Bf16 => bf16::from_bits(bits as u16).into(),
            Float::F32 => f32::from_bits(bits as u32).into(),
            Float::F64 => f64::from_bits(bits),
        }
    }

    /// The smallest number that is not taken for an integer. Halves are too narrow to tell.
    fn smallest(self) -> f64 {
        match self {
            Float::F16 => 0.0,
            Float::Bf16 | Float::F32 => f32::MIN_POSITIVE.into(),
            Float::F64 => f64::MIN_POSITIVE,
        }
    }
}

impl Tolerance {
    fn accepts(&self, left: &[u8], right: &[u8]) -> bool {
        let [a, b] = [left, right].map(|bytes| self.float.read(word(bytes, bytes.len())));
        let larger = a.abs().max(b.abs());
        left.len() == self.float.size()
            && (a.is_finite() && b.is_finite())
            && (larger >= self.float.smallest() || larger == 0.0)
            && (a - b).abs() <= self.absolute + self.relative * larger
    }
}

/// How two payloads of one size compare.
pub(super) enum Outcome {
    Close,
    /// The first element that differs, in words.
    Differs(String),
    /// A tape lacks the bytes.
    Unknown,
}

pub(super) fn compare(
    tapes: &[Tape; 2],
    [left, right]: [&Payload; 2],
    tolerance: Option<Tolerance>,
) -> Outcome {
    let (Ok(left), Ok(right)) = (tapes[0].pieces(left), tapes[1].pieces(right)) else {
        return Outcome::Unknown;
    };
    let step = tolerance.map_or(4, |tolerance| tolerance.float.size());
    let mut offset = 0;
    for pieces in left.zip(right) {
        let (Ok(left), Ok(right)) = pieces else { return Outcome::Unknown };
        for (a, b) in left.chunks(step).zip(right.chunks(step)) {
            if a != b && !tolerance.is_some_and(|tolerance| tolerance.accepts(a, b)) {
                let [a, b] = [a, b].map(|bytes| match (tolerance, word(bytes, bytes.len())) {
                    (Some(it), bits) if bytes.len() == step => format!("{:e}", it.float.read(bits)),
                    (_, bits) => format!("{bits:#0width$x}", width = 2 + 2 * bytes.len()),
                });
                return Outcome::Differs(format!("first at byte {offset}: {a} and {b}"));
            }
            offset += step;
        }
    }
    Outcome::Close
}
