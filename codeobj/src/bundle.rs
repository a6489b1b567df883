//! Clang's offload bundle: a table of named entries, one per target.

use std::ops::Range;

use crate::Error;
use crate::source::Source;

/// The id of an entry that holds source text for the CUDA bridge to compile.
pub const CUDA_SOURCE_ID: &str = "hiptape-nvrtc-source";

pub(crate) const MAGIC: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
const MAX_ENTRIES: usize = 4096;
const MAX_ID_BYTES: usize = 4096;
/// The magic and the number of entries.
const HEADER_BYTES: usize = MAGIC.len() + 8;
/// An entry's offset, its size and the length of its id.
const ROW_BYTES: usize = 24;
/// The runtimes map code objects in place.
const ALIGNMENT: usize = 4096;

/// One member of an offload bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// What it is for, such as `hipv4-amdgcn-amd-amdhsa--gfx1030`. Empty for an image that is no bundle.
    pub id: &'a str,
    /// Its content, which is empty for the host's entry.
    pub bytes: &'a [u8],
}

/// The entry that clang starts a bundle with.
pub(crate) const HOST_ENTRY: Entry<'static> =
    Entry { id: "host-x86_64-unknown-linux--", bytes: &[] };

/// The id of the entry for a target such as `gfx90a:xnack-`.
pub(crate) fn entry_id(target: &str) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{target}")
}

/// Where an entry lies in its bundle.
#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) id: Range<usize>,
    pub(crate) content: Range<usize>,
}

pub(crate) fn table(source: &mut impl Source) -> Result<Vec<Row>, Error> {
    let count = source.size::<8>(MAGIC.len())?;
    if count > MAX_ENTRIES {
        return Err(Error::Unsupported(format!("a bundle of more than {MAX_ENTRIES} entries")));
    }
    let mut rows = Vec::new();
    let mut at = HEADER_BYTES;
    for _ in 0..count {
        let (offset, size, id_bytes) =
            (source.size::<8>(at)?, source.size::<8>(at + 8)?, source.size::<8>(at + 16)?);
        if id_bytes > MAX_ID_BYTES {
            return Err(Error::Unsupported(format!(
                "an entry id of more than {MAX_ID_BYTES} bytes"
            )));
        }
        let id = at + ROW_BYTES..at + ROW_BYTES + id_bytes;
        at = id.end;
        rows.push(Row { id, content: if size == 0 { 0..0 } else { offset..offset + size } });
    }
    Ok(rows)
}

pub(crate) fn size(rows: &[Row]) -> usize {
    rows.iter().map(|row| row.id.end.max(row.content.end)).fold(HEADER_BYTES, usize::max)
}

/// An uncompressed bundle of these entries.
pub fn write_bundle(entries: &[Entry<'_>]) -> Vec<u8> {
    let mut bundle = MAGIC.to_vec();
    bundle.extend(entries.len().to_le_bytes());
    let mut end =
        HEADER_BYTES + entries.iter().map(|entry| ROW_BYTES + entry.id.len()).sum::<usize>();
    for entry in entries {
        let offset = end.next_multiple_of(ALIGNMENT);
        end = offset + entry.bytes.len();
        bundle.extend(
            [offset, entry.bytes.len(), entry.id.len()].map(usize::to_le_bytes).as_flattened(),
        );
        bundle.extend(entry.id.as_bytes());
    }
    for entry in entries {
        bundle.resize(bundle.len().next_multiple_of(ALIGNMENT), 0);
        bundle.extend(entry.bytes);
    }
    bundle
}
