//! Vector arithmetic, in all its encodings.

mod compares;
mod cross_lane;
mod decode;
mod dpp;
mod dual;
mod floats;
mod integers;
mod lower;
mod minifloats;
mod opcode;
mod ordering;
mod packed;
mod rounding;
mod text;
mod transcendental;

pub(crate) use dual::Dual;
pub(crate) use lower::{assign, copy, extract, insert};
use opcode::Opcode;

use crate::decode::Family;
use crate::engine::{Builder, Lowered, Sgpr};
use crate::isa::Generation;
use crate::operand::Operand;
use crate::text::Line;

/// The part of a dword that an operand uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Part {
    offset: u32,
    width: u32,
}

impl Part {
    const WHOLE: Self = Self { offset: 0, width: 32 };

    const fn byte(index: u32) -> Self {
        Self { offset: 8 * index, width: 8 }
    }

    /// The high or low 16 bits.
    pub(crate) const fn word(high: bool) -> Self {
        Self { offset: 16 * high as u32, width: 16 }
    }
}

/// What becomes of the rest of a dword when a part of it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rest {
    Zero,
    SignExtend,
    Preserve,
}

/// A source with its modifiers.
#[derive(Debug, Clone, Copy)]
struct Input {
    operand: Operand,
    part: Part,
    sign_extend: bool,
    absolute: bool,
    negate: bool,
}

impl Input {
    const fn new(operand: Operand) -> Self {
        Self { operand, part: Part::WHOLE, sign_extend: false, absolute: false, negate: false }
    }
}

/// How a result is finished and written.
#[derive(Debug, Clone, Copy)]
struct Output {
    part: Part,
    rest: Rest,
    clamp: bool,
    /// 1 doubles the result, 2 quadruples it, and 3 halves it.
    scale: u32,
}

impl Output {
    const PLAIN: Self = Self { part: Part::WHOLE, rest: Rest::Preserve, clamp: false, scale: 0 };
}

/// The encoding, with the fields that only it has. Masks have one bit per source.
#[derive(Debug, Clone, Copy)]
enum Encoding {
    /// VOP1, VOP2 and VOPC.
    Short,
    Sdwa,
    /// VOP3. Bit 3 of `op_sel` belongs to the destination.
    Long {
        op_sel: u32,
    },
    Packed(packed::Selection),
}

/// A decoded vector instruction.
#[derive(Clone, Copy)]
pub(crate) struct Alu {
    name: &'static str,
    generation: Generation,
    opcode: &'static Opcode,
    encoding: Encoding,
    /// Whether the opcode exists as VOP1, VOP2 or VOPC.
    has_short_form: bool,
    dpp: Option<dpp::Dpp>,
    inputs: [Input; 3],
    output: Output,
    destination: u16,
    /// Where a comparison, a carry or a scalar result goes.
    scalar_destination: Sgpr,
}

impl Family for Alu {
    fn lower(&self, builder: &mut Builder) -> Lowered {
        if builder.generation.is_cdna() && builder.mode.indexed_operands() != 0 {
            return self.lower_indexed(builder);
        }
        (self.opcode.lower)(self, builder)
    }

    fn write(&self, line: &mut Line) {
        self.write_text(line);
    }
}
