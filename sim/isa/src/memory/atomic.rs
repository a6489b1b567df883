//! Atomic read-modify-write operations.

use half::{bf16, f16};

use super::access::Locate;
use super::space::Lane;
use crate::engine::{Builder, Lanes, Op, Vgpr, Wave, active};
use crate::math::{self, Float};

/// What an atomic makes of the old value and its one or two operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Atomic {
    Swap,
    /// Writes the first operand if the old value equals the second.
    CompareSwap,
    Add,
    Subtract,
    SubtractReversed,
    SubtractOrZero,
    /// Subtracts the operand only if it fits.
    SubtractIfFits,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    And,
    Or,
    Xor,
    Increment,
    Decrement,
    /// Clears the bits of the first operand and sets those of the second.
    MaskOr,
    /// Subtracts the first operand if it fits, else adds the second.
    Wrap,
    FloatCompareSwap,
    FloatAdd,
    FloatMin,
    FloatMax,
    /// Adds two pairs of f16.
    PackedAdd,
    /// Adds two pairs of bf16.
    PackedAddBf16,
}

/// The registers of an atomic.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub operands: [u16; 2],
    /// Where the old value goes, if anywhere.
    pub result: Option<u16>,
}

impl Atomic {
    pub(crate) fn operands(self) -> u8 {
        let two =
            matches!(self, Self::CompareSwap | Self::FloatCompareSwap | Self::MaskOr | Self::Wrap);
        1 + u8::from(two)
    }

    /// The new value. It and all arguments are zero-extended from `dwords` dwords.
    pub(crate) fn apply(self, dwords: u8, old: u64, a: u64, b: u64) -> u64 {
        let signed = |value: u64| if dwords == 2 { value as i64 } else { (value as i32).into() };
        let choose = |take: bool| if take { a } else { old };
        let pairwise = |sum: fn(u16, u16) -> u16| {
            let word = |low: u32| u64::from(sum((old >> low) as u16, (a >> low) as u16)) << low;
            word(0) | word(16)
        };
        let new = match self {
            Self::Swap => a,
            Self::CompareSwap => choose(old == b),
            Self::Add => old.wrapping_add(a),
            Self::Subtract => old.wrapping_sub(a),
            Self::SubtractReversed => a.wrapping_sub(old),
            Self::SubtractOrZero => old.saturating_sub(a),
            Self::SubtractIfFits => old.checked_sub(a).unwrap_or(old),
            Self::PackedAdd => pairwise(|a, b| (f16::from_bits(a) + f16::from_bits(b)).to_bits()),
            Self::PackedAddBf16 => {
                pairwise(|a, b| (bf16::from_bits(a) + bf16::from_bits(b)).to_bits())
            }
            Self::MinSigned => choose(signed(a) < signed(old)),
            Self::MinUnsigned => old.min(a),
            Self::MaxSigned => choose(signed(a) > signed(old)),
            Self::MaxUnsigned => old.max(a),
            Self::And => old & a,
            Self::Or => old | a,
            Self::Xor => old ^ a,
            Self::Increment if old >= a => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > a => a,
            Self::Decrement => old - 1,
            Self::MaskOr => old & !a | b,
            Self::Wrap => old.checked_sub(a).unwrap_or(old.wrapping_add(b)),
            _ if dwords == 2 => self.apply_float::<f64>([old, a, b]),
            _ => self.apply_float::<f32>([old, a, b]),
        };
        if dwords == 2 { new } else { new & u64::from(u32::MAX) }
    }

    fn apply_float<F: Float>(self, values: [u64; 3]) -> u64 {
        let [old, a, b] = values.map(F::with_bits);
        let new = match self {
            Self::FloatAdd => old - -a,
            Self::FloatMin => math::min(old, a),
            Self::FloatMax => math::max(old, a),
            _ if old == b => a,
            _ => old,
        };
        new.bits()
    }

    /// Adds the op. Lanes take their turns in ascending order.
    pub(super) fn emit<'a>(
        self,
        builder: &'a mut Builder,
        dwords: u8,
        registers: Registers,
        locate: Locate,
    ) -> &'a mut Op {
        let operands = registers.operands.map(|number| builder.vgpr(number));
        let result = registers.result.map(|number| builder.vgpr(number));
        builder.call(move |wave, op, unit| {
            wave.activity.stored |= result.is_none();
            let [a, b] = operands.map(|register| Pairs::read(wave, register, dwords));
            let (exec, mut old) = (wave[op.exec], Pairs([Lanes::ZERO; 2]));
            let mut lanes = exec;
            while let Some(first) = active(lanes).next() {
                // Neighbours with one address, as at a counter, share one update of memory.
                let place = locate(wave, op, first);
                let others =
                    active(lanes).skip(1).take_while(|&lane| locate(wave, op, lane) == place);
                let sharing = others.fold(1 << first, |set, lane| set | 1 << lane);
                lanes ^= sharing;
                Lane::new(wave, op, unit, first).update(
                    place,
                    4 * usize::from(dwords),
                    |value| {
                        active(sharing).fold(value, |value, lane| {
                            old.set(lane, value);
                            self.apply(dwords, value, a.get(lane), b.get(lane))
                        })
                    },
                )?;
            }
            if let Some(result) = result {
                let halves = &old.0[..dwords.into()];
                wave.run_mut(result)
                    .iter_mut()
                    .zip(halves)
                    .for_each(|(to, from)| to.merge(from, exec));
            }
            Ok(())
        })
    }
}

/// A value of one or two dwords in each lane.
struct Pairs([Lanes; 2]);

impl Pairs {
    fn read(wave: &mut Wave, register: Vgpr, dwords: u8) -> Self {
        let [low, high, ..] = wave.run_mut(register);
        Self([*low, if dwords == 2 { *high } else { Lanes::ZERO }])
    }

    fn get(&self, lane: usize) -> u64 {
        u64::from(self.0[0][lane]) | u64::from(self.0[1][lane]) << 32
    }

    fn set(&mut self, lane: usize, value: u64) {
        (self.0[0][lane], self.0[1][lane]) = (value as u32, (value >> 32) as u32);
    }
}
