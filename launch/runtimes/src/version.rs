//! ROCm version numbers.

use std::fmt;
use std::str::FromStr;

/// A ROCm version, such as 7.2.4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The first number. It is also the number in the library's soname.
    pub major: u32,
    /// The second number.
    pub minor: u32,
    /// The release digit, or 0 where it is not known.
    pub patch: u32,
}

impl Version {
    /// The version `major.minor.patch`.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}.{}", self.major, self.minor, self.patch))
    }
}

impl FromStr for Version {
    type Err = String;

    /// Reads `7.2.4`, or `7.2` as 7.2.0.
    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Result<Vec<u32>, _> = text.split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major, minor]) => Ok(Self::new(major, minor, 0)),
            Ok(&[major, minor, patch]) => Ok(Self::new(major, minor, patch)),
            _ => Err(format!("{text:?} is not a version such as 7.2.4")),
        }
    }
}

impl Version {
    /// The number that `hipRuntimeGetVersion` makes of a HIP version such as 7.2.53211.
    pub(crate) fn as_hip_number(self) -> Option<u32> {
        (self.major < 100 && self.minor < 100 && self.patch < 100_000)
            .then(|| self.major * 10_000_000 + self.minor * 100_000 + self.patch)
    }
}

/// A build's place in the order of ROCm's releases, such as `7.2.4`, `7.13.0a20260430` or `10.0.0rc1`.
///
/// A release's nightlies come first, then its candidates, then the release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    version: Version,
    pub(crate) stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stage {
    /// With its date, as YYYYMMDD.
    Nightly(u32),
    Candidate(u32),
    Released,
}

impl Place {
    /// The release that it is, or leads to.
    pub fn version(self) -> Version {
        self.version
    }

    /// The place with which a text such as `7.2.4-amd` or `6.4.2-120` starts.
    pub(crate) fn at_start_of(text: &str) -> Option<Self> {
        text.trim().split(['-', '+', '_']).next()?.parse().ok()
    }
}

impl From<Version> for Place {
    fn from(version: Version) -> Self {
        Self { version, stage: Stage::Released }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.stage {
            Stage::Nightly(date) => format!("{}a{date}", self.version),
            Stage::Candidate(number) => format!("{}rc{number}", self.version),
            Stage::Released => self.version.to_string(),
        })
    }
}

impl FromStr for Place {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |text: &str| {
            let (version, stage) = match (text.split_once('a'), text.split_once("rc")) {
                (Some((version, date)), _) => (version, Stage::Nightly(date.parse().ok()?)),
                (_, Some((version, number))) => (version, Stage::Candidate(number.parse().ok()?)),
                _ => (text, Stage::Released),
            };
            Some(Self { version: version.parse().ok()?, stage })
        };
        read(&text.trim().to_ascii_lowercase())
            .ok_or_else(|| format!("{text:?} is not a version such as 7.2.4 or 7.13.0a20260430"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nightlies_and_candidates_come_before_their_release() {
        let names =
            ["7.2.4", "7.13.0a20260429", "7.13.0a20260430", "7.13.0rc1", "7.13.0", "10.0.0"];
        let places = names.map(|name| name.parse::<Place>().unwrap());
        assert!(places.is_sorted_by(|one, next| one < next));
        assert_eq!(places.map(|place| place.to_string()), names);
    }
}
