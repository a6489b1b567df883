//! Runtimes from conda-forge, through micromamba.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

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
            // Otherwise the folder is listed in the user's ~/.conda/environments.txt.
            .env("MAMBA_REGISTER_ENVS", "false")
            .env("CONDA_PKGS_DIRS", job.scratch.join("pkgs")),
    )?;
    prune::to_runtime(&job.folder).at(&job.folder)
}
