//! What the loader needs to find a runtime and to start a program.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Launch;
use super::environment::users_setting;
use crate::elf::Imports;
use crate::error::AtPath;
use crate::runtime::LIBRARY_STEM;
use crate::{CATALOGUE, Error, Result, Runtime, glibc};

/// The folders in which the loader finds `runtime` under every name that a program may use.
///
/// Wheels and installs without development files lack some of the usual links, and the bridge has
/// none. Those are made in `scratch`.
pub(super) fn library_dirs(runtime: &Runtime, scratch: &Path) -> Result<Vec<PathBuf>> {
    let mut missing = sonames(runtime);
    missing.retain(|name| !runtime.library_dir().join(name).exists());
    let mut folders = vec![runtime.library_dir().to_owned()];
    if !missing.is_empty() {
        let links = scratch.join("lib");
        fs::create_dir(&links).at(&links)?;
        for name in missing {
            symlink(runtime.library(), links.join(name)).at(&links)?;
        }
        folders.push(links);
    }
    Ok(folders)
}

fn sonames(runtime: &Runtime) -> Vec<String> {
    let mut names = vec![format!("{LIBRARY_STEM}.so")];
    if runtime.is_cuda() {
        let majors = CATALOGUE.iter().map(|release| release.version.major);
        names.extend(majors.map(|major| format!("{LIBRARY_STEM}.so.{major}")));
    } else {
        names.extend(Imports::of(runtime.library()).and_then(|library| library.soname));
    }
    names.dedup();
    names
}

/// The command that starts the program, without its arguments.
///
/// A program that was built for a newer glibc than the machine's is started through the loader of
/// the glibc that came with a Debian runtime.
pub(super) fn command(launch: &Launch, search_path: &OsStr) -> Result<Command> {
    let Launch { runtime, program, current_dir, .. } = launch;
    let folder = current_dir.as_deref().unwrap_or(Path::new("."));
    let file = which::which_in(program, users_setting(launch, "PATH"), folder).ok();
    let Some((file, imports)) = file.and_then(|file| Some((file.clone(), Imports::of(&file)?)))
    else {
        return Ok(Command::new(program));
    };

    if let Some(soname) = imports.hip_soname()
        && runtime.named
        && !sonames(runtime).iter().any(|name| name == soname)
    {
        let problem = format!("is linked to {}", soname.escape_debug());
        return Err(Error::WrongRuntime { runtime: runtime.to_string(), problem });
    }
    if needs_newer_glibc(&imports, search_path)
        && let Some(glibc) = runtime.glibc.clone().or_else(newest_fetched_glibc)
    {
        let folders = [glibc.as_os_str(), search_path].map(OsString::from).join(OsStr::new(":"));
        let mut command = Command::new(glibc.join(glibc::LOADER));
        command.arg("--library-path").arg(folders).arg("--argv0").arg(program).arg(file);
        return Ok(command);
    }
    Ok(Command::new(program))
}

fn needs_newer_glibc(program: &Imports, search_path: &OsStr) -> bool {
    let libraries = program.needed.iter().filter_map(|name| program.locate(name, search_path));
    glibc::is_too_new(program)
        || libraries.filter_map(|file| Imports::of(&file)).any(|file| glibc::is_too_new(&file))
}

fn newest_fetched_glibc() -> Option<PathBuf> {
    let fetched = CATALOGUE.iter().rev().filter_map(|release| release.fetched());
    fetched.map(|root| root.join(glibc::SET_ASIDE)).find(|folder| folder.is_dir())
}
