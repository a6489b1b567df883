//! Runtimes from one file: a tarball or a wheel, on disk, at a URL or found by pip.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::download::{Download, verify};
use super::job::Job;
use super::{prune, unpack};
use crate::catalogue::source::is_http;
use crate::error::{AtPath, Result};

pub(super) const ADVICE: &str = "Check the address and the network, or get the file by other means \
    and pass it to `hiptape runtime add`.";

/// Unpacks the runtime in the archive at a URL or a path, and returns the archive's SHA-256.
pub(super) fn install(job: &Job, url: &str, sha256: Option<&str>) -> Result<String> {
    if !is_http(url) {
        return install_file(job, url.as_ref(), sha256);
    }
    let download = Download::of(url, job.what())?;
    let get = || job.without_spinner(|| download.complete()).map_err(|cause| job.failure(cause));
    let is_resumed = download.size() > 0;
    get()?;
    let mut verified = job.without_spinner(|| verify(&download.file, sha256));
    if verified.is_err() && is_resumed {
        job.step("what an earlier download left is of no use; starting again");
        download.discard();
        get()?;
        verified = verify(&download.file, sha256);
    }
    let found = verified.map_err(|cause| job.failure(cause));
    let installed = found.and_then(|found| extract(job, &download.file).map(|()| found));
    download.discard();
    installed
}

fn install_file(job: &Job, file: &Path, sha256: Option<&str>) -> Result<String> {
    let found = job.without_spinner(|| verify(file, sha256)).map_err(|cause| job.failure(cause))?;
    extract(job, file).map(|()| found)
}

fn extract(job: &Job, file: &Path) -> Result<()> {
    job.step("unpacking");
    unpack::archive(file, &job.folder, prune::may_need)
        .map_err(|error| job.failure(format!("the archive cannot be unpacked: {error}")))?;
    prune::to_runtime(&job.folder).at(&job.folder)
}

pub(super) fn find_python() -> Result<PathBuf, String> {
    which::which("python3").map_err(|_| {
        "python3 is not on PATH; install it with pip, or pass --runtime FOLDER".to_owned()
    })
}

/// As [`install`], for the wheel that pip finds. Nothing in it is run.
pub(super) fn install_wheel(
    job: &Job,
    python: &Path,
    requirement: &str,
    sha256: Option<&str>,
) -> Result<String> {
    job.step("downloading");
    let wheels = job.scratch.join("wheels");
    let platforms = ["manylinux_2_28_x86_64", "manylinux2014_x86_64", "linux_x86_64"];
    job.run(
        Command::new(python)
            .args(["-m", "pip", "download", "--no-deps", "--no-cache-dir", "--retries=1"])
            .args(["--only-binary=:all:", "--python-version=3.12"])
            .args(platforms.map(|platform| format!("--platform={platform}")))
            .arg("--dest")
            .arg(&wheels)
            .arg(requirement)
            .current_dir(&job.scratch),
    )?;
    let wheel = fs::read_dir(&wheels).at(&wheels)?.flatten().next();
    let wheel = wheel.ok_or_else(|| job.failure("pip brought no wheel".to_owned()))?;
    install_file(job, &wheel.path(), sha256)
}
