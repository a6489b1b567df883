//! The scalar opcodes.

use super::control::{self, missing, nothing};
use super::{Alu, Compute, Input, Meaning, Opcode, SetExec};
use crate::engine::{Builder, Handlers, Lowered, Sgpr};
use crate::math::{borrowing_sub, carrying_add, first_sign_change, leading_zeros, trailing_zeros};
use crate::value::Type::{B32, B64, None as Nothing};
use crate::value::{Function, Signature, Type, Value};

const FIELDS: [Input; 2] = [Input::Field; 2];
const IN_PLACE: [Input; 2] = [Input::Field, Input::Destination];
const SIGNED: [Input; 2] = [Input::Destination, Input::SignedImmediate];
const UNSIGNED: [Input; 2] = [Input::Destination, Input::UnsignedImmediate];
const IMMEDIATE: [Input; 2] = [Input::Field, Input::UnsignedImmediate];

type Lower = fn(&Alu, &mut Builder) -> Lowered;

const fn op<F: Function<A>, A>(code: u8, name: &'static str, _: F) -> Opcode {
    let meaning = Meaning::Compute(Handlers::portable::<Compute<F, A>>());
    Opcode { code, name, signature: F::SIGNATURE, inputs: FIELDS, meaning }
}

const fn save_exec<F: Function<A>, A>(code: u8, name: &'static str, function: F) -> Opcode {
    let meaning = Meaning::Compute(Handlers::portable::<SetExec<F, A, true>>());
    Opcode { meaning, ..write_exec(code, name, function) }
}

const fn write_exec<F: Function<A>, A>(code: u8, name: &'static str, _: F) -> Opcode {
    let meaning = Meaning::Compute(Handlers::portable::<SetExec<F, A, false>>());
    Opcode { code, name, signature: F::SIGNATURE, inputs: [Input::Field, Input::Exec], meaning }
}

/// An opcode that is not a function of its sources. `types` are its destination and its source.
const fn special(code: u8, name: &'static str, types: [Type; 2], lower: Lower) -> Opcode {
    let signature = Signature::new([types[1], Nothing, Nothing], types[0]);
    Opcode { code, name, signature, inputs: FIELDS, meaning: Meaning::Control(lower) }
}

/// An opcode whose only operand is an immediate.
const fn flow(code: u8, name: &'static str, lower: Lower) -> Opcode {
    special(code, name, [Nothing; 2], lower).from(IMMEDIATE)
}

impl Opcode {
    const fn from(self, inputs: [Input; 2]) -> Self {
        Self { inputs, ..self }
    }
}

/// A result, with the condition code set if it is not zero.
fn nonzero<T: Value>(value: T) -> (T, bool) {
    (value, value.encode() != 0)
}

/// Extracts the field whose offset and width are in the low and high half of `control`.
fn extract(value: i128, bits: u32, control: u32, signed: bool) -> u64 {
    let (offset, width) = (control % bits, (control >> 16 & 0x7f).min(bits));
    let field = (value >> offset).unbounded_shl(128 - width);
    if signed {
        field.unbounded_shr(128 - width) as u64
    } else {
        (field as u128).unbounded_shr(128 - width) as u64
    }
}

fn shift_add<const SHIFT: u32>(a: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << SHIFT) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// One bit for each group of four that has any bit set.
fn quad_mask(mask: u64) -> u64 {
    (0..16).map(|quad| u64::from(mask >> (4 * quad) & 0xf != 0) << quad).sum()
}

/// Repeats each of the low `64 / times` bits.
fn replicate(bits: u64, times: u32) -> u64 {
    (0..64).map(|bit| (bits >> (bit / times) & 1) << bit).sum()
}

pub(super) static SOP2: &[Opcode] = &[
    op(0x00, "s_add_u32", u32::overflowing_add),
    op(0x01, "s_sub_u32", u32::overflowing_sub),
    op(0x02, "s_add_i32", i32::overflowing_add),
    op(0x03, "s_sub_i32", i32::overflowing_sub),
    op(0x04, "s_addc_u32", carrying_add),
    op(0x05, "s_subb_u32", borrowing_sub),
    op(0x06, "s_min_i32", |a: i32, b: i32| (a.min(b), a < b)),
    op(0x07, "s_min_u32", |a: u32, b: u32| (a.min(b), a < b)),
    op(0x08, "s_max_i32", |a: i32, b: i32| (a.max(b), a > b)),
    op(0x09, "s_max_u32", |a: u32, b: u32| (a.max(b), a > b)),
    op(0x0a, "s_cselect_b32", |a: u32, b: u32, scc: bool| if scc { a } else { b }),
    op(0x0b, "s_cselect_b64", |a: u64, b: u64, scc: bool| if scc { a } else { b }),
    op(0x0e, "s_and_b32", |a: u32, b: u32| nonzero(a & b)),
    op(0x0f, "s_and_b64", |a: u64, b: u64| nonzero(a & b)),
    op(0x10, "s_or_b32", |a: u32, b: u32| nonzero(a | b)),
    op(0x11, "s_or_b64", |a: u64, b: u64| nonzero(a | b)),
    op(0x12, "s_xor_b32", |a: u32, b: u32| nonzero(a ^ b)),
    op(0x13, "s_xor_b64", |a: u64, b: u64| nonzero(a ^ b)),
    op(0x14, "s_andn2_b32", |a: u32, b: u32| nonzero(a & !b)),
    op(0x15, "s_andn2_b64", |a: u64, b: u64| nonzero(a & !b)),
    op(0x16, "s_orn2_b32", |a: u32, b: u32| nonzero(a | !b)),
    op(0x17, "s_orn2_b64", |a: u64, b: u64| nonzero(a | !b)),
    op(0x18, "s_nand_b32", |a: u32, b: u32| nonzero(!(a & b))),
    op(0x19, "s_nand_b64", |a: u64, b: u64| nonzero(!(a & b))),
    op(0x1a, "s_nor_b32", |a: u32, b: u32| nonzero(!(a | b))),
    op(0x1b, "s_nor_b64", |a: u64, b: u64| nonzero(!(a | b))),
    op(0x1c, "s_xnor_b32", |a: u32, b: u32| nonzero(!(a ^ b))),
    op(0x1d, "s_xnor_b64", |a: u64, b: u64| nonzero(!(a ^ b))),
    op(0x1e, "s_lshl_b32", |a: u32, b: u32| nonzero(a.wrapping_shl(b))),
    op(0x1f, "s_lshl_b64", |a: u64, b: u32| nonzero(a.wrapping_shl(b))),
    op(0x20, "s_lshr_b32", |a: u32, b: u32| nonzero(a.wrapping_shr(b))),
    op(0x21, "s_lshr_b64", |a: u64, b: u32| nonzero(a.wrapping_shr(b))),
    op(0x22, "s_ashr_i32", |a: i32, b: u32| nonzero(a.wrapping_shr(b))),
    op(0x23, "s_ashr_i64", |a: i64, b: u32| nonzero(a.wrapping_shr(b))),
    op(0x24, "s_bfm_b32", |a: u32, b: u32| (1u32.wrapping_shl(a) - 1).wrapping_shl(b)),
    op(0x25, "s_bfm_b64", |a: u32, b: u32| (1u64.wrapping_shl(a) - 1).wrapping_shl(b)),
    op(0x26, "s_mul_i32", i32::wrapping_mul),
    op(0x27, "s_bfe_u32", |a: u32, b: u32| nonzero(extract(a.into(), 32, b, false) as u32)),
    op(0x28, "s_bfe_i32", |a: i32, b: u32| nonzero(extract(a.into(), 32, b, true) as u32)),
    op(0x29, "s_bfe_u64", |a: u64, b: u32| nonzero(extract(a.into(), 64, b, false))),
    op(0x2a, "s_bfe_i64", |a: i64, b: u32| nonzero(extract(a.into(), 64, b, true))),
    op(0x2c, "s_absdiff_i32", |a: i32, b: i32| nonzero(a.wrapping_sub(b).wrapping_abs())),
    op(0x2e, "s_lshl1_add_u32", shift_add::<1>),
    op(0x2f, "s_lshl2_add_u32", shift_add::<2>),
    op(0x30, "s_lshl3_add_u32", shift_add::<3>),
    op(0x31, "s_lshl4_add_u32", shift_add::<4>),
    op(0x32, "s_pack_ll_b32_b16", |a: u32, b: u32| a & 0xffff | b << 16),
    op(0x33, "s_pack_lh_b32_b16", |a: u32, b: u32| a & 0xffff | b & 0xffff_0000),
    op(0x34, "s_pack_hh_b32_b16", |a: u32, b: u32| a >> 16 | b & 0xffff_0000),
    op(0x35, "s_mul_hi_u32", crate::math::mul_high_unsigned),
    op(0x36, "s_mul_hi_i32", crate::math::mul_high_signed),
];

pub(super) static SOP1: &[Opcode] = &[
    op(0x03, "s_mov_b32", |a: u32| a),
    op(0x04, "s_mov_b64", |a: u64| a),
    op(0x05, "s_cmov_b32", |a: u32, d: u32, scc: bool| if scc { a } else { d }).from(IN_PLACE),
    op(0x06, "s_cmov_b64", |a: u64, d: u64, scc: bool| if scc { a } else { d }).from(IN_PLACE),
    op(0x07, "s_not_b32", |a: u32| nonzero(!a)),
    op(0x08, "s_not_b64", |a: u64| nonzero(!a)),
    op(0x09, "s_wqm_b32", |a: u32| nonzero(replicate(quad_mask(a.into()), 4) as u32)),
    op(0x0a, "s_wqm_b64", |a: u64| nonzero(replicate(quad_mask(a), 4))),
    op(0x0b, "s_brev_b32", u32::reverse_bits),
    op(0x0c, "s_brev_b64", u64::reverse_bits),
    op(0x0d, "s_bcnt0_i32_b32", |a: u32| nonzero(a.count_zeros())),
    op(0x0e, "s_bcnt0_i32_b64", |a: u64| nonzero(a.count_zeros())),
    op(0x0f, "s_bcnt1_i32_b32", |a: u32| nonzero(a.count_ones())),
    op(0x10, "s_bcnt1_i32_b64", |a: u64| nonzero(a.count_ones())),
    op(0x11, "s_ff0_i32_b32", |a: u32| trailing_zeros(!a)),
    op(0x12, "s_ff0_i32_b64", |a: u64| if !a == 0 { !0 } else { a.trailing_ones() }),
    op(0x13, "s_ff1_i32_b32", trailing_zeros),
    op(0x14, "s_ff1_i32_b64", |a: u64| if a == 0 { !0 } else { a.trailing_zeros() }),
    op(0x15, "s_flbit_i32_b32", leading_zeros),
    op(0x16, "s_flbit_i32_b64", |a: u64| a.checked_ilog2().map_or(!0, |bit| 63 - bit)),
    op(0x17, "s_flbit_i32", first_sign_change),
    op(0x18, "s_flbit_i32_i64", |a: i64| (a ^ a >> 63).checked_ilog2().map_or(!0, |bit| 63 - bit)),
    op(0x19, "s_sext_i32_i8", |a: u32| i32::from(a as i8)),
    op(0x1a, "s_sext_i32_i16", |a: u32| i32::from(a as i16)),
    op(0x1b, "s_bitset0_b32", |a: u32, d: u32| d & !1u32.wrapping_shl(a)).from(IN_PLACE),
    op(0x1c, "s_bitset0_b64", |a: u32, d: u64| d & !1u64.wrapping_shl(a)).from(IN_PLACE),
    op(0x1d, "s_bitset1_b32", |a: u32, d: u32| d | 1u32.wrapping_shl(a)).from(IN_PLACE),
    op(0x1e, "s_bitset1_b64", |a: u32, d: u64| d | 1u64.wrapping_shl(a)).from(IN_PLACE),
    special(0x1f, "s_getpc_b64", [B64, Nothing], control::get_pc),
    special(0x20, "s_setpc_b64", [Nothing, B64], control::set_pc),
    special(0x21, "s_swappc_b64", [B64, B64], control::swap_pc),
    special(0x22, "s_rfe_b64", [Nothing, B64], missing),
    op(0x2c, "s_quadmask_b32", |a: u32| nonzero(quad_mask(a.into()) as u32)),
    op(0x2d, "s_quadmask_b64", |a: u64| nonzero(quad_mask(a))),
    special(0x2e, "s_movrels_b32", [B32, B32], |i, b| i.move_relative(b, |m0| (m0, 0))),
    special(0x2f, "s_movrels_b64", [B64, B64], |i, b| i.move_relative(b, |m0| (m0, 0))),
    special(0x30, "s_movreld_b32", [B32, B32], |i, b| i.move_relative(b, |m0| (0, m0))),
    special(0x31, "s_movreld_b64", [B64, B64], |i, b| i.move_relative(b, |m0| (0, m0))),
    special(0x49, "s_movrelsd_2_b32", [B32, B32], |i, b| i.move_relative(b, crate::math::split_m0)),
    op(0x34, "s_abs_i32", |a: i32| nonzero(a.wrapping_abs())),
    op(0x3b, "s_bitreplicate_b64_b32", |a: u32| replicate(a.into(), 2)),
    save_exec(0x3c, "s_and_saveexec_b32", |a: u32, b: u32| a & b),
    save_exec(0x3d, "s_or_saveexec_b32", |a: u32, b: u32| a | b),
    save_exec(0x3e, "s_xor_saveexec_b32", |a: u32, b: u32| a ^ b),
    save_exec(0x3f, "s_andn2_saveexec_b32", |a: u32, b: u32| a & !b),
    save_exec(0x40, "s_orn2_saveexec_b32", |a: u32, b: u32| a | !b),
    save_exec(0x41, "s_nand_saveexec_b32", |a: u32, b: u32| !(a & b)),
    save_exec(0x42, "s_nor_saveexec_b32", |a: u32, b: u32| !(a | b)),
    save_exec(0x43, "s_xnor_saveexec_b32", |a: u32, b: u32| !(a ^ b)),
    save_exec(0x44, "s_andn1_saveexec_b32", |a: u32, b: u32| !a & b),
    save_exec(0x45, "s_orn1_saveexec_b32", |a: u32, b: u32| !a | b),
    write_exec(0x46, "s_andn1_wrexec_b32", |a: u32, b: u32| !a & b),
    write_exec(0x47, "s_andn2_wrexec_b32", |a: u32, b: u32| a & !b),
    save_exec(0x24, "s_and_saveexec_b64", |a: u64, b: u64| a & b),
    save_exec(0x25, "s_or_saveexec_b64", |a: u64, b: u64| a | b),
    save_exec(0x26, "s_xor_saveexec_b64", |a: u64, b: u64| a ^ b),
    save_exec(0x27, "s_andn2_saveexec_b64", |a: u64, b: u64| a & !b),
    save_exec(0x28, "s_orn2_saveexec_b64", |a: u64, b: u64| a | !b),
    save_exec(0x29, "s_nand_saveexec_b64", |a: u64, b: u64| !(a & b)),
    save_exec(0x2a, "s_nor_saveexec_b64", |a: u64, b: u64| !(a | b)),
    save_exec(0x2b, "s_xnor_saveexec_b64", |a: u64, b: u64| !(a ^ b)),
    save_exec(0x37, "s_andn1_saveexec_b64", |a: u64, b: u64| !a & b),
    save_exec(0x38, "s_orn1_saveexec_b64", |a: u64, b: u64| !a | b),
    write_exec(0x39, "s_andn1_wrexec_b64", |a: u64, b: u64| !a & b),
    write_exec(0x3a, "s_andn2_wrexec_b64", |a: u64, b: u64| a & !b),
];

pub(super) static SOPC: &[Opcode] = &[
    op(0x00, "s_cmp_eq_i32", |a: i32, b: i32| a == b),
    op(0x01, "s_cmp_lg_i32", |a: i32, b: i32| a != b),
    op(0x02, "s_cmp_gt_i32", |a: i32, b: i32| a > b),
    op(0x03, "s_cmp_ge_i32", |a: i32, b: i32| a >= b),
    op(0x04, "s_cmp_lt_i32", |a: i32, b: i32| a < b),
    op(0x05, "s_cmp_le_i32", |a: i32, b: i32| a <= b),
    op(0x06, "s_cmp_eq_u32", |a: u32, b: u32| a == b),
    op(0x07, "s_cmp_lg_u32", |a: u32, b: u32| a != b),
    op(0x08, "s_cmp_gt_u32", |a: u32, b: u32| a > b),
    op(0x09, "s_cmp_ge_u32", |a: u32, b: u32| a >= b),
    op(0x0a, "s_cmp_lt_u32", |a: u32, b: u32| a < b),
    op(0x0b, "s_cmp_le_u32", |a: u32, b: u32| a <= b),
    op(0x0c, "s_bitcmp0_b32", |a: u32, b: u32| a.wrapping_shr(b) & 1 == 0),
    op(0x0d, "s_bitcmp1_b32", |a: u32, b: u32| a.wrapping_shr(b) & 1 == 1),
    op(0x0e, "s_bitcmp0_b64", |a: u64, b: u32| a.wrapping_shr(b) & 1 == 0),
    op(0x0f, "s_bitcmp1_b64", |a: u64, b: u32| a.wrapping_shr(b) & 1 == 1),
    op(0x12, "s_cmp_eq_u64", |a: u64, b: u64| a == b),
    op(0x13, "s_cmp_lg_u64", |a: u64, b: u64| a != b),
];

pub(super) static SOPK: &[Opcode] = &[
    op(0x00, "s_movk_i32", |_: u32, k: u32| k).from(SIGNED),
    flow(0x01, "s_version", nothing),
    op(0x02, "s_cmovk_i32", |d: u32, k: u32, scc: bool| if scc { k } else { d }).from(SIGNED),
    op(0x03, "s_cmpk_eq_i32", |a: i32, b: i32| a == b).from(SIGNED),
    op(0x04, "s_cmpk_lg_i32", |a: i32, b: i32| a != b).from(SIGNED),
    op(0x05, "s_cmpk_gt_i32", |a: i32, b: i32| a > b).from(SIGNED),
    op(0x06, "s_cmpk_ge_i32", |a: i32, b: i32| a >= b).from(SIGNED),
    op(0x07, "s_cmpk_lt_i32", |a: i32, b: i32| a < b).from(SIGNED),
    op(0x08, "s_cmpk_le_i32", |a: i32, b: i32| a <= b).from(SIGNED),
    op(0x09, "s_cmpk_eq_u32", |a: u32, b: u32| a == b).from(UNSIGNED),
    op(0x0a, "s_cmpk_lg_u32", |a: u32, b: u32| a != b).from(UNSIGNED),
    op(0x0b, "s_cmpk_gt_u32", |a: u32, b: u32| a > b).from(UNSIGNED),
    op(0x0c, "s_cmpk_ge_u32", |a: u32, b: u32| a >= b).from(UNSIGNED),
    op(0x0d, "s_cmpk_lt_u32", |a: u32, b: u32| a < b).from(UNSIGNED),
    op(0x0e, "s_cmpk_le_u32", |a: u32, b: u32| a <= b).from(UNSIGNED),
    op(0x0f, "s_addk_i32", i32::overflowing_add).from(SIGNED),
    op(0x10, "s_mulk_i32", i32::wrapping_mul).from(SIGNED),
    special(0x12, "s_getreg_b32", [B32, Nothing], control::get_register).from(IMMEDIATE),
    special(0x13, "s_setreg_b32", [Nothing, B32], control::set_register).from(UNSIGNED),
    special(0x15, "s_setreg_imm32_b32", [Nothing, B32], control::set_register)
        .from([Input::Literal, Input::UnsignedImmediate]),
    special(0x16, "s_call_b64", [B64, Nothing], control::call).from(IMMEDIATE),
    flow(0x17, "s_waitcnt_vscnt", nothing).from(UNSIGNED),
    flow(0x18, "s_waitcnt_vmcnt", nothing).from(UNSIGNED),
    flow(0x19, "s_waitcnt_expcnt", nothing).from(UNSIGNED),
    flow(0x1a, "s_waitcnt_lgkmcnt", nothing).from(UNSIGNED),
    flow(0x1b, "s_subvector_loop_begin", missing).from(UNSIGNED),
    flow(0x1c, "s_subvector_loop_end", missing).from(UNSIGNED),
];

/// Every op finishes before the next starts, so hints and most waits have nothing to do. No debugger is
/// attached, so the branches on one are never taken.
pub(super) static SOPP: &[Opcode] = &[
    flow(0x00, "s_nop", nothing),
    flow(0x01, "s_endpgm", control::end).from(FIELDS),
    flow(0x02, "s_branch", control::jump),
    flow(0x03, "s_wakeup", nothing).from(FIELDS),
    flow(0x04, "s_cbranch_scc0", |i, b| i.branch::<true>(b, Sgpr::SCC)),
    flow(0x05, "s_cbranch_scc1", |i, b| i.branch::<false>(b, Sgpr::SCC)),
    flow(0x06, "s_cbranch_vccz", |i, b| i.branch::<true>(b, Sgpr::VCC)),
    flow(0x07, "s_cbranch_vccnz", |i, b| i.branch::<false>(b, Sgpr::VCC)),
    flow(0x08, "s_cbranch_execz", |i, b| i.branch::<true>(b, Sgpr::EXEC)),
    flow(0x09, "s_cbranch_execnz", |i, b| i.branch::<false>(b, Sgpr::EXEC)),
    flow(0x0a, "s_barrier", control::barrier).from(FIELDS),
    flow(0x0b, "s_setkill", missing),
    flow(0x0c, "s_waitcnt", control::wait),
    flow(0x0d, "s_sethalt", missing),
    flow(0x0e, "s_sleep", control::sleep),
    flow(0x0f, "s_setprio", nothing),
    flow(0x10, "s_sendmsg", control::send_message),
    flow(0x11, "s_sendmsghalt", missing),
    flow(0x12, "s_trap", control::trap),
    flow(0x13, "s_icache_inv", nothing).from(FIELDS),
    flow(0x14, "s_incperflevel", nothing),
    flow(0x15, "s_decperflevel", nothing),
    flow(0x16, "s_ttracedata", nothing).from(FIELDS),
    flow(0x17, "s_cbranch_cdbgsys", nothing),
    flow(0x18, "s_cbranch_cdbguser", nothing),
    flow(0x19, "s_cbranch_cdbgsys_or_user", nothing),
    flow(0x1a, "s_cbranch_cdbgsys_and_user", nothing),
    flow(0x1b, "s_endpgm_saved", control::end).from(FIELDS),
    flow(0x1e, "s_endpgm_ordered_ps_done", control::end).from(FIELDS),
    flow(0x1f, "s_code_end", control::code_end).from(FIELDS),
    flow(0x20, "s_inst_prefetch", nothing),
    flow(0x21, "s_clause", nothing),
    flow(0x22, "s_wait_idle", nothing).from(FIELDS),
    flow(0x23, "s_waitcnt_depctr", nothing),
    flow(0x24, "s_round_mode", |i, b| i.set_mode_field(b, 0)),
    flow(0x25, "s_denorm_mode", |i, b| i.set_mode_field(b, 4)),
    flow(0x28, "s_ttracedata_imm", nothing),
];
