//! Runtimes from conda-forge, through micromamba.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Job;
use crate::error::AtPath;
use crate::{Result, Version};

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

pub(super) fn install(job: &Job, micromamba: &Path, version: Version) -> Result<()> {
    job.step("downloading and unpacking");
    // micromamba wants to create the prefix itself.
    std::fs::remove_dir(&job.folder).at(&job.folder)?;
    job.run(
        Command::new(micromamba)
            .args(["create", "--yes", "--override-channels", "--channel", "conda-forge"])
            .arg("--prefix")
            .arg(&job.folder)
            .arg(format!("hip-runtime-amd=={version}"))
            .env("MAMBA_ROOT_PREFIX", &job.scratch)
            .env("CONDA_PKGS_DIRS", job.scratch.join("pkgs"))
            .env("MAMBA_REGISTER_ENVS", "false"),
    )
}
