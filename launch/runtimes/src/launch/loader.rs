//! What the loader needs to find a runtime and to start a program.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::builder::Launch;
use super::on_demand;
use crate::catalogue::CATALOGUE;
use crate::elf::Imports;
use crate::error::{AtPath, Error, Result};
use crate::host::{self, folder_of};
use crate::layout::{Layer, LibraryName};
use crate::runtime::{Kind, Runtime};
use crate::{glibc, links};

/// The folders in which the loader finds `runtime` under every name that a program may use.
///
/// Wheels and installs without development files lack some of the usual links, and the bridge has
/// none. Those are made in `scratch`.
pub(super) fn library_dirs(runtime: &Runtime, scratch: &Path) -> Result<Vec<PathBuf>> {
    let mut missing = match runtime.kind {
        Kind::OnDemand { .. } => {
            let folder = on_demand::folder(scratch);
            fs::create_dir(&folder).at(&folder)?;
            return Ok(vec![folder]);
        }
        Kind::Cuda => {
            sonames(runtime).into_iter().map(|it| (it, runtime.library.clone())).collect()
        }
        _ => links::missing(runtime.library()),
    };
    let mut folders = vec![runtime.library_dir().to_owned()];
    if !missing.is_empty() {
        // A library that is opened through a link looks for `$ORIGIN/rocm_sysdeps` beside the link.
        let entries = fs::read_dir(runtime.library_dir()).at(runtime.library_dir())?.flatten();
        let below = entries.filter(|entry| entry.path().is_dir());
        missing
            .extend(below.filter_map(|it| Some((it.file_name().into_string().ok()?, it.path()))));
        let links = scratch.join("lib");
        fs::create_dir(&links).at(&links)?;
        for (name, file) in missing {
            symlink(file, links.join(name)).at(&links)?;
        }
        folders.push(links);
    }
    Ok(folders)
}

fn sonames(runtime: &Runtime) -> Vec<String> {
    let stem = Layer::Hip.stem();
    if !runtime.is_cuda() {
        return links::usual_names(stem, runtime.library());
    }
    let mut names = vec![format!("{stem}.so")];
    names.extend(CATALOGUE.iter().map(|release| format!("{stem}.so.{}", release.version.major)));
    names.dedup();
    names
}

/// A launch's program, if it is one that the loader starts.
pub(super) struct Program {
    file: PathBuf,
    imports: Imports,
    /// The libraries that it names and those that the user preloads.
    libraries: Vec<Imports>,
}

impl Program {
    pub(super) fn of(launch: &Launch, search_path: &OsStr) -> Option<Self> {
        let folder = launch.current_dir.as_deref().unwrap_or(Path::new("."));
        let file = which::which_in(&launch.program, launch.users_setting("PATH"), folder).ok()?;
        let imports = Imports::of(&file)?;
        let everywhere =
            env::join_paths(env::split_paths(search_path).chain(host::library_dirs())).ok()?;
        let preloads = launch.users_setting("LD_PRELOAD").unwrap_or_default();
        let preloads = preloads.to_string_lossy();
        let names = imports.needed.iter().map(String::as_str).chain(preloads.split([':', ' ']));
        let files = names.filter_map(|name| imports.locate(name, &everywhere));
        let libraries = files.filter_map(|file| Imports::of(&file)).collect();
        Some(Self { file, imports, libraries })
    }

    /// The size of its libraries' thread-local variables.
    pub(super) fn tls_bytes(&self) -> u64 {
        self.libraries
            .iter()
            .fold(0_u64, |sum, library| sum.saturating_add(library.tls_bytes))
            .min(1 << 30)
    }
}

/// The command that starts the program, without its arguments.
///
/// A program that needs a newer glibc than the machine's is started through the loader of the glibc
/// that came with a Debian runtime.
pub(super) fn command(
    launch: &Launch,
    program: Option<&Program>,
    search_path: &OsStr,
) -> Result<Command> {
    let runtime = &launch.runtime;
    let Some(program) = program else { return Ok(Command::new(&launch.program)) };
    if let Some(soname) = program.imports.hip_soname()
        && runtime.named
        && !sonames(runtime).iter().any(|name| name == soname)
    {
        let problem = format!("is linked to {}", soname.escape_debug());
        return Err(Error::WrongRuntime { runtime: runtime.to_string(), problem });
    }
    let is_too_new = program.libraries.iter().chain([&program.imports]).any(glibc::is_too_new);
    if (is_too_new || may_load_too_new_plugins(&program.file, runtime))
        && let Some(glibc) = runtime.glibc.clone().or_else(newest_fetched_glibc)
    {
        let folders = [glibc.as_os_str(), search_path].map(OsString::from).join(OsStr::new(":"));
        let mut command = Command::new(glibc.join(glibc::LOADER));
        command
            .arg("--library-path")
            .arg(folders)
            .arg("--argv0")
            .arg(&launch.program)
            .arg(&program.file);
        return Ok(command);
    }
    Ok(Command::new(&launch.program))
}

/// Whether the runtime is a root of the user's from which the program may open what this machine's
/// glibc cannot load.
///
/// The root's libraries have been copied and fitted, but a plugin is opened by its path. One of the
/// root's own programs may open any. For others, the folders below the libraries are looked at.
fn may_load_too_new_plugins(program: &Path, runtime: &Runtime) -> bool {
    let (Some(original), Some(glibc)) = (&runtime.original, &runtime.glibc) else { return false };
    if !glibc::is_newer_than_host(glibc) {
        return false;
    }
    if fs::canonicalize(program).is_ok_and(|file| file.starts_with(&runtime.root)) {
        return true;
    }
    let library_dir = folder_of(original);
    let below = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let tops = ["usr/lib", "usr/libexec"].map(|folder| runtime.root.join(folder));
    let mut folders: Vec<_> = tops.into_iter().chain([library_dir.to_owned()]).collect();
    // glibc's and the compiler's own folders come with every root.
    let is_toolchain =
        |name: &str| ["gconv", "llvm", "gcc", "clang"].iter().any(|it| name.starts_with(it));
    while let Some(folder) = folders.pop() {
        for entry in below(&folder) {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if path != library_dir && !is_toolchain(&entry.file_name().to_string_lossy()) {
                    folders.push(path);
                }
            } else if folder != library_dir
                && LibraryName::of(&path).is_some()
                && Imports::of(&path).is_some_and(|plugin| glibc::is_too_new(&plugin))
            {
                return true;
            }
        }
    }
    false
}

fn newest_fetched_glibc() -> Option<PathBuf> {
    let fetched = CATALOGUE.iter().rev().filter_map(|release| release.fetched());
    fetched.map(|root| root.join(glibc::SET_ASIDE)).find(|folder| folder.is_dir())
}
