//! The ROCm releases that hiptape can fetch.

use std::path::PathBuf;

use crate::{Version, fetch};

/// A ROCm release in the catalogue.
#[derive(Debug, PartialEq, Eq)]
pub struct Release {
    /// Its version.
    pub version: Version,
    /// What its `hipRuntimeGetVersion` answers.
    pub hip_version: u32,
    pub(crate) source: Source,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// The first suite is preferred, and the others supply what it lacks.
    Debian {
        suites: &'static [&'static str],
        packages: &'static [&'static str],
    },
    CondaForge,
}

/// Every release that hiptape can fetch, oldest first.
pub const CATALOGUE: &[Release] = &[
    Release {
        version: Version::new(5, 7, 1),
        hip_version: 50731921,
        source: Source::Debian {
            suites: &["trixie"],
            packages: &["libamdhip64-5", "libhiprtc-builtins5", "libamdhip64-dev"],
        },
    },
    Release { version: Version::new(6, 0, 2), hip_version: 60032831, source: Source::CondaForge },
    Release { version: Version::new(6, 1, 0), hip_version: 60140091, source: Source::CondaForge },
    Release { version: Version::new(6, 3, 3), hip_version: 60342134, source: Source::CondaForge },
    Release {
        version: Version::new(6, 4, 3),
        hip_version: 60443484,
        source: Source::Debian {
            suites: &["forky"],
            packages: &["libamdhip64-6", "libhiprtc6", "libhiprtc-builtins6", "libamdhip64-dev"],
        },
    },
    Release {
        version: Version::new(7, 2, 4),
        hip_version: 70253211,
        source: Source::Debian {
            suites: &["experimental", "sid"],
            packages: &["libamdhip64-7", "libhiprtc7", "libhiprtc-builtins7", "libamdhip64-dev"],
        },
    },
];

impl Release {
    /// Where its packages come from, for people to read.
    pub fn origin(&self) -> String {
        match self.source {
            Source::Debian { suites, .. } => format!("Debian {}", suites[0]),
            Source::CondaForge => "conda-forge".to_owned(),
        }
    }

    /// The program that fetches it.
    pub fn fetch_tool(&self) -> &'static str {
        match self.source {
            Source::Debian { .. } => "apt-get",
            Source::CondaForge => "micromamba",
        }
    }

    /// Whether it comes with HIP's headers.
    pub fn has_headers(&self) -> bool {
        matches!(self.source, Source::Debian { .. })
    }

    /// Its folder, if it has been fetched.
    pub fn fetched(&self) -> Option<PathBuf> {
        Some(fetch::folder(self)).filter(|folder| fetch::is_complete(folder))
    }

    /// What this machine lacks to fetch it, and how to get that. `None` if nothing is missing.
    pub fn obstacle(&self) -> Option<String> {
        fetch::obstacle(&self.source)
    }
}

/// The catalogue's versions, for a message.
pub(crate) fn versions() -> String {
    CATALOGUE.iter().map(|release| release.version.to_string()).collect::<Vec<_>>().join(", ")
}
