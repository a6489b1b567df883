//! Which lanes and registers hold the elements of each matrix.
//!
//! A lane holds some elements of one row of A, and the matching elements of one column of B. The
//! rest of that row and that column are in the lanes a fixed distance away. Adjacent lanes of D are
//! adjacent columns of one row, which is what lets the host's vectors compute them together.

use super::shape::{Element, Shape};
use crate::isa::Generation;

/// Adjacent lanes of one element of D, which are a part of one row.
#[derive(Debug, Clone, Copy)]
pub(super) struct Strip {
    /// Which of a lane's elements of C and D.
    pub element: usize,
    /// The first lane of D.
    pub lane: usize,
    /// The first lane that holds the row of A.
    pub a: usize,
    /// The first lane that holds the first column of B.
    pub b: usize,
}

/// The places of a shape's matrices in a wave.
#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    shape: Shape,
    generation: Generation,
    lanes: usize,
    /// How many lanes share a row of A, and a column of B.
    pub groups: usize,
    /// The distance between those lanes.
    pub stride: usize,
}

impl Layout {
    pub(super) fn new(shape: Shape, generation: Generation, wave64: bool) -> Self {
        let lanes = if wave64 || generation.is_cdna() { 64 } else { 32 };
        let stride = shape.order * shape.blocks;
        let groups = match generation {
            // Every 16 lanes hold all of A and B.
            Generation::Rdna3 => 1,
            // A lane holds at least a dword.
            _ => (lanes / stride).min(shape.depth * shape.inputs[1].bits() / 32),
        };
        Self { shape, generation, lanes, groups, stride }
    }

    /// How many elements of B a lane holds.
    pub(super) fn inputs_per_lane(self) -> usize {
        self.shape.depth / self.groups
    }

    /// How many elements of D a lane holds.
    pub(super) fn outputs_per_lane(self) -> usize {
        self.shape.order * self.stride / self.lanes
    }

    /// The bits from one element of D to the next. RDNA 3 leaves half of each register unused.
    pub(super) fn output_pitch(self) -> usize {
        let least = if self.generation == Generation::Rdna3 { 32 } else { 16 };
        self.shape.output.bits().max(least)
    }

    /// How many registers A, B and D take.
    pub(super) fn dwords(self) -> [u8; 3] {
        let b = self.inputs_per_lane() * self.shape.inputs[1].bits();
        let a = b >> u8::from(self.shape.is_sparse);
        [a, b, self.outputs_per_lane() * self.output_pitch()].map(|bits| bits.div_ceil(32) as u8)
    }

    pub(super) fn halves(self) -> usize {
        self.lanes / 32
    }

    /// The lanes in a strip.
    pub(super) fn width(self) -> usize {
        self.shape.order.min(16)
    }

    /// All of D, by ascending element. `block_of_a` says whose A a block multiplies.
    pub(super) fn strips(self, block_of_a: impl Fn(usize) -> usize) -> Vec<Strip> {
        let order = self.shape.order;
        let strip = |element: usize, lane: usize| {
            let sixteen = lane / 16;
            let (block, row) = match (self.generation, order, self.shape.output) {
                (Generation::Rdna3, ..) => {
                    let row = element * (self.lanes / 16) + sixteen;
                    return Strip { element, lane, a: lane + row, b: lane };
                }
                (Generation::Rdna4, ..) => (0, 8 * (sixteen % 2) + 4 * (sixteen / 2) + element),
                (_, 4, Element::F64) => (lane / 4 % 4, sixteen),
                (_, _, Element::F64) => (0, 4 * element + sixteen),
                (_, 4, _) => (lane / 4, element),
                (_, 16, _) => (element / 4, 4 * sixteen + element % 4),
                _ => (element / 16, 8 * (element / 4 % 4) + 4 * (lane / 32) + element % 4),
            };
            Strip {
                element,
                lane,
                a: order * block_of_a(block) + row,
                b: order * block + lane % order,
            }
        };
        let lanes = (0..self.lanes).step_by(self.width());
        let elements = 0..self.outputs_per_lane();
        elements
            .flat_map(|element| lanes.clone().map(move |lane| (element, lane)))
            .map(|(element, lane)| strip(element, lane))
            .collect()
    }
}
