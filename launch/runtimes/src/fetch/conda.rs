//! Runtimes from conda-forge, through micromamba.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::Job;
use crate::elf::Imports;
use crate::error::AtPath;
use crate::{Result, Version};

pub(super) const ADVICE: &str = "Check the network and micromamba's settings, or pass --runtime FOLDER with a ROCm of your own.";

/// How the names of the libraries start that a program or the runtime may open by name.
const ROCM: [&str; 4] = ["libamd", "libhip", "libhsa", "libdrm_amdgpu"];

pub(super) fn find_micromamba() -> Result<PathBuf, String> {
    // micromamba's shell hook makes it a function, and leaves the program's path in MAMBA_EXE.
    which::which("micromamba")
        .or_else(|_| which::which(env::var_os("MAMBA_EXE").unwrap_or_default()))
        .map_err(|_| {
            "micromamba is not on PATH; install it, or pass --runtime FOLDER with a conda prefix \
             that has hip-runtime-amd"
                .to_owned()
        })
}

pub(super) fn install(job: &Job, micromamba: &Path, version: Version) -> Result<()> {
    job.step("downloading and unpacking");
    // micromamba wants to create the prefix itself.
    fs::remove_dir(&job.folder).at(&job.folder)?;
    job.run(
        Command::new(micromamba)
            .args(["create", "--yes", "--override-channels", "--channel", "conda-forge"])
            .arg("--prefix")
            .arg(&job.folder)
            .arg(format!("hip-runtime-amd=={version}"))
            .env("MAMBA_ROOT_PREFIX", &job.scratch)
            .env("CONDA_PKGS_DIRS", job.scratch.join("pkgs")),
    )?;
    let library_dir = job.folder.join("lib");
    prune(&library_dir).at(&library_dir)
}

/// Removes the libraries that ROCm's own do not load.
///
/// The packages bring OpenSSL, curl, SQLite and more. On `LD_LIBRARY_PATH` those would take the
/// place of the machine's in the user's program.
fn prune(library_dir: &Path) -> io::Result<()> {
    let mut libraries = Vec::new();
    for entry in fs::read_dir(library_dir)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.contains(".so") && library_dir.join(&name).is_file() {
            libraries.push((fs::canonicalize(library_dir.join(&name))?, name));
        }
    }
    let names = libraries.iter().map(|(_, name)| name.clone());
    let mut wanted: Vec<_> =
        names.filter(|name| ROCM.iter().any(|s| name.starts_with(s))).collect();
    let mut kept = HashSet::new();
    while let Some(name) = wanted.pop() {
        if let Ok(file) = fs::canonicalize(library_dir.join(name))
            && kept.insert(file.clone())
        {
            wanted.extend(Imports::of(&file).unwrap_or_default().needed);
        }
    }
    let mut unused = libraries.iter().filter(|(file, _)| !kept.contains(file));
    unused.try_for_each(|(_, name)| fs::remove_file(library_dir.join(name)))
}
