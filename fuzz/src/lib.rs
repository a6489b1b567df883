//! The tape target's input: frames with no checksums, which a fuzzer could never get right.
//!
//! Each is a kind, a 16-byte key, a 16-bit size and the body. Kind 0 stands for bytes that go into
//! the file as they are.

const PREAMBLE: usize = 40;
const HEADER: usize = 32;

/// The tape that an input stands for.
pub fn wrap(mut input: &[u8]) -> Vec<u8> {
    let mut tape = [&b"\x89HIPTAPE\x01"[..], &[0; 11]].concat();
    tape.extend(crc32fast::hash(&tape).to_le_bytes());
    tape.extend([[0, 0, 0, 0, 0, 0, 0xff, 0xff]; 2].as_flattened());
    while let Some((&[kind, ref key @ .., low, high], rest)) = input.split_first_chunk::<19>() {
        let body;
        (body, input) = rest.split_at(rest.len().min(u16::from_le_bytes([low, high]).into()));
        if kind != 0 {
            let (size, checksum) = (body.len() as u32, crc32fast::hash(body));
            let header =
                [&[0xf7, 0x9e, kind, 0][..], &size.to_le_bytes(), key, &checksum.to_le_bytes()]
                    .concat();
            tape.extend(&header);
            tape.extend(crc32fast::hash(&header).to_le_bytes());
        }
        tape.extend(body);
    }
    tape
}

/// The input that stands for a whole, finished tape, less its frames of more than `max_body` bytes.
pub fn unwrap(tape: &[u8], max_body: u16) -> std::io::Result<Vec<u8>> {
    let (mut rest, mut input) = (&tape[PREAMBLE..], Vec::new());
    while let Some((header, after)) = rest.split_first_chunk::<HEADER>() {
        let size = u32::from_le_bytes([header[4], header[5], header[6], header[7]]);
        let stored;
        (stored, rest) = after.split_at(size as usize);
        let body = if header[3] == 1 { zstd::decode_all(stored)? } else { stored.to_vec() };
        if body.len() <= max_body.into() {
            input.extend(
                [&header[2..3], &header[8..24], &(body.len() as u16).to_le_bytes(), &body].concat(),
            );
        }
    }
    Ok(input)
}
