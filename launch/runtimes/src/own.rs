//! Adds runtimes to the user's own catalogue, and removes them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::catalogue::file::{self, Entry, Take};
use crate::catalogue::source::{Source, is_http};
use crate::catalogue::{self, Catalogue, Release};
use crate::error::{AtPath, Error, Result};
use crate::fetch;
use crate::host::folder_of;
use crate::runtime::Runtime;
use crate::version::{Place, Version};

/// A runtime to add to the user's catalogue. These are the arguments of `hiptape runtime add`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Addition {
    /// What --runtime is to call it, such as 7.1.1, 7.13.0a20260430 or mybuild
    pub name: String,
    /// A folder, a tarball, a wheel, a URL, `amd`, `conda-forge`, `debian:SUITE` or `pip:REQUIREMENT`
    pub source: String,
    /// Its ROCm version [default: the one that NAME starts with, else what its files say]
    #[arg(long = "rocm", value_name = "VERSION")]
    pub place: Option<Place>,
    /// The hash that the tarball or wheel must have [default: the one that it has now]
    #[arg(long, value_name = "HASH")]
    pub sha256: Option<String>,
    /// Only list it. It is fetched when it is first used
    #[arg(long)]
    pub no_fetch: bool,
}

impl Addition {
    /// The addition of `source` under `name`, with all else left to be found out.
    pub fn new(name: &str, source: &str) -> Self {
        Self {
            name: name.into(),
            source: source.into(),
            place: None,
            sha256: None,
            no_fetch: false,
        }
    }

    /// Fetches the runtime, and lists it if that went well. [`Catalogue::get`] shows it to later
    /// processes.
    pub fn add(&self) -> Result<&'static Release> {
        let refused = |cause| Error::CannotAdd { name: self.name.clone(), cause };
        let name = file::checked_name(&self.name).map_err(refused)?;
        if catalogue::is_reserved(&name) {
            return Err(refused(catalogue::reserved(&name)));
        }
        let path = Catalogue::users_file();
        let is_free = |text: &str| match file::parse(text, &path)?.iter().any(|it| it.name == name)
        {
            true => {
                Err(refused(format!("it is listed already; `hiptape runtime remove {name}` first")))
            }
            false => Ok(()),
        };
        is_free(&file::read(&path)?)?;

        let mut place = self.place.or_else(|| Place::at_start_of(name.trim_start_matches("rocm-")));
        let source = self.source(place).map_err(refused)?;
        source.check().map_err(refused)?;
        let unknown = Version::new(0, 0, 0).into();
        let mut entry = Entry {
            name: name.clone(),
            place: place.unwrap_or(unknown),
            hip: None,
            take: Take::Always,
            source,
            line: 0,
        };
        if !self.no_fetch {
            let runtime = Runtime::open(&fetch::fetch_and_pin(&mut entry)?)?;
            let series = |it: Place| (it.version().major, it.version().minor);
            if let (None, Some(named), Some(found)) = (self.place, place, runtime.place())
                && series(named) != series(found)
            {
                return Err(refused(format!(
                    "it holds {runtime}; if {named} is right, pass --rocm {named}"
                )));
            }
            place = place.or(runtime.place());
        }
        entry.place = place.ok_or_else(|| refused(NEEDS_VERSION.to_owned()))?;

        let table = entry.to_toml().map_err(|error| refused(error.to_string()))?;
        edit(&path, |text| {
            is_free(text)?;
            Ok(if text.trim().is_empty() {
                table
            } else {
                format!("{}\n\n{table}", text.trim_end())
            })
        })?;
        Ok(Box::leak(Box::new(Release::of(Box::leak(Box::new(entry))))))
    }

    fn source(&self, place: Option<Place>) -> Result<Source, String> {
        let (text, place) = (self.source.trim(), || place.ok_or(NEEDS_VERSION));
        let (scheme, rest) = text.split_once(':').unwrap_or((text, ""));
        let mut source = match (&*scheme.to_ascii_lowercase(), rest) {
            ("amd", "") => Source::amd(place()?),
            ("conda-forge", "") => {
                Source::CondaForge { packages: vec![format!("hip-runtime-amd=={}", place()?)] }
            }
            ("debian", suites) if !suites.is_empty() => Source::debian(suites, place()?.version()),
            ("pip", requirement) if !requirement.is_empty() => {
                Source::Pip { requirement: requirement.to_owned(), sha256: None }
            }
            _ if is_http(text) => Source::Archive { url: text.to_owned(), sha256: None },
            _ => {
                match fs::canonicalize(self.source.strip_prefix("file://").unwrap_or(&self.source))
                {
                    Ok(folder) if folder.is_dir() => Source::Folder(folder),
                    Ok(file) => Source::Archive { url: file.display().to_string(), sha256: None },
                    Err(error) => {
                        return Err(format!(
                            "{text:?}: {error}; a source is a folder, a tarball, a wheel, an http or \
                         https URL, amd, conda-forge, debian:SUITE or pip:REQUIREMENT"
                        ));
                    }
                }
            }
        };
        match (&mut source, &self.sha256) {
            (Source::Archive { sha256, .. } | Source::Pip { sha256, .. }, given) => {
                *sha256 = given.as_ref().map(|hash| hash.trim().to_ascii_lowercase());
            }
            (_, Some(_)) => return Err("--sha256 is for a tarball or a wheel".to_owned()),
            (_, None) => {}
        }
        Ok(source)
    }
}

const NEEDS_VERSION: &str =
    "its version is not known; start its name with one, or pass --rocm VERSION";

impl Catalogue {
    /// Takes a runtime off the user's catalogue, and deletes what was fetched for it. A folder of
    /// the user's own is left alone.
    pub fn remove(name: &str) -> Result<()> {
        let (path, name) = (Self::users_file(), name.trim().to_ascii_lowercase());
        let mut fetched = None;
        edit(&path, |text| {
            let entries = file::parse(text, &path)?;
            let refused = |cause: &str| file::CatalogueError {
                path: path.clone(),
                line: None,
                cause: format!("{name:?} {cause}"),
            };
            let entry = entries.iter().find(|entry| entry.name == name);
            let entry = entry.ok_or_else(|| refused("is not listed there"))?;
            fetched = (!matches!(entry.source, Source::Folder(_))).then(|| fetch::folder(entry));
            let leaves_the_rest = |rest: &String| {
                file::parse(rest, &path).is_ok_and(|it| it.len() == entries.len() - 1)
            };
            let rest = entry.cut_from(text).filter(leaves_the_rest);
            Ok(rest.ok_or_else(|| refused("is no [[runtime]] table; remove it by hand"))?)
        })?;
        fetched.filter(|it| it.exists()).map_or(Ok(()), |it| fs::remove_dir_all(&it).at(&it))
    }
}

/// Replaces the text of a catalogue in one step, while no other process does.
fn edit(path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    let path: PathBuf = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = folder_of(&path);
    let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder)).at(folder)?;
    // Some network file systems cannot lock a folder. The replacement is still whole there.
    let _ = lock.lock();
    let text = change(&file::read(&path)?)?;
    file::parse(&text, &path)?;
    let replace = || -> io::Result<()> {
        let new = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&new, text)?;
        if let Ok(old) = path.metadata() {
            fs::set_permissions(&new, old.permissions())?;
        }
        new.persist(&path)?;
        Ok(())
    };
    replace().at(&path)
}
