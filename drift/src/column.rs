//! The runtimes that snapshots are kept for.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow};
use serde::{Deserialize, Serialize};

/// One runtime in the history. ROCm releases sort by age, and before CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Column {
    /// A ROCm release, written `7.2.4`.
    Rocm(u32, u32, u32),
    /// A CUDA release, written `cuda-13.0`.
    Cuda(u32, u32),
}

impl Column {
    /// `rocm` or `cuda`. A snapshot holds for later versions of its own platform only.
    pub fn platform(self) -> &'static str {
        match self {
            Column::Rocm(..) => "rocm",
            Column::Cuda(..) => "cuda",
        }
    }

    /// Whether this is a ROCm release.
    pub fn is_rocm(self) -> bool {
        matches!(self, Column::Rocm(..))
    }

    /// The major and minor version, which is all that a runtime reports of itself.
    pub fn release(self) -> (u32, u32) {
        let (Column::Rocm(major, minor, _) | Column::Cuda(major, minor)) = self;
        (major, minor)
    }

    /// Of some columns, oldest first, those whose snapshots this runtime may match: its own
    /// release's, else its two neighbours', else the nearest one's.
    pub fn neighbours(self, known: &[Column]) -> Vec<Column> {
        let peers = || known.iter().copied().filter(|other| other.platform() == self.platform());
        let before = peers().rfind(|other| other.release() <= self.release());
        let after = peers().find(|other| other.release() >= self.release());
        let mut neighbours: Vec<Column> = before.into_iter().chain(after).collect();
        neighbours.dedup();
        neighbours
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Column::Rocm(major, minor, patch) => write!(f, "{major}.{minor}.{patch}"),
            Column::Cuda(major, minor) => write!(f, "cuda-{major}.{minor}"),
        }
    }
}

impl FromStr for Column {
    type Err = Error;

    fn from_str(text: &str) -> Result<Column> {
        let lower = text.trim().to_ascii_lowercase();
        let (platform, version) = lower.split_once('-').unwrap_or(("rocm", &lower));
        let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
        match (platform, numbers.as_deref()) {
            ("rocm", Ok(&[major, minor])) => Ok(Column::Rocm(major, minor, 0)),
            ("rocm", Ok(&[major, minor, patch])) => Ok(Column::Rocm(major, minor, patch)),
            ("cuda", Ok(&[major, minor])) => Ok(Column::Cuda(major, minor)),
            _ => Err(anyhow!("{text:?} is not a version such as 7.2.4 or cuda-13.0")),
        }
    }
}

impl From<Column> for String {
    fn from(column: Column) -> String {
        column.to_string()
    }
}

impl TryFrom<String> for Column {
    type Error = Error;

    fn try_from(text: String) -> Result<Column> {
        text.parse()
    }
}

/// Which of a case's snapshots: what follows the `@` in its file's name, as in `rocm-7.2.4+gfx942`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// The runtime that it was taken on.
    pub column: Column,
    /// For a snapshot that overrides the base on one kind of AMD GPU, that GPU's architecture.
    pub architecture: Option<String>,
}

impl From<Column> for Key {
    fn from(column: Column) -> Key {
        Key { column, architecture: None }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let prefix = if self.column.is_rocm() { "rocm-" } else { "" };
        write!(f, "{prefix}{}", self.column)?;
        self.architecture.iter().try_for_each(|architecture| write!(f, "+{architecture}"))
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Key> {
        let (column, architecture) = match text.split_once('+') {
            Some((column, architecture)) => (column, Some(architecture.to_owned())),
            None => (text, None),
        };
        Ok(Key { column: column.parse()?, architecture })
    }
}

#[cfg(test)]
mod tests {
    use super::Column::{Cuda, Rocm};
    use super::*;

    #[test]
    fn a_runtime_is_held_to_its_release_or_its_neighbours() {
        let known = [Rocm(5, 7, 1), Rocm(6, 4, 3), Rocm(7, 2, 4), Cuda(13, 0)];
        assert_eq!(Rocm(6, 4, 0).neighbours(&known), [Rocm(6, 4, 3)]);
        assert_eq!(Rocm(7, 0, 0).neighbours(&known), [Rocm(6, 4, 3), Rocm(7, 2, 4)]);
        assert_eq!(Rocm(14, 0, 0).neighbours(&known), [Rocm(7, 2, 4)]);
        assert_eq!(Rocm(5, 2, 0).neighbours(&known), [Rocm(5, 7, 1)]);
        assert_eq!(Cuda(6, 4).neighbours(&known), [Cuda(13, 0)]);
    }

    #[test]
    fn keys_round_trip_and_nonsense_is_refused() {
        for text in ["rocm-7.2.4", "rocm-7.2.4+gfx942", "cuda-13.0"] {
            assert_eq!(text.parse::<Key>().unwrap().to_string(), text);
        }
        for text in ["", "7", "7.x", "metal-3.0", "1.2.3.4"] {
            assert!(text.parse::<Key>().is_err(), "{text}");
        }
    }
}
