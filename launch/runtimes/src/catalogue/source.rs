//! Where a runtime's files come from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::version::{Place, Stage, Version};

/// The key that signs AMD's apt repositories.
const AMD_KEY: &str = "https://repo.radeon.com/rocm/rocm.gpg.key";
const AMD_FINGERPRINT: &str = "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C";

/// AMD's packages of the runtime, its compiler and its headers.
const AMD_PACKAGES: [&str; 5] = ["hip-runtime-amd", "hsa-rocr", "comgr", "rocm-core", "hip-dev"];

/// A GPU family that has a tarball of every release from TheRock. The runtime is the same in all.
const FAMILY: &str = "gfx1151";

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Source {
    /// It is used where it is.
    Folder(PathBuf),
    /// A tarball, a wheel or a zip file, at a URL or a path.
    Archive {
        url: String,
        sha256: Option<String>,
    },
    /// A wheel that pip finds.
    Pip {
        requirement: String,
        sha256: Option<String>,
    },
    /// A repository laid out as AMD's are.
    Apt(Repository),
    /// The first suite is preferred, and the others supply what it lacks.
    Debian {
        suites: Vec<String>,
        packages: Vec<String>,
    },
    CondaForge {
        packages: Vec<String>,
    },
}

/// An apt repository. What is left out is as in AMD's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Repository {
    pub(crate) url: String,
    suite: Option<String>,
    key: Option<String>,
    fingerprint: Option<String>,
    packages: Option<Vec<String>>,
}

impl Repository {
    /// Ubuntu 22.04's builds load on the most machines.
    pub(crate) fn suite(&self) -> &str {
        self.suite.as_deref().unwrap_or("jammy")
    }

    pub(crate) fn key(&self) -> &str {
        self.key.as_deref().unwrap_or(AMD_KEY)
    }

    pub(crate) fn fingerprint(&self) -> &str {
        self.fingerprint.as_deref().unwrap_or(AMD_FINGERPRINT)
    }

    pub(crate) fn packages(&self, rocm: Version) -> Vec<String> {
        let register = (rocm >= Version::new(6, 1, 0)).then_some("rocprofiler-register");
        let amds = || AMD_PACKAGES.into_iter().chain(register).map(Into::into).collect();
        self.packages.clone().unwrap_or_else(amds)
    }
}

impl Source {
    /// Where AMD publishes a release, a candidate or a nightly.
    pub(crate) fn amd(place: Place) -> Self {
        let version @ Version { major, minor, patch } = place.version();
        let from = |major, minor| version >= Version::new(major, minor, 0);
        if !from(7, 9) && place.stage == Stage::Released {
            let folder = if patch == 0 { format!("{major}.{minor}") } else { version.to_string() };
            let url = format!("https://repo.radeon.com/rocm/apt/{folder}");
            return Self::Apt(Repository { url, ..Repository::default() });
        }
        let tarballs = if from(7, 14) { "tarball-multi-arch" } else { "tarball" };
        let folder = match place.stage {
            Stage::Released if from(10, 0) => "stable.repo.amd.com/rocm/core/tarball".to_owned(),
            Stage::Nightly(_) if from(10, 1) => "nightly.repo.amd.com/rocm/core/tarball".to_owned(),
            Stage::Candidate(_) if from(10, 1) => "rc.repo.amd.com/rocm/core/tarball".to_owned(),
            Stage::Released => format!("repo.amd.com/rocm/{tarballs}"),
            Stage::Nightly(_) => format!("rocm.nightlies.amd.com/{tarballs}"),
            Stage::Candidate(_) => format!("rocm.prereleases.amd.com/{tarballs}"),
        };
        let url = format!("https://{folder}/therock-dist-linux-{FAMILY}-{place}.tar.gz");
        Self::Archive { url, sha256: None }
    }

    /// Debian's packages of a release.
    pub(crate) fn debian(suites: &str, rocm: Version) -> Self {
        let major = rocm.major.min(7);
        let mut names = vec![format!("libamdhip64-{major}"), "libamdhip64-dev".to_owned()];
        names.push(format!("libhiprtc-builtins{major}"));
        names.extend((major > 5).then(|| format!("libhiprtc{major}")));
        Self::Debian {
            suites: suites.split(',').map(Into::into).collect(),
            packages: names.iter().map(|name| format!("{name}={rocm}*")).collect(),
        }
    }

    /// Says what is wrong with it. Its words go into apt's settings and onto command lines.
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_word = |word: &str| {
            !word.is_empty()
                && !word.starts_with('-')
                && word.bytes().all(|it| it.is_ascii_graphic())
        };
        let words = |what: &str, words: &[String]| match words.iter().find(|it| !is_word(it)) {
            Some(bad) => Err(format!("{bad:?} cannot be one of its {what}")),
            None if words.is_empty() => Err(format!("it names no {what}")),
            None => Ok(()),
        };
        let hex = |what: &str, text: Option<&str>, digits: usize| match text {
            Some(text)
                if text.len() != digits || !text.bytes().all(|it| it.is_ascii_hexdigit()) =>
            {
                Err(format!("its {what} {text:?} is not {digits} hexadecimal digits"))
            }
            _ => Ok(()),
        };
        match self {
            Self::Folder(_) => Ok(()),
            Self::Archive { url, .. } if url.contains("://") && !is_http(url) => {
                Err(format!("{url:?} is neither a path nor an http or https URL"))
            }
            Self::Archive { sha256, .. } => hex("sha256", sha256.as_deref(), 64),
            Self::Pip { requirement, sha256 } => {
                words("requirements", std::slice::from_ref(requirement))?;
                hex("sha256", sha256.as_deref(), 64)
            }
            Self::Apt(repository) => {
                words("URLs and suites", &[repository.url.clone(), repository.suite().to_owned()])?;
                repository.packages.iter().try_for_each(|names| words("packages", names))?;
                hex("fingerprint", Some(repository.fingerprint()), 40)
            }
            Self::Debian { suites, packages } => {
                words("suites", suites).and_then(|()| words("packages", packages))
            }
            Self::CondaForge { packages } => words("packages", packages),
        }
    }

    /// Where it comes from, in a few words.
    pub(crate) fn origin(&self) -> String {
        match self {
            Self::Folder(_) => "a folder".to_owned(),
            Self::Archive { url, .. } | Self::Apt(Repository { url, .. }) => {
                host_of(url).unwrap_or("a file").to_owned()
            }
            Self::Pip { requirement, .. } => format!("the wheel {requirement}"),
            Self::Debian { suites, .. } => format!("Debian {}", suites[0]),
            Self::CondaForge { .. } => "conda-forge".to_owned(),
        }
    }
}

pub(crate) fn is_http(url: &str) -> bool {
    let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https"))
}

/// A URL's host, without any password before it.
pub(crate) fn host_of(url: &str) -> Option<&str> {
    url.split_once("://")?.1.split('/').next()?.rsplit('@').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_amds_builds_has_its_address() {
        for (version, address) in [
            ("6.2", "repo.radeon.com/rocm/apt/6.2"),
            ("7.1.1", "repo.radeon.com/rocm/apt/7.1.1"),
            ("7.10.0", "repo.amd.com/rocm/tarball/"),
            ("7.14.1", "repo.amd.com/rocm/tarball-multi-arch/"),
            ("7.13.0a20260430", "rocm.nightlies.amd.com/tarball/"),
            ("10.0.0", "stable.repo.amd.com/rocm/core/tarball/"),
            ("10.1.0a20260823", "nightly.repo.amd.com/rocm/core/tarball/"),
        ] {
            let (Source::Archive { url, .. } | Source::Apt(Repository { url, .. })) =
                Source::amd(version.parse().unwrap())
            else {
                panic!("{version} is no download");
            };
            let tarball = format!("therock-dist-linux-gfx1151-{version}.tar.gz");
            let file = if address.ends_with('/') { &tarball } else { "" };
            assert_eq!(url, format!("https://{address}{file}"));
        }
    }
}
