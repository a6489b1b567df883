//! The folder through which a launcher and the processes that it records agree on their tapes' names.
//!
//! A process claims a name with an empty file in `tapes/`, and puts a byte in that once the tape
//! exists. `earlier/` has the fingerprint of each file that the recording may replace.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const TAPES: &str = "tapes";
const EARLIER: &str = "earlier";

/// A recording's folder of claims.
#[derive(Clone, Debug)]
pub struct Claims {
    folder: PathBuf,
}

impl Claims {
    /// The environment variable in which a launcher names the folder.
    pub const VARIABLE: &str = "HIPTAPE_CLAIMS";

    /// Sets up an empty folder. `earlier` has each file that may be replaced, with its [`fingerprint`].
    pub fn create(folder: &Path, earlier: &[(PathBuf, String)]) -> io::Result<Claims> {
        let claims = Claims::at(folder.to_owned());
        [TAPES, EARLIER].iter().try_for_each(|part| fs::create_dir(folder.join(part)))?;
        for (tape, fingerprint) in earlier {
            fs::write(claims.entry(EARLIER, tape), fingerprint)?;
        }
        Ok(claims)
    }

    /// The folder that a launcher has set up.
    pub fn at(folder: PathBuf) -> Claims {
        Claims { folder }
    }

    /// Its path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Says that this process sets out to write `tape`. Returns whether it is the first to.
    pub fn claim(&self, tape: &Path) -> bool {
        File::create_new(self.entry(TAPES, tape)).is_ok()
    }

    /// Says that this process has created `tape`. Returns whether the launcher will learn of it.
    pub fn confirm(&self, tape: &Path) -> bool {
        // Growing a file by a hole needs no room on the disk.
        File::create(self.entry(TAPES, tape)).and_then(|claim| claim.set_len(1)).is_ok()
    }

    /// The file names that were claimed, each with whether its tape was created.
    pub fn claimed(&self) -> io::Result<Vec<(OsString, bool)>> {
        let claims = fs::read_dir(self.folder.join(TAPES))?;
        claims.map(|it| it.and_then(|it| Ok((it.file_name(), it.metadata()?.len() > 0)))).collect()
    }

    /// Removes the file at `tape`, if it is the one that was there before the recording, and no other
    /// recording is writing or removing it.
    pub fn remove_earlier(&self, tape: &Path) {
        let Ok(expected) = fs::read_to_string(self.entry(EARLIER, tape)) else { return };
        // Held until the file is gone, so that no second process removes the first one's new tape.
        let file = File::options().append(true).open(tape);
        let lock = file.as_ref().map(File::try_lock);
        if !matches!(lock, Ok(Err(TryLockError::WouldBlock))) && fingerprint(tape) == Some(expected)
        {
            // If it stays, the new tape goes beside it.
            let _ = fs::remove_file(tape);
        }
    }

    fn entry(&self, part: &str, tape: &Path) -> PathBuf {
        self.folder.join(part).join(tape.file_name().unwrap_or_default())
    }
}

/// What changes when the file at `path` is written or replaced; `None` if there is none.
pub fn fingerprint(path: &Path) -> Option<String> {
    let file = path.symlink_metadata().ok()?;
    Some(format!("{} {} {}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}
