//! Makes libraries that were built for a newer glibc load with this machine's.
//!
//! Debian's runtimes come with their own glibc, which works only with its own loader. Starting
//! programs through that loader breaks scripts, child processes and `/proc/self/exe`. But the
//! runtimes use next to nothing that is new, so we set their glibc aside and bind those few
//! imports to the machine's. No code changes, and a process needs only `LD_LIBRARY_PATH`.

mod rebind;

use std::ffi::OsStr;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::elf::Imports;
use crate::error::{AtPath, Result};
use crate::host::{self, folder_of};
use crate::{cache, digest};

/// The folder, in a fetched runtime, of the glibc that it came with.
pub(crate) const SET_ASIDE: &str = "glibc";

pub(crate) const LOADER: &str = "ld-linux-x86-64.so.2";

/// The libraries that are part of glibc, by their names up to `.so`.
const GLIBC: [&str; 18] = [
    "ld-linux-x86-64",
    "libBrokenLocale",
    "libanl",
    "libc",
    "libc_malloc_debug",
    "libdl",
    "libm",
    "libmvec",
    "libnsl",
    "libnss_compat",
    "libnss_dns",
    "libnss_files",
    "libnss_hesiod",
    "libpthread",
    "libresolv",
    "librt",
    "libthread_db",
    "libutil",
];

/// The compiler's libraries. A machine as new as the runtime has its own, which its programs need.
const GCC: [&str; 2] = ["libgcc_s", "libstdc++"];

/// Whether a file uses symbols that this machine's glibc does not have.
pub(crate) fn is_too_new(imports: &Imports) -> bool {
    imports.glibc > Some(*host::GLIBC)
}

/// Whether the glibc in a folder is newer than this machine's.
pub(crate) fn is_newer_than_host(folder: &Path) -> bool {
    rebind::newest_defined(&folder.join("libc.so.6")).is_ok_and(|it| it > Some(*host::GLIBC))
}

/// Adapts a folder of our own in place. The glibc in `library_dir` moves to [`SET_ASIDE`].
pub(crate) fn adapt(root: &Path, library_dir: &Path) -> io::Result<()> {
    let aside = root.join(SET_ASIDE);
    if library_dir.join(LOADER).exists() {
        let outdated = !is_newer_than_host(library_dir);
        fs::create_dir(&aside)?;
        for entry in fs::read_dir(library_dir)? {
            let name = entry?.file_name();
            let host_has = |name| host::GLIBC_DIR.join(format!("{name}.so.6")).exists();
            if is_one_of(&name, &GLIBC) || outdated && host_has(GCC[1]) && is_one_of(&name, &GCC) {
                fs::rename(library_dir.join(&name), aside.join(&name))?;
            }
        }
    }
    rebind_tree(root, &aside)
}

fn rebind_tree(folder: &Path, except: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() && path != except {
            rebind_tree(&path, except)?;
        } else if kind.is_file() && Imports::of(&path).is_some_and(|file| is_too_new(&file)) {
            rebind::to_version(&path, *host::GLIBC)?;
        }
    }
    Ok(())
}

/// The library to load for `library`, and the folder of the glibc that it came with.
///
/// The user's own folder is never written to. If it needs adapting, a copy in the cache is.
pub(crate) fn make_loadable(root: &Path, library: PathBuf) -> Result<(PathBuf, Option<PathBuf>)> {
    let set_aside =
        |root: &Path| Some(root.join(SET_ASIDE)).filter(|dir| dir.join(LOADER).exists());
    let library_dir = folder_of(&library);
    let brings_glibc = library_dir.join(LOADER).exists() && library_dir != *host::GLIBC_DIR;
    if !brings_glibc && !Imports::of(&library).is_some_and(|library| is_too_new(&library)) {
        return Ok((library, set_aside(root)));
    }

    let files = fs::read_dir(library_dir).at(library_dir)?.flatten().map(|entry| entry.path());
    let copy = cache::folder(&format!("copy-{}", digest::stamp(files).at(library_dir)?));
    let copied_dir = copy.join("lib");
    cache::fill_once(&copy, &format!("a copy of {}", root.display()), || {
        eprintln!("Copying the libraries of {} to fit this machine's glibc", root.display());
        copy_libraries(library_dir, &copied_dir)
            .and_then(|()| adapt(&copy, &copied_dir))
            .and_then(|()| link_host_glibc(&copied_dir))
            .at(&copy)
    })?;
    Ok((copied_dir.join(library.file_name().unwrap_or_default()), set_aside(&copy)))
}

/// Copies the shared libraries and the links among them, and links to everything else.
fn copy_libraries(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        let (original, copy) = (from.join(&name), to.join(&name));
        match fs::canonicalize(&original) {
            Ok(target) if target != original && folder_of(&target) == from => {
                symlink(target.file_name().unwrap_or_default(), copy)?;
            }
            Ok(target) if Imports::of(&target).is_some() => {
                io::copy(&mut fs::File::open(&target)?, &mut create_executable(&copy)?)?;
            }
            _ => symlink(original, copy)?,
        }
    }
    Ok(())
}

fn create_executable(path: &Path) -> io::Result<fs::File> {
    fs::File::options().write(true).create_new(true).mode(0o755).open(path)
}

/// Keeps a program whose RUNPATH names the original folder from loading the glibc there.
fn link_host_glibc(library_dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(&*host::GLIBC_DIR)? {
        let name = entry?.file_name();
        let link = library_dir.join(&name);
        if is_one_of(&name, &GLIBC) && name != LOADER && fs::symlink_metadata(&link).is_err() {
            symlink(host::GLIBC_DIR.join(&name), link)?;
        }
    }
    Ok(())
}

fn is_one_of(file_name: &OsStr, libraries: &[&str]) -> bool {
    let stem = file_name.to_str().and_then(|name| name.split_once(".so"));
    stem.is_some_and(|(stem, _)| libraries.contains(&stem))
}
