//! The names by which programs, and the runtime itself, ask for a runtime's libraries.
//!
//! Wheels rename their libraries and hold no links, and an install without development files has no
//! `libamdhip64.so`.

use std::path::{Path, PathBuf};

use crate::elf::Imports;
use crate::host::folder_of;
use crate::layout::{ENTRY_POINTS, LibraryName, library_in};

/// The number after `.so` by which programs know a library.
pub(crate) fn major_of(library: &Path) -> Option<u32> {
    let major = |name: &Path| LibraryName::of(name)?.major();
    major(library).or_else(|| major(Imports::of(library)?.soname?.as_ref()))
}

/// The names that a library has in an install, and its own soname.
pub(crate) fn usual_names(stem: &str, library: &Path) -> Vec<String> {
    let mut names = vec![format!("{stem}.so")];
    names.extend(major_of(library).map(|major| format!("{stem}.so.{major}")));
    names.extend(Imports::of(library).and_then(|it| it.soname).filter(|it| !it.contains('/')));
    names.dedup();
    names
}

/// The usual names that the folder of a HIP library lacks, and the file that each means.
pub(crate) fn missing(hip: &Path) -> Vec<(String, PathBuf)> {
    let folder = folder_of(hip);
    let others =
        ENTRY_POINTS[1..].iter().filter_map(|&stem| Some((stem, library_in(folder, stem)?)));
    let mut links = Vec::new();
    for (stem, library) in [(ENTRY_POINTS[0], hip.to_owned())].into_iter().chain(others) {
        let names = usual_names(stem, &library).into_iter();
        links.extend(names.filter(|it| !folder.join(it).exists()).map(|it| (it, library.clone())));
    }
    links
}
