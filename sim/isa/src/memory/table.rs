//! The opcodes that flat, global, scratch and buffer instructions share.

use super::Atomic::{self, *};
use super::access::Size::{self, Dwords, I8, I16, U8, U16};
use super::access::{load, store};
use super::atomic::Registers;
use super::space::Space;
use crate::engine::{Builder, Op};
use crate::vector::Part;

pub(super) const LOW: Option<Part> = Some(Part::word(false));
pub(super) const HIGH: Option<Part> = Some(Part::word(true));

/// What an opcode does at its address. A part is the word of a register that a `d16` form uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Transfer {
    Load(Size, Option<Part>),
    Store(Size, Option<Part>),
    /// An atomic on this many dwords.
    Update(Atomic, u8),
}

use Transfer::{Load, Store, Update};

impl Transfer {
    /// How many registers it reads as data.
    pub(super) fn data_dwords(self) -> u8 {
        match self {
            Load(..) => 0,
            Store(size, _) => size.dwords(),
            Update(atomic, dwords) => atomic.operands() * dwords,
        }
    }

    /// How many registers it writes. With `glc`, an atomic returns the old value.
    pub(super) fn result_dwords(self, glc: bool) -> u8 {
        match self {
            Load(size, _) => size.dwords(),
            Update(_, dwords) if glc => dwords,
            _ => 0,
        }
    }

    /// Adds the ops for the current half of the wave.
    pub(super) fn emit<S: Space>(
        self,
        builder: &mut Builder,
        [data, result]: [u8; 2],
        glc: bool,
        address: impl FnOnce(&mut Op),
    ) {
        if glc && !matches!(self, Store(..)) {
            super::poll(builder);
        }
        match self {
            Load(size, word) => load::<S>(builder, size, word, result, address),
            Store(size, word) => store::<S>(builder, size, word, data, address),
            Update(atomic, dwords) => {
                let operands = [data, data.wrapping_add(dwords)];
                let registers = Registers { operands, result: glc.then_some(result) };
                address(atomic.emit(builder, dwords, registers, S::place));
            }
        }
    }
}

/// The code, the name without its family's prefix, and the meaning.
pub(super) static OPCODES: &[(u8, &str, Transfer)] = &[
    (0x08, "load_ubyte", Load(U8, None)),
    (0x09, "load_sbyte", Load(I8, None)),
    (0x0a, "load_ushort", Load(U16, None)),
    (0x0b, "load_sshort", Load(I16, None)),
    (0x0c, "load_dword", Load(Dwords(1), None)),
    (0x0d, "load_dwordx2", Load(Dwords(2), None)),
    (0x0e, "load_dwordx4", Load(Dwords(4), None)),
    (0x0f, "load_dwordx3", Load(Dwords(3), None)),
    (0x18, "store_byte", Store(U8, None)),
    (0x19, "store_byte_d16_hi", Store(U8, HIGH)),
    (0x1a, "store_short", Store(U16, None)),
    (0x1b, "store_short_d16_hi", Store(U16, HIGH)),
    (0x1c, "store_dword", Store(Dwords(1), None)),
    (0x1d, "store_dwordx2", Store(Dwords(2), None)),
    (0x1e, "store_dwordx4", Store(Dwords(4), None)),
    (0x1f, "store_dwordx3", Store(Dwords(3), None)),
    (0x20, "load_ubyte_d16", Load(U8, LOW)),
    (0x21, "load_ubyte_d16_hi", Load(U8, HIGH)),
    (0x22, "load_sbyte_d16", Load(I8, LOW)),
    (0x23, "load_sbyte_d16_hi", Load(I8, HIGH)),
    (0x24, "load_short_d16", Load(U16, LOW)),
    (0x25, "load_short_d16_hi", Load(U16, HIGH)),
    (0x30, "atomic_swap", Update(Swap, 1)),
    (0x31, "atomic_cmpswap", Update(CompareSwap, 1)),
    (0x32, "atomic_add", Update(Add, 1)),
    (0x33, "atomic_sub", Update(Subtract, 1)),
    (0x34, "atomic_csub", Update(SubtractOrZero, 1)),
    (0x35, "atomic_smin", Update(MinSigned, 1)),
    (0x36, "atomic_umin", Update(MinUnsigned, 1)),
    (0x37, "atomic_smax", Update(MaxSigned, 1)),
    (0x38, "atomic_umax", Update(MaxUnsigned, 1)),
    (0x39, "atomic_and", Update(And, 1)),
    (0x3a, "atomic_or", Update(Or, 1)),
    (0x3b, "atomic_xor", Update(Xor, 1)),
    (0x3c, "atomic_inc", Update(Increment, 1)),
    (0x3d, "atomic_dec", Update(Decrement, 1)),
    (0x3e, "atomic_fcmpswap", Update(FloatCompareSwap, 1)),
    (0x3f, "atomic_fmin", Update(FloatMin, 1)),
    (0x40, "atomic_fmax", Update(FloatMax, 1)),
    (0x50, "atomic_swap_x2", Update(Swap, 2)),
    (0x51, "atomic_cmpswap_x2", Update(CompareSwap, 2)),
    (0x52, "atomic_add_x2", Update(Add, 2)),
    (0x53, "atomic_sub_x2", Update(Subtract, 2)),
    (0x55, "atomic_smin_x2", Update(MinSigned, 2)),
    (0x56, "atomic_umin_x2", Update(MinUnsigned, 2)),
    (0x57, "atomic_smax_x2", Update(MaxSigned, 2)),
    (0x58, "atomic_umax_x2", Update(MaxUnsigned, 2)),
    (0x59, "atomic_and_x2", Update(And, 2)),
    (0x5a, "atomic_or_x2", Update(Or, 2)),
    (0x5b, "atomic_xor_x2", Update(Xor, 2)),
    (0x5c, "atomic_inc_x2", Update(Increment, 2)),
    (0x5d, "atomic_dec_x2", Update(Decrement, 2)),
    (0x5e, "atomic_fcmpswap_x2", Update(FloatCompareSwap, 2)),
    (0x5f, "atomic_fmin_x2", Update(FloatMin, 2)),
    (0x60, "atomic_fmax_x2", Update(FloatMax, 2)),
];
