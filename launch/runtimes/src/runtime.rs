//! A HIP runtime on disk.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use hiptape_preloads::Preload;

use crate::elf::Imports;
use crate::error::AtPath;
use crate::{CATALOGUE, Error, Release, Result, Version, fetch, glibc};

/// Where installs, conda prefixes, unpacked roots and wheels keep their libraries.
const LIBRARY_DIRS: [&str; 8] = [
    "",
    "lib",
    "lib64",
    "lib/x86_64-linux-gnu",
    "usr/lib/x86_64-linux-gnu",
    "usr/lib64",
    "usr/lib",
    "opt/rocm/lib",
];

/// The start of the file name and of the soname of every HIP runtime.
pub(crate) const LIBRARY_STEM: &str = "libamdhip64";

/// A HIP runtime that is ready to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Runtime {
    name: String,
    version: Option<Version>,
    root: PathBuf,
    library: PathBuf,
    /// The file that `library` is a copy of, where that cannot load with this machine's glibc.
    pub(crate) original: Option<PathBuf>,
    /// The folder of the newer glibc that it was built for, if it came with one.
    pub(crate) glibc: Option<PathBuf>,
    /// Whether the user asked for it. If not, a program may load its own.
    pub(crate) named: bool,
    cuda: bool,
}

impl Runtime {
    /// A catalogue release, fetched first if it is not in the cache.
    pub fn fetch(release: &Release) -> Result<Self> {
        let runtime = Self::open(&fetch::release(release)?)?;
        Ok(Self { name: release.version.to_string(), version: Some(release.version), ..runtime })
    }

    /// Every catalogue release, oldest first, fetched if need be.
    pub fn catalogue() -> Result<Vec<Self>> {
        CATALOGUE.iter().map(Self::fetch).collect()
    }

    /// The runtime in an install, a conda prefix, an unpacked Debian root or a library folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let root = fs::canonicalize(folder).at(folder)?;
        let found = find_library(&root).ok_or_else(|| Error::NoLibrary(folder.to_owned()))?;
        let (library, glibc) = glibc::make_loadable(&root, found.clone())?;
        Ok(Self {
            name: root.display().to_string(),
            version: version_of(&library),
            root,
            original: (found != library).then_some(found),
            library,
            glibc,
            named: true,
            cuda: false,
        })
    }

    /// The machine's own ROCm: the first that the environment names, or else an installed one.
    pub fn system() -> Result<Self> {
        let settings = ["LD_LIBRARY_PATH", "ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"];
        let named = settings.into_iter().filter_map(env::var_os).collect::<Vec<_>>();
        let folder = (named.iter().flat_map(env::split_paths))
            .chain(["/opt/rocm", "/usr/local", "/usr"].map(PathBuf::from))
            .find(|folder| folder.is_absolute() && find_library(folder).is_some())
            .ok_or(Error::NoSystemRuntime)?;
        Ok(Self { name: "system".to_owned(), ..Self::open(&folder)? })
    }

    /// The bridge that forwards HIP calls to CUDA.
    pub fn cuda() -> Result<Self> {
        let library = Preload::CudaBridge.path()?;
        Ok(Self {
            name: "cuda".to_owned(),
            version: None,
            root: folder_of(&library).to_owned(),
            library,
            original: None,
            glibc: None,
            named: true,
            cuda: true,
        })
    }

    /// The machine's ROCm, else the newest catalogue release that it has or can fetch.
    pub fn preferred() -> Result<Self> {
        Self::preferred_among(|_| true)
    }

    /// The runtime for a program when the user names none: the one that the program would find by
    /// itself, else the [preferred](Self::preferred) one of the major version that it is linked to.
    pub fn preferred_for(program: &Path) -> Result<Self> {
        let imports = which::which(program).ok().and_then(|file| Imports::of(&file));
        let Some((imports, soname)) = imports.as_ref().and_then(|i| Some((i, i.hip_soname()?)))
        else {
            return Self::preferred();
        };
        let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        if let Some(own) = imports.locate(soname, &search_path) {
            return Ok(Self { named: false, ..Self::open(folder_of(&own))? });
        }
        let major = soname.rsplit('.').next().and_then(|major| major.parse::<u32>().ok());
        Self::preferred_among(|version| major.is_none_or(|major| major == version.major))
    }

    fn preferred_among(suits: impl Fn(Version) -> bool) -> Result<Self> {
        let runtime = match Self::system() {
            Ok(system) if system.version.is_none_or(&suits) => system,
            _ => Self::newest_obtainable(suits)?,
        };
        Ok(Self { named: false, ..runtime })
    }

    fn newest_obtainable(suits: impl Fn(Version) -> bool) -> Result<Self> {
        let mut first_error = None;
        for release in CATALOGUE.iter().rev().filter(|release| suits(release.version)) {
            match Self::fetch(release) {
                Ok(runtime) => {
                    if let Some(failure @ Error::Fetch { .. }) = first_error {
                        eprintln!("hiptape: using {runtime}, since {failure}");
                    }
                    return Ok(runtime);
                }
                Err(interrupt @ Error::Interrupted(_)) => return Err(interrupt),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or(Error::NoSystemRuntime))
    }

    /// What `--runtime` takes to name it again: a version, a folder, `system` or `cuda`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its ROCm version. The bridge has none, nor has a library whose file name does not say.
    pub fn version(&self) -> Option<Version> {
        self.version
    }

    /// The folder that holds it all.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Its `libamdhip64`.
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// The folder of [`library`](Self::library) and what that needs.
    pub fn library_dir(&self) -> &Path {
        folder_of(&self.library)
    }

    /// The folder with `hip/hip_runtime.h`, if it has headers.
    pub fn include_dir(&self) -> Option<PathBuf> {
        let folders = ["include", "usr/include", "opt/rocm/include"].map(|dir| self.root.join(dir));
        folders.into_iter().find(|folder| folder.join("hip/hip_runtime.h").is_file())
    }

    /// Whether it is the bridge to CUDA.
    pub fn is_cuda(&self) -> bool {
        self.cuda
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version {
            _ if self.cuda => f.pad("CUDA"),
            Some(version) if version.to_string() == self.name => f.pad(&format!("ROCm {version}")),
            Some(version) => f.pad(&format!("ROCm {version} in {}", self.root.display())),
            None => f.pad(&format!("the ROCm in {}", self.root.display())),
        }
    }
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// The HIP runtime under `root`, with links resolved. Of several, the last by name: the newest.
pub(crate) fn find_library(root: &Path) -> Option<PathBuf> {
    LIBRARY_DIRS.iter().find_map(|folder| {
        let entries = fs::read_dir(root.join(folder)).ok()?.flatten();
        let libraries = entries.filter(|entry| {
            let name = entry.file_name();
            name.to_str().is_some_and(|name| name.starts_with(LIBRARY_STEM) && name.contains(".so"))
        });
        libraries.filter_map(|entry| fs::canonicalize(entry.path()).ok()).max()
    })
}

/// The three numbers in a name such as `libamdhip64.so.6.3.42134-9a63ab0`, as HIP combines them.
pub(crate) fn hip_version_of(library: &Path) -> Option<u32> {
    let (_, numbers) = library.file_name()?.to_str()?.split_once(".so.")?;
    let Version { major, minor, patch } = numbers.split('-').next()?.parse().ok()?;
    (major < 100 && minor < 100 && patch < 100_000)
        .then(|| major * 10_000_000 + minor * 100_000 + patch)
}

fn version_of(library: &Path) -> Option<Version> {
    let hip = hip_version_of(library)?;
    if let Some(release) = CATALOGUE.iter().find(|release| release.hip_version == hip) {
        return Some(release.version);
    }
    let (major, minor, build) = (hip / 10_000_000, hip / 100_000 % 100, hip % 100_000);
    // AMD's own packages end in the ROCm version, 60402 for 6.4.2. Others end in a build number.
    let patch = if build / 100 == major * 100 + minor { build % 100 } else { 0 };
    Some(Version::new(major, minor, patch))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_from_the_file_name() {
        for (name, version) in [
            ("libamdhip64.so.6.3.42134-9a63ab0", Some(Version::new(6, 3, 3))),
            ("libamdhip64.so.6.4.60402", Some(Version::new(6, 4, 2))),
            ("libamdhip64.so.7.0.51831", Some(Version::new(7, 0, 0))),
            ("libamdhip64.so.7", None),
            ("libamdhip64.so.4000000000.1.1", None),
        ] {
            assert_eq!(version_of(Path::new(name)), version, "{name}");
        }
    }
}
