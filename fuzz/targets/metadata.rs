//! Reads the kernels and variables of a code object.
#![no_main]

use hiptape_codeobj::CodeObject;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(code) = CodeObject::parse(input) else { return };
    let _ = (code.version(), code.architecture(), code.runs_on("gfx1030"), code.variables());
    for kernel in code.kernels().unwrap_or_default() {
        std::hint::black_box(kernel.argument_bytes());
    }
});
