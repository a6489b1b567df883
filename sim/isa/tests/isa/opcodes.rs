//! The table of opcode numbers, which is made by asking LLVM what each number is.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::path::Path;

use hiptape_gfx1030::Isa;

use crate::decoder::{assert_none, disassemble, tokens};

const TABLE: &str = "src/opcodes.txt";
const REMAKE: &str = "UPDATE_OPCODES=1 cargo test -p hiptape-gfx1030 --test isa opcodes::";

/// Opcodes for graphics or for finding faults, which count as illegal.
const LEFT_OUT: [&str; 4] = ["v_interp", "s_atc_probe", "v_illegal", ".long"];

/// The compute opcodes that LLVM 22 knows and LLVM 19 does not, and the GPUs that have them.
const LATER: [(&str, &str, u64, &[&str]); 5] = [
    ("vop1", "v_swap_b16", 0x66, &["gfx1100", "gfx1151", "gfx1201"]),
    ("vop3", "v_mov_b16", 0x19c, &["gfx1100", "gfx1151", "gfx1201"]),
    ("vopd", "v_dual_dot2acc_f32_f16", 0xc, &["gfx1201"]),
    ("vopd", "v_dual_dot2acc_f32_bf16", 0xd, &["gfx1100", "gfx1151", "gfx1201"]),
    ("ds", "ds_bpermute_fi_b32", 0xcd, &["gfx1201"]),
];

/// An encoding's name, the bits of an instruction with opcode 0 and valid operands, the lowest bit
/// of its opcode, and how many opcodes it has room for. No one choice of operands suits all of an
/// encoding's opcodes, so some are listed again, and the first that LLVM decodes counts.
pub(crate) type Encoding = (&'static str, u64, u32, u64);

const COMMON: &[Encoding] = &[
    ("sop2", 0x8000_0000, 23, 96),
    ("sopk", 0xb000_0000, 23, 29),
    ("sop1", 0xbe80_0000, 8, 256),
    ("sopc", 0xbf00_0000, 16, 128),
    ("sopp", 0xbf80_0000, 16, 128),
    ("vop2", 0x0000_0100, 25, 62),
    ("vop1", 0x7e00_0100, 9, 256),
    ("vop1", 0x7e00_0000, 9, 256),
    ("vopc", 0x7c00_0100, 17, 256),
];
const CDNA: &[Encoding] = &[
    ("smem", 0xc002_0000, 18, 256),
    ("smem", 0xc000_0000, 18, 256),
    ("vop3", 0x0000_0100_d000_0000, 16, 0x380),
    ("vop3", 0xd000_0000, 16, 0x380),
    ("vop3p", 0x0402_0100_d380_0000, 16, 128),
    ("vop3p", 0x1800_0100_d380_4000, 16, 128),
    ("ds", 0xd800_0000, 17, 256),
    ("ds", 0xd801_0000, 17, 256),
    ("flat", 0xdc00_0000, 18, 128),
    ("scratch", 0xdc00_4000, 18, 128),
    ("global", 0xdc00_8000, 18, 128),
    ("mubuf", 0xe000_0000, 18, 128),
    ("mtbuf", 0xe808_0000, 15, 16),
];
const RDNA: &[Encoding] = &[
    ("vop3", 0x0000_0100_d400_0000, 16, 1024),
    ("vop3", 0xd400_0000, 16, 1024),
    ("vop3", 0x0000_0100_d400_007e, 16, 256),
    ("vop3p", 0x1c02_0100_cc00_4000, 16, 128),
    ("vop3p", 0x1800_0000_cc00_4000, 16, 128),
    ("ds", 0xd800_0000, 18, 256),
    ("ds", 0xd802_0000, 18, 256),
];
const RDNA2: &[Encoding] = &[
    ("smem", 0xf400_0000, 18, 256),
    ("flat", 0x007d_0000_dc00_0000, 18, 128),
    ("scratch", 0x007d_0000_dc00_4000, 18, 128),
    ("global", 0x007d_0000_dc00_8000, 18, 128),
    ("global", 0xdc01_8000, 18, 128),
    ("mubuf", 0xe000_0000, 18, 256),
    ("mubuf", 0xe000_4000, 18, 256),
    ("mtbuf", 0xe820_0000, 16, 8),
    ("mtbuf", 0x0020_0000_e820_0000, 16, 8),
    ("mimg", 0xf000_0100, 18, 128),
];
const VOPD: &[Encoding] = &[("vopd", 0x0000_0100_ca00_0100, 17, 32)];
const RDNA3: &[Encoding] = &[
    ("smem", 0xf400_0000, 18, 256),
    ("flat", 0x007c_0000_dc00_0000, 18, 128),
    ("flat", 0x007c_0000_dc00_4000, 18, 128),
    ("scratch", 0x007c_0000_dc01_0000, 18, 128),
    ("global", 0xdc02_0000, 18, 128),
    ("global", 0xdc02_4000, 18, 128),
    ("mubuf", 0xe000_0000, 18, 256),
    ("mubuf", 0xe000_4000, 18, 256),
    ("mtbuf", 0xe820_0000, 15, 16),
];
const RDNA4: &[Encoding] = &[
    ("smem", 0xf400_0000, 13, 64),
    ("flat", 0xec00_007c, 14, 256),
    ("scratch", 0xed00_007c, 14, 256),
    ("global", 0xee00_0000, 14, 256),
    ("global", 0x0010_0000_ee00_0000, 14, 256),
    ("global", 0xee00_007c, 14, 256),
    ("vbuffer", 0x0080_0000_c400_0000, 14, 256),
    ("vbuffer", 0x0090_0000_c400_0000, 14, 256),
];

pub(crate) fn encodings(isa: &Isa) -> Vec<Encoding> {
    match isa.name() {
        "gfx90a" | "gfx942" => [COMMON, CDNA].concat(),
        "gfx1030" => [COMMON, RDNA, RDNA2].concat(),
        "gfx1100" | "gfx1151" => [COMMON, RDNA, VOPD, RDNA3].concat(),
        _ => [COMMON, RDNA, VOPD, RDNA4].concat(),
    }
}

/// An opcode that LLVM knows.
pub(crate) struct Known {
    encoding: &'static str,
    number: u64,
    code: [u8; 24],
    pub text: String,
    size: usize,
}

/// The opcodes of some encodings.
pub(crate) fn sweep(isa: &Isa, encodings: Vec<Encoding>) -> Vec<Known> {
    let mut all = Vec::new();
    for (encoding, fixed, low, count) in encodings {
        // Each is followed by a literal, and by enough `s_nop` to bring LLVM back in step.
        let code = |number: u64| [fixed | number << low, 0xbf80_0000 << 32, 0xbf80_0000_bf80_0000];
        // The fourth bit of this opcode is in the second word.
        let high = u64::from(encoding == "mtbuf" && fixed >> 53 != 0) << 3;
        all.extend(
            (0..count).map(|number| (encoding, number | high, bytemuck::cast(code(number)))),
        );
    }
    let code: Vec<u8> = all.iter().flat_map(|&(_, _, code)| code).collect();
    let known = |(offset, (text, size)): (usize, (String, usize))| {
        let (encoding, number, code) = all[offset / 24];
        let is_wanted = offset % 24 == 0 && !LEFT_OUT.iter().any(|name| text.starts_with(name));
        is_wanted.then_some(Known { encoding, number, code, text, size })
    };
    let mut seen = HashSet::new();
    let all = disassemble(isa, &code).into_iter().filter_map(known);
    all.filter(|known| seen.insert((known.encoding, known.number))).collect()
}

/// The mnemonic in a line of assembly. Of a pair, that of the second instruction.
fn mnemonic(text: &str) -> String {
    tokens(text.rsplit(" :: ").next().unwrap()).remove(0)
}

fn table(sweeps: &[Vec<Known>]) -> String {
    let mut rows = BTreeMap::<_, [Option<u64>; Isa::ALL.len()]>::new();
    for (column, sweep) in sweeps.iter().enumerate() {
        // Images are decoded by rule.
        for known in sweep.iter().filter(|known| known.encoding != "mimg") {
            rows.entry((known.encoding, mnemonic(&known.text))).or_default()[column] =
                Some(known.number);
        }
    }
    for (encoding, name, number, gpus) in LATER {
        let cells = rows.entry((encoding, name.into())).or_default();
        for (cell, _) in
            cells.iter_mut().zip(Isa::ALL).filter(|(_, isa)| gpus.contains(&isa.name()))
        {
            *cell = Some(number);
        }
    }

    let names: Vec<_> = Isa::ALL.iter().map(|isa| isa.name()).collect();
    let mut text = format!("# Generated by `{REMAKE}`.\n");
    writeln!(text, "# Encoding, mnemonic, and hexadecimal opcode on: {}", names.join(" ")).unwrap();
    for ((encoding, name), numbers) in rows {
        let cells = numbers.map(|number| number.map_or("-".into(), |number| format!("{number:x}")));
        writeln!(text, "{encoding} {name} {}", cells.join(" ")).unwrap();
    }
    text
}

#[test]
fn the_table_is_current_and_every_opcode_in_it_decodes() {
    let sweeps: Vec<_> = Isa::ALL.iter().map(|isa| sweep(isa, encodings(isa))).collect();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(TABLE);
    if std::env::var_os("UPDATE_OPCODES").is_some() {
        return std::fs::write(path, table(&sweeps)).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap();
    assert!(committed.lines().eq(table(&sweeps).lines()), "{TABLE} is stale: run `{REMAKE}`");

    let mut differences = Vec::new();
    for (isa, sweep) in Isa::ALL.iter().zip(sweeps) {
        assert!(sweep.len() > 1300, "only {} opcodes on {}", sweep.len(), isa.name());
        for Known { code, text, size, .. } in sweep {
            let ours = isa.decode(&code).map(|ours| (mnemonic(&ours.text(false)), ours.size()));
            if ours != Ok((mnemonic(&text), size)) {
                differences.push(format!("{}: {text}\nours: {ours:?}", isa.name()));
            }
        }
    }
    assert_none(differences.into_iter());
}
