//! The LDS opcodes.

use crate::memory::Atomic::{self, *};
use crate::memory::access::Size::{self, Dwords, I8, I16, U8, U16};
use crate::memory::transfer::{HIGH, LOW, Transfer};
use crate::vector::Part;

/// How an opcode uses its two offset fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Addressing {
    /// One access, with a 16-bit offset.
    Single,
    /// Two accesses, with offsets in units of this many elements.
    Pair(u32),
    /// One access at M0, plus the offset, plus four times the lane's index.
    LaneIndex,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Access {
        transfer: Transfer,
        addressing: Addressing,
        returns: bool,
    },
    /// Adds this much for each active lane to a counter, and returns its old value.
    Count(i32),
    Swizzle,
    /// Each lane sends its data to a lane.
    Push,
    /// Each lane fetches the data of a lane. One that is not active gives zero, or else its data too.
    Pull {
        fetch_inactive: bool,
    },
    GridBarrierInit,
    GridBarrier,
    Nothing,
    Missing,
}

use Addressing::{LaneIndex, Pair, Single};

const fn read(size: Size, word: Option<Part>, addressing: Addressing) -> Meaning {
    Meaning::Access { transfer: Transfer::Load(size, word), addressing, returns: true }
}

const fn write(size: Size, word: Option<Part>, addressing: Addressing) -> Meaning {
    Meaning::Access { transfer: Transfer::Store(size, word), addressing, returns: false }
}

const fn update(atomic: Atomic, dwords: u8) -> Meaning {
    let transfer = Transfer::Update(atomic, dwords);
    Meaning::Access { transfer, addressing: Single, returns: false }
}

const fn fetch(atomic: Atomic, dwords: u8) -> Meaning {
    let transfer = Transfer::Update(atomic, dwords);
    Meaning::Access { transfer, addressing: Single, returns: true }
}

const fn exchange(dwords: u8, addressing: Addressing) -> Meaning {
    Meaning::Access { transfer: Transfer::Update(Swap, dwords), addressing, returns: true }
}

pub(super) static OPCODES: &[(&str, Meaning)] = &[
    ("ds_read_b32", read(Dwords(1), None, Single)),
    ("ds_read2_b32", read(Dwords(1), None, Pair(1))),
    ("ds_read2st64_b32", read(Dwords(1), None, Pair(64))),
    ("ds_read_b64", read(Dwords(2), None, Single)),
    ("ds_read2_b64", read(Dwords(2), None, Pair(1))),
    ("ds_read2st64_b64", read(Dwords(2), None, Pair(64))),
    ("ds_read_b96", read(Dwords(3), None, Single)),
    ("ds_read_b128", read(Dwords(4), None, Single)),
    ("ds_read_i8", read(I8, None, Single)),
    ("ds_read_u8", read(U8, None, Single)),
    ("ds_read_i16", read(I16, None, Single)),
    ("ds_read_u16", read(U16, None, Single)),
    ("ds_read_u8_d16", read(U8, LOW, Single)),
    ("ds_read_u8_d16_hi", read(U8, HIGH, Single)),
    ("ds_read_i8_d16", read(I8, LOW, Single)),
    ("ds_read_i8_d16_hi", read(I8, HIGH, Single)),
    ("ds_read_u16_d16", read(U16, LOW, Single)),
    ("ds_read_u16_d16_hi", read(U16, HIGH, Single)),
    ("ds_read_addtid_b32", read(Dwords(1), None, LaneIndex)),
    ("ds_write_b32", write(Dwords(1), None, Single)),
    ("ds_write2_b32", write(Dwords(1), None, Pair(1))),
    ("ds_write2st64_b32", write(Dwords(1), None, Pair(64))),
    ("ds_write_b64", write(Dwords(2), None, Single)),
    ("ds_write2_b64", write(Dwords(2), None, Pair(1))),
    ("ds_write2st64_b64", write(Dwords(2), None, Pair(64))),
    ("ds_write_b96", write(Dwords(3), None, Single)),
    ("ds_write_b128", write(Dwords(4), None, Single)),
    ("ds_write_b8", write(U8, None, Single)),
    ("ds_write_b16", write(U16, None, Single)),
    ("ds_write_b8_d16_hi", write(U8, HIGH, Single)),
    ("ds_write_b16_d16_hi", write(U16, HIGH, Single)),
    ("ds_write_addtid_b32", write(Dwords(1), None, LaneIndex)),
    ("ds_swizzle_b32", Meaning::Swizzle),
    ("ds_permute_b32", Meaning::Push),
    ("ds_bpermute_b32", Meaning::Pull { fetch_inactive: false }),
    ("ds_bpermute_fi_b32", Meaning::Pull { fetch_inactive: true }),
    ("ds_consume", Meaning::Count(-1)),
    ("ds_append", Meaning::Count(1)),
    ("ds_wrxchg_rtn_b32", exchange(1, Single)),
    ("ds_wrxchg2_rtn_b32", exchange(1, Pair(1))),
    ("ds_wrxchg2st64_rtn_b32", exchange(1, Pair(64))),
    ("ds_wrxchg_rtn_b64", exchange(2, Single)),
    ("ds_wrxchg2_rtn_b64", exchange(2, Pair(1))),
    ("ds_wrxchg2st64_rtn_b64", exchange(2, Pair(64))),
    ("ds_add_f32", update(FloatAdd, 1)),
    ("ds_add_rtn_f32", fetch(FloatAdd, 1)),
    ("ds_wrap_rtn_b32", fetch(Wrap, 1)),
    ("ds_add_u32", update(Add, 1)),
    ("ds_sub_u32", update(Subtract, 1)),
    ("ds_rsub_u32", update(SubtractReversed, 1)),
    ("ds_inc_u32", update(Increment, 1)),
    ("ds_dec_u32", update(Decrement, 1)),
    ("ds_min_i32", update(MinSigned, 1)),
    ("ds_max_i32", update(MaxSigned, 1)),
    ("ds_min_u32", update(MinUnsigned, 1)),
    ("ds_max_u32", update(MaxUnsigned, 1)),
    ("ds_and_b32", update(And, 1)),
    ("ds_or_b32", update(Or, 1)),
    ("ds_xor_b32", update(Xor, 1)),
    ("ds_mskor_b32", update(MaskOr, 1)),
    ("ds_cmpst_b32", update(CompareSwap, 1)),
    ("ds_cmpst_f32", update(FloatCompareSwap, 1)),
    ("ds_min_f32", update(FloatMin, 1)),
    ("ds_max_f32", update(FloatMax, 1)),
    ("ds_add_rtn_u32", fetch(Add, 1)),
    ("ds_sub_rtn_u32", fetch(Subtract, 1)),
    ("ds_rsub_rtn_u32", fetch(SubtractReversed, 1)),
    ("ds_inc_rtn_u32", fetch(Increment, 1)),
    ("ds_dec_rtn_u32", fetch(Decrement, 1)),
    ("ds_min_rtn_i32", fetch(MinSigned, 1)),
    ("ds_max_rtn_i32", fetch(MaxSigned, 1)),
    ("ds_min_rtn_u32", fetch(MinUnsigned, 1)),
    ("ds_max_rtn_u32", fetch(MaxUnsigned, 1)),
    ("ds_and_rtn_b32", fetch(And, 1)),
    ("ds_or_rtn_b32", fetch(Or, 1)),
    ("ds_xor_rtn_b32", fetch(Xor, 1)),
    ("ds_mskor_rtn_b32", fetch(MaskOr, 1)),
    ("ds_cmpst_rtn_b32", fetch(CompareSwap, 1)),
    ("ds_cmpst_rtn_f32", fetch(FloatCompareSwap, 1)),
    ("ds_min_rtn_f32", fetch(FloatMin, 1)),
    ("ds_max_rtn_f32", fetch(FloatMax, 1)),
    ("ds_add_u64", update(Add, 2)),
    ("ds_sub_u64", update(Subtract, 2)),
    ("ds_rsub_u64", update(SubtractReversed, 2)),
    ("ds_inc_u64", update(Increment, 2)),
    ("ds_dec_u64", update(Decrement, 2)),
    ("ds_min_i64", update(MinSigned, 2)),
    ("ds_max_i64", update(MaxSigned, 2)),
    ("ds_min_u64", update(MinUnsigned, 2)),
    ("ds_max_u64", update(MaxUnsigned, 2)),
    ("ds_and_b64", update(And, 2)),
    ("ds_or_b64", update(Or, 2)),
    ("ds_xor_b64", update(Xor, 2)),
    ("ds_mskor_b64", update(MaskOr, 2)),
    ("ds_cmpst_b64", update(CompareSwap, 2)),
    ("ds_cmpst_f64", update(FloatCompareSwap, 2)),
    ("ds_min_f64", update(FloatMin, 2)),
    ("ds_max_f64", update(FloatMax, 2)),
    ("ds_add_rtn_u64", fetch(Add, 2)),
    ("ds_sub_rtn_u64", fetch(Subtract, 2)),
    ("ds_rsub_rtn_u64", fetch(SubtractReversed, 2)),
    ("ds_inc_rtn_u64", fetch(Increment, 2)),
    ("ds_dec_rtn_u64", fetch(Decrement, 2)),
    ("ds_min_rtn_i64", fetch(MinSigned, 2)),
    ("ds_max_rtn_i64", fetch(MaxSigned, 2)),
    ("ds_min_rtn_u64", fetch(MinUnsigned, 2)),
    ("ds_max_rtn_u64", fetch(MaxUnsigned, 2)),
    ("ds_and_rtn_b64", fetch(And, 2)),
    ("ds_or_rtn_b64", fetch(Or, 2)),
    ("ds_xor_rtn_b64", fetch(Xor, 2)),
    ("ds_mskor_rtn_b64", fetch(MaskOr, 2)),
    ("ds_cmpst_rtn_b64", fetch(CompareSwap, 2)),
    ("ds_cmpst_rtn_f64", fetch(FloatCompareSwap, 2)),
    ("ds_min_rtn_f64", fetch(FloatMin, 2)),
    ("ds_max_rtn_f64", fetch(FloatMax, 2)),
    ("ds_add_f64", update(FloatAdd, 2)),
    ("ds_add_rtn_f64", fetch(FloatAdd, 2)),
    ("ds_pk_add_f16", update(PackedAdd, 1)),
    ("ds_pk_add_rtn_f16", fetch(PackedAdd, 1)),
    ("ds_pk_add_bf16", update(PackedAddBf16, 1)),
    ("ds_pk_add_rtn_bf16", fetch(PackedAddBf16, 1)),
    ("ds_cond_sub_u32", update(SubtractIfFits, 1)),
    ("ds_cond_sub_rtn_u32", fetch(SubtractIfFits, 1)),
    ("ds_sub_clamp_u32", update(SubtractOrZero, 1)),
    ("ds_sub_clamp_rtn_u32", fetch(SubtractOrZero, 1)),
    ("ds_nop", Meaning::Nothing),
    ("ds_gws_init", Meaning::GridBarrierInit),
    ("ds_gws_barrier", Meaning::GridBarrier),
    ("ds_gws_sema_release_all", Meaning::Missing),
    ("ds_gws_sema_v", Meaning::Missing),
    ("ds_gws_sema_br", Meaning::Missing),
    ("ds_gws_sema_p", Meaning::Missing),
    ("ds_add_gs_reg_rtn", Meaning::Missing),
    ("ds_sub_gs_reg_rtn", Meaning::Missing),
    ("ds_bvh_stack_rtn_b32", Meaning::Missing),
    ("ds_ordered_count", Meaning::Missing),
    ("ds_condxchg32_rtn_b64", Meaning::Missing),
];
