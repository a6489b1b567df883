//! What a program or library asks of the loader.

use std::collections::{HashSet, VecDeque};
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{LittleEndian, ReadCache};

use crate::Version;
use crate::runtime::{LIBRARY_STEM, folder_of};

pub(crate) type Header = FileHeader64<LittleEndian>;

/// The parts of an ELF file's dynamic section that decide what it can run with.
#[derive(Debug, Default)]
pub(crate) struct Imports {
    pub(crate) soname: Option<String>,
    pub(crate) needed: Vec<String>,
    /// The newest glibc whose symbols it uses.
    pub(crate) glibc: Option<Version>,
    rpath: Vec<PathBuf>,
    runpath: Vec<PathBuf>,
}

impl Imports {
    /// `None` for a script, a static program, or anything else that has no dynamic section.
    pub(crate) fn of(file: &Path) -> Option<Self> {
        let file = fs::canonicalize(file).ok().filter(|file| file.is_file())?;
        let data = &ReadCache::new(File::open(&file).ok()?);
        let sections = Header::parse(data).ok()?.sections(LittleEndian, data).ok()?;
        let (entries, strings) = sections.dynamic(LittleEndian, data).ok()??;
        let strings = sections.strings(LittleEndian, data, strings).ok()?;

        let origin = folder_of(&file).to_string_lossy();
        let folders = |list: String| {
            let list = list.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
            env::split_paths(&list).collect()
        };
        let mut imports = Self::default();
        for entry in entries.iter().filter(|entry| entry.is_string(LittleEndian)) {
            let text = strings.get(entry.val32(LittleEndian)?).ok()?;
            let text = String::from_utf8_lossy(text).into();
            match entry.tag32(LittleEndian)? {
                DT_SONAME => imports.soname = Some(text),
                DT_NEEDED => imports.needed.push(text),
                DT_RPATH => imports.rpath = folders(text),
                DT_RUNPATH => imports.runpath = folders(text),
                _ => {}
            }
        }
        if let Some((mut libraries, _)) = sections.gnu_verneed(LittleEndian, data).ok()? {
            while let Some((_, mut versions)) = libraries.next().ok()? {
                while let Some(version) = versions.next().ok()? {
                    let name = version.name(LittleEndian, strings).ok()?;
                    imports.glibc = imports.glibc.max(glibc_version(name));
                }
            }
        }
        Some(imports)
    }

    /// The name by which it is linked to a HIP runtime.
    pub(crate) fn hip_soname(&self) -> Option<&str> {
        self.needed.iter().map(String::as_str).find(|name| name.starts_with(LIBRARY_STEM))
    }

    /// Where the loader finds `library` for it, short of the system's own folders.
    pub(crate) fn locate(&self, library: &str, search_path: &OsStr) -> Option<PathBuf> {
        (self.rpath.iter().cloned())
            .chain(env::split_paths(search_path).filter(|folder| folder != Path::new("")))
            .chain(self.runpath.iter().cloned())
            .map(|folder| folder.join(library))
            .find(|file| file.is_file())
    }

    /// The libraries that the loader finds for `file`, and for those in turn, short of the ones in
    /// the system's own folders. Nearer ones come first.
    pub(crate) fn closure(file: &Path, search_path: &OsStr) -> Vec<PathBuf> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut unread = VecDeque::from_iter(Self::of(file));
        // The loader searches a program's RPATH for its libraries' libraries too.
        let rpath = unread.front().map(|program| program.rpath.clone()).unwrap_or_default();
        while let Some(mut user) = unread.pop_front() {
            user.rpath.extend_from_slice(&rpath);
            for name in user.needed.iter().filter(|&name| seen.insert(name.clone())) {
                if let Some(library) = user.locate(name, search_path) {
                    unread.extend(Self::of(&library));
                    found.push(library);
                }
            }
        }
        found
    }
}

/// The number in a symbol version such as `GLIBC_2.38`.
pub(crate) fn glibc_version(name: &[u8]) -> Option<Version> {
    str::from_utf8(name).ok()?.strip_prefix("GLIBC_")?.parse().ok()
}
