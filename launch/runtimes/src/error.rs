//! What can go wrong, in words that say what to do about it.

use std::io;
use std::path::{Path, PathBuf};

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a runtime could not be found, fetched or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text names no runtime.
    #[error(
        "{0:?} is neither a folder nor a runtime; choose from {versions}, system, cuda",
        versions = crate::catalogue::versions()
    )]
    UnknownRuntime(String),
    /// `all` was given where one runtime is needed.
    #[error("this command takes one runtime, not `all`")]
    OneRuntimeNeeded,
    /// The folder holds no HIP runtime.
    #[error("no libamdhip64 in {0:?} or its library folders")]
    NoLibrary(PathBuf),
    /// The machine has no ROCm of its own.
    #[error(
        "this machine has no ROCm; set ROCM_PATH, or pass --runtime with a folder or one of {}",
        crate::catalogue::versions()
    )]
    NoSystemRuntime,
    /// A tool or setting that fetching needs is missing.
    #[error("cannot fetch {what}: {remedy}")]
    CannotFetch {
        /// What was to be fetched.
        what: String,
        /// What is missing, and how to get it.
        remedy: String,
    },
    /// A package tool failed, or brought another version than the catalogue's.
    #[error("fetching {what} failed: {cause}\n{advice}")]
    Fetch {
        /// What was being fetched.
        what: String,
        /// What the tool said.
        cause: String,
        /// What to try.
        advice: &'static str,
    },
    /// The device that was asked for is not there.
    #[error("{0}")]
    NoDevice(String),
    /// The runtime is older than the simulated GPU, so it would find no device.
    #[error("{runtime} is too old to know a {architecture}; choose another runtime or --sim-arch")]
    UnknownGpu {
        /// The runtime.
        runtime: String,
        /// The simulated GPU.
        architecture: &'static str,
    },
    /// The program loads another HIP runtime than the one that was named.
    #[error(
        "the program {problem}, so it cannot run on {runtime}\n\
         Record it without --runtime, then use `hiptape replay TAPE --runtime R`."
    )]
    WrongRuntime {
        /// The runtime that was named.
        runtime: String,
        /// What the program loads or asks for.
        problem: String,
    },
    /// The program could not be started.
    #[error("cannot start {program:?}")]
    Start {
        /// The program as it was named.
        program: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// This process was told to stop, and ended its children.
    #[error("interrupted by signal {0}")]
    Interrupted(i32),
    /// A file could not be read or written.
    #[error("cannot use {path:?}")]
    File {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A preload library could not be written.
    #[error(transparent)]
    Preload(#[from] hiptape_preloads::Error),
}

/// Names the file that an I/O error is about.
pub(crate) trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::File { path: path.as_ref().to_owned(), source })
    }
}
