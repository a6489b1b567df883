//! The decoder against `llvm-objdump`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::process::Command;

use hiptape_codeobj::{Image, image_size};
use hiptape_gfx1030::{DecodeError, Instruction};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::machine::output;
use crate::{ROCRAND_LIBRARIES, ROCRAND_TESTS, rocrand};

/// What `llvm-objdump` makes of some code: the text and size of the instruction at each offset.
fn disassemble(code: &[u8]) -> BTreeMap<usize, (String, usize)> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("code"), code).unwrap();
    fs::write(folder.path().join("code.s"), ".incbin \"code\"").unwrap();
    let tool = |name, arguments: &str| {
        output(Command::new(name).args(arguments.split(' ')).current_dir(&folder))
    };
    tool("llvm-mc-19", "-triple=amdgcn-amd-amdhsa -mcpu=gfx1030 -filetype=obj code.s -o code.o");
    let listing = String::from_utf8(tool("llvm-objdump-19", "-d -z code.o")).unwrap();
    let parse = |line: &str| {
        let (text, comment) = line.strip_prefix('\t')?.split_once("// ")?;
        let (offset, words) = comment.split_once(": ")?;
        let size = 4 * words.split(' ').take_while(|word| word.len() == 8).count();
        Some((usize::from_str_radix(offset, 16).ok()?, (text.trim().to_owned(), size)))
    };
    listing.lines().filter_map(parse).collect()
}

/// The words of an instruction's text, with every number in one form. Operands that LLVM prints
/// symbolically become `?`, which matches anything.
fn tokens(text: &str) -> Vec<String> {
    const SYMBOLIC: [(&str, &str); 4] =
        [("hwreg(", ")"), ("sendmsg(", ")"), ("swizzle(", ")"), ("[BUF_FMT", "]")];
    let mut text = text.replace("_e32", "");
    for (open, close) in SYMBOLIC {
        if let Some(start) = text.find(open) {
            let end = start + text[start..].find(close).unwrap();
            text.replace_range(start..=end, "?");
        }
    }
    if let Some((mnemonic @ ("s_waitcnt" | "s_waitcnt_depctr" | "s_version"), _)) =
        text.split_once(' ')
    {
        text = format!("{mnemonic} ?");
    }
    let number = |word: &str| {
        let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
        let hex = digits.strip_prefix("0x").map(|digits| i64::from_str_radix(digits, 16));
        Some((sign * hex.unwrap_or_else(|| digits.parse()).ok()?) as u32)
    };
    let words = text.split([' ', ',', ':', '|', '(', ')']).filter(|word| !word.is_empty());
    let mut tokens: Vec<_> =
        words.map(|word| number(word).map_or(word.into(), |n| n.to_string())).collect();
    tokens.push(text.matches('|').collect());
    tokens
}

/// How the decoder differs from LLVM on one instruction, if it does.
fn disagreement(code: &[u8], (text, size): &(String, usize)) -> Option<String> {
    let instruction = match Instruction::decode(code) {
        Ok(instruction) => instruction,
        Err(error) => return Some(format!("{text}: {error}")),
    };
    let our_text = instruction.text(false);
    let (theirs, ours) = (tokens(text), tokens(&our_text));
    let same =
        theirs.len() == ours.len() && theirs.iter().zip(&ours).all(|(a, b)| a == b || a == "?");
    (!same || instruction.size() != *size).then(|| format!("LLVM: {text}\nours: {our_text}"))
}

/// Fails with one example for each mnemonic.
fn assert_none(disagreements: impl Iterator<Item = String>) {
    let examples: BTreeMap<_, _> =
        disagreements.map(|text| (text.split(' ').nth(1).map(str::to_owned), text)).collect();
    assert!(examples.is_empty(), "{}", examples.into_values().collect::<Vec<_>>().join("\n"));
}

/// Adds each distinct instruction of a program's gfx1030 functions.
fn collect_instructions(program: &[u8], found: &mut HashSet<Vec<u8>>) {
    let host = object::File::parse(program).unwrap();
    let mut rest = host.section_by_name(".hip_fatbin").map_or(&[][..], |s| s.data().unwrap());
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        rest = &rest[start..];
        let read = |at: usize, into: &mut [u8]| {
            rest.get(at..at + into.len()).map(|bytes| into.copy_from_slice(bytes)).is_some()
        };
        let (bundle, after) = rest.split_at(image_size(read).unwrap());
        rest = after;
        let image = Image::parse(bundle).unwrap();
        let elf = object::File::parse(image.code_object_for("gfx1030").unwrap().bytes()).unwrap();
        for function in elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            let section = elf.section_by_index(function.section_index().unwrap()).unwrap();
            let mut code =
                section.data_range(function.address(), function.size()).unwrap().unwrap();
            while !code.is_empty() {
                let bytes = code.split_off(..Instruction::decode(code).unwrap().size()).unwrap();
                if !found.contains(bytes) {
                    found.insert(bytes.to_vec());
                }
            }
        }
    }
}

#[test]
fn agrees_with_llvm_on_every_instruction_of_rocrand_and_its_tests() {
    let root = rocrand();
    let tests = fs::read_dir(root.join(ROCRAND_TESTS)).unwrap().map(|entry| entry.unwrap().path());
    let mut instructions = HashSet::new();
    for path in tests.chain([root.join(ROCRAND_LIBRARIES).join("librocrand.so.1")]) {
        let program = fs::read(path).unwrap();
        if program.starts_with(b"\x7fELF") {
            collect_instructions(&program, &mut instructions);
        }
    }
    let code: Vec<u8> = instructions.iter().flatten().copied().collect();
    let listing = disassemble(&code);
    println!("{} distinct instructions", instructions.len());
    assert!(instructions.len() > 100_000);
    assert_none(listing.iter().filter_map(|(&offset, line)| disagreement(&code[offset..], line)));
    assert_eq!(listing.len(), instructions.len());
}

/// For each encoding: its fixed bits, where its opcode is, and how many opcodes it has room for.
const ENCODINGS: [(u64, u32, u64); 18] = [
    (0x8000_0000, 23, 96),
    (0xb000_0000, 23, 29),
    (0xbe80_0000, 8, 256),
    (0xbf00_0000, 16, 128),
    (0xbf80_0000, 16, 128),
    (0xf400_0000, 18, 256),
    (0x0000_0100, 25, 62),
    (0x7e00_0100, 9, 256),
    (0x7c00_0100, 17, 256),
    (0x0000_0100_d400_0000, 16, 1024),
    (0x1800_0000_cc00_4000, 16, 128),
    (0xd800_0000, 18, 256),
    (0x007d_0000_dc00_0000, 18, 128),
    (0x007d_0000_dc00_4000, 18, 128),
    (0x007d_0000_dc00_8000, 18, 128),
    (0xe000_0000, 18, 256),
    (0xe820_0000, 16, 8),
    (0xf000_0100, 18, 128),
];

#[test]
fn knows_every_compute_opcode_that_llvm_knows() {
    const GRAPHICS: [&str; 4] = ["v_interp", "s_atc_probe", "v_illegal", ".long"];
    let encodings = ENCODINGS
        .iter()
        .flat_map(|&(fixed, low, count)| (0..count).map(move |op| fixed | op << low));
    // Each is followed by a literal, and by a `s_nop` that brings LLVM back in step.
    let code: Vec<u8> = encodings
        .flat_map(|word| [word, 0xbf80_0000_bf80_0000])
        .flat_map(u64::to_le_bytes)
        .collect();
    let (mut known, mut differences) = (BTreeSet::new(), Vec::new());
    for (offset, (text, size)) in disassemble(&code) {
        if offset % 16 != 0 || GRAPHICS.iter().any(|prefix| text.starts_with(prefix)) {
            continue;
        }
        let ours = Instruction::decode(&code[offset..])
            .map(|ours| (tokens(&ours.text(false)).remove(0), ours.size()));
        let mnemonic = tokens(&text).remove(0);
        if ours != Ok((mnemonic.clone(), size)) {
            differences.push(format!("LLVM: {text}\nours: {ours:?}"));
        }
        known.insert(mnemonic);
    }
    assert_none(differences.into_iter());
    assert!(known.len() > 1300, "only {} mnemonics", known.len());
}

#[test]
fn a_changed_operand_is_a_disagreement() {
    let add = 0x0602_0702u32.to_le_bytes();
    assert_eq!(disagreement(&add, &("v_add_f32_e32 v1, v2, v3".into(), 4)), None);
    assert!(disagreement(&add, &("v_add_f32_e32 v1, v2, v4".into(), 4)).is_some());
    assert!(disagreement(&add, &("v_add_f32_e32 v1, |v2|, v3".into(), 4)).is_some());
}

/// Random bytes that mostly start with a valid encoding and opcode.
pub(crate) fn random_instruction(random: &mut fastrand::Rng) -> [u8; 20] {
    let (fixed, low, count) = random.choice(ENCODINGS).unwrap();
    let noise = (0..random.u8(1..4)).fold(!0, |noise, _| noise & random.u64(..));
    let mut word = (fixed | random.u64(..count) << low) ^ noise & !0xfc00_0000;
    if word >> 31 & 1 == 0 && random.bool() {
        word = word & !0x1ff | random.choice([0xe9, 0xea, 0xf9, 0xfa]).unwrap();
    }
    let mut bytes = [0; 20];
    random.fill(&mut bytes);
    if random.u8(..8) != 0 {
        bytes[..8].copy_from_slice(&word.to_le_bytes());
    }
    bytes
}

#[test]
fn never_panics_and_reads_only_its_own_bytes() {
    let mut random = fastrand::Rng::with_seed(1030);
    let mut decoded = 0;
    for _ in 0..200_000 {
        let bytes = random_instruction(&mut random);
        let Ok(instruction) = Instruction::decode(&bytes) else { continue };
        let (size, wave64) = (instruction.size(), random.bool());
        assert_eq!(
            Instruction::decode(&bytes[..size]).unwrap().text(wave64),
            instruction.text(wave64)
        );
        assert_eq!(Instruction::decode(&bytes[..size - 1]).err(), Some(DecodeError::Truncated));
        decoded += 1;
    }
    assert!(decoded > 50_000, "only {decoded} decoded");
}
