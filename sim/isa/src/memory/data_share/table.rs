//! The LDS opcodes.

use crate::memory::Atomic::{self, *};
use crate::memory::access::Size::{self, Dwords, I8, I16, U8, U16};
use crate::memory::table::{HIGH, LOW, Transfer};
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
    /// Each lane fetches the data of a lane.
    Pull,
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

pub(super) static OPCODES: &[(u8, &str, Meaning)] = &[
    (0x36, "ds_read_b32", read(Dwords(1), None, Single)),
    (0x37, "ds_read2_b32", read(Dwords(1), None, Pair(1))),
    (0x38, "ds_read2st64_b32", read(Dwords(1), None, Pair(64))),
    (0x76, "ds_read_b64", read(Dwords(2), None, Single)),
    (0x77, "ds_read2_b64", read(Dwords(2), None, Pair(1))),
    (0x78, "ds_read2st64_b64", read(Dwords(2), None, Pair(64))),
    (0xfe, "ds_read_b96", read(Dwords(3), None, Single)),
    (0xff, "ds_read_b128", read(Dwords(4), None, Single)),
    (0x39, "ds_read_i8", read(I8, None, Single)),
    (0x3a, "ds_read_u8", read(U8, None, Single)),
    (0x3b, "ds_read_i16", read(I16, None, Single)),
    (0x3c, "ds_read_u16", read(U16, None, Single)),
    (0xa2, "ds_read_u8_d16", read(U8, LOW, Single)),
    (0xa3, "ds_read_u8_d16_hi", read(U8, HIGH, Single)),
    (0xa4, "ds_read_i8_d16", read(I8, LOW, Single)),
    (0xa5, "ds_read_i8_d16_hi", read(I8, HIGH, Single)),
    (0xa6, "ds_read_u16_d16", read(U16, LOW, Single)),
    (0xa7, "ds_read_u16_d16_hi", read(U16, HIGH, Single)),
    (0xb1, "ds_read_addtid_b32", read(Dwords(1), None, LaneIndex)),
    (0x0d, "ds_write_b32", write(Dwords(1), None, Single)),
    (0x0e, "ds_write2_b32", write(Dwords(1), None, Pair(1))),
    (0x0f, "ds_write2st64_b32", write(Dwords(1), None, Pair(64))),
    (0x4d, "ds_write_b64", write(Dwords(2), None, Single)),
    (0x4e, "ds_write2_b64", write(Dwords(2), None, Pair(1))),
    (0x4f, "ds_write2st64_b64", write(Dwords(2), None, Pair(64))),
    (0xde, "ds_write_b96", write(Dwords(3), None, Single)),
    (0xdf, "ds_write_b128", write(Dwords(4), None, Single)),
    (0x1e, "ds_write_b8", write(U8, None, Single)),
    (0x1f, "ds_write_b16", write(U16, None, Single)),
    (0xa0, "ds_write_b8_d16_hi", write(U8, HIGH, Single)),
    (0xa1, "ds_write_b16_d16_hi", write(U16, HIGH, Single)),
    (0xb0, "ds_write_addtid_b32", write(Dwords(1), None, LaneIndex)),
    (0x35, "ds_swizzle_b32", Meaning::Swizzle),
    (0xb2, "ds_permute_b32", Meaning::Push),
    (0xb3, "ds_bpermute_b32", Meaning::Pull),
    (0x3d, "ds_consume", Meaning::Count(-1)),
    (0x3e, "ds_append", Meaning::Count(1)),
    (0x2d, "ds_wrxchg_rtn_b32", exchange(1, Single)),
    (0x2e, "ds_wrxchg2_rtn_b32", exchange(1, Pair(1))),
    (0x2f, "ds_wrxchg2st64_rtn_b32", exchange(1, Pair(64))),
    (0x6d, "ds_wrxchg_rtn_b64", exchange(2, Single)),
    (0x6e, "ds_wrxchg2_rtn_b64", exchange(2, Pair(1))),
    (0x6f, "ds_wrxchg2st64_rtn_b64", exchange(2, Pair(64))),
    (0x15, "ds_add_f32", update(FloatAdd, 1)),
    (0x55, "ds_add_rtn_f32", fetch(FloatAdd, 1)),
    (0x34, "ds_wrap_rtn_b32", fetch(Wrap, 1)),
    (0x00, "ds_add_u32", update(Add, 1)),
    (0x01, "ds_sub_u32", update(Subtract, 1)),
    (0x02, "ds_rsub_u32", update(SubtractReversed, 1)),
    (0x03, "ds_inc_u32", update(Increment, 1)),
    (0x04, "ds_dec_u32", update(Decrement, 1)),
    (0x05, "ds_min_i32", update(MinSigned, 1)),
    (0x06, "ds_max_i32", update(MaxSigned, 1)),
    (0x07, "ds_min_u32", update(MinUnsigned, 1)),
    (0x08, "ds_max_u32", update(MaxUnsigned, 1)),
    (0x09, "ds_and_b32", update(And, 1)),
    (0x0a, "ds_or_b32", update(Or, 1)),
    (0x0b, "ds_xor_b32", update(Xor, 1)),
    (0x0c, "ds_mskor_b32", update(MaskOr, 1)),
    (0x10, "ds_cmpst_b32", update(CompareSwap, 1)),
    (0x11, "ds_cmpst_f32", update(FloatCompareSwap, 1)),
    (0x12, "ds_min_f32", update(FloatMin, 1)),
    (0x13, "ds_max_f32", update(FloatMax, 1)),
    (0x20, "ds_add_rtn_u32", fetch(Add, 1)),
    (0x21, "ds_sub_rtn_u32", fetch(Subtract, 1)),
    (0x22, "ds_rsub_rtn_u32", fetch(SubtractReversed, 1)),
    (0x23, "ds_inc_rtn_u32", fetch(Increment, 1)),
    (0x24, "ds_dec_rtn_u32", fetch(Decrement, 1)),
    (0x25, "ds_min_rtn_i32", fetch(MinSigned, 1)),
    (0x26, "ds_max_rtn_i32", fetch(MaxSigned, 1)),
    (0x27, "ds_min_rtn_u32", fetch(MinUnsigned, 1)),
    (0x28, "ds_max_rtn_u32", fetch(MaxUnsigned, 1)),
    (0x29, "ds_and_rtn_b32", fetch(And, 1)),
    (0x2a, "ds_or_rtn_b32", fetch(Or, 1)),
    (0x2b, "ds_xor_rtn_b32", fetch(Xor, 1)),
    (0x2c, "ds_mskor_rtn_b32", fetch(MaskOr, 1)),
    (0x30, "ds_cmpst_rtn_b32", fetch(CompareSwap, 1)),
    (0x31, "ds_cmpst_rtn_f32", fetch(FloatCompareSwap, 1)),
    (0x32, "ds_min_rtn_f32", fetch(FloatMin, 1)),
    (0x33, "ds_max_rtn_f32", fetch(FloatMax, 1)),
    (0x40, "ds_add_u64", update(Add, 2)),
    (0x41, "ds_sub_u64", update(Subtract, 2)),
    (0x42, "ds_rsub_u64", update(SubtractReversed, 2)),
    (0x43, "ds_inc_u64", update(Increment, 2)),
    (0x44, "ds_dec_u64", update(Decrement, 2)),
    (0x45, "ds_min_i64", update(MinSigned, 2)),
    (0x46, "ds_max_i64", update(MaxSigned, 2)),
    (0x47, "ds_min_u64", update(MinUnsigned, 2)),
    (0x48, "ds_max_u64", update(MaxUnsigned, 2)),
    (0x49, "ds_and_b64", update(And, 2)),
    (0x4a, "ds_or_b64", update(Or, 2)),
    (0x4b, "ds_xor_b64", update(Xor, 2)),
    (0x4c, "ds_mskor_b64", update(MaskOr, 2)),
    (0x50, "ds_cmpst_b64", update(CompareSwap, 2)),
    (0x51, "ds_cmpst_f64", update(FloatCompareSwap, 2)),
    (0x52, "ds_min_f64", update(FloatMin, 2)),
    (0x53, "ds_max_f64", update(FloatMax, 2)),
    (0x60, "ds_add_rtn_u64", fetch(Add, 2)),
    (0x61, "ds_sub_rtn_u64", fetch(Subtract, 2)),
    (0x62, "ds_rsub_rtn_u64", fetch(SubtractReversed, 2)),
    (0x63, "ds_inc_rtn_u64", fetch(Increment, 2)),
    (0x64, "ds_dec_rtn_u64", fetch(Decrement, 2)),
    (0x65, "ds_min_rtn_i64", fetch(MinSigned, 2)),
    (0x66, "ds_max_rtn_i64", fetch(MaxSigned, 2)),
    (0x67, "ds_min_rtn_u64", fetch(MinUnsigned, 2)),
    (0x68, "ds_max_rtn_u64", fetch(MaxUnsigned, 2)),
    (0x69, "ds_and_rtn_b64", fetch(And, 2)),
    (0x6a, "ds_or_rtn_b64", fetch(Or, 2)),
    (0x6b, "ds_xor_rtn_b64", fetch(Xor, 2)),
    (0x6c, "ds_mskor_rtn_b64", fetch(MaskOr, 2)),
    (0x70, "ds_cmpst_rtn_b64", fetch(CompareSwap, 2)),
    (0x71, "ds_cmpst_rtn_f64", fetch(FloatCompareSwap, 2)),
    (0x72, "ds_min_rtn_f64", fetch(FloatMin, 2)),
    (0x73, "ds_max_rtn_f64", fetch(FloatMax, 2)),
    (0x14, "ds_nop", Meaning::Nothing),
    (0x19, "ds_gws_init", Meaning::GridBarrierInit),
    (0x1d, "ds_gws_barrier", Meaning::GridBarrier),
    (0x18, "ds_gws_sema_release_all", Meaning::Missing),
    (0x1a, "ds_gws_sema_v", Meaning::Missing),
    (0x1b, "ds_gws_sema_br", Meaning::Missing),
    (0x1c, "ds_gws_sema_p", Meaning::Missing),
    (0x3f, "ds_ordered_count", Meaning::Missing),
    (0x7e, "ds_condxchg32_rtn_b64", Meaning::Missing),
];
