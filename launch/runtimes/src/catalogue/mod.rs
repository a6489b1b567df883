//! The runtimes that hiptape knows by name: the built-in ones and the user's own.

pub(crate) mod file;
pub(crate) mod source;

use std::collections::BTreeMap;
use std::env;
use std::path::{self, PathBuf};
use std::sync::LazyLock;

pub use self::file::CatalogueError;
use self::file::{Entry, Take};
use self::source::Source;
use crate::host;
use crate::version::{Place, Version};

/// The setting that puts the builds of `test-builds.toml` in place of AMD's downloads.
const TEST_BUILDS: &str = "HIPTAPE_TEST_BUILDS";

static BUILT_IN: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut texts = vec![include_str!("../../catalogue.toml")];
    texts.extend(host::is_on(TEST_BUILDS).then_some(include_str!("../../test-builds.toml")));
    let parse = |text| file::parse(text, "built-in".as_ref()).expect("a test reads these files");
    texts.into_iter().flat_map(parse).collect()
});

/// A runtime in the catalogue.
#[derive(Debug)]
pub struct Release {
    /// Its ROCm version.
    pub version: Version,
    /// What its `hipRuntimeGetVersion` answers, or 0 if the catalogue does not say.
    pub hip_version: u32,
    /// `None` in [`CATALOGUE`], whose entries are found by their versions.
    entry: Option<&'static Entry>,
}

/// The releases that Debian and conda-forge package, oldest first. [`Catalogue`] has these and more.
pub const CATALOGUE: &[Release] = &[
    Release::packaged(Version::new(5, 7, 1), 50731921),
    Release::packaged(Version::new(6, 0, 2), 60032831),
    Release::packaged(Version::new(6, 1, 0), 60140091),
    Release::packaged(Version::new(6, 3, 3), 60342134),
    Release::packaged(Version::new(6, 4, 3), 60443484),
    Release::packaged(Version::new(7, 2, 4), 70253211),
];

impl Release {
    const fn packaged(version: Version, hip_version: u32) -> Self {
        Self { version, hip_version, entry: None }
    }

    pub(crate) fn of(entry: &'static Entry) -> Self {
        let hip_version = entry.hip.and_then(Version::as_hip_number).unwrap_or_default();
        Self { version: entry.place.version(), hip_version, entry: Some(entry) }
    }

    pub(crate) fn entry(&self) -> &'static Entry {
        self.entry.unwrap_or_else(|| {
            let name = self.version.to_string();
            BUILT_IN.iter().find(|entry| entry.name == name).expect("a test compares the two")
        })
    }

    /// What `--runtime` takes to name it, such as `7.2.4` or `7.13.0a20260430`.
    pub fn name(&self) -> &'static str {
        &self.entry().name
    }

    /// Its place in the order of releases.
    pub fn place(&self) -> Place {
        self.entry().place
    }

    /// Where its packages come from, for people to read.
    pub fn origin(&self) -> String {
        self.entry().source.origin()
    }

    /// The program that fetches it.
    pub fn fetch_tool(&self) -> &'static str {
        match self.entry().source {
            Source::Debian { .. } | Source::Apt(_) => "apt-get",
            Source::CondaForge { .. } => "micromamba",
            Source::Pip { .. } => "pip",
            Source::Archive { .. } | Source::Folder(_) => "hiptape",
        }
    }

    /// Whether it is known to come with HIP's headers.
    pub fn has_headers(&self) -> bool {
        matches!(self.entry().source, Source::Debian { .. } | Source::Apt(_))
    }

    /// Whether `all` means it, fetched or not.
    pub fn is_in_all(&self) -> bool {
        matches!(self.entry().take, Take::Always | Take::OnRequest)
    }
}

impl PartialEq for Release {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Release {}

/// Whether a name is that of a release in [`CATALOGUE`], which always means the same build.
pub(crate) fn is_reserved(name: &str) -> bool {
    CATALOGUE.iter().any(|release| release.version.to_string() == name)
}

/// Why the user's catalogue cannot have a [reserved](is_reserved) name.
pub(crate) fn reserved(name: &str) -> String {
    format!("{name} is a built-in release; give yours another name, such as {name}-mine")
}

/// The built-in runtimes and the user's own.
#[derive(Debug)]
pub struct Catalogue {
    releases: Vec<Release>,
}

impl Catalogue {
    /// The catalogue as it was when this process first asked. Nothing is fetched.
    pub fn get() -> Result<&'static Self, CatalogueError> {
        static LOADED: LazyLock<Result<Catalogue, CatalogueError>> = LazyLock::new(Catalogue::load);
        LOADED.as_ref().map_err(Clone::clone)
    }

    fn load() -> Result<Self, CatalogueError> {
        let path = Self::users_file();
        let users = file::parse(&file::read(&path)?, &path)?;
        if let Some(entry) = users.iter().find(|entry| is_reserved(&entry.name)) {
            return Err(CatalogueError {
                path,
                line: Some(entry.line),
                cause: reserved(&entry.name),
            });
        }
        // A later entry takes the place of an earlier one of its name.
        let entries = BUILT_IN.iter().chain(&*users.leak());
        let by_name: BTreeMap<_, _> = entries.map(|entry| (&entry.name, entry)).collect();
        let mut releases: Vec<_> = by_name.into_values().map(Release::of).collect();
        releases.sort_by_key(|it| (it.place(), it.name() != it.place().to_string()));
        Ok(Self { releases })
    }

    /// The user's own catalogue: `HIPTAPE_CATALOGUE`, else `hiptape/catalogue.toml` among their
    /// settings. It may not exist.
    pub fn users_file() -> PathBuf {
        let setting = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let file = setting("HIPTAPE_CATALOGUE").unwrap_or_else(|| {
            let folder =
                setting("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")));
            folder.unwrap_or_default().join("hiptape/catalogue.toml")
        });
        path::absolute(&file).unwrap_or(file)
    }

    /// Every runtime, oldest first. Another build of a release follows that release.
    pub fn releases(&self) -> &[Release] {
        &self.releases
    }

    /// The runtime with this name. `7.2` means the built-in 7.2.x, else the newest that is listed.
    pub fn find(&self, name: &str) -> Option<&Release> {
        let name = name.trim().to_ascii_lowercase();
        let short = name.strip_prefix("rocm-").unwrap_or(&name);
        let named = |name: &str| self.releases.iter().find(|release| release.name() == name);
        named(&name).or_else(|| named(short)).or_else(|| {
            let patches = self.releases.iter().filter(|it| {
                let Version { major, minor, .. } = it.version;
                short == format!("{major}.{minor}") && it.name() == it.version.to_string()
            });
            patches.max_by_key(|release| is_reserved(release.name()))
        })
    }
}

/// The catalogue's names, for a message.
pub(crate) fn names() -> String {
    const MOST: usize = 24;
    let releases = Catalogue::get().map_or(CATALOGUE, Catalogue::releases);
    let mut names: Vec<_> = releases.iter().take(MOST).map(Release::name).collect();
    names.extend((releases.len() > MOST).then_some("the rest of `hiptape runtime list`"));
    names.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_constant_agrees_with_the_file() {
        for release in CATALOGUE {
            let listed = Release::of(release.entry());
            assert_eq!(
                (release.version, release.hip_version),
                (listed.version, listed.hip_version)
            );
        }
    }

    #[test]
    fn every_built_in_download_is_pinned() {
        for text in [include_str!("../../catalogue.toml"), include_str!("../../test-builds.toml")] {
            for Entry { name, source, .. } in file::parse(text, "".as_ref()).unwrap() {
                let is_unpinned = matches!(
                    source,
                    Source::Archive { sha256: None, .. } | Source::Pip { sha256: None, .. }
                );
                assert!(!is_unpinned, "{name}");
            }
        }
    }
}
