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
const MESSAGE: [Input; 2] = [Input::Number(0), Input::Field];

type Lower = fn(&Alu, &mut Builder) -> Lowered;

pub(super) const fn op<F: Function<A>, A>(name: &'static str, _: F) -> Opcode {
    let meaning = Meaning::Compute(Handlers::portable::<Compute<F, A>>());
    Opcode { name, signature: F::SIGNATURE, inputs: FIELDS, meaning }
}

const fn save_exec<F: Function<A>, A>(name: &'static str, function: F) -> Opcode {
    let meaning = Meaning::Compute(Handlers::portable::<SetExec<F, A, true>>());
    Opcode { meaning, ..write_exec(name, function) }
}

const fn write_exec<F: Function<A>, A>(name: &'static str, _: F) -> Opcode {
    let meaning = Meaning::Compute(Handlers::portable::<SetExec<F, A, false>>());
    Opcode { name, signature: F::SIGNATURE, inputs: [Input::Field, Input::Exec], meaning }
}

/// An opcode that is not a function of its sources. `types` are its destination and its source.
const fn special(name: &'static str, types: [Type; 2], lower: Lower) -> Opcode {
    let signature = Signature::new([types[1], Nothing, Nothing], types[0]);
    Opcode { name, signature, inputs: FIELDS, meaning: Meaning::Control(lower) }
}

/// An opcode with two sources that is not modelled.
const fn two_sources(name: &'static str, [first, second]: [Type; 2]) -> Opcode {
    let signature = Signature::new([first, second, Nothing], Nothing);
    Opcode { signature, ..special(name, [Nothing; 2], missing) }
}

/// An opcode whose only operand is an immediate.
const fn flow(name: &'static str, lower: Lower) -> Opcode {
    special(name, [Nothing; 2], lower).from(IMMEDIATE)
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
    op("s_add_u32", u32::overflowing_add),
    op("s_sub_u32", u32::overflowing_sub),
    op("s_add_i32", i32::overflowing_add),
    op("s_sub_i32", i32::overflowing_sub),
    op("s_addc_u32", carrying_add),
    op("s_subb_u32", borrowing_sub),
    op("s_min_i32", |a: i32, b: i32| (a.min(b), a < b)),
    op("s_min_u32", |a: u32, b: u32| (a.min(b), a < b)),
    op("s_max_i32", |a: i32, b: i32| (a.max(b), a > b)),
    op("s_max_u32", |a: u32, b: u32| (a.max(b), a > b)),
    op("s_cselect_b32", |a: u32, b: u32, scc: bool| if scc { a } else { b }),
    op("s_cselect_b64", |a: u64, b: u64, scc: bool| if scc { a } else { b }),
    op("s_and_b32", |a: u32, b: u32| nonzero(a & b)),
    op("s_and_b64", |a: u64, b: u64| nonzero(a & b)),
    op("s_or_b32", |a: u32, b: u32| nonzero(a | b)),
    op("s_or_b64", |a: u64, b: u64| nonzero(a | b)),
    op("s_xor_b32", |a: u32, b: u32| nonzero(a ^ b)),
    op("s_xor_b64", |a: u64, b: u64| nonzero(a ^ b)),
    op("s_andn2_b32", |a: u32, b: u32| nonzero(a & !b)),
    op("s_andn2_b64", |a: u64, b: u64| nonzero(a & !b)),
    op("s_orn2_b32", |a: u32, b: u32| nonzero(a | !b)),
    op("s_orn2_b64", |a: u64, b: u64| nonzero(a | !b)),
    op("s_nand_b32", |a: u32, b: u32| nonzero(!(a & b))),
    op("s_nand_b64", |a: u64, b: u64| nonzero(!(a & b))),
    op("s_nor_b32", |a: u32, b: u32| nonzero(!(a | b))),
    op("s_nor_b64", |a: u64, b: u64| nonzero(!(a | b))),
    op("s_xnor_b32", |a: u32, b: u32| nonzero(!(a ^ b))),
    op("s_xnor_b64", |a: u64, b: u64| nonzero(!(a ^ b))),
    op("s_lshl_b32", |a: u32, b: u32| nonzero(a.wrapping_shl(b))),
    op("s_lshl_b64", |a: u64, b: u32| nonzero(a.wrapping_shl(b))),
    op("s_lshr_b32", |a: u32, b: u32| nonzero(a.wrapping_shr(b))),
    op("s_lshr_b64", |a: u64, b: u32| nonzero(a.wrapping_shr(b))),
    op("s_ashr_i32", |a: i32, b: u32| nonzero(a.wrapping_shr(b))),
    op("s_ashr_i64", |a: i64, b: u32| nonzero(a.wrapping_shr(b))),
    op("s_bfm_b32", |a: u32, b: u32| (1u32.wrapping_shl(a) - 1).wrapping_shl(b)),
    op("s_bfm_b64", |a: u32, b: u32| (1u64.wrapping_shl(a) - 1).wrapping_shl(b)),
    op("s_mul_i32", i32::wrapping_mul),
    op("s_bfe_u32", |a: u32, b: u32| nonzero(extract(a.into(), 32, b, false) as u32)),
    op("s_bfe_i32", |a: i32, b: u32| nonzero(extract(a.into(), 32, b, true) as u32)),
    op("s_bfe_u64", |a: u64, b: u32| nonzero(extract(a.into(), 64, b, false))),
    op("s_bfe_i64", |a: i64, b: u32| nonzero(extract(a.into(), 64, b, true))),
    op("s_absdiff_i32", |a: i32, b: i32| nonzero(a.wrapping_sub(b).wrapping_abs())),
    op("s_lshl1_add_u32", shift_add::<1>),
    op("s_lshl2_add_u32", shift_add::<2>),
    op("s_lshl3_add_u32", shift_add::<3>),
    op("s_lshl4_add_u32", shift_add::<4>),
    op("s_pack_ll_b32_b16", |a: u32, b: u32| a & 0xffff | b << 16),
    op("s_pack_lh_b32_b16", |a: u32, b: u32| a & 0xffff | b & 0xffff_0000),
    op("s_pack_hh_b32_b16", |a: u32, b: u32| a >> 16 | b & 0xffff_0000),
    op("s_mul_hi_u32", crate::math::mul_high_unsigned),
    op("s_mul_hi_i32", crate::math::mul_high_signed),
    op("s_pack_hl_b32_b16", |a: u32, b: u32| a >> 16 | b << 16),
    op("s_add_nc_u64", u64::wrapping_add),
    op("s_sub_nc_u64", u64::wrapping_sub),
    op("s_mul_u64", u64::wrapping_mul),
    two_sources("s_cbranch_g_fork", [B64, B64]),
    two_sources("s_rfe_restore_b64", [B64, B32]),
];

pub(super) static SOP1: &[Opcode] = &[
    op("s_mov_b32", |a: u32| a),
    op("s_mov_b64", |a: u64| a),
    op("s_cmov_b32", |a: u32, d: u32, scc: bool| if scc { a } else { d }).from(IN_PLACE),
    op("s_cmov_b64", |a: u64, d: u64, scc: bool| if scc { a } else { d }).from(IN_PLACE),
    op("s_not_b32", |a: u32| nonzero(!a)),
    op("s_not_b64", |a: u64| nonzero(!a)),
    op("s_wqm_b32", |a: u32| nonzero(replicate(quad_mask(a.into()), 4) as u32)),
    op("s_wqm_b64", |a: u64| nonzero(replicate(quad_mask(a), 4))),
    op("s_brev_b32", u32::reverse_bits),
    op("s_brev_b64", u64::reverse_bits),
    op("s_bcnt0_i32_b32", |a: u32| nonzero(a.count_zeros())),
    op("s_bcnt0_i32_b64", |a: u64| nonzero(a.count_zeros())),
    op("s_bcnt1_i32_b32", |a: u32| nonzero(a.count_ones())),
    op("s_bcnt1_i32_b64", |a: u64| nonzero(a.count_ones())),
    op("s_ff0_i32_b32", |a: u32| trailing_zeros(!a)),
    op("s_ff0_i32_b64", |a: u64| if !a == 0 { !0 } else { a.trailing_ones() }),
    op("s_ff1_i32_b32", trailing_zeros),
    op("s_ff1_i32_b64", |a: u64| if a == 0 { !0 } else { a.trailing_zeros() }),
    op("s_flbit_i32_b32", leading_zeros),
    op("s_flbit_i32_b64", |a: u64| a.checked_ilog2().map_or(!0, |bit| 63 - bit)),
    op("s_flbit_i32", first_sign_change),
    op("s_flbit_i32_i64", |a: i64| (a ^ a >> 63).checked_ilog2().map_or(!0, |bit| 63 - bit)),
    op("s_sext_i32_i8", |a: u32| i32::from(a as i8)),
    op("s_sext_i32_i16", |a: u32| i32::from(a as i16)),
    op("s_bitset0_b32", |a: u32, d: u32| d & !1u32.wrapping_shl(a)).from(IN_PLACE),
    op("s_bitset0_b64", |a: u32, d: u64| d & !1u64.wrapping_shl(a)).from(IN_PLACE),
    op("s_bitset1_b32", |a: u32, d: u32| d | 1u32.wrapping_shl(a)).from(IN_PLACE),
    op("s_bitset1_b64", |a: u32, d: u64| d | 1u64.wrapping_shl(a)).from(IN_PLACE),
    special("s_getpc_b64", [B64, Nothing], control::get_pc),
    special("s_setpc_b64", [Nothing, B64], control::set_pc),
    special("s_swappc_b64", [B64, B64], control::swap_pc),
    special("s_rfe_b64", [Nothing, B64], missing),
    op("s_quadmask_b32", |a: u32| nonzero(quad_mask(a.into()) as u32)),
    op("s_quadmask_b64", |a: u64| nonzero(quad_mask(a))),
    special("s_movrels_b32", [B32, B32], |i, b| i.move_relative(b, |m0| (m0, 0))),
    special("s_movrels_b64", [B64, B64], |i, b| i.move_relative(b, |m0| (m0, 0))),
    special("s_movreld_b32", [B32, B32], |i, b| i.move_relative(b, |m0| (0, m0))),
    special("s_movreld_b64", [B64, B64], |i, b| i.move_relative(b, |m0| (0, m0))),
    special("s_movrelsd_2_b32", [B32, B32], |i, b| i.move_relative(b, crate::math::split_m0)),
    special("s_set_gpr_idx_idx", [Nothing, B32], control::set_index),
    special("s_cbranch_join", [Nothing, B32], missing),
    special("s_sendmsg_rtn_b32", [B32, Nothing], control::ask).from(MESSAGE),
    special("s_sendmsg_rtn_b64", [B64, Nothing], control::ask).from(MESSAGE),
    special("s_sleep_var", [Nothing, B32], control::sleep),
    special("s_barrier_signal", [Nothing, B32], control::signal_barrier),
    special("s_barrier_signal_isfirst", [Nothing, B32], missing),
    special("s_barrier_init", [Nothing, B32], missing),
    special("s_barrier_join", [Nothing, B32], missing),
    special("s_wakeup_barrier", [Nothing, B32], missing),
    special("s_get_barrier_state", [B32, B32], missing),
    op("s_abs_i32", |a: i32| nonzero(a.wrapping_abs())),
    op("s_bitreplicate_b64_b32", |a: u32| replicate(a.into(), 2)),
    save_exec("s_and_saveexec_b32", |a: u32, b: u32| a & b),
    save_exec("s_or_saveexec_b32", |a: u32, b: u32| a | b),
    save_exec("s_xor_saveexec_b32", |a: u32, b: u32| a ^ b),
    save_exec("s_andn2_saveexec_b32", |a: u32, b: u32| a & !b),
    save_exec("s_orn2_saveexec_b32", |a: u32, b: u32| a | !b),
    save_exec("s_nand_saveexec_b32", |a: u32, b: u32| !(a & b)),
    save_exec("s_nor_saveexec_b32", |a: u32, b: u32| !(a | b)),
    save_exec("s_xnor_saveexec_b32", |a: u32, b: u32| !(a ^ b)),
    save_exec("s_andn1_saveexec_b32", |a: u32, b: u32| !a & b),
    save_exec("s_orn1_saveexec_b32", |a: u32, b: u32| !a | b),
    write_exec("s_andn1_wrexec_b32", |a: u32, b: u32| !a & b),
    write_exec("s_andn2_wrexec_b32", |a: u32, b: u32| a & !b),
    save_exec("s_and_saveexec_b64", |a: u64, b: u64| a & b),
    save_exec("s_or_saveexec_b64", |a: u64, b: u64| a | b),
    save_exec("s_xor_saveexec_b64", |a: u64, b: u64| a ^ b),
    save_exec("s_andn2_saveexec_b64", |a: u64, b: u64| a & !b),
    save_exec("s_orn2_saveexec_b64", |a: u64, b: u64| a | !b),
    save_exec("s_nand_saveexec_b64", |a: u64, b: u64| !(a & b)),
    save_exec("s_nor_saveexec_b64", |a: u64, b: u64| !(a | b)),
    save_exec("s_xnor_saveexec_b64", |a: u64, b: u64| !(a ^ b)),
    save_exec("s_andn1_saveexec_b64", |a: u64, b: u64| !a & b),
    save_exec("s_orn1_saveexec_b64", |a: u64, b: u64| !a | b),
    write_exec("s_andn1_wrexec_b64", |a: u64, b: u64| !a & b),
    write_exec("s_andn2_wrexec_b64", |a: u64, b: u64| a & !b),
];

pub(super) static SOPC: &[Opcode] = &[
    op("s_cmp_eq_i32", |a: i32, b: i32| a == b),
    op("s_cmp_lg_i32", |a: i32, b: i32| a != b),
    op("s_cmp_gt_i32", |a: i32, b: i32| a > b),
    op("s_cmp_ge_i32", |a: i32, b: i32| a >= b),
    op("s_cmp_lt_i32", |a: i32, b: i32| a < b),
    op("s_cmp_le_i32", |a: i32, b: i32| a <= b),
    op("s_cmp_eq_u32", |a: u32, b: u32| a == b),
    op("s_cmp_lg_u32", |a: u32, b: u32| a != b),
    op("s_cmp_gt_u32", |a: u32, b: u32| a > b),
    op("s_cmp_ge_u32", |a: u32, b: u32| a >= b),
    op("s_cmp_lt_u32", |a: u32, b: u32| a < b),
    op("s_cmp_le_u32", |a: u32, b: u32| a <= b),
    op("s_bitcmp0_b32", |a: u32, b: u32| a.wrapping_shr(b) & 1 == 0),
    op("s_bitcmp1_b32", |a: u32, b: u32| a.wrapping_shr(b) & 1 == 1),
    op("s_bitcmp0_b64", |a: u64, b: u32| a.wrapping_shr(b) & 1 == 0),
    op("s_bitcmp1_b64", |a: u64, b: u32| a.wrapping_shr(b) & 1 == 1),
    two_sources("s_setvskip", [B32, B32]),
    special("s_set_gpr_idx_on", [Nothing, B32], control::start_indexing)
        .from([Input::Field, Input::Number(8)]),
    op("s_cmp_eq_u64", |a: u64, b: u64| a == b),
    op("s_cmp_lg_u64", |a: u64, b: u64| a != b),
];

pub(super) static SOPK: &[Opcode] = &[
    op("s_movk_i32", |_: u32, k: u32| k).from(SIGNED),
    flow("s_version", nothing),
    op("s_cmovk_i32", |d: u32, k: u32, scc: bool| if scc { k } else { d }).from(SIGNED),
    op("s_cmpk_eq_i32", |a: i32, b: i32| a == b).from(SIGNED),
    op("s_cmpk_lg_i32", |a: i32, b: i32| a != b).from(SIGNED),
    op("s_cmpk_gt_i32", |a: i32, b: i32| a > b).from(SIGNED),
    op("s_cmpk_ge_i32", |a: i32, b: i32| a >= b).from(SIGNED),
    op("s_cmpk_lt_i32", |a: i32, b: i32| a < b).from(SIGNED),
    op("s_cmpk_le_i32", |a: i32, b: i32| a <= b).from(SIGNED),
    op("s_cmpk_eq_u32", |a: u32, b: u32| a == b).from(UNSIGNED),
    op("s_cmpk_lg_u32", |a: u32, b: u32| a != b).from(UNSIGNED),
    op("s_cmpk_gt_u32", |a: u32, b: u32| a > b).from(UNSIGNED),
    op("s_cmpk_ge_u32", |a: u32, b: u32| a >= b).from(UNSIGNED),
    op("s_cmpk_lt_u32", |a: u32, b: u32| a < b).from(UNSIGNED),
    op("s_cmpk_le_u32", |a: u32, b: u32| a <= b).from(UNSIGNED),
    op("s_addk_i32", i32::overflowing_add).from(SIGNED),
    op("s_mulk_i32", i32::wrapping_mul).from(SIGNED),
    special("s_getreg_b32", [B32, Nothing], control::get_register).from(IMMEDIATE),
    special("s_setreg_b32", [Nothing, B32], control::set_register).from(UNSIGNED),
    special("s_setreg_imm32_b32", [Nothing, B32], control::set_register)
        .from([Input::Literal, Input::UnsignedImmediate]),
    special("s_call_b64", [B64, Nothing], control::call).from(IMMEDIATE),
    special("s_cbranch_i_fork", [B64, Nothing], missing).from(IMMEDIATE),
    flow("s_waitcnt_vscnt", nothing).from(UNSIGNED),
    flow("s_waitcnt_vmcnt", nothing).from(UNSIGNED),
    flow("s_waitcnt_expcnt", nothing).from(UNSIGNED),
    flow("s_waitcnt_lgkmcnt", nothing).from(UNSIGNED),
    flow("s_subvector_loop_begin", missing).from(UNSIGNED),
    flow("s_subvector_loop_end", missing).from(UNSIGNED),
];

/// Every op finishes before the next starts, so hints and most waits have nothing to do. No debugger is
/// attached, so the branches on one are never taken.
pub(super) static SOPP: &[Opcode] = &[
    flow("s_nop", nothing),
    flow("s_endpgm", control::end).from(FIELDS),
    flow("s_branch", control::jump),
    flow("s_wakeup", nothing).from(FIELDS),
    flow("s_cbranch_scc0", |i, b| i.branch::<true>(b, Sgpr::SCC)),
    flow("s_cbranch_scc1", |i, b| i.branch::<false>(b, Sgpr::SCC)),
    flow("s_cbranch_vccz", |i, b| i.branch::<true>(b, Sgpr::VCC)),
    flow("s_cbranch_vccnz", |i, b| i.branch::<false>(b, Sgpr::VCC)),
    flow("s_cbranch_execz", |i, b| i.branch::<true>(b, Sgpr::EXEC)),
    flow("s_cbranch_execnz", |i, b| i.branch::<false>(b, Sgpr::EXEC)),
    flow("s_barrier", control::barrier).from(FIELDS),
    flow("s_setkill", missing),
    flow("s_waitcnt", control::wait),
    flow("s_sethalt", missing),
    flow("s_sleep", control::sleep),
    flow("s_setprio", nothing),
    flow("s_sendmsg", control::send_message),
    flow("s_sendmsghalt", missing),
    flow("s_trap", control::trap),
    flow("s_icache_inv", nothing).from(FIELDS),
    flow("s_incperflevel", nothing),
    flow("s_decperflevel", nothing),
    flow("s_ttracedata", nothing).from(FIELDS),
    flow("s_cbranch_cdbgsys", nothing),
    flow("s_cbranch_cdbguser", nothing),
    flow("s_cbranch_cdbgsys_or_user", nothing),
    flow("s_cbranch_cdbgsys_and_user", nothing),
    flow("s_endpgm_saved", control::end).from(FIELDS),
    flow("s_endpgm_ordered_ps_done", control::end).from(FIELDS),
    flow("s_code_end", control::code_end).from(FIELDS),
    flow("s_inst_prefetch", nothing),
    flow("s_clause", nothing),
    flow("s_wait_idle", nothing).from(FIELDS),
    flow("s_waitcnt_depctr", nothing),
    flow("s_round_mode", |i, b| i.set_mode_field(b, 0)),
    flow("s_denorm_mode", |i, b| i.set_mode_field(b, 4)),
    flow("s_ttracedata_imm", nothing),
    flow("s_set_gpr_idx_off", |_, b| control::index_operands(b, 0)).from(FIELDS),
    flow("s_set_gpr_idx_mode", |i, b| control::index_operands(b, i.immediate)),
    flow("s_delay_alu", nothing),
    flow("s_singleuse_vdst", nothing),
    flow("s_wait_event", nothing),
    flow("s_barrier_wait", control::await_barrier),
    flow("s_barrier_leave", missing).from(FIELDS),
    flow("s_wait_loadcnt", |i, b| i.wait_for_loads(b, 0x003f)),
    flow("s_wait_loadcnt_dscnt", |i, b| i.wait_for_loads(b, 0x3f00)),
    flow("s_wait_storecnt", nothing),
    flow("s_wait_storecnt_dscnt", nothing),
    flow("s_wait_samplecnt", nothing),
    flow("s_wait_bvhcnt", nothing),
    flow("s_wait_expcnt", nothing),
    flow("s_wait_dscnt", nothing),
    flow("s_wait_kmcnt", nothing),
];
