//! What the generations other than gfx1030's add or change, run from assembly.

use hiptape_gfx1030::{ErrorKind, HostVectors, Isa};

use crate::assembly::{assemble, kernel, run_on};
use crate::machine::Machine;

/// GPUs, each with the size of its wave.
type Targets = &'static [(&'static str, u32)];

const GFX942: Targets = &[("gfx942", 64)];
const CDNA: Targets = &[("gfx90a", 64), ("gfx942", 64)];
const GFX1201: Targets = &[("gfx1201", 32)];
const SCALAR_FLOATS: Targets = &[("gfx1151", 32), ("gfx1201", 32)];
const RDNA3_ON: Targets = &[("gfx1100", 32), ("gfx1151", 32), ("gfx1201", 32)];

/// Checks v1 in each lane. See [`run_on`].
#[track_caller]
fn check(targets: Targets, snippet: &str, expected: impl Fn(u32) -> u32) {
    for &(name, lanes) in targets {
        let result = run_on(Isa::named(name).unwrap(), lanes, snippet);
        assert_eq!(result, Ok((0..lanes).map(&expected).collect()), "{name}: {snippet}");
    }
}

#[test]
fn cdna_moves_data_across_the_whole_wave() {
    check(CDNA, "v_mov_b32 v1, v0 row_bcast:15 row_mask:0xa", |lane| {
        if lane & 16 == 0 { 99 } else { lane / 16 * 16 - 1 }
    });
    check(
        CDNA,
        "v_mov_b32 v1, v0 row_bcast:31 row_mask:0xc",
        |lane| if lane < 32 { 99 } else { 31 },
    );
    check(CDNA, "v_mov_b32 v1, v0; v_mov_b32 v1, v1 wave_shr:1 bound_ctrl:1", |lane| {
        lane.saturating_sub(1)
    });
    check(CDNA, "v_mov_b32 v1, v0 wave_rol:1", |lane| (lane + 1) % 64);
    check(
        GFX942,
        "v_mov_b32 v3, v0; v_mov_b64 v[4:5], v[2:3] row_newbcast:2; v_mov_b32 v1, v5",
        |lane| lane & 48 | 2,
    );
    let pull = "v_lshlrev_b32 v2, 2, v0; v_mov_b32 v1, v0; ds_bpermute_b32 v1, v2, v1 offset:4";
    check(&[("gfx90a", 64), ("gfx942", 64), ("gfx1201", 64)], pull, |lane| (lane + 1) % 64);
    check(&[("gfx1100", 64)], pull, |lane| lane & 32 | (lane + 1) & 31);
    check(CDNA, "v_lshlrev_b32 v2, 2, v0; ds_permute_b32 v1, v2, v0 offset:4", |lane| {
        (lane + 63) % 64
    });
}

#[test]
fn cdna_has_accumulation_registers_that_memory_instructions_reach() {
    check(
        CDNA,
        "v_accvgpr_write_b32 a1, v0; v_accvgpr_mov_b32 a255, a1; v_accvgpr_read_b32 v2, a255; v_add_u32 v1, v1, v2",
        |lane| lane + 99,
    );
    let through = "v_lshlrev_b32 v2, 2, v0; global_load_dword a2, v2, s[2:3] offset:4; ds_write_b32 v2, a2; ds_read_b32 a3, v2";
    check(CDNA, &format!("{through}; v_accvgpr_read_b32 v1, a3"), |lane| lane + 1);
}

#[test]
fn cdna_clears_the_high_word_where_later_generations_keep_it() {
    let set = "v_mov_b32 v1, 0x11223344; v_lshlrev_b32 v2, 2, v0";
    check(CDNA, &format!("{set}; v_add_u16 v1, 1, v1"), |_| 0x3345);
    check(CDNA, &format!("{set}; v_mad_legacy_u16 v1, v1, 1, 1"), |_| 0x3345);
    check(CDNA, &format!("{set}; v_mad_u16 v1, v1, 1, 1"), |_| 0x1122_3345);
    let load = format!("{set}; global_load_short_d16_hi v1, v2, s[2:3]");
    check(CDNA, &load, |lane| lane << 16);
    check(RDNA3_ON, &load, |lane| lane << 16 | 0x3344);
}

#[test]
fn cdna_writes_a_mask_as_well_as_exec() {
    check(
        CDNA,
        "v_cmpx_gt_u32 s[4:5], 35, v0; v_mov_b32 v1, s5",
        |lane| if lane < 35 { 7 } else { 99 },
    );
}

#[test]
fn cdna_packs_two_f32() {
    let set = "v_mov_b32 v2, 1.0; v_mov_b32 v3, 4.0";
    let swapped = "v_pk_add_f32 v[2:3], v[2:3], 0.5 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]";
    check(CDNA, &format!("{set}; {swapped}; v_mov_b32 v1, v2"), |_| 4.5f32.to_bits());
    check(CDNA, &format!("{set}; {swapped}; v_mov_b32 v1, v3"), |_| (-0.5f32).to_bits());
    let moved = "v_pk_mov_b32 v[2:3], v[2:3], v[2:3] op_sel:[1,0]; v_sub_f32 v1, v2, v3";
    check(CDNA, &format!("{set}; {moved}"), |_| 3f32.to_bits());
}

#[test]
fn cdna_loads_straight_to_the_lds_and_has_scalar_atomics() {
    let set = "v_lshlrev_b32 v2, 2, v0; v_lshlrev_b32 v3, 3, v0; s_movk_i32 m0, 256";
    let read = "ds_read_b32 v1, v2 offset:260";
    let raw = "s_mov_b64 s[4:5], s[2:3]; s_movk_i32 s6, 400; s_mov_b32 s7, 0x20000";
    let load = "buffer_load_dword v3, s[4:7], 0 offen offset:4 lds";
    check(
        CDNA,
        &format!("{set}; {raw}; {load}; {read}"),
        |lane| if lane < 50 { 2 * lane + 1 } else { 0 },
    );
    check(GFX942, &format!("{set}; global_load_lds_dword v3, s[2:3] offset:4; {read}"), |lane| {
        2 * lane + 1
    });
    let add = "s_mov_b32 s4, 30; s_atomic_add s4, s[2:3], 20 glc; s_store_dword s4, s[2:3], 24";
    check(CDNA, &format!("{add}; {set}; global_load_dword v1, v2, s[2:3]"), |lane| match lane {
        5 => 35,
        6 => 5,
        _ => lane,
    });
}

#[test]
fn buffers_check_their_range_on_every_generation() {
    let raw =
        "s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 40; s_mov_b32 s7, 0x31004000; s_mov_b32 s8, 0";
    let load = "v_lshlrev_b32 v2, 2, v0; buffer_load_dword v1, v2, s[4:7], s8 offen";
    check(RDNA3_ON, &format!("{raw}; {load}"), |lane| if lane < 10 { lane } else { 0 });
    // CDNA counts records only if the access has an index.
    let strided = format!("{raw}; s_mov_b32 s7, 0x20000; s_mov_b32 s5, 0x80000");
    check(CDNA, &format!("{strided}; {load}"), |lane| if lane < 10 { lane } else { 0 });
    check(CDNA, &format!("{strided}; buffer_load_dword v1, v0, s[4:7], 0 idxen"), |lane| {
        if lane < 40 { 2 * lane } else { 0 }
    });
}

#[test]
fn eight_bit_floats_follow_each_generations_format() {
    let pack = |name, a: f32, b: f32| {
        format!(
            "v_mov_b32 v2, {:#x}; v_mov_b32 v3, {:#x}; v_cvt_pk_{name}_f32 v1, v2, v3",
            a.to_bits(),
            b.to_bits()
        )
    };
    let clamp = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1";
    for (targets, snippet, expected) in [
        (GFX942, pack("fp8", 240.0, -1.0625), 0xc07f),
        (GFX942, pack("fp8", 250.0, -1e-9), 0x0080),
        (GFX942, format!("{clamp}; {}", pack("fp8", -250.0, 1.0 / 1024.0)), 0x01ff),
        (GFX942, pack("bf8", 57344.0, 1.0) + " op_sel:[0,0,1]", 0x407f_0063),
        (GFX1201, pack("fp8", 448.0, -1.1875), 0xba7e),
        (GFX1201, pack("fp8", 480.0, -1e-9), 0x807f),
        (GFX1201, pack("bf8", 1e6, f32::NAN), 0x7f7c),
        (
            GFX942,
            "v_mov_b32 v2, 0x7f00; v_cvt_f32_fp8 v1, v2 src0_sel:BYTE_1".into(),
            240f32.to_bits(),
        ),
        (GFX1201, "v_mov_b32 v2, 0x7e00; v_cvt_f32_fp8 v1, v2 byte_sel:1".into(), 448f32.to_bits()),
        (
            GFX1201,
            "v_mov_b32 v2, 0xfc00; v_cvt_pk_f32_bf8 v[2:3], v2; v_mov_b32 v1, v3".into(),
            f32::NEG_INFINITY.to_bits(),
        ),
        (GFX1201, "v_cvt_sr_fp8_f32 v1, 0x3f810000, -1 byte_sel:2".into(), 0x39_0063),
    ] {
        check(targets, &snippet, |_| expected);
    }
}

#[test]
fn a_pair_of_instructions_reads_before_it_writes() {
    let set = "v_mov_b32 v2, v0";
    check(
        RDNA3_ON,
        &format!("{set}; v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v2, v1; v_sub_nc_u32 v1, v2, v1"),
        |lane| 99 - lane,
    );
    check(
        RDNA3_ON,
        &format!("{set}; v_dual_mov_b32 v2, 5 :: v_dual_add_nc_u32 v1, 1, v2"),
        |lane| lane + 1,
    );
}

#[test]
fn rdna3_names_the_words_of_a_register() {
    let set = "v_mov_b32 v1, 0x3c004000; v_mov_b32 v2, 0x44004200";
    // LLVM 19 cannot assemble these: v_add_f16 v1.h, v2.h, v1.l, then v_fmac_f16 v1.h, v2.l, v2.h,
    // then v_swap_b16 v1.l, v1.h, then v_add_f16_e64 v1.h, v2.h, v1.l, and v_mov_b16_e64 v1.l, v2.h.
    for (code, expected) in [
        ("0x65020382", 0x4600_4000),
        ("0x6d030502", 0x4a80_4000),
        ("0x7e02cd81", 0x4000_3c00),
        ("0xd5324801, 0x00020302", 0x4600_4000),
        ("0xd59c0801, 0x00000102", 0x3c00_4400),
    ] {
        check(RDNA3_ON, &format!("{set}; .long {code}"), |_| expected);
    }
}

#[test]
fn rdna3_has_more_ways_between_lanes() {
    check(RDNA3_ON, "v_add3_u32_e64_dpp v1, v0, v0, v1 row_xmask:1", |lane| (lane ^ 1) + lane + 99);
    check(
        &[("gfx1100", 64), ("gfx1201", 64)],
        "v_mov_b32 v1, v0; v_permlane64_b32 v1, v1",
        |lane| lane ^ 32,
    );
    // ds_bpermute_fi_b32 v1, v2, v0, which LLVM 19 cannot assemble.
    let inactive = "v_mov_b32 v2, 20; s_mov_b32 exec_lo, 1; .long 0xdb340000, 0x01000002";
    check(GFX1201, inactive, |lane| if lane == 0 { 5 } else { 99 });
    check(GFX1201, "v_xor_b32 v2, 3, v0; v_permlanex16_var_b32 v1, v0, v2", |lane| lane ^ 19);
}

#[test]
fn rdna3_swaps_the_operands_of_an_lds_exchange_and_chooses_signs() {
    let fill = "v_lshlrev_b32 v2, 2, v0; ds_store_b32 v2, v0";
    check(RDNA3_ON, &format!("{fill}; ds_cmpstore_b32 v2, v1, v0; ds_load_b32 v1, v2"), |_| 99);
    check(RDNA3_ON, "v_mov_b32 v2, 0xff; v_dot4_i32_iu8 v1, v2, v2, 0 neg_lo:[1,0,0]", |_| {
        -255i32 as u32
    });
}

#[test]
fn scalars_may_be_floats() {
    let fused = "s_mov_b32 s4, 2.0; s_fmamk_f32 s5, s4, 0x40400000, 1.0; s_fmac_f32 s5, s4, s4";
    check(SCALAR_FLOATS, &format!("{fused}; v_mov_b32 v1, s5"), |_| 11f32.to_bits());
    check(SCALAR_FLOATS, "s_denorm_mode 12; s_mul_f32 s4, 2.0, 5; v_mov_b32 v1, s4", |_| 0);
    check(GFX1201, "s_mov_b32 s4, 4.0; v_s_rcp_f32 s4, -s4; v_mov_b32 v1, s4", |_| {
        (-0.25f32).to_bits()
    });
    check(GFX1201, "v_maximum_f32 v1, 1.0, 0x7fc00000", |_| 0x7fc0_0000);
    check(GFX1201, "v_max_num_f32 v1, 1.0, 0x7f800001", |_| 1f32.to_bits());
    check(GFX1201, "s_load_i8 s4, s[2:3], 0x3fc; v_mov_b32 v1, s4", |_| u32::MAX);
}

#[test]
fn a_matrix_product_may_add_a_constant_or_use_the_high_words() {
    let ones = |last: u32| {
        (8..=last).map(|number| format!("v_mov_b32 v{number}, 0x3c003c00;")).collect::<String>()
    };
    let mfma = "v_mfma_f32_16x16x16_f16 a[0:3], v[8:9], v[8:9], 0.5; v_accvgpr_read_b32 v1, a3";
    check(GFX942, &(ones(9) + mfma), |_| 16.5f32.to_bits());
    // In the high words, 16 times 1 times -1, plus 1. The low words stay.
    let wmma = "v_wmma_f16_16x16x16_f16 v[16:23], v[8:15], v[8:15], v[16:23] op_sel:[0,0,1]";
    let negated = format!("{}{wmma} neg_lo:[0,1,0] neg_hi:[0,1,0]; v_mov_b32 v1, v23", ones(23));
    check(&[("gfx1100", 32)], &negated, |_| 0xcb80_3c00);
}

#[test]
fn images_are_a_named_gap() {
    for (name, address) in [("gfx1100", "v[2:3]"), ("gfx1201", "[v2, v3]")] {
        let load = format!("image_load v1, {address}, s[4:11] dmask:1 dim:2D");
        let gap = ErrorKind::Unsupported(format!("images on {name}"));
        assert_eq!(run_on(Isa::named(name).unwrap(), 32, &load), Err(gap));
    }
}

#[test]
fn cdna_preloads_kernel_arguments() {
    let isa = Isa::named("gfx942").unwrap();
    let text =
        "s_trap 2\n .org 256\n s_add_u32 m0, s2, s3\n s_sendmsg sendmsg(MSG_INTERRUPT)\n s_endpgm";
    let mut code = kernel(&assemble(isa, text, true), 64);
    // Two dwords, from the second on, follow the address of the arguments.
    code[13] = 4 << 1;
    code[14] |= 2 << 16 | 1 << 23;
    let machine = Machine::new(isa, 1, HostVectors::detect());
    let dispatch =
        machine.dispatch(machine.buffer(&code).address, [1; 3], [1; 3], &[20 << 32 | 1, 300]);
    machine.run(&dispatch).unwrap();
    assert_eq!(*machine.interrupts.lock().unwrap(), [320]);
}
