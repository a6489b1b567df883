//! AMD's kernel packs. From ROCm 7.13 on, a library's fat binaries hold only a reference to their
//! code, which lies in one `.kpack` archive for each GPU or family of GPUs.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rmpv::ValueRef;

use crate::bundle::{HOST_ENTRY, entry_id};
use crate::msgpack::{self, as_text, list, member, members, number, text};
use crate::source::bounded;
use crate::{Entry, Error, Selection, compressed, write_bundle};

/// The magic number of a fat binary wrapper that points to a reference, and not to an image.
pub const WRAPPER_MAGIC: [u8; 4] = *b"HIPK";
/// The runtime reads no more of a reference.
pub const MAX_REFERENCE_BYTES: usize = 64 << 10;

/// The magic number and version 1.
const ARCHIVE_START: [u8; 8] = *b"KPAK\x01\0\0\0";
/// Stands for an architecture in the file name of an archive.
const PLACEHOLDER: &str = "@GFXARCH@";
const MAX_CONTENTS_BYTES: u64 = 256 << 20;

/// Gathers the code of a library's fat binary number `index` into a bundle. `reference` starts with
/// the MessagePack that its wrapper points to.
pub fn bundle(
    reference: &[u8],
    library: &Path,
    index: u64,
    selection: &Selection,
) -> Result<Vec<u8>, Error> {
    let reference = msgpack::parse(reference)?;
    let name = text(&reference, "kernel_name");
    let key = format!("{}#{index}", name.ok_or(Error::damaged("a kpack reference has no name"))?);

    let mut archives = archives(&reference, library);
    let named: Vec<_> = archives.iter().filter_map(|(_, gpu)| gpu.as_deref()).collect();
    let keeps = selection.among(&named);
    archives.retain(|(_, gpu)| gpu.as_deref().is_none_or(&keeps));

    // As in the runtime, the first archive that has an architecture wins.
    let mut code = BTreeMap::new();
    let mut failure = Error::Unsupported(format!("{key}, which is in no kpack archive,"));
    for (path, _) in archives.iter().filter(|(path, _)| path.is_file()) {
        if let Err(error) = extract(path, &key, selection, &mut code) {
            failure = Error::Damaged(format!("{}: {error}", path.display()));
        }
    }
    if code.is_empty() {
        return Err(failure);
    }
    let entries = code.iter().map(|(id, bytes)| Entry { id, bytes });
    Ok(write_bundle(&[HOST_ENTRY].into_iter().chain(entries).collect::<Vec<_>>()))
}

/// The archives in the order that the runtime searches, each with the architecture in its name.
fn archives(reference: &ValueRef<'_>, library: &Path) -> Vec<(PathBuf, Option<String>)> {
    let listed = |variable: &str| -> Vec<_> {
        let list = env::var_os(variable).filter(|list| !list.is_empty());
        list.iter().flat_map(env::split_paths).map(|path| (path, None)).collect()
    };
    let only = listed("ROCM_KPACK_PATH");
    if !only.is_empty() {
        return only;
    }
    let mut archives = listed("ROCM_KPACK_PATH_PREFIX");
    for path in list(reference, "kpack_search_paths").iter().filter_map(as_text) {
        let path = library.with_file_name("").join(path);
        let name = path.file_name().and_then(|name| name.to_str());
        let Some((start, end)) = name.and_then(|name| name.split_once(PLACEHOLDER)) else {
            archives.push((path, None));
            continue;
        };
        let files = fs::read_dir(path.with_file_name(".")).into_iter().flatten().flatten();
        archives.extend(files.filter_map(|file| {
            let name = file.file_name().into_string().ok()?;
            let gpu = name.strip_prefix(start)?.strip_suffix(end)?;
            gpu.starts_with("gfx").then(|| (file.path(), Some(gpu.to_owned())))
        }));
    }
    archives
}

/// Adds an archive's code objects for `key` to `code`, by their ids.
fn extract(
    path: &Path,
    key: &str,
    selection: &Selection,
    code: &mut BTreeMap<String, Vec<u8>>,
) -> io::Result<()> {
    let mut file = File::open(path)?;
    if array(&file, 0)? != ARCHIVE_START {
        return Err(io::Error::other("it is not a kpack archive of version 1"));
    }
    file.seek(SeekFrom::Start(u64::from_le_bytes(array(&file, 8)?)))?;
    let mut contents = Vec::new();
    (&file).take(MAX_CONTENTS_BYTES).read_to_end(&mut contents)?;
    let contents = msgpack::parse(&contents).map_err(io::Error::other)?;

    let held = member(&contents, "toc").and_then(|toc| member(toc, key));
    let held: Vec<_> = held.into_iter().flat_map(members).collect();
    let keeps = selection.among(&held.iter().map(|(gpu, _)| *gpu).collect::<Vec<_>>());
    for (gpu, entry) in held.into_iter().filter(|(gpu, _)| keeps(gpu)) {
        let bytes = code_object(&file, &contents, entry).map_err(io::Error::other)?;
        code.entry(entry_id(gpu)).or_insert(bytes);
    }
    Ok(())
}

fn code_object(
    file: &File,
    contents: &ValueRef<'_>,
    entry: &ValueRef<'_>,
) -> Result<Vec<u8>, Error> {
    let read = |offset: usize, size: usize| {
        let mut bytes = Vec::new();
        let mut file = file;
        file.seek(SeekFrom::Start(offset as u64)).map_err(Error::damaged)?;
        file.take(bounded(size)? as u64).read_to_end(&mut bytes).map_err(Error::damaged)?;
        if bytes.len() == size { Ok(bytes) } else { Err(Error::Truncated) }
    };
    let ordinal = number(entry, "ordinal")?;
    match text(contents, "compression_scheme").unwrap_or("none") {
        "none" => {
            let blob = list(contents, "blobs").get(ordinal).ok_or(Error::Truncated)?;
            read(number(blob, "offset")?, number(blob, "size")?)
        }
        // A count, and then each frame after its size.
        "zstd-per-kernel" => {
            let word = |at: usize| match array(file, at as u64) {
                Ok(bytes) => Ok(u32::from_le_bytes(bytes) as usize),
                Err(_) => Err(Error::Truncated),
            };
            let start = number(contents, "zstd_offset")?;
            if ordinal >= word(start)? {
                return Err(Error::Truncated);
            }
            let at =
                (0..ordinal).try_fold(start + 4, |at, _| Ok::<_, Error>(at + 4 + word(at)?))?;
            let size = bounded(number(entry, "original_size")?)?;
            compressed::unpack_zstd(&read(at + 4, word(at)?)?, size).map_err(Error::damaged)
        }
        other => Err(Error::Unsupported(format!("the compression scheme {other:?}"))),
    }
}

fn array<const N: usize>(file: &File, offset: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}
