//! The hashes that name and check files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

/// A file's SHA-256, in hexadecimal.
pub(crate) fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 18]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex(&hasher.finalize())),
            size => hasher.update(&buffer[..size]),
        }
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A short name for a text, for a folder in the cache.
pub(crate) fn key(text: &str) -> String {
    format!("{:016x}", twox_hash::XxHash3_64::oneshot(text.as_bytes()))
}

/// A [`key`] that changes when one of these files does.
pub(crate) fn stamp(files: impl IntoIterator<Item = impl AsRef<Path>>) -> io::Result<String> {
    let describe = |path: &Path| {
        let file = path.symlink_metadata()?;
        Ok(format!("{path:?} {} {:?}", file.len(), file.modified()?))
    };
    let mut lines: Vec<_> =
        files.into_iter().map(|it| describe(it.as_ref())).collect::<io::Result<_>>()?;
    lines.sort();
    Ok(key(&lines.join("\n")))
}
