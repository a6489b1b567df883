//! Where a ROCm tree keeps its libraries, and what their names and its files say of its version.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::host::folder_of;
use crate::version::{Place, Version};

/// Where installs, conda prefixes and unpacked roots keep their libraries.
const LIBRARY_DIRS: [&str; 8] = [
    "",
    "lib",
    "lib64",
    "lib/x86_64-linux-gnu",
    "usr/lib/x86_64-linux-gnu",
    "usr/lib64",
    "usr/lib",
    "opt/rocm/lib",
];

/// Where they are in unpacked wheels, tarballs and AMD's packages, and in Python environments.
const NESTED_DIRS: [&str; 9] = [
    "*",
    "*/lib",
    "*/usr/lib/x86_64-linux-gnu",
    "opt/*/lib",
    "opt/rocm/*/lib",
    "lib/*/site-packages/*",
    "lib/*/site-packages/*/lib",
    "local/lib/*/dist-packages/*",
    "local/lib/*/dist-packages/*/lib",
];

/// The HIP versions whose ROCm has another number. Up to 7.14 the two agree.
const RENUMBERED: [((u32, u32), Version); 3] = [
    ((7, 15), Version::new(10, 0, 0)),
    ((7, 16), Version::new(10, 1, 0)),
    ((7, 17), Version::new(10, 2, 0)),
];

/// The libraries that programs and the runtime itself open by name.
pub(crate) const ENTRY_POINTS: [&str; 5] =
    ["libamdhip64", "libhsa-runtime64", "libamd_comgr", "libhiprtc", "libhiprtc-builtins"];

/// One of the three libraries that make up a runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Layer {
    /// `libamdhip64`, with hiprtc.
    Hip,
    /// `libhsa-runtime64`, which talks to the driver.
    Rocr,
    /// `libamd_comgr`, the compiler and the reader of code objects.
    Comgr,
}

impl Layer {
    /// All of them, from the top down.
    pub const ALL: &[Self] = &[Self::Hip, Self::Rocr, Self::Comgr];

    /// The library's name up to `.so`.
    pub fn stem(self) -> &'static str {
        ENTRY_POINTS[self as usize]
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["HIP", "ROCr", "comgr"][*self as usize])
    }
}

/// The parts of a name such as `libamdhip64-f6ac0812.so.7.0.70000`.
pub(crate) struct LibraryName<'a> {
    /// Without the hash that wheels add.
    pub(crate) stem: &'a str,
    /// What follows `.so.`, which may be nothing.
    pub(crate) numbers: &'a str,
}

impl<'a> LibraryName<'a> {
    /// `None` unless the file is named as a shared library.
    pub(crate) fn of(file: &'a Path) -> Option<Self> {
        let (stem, rest) = file.file_name()?.to_str()?.split_once(".so")?;
        let numbers = if rest.is_empty() { rest } else { rest.strip_prefix('.')? };
        let is_hash = |text: &str| text.len() == 8 && text.bytes().all(|it| it.is_ascii_hexdigit());
        let stem = stem.rsplit_once('-').filter(|(_, hash)| is_hash(hash)).map_or(stem, |it| it.0);
        (numbers.is_empty() || numbers.starts_with(|it: char| it.is_ascii_digit()))
            .then_some(Self { stem, numbers })
    }

    pub(crate) fn major(&self) -> Option<u32> {
        self.numbers.split('.').next()?.parse().ok()
    }

    /// What orders two versions of one library.
    pub(crate) fn age(&self) -> Vec<u64> {
        self.numbers.split(['.', '-']).map_while(|number| number.parse().ok()).collect()
    }
}

/// The library with this stem in `folder`, as it is named there. Of several, the newest.
pub(crate) fn library_in(folder: &Path, stem: &str) -> Option<PathBuf> {
    let files = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    let age =
        |file: &PathBuf| LibraryName::of(file).filter(|it| it.stem == stem).map(|it| it.age());
    files
        .filter_map(|file| Some((age(&file)?, file)))
        .filter(|it| it.1.is_file())
        .max()
        .map(|it| it.1)
}

fn hip_in(folder: &Path) -> Option<PathBuf> {
    fs::canonicalize(library_in(folder, Layer::Hip.stem())?).ok()
}

/// The HIP runtime of the install at `root`, with links resolved.
pub(crate) fn installed_hip(root: &Path) -> Option<PathBuf> {
    LIBRARY_DIRS.iter().find_map(|folder| hip_in(&root.join(folder)))
}

/// The HIP runtime of the install at `root`, or else all those that lie a little deeper.
pub(crate) fn find_hip(root: &Path) -> Vec<PathBuf> {
    if let Some(library) = installed_hip(root) {
        return vec![library];
    }
    let folders = NESTED_DIRS.iter().flat_map(|pattern| matches(root, pattern));
    Vec::from_iter(BTreeSet::from_iter(folders.filter_map(|folder| hip_in(&folder))))
}

/// The paths below `root` that fit a pattern in which `*` is any one name.
fn matches(root: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![root.to_owned()], |folders, part| match part {
        "*" => {
            folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path()).collect()
        }
        _ => folders.iter().map(|folder| folder.join(part)).collect(),
    })
}

/// The three numbers in a name such as `libamdhip64.so.6.3.42134-9a63ab0`.
pub(crate) fn hip_version_of(library: &Path) -> Option<Version> {
    let version: Version = LibraryName::of(library)?.numbers.split('-').next()?.parse().ok()?;
    version.as_hip_number().map(|_| version)
}

/// The ROCm version with which AMD's own packages end the library's name: 6.4.60402 is of 6.4.2.
pub(crate) fn rocm_coded_in(hip: Version) -> Option<Version> {
    (hip.patch / 100 == hip.major * 100 + hip.minor)
        .then(|| Version::new(hip.major, hip.minor, hip.patch % 100))
}

/// The ROCm release that the tree round a HIP library says it is.
pub(crate) fn stated_release(library: &Path) -> Option<Place> {
    let prefix = folder_of(folder_of(library));
    let in_name = |folder: &Path, start: &str| {
        fs::read_dir(folder).ok()?.flatten().find_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            Place::at_start_of(name.strip_prefix(start)?.trim_end_matches(".dist-info"))
        })
    };
    let is_amds_wheel = prefix.ends_with("_rocm_sdk_core");
    let of_wheel = is_amds_wheel.then(|| in_name(folder_of(prefix), "rocm_sdk_core-")).flatten();
    of_wheel
        .or_else(|| rocm_coded_in(hip_version_of(library)?).map(Place::from))
        .or_else(|| Place::at_start_of(&fs::read_to_string(prefix.join(".info/version")).ok()?))
        .or_else(|| in_name(&prefix.join("conda-meta"), "hip-runtime-amd-"))
}

/// The first two numbers of the ROCm that has this HIP. A build number does not tell the third:
/// 7.2.1 to 7.2.4 all have HIP 7.2.53211.
pub(crate) fn rocm_series_of(hip: Version) -> Option<Version> {
    let series = (hip.major, hip.minor);
    if series < RENUMBERED[0].0 {
        return Some(Version::new(hip.major, hip.minor, 0));
    }
    RENUMBERED.iter().find(|&&(known, _)| known == series).map(|&(_, rocm)| rocm)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wheels_hash_is_no_part_of_a_name() {
        let parts =
            |name: &'static str| LibraryName::of(name.as_ref()).map(|it| (it.stem, it.major()));
        assert_eq!(parts("libamdhip64-f6ac0812.so.7.0.70000"), Some(("libamdhip64", Some(7))));
        assert_eq!(parts("libhiprtc-builtins.so"), Some(("libhiprtc-builtins", None)));
        assert_eq!(parts("libamdhip64.so.debug"), None);
    }

    #[test]
    fn the_newest_library_goes_by_its_numbers() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["libamdhip64.so.7.2.53211", "libamdhip64.so.7.14.60850"] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        assert!(installed_hip(folder.path()).unwrap().ends_with("libamdhip64.so.7.14.60850"));
    }
}
