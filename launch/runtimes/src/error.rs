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
        "{0:?} is neither a folder nor a runtime; choose from {versions}, system, cuda, \
         or see `hiptape runtime add --help`",
        versions = crate::catalogue::names()
    )]
    UnknownRuntime(String),
    /// `all` was given where one runtime is needed.
    #[error("this command takes one runtime, not `all`")]
    OneRuntimeNeeded,
    /// The folder holds no HIP runtime.
    #[error("no libamdhip64 in {0:?} or its library folders")]
    NoLibrary(PathBuf),
    /// The folder holds several HIP runtimes, of which these are two.
    #[error("there are several runtimes, such as {:?} and {:?}; name the folder of one", .0[0], .0[1])]
    SeveralLibraries([PathBuf; 2]),
    /// A runtime's files are not as they were, and cannot be fetched again here.
    #[error("the runtime in {folder:?} is damaged: {problem}; fetch or unpack it again")]
    Damaged {
        /// Its folder.
        folder: PathBuf,
        /// Which file is wrong, and how.
        problem: String,
    },
    /// The user's catalogue cannot be used.
    #[error(transparent)]
    Catalogue(#[from] crate::catalogue::CatalogueError),
    /// A runtime was not added to the user's catalogue.
    #[error("cannot add {name:?}: {cause}")]
    CannotAdd {
        /// The name that it was to have.
        name: String,
        /// Why not.
        cause: String,
    },
    /// A layer of one runtime does not link with the rest of another.
    #[error("cannot mix {what}: {cause}")]
    CannotMix {
        /// The runtimes.
        what: String,
        /// What HIP needs and would lack.
        cause: String,
    },
    /// The machine has no ROCm of its own.
    #[error(
        "this machine has no ROCm; set ROCM_PATH, or pass --runtime with a folder or one of {}",
        crate::catalogue::names()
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

impl Error {
    /// The message, with the system's reason if there is one.
    pub(crate) fn with_causes(&self) -> String {
        std::error::Error::source(self).map_or(self.to_string(), |cause| format!("{self}: {cause}"))
    }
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
