//! Why device code could not be built.

use std::io;
use std::path::{Path, PathBuf};

/// Why device code could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No source has that name.
    #[error("there is no kernels/src/{0}.hip")]
    UnknownModule(String),
    /// The compiler is neither installed nor to be fetched.
    #[error(
        "kernels need clang 19: install clang-19, clang-tools-19, lld-19 and llvm-19, or set HIPTAPE_CLANG"
    )]
    NoCompiler(#[source] hiptape_runtimes::Error),
    /// Neither the runtime nor a catalogue release of its major version has headers.
    #[error("there are no HIP headers for {0}")]
    NoHeaders(String),
    /// The compiler refused the source.
    #[error("{name} did not compile:\n{diagnostics}")]
    Compile {
        /// The module or program.
        name: String,
        /// What the compiler said.
        diagnostics: String,
    },
    /// A file could not be read, written or run.
    #[error("cannot use {path:?}")]
    File {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// Headers or device libraries could not be fetched.
    #[error(transparent)]
    Fetch(#[from] hiptape_runtimes::Error),
}

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::File { path: path.to_owned(), source }
}
