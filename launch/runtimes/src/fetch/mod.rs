//! Fetches packages into the cache, without root.

mod conda;
mod debian;
mod job;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use self::job::Job;
use crate::catalogue::Source;
use crate::error::AtPath;
use crate::runtime::{find_library, hip_version_of};
use crate::{Error, Release, Result, cache_dir, glibc};

/// The last file written to a folder. Without it, the folder is what an interrupted fetch left.
const COMPLETE: &str = ".complete";

/// A folder in the cache. What it holds is fitted to this machine's glibc, so machines that share
/// a home folder keep theirs apart.
pub(crate) fn cache_folder(name: &str) -> PathBuf {
    let host = *glibc::HOST;
    cache_dir().join(format!("runtimes/glibc-{}.{}", host.major, host.minor)).join(name)
}

pub(crate) fn folder(release: &Release) -> PathBuf {
    cache_folder(&release.version.to_string())
}

pub(crate) fn is_complete(folder: &Path) -> bool {
    folder.join(COMPLETE).exists()
}

pub(crate) fn obstacle(source: &Source) -> Option<String> {
    match source {
        Source::Debian { .. } => debian::Archive::find().err(),
        Source::CondaForge => conda::find_micromamba().err(),
    }
}

/// The folder of a release, fetched if it is not there yet.
pub(crate) fn release(release: &Release) -> Result<PathBuf> {
    let folder = folder(release);
    let what = format!("ROCm {}", release.version);
    fill_once(&folder, &what, || {
        let job = match release.source {
            Source::Debian { suites, packages } => {
                let archive = debian::Archive::find().map_err(|remedy| lacking(&what, remedy))?;
                let job = Job::start(&what, &release.origin(), &folder, debian::ADVICE)?;
                archive.install(&job, suites, packages, release.version)?;
                job
            }
            Source::CondaForge => {
                let tool = conda::find_micromamba().map_err(|remedy| lacking(&what, remedy))?;
                let job = Job::start(&what, &release.origin(), &folder, conda::ADVICE)?;
                conda::install(&job, &tool, release.version)?;
                job
            }
        };
        check_pin(&folder, release).map_err(|cause| job.failure(cause))
    })?;
    Ok(folder)
}

/// Unpacks Debian packages into the cache, once, and returns the root folder.
///
/// Their dependencies are not fetched. Programs and libraries are fitted to this machine's glibc.
pub fn fetch_debian_packages(suite: &str, packages: &[&str]) -> Result<PathBuf> {
    let what = match packages {
        [first, _, _, ..] => format!("{first} and {} more packages", packages.len() - 1),
        few => few.join(" and "),
    };
    let key = xxhash_rust::xxh3::xxh3_64(format!("{suite} {}", packages.join(", ")).as_bytes());
    let folder = cache_folder(&format!("packages-{key:016x}"));
    fill_once(&folder, &what, || {
        let archive = debian::Archive::find().map_err(|remedy| lacking(&what, remedy))?;
        let job = Job::start(&what, &format!("Debian {suite}"), &folder, debian::ADVICE)?;
        archive.unpack_alone(&job, suite, packages)
    })?;
    Ok(folder)
}

fn lacking(what: &str, remedy: String) -> Error {
    Error::CannotFetch { what: what.to_owned(), remedy }
}

fn check_pin(folder: &Path, release: &Release) -> Result<(), String> {
    let library = find_library(folder).ok_or("the packages hold no libamdhip64")?;
    if hip_version_of(&library) == Some(release.hip_version) {
        return Ok(());
    }
    let arrived = library.file_name().unwrap_or_default().display();
    Err(format!("the packages hold {arrived}, not HIP {}", release.hip_version))
}

/// Has `fill` fill the empty `folder`, unless that was done before or another process does it.
///
/// The folder is filled where it stays, because conda writes its path into the files.
pub(crate) fn fill_once(
    folder: &Path,
    what: &str,
    fill: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if is_complete(folder) {
        return Ok(());
    }
    let _lock = lock(folder, what)?;
    if is_complete(folder) {
        return Ok(());
    }
    make_empty(folder)?;
    let filled = fill().and_then(|()| fs::write(folder.join(COMPLETE), "").at(folder));
    if filled.is_err() {
        // The next attempt clears whatever cannot be removed now.
        let _ = fs::remove_dir_all(folder);
    }
    filled
}

fn lock(folder: &Path, what: &str) -> Result<File> {
    let parent = folder.parent().unwrap_or(folder);
    let path = folder.with_added_extension("lock");
    let file = fs::create_dir_all(parent).and_then(|()| File::create(&path)).map_err(|error| {
        lacking(what, format!("{parent:?}: {error}; set HIPTAPE_CACHE to a writable folder"))
    })?;
    if let Err(refusal) = file.try_lock() {
        if matches!(refusal, TryLockError::WouldBlock) {
            eprintln!("Waiting for another process that is preparing {what}");
        }
        file.lock().at(&path)?;
    }
    Ok(file)
}

fn make_empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).at(folder)?;
    }
    fs::create_dir(folder).at(folder)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::thread;

    use super::*;
    use crate::CATALOGUE;

    #[test]
    fn concurrent_callers_fill_a_folder_once() {
        let cache = tempfile::tempdir().unwrap();
        let folder = cache.path().join("1.2.3");
        let fills = AtomicU32::new(0);
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let fill = || {
                        fills.fetch_add(1, Ordering::Relaxed);
                        fs::write(folder.join("library"), "whole").at(&folder)
                    };
                    fill_once(&folder, "a test", fill).unwrap();
                    assert_eq!(fs::read(folder.join("library")).unwrap(), b"whole");
                });
            }
        });
        assert_eq!(fills.into_inner(), 1);
    }

    #[test]
    fn what_an_interrupted_fetch_left_is_cleared() {
        let cache = tempfile::tempdir().unwrap();
        let folder = cache.path().join("1.2.3");
        fs::create_dir_all(folder.join("half")).unwrap();
        fill_once(&folder, "a test", || Ok(())).unwrap();
        assert!(is_complete(&folder) && !folder.join("half").exists());
    }

    #[test]
    fn another_build_than_the_pinned_one_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("libamdhip64.so.5.7.31921"), "").unwrap();
        assert_eq!(check_pin(folder.path(), &CATALOGUE[0]), Ok(()));
        assert!(check_pin(folder.path(), &CATALOGUE[1]).unwrap_err().contains("5.7.31921"));
    }
}
