//! Decodes and prints an instruction of each GPU.
#![no_main]

use hiptape_gfx1030::Isa;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for isa in Isa::ALL {
        if let Ok(instruction) = isa.decode(input) {
            assert!(instruction.size() <= input.len());
            for wave64 in [false, true] {
                assert!(!instruction.text(wave64).is_empty());
            }
        }
    }
});
