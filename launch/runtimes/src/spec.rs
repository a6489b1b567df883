//! What `--runtime` accepts.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::catalogue::{CATALOGUE, Catalogue, Release};
use crate::error::{Error, Result};
use crate::layout::Layer;
use crate::mix;
use crate::runtime::Runtime;

/// A runtime as the user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuntimeSpec {
    /// A runtime in the catalogue.
    Release(&'static Release),
    /// An install, a conda prefix, an unpacked Debian root or a folder of libraries.
    Folder(PathBuf),
    /// The machine's own ROCm.
    System,
    /// The bridge to CUDA.
    Cuda,
    /// The whole catalogue, as far as it can be fetched.
    All,
    /// A runtime with a layer from another, as in `7.0.0+rocr=7.2.4`.
    WithLayer(Box<RuntimeSpec>, Layer, Box<RuntimeSpec>),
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
            Self::WithLayer(base, layer, donor) => {
                base.resolve()?.with_layer(*layer, &donor.resolve()?)
            }
        }
    }

    /// Every runtime that `specs` name, in their order and each once.
    pub fn resolve_all(specs: &[Self]) -> Result<Vec<Runtime>> {
        let mut runtimes: Vec<Runtime> = Vec::new();
        for spec in specs {
            let named = match spec {
                Self::All => Runtime::all()?,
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
        // These need no catalogue file, so a mistake in one does not stand in their way.
        match word.as_str() {
            "system" => return Ok(Self::System),
            "cuda" => return Ok(Self::Cuda),
            "all" => return Ok(Self::All),
            _ => {}
        }
        if let Some(release) = CATALOGUE.iter().find(|it| it.version.to_string() == word) {
            return Ok(Self::Release(release));
        }
        if !text.contains('/')
            && let Some(release) = Catalogue::get()?.find(text)
        {
            return Ok(Self::Release(release));
        }
        if Path::new(text).is_dir() {
            return Ok(Self::Folder(text.into()));
        }
        if let Some((base, swap)) = text.rsplit_once('+')
            && let Some((keyword, donor)) = swap.split_once('=')
            && let Some(&layer) =
                Layer::ALL.iter().find(|&&it| keyword.eq_ignore_ascii_case(&mix::keyword(it)))
            && text.matches('=').count() <= Layer::ALL.len()
        {
            return Ok(Self::WithLayer(Box::new(base.parse()?), layer, Box::new(donor.parse()?)));
        }
        Err(Error::UnknownRuntime(text.to_owned()))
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
