//! The decoder against `llvm-objdump`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use hiptape_codeobj::{Image, image_size};
use hiptape_gfx1030::{DecodeError, Isa};
use object::{Object, ObjectSection};

use crate::machine::{gfx1030, output};
use crate::opcodes::encodings;
use crate::{ROCRAND_LIBRARIES, ROCRAND_TESTS, newest_rocrand, rocrand};

/// What `llvm-objdump` makes of some code: the text and size of the instruction at each offset.
pub(crate) fn disassemble(isa: &Isa, code: &[u8]) -> BTreeMap<usize, (String, usize)> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("code"), code).unwrap();
    fs::write(folder.path().join("code.s"), ".incbin \"code\"").unwrap();
    let tool = |name: &str, arguments: &str| {
        output(Command::new(name).args(arguments.split(' ')).current_dir(&folder))
    };
    let assemble =
        format!("-triple=amdgcn-amd-amdhsa -mcpu={} -filetype=obj code.s -o code.o", isa.name());
    tool("llvm-mc-19", &assemble);
    let objdump = env::var("DECODE_OBJDUMP").unwrap_or("llvm-objdump-19".into());
    let listing = String::from_utf8(tool(&objdump, "-d -z code.o")).unwrap();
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
pub(crate) fn tokens(text: &str) -> Vec<String> {
    const SYMBOLIC: [(&str, &str); 5] =
        [("hwreg(", ")"), ("sendmsg(", ")"), ("swizzle(", ")"), ("gpr_idx(", ")"), ("[BUF_", "]")];
    const COUNTERS: [&str; 5] =
        ["s_waitcnt", "s_waitcnt_depctr", "s_wait_alu", "s_delay_alu", "s_version"];
    // The size tells the encodings apart, and LLVM names the low word of only some registers.
    const RESPELLED: [(&str, &str); 9] = [
        ("_e32", ""),
        ("_e64", ""),
        ("_dpp", ""),
        (".l", ""),
        ("lit(", "("),
        (" offset:0x0", ""),
        ("SCOPE_SE", "1"),
        ("SCOPE_DEV", "2"),
        ("SCOPE_SYS", "3"),
    ];
    let mut text =
        RESPELLED.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
    // Later versions name the high words of this opcode's registers in place of its `op_sel`.
    if text.starts_with("v_cndmask_b16") && text.contains(".h") && !text.contains("op_sel") {
        let high: Vec<_> =
            text.split(", ").map(|operand| u8::from(operand.contains(".h"))).collect();
        text += &format!(" op_sel:[{},{},0,{}]", high[1], high[2], high[0]);
    }
    if text.contains("op_sel") {
        text = text.replace(".h", "");
    }
    for (open, close) in SYMBOLIC {
        if let Some(start) = text.find(open) {
            let end = start + text[start..].find(close).unwrap();
            text.replace_range(start..=end, "?");
        }
    }
    if let Some((mnemonic, _)) = text.split_once(' ').filter(|(first, _)| COUNTERS.contains(first))
    {
        text = format!("{mnemonic} ?");
    }
    let number = |word: &str| {
        let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
        let hex = digits.strip_prefix("0x").map(|digits| i64::from_str_radix(digits, 16));
        Some((sign * hex.unwrap_or_else(|| digits.parse()).ok()?) as u32)
    };
    let words = text.split([' ', ',', ':', '|', '(', ')']).filter(|word| !word.is_empty());
    let words = words.map(|word| if word.starts_with("TH_") { "?" } else { word });
    let mut tokens: Vec<_> =
        words.map(|word| number(word).map_or(word.into(), |n| n.to_string())).collect();
    tokens.push(text.matches('|').collect());
    tokens
}

/// How the decoder differs from LLVM on one instruction, if it does.
fn disagreement(isa: &'static Isa, code: &[u8], (text, size): &(String, usize)) -> Option<String> {
    let instruction = match isa.decode(code) {
        Ok(instruction) => instruction,
        Err(error) => return Some(format!("{}: {text}: {error}", isa.name())),
    };
    let mut our_text = instruction.text(isa.name().starts_with("gfx9"));
    // On gfx90a, LLVM sets two cache bits of this instruction, and does not print them.
    if (isa.name(), &*our_text) == ("gfx90a", "buffer_wbl2 glc scc") {
        our_text = "buffer_wbl2".to_owned();
    }
    let (theirs, ours) = (tokens(text), tokens(&our_text));
    // Of a 16-bit operand's literal, later versions print only the low word.
    let is_low_word = |theirs: &str, ours: &str| {
        let word = ours.parse::<u32>().ok().and_then(|value| i16::try_from(value as i32).ok());
        let mnemonic = text.split(' ').next().unwrap_or_default();
        (text.contains(".l") || text.contains(".h") || mnemonic.contains("16"))
            && word.is_some_and(|word| (word as u16).to_string() == theirs)
    };
    let agree = |(a, b): (&String, &String)| a == b || a == "?" || is_low_word(a, b);
    let same = theirs.len() == ours.len() && theirs.iter().zip(&ours).all(agree);
    (!same || instruction.size() != *size)
        .then(|| format!("{}: {text}\nours: {our_text}", isa.name()))
}

/// Fails with one example for each mnemonic.
pub(crate) fn assert_none(disagreements: impl Iterator<Item = String>) {
    let examples: BTreeMap<_, _> =
        disagreements.map(|text| (text.split(' ').nth(1).map(str::to_owned), text)).collect();
    assert!(examples.is_empty(), "{}", examples.into_values().collect::<Vec<_>>().join("\n"));
}

/// Adds each distinct instruction of a code object.
fn collect_code(isa: &'static Isa, code_object: &[u8], found: &mut HashSet<Vec<u8>>) {
    let elf = object::File::parse(code_object).unwrap();
    let mut code = elf.section_by_name(".text").map_or(&[][..], |text| text.data().unwrap());
    while !code.is_empty() {
        // Zeros pad the space between functions.
        if let Some(rest) = code.strip_prefix(&[0; 4]) {
            code = rest;
            continue;
        }
        let instruction =
            isa.decode(code).unwrap_or_else(|error| panic!("{}: {error}", isa.name()));
        let bytes = code.split_off(..instruction.size()).unwrap();
        if !found.contains(bytes) {
            found.insert(bytes.to_vec());
        }
    }
}

/// The same for a program, a library, a fat binary or a code object. Other files hold no code.
fn collect_instructions(isa: &'static Isa, file: &[u8], found: &mut HashSet<Vec<u8>>) {
    let host = object::File::parse(file).ok();
    let mut rest = match host.as_ref().and_then(|host| host.section_by_name(".hip_fatbin")) {
        Some(section) => section.data().unwrap(),
        None if Image::parse(file).is_ok() => file,
        None => &[],
    };
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        rest = &rest[start..];
        let read = |at: usize, into: &mut [u8]| {
            rest.get(at..at + into.len()).map(|bytes| into.copy_from_slice(bytes)).is_some()
        };
        let (bundle, after) = rest.split_at(image_size(read).unwrap());
        rest = after;
        if let Some(code_object) = Image::parse(bundle).unwrap().code_object_for(isa.name()) {
            collect_code(isa, code_object.bytes(), found);
        }
    }
}

/// Compares every distinct instruction in some programs, and returns how many there were.
fn compare(isa: &'static Isa, programs: &[PathBuf]) -> usize {
    let mut instructions = HashSet::new();
    for path in programs {
        collect_instructions(isa, &fs::read(path).unwrap(), &mut instructions);
    }
    let code: Vec<u8> = instructions.iter().flatten().copied().collect();
    let listing = disassemble(isa, &code);
    println!("{}: {} distinct instructions", isa.name(), instructions.len());
    assert_none(
        listing.iter().filter_map(|(&offset, line)| disagreement(isa, &code[offset..], line)),
    );
    assert_eq!(listing.len(), instructions.len());
    instructions.len()
}

/// rocRAND's library and its test programs.
fn rocrand_programs(root: &Path) -> Vec<PathBuf> {
    let tests = fs::read_dir(root.join(ROCRAND_TESTS)).unwrap().map(|entry| entry.unwrap().path());
    tests.chain([root.join(ROCRAND_LIBRARIES).join("librocrand.so.1")]).collect()
}

#[test]
fn agrees_with_llvm_on_every_instruction_of_rocrand_and_its_tests() {
    assert!(compare(gfx1030(), &rocrand_programs(&rocrand())) > 100_000);
}

#[test]
fn agrees_with_llvm_on_a_rocrand_test_for_every_gpu() {
    let program = newest_rocrand().join(ROCRAND_TESTS).join("test_rocrand_kernel_philox4x32_10");
    for isa in Isa::ALL {
        assert!(compare(isa, std::slice::from_ref(&program)) > 2000);
    }
}

/// `DECODE_FILES` may list other files than rocRAND's, as `PATH` lists folders, and `DECODE_GPU` may
/// name one GPU. `DECODE_OBJDUMP` may name a later `llvm-objdump`, which code that uses the halves
/// of RDNA 3's registers needs.
#[test]
#[ignore = "takes minutes"]
fn agrees_with_llvm_on_whole_libraries() {
    let files = match env::var_os("DECODE_FILES") {
        Some(list) => env::split_paths(&list).collect(),
        None => rocrand_programs(&newest_rocrand()),
    };
    let wanted = |isa: &&&Isa| env::var_os("DECODE_GPU").is_none_or(|name| name == isa.name());
    assert_ne!(Isa::ALL.iter().filter(wanted).map(|isa| compare(isa, &files)).sum::<usize>(), 0);
}

#[test]
fn a_changed_operand_is_a_disagreement() {
    let add = 0x0602_0702u32.to_le_bytes();
    assert_eq!(disagreement(gfx1030(), &add, &("v_add_f32_e32 v1, v2, v3".into(), 4)), None);
    assert!(disagreement(gfx1030(), &add, &("v_add_f32_e32 v1, v2, v4".into(), 4)).is_some());
    assert!(disagreement(gfx1030(), &add, &("v_add_f32_e32 v1, |v2|, v3".into(), 4)).is_some());
}

/// Random bytes that mostly start with a valid encoding and opcode.
pub(crate) fn random_instruction(isa: &Isa, random: &mut fastrand::Rng) -> [u8; 20] {
    let (_, fixed, low, count) = random.choice(encodings(isa)).unwrap();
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
        let isa = *random.choice(Isa::ALL).unwrap();
        let bytes = random_instruction(isa, &mut random);
        let Ok(instruction) = isa.decode(&bytes) else { continue };
        let (size, wave64) = (instruction.size(), random.bool());
        assert_eq!(isa.decode(&bytes[..size]).unwrap().text(wave64), instruction.text(wave64));
        assert_eq!(isa.decode(&bytes[..size - 1]).err(), Some(DecodeError::Truncated));
        decoded += 1;
    }
    assert!(decoded > 50_000, "only {decoded} decoded");
}
