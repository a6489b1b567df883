//! The results of one step as a file: each one's kind, name and bytes, then a checksum.

use std::path::Path;
use std::{fs, io, process};

use twox_hash::XxHash3_64;

use super::comgr::Data;

/// `None` if the entry is missing or damaged.
pub(super) fn read(entry: &Path) -> Option<Vec<Data>> {
    let file = fs::read(entry).ok()?;
    let (mut rest, checksum) = file.split_last_chunk()?;
    if XxHash3_64::oneshot(rest) != u64::from_le_bytes(*checksum) {
        return None;
    }
    let mut results = Vec::new();
    while !rest.is_empty() {
        let kind = u32::from_le_bytes(take(&mut rest)?.try_into().ok()?);
        results.push(Data { kind, name: take(&mut rest)?.into(), bytes: take(&mut rest)?.into() });
    }
    Some(results)
}

pub(super) fn write(entry: &Path, results: &[Data]) -> io::Result<()> {
    let mut file = Vec::new();
    for Data { kind, name, bytes } in results {
        for field in [&kind.to_le_bytes()[..], name, bytes] {
            file.extend(field.len().to_le_bytes());
            file.extend(field);
        }
    }
    file.extend(XxHash3_64::oneshot(&file).to_le_bytes());

    fs::create_dir_all(entry.parent().unwrap_or(entry))?;
    let partial = entry.with_extension(process::id().to_string());
    let written = fs::write(&partial, file).and_then(|()| fs::rename(&partial, entry));
    written.or_else(|_| fs::remove_file(&partial))
}

/// Takes a field, which starts with its length, from the front of `rest`.
fn take<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::from_le_bytes(rest.split_off(..size_of::<usize>())?.try_into().ok()?);
    rest.split_off(..length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_read_back_whole_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let entry = folder.path().join("build/step");
        let results = vec![
            Data { kind: 8, name: b"a.so\0".into(), bytes: b"\x7fELF".into() },
            Data { kind: 5, name: b"log\0".into(), bytes: Vec::new() },
        ];
        write(&entry, &results).unwrap();
        assert_eq!(read(&entry), Some(results));

        let whole = fs::read(&entry).unwrap();
        for length in 0..whole.len() {
            fs::write(&entry, &whole[..length]).unwrap();
            assert_eq!(read(&entry), None, "cut to {length} bytes");
        }
    }
}
