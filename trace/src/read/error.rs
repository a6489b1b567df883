//! Why a tape cannot be used.

use std::io;
use std::path::{Path, PathBuf};

use crate::{FORMAT, printable};

/// A tape that cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", printable(&path.to_string_lossy()))]
pub struct Error {
    path: PathBuf,
    cause: Cause,
}

/// What is wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A folder, a pipe or a device.
    #[error("not a regular file")]
    NotAFile,
    /// A file of no bytes.
    #[error("the file is empty")]
    Empty,
    /// Some other kind of file.
    #[error("not a hiptape tape")]
    NotATape,
    /// A tape that a later hiptape wrote.
    #[error(
        "the tape has format {0}, and this hiptape reads up to format {FORMAT}; upgrade hiptape"
    )]
    LaterFormat(u32),
    /// Too damaged for what was asked.
    #[error("the tape is damaged: {0}")]
    Damaged(String),
    /// The bytes of a payload were asked for, and only their hash was recorded.
    #[error("the tape holds only a hash of these bytes")]
    HashOnly,
}

impl Error {
    pub(crate) fn new(path: &Path, cause: impl Into<Cause>) -> Error {
        Error { path: path.into(), cause: cause.into() }
    }

    /// What is wrong.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }
}
