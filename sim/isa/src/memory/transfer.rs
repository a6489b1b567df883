//! The opcodes that flat, global, scratch, buffer and scalar memory instructions share.

use super::Atomic::{self, *};
use super::access::Size::{self, Dwords, I8, I16, U8, U16};
use super::access::{load, store};
use super::atomic::Registers;
use super::cache_policy::{CachePolicy, poll};
use super::space::Space;
use crate::engine::{Builder, Op};
use crate::vector::Part;

pub(super) const LOW: Option<Part> = Some(Part::word(false));
pub(super) const HIGH: Option<Part> = Some(Part::word(true));

/// What an opcode does at its address. A part is the word of a register that a `d16` form uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    Load(Size, Option<Part>),
    Store(Size, Option<Part>),
    /// An atomic on this many dwords.
    Update(Atomic, u8),
}

use Transfer::{Load, Store, Update};

impl Transfer {
    /// The meaning of a mnemonic without its family's prefix.
    pub(crate) fn find(name: &str) -> Option<Self> {
        OPCODES.iter().find(|row| row.0 == name || row.1 == name).map(|row| row.2)
    }

    /// How many registers it reads as data.
    pub(crate) fn data_dwords(self) -> u8 {
        match self {
            Load(..) => 0,
            Store(size, _) => size.dwords(),
            Update(atomic, dwords) => atomic.operands() * dwords,
        }
    }

    /// How many registers it writes. An atomic may return the old value.
    pub(super) fn result_dwords(self, returns: bool) -> u8 {
        match self {
            Load(size, _) => size.dwords(),
            Update(_, dwords) if returns => dwords,
            _ => 0,
        }
    }

    /// Adds the ops for the current half of the wave.
    pub(super) fn emit<S: Space>(
        self,
        builder: &mut Builder,
        [data, result]: [u16; 2],
        policy: CachePolicy,
        address: impl FnOnce(&mut Op),
    ) {
        match self {
            Load(size, word) => {
                if policy.is_coherent() {
                    poll(builder);
                }
                load::<S>(builder, size, word, builder.vgpr(result), address);
            }
            Store(size, word) => {
                store::<S>(builder, size, word, builder.vgpr(data).into(), address)
            }
            Update(atomic, dwords) => {
                if policy.returns() {
                    poll(builder);
                }
                let operands = [data, data + u16::from(dwords)];
                let registers = Registers { operands, result: policy.returns().then_some(result) };
                address(atomic.emit(builder, dwords, registers, S::place));
            }
        }
    }
}

/// The name without its family's prefix up to RDNA 2, the name from RDNA 3 on, and the meaning.
static OPCODES: &[(&str, &str, Transfer)] = &[
    ("load_ubyte", "load_u8", Load(U8, None)),
    ("load_sbyte", "load_i8", Load(I8, None)),
    ("load_ushort", "load_u16", Load(U16, None)),
    ("load_sshort", "load_i16", Load(I16, None)),
    ("load_dword", "load_b32", Load(Dwords(1), None)),
    ("load_dwordx2", "load_b64", Load(Dwords(2), None)),
    ("load_dwordx4", "load_b128", Load(Dwords(4), None)),
    ("load_dwordx3", "load_b96", Load(Dwords(3), None)),
    ("store_byte", "store_b8", Store(U8, None)),
    ("store_byte_d16_hi", "store_d16_hi_b8", Store(U8, HIGH)),
    ("store_short", "store_b16", Store(U16, None)),
    ("store_short_d16_hi", "store_d16_hi_b16", Store(U16, HIGH)),
    ("store_dword", "store_b32", Store(Dwords(1), None)),
    ("store_dwordx2", "store_b64", Store(Dwords(2), None)),
    ("store_dwordx4", "store_b128", Store(Dwords(4), None)),
    ("store_dwordx3", "store_b96", Store(Dwords(3), None)),
    ("load_ubyte_d16", "load_d16_u8", Load(U8, LOW)),
    ("load_ubyte_d16_hi", "load_d16_hi_u8", Load(U8, HIGH)),
    ("load_sbyte_d16", "load_d16_i8", Load(I8, LOW)),
    ("load_sbyte_d16_hi", "load_d16_hi_i8", Load(I8, HIGH)),
    ("load_short_d16", "load_d16_b16", Load(U16, LOW)),
    ("load_short_d16_hi", "load_d16_hi_b16", Load(U16, HIGH)),
    ("atomic_swap", "atomic_swap_b32", Update(Swap, 1)),
    ("atomic_cmpswap", "atomic_cmpswap_b32", Update(CompareSwap, 1)),
    ("atomic_add", "atomic_add_u32", Update(Add, 1)),
    ("atomic_sub", "atomic_sub_u32", Update(Subtract, 1)),
    ("atomic_csub", "atomic_csub_u32", Update(SubtractOrZero, 1)),
    ("atomic_smin", "atomic_min_i32", Update(MinSigned, 1)),
    ("atomic_umin", "atomic_min_u32", Update(MinUnsigned, 1)),
    ("atomic_smax", "atomic_max_i32", Update(MaxSigned, 1)),
    ("atomic_umax", "atomic_max_u32", Update(MaxUnsigned, 1)),
    ("atomic_and", "atomic_and_b32", Update(And, 1)),
    ("atomic_or", "atomic_or_b32", Update(Or, 1)),
    ("atomic_xor", "atomic_xor_b32", Update(Xor, 1)),
    ("atomic_inc", "atomic_inc_u32", Update(Increment, 1)),
    ("atomic_dec", "atomic_dec_u32", Update(Decrement, 1)),
    ("atomic_fcmpswap", "atomic_cmpswap_f32", Update(FloatCompareSwap, 1)),
    ("atomic_fmin", "atomic_min_f32", Update(FloatMin, 1)),
    ("atomic_fmax", "atomic_max_f32", Update(FloatMax, 1)),
    ("atomic_swap_x2", "atomic_swap_b64", Update(Swap, 2)),
    ("atomic_cmpswap_x2", "atomic_cmpswap_b64", Update(CompareSwap, 2)),
    ("atomic_add_x2", "atomic_add_u64", Update(Add, 2)),
    ("atomic_sub_x2", "atomic_sub_u64", Update(Subtract, 2)),
    ("atomic_smin_x2", "atomic_min_i64", Update(MinSigned, 2)),
    ("atomic_umin_x2", "atomic_min_u64", Update(MinUnsigned, 2)),
    ("atomic_smax_x2", "atomic_max_i64", Update(MaxSigned, 2)),
    ("atomic_umax_x2", "atomic_max_u64", Update(MaxUnsigned, 2)),
    ("atomic_and_x2", "atomic_and_b64", Update(And, 2)),
    ("atomic_or_x2", "atomic_or_b64", Update(Or, 2)),
    ("atomic_xor_x2", "atomic_xor_b64", Update(Xor, 2)),
    ("atomic_inc_x2", "atomic_inc_u64", Update(Increment, 2)),
    ("atomic_dec_x2", "atomic_dec_u64", Update(Decrement, 2)),
    ("atomic_fcmpswap_x2", "atomic_cmpswap_f64", Update(FloatCompareSwap, 2)),
    ("atomic_fmin_x2", "atomic_min_f64", Update(FloatMin, 2)),
    ("atomic_fmax_x2", "atomic_max_f64", Update(FloatMax, 2)),
    ("atomic_add_f32", "atomic_add_f32", Update(FloatAdd, 1)),
    ("atomic_add_f64", "atomic_add_f64", Update(FloatAdd, 2)),
    ("atomic_pk_add_f16", "atomic_pk_add_f16", Update(PackedAdd, 1)),
    ("atomic_pk_add_bf16", "atomic_pk_add_bf16", Update(PackedAddBf16, 1)),
    ("atomic_cond_sub_u32", "atomic_cond_sub_u32", Update(SubtractIfFits, 1)),
];
