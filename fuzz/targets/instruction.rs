//! Decodes and prints a gfx1030 instruction.
#![no_main]

use hiptape_gfx1030::Instruction;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(instruction) = Instruction::decode(input) {
        for wave64 in [false, true] {
            assert!(!instruction.text(wave64).to_string().is_empty());
        }
    }
});
