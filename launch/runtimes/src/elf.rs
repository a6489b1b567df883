//! What a program or library asks of the loader.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use object::elf::{
    DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME, FileHeader64, NT_GNU_BUILD_ID, PT_TLS, SHT_DYNSYM,
};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian, ReadCache};

use crate::host::folder_of;
use crate::layout::Layer;
use crate::version::Version;

pub(crate) type Header = FileHeader64<LittleEndian>;

/// The parts of an ELF file's dynamic section that decide what it can run with.
#[derive(Debug, Default)]
pub(crate) struct Imports {
    pub(crate) soname: Option<String>,
    pub(crate) needed: Vec<String>,
    /// The newest glibc whose symbols it uses.
    pub(crate) glibc: Option<Version>,
    /// The size of its thread-local variables.
    pub(crate) tls_bytes: u64,
    rpath: Vec<PathBuf>,
    runpath: Vec<PathBuf>,
}

impl Imports {
    /// `None` for a script, a static program, or anything else that has no dynamic section.
    pub(crate) fn of(file: &Path) -> Option<Self> {
        let file = fs::canonicalize(file).ok().filter(|file| file.is_file())?;
        let data = &ReadCache::new(File::open(&file).ok()?);
        let header = Header::parse(data).ok()?;
        let sections = header.sections(LittleEndian, data).ok()?;
        let (entries, strings) = sections.dynamic(LittleEndian, data).ok()??;
        let strings = sections.strings(LittleEndian, data, strings).ok()?;

        let origin = folder_of(&file).to_string_lossy();
        let folders = |list: String| {
            let list = list.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
            env::split_paths(&list).collect()
        };
        let mut segments = header.program_headers(LittleEndian, data).ok()?.iter();
        let tls = segments.find(|segment| segment.p_type(LittleEndian) == PT_TLS);
        let tls_bytes = tls.map_or(0, |segment| segment.p_memsz(LittleEndian));
        let mut imports = Self { tls_bytes, ..Self::default() };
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
        self.needed.iter().map(String::as_str).find(|name| name.starts_with(Layer::Hip.stem()))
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
        Self::walk(file, search_path).0
    }

    /// The [closure](Self::closure), and the names that were not found.
    pub(crate) fn walk(file: &Path, search_path: &OsStr) -> (Vec<PathBuf>, Vec<String>) {
        let (mut found, mut missing, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut unread = VecDeque::from_iter(Self::of(file));
        // The loader searches a program's RPATH for its libraries' libraries too.
        let rpath = unread.front().map(|program| program.rpath.clone()).unwrap_or_default();
        while let Some(mut user) = unread.pop_front() {
            user.rpath.extend_from_slice(&rpath);
            for name in user.needed.iter().filter(|&name| seen.insert(name.clone())) {
                if let Some(library) = user.locate(name, search_path) {
                    unread.extend(Self::of(&library));
                    found.push(library);
                } else {
                    missing.push(name.clone());
                }
            }
        }
        (found, missing)
    }
}

/// The oldest glibc with which a program or a library starts.
pub fn glibc_needed_by(file: &Path) -> Option<Version> {
    Imports::of(file)?.glibc
}

/// Whether a file is ELF and still has its section table, which comes last.
pub(crate) fn is_whole(file: &Path) -> bool {
    File::open(file).is_ok_and(|file| {
        let data = &ReadCache::new(file);
        Header::parse(data).is_ok_and(|header| header.sections(LittleEndian, data).is_ok())
    })
}

pub(crate) fn build_id(file: &Path) -> Option<Vec<u8>> {
    let data = &ReadCache::new(File::open(file).ok()?);
    let sections = Header::parse(data).ok()?.sections(LittleEndian, data).ok()?;
    let notes = sections.iter().filter_map(|it| it.notes(LittleEndian, data).ok().flatten());
    let mut notes = notes.flat_map(|notes| notes.map_while(Result::ok));
    let id = notes.find(|it| it.name() == b"GNU" && it.n_type(LittleEndian) == NT_GNU_BUILD_ID)?;
    Some(id.desc().to_vec())
}

/// The symbols that a library cannot do without, and those that it defines.
pub(crate) fn symbols(file: &Path) -> (BTreeSet<String>, BTreeSet<String>) {
    let read = || {
        let data = &ReadCache::new(File::open(file).ok()?);
        let sections = Header::parse(data).ok()?.sections(LittleEndian, data).ok()?;
        let table = sections.symbols(LittleEndian, data, SHT_DYNSYM).ok()?;
        let names = sections.section(table.string_section()).ok()?.data(LittleEndian, data).ok()?;
        let names = object::StringTable::new(names, 0, names.len() as u64);
        let (mut imports, mut exports) = (BTreeSet::new(), BTreeSet::new());
        for symbol in table.iter().filter(|it| !it.is_weak() || !it.is_undefined(LittleEndian)) {
            let name = String::from_utf8_lossy(symbol.name(LittleEndian, names).ok()?).into_owned();
            if symbol.is_undefined(LittleEndian) { &mut imports } else { &mut exports }
                .insert(name);
        }
        Some((imports, exports))
    };
    read().unwrap_or_default()
}

/// The number in a symbol version such as `GLIBC_2.38`.
pub(crate) fn glibc_version(name: &[u8]) -> Option<Version> {
    str::from_utf8(name).ok()?.strip_prefix("GLIBC_")?.parse().ok()
}
