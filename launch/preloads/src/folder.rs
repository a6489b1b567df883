//! Where hiptape keeps files between runs.

use std::ffi::CString;
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::{env, io};

/// hiptape's cache folder: `HIPTAPE_CACHE`, else `hiptape` in the user's cache folder.
///
/// The path is absolute. The folder may not exist yet.
pub fn cache_dir() -> PathBuf {
    let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = setting("HIPTAPE_CACHE")
        .or_else(|| Some(setting("XDG_CACHE_HOME")?.join("hiptape")))
        .or_else(|| Some(env::home_dir()?.join(".cache/hiptape")))
        .unwrap_or_else(|| ".hiptape".into());
    path::absolute(&folder).unwrap_or(folder)
}

/// Whether the loader reads `path` as one path: it splits lists at blanks and colons, and expands `$`.
pub(crate) fn loader_accepts(path: &Path) -> bool {
    path.is_absolute() && !path.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte))
}

/// This user's folder among the temporary files.
pub(crate) fn temporary() -> PathBuf {
    let parent = Some(env::temp_dir()).filter(|folder| loader_accepts(folder));
    parent.unwrap_or_else(|| "/tmp".into()).join(format!("hiptape-{}", user_id()))
}

/// Creates `folder`, or checks that nobody else could have put a library in it.
pub(crate) fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    if found.is_dir() && found.uid() == user_id() && found.mode() & 0o022 == 0 {
        Ok(())
    } else {
        Err(io::Error::other("another user can write to that folder"))
    }
}

/// Fails on a file system mounted `noexec`, from which the loader cannot map a library.
pub(crate) fn check_executable(file: &Path) -> io::Result<()> {
    let file = CString::new(file.as_os_str().as_bytes())?;
    // SAFETY: `file` is a C string that outlives the call.
    match unsafe { libc::access(file.as_ptr(), libc::X_OK) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn user_id() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_folder_that_others_can_write_to_is_refused() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("libraries");
        make_private(&folder).unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(make_private(&folder).is_err());
    }
}
