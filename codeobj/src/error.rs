//! Why an image cannot be used.

/// Why an image cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It has no magic number that HIP knows.
    #[error("not a code object or an offload bundle")]
    UnknownFormat,
    /// A header points past the bytes that there are.
    #[error("the device code is cut short")]
    Truncated,
    /// It claims to be larger than [`MAX_IMAGE_BYTES`](crate::MAX_IMAGE_BYTES).
    #[error("the device code claims to be larger than 4 GiB")]
    TooLarge,
    /// It is well formed, but in a form that this crate cannot read.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// It contradicts its format.
    #[error("the device code is damaged: {0}")]
    Damaged(String),
}

impl Error {
    pub(crate) fn damaged(cause: impl ToString) -> Error {
        Error::Damaged(cause.to_string())
    }
}
