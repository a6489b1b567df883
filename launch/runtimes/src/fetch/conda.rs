//! Runtimes from conda-forge, through micromamba.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::job::Job;
use super::prune;
use crate::error::{AtPath, Result};

pub(super) const ADVICE: &str = "Check the network and micromamba's settings, or pass --runtime FOLDER with a ROCm of your own.";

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

pub(super) fn install(job: &Job, micromamba: &Path, packages: &[String]) -> Result<()> {
    job.step("downloading and unpacking");
    // micromamba wants to create the prefix itself.
    fs::remove_dir(&job.folder).at(&job.folder)?;
    job.run(
        Command::new(micromamba)
            .args(["create", "--yes", "--override-channels", "--channel", "conda-forge"])
            .arg("--prefix")
            .arg(&job.folder)
            .args(packages)
            .env("MAMBA_ROOT_PREFIX", &job.scratch)
            .env("HOME", stand_in_home(job).at(&job.scratch)?)
            .env("CONDA_PKGS_DIRS", job.scratch.join("pkgs")),
    )?;
    prune::unused_libraries(&job.folder.join("lib")).at(&job.folder)
}

/// A home folder with the user's settings. micromamba lists every prefix that it makes in
/// `~/.conda/environments.txt`, and has no switch against that.
fn stand_in_home(job: &Job) -> io::Result<PathBuf> {
    let (home, users) = (job.scratch.join("home"), env::home_dir().unwrap_or_default());
    fs::create_dir_all(home.join(".conda"))?;
    for folder in ["", ".conda"] {
        for entry in fs::read_dir(users.join(folder)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name != ".conda" && name != "environments.txt" {
                symlink(entry.path(), home.join(folder).join(name))?;
            }
        }
    }
    Ok(home)
}
