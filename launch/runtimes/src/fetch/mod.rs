//! Fetches runtimes and packages into the cache, without root.

mod apt;
mod archive;
mod conda;
mod download;
mod job;
mod prune;
mod unpack;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use self::job::Job;
use crate::cache::manifest::{self, Check};
use crate::catalogue::file::Entry;
use crate::catalogue::source::Source;
use crate::catalogue::{self, Release};
use crate::error::{AtPath, Error, Result};
use crate::host::folder_of;
use crate::layout::{self, Layer};
use crate::{cache, digest, elf, glibc, links};

impl Release {
    /// Its folder, if it has been fetched.
    pub fn fetched(&self) -> Option<PathBuf> {
        let is_own = matches!(self.entry().source, Source::Folder(_));
        Some(folder(self.entry()))
            .filter(|it| if is_own { it.is_dir() } else { cache::is_complete(it) })
    }

    /// What this machine lacks to fetch it, and how to get that. `None` if nothing is missing.
    pub fn obstacle(&self) -> Option<String> {
        match &self.entry().source {
            Source::Debian { .. } => apt::Archive::debian().err(),
            Source::Apt(_) => apt::find_tools().err(),
            Source::CondaForge { .. } => conda::find_micromamba().err(),
            Source::Pip { .. } => archive::find_python().err(),
            Source::Folder(folder) if !folder.is_dir() => Some(format!("there is no {folder:?}")),
            Source::Folder(_) | Source::Archive { .. } => None,
        }
    }

    /// What is wrong with its fetched files, all of which are read for this. A folder of the
    /// user's own is not judged: it may take its ROCr or comgr from elsewhere.
    pub fn damage(&self) -> Option<String> {
        if matches!(self.entry().source, Source::Folder(_)) {
            return None;
        }
        damage(&self.fetched()?, Check::Thorough)
    }

    /// Fetches it again if reading all of its files shows [damage](Self::damage).
    pub fn mend(&self) -> Result<()> {
        fetch(self.entry(), Check::Thorough).map(drop)
    }
}

/// Where a runtime is, or will be. Builds of one name from different sources are kept apart.
pub(crate) fn folder(entry: &Entry) -> PathBuf {
    match &entry.source {
        Source::Folder(folder) => folder.clone(),
        _ if catalogue::is_reserved(&entry.name) => cache::folder(&entry.name),
        source => {
            let source = toml::Value::try_from(source).map(|it| it.to_string()).unwrap_or_default();
            cache::folder(&format!("{}-{}", entry.name, &digest::key(&source)[..8]))
        }
    }
}

/// What is wrong with a fetched runtime.
fn damage(folder: &Path, check: Check) -> Option<String> {
    if manifest::exists(folder) {
        return manifest::damage(folder, check);
    }
    // hiptape 0.1 wrote no manifest, but a library that is missing or cut short still shows.
    let Some(hip) = layout::find_hip(folder).pop() else {
        return Some("libamdhip64 is missing".to_owned());
    };
    Layer::ALL.iter().find_map(|layer| {
        let Some(library) = layout::library_in(folder_of(&hip), layer.stem()) else {
            return Some(format!("{} is missing", layer.stem()));
        };
        let mut files = elf::Imports::closure(&library, folder_of(&hip).as_os_str());
        files.push(library);
        let cut = files.into_iter().find(|file| !elf::is_whole(file))?;
        Some(format!("{} is cut short", cut.file_name()?.display()))
    })
}

/// The folder of a runtime, fetched if it is not there yet or is damaged.
pub(crate) fn fetch(entry: &Entry, check: Check) -> Result<PathBuf> {
    let folder = folder(entry);
    if !matches!(entry.source, Source::Folder(_)) {
        let fill = || install(entry, &folder).map(drop);
        cache::fill_unless_sound(&folder, &title(entry), || damage(&folder, check), fill)?;
    }
    Ok(folder)
}

/// Fetches a runtime. If its source is one file with no SHA-256, it gets that of the file.
pub(crate) fn fetch_and_pin(entry: &mut Entry) -> Result<PathBuf> {
    let (Source::Archive { sha256: None, .. } | Source::Pip { sha256: None, .. }) = entry.source
    else {
        return fetch(entry, Check::Quick);
    };
    let (unpinned, what, mut found) = (folder(entry), title(entry), None);
    if cache::is_complete(&unpinned) {
        fs::remove_dir_all(&unpinned).at(&unpinned)?;
    }
    cache::fill_once(&unpinned, &what, || install(entry, &unpinned).map(|hash| found = hash))?;
    if let Source::Archive { sha256, .. } | Source::Pip { sha256, .. } = &mut entry.source {
        *sha256 = found;
    }
    let pinned = folder(entry);
    if pinned != unpinned {
        let _lock = cache::lock(&pinned, &what)?;
        cache::make_empty(&pinned)?;
        fs::rename(&unpinned, &pinned).at(&pinned)?;
    }
    Ok(pinned)
}

fn title(entry: &Entry) -> String {
    let is_version = entry.name.starts_with(|first: char| first.is_ascii_digit());
    if is_version { format!("ROCm {}", entry.name) } else { entry.name.clone() }
}

/// Fills `folder`. Where the source is one file, the result is its SHA-256.
fn install(entry: &Entry, folder: &Path) -> Result<Option<String>> {
    let what = title(entry);
    let lacking = |remedy| Error::CannotFetch { what: what.clone(), remedy };
    let start = |advice| Job::start(&what, &entry.source.origin(), folder, advice);
    let mut sha256 = None;
    let job;
    match &entry.source {
        Source::Folder(_) => return Ok(None),
        Source::Debian { suites, packages } => {
            let archive = apt::Archive::debian().map_err(lacking)?;
            job = start(apt::DEBIAN_ADVICE)?;
            archive.install(&job, suites, packages)?;
        }
        Source::Apt(repository) => {
            apt::find_tools().map_err(lacking)?;
            job = start(apt::ADVICE)?;
            let packages = repository.packages(entry.place.version());
            apt::Archive::of(&job, repository)?.unpack_alone(
                &job,
                repository.suite(),
                &packages,
            )?;
            prune::to_runtime(folder).at(folder)?;
        }
        Source::CondaForge { packages } => {
            let tool = conda::find_micromamba().map_err(lacking)?;
            job = start(conda::ADVICE)?;
            conda::install(&job, &tool, packages)?;
        }
        Source::Archive { url, sha256: expected } => {
            job = start(archive::ADVICE)?;
            sha256 = Some(archive::install(&job, url, expected.as_deref())?);
        }
        Source::Pip { requirement, sha256: expected } => {
            let python = archive::find_python().map_err(lacking)?;
            job = start(archive::ADVICE)?;
            sha256 = Some(archive::install_wheel(&job, &python, requirement, expected.as_deref())?);
        }
    }
    let library = checked_library(folder, entry).map_err(|cause| job.failure(cause))?;
    if sha256.is_some() {
        let library_dir = folder_of(&library);
        glibc::adapt(folder, library_dir).at(folder)?;
        for (name, file) in links::missing(&library) {
            symlink(file.file_name().unwrap_or_default(), library_dir.join(name)).at(folder)?;
        }
    }
    Ok(sha256)
}

/// The HIP library that arrived, unless it is another than the catalogue's.
fn checked_library(folder: &Path, entry: &Entry) -> Result<PathBuf, String> {
    let library = match &layout::find_hip(folder)[..] {
        [library] => library.clone(),
        [] => return Err("it holds no libamdhip64".to_owned()),
        _ => return Err("it holds more than one libamdhip64".to_owned()),
    };
    match (entry.hip, layout::hip_version_of(&library)) {
        (Some(hip), Some(named))
            if hip != named && layout::rocm_coded_in(named) != Some(entry.place.version()) =>
        {
            Err(format!(
                "it holds {}, not HIP {hip}",
                library.file_name().unwrap_or_default().display()
            ))
        }
        _ => Ok(library),
    }
}

/// Unpacks Debian packages into the cache, once, and returns the root folder.
///
/// Their dependencies are not fetched. Programs and libraries are fitted to this machine's glibc.
pub fn fetch_debian_packages(suite: &str, packages: &[&str]) -> Result<PathBuf> {
    let what = match packages {
        [first, _, _, ..] => format!("{first} and {} more packages", packages.len() - 1),
        few => few.join(" and "),
    };
    let key = digest::key(&format!("{suite} {}", packages.join(", ")));
    let folder = cache::folder(&format!("packages-{key}"));
    cache::fill_once(&folder, &what, || {
        let archive = apt::Archive::debian()
            .map_err(|remedy| Error::CannotFetch { what: what.clone(), remedy })?;
        let job = Job::start(&what, &format!("Debian {suite}"), &folder, apt::DEBIAN_ADVICE)?;
        archive.unpack_alone(&job, suite, packages)
    })?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalogue::CATALOGUE;

    #[test]
    fn another_build_than_the_pinned_one_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("libamdhip64.so.5.7.31921"), "").unwrap();
        let check = |index: usize| checked_library(folder.path(), CATALOGUE[index].entry());
        assert!(check(0).is_ok());
        assert!(check(1).unwrap_err().contains("5.7.31921"));
    }
}
