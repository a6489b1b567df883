//! The folders in the cache. Each is filled once, and again if it is found damaged.

pub(crate) mod manifest;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use hiptape_preloads::cache_dir;

use self::manifest::Check;
use crate::error::{AtPath, Error, Result};
use crate::host;

/// The last file written to a folder. Without it, the folder is what an interrupted fetch left.
const COMPLETE: &str = ".complete";

/// A folder in the cache. What it holds is fitted to this machine's glibc, so machines that share
/// a home folder keep theirs apart.
pub(crate) fn folder(name: &str) -> PathBuf {
    let glibc = *host::GLIBC;
    cache_dir().join(format!("runtimes/glibc-{}.{}", glibc.major, glibc.minor)).join(name)
}

pub(crate) fn is_complete(folder: &Path) -> bool {
    folder.join(COMPLETE).exists()
}

/// Has `fill` fill the empty `folder`, unless that was done before or another process does it.
///
/// The folder is filled where it stays, because conda writes its path into the files.
pub(crate) fn fill_once(
    folder: &Path,
    what: &str,
    fill: impl FnOnce() -> Result<()>,
) -> Result<()> {
    fill_unless_sound(folder, what, || manifest::damage(folder, Check::Quick), fill)
}

/// As [`fill_once`], where `damage` says what is wrong with a folder that was filled.
pub(crate) fn fill_unless_sound(
    folder: &Path,
    what: &str,
    damage: impl Fn() -> Option<String>,
    fill: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let found = is_complete(folder).then(&damage);
    if found == Some(None) {
        return Ok(());
    }
    let _lock = lock(folder, what).map_err(|error| match found.flatten() {
        Some(problem) => Error::Damaged { folder: folder.to_owned(), problem },
        None => error,
    })?;
    match is_complete(folder).then(&damage) {
        Some(None) => return Ok(()),
        Some(Some(problem)) => {
            eprintln!("hiptape: {what} in the cache is damaged, and is replaced: {problem}");
            fs::remove_file(folder.join(COMPLETE)).at(folder)?;
        }
        None => {}
    }
    make_empty(folder)?;
    let finish = || manifest::write(folder).and_then(|()| fs::write(folder.join(COMPLETE), ""));
    let filled = fill().and_then(|()| finish().at(folder));
    if filled.is_err() {
        // The next attempt clears whatever cannot be removed now.
        let _ = fs::remove_dir_all(folder);
    }
    filled
}

/// Keeps other processes from `path` until the file is dropped.
pub(crate) fn lock(path: &Path, what: &str) -> Result<File> {
    let parent = host::folder_of(path);
    let path = path.with_added_extension("lock");
    let file = fs::create_dir_all(parent).and_then(|()| File::create(&path)).map_err(|error| {
        let remedy = format!("{parent:?}: {error}; set HIPTAPE_CACHE to a writable folder");
        Error::CannotFetch { what: what.to_owned(), remedy }
    })?;
    if let Err(refusal) = file.try_lock() {
        if matches!(refusal, TryLockError::WouldBlock) {
            eprintln!("Waiting for another process that is preparing {what}");
        }
        file.lock().at(&path)?;
    }
    Ok(file)
}

pub(crate) fn make_empty(folder: &Path) -> Result<()> {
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
}
