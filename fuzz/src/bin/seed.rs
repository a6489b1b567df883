//! Starts each target's corpus from the committed tape and the code that it holds.

use std::error::Error;
use std::path::Path;

use hiptape_codeobj::Image;
use hiptape_trace::{Tape, Value};
// Defines the hooks that instrumented code calls.
use libfuzzer_sys as _;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let write = |target: &str, name: &str, bytes: &[u8]| {
        let corpus = folder.join("corpus").join(target);
        std::fs::create_dir_all(&corpus).and_then(|()| std::fs::write(corpus.join(name), bytes))
    };
    let path = folder.join("../trace/tests/trace/fixtures/format-1.tape");
    write("tape", "seed", &hiptape_fuzz::unwrap(&std::fs::read(&path)?, 4096)?)?;

    let tape = Tape::open(&path)?;
    let image =
        tape.calls().flat_map(|call| call.args.0).find_map(|argument| match argument.value {
            Value::Image(payload) => Some(payload),
            _ => None,
        });
    let bundle = tape.bytes(&image.ok_or("the tape holds no code")?)?;
    write("bundle", "plain", &bundle)?;
    write("bundle", "compressed", &compressed(&bundle)?)?;
    let image = Image::parse(&bundle)?;
    write("metadata", "seed", image.code_objects().next().ok_or("the bundle is empty")?.bytes())?;
    Ok(write("instruction", "s_endpgm", &0xbf81_0000_u32.to_le_bytes())?)
}

/// A bundle in version 2 of the compressed form, with zstd and a hash of zero.
fn compressed(bundle: &[u8]) -> std::io::Result<Vec<u8>> {
    let packed = zstd::bulk::compress(bundle, 1)?;
    let sizes = [24 + packed.len() as u32, bundle.len() as u32].map(u32::to_le_bytes);
    Ok([&b"CCOB\x02\0\x01\0"[..], sizes.as_flattened(), &[0; 8], &packed].concat())
}
