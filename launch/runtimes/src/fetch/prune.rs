//! Keeps what HIP needs of a ROCm tree, and no more.
//!
//! A tarball has gigabytes of compilers and math libraries. conda's packages bring OpenSSL, curl and
//! SQLite, which on `LD_LIBRARY_PATH` would take the place of the machine's in the user's program.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::cache::manifest::files_below;
use crate::elf::Imports;
use crate::layout::{ENTRY_POINTS, LibraryName};

/// The libraries that ROCr opens by name if they are there.
const OPTIONAL: [&str; 3] = ["libdrm_amdgpu", "libhsa-amd-aqlprofile64", "librocdxg"];

/// How the names of large libraries start that HIP never loads, so that they are not even unpacked.
const LARGE: [&str; 13] = [
    "libMIOpen",
    "libMLIR",
    "libhipblas",
    "libhipsparse",
    "libhiptensor",
    "libmagma",
    "libmigraphx",
    "librccl",
    "librocblas",
    "librocfft",
    "librocsolver",
    "librocsparse",
    "libtorch",
];

/// Whether a member of an archive may be needed.
pub(super) fn may_need(path: &Path) -> bool {
    let is_large = |stem: &str| LARGE.iter().any(|start| stem.starts_with(start));
    LibraryName::of(path).map_or_else(|| is_data(path), |name| !is_large(name.stem))
}

/// HIP's headers and the compiler's own, which hiprtc includes, and the files that name the release
/// and the GPUs.
fn is_data(path: &Path) -> bool {
    let text = format!("/{}", path.display());
    ["/include/hip/", "/.info/version", "/amdgpu.ids", "/conda-meta/"]
        .iter()
        .any(|part| text.contains(part))
        || text.contains("/clang/")
            && text.contains("/include/")
            && !text.contains("/include/clang/")
        || text.contains("/rocm_sdk_core-") && text.ends_with("/METADATA")
}

/// Removes all from `root` but the runtime, its headers and the files that name its release.
pub(super) fn to_runtime(root: &Path) -> io::Result<()> {
    prune(root, is_data)
}

/// Removes only the libraries that the runtime does not load.
pub(super) fn unused_libraries(root: &Path) -> io::Result<()> {
    prune(root, |path| LibraryName::of(path).is_none())
}

fn prune(root: &Path, is_wanted: fn(&Path) -> bool) -> io::Result<()> {
    let files = files_below(root)?;
    let mut by_name: HashMap<_, Vec<&PathBuf>> = HashMap::new();
    for file in files.iter().filter(|file| LibraryName::of(file).is_some()) {
        by_name.entry(file.file_name().unwrap_or_default().to_owned()).or_default().push(file);
    }
    let is_opened = |file: &&PathBuf| {
        LibraryName::of(file)
            .is_some_and(|it| ENTRY_POINTS.contains(&it.stem) || OPTIONAL.contains(&it.stem))
    };
    let mut wanted: Vec<_> = files.iter().filter(is_opened).collect();
    let mut kept = HashSet::new();
    while let Some(file) = wanted.pop() {
        if let Ok(file) = fs::canonicalize(file)
            && kept.insert(file.clone())
        {
            let needed = Imports::of(&file).unwrap_or_default().needed;
            wanted.extend(
                needed.iter().filter_map(|it| by_name.get(std::ffi::OsStr::new(it))).flatten(),
            );
        }
    }
    let is_kept = |file: &Path| {
        is_wanted(file.strip_prefix(root).unwrap_or(file))
            || fs::canonicalize(file).is_ok_and(|it| it.is_dir() || kept.contains(&it))
    };
    let unused: Vec<_> = files.iter().filter(|file| !is_kept(file)).collect();
    for file in unused {
        fs::remove_file(file)?;
        let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != root);
        folders.find(|folder| fs::remove_dir(folder).is_err());
    }
    Ok(())
}
