//! Which runtimes are meant when the user names none, or says `all`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, iter};

use crate::catalogue::file::Take;
use crate::catalogue::{CATALOGUE, Catalogue, Release};
use crate::elf::Imports;
use crate::error::{Error, Result};
use crate::host::{self, folder_of};
use crate::layout::{self, Layer, LibraryName};
use crate::runtime::{Kind, Runtime};

/// The setting with which a release that cannot be fetched is an error, and is not passed over.
const REQUIRE: &str = "HIPTAPE_REQUIRE_RUNTIMES";

/// The release that is preferred to all others, so that a new entry changes nobody's default.
const DEFAULT: &Release = &CATALOGUE[CATALOGUE.len() - 1];

impl Catalogue {
    /// The releases that `all` means, oldest first. Nothing is fetched.
    pub fn all(&self) -> Vec<&Release> {
        self.releases().iter().filter(|it| it.is_in_all() || is_default(it)).collect()
    }

    /// The releases that a command compares when none is named, oldest first. Nothing is fetched.
    ///
    /// AMD's own builds are large, so they join only once they have been fetched. Stderr says so.
    pub fn defaults(&self) -> Vec<&Release> {
        let (taken, left): (Vec<_>, Vec<_>) = self.all().into_iter().partition(|it| is_default(it));
        if !left.is_empty() {
            let names: Vec<_> = left.iter().map(|release| release.name()).collect();
            eprintln!(
                "hiptape: passing over ROCm {}, which `hiptape runtime fetch {}` gets from AMD",
                names.join(" and "),
                names.join(" ")
            );
        }
        taken
    }
}

fn is_default(release: &Release) -> bool {
    match release.entry().take {
        Take::Always => true,
        Take::OnRequest | Take::OnceFetched => release.fetched().is_some(),
        Take::ByName => false,
    }
}

impl Runtime {
    /// Every runtime that `all` means and that can be fetched, oldest first.
    pub fn all() -> Result<Vec<Self>> {
        Self::obtainable(&Catalogue::get()?.all())
    }

    /// As [`fetch`](Self::fetch), but a release that cannot be had gives `None` and a note on stderr.
    /// With `HIPTAPE_REQUIRE_RUNTIMES=1` it is still an error.
    pub fn fetch_or_pass(release: &Release) -> Result<Option<Self>> {
        match Self::fetch(release) {
            Err(error) if !matches!(error, Error::Interrupted(_)) && !host::is_on(REQUIRE) => {
                eprintln!("hiptape: passing over {}: {}", release.name(), error.with_causes());
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    pub(crate) fn obtainable(releases: &[&Release]) -> Result<Vec<Self>> {
        let fetched = releases.iter().filter_map(|it| Self::fetch_or_pass(it).transpose());
        Some(fetched.collect::<Result<Vec<_>>>()?).filter(|it| !it.is_empty()).ok_or_else(|| {
            let remedy = "see the notes above, or pass --runtime FOLDER".to_owned();
            Error::CannotFetch { what: "any runtime".to_owned(), remedy }
        })
    }

    /// The machine's ROCm, else 7.2.4, else the newest catalogue release that it has or can fetch.
    pub fn preferred() -> Result<Self> {
        Self::preferred_with(None)
    }

    /// The runtime for a program when the user names none: the one that the program would find by
    /// itself, else the [preferred](Self::preferred) one of the major version that it is linked to.
    pub fn preferred_for(program: &Path) -> Result<Self> {
        Self::linked_to(program).unwrap_or_else(Self::preferred)
    }

    /// As [`preferred_for`](Self::preferred_for), but nothing is fetched ahead for a command that
    /// may bring its own runtime, as Python's wheels do. Its launch fetches one if it asks for one.
    pub fn preferred_for_command(command: &[impl AsRef<OsStr>]) -> Result<Self> {
        let words: Vec<&Path> = command.iter().map(Path::new).collect();
        let Some(program) = words.first() else { return Self::preferred() };
        if let Some(linked) = Self::linked_to(program) {
            return linked;
        }
        let wants_path = words.iter().any(|it| it.to_string_lossy().contains("HIPTAPE_LIBRARY"));
        if wants_path || Self::system().is_ok() {
            return Self::preferred();
        }
        let on_demand =
            |has_own| Self::without_rocm("", Kind::OnDemand { has_own }, PathBuf::new());
        let python = words.iter().find_map(|word| python_of(word));
        if python_folders(python.as_deref()).any(|folder| !layout::find_hip(&folder).is_empty()) {
            return Ok(on_demand(true));
        }
        if python.is_some() && DEFAULT.fetched().is_none() {
            return Ok(on_demand(false));
        }
        Self::preferred().or_else(|error| match error {
            Error::CannotFetch { .. } | Error::Fetch { .. } if !host::is_on(REQUIRE) => {
                eprintln!("hiptape: the program must bring its own runtime: {error}");
                Ok(on_demand(true))
            }
            error => Err(error),
        })
    }

    /// The runtime for a program that is linked to one, itself or through its libraries.
    fn linked_to(program: &Path) -> Option<Result<Self>> {
        let program = which::which(program).ok()?;
        let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let (found, missing) = Imports::walk(&program, &search_path);
        let is_hip =
            |file: &Path| LibraryName::of(file).is_some_and(|it| it.stem == Layer::Hip.stem());
        if let Some(own) = found.iter().find(|file| is_hip(file)) {
            return Some(Self::open(folder_of(own)).map(|it| Self { named: false, ..it }));
        }
        let soname = missing.iter().map(Path::new).find(|name| is_hip(name))?;
        Some(Self::preferred_with(LibraryName::of(soname)?.major()))
    }

    fn preferred_with(hip_major: Option<u32>) -> Result<Self> {
        let suits =
            |major: Option<u32>| major.zip(hip_major).is_none_or(|(one, other)| one == other);
        let runtime = match Self::system() {
            Ok(system) if suits(system.hip_major()) => system,
            _ => {
                let others = Catalogue::get()?.releases().iter().rev();
                let releases =
                    iter::once(DEFAULT).chain(others.filter(|&it| it != DEFAULT && is_default(it)));
                // No ROCm has a HIP above 7 yet.
                let major =
                    |it: &Release| it.entry().hip.map_or(it.version.major.min(7), |hip| hip.major);
                Self::first_obtainable(releases.filter(|release| suits(Some(major(release)))))?
            }
        };
        Ok(Self { named: false, ..runtime })
    }

    fn first_obtainable<'a>(releases: impl Iterator<Item = &'a Release>) -> Result<Self> {
        let mut first_error = None;
        for release in releases {
            match Self::fetch(release) {
                Ok(runtime) => {
                    if let Some(failure) = first_error {
                        eprintln!("hiptape: using {runtime}, since {failure}");
                    }
                    return Ok(runtime);
                }
                Err(error) if matches!(error, Error::Interrupted(_)) || host::is_on(REQUIRE) => {
                    return Err(error);
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or(Error::NoSystemRuntime))
    }
}

/// The Python that a word of a command names, or that runs the script that it names.
fn python_of(word: &Path) -> Option<PathBuf> {
    let is_python =
        |it: &Path| it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"python"));
    let file = which::which(word).ok()?;
    if is_python(&file) {
        return Some(file);
    }
    let mut start = Vec::new();
    File::open(file).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    which::which(line.lines().next()?.split(' ').find(|word| is_python(word.as_ref()))?).ok()
}

/// The folders below which a Python, or the active environment, has its packages.
fn python_folders(python: Option<&Path>) -> impl Iterator<Item = PathBuf> {
    let lists = ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"].into_iter().filter_map(env::var_os);
    let mut folders: Vec<_> =
        lists.flat_map(|list| Vec::from_iter(env::split_paths(&list))).collect();
    if let Some(python) = python {
        folders.push(folder_of(folder_of(python)).to_owned());
        folders.extend(env::home_dir().map(|home| home.join(".local")));
    }
    folders.into_iter().filter(|folder| folder.is_dir())
}
