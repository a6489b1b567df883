//! Instructions whose effect no C++ expression pins down, run from assembly.

use std::fs;
use std::process::Command;

use hiptape_gfx1030::{ErrorKind, HostVectors, Isa};

use crate::decoder::random_instruction;
use crate::host_vectors;
use crate::machine::{Machine, gfx1030, output, words};

/// Where a snippet finds 4 KiB of memory whose dwords hold their own index. It is also in s[2:3].
const MEMORY: u64 = 0x1234_0000;
const KEEP_DENORMALS: u32 = 0xf0;
const IEEE_AND_CLAMP_NAN: u32 = 0xa00;

pub(crate) fn assemble(isa: &Isa, text: &str, wave64: bool) -> Vec<u32> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.s"), text).unwrap();
    let mut command = Command::new("llvm-mc-19");
    command.args([
        "-triple=amdgcn",
        &format!("-mcpu={}", isa.name()),
        "-filetype=obj",
        "in.s",
        "-o",
        "-",
    ]);
    let elf =
        output(command.args(wave64.then_some("-mattr=+wavefrontsize64")).current_dir(&folder));
    let elf = object::File::parse(&*elf).unwrap();
    let text = object::Object::section_by_name(&elf, ".text").unwrap();
    words(object::ObjectSection::data(&text).unwrap())
}

/// A descriptor that passes the address of the arguments in s[0:1], followed by the code.
pub(crate) fn kernel(code: &[u32], lanes: u32) -> Vec<u32> {
    let mut descriptor = [0; 16];
    descriptor[4] = 64;
    descriptor[12] = (KEEP_DENORMALS | IEEE_AND_CLAMP_NAN) << 12 | 3;
    descriptor[13] = 2 << 1;
    descriptor[14] = 1 << 3 | u32::from(lanes == 32) << 10;
    [&descriptor, code].concat()
}

/// Runs a snippet in one wave, with the lane's index in v0, and returns v1, which starts as 99.
pub(crate) fn run_on(isa: &'static Isa, lanes: u32, snippet: &str) -> Result<Vec<u32>, ErrorKind> {
    let text = format!(
        "s_load_dwordx4 s[0:3], s[0:1]\n v_mov_b32 v1, 99\n {}
         s_mov_b64 exec, -1\n v_lshlrev_b32 v0, 2, v0\n global_store_dword v0, v1, s[0:1]\n s_endpgm",
        snippet.replace(';', "\n")
    );
    let code = kernel(&assemble(isa, &text, lanes == 64), lanes);
    let mut results = host_vectors().map(|vectors| {
        let machine = Machine::new(isa, 1, vectors);
        machine.buffer_at(MEMORY, &Vec::from_iter(0..1024));
        let (out, code) = (machine.buffer(&vec![0; lanes as usize]), machine.buffer(&code));
        let group = [lanes as u16, 1, 1];
        let dispatch = machine.dispatch(code.address, [lanes, 1, 1], group, &[out.address, MEMORY]);
        machine.run(&dispatch).map(|()| out.read()).map_err(|error| error.kind)
    });
    let first = results.next().unwrap();
    results.for_each(|other| assert_eq!(other, first, "host vectors differ on {snippet}"));
    first
}

fn run(lanes: u32, snippet: &str) -> Result<Vec<u32>, ErrorKind> {
    run_on(gfx1030(), lanes, snippet)
}

/// Checks v1 in each lane, in both wave sizes.
#[track_caller]
fn check(snippet: &str, expected: impl Fn(u32) -> u32) {
    for lanes in [32, 64] {
        assert_eq!(run(lanes, snippet), Ok((0..lanes).map(&expected).collect()), "{snippet}");
    }
}

#[test]
fn dpp_moves_data_within_rows() {
    check("v_mov_b32 v1, v0 quad_perm:[3,2,1,0]", |lane| lane ^ 3);
    check("v_mov_b32 v1, v0 row_shr:2", |lane| if lane % 16 < 2 { 99 } else { lane - 2 });
    check(
        "v_mov_b32 v1, v0 row_shl:1 bound_ctrl:1",
        |lane| if lane % 16 == 15 { 0 } else { lane + 1 },
    );
    check("v_mov_b32 v1, v0 row_ror:1", |lane| lane & 48 | (lane + 15) & 15);
    check("v_add_nc_u32 v1, v0, v0 row_mirror", |lane| (lane ^ 15) + lane);
    check("v_mov_b32 v1, v0 row_xmask:5 row_mask:0x9 bank_mask:0x2", |lane| {
        if matches!(lane, 4..8 | 52..56) { lane ^ 5 } else { 99 }
    });
    check("v_mov_b32 v1, v0 dpp8:[7,6,5,4,3,2,1,0]", |lane| lane ^ 7);
    let only_first = "s_mov_b64 exec, 1; v_mov_b32 v1, v0 row_share:3";
    check(only_first, |_| 99);
    check(&format!("{only_first} fi:1"), |lane| if lane == 0 { 3 } else { 99 });
}

#[test]
fn lanes_are_permuted_within_halves() {
    check("s_mov_b32 s4, 0x76543210; v_permlanex16_b32 v1, v0, s4, 0xfedcba98", |lane| lane ^ 16);
    check(
        "v_permlane16_b32 v1, v0, -1, 0",
        |lane| if lane & 8 == 0 { lane | 15 } else { lane & 48 },
    );
    check("v_lshlrev_b32 v2, 2, v0; ds_bpermute_b32 v1, v2, v0 offset:4", |lane| {
        lane & 32 | (lane + 1) & 31
    });
    check("v_lshlrev_b32 v2, 2, v0; ds_permute_b32 v1, v2, v0 offset:4", |lane| {
        lane & 32 | (lane + 31) & 31
    });
    check("ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,4)", |lane| lane ^ 4);
    check("ds_swizzle_b32 v1, v0 offset:swizzle(QUAD_PERM,2,2,2,2)", |lane| lane & !3 | 2);
    check(
        "v_readlane_b32 s4, v0, 9; v_writelane_b32 v1, s4, 30",
        |lane| if lane == 30 { 9 } else { 99 },
    );
    check(
        "s_mov_b64 exec, 48; v_readfirstlane_b32 s4, v0; s_mov_b64 exec, -1; v_mov_b32 v1, s4",
        |_| 4,
    );
    check("v_mbcnt_lo_u32_b32 v1, -1, 0; v_mbcnt_hi_u32_b32 v1, -1, v1", |lane| lane);
    assert_eq!(run(64, "v_readlane_b32 s4, v0, 40; v_mov_b32 v1, s4"), Ok(vec![40; 64]));
}

#[test]
fn modifiers_select_and_place_parts() {
    let set = "v_mov_b32 v1, 0x11223344; v_mov_b32 v2, 0x80f07f01";
    for (instruction, expected) in [
        ("v_mov_b32_sdwa v1, sext(v2) src0_sel:BYTE_2", 0xffff_fff0),
        (
            "v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3",
            0x1122_8044,
        ),
        (
            "v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_3",
            0xffff_8000,
        ),
        ("v_mov_b32_sdwa v1, v2 dst_sel:WORD_1 dst_unused:UNUSED_PAD", 0x7f01_0000),
        ("v_add_nc_u16 v1, v2, 1", 0x1122_7f02),
        ("v_mad_u16 v1, v2, 1, 2 op_sel:[1,0,0,1]", 0x80f2_3344),
        ("v_pk_add_u16 v1, v2, 1 op_sel:[1,0] op_sel_hi:[0,0]", 0x7f02_80f1),
        ("v_add_f32 v1, 2.0, 0.5 clamp", 1f32.to_bits()),
        ("v_swap_b32 v1, v2", 0x80f0_7f01),
        ("s_mov_b32 m0, 2; v_movrels_b32 v1, v0", 0x80f0_7f01),
        ("v_cvt_pkrtz_f16_f32 v1, 0x7f000000, -1.0", 0xbc00_7bff),
        ("v_cvt_i32_f32 v1, 0x7f000000", i32::MAX as u32),
        ("v_cvt_u32_f32 v1, -1.0", 0),
    ] {
        check(&format!("{set}; {instruction}"), |_| expected);
    }
}

#[test]
fn the_mode_register_sets_rounding_and_denormals() {
    let (one, tiny) = (1f32.to_bits(), "0x30000000");
    check(&format!("v_add_f32 v1, {tiny}, 1.0"), |_| one);
    check(&format!("s_round_mode 1; v_add_f32 v1, {tiny}, 1.0"), |_| one + 1);
    check(&format!("s_round_mode 3; v_sub_f32 v1, 1.0, {tiny}"), |_| one - 1);
    check(&format!("s_round_mode 4; v_add_f32 v1, {tiny}, 1.0"), |_| one);
    check("s_round_mode 4; v_cvt_f16_f32 v1, 0x3f800001", |_| 0x3c01);
    check("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 2; v_cvt_f32_u32 v1, -1", |_| 0x4f7f_ffff);
    check("v_mul_f32 v1, 2.0, 5", |_| 10);
    check("s_denorm_mode 12; v_mul_f32 v1, 2.0, 5", |_| 0);
    check("s_denorm_mode 13; v_mul_f32 v1, 0.5, 0x80800000", |_| 1 << 31);
}

#[test]
fn lds_accesses_pair_up_and_stop_at_the_end() {
    let fill = "v_lshlrev_b32 v2, 2, v0; ds_write_b32 v2, v0";
    check(&format!("{fill}; ds_read2_b32 v[1:2], v2 offset1:1"), |lane| lane);
    check(
        &format!("{fill}; v_mov_b32 v1, 8; ds_read2_b32 v[1:2], v1 offset1:3; v_mov_b32 v1, v2"),
        |_| 5,
    );
    check(
        &format!("{fill}; ds_write_b32 v2, v0 offset:4096; ds_read_b32 v1, v2 offset:4096"),
        |_| 0,
    );
    check(&format!("{fill}; ds_read_u8_d16_hi v1, v2"), |lane| lane << 16 | 99);
    check(&format!("{fill}; ds_cmpst_b32 v2, v0, v1; ds_read_b32 v1, v2"), |_| 99);
    check(&format!("{fill}; v_mov_b32 v2, 0; ds_inc_rtn_u32 v1, v2, v1"), |lane| lane);
    let flat = "s_mov_b64 s[4:5], src_shared_base; v_mov_b32 v3, s5; flat_load_dword v1, v[2:3]";
    check(&format!("{fill}; {flat}"), |lane| lane);
}

#[test]
fn global_accesses_may_be_unaligned_strided_or_atomic() {
    check("v_lshlrev_b32 v2, 2, v0; global_load_dword v1, v2, s[2:3] offset:3", |lane| {
        (lane + 1) << 8
    });
    check(
        "v_mul_u32_u24 v2, 24, v0; global_load_dwordx3 v[1:3], v2, s[2:3]; v_mov_b32 v1, v3",
        |lane| 6 * lane + 2,
    );
    check("global_load_dword_addtid v1, s[2:3] offset:8", |lane| lane + 2);
    check("v_mov_b32 v2, 0; global_atomic_add v1, v2, v1, s[2:3] glc", |lane| 99 * lane);
    check(
        "v_and_b32 v2, -4, v0; v_mov_b32 v1, -1; global_atomic_add v1, v2, v1, s[2:3] glc",
        |lane| (lane / 4).wrapping_sub(lane % 4),
    );
    let swap = "v_lshlrev_b32 v3, 2, v0; v_mov_b32 v2, 7; global_atomic_cmpswap v3, v[1:2], s[2:3]";
    check(
        &format!("{swap}; global_load_dword v1, v3, s[2:3]"),
        |lane| if lane == 7 { 99 } else { lane },
    );
}

#[test]
fn buffers_check_their_range_and_convert_formats() {
    let raw = "s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 40; s_mov_b32 s7, 0x31014000";
    let load = "v_lshlrev_b32 v2, 2, v0; buffer_load_dword v1, v2, s[4:7], 0 offen";
    check(&format!("{raw}; {load}"), |lane| if lane < 10 { lane } else { 0 });
    let typed = "s_mov_b32 s5, 0x40000; tbuffer_load_format_x v1, v0, s[4:7], 0 format:[BUF_FMT_8_UNORM] idxen";
    check(&format!("{raw}; s_mov_b32 s7, 0x10000000; {typed}"), |lane| {
        if lane < 40 { (lane as f32 / 255.0).to_bits() } else { 0 }
    });
}

#[test]
fn scratch_is_private_to_a_lane_by_every_route() {
    let store = "v_mov_b32 v2, 300; scratch_store_dword v2, v0, off";
    let flat = "s_mov_b64 s[4:5], src_private_base; v_mov_b32 v3, s5; flat_load_dword v1, v[2:3]";
    check(&format!("{store}; {flat}"), |lane| lane);
    check(
        &format!("{store}; s_movk_i32 s4, 304; scratch_load_ubyte v1, off, s4 offset:-4"),
        |lane| lane,
    );
}

/// Describes the memory in s[4:11] as a 4 x 4 linear image of u32 or f32, with a second level if
/// `mipmapped`, and a sampler in s[12:15].
fn image(format: u32, mipmapped: bool, sampler: [u32; 3]) -> String {
    let levels = u32::from(mipmapped);
    let shape = 9 << 28 | levels << 16 | 0o1004;
    let image =
        [(MEMORY >> 8) as u32, 3 << 30 | format << 20, 3 << 14, shape, 63, levels << 4, 0, 0];
    let all = image.into_iter().chain(sampler).chain([0]).zip(4..);
    all.map(|(value, register)| format!("s_mov_b32 s{register}, {value};")).collect()
}

#[test]
fn images_load_by_row_and_level() {
    let place = "v_and_b32 v2, 7, v0; v_mov_b32 v3, 1; v_mov_b32 v4, 1";
    let load = |opcode, last| format!("{place}; {opcode} v1, v[2:{last}], s[4:11] dmask:1 dim:2D");
    let row = |width, first| move |lane| if lane % 8 < width { first + lane % 8 } else { 0 };
    check(&(image(20, false, [0; 3]) + &load("image_load", 3)), row(4, 64));
    // The smallest level comes first, and each row takes 256 bytes.
    check(&(image(20, true, [0; 3]) + &load("image_load", 3)), row(4, 3 * 64));
    check(&(image(20, true, [0; 3]) + &load("image_load_mip", 4)), row(2, 64));
}

#[test]
fn sampling_blends_texels_and_levels() {
    // Read as f32, the dwords are denormals, so a blend of them is a blend of the indices.
    let sample = |sampler, lod| {
        let place = format!("v_mov_b32 v2, 0.5; v_mov_b32 v3, 0.5; v_mov_b32 v4, {lod}");
        let sample = "image_sample_l v1, v[2:4], s[4:11], s[12:15] dmask:1 dim:2D";
        format!("{}{place}; {sample}", image(22, true, sampler))
    };
    let (any_level, linear, linear_levels) = (0xfff << 12, 5 << 20, 2 << 26);
    check(&sample([0, any_level, 0], "0"), |_| 128 + 2 * 64 + 2);
    check(&sample([0, any_level, linear], "0"), |_| 226);
    check(&sample([0, any_level, linear_levels], "1.0"), |_| 65);
    check(&sample([0, any_level, linear_levels], "0.25"), |_| 210);
}

#[test]
fn what_is_missing_is_named_when_it_is_reached() {
    let missing = "ds_gws_sema_v gds";
    let named = ErrorKind::Unsupported("the instruction ds_gws_sema_v".into());
    assert_eq!(run(32, missing), Err(named));
    check(&format!("s_cbranch_execnz past; {missing}; past: v_mov_b32 v1, 1"), |_| 1);
    assert_eq!(run(32, "s_trap 2"), Err(ErrorKind::Trap(2)));
    assert_eq!(run(32, ".long 0xffffffff"), Err(ErrorKind::IllegalInstruction(!0)));
    assert_eq!(
        run(32, "s_setpc_b64 s[100:101]")
            .map_err(|kind| matches!(kind, ErrorKind::MemoryFault { .. })),
        Err(true)
    );
}

#[test]
fn code_that_changes_between_dispatches_is_translated_again() {
    let machine = Machine::new(gfx1030(), 1, HostVectors::detect());
    let code = machine.buffer(&[0; 32]);
    for value in [1, 2] {
        let text = format!("s_mov_b32 m0, {value}\n s_sendmsg sendmsg(MSG_INTERRUPT)\n s_endpgm");
        code.write(&kernel(&assemble(gfx1030(), &text, false), 32));
        machine.run(&machine.dispatch(code.address, [1; 3], [1; 3], &[])).unwrap();
    }
    assert_eq!(*machine.interrupts.lock().unwrap(), [1, 2]);
}

#[test]
fn random_instructions_end_or_fail_but_never_panic() {
    Isa::ALL.iter().for_each(|isa| run_random_instructions(isa));
}

fn run_random_instructions(isa: &'static Isa) {
    let end = assemble(isa, "s_endpgm", false);
    let mut random = fastrand::Rng::with_seed(2);
    let machine = Machine::new(isa, 1, HostVectors::detect());
    machine.buffer_at(0, &[0; 1024]);
    let code = machine.buffer(&[0; 32]);
    let dispatch = machine.dispatch(code.address, [70, 1, 1], [70, 1, 1], &[]);
    let mut completed = 0;
    for _ in 0..50_000 {
        let bytes = random_instruction(isa, &mut random);
        let Ok(instruction) = isa.decode(&bytes) else { continue };
        let may_loop = ["branch", "pc_", "call", "gws"];
        if !may_loop.iter().any(|word| instruction.text(false).contains(word)) {
            let body = [words(&bytes[..instruction.size()]), end.clone()].concat();
            code.write(&kernel(&body, 32 << random.u8(..2)));
            completed += usize::from(machine.run(&dispatch).is_ok());
        }
    }
    assert!(completed > 8000, "only {completed} completed on {}", isa.name());
}
