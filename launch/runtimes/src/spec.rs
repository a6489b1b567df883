//! What `--runtime` accepts.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::{CATALOGUE, Error, Release, Result, Runtime};

/// A runtime as the user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuntimeSpec {
    /// A catalogue version.
    Release(&'static Release),
    /// An install, a conda prefix, an unpacked Debian root or a folder of libraries.
    Folder(PathBuf),
    /// The machine's own ROCm.
    System,
    /// The bridge to CUDA.
    Cuda,
    /// The whole catalogue.
    All,
}

impl RuntimeSpec {
    /// The one runtime that this names, fetched if need be.
    pub fn resolve(&self) -> Result<Runtime> {
        match self {
            Self::Release(release) => Runtime::fetch(release),
            Self::Folder(folder) => Runtime::open(folder),
            Self::System => Runtime::system(),
            Self::Cuda => Runtime::cuda(),
            Self::All => Err(Error::OneRuntimeNeeded),
        }
    }

    /// Every runtime that `specs` name, in their order and each once.
    pub fn resolve_all(specs: &[Self]) -> Result<Vec<Runtime>> {
        let mut runtimes: Vec<Runtime> = Vec::new();
        for spec in specs {
            let named = match spec {
                Self::All => Runtime::catalogue()?,
                one => vec![one.resolve()?],
            };
            for runtime in named {
                if runtimes.iter().all(|known| known.library() != runtime.library()) {
                    runtimes.push(runtime);
                }
            }
        }
        Ok(runtimes)
    }
}

impl FromStr for RuntimeSpec {
    type Err = Error;

    /// A version or a keyword wins over a folder of that name, which is then `./NAME`.
    fn from_str(text: &str) -> Result<Self> {
        let word = text.trim().to_ascii_lowercase();
        let version = word.strip_prefix("rocm-").unwrap_or(&word);
        let release = CATALOGUE.iter().find(|Release { version: known, .. }| {
            version == known.to_string() || version == format!("{}.{}", known.major, known.minor)
        });
        match (word.as_str(), release) {
            (_, Some(release)) => Ok(Self::Release(release)),
            ("system", _) => Ok(Self::System),
            ("cuda", _) => Ok(Self::Cuda),
            ("all", _) => Ok(Self::All),
            _ if Path::new(text).is_dir() => Ok(Self::Folder(text.into())),
            _ => Err(Error::UnknownRuntime(text.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_has_several_spellings() {
        for text in ["5.7.1", "5.7", "ROCm-5.7.1", " 5.7.1\r"] {
            assert_eq!(text.parse::<RuntimeSpec>().unwrap(), RuntimeSpec::Release(&CATALOGUE[0]));
        }
    }

    #[test]
    fn another_release_digit_is_not_taken_for_the_catalogues() {
        let message = "6.4.1".parse::<RuntimeSpec>().unwrap_err().to_string();
        assert!(message.contains("6.4.1") && message.contains("6.4.3"), "{message}");
    }
}
