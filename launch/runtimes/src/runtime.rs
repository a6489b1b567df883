//! A HIP runtime on disk.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use hiptape_preloads::Preload;

use crate::cache::manifest::{self, Check};
use crate::catalogue::{CATALOGUE, Catalogue, Release};
use crate::elf::{self, Imports};
use crate::error::{AtPath, Error, Result};
use crate::host::{self, folder_of};
use crate::layout::{self, Layer};
use crate::version::{Place, Version};
use crate::{cache, digest, fetch, glibc, links};

/// A HIP runtime that is ready to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Runtime {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) place: Option<Place>,
    /// Whether the third number of its version is known.
    pub(crate) is_exact: bool,
    pub(crate) root: PathBuf,
    pub(crate) library: PathBuf,
    /// The file that `library` is a copy of, where that cannot load with this machine's glibc.
    pub(crate) original: Option<PathBuf>,
    /// The folder of the newer glibc that it was built for, if it came with one.
    pub(crate) glibc: Option<PathBuf>,
    /// Whether the user asked for it. If not, a program may load its own.
    pub(crate) named: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An entry of the catalogue, with where it comes from.
    Release(String),
    Folder,
    /// The runtime that each [`Layer`] comes from.
    Mixed(Box<[Runtime; 3]>),
    Cuda,
    /// Whatever the program brings. The default runtime is fetched only if it asks for one.
    OnDemand {
        /// Whether it has been seen to bring one.
        has_own: bool,
    },
}

/// The file of one of a runtime's layers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Build {
    /// Which layer it is.
    pub layer: Layer,
    /// The library, with links resolved.
    pub file: PathBuf,
    /// Its GNU build id. A library that has none gets `sha256:` and the hash of its file.
    pub id: String,
}

impl Runtime {
    /// A catalogue release, fetched first if it is not in the cache or is damaged there.
    pub fn fetch(release: &Release) -> Result<Self> {
        Ok(Self {
            name: release.name().to_owned(),
            kind: Kind::Release(release.origin()),
            place: Some(release.place()),
            is_exact: true,
            ..Self::load(&fetch::fetch(release.entry(), Check::Quick)?)?
        })
    }

    /// Every release in [`CATALOGUE`], oldest first, fetched if need be. [`all`](Self::all) has more.
    pub fn catalogue() -> Result<Vec<Self>> {
        CATALOGUE.iter().map(Self::fetch).collect()
    }

    /// The runtime in an install, a conda prefix, an unpacked Debian root, wheel or tarball, or a
    /// library folder.
    pub fn open(folder: &Path) -> Result<Self> {
        if cache::is_complete(folder)
            && let Some(problem) = manifest::damage(folder, Check::Quick)
        {
            return Err(Error::Damaged { folder: folder.to_owned(), problem });
        }
        let runtime = Self::load(folder)?;
        Ok(match release_around(&runtime.library) {
            Some(release) => Self { place: Some(release.place()), is_exact: true, ..runtime },
            None => runtime,
        })
    }

    fn load(folder: &Path) -> Result<Self> {
        let root = fs::canonicalize(folder).at(folder)?;
        let found = match &layout::find_hip(&root)[..] {
            [found] => found.clone(),
            [] => return Err(Error::NoLibrary(folder.to_owned())),
            [one, other, ..] => return Err(Error::SeveralLibraries([one.clone(), other.clone()])),
        };
        let layers =
            Layer::ALL.iter().filter_map(|it| layout::library_in(folder_of(&found), it.stem()));
        for file in layers.filter(|file| file.metadata().is_ok_and(|it| it.len() > 0)) {
            if !elf::is_whole(&file) {
                let problem = format!(
                    "{:?} is cut short, or is no library",
                    file.file_name().unwrap_or_default()
                );
                return Err(Error::Damaged { folder: root, problem });
            }
        }
        let stated = layout::stated_release(&found);
        let series = || layout::rocm_series_of(layout::hip_version_of(&found)?).map(Place::from);
        let (library, glibc) = glibc::make_loadable(&root, found.clone())?;
        Ok(Self {
            name: root.display().to_string(),
            kind: Kind::Folder,
            place: stated.or_else(series),
            is_exact: stated.is_some(),
            root,
            original: (found != library).then_some(found),
            library,
            glibc,
            named: true,
        })
    }

    /// The machine's own ROCm: the first that the environment names, or else an installed one.
    pub fn system() -> Result<Self> {
        let settings = ["LD_LIBRARY_PATH", "ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"];
        let named = settings.into_iter().filter_map(env::var_os).collect::<Vec<_>>();
        let folder = (named.iter().flat_map(env::split_paths))
            .chain(["/opt/rocm", "/opt/rocm/core", "/usr/local", "/usr"].map(PathBuf::from))
            .find(|folder| folder.is_absolute() && layout::installed_hip(folder).is_some())
            .ok_or(Error::NoSystemRuntime)?;
        Ok(Self { name: "system".to_owned(), ..Self::open(&folder)? })
    }

    /// The bridge that forwards HIP calls to CUDA.
    pub fn cuda() -> Result<Self> {
        Ok(Self::without_rocm("cuda", Kind::Cuda, Preload::CudaBridge.path()?))
    }

    pub(crate) fn without_rocm(name: &str, kind: Kind, library: PathBuf) -> Self {
        Self {
            name: name.to_owned(),
            named: kind == Kind::Cuda,
            kind,
            place: None,
            is_exact: false,
            root: folder_of(&library).to_owned(),
            library,
            original: None,
            glibc: None,
        }
    }

    /// What `--runtime` takes to name it again: a catalogue name, a folder, `system` or `cuda`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its ROCm version. The bridge has none, nor has a library whose files do not say.
    pub fn version(&self) -> Option<Version> {
        self.place.map(Place::version)
    }

    /// Whether the third number of its [version](Self::version) is known. If not, that is 0.
    pub fn has_exact_version(&self) -> bool {
        self.is_exact
    }

    /// Its place in the order of releases, which also tells a nightly from its release.
    pub fn place(&self) -> Option<Place> {
        self.place
    }

    /// The N of `libamdhip64.so.N`. It is not ROCm's first number: ROCm 10 has HIP 7.
    pub fn hip_major(&self) -> Option<u32> {
        links::major_of(&self.library)
    }

    /// Whose build it is, such as `Debian forky`, if it is from the catalogue.
    pub fn origin(&self) -> Option<&str> {
        if let Kind::Release(origin) = &self.kind { Some(origin) } else { None }
    }

    /// The runtime that a layer comes from: this one, unless it is [mixed](Self::with_layer).
    pub fn source_of(&self, layer: Layer) -> &Self {
        if let Kind::Mixed(parts) = &self.kind { &parts[layer as usize] } else { self }
    }

    /// The file that the loader takes for a layer.
    pub(crate) fn file_of(&self, layer: Layer) -> Option<PathBuf> {
        let runtime = self.source_of(layer);
        if layer == Layer::Hip {
            return Some(runtime.library.clone());
        }
        let mut folders =
            [runtime.library_dir().to_owned()].into_iter().chain(host::library_dirs());
        fs::canonicalize(folders.find_map(|folder| layout::library_in(&folder, layer.stem()))?).ok()
    }

    /// The builds of its HIP, ROCr and comgr, as far as they are found. The bridge has none.
    pub fn builds(&self) -> Vec<Build> {
        let build = |&layer| {
            let file = self.file_of(layer).filter(|_| !self.is_cuda())?;
            let id = match elf::build_id(&file) {
                Some(id) => digest::hex(&id),
                None => format!("sha256:{}", digest::sha256(&file).ok()?),
            };
            Some(Build { layer, file, id })
        };
        Layer::ALL.iter().filter_map(build).collect()
    }

    /// The libraries that it needs and that neither it nor this machine has.
    pub fn missing_libraries(&self) -> Vec<String> {
        let users = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = [self.library_dir().to_owned()].into_iter().chain(env::split_paths(&users));
        let search_path = env::join_paths(folders.chain(host::library_dirs())).unwrap_or_default();
        let layers = Layer::ALL.iter().filter_map(|&layer| self.file_of(layer));
        let mut missing: Vec<_> =
            layers.flat_map(|file| Imports::walk(&file, &search_path).1).collect();
        missing.sort();
        missing.dedup();
        missing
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
        let hip = self.source_of(Layer::Hip);
        let prefix = folder_of(folder_of(hip.original.as_ref().unwrap_or(&hip.library)));
        let folders = ["include", "usr/include", "opt/rocm/include"].map(|dir| hip.root.join(dir));
        let beside = Some(prefix.join("include")).filter(|folder| folder.starts_with(&hip.root));
        folders.into_iter().chain(beside).find(|folder| folder.join("hip/hip_runtime.h").is_file())
    }

    /// Whether it is the bridge to CUDA.
    pub fn is_cuda(&self) -> bool {
        self.kind == Kind::Cuda
    }
}

/// The catalogue's release in whose folder a library lies, in this cache or another.
fn release_around(library: &Path) -> Option<&'static Release> {
    let name = library.ancestors().find(|folder| cache::is_complete(folder))?.file_name()?;
    let releases = Catalogue::get().map_or(CATALOGUE, Catalogue::releases);
    releases.iter().find(|release| fetch::folder(release.entry()).ends_with(name))
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, root) = (&self.name, self.root.display());
        f.pad(&match (&self.kind, self.place) {
            (Kind::Cuda, _) => "CUDA".to_owned(),
            (Kind::OnDemand { .. }, _) => "the program's own ROCm".to_owned(),
            (Kind::Mixed(parts), _) => {
                let others = Layer::ALL.iter().zip(&**parts).filter(|(_, part)| **part != parts[0]);
                let others: Vec<_> =
                    others.map(|(layer, part)| format!("the {layer} of {part}")).collect();
                format!("{} with {}", parts[0], others.join(" and "))
            }
            (Kind::Release(_), Some(place)) if Place::at_start_of(name) == Some(place) => {
                format!("ROCm {name}")
            }
            (Kind::Release(_), Some(place)) => format!("ROCm {place} ({name})"),
            (_, Some(place)) if self.is_exact => format!("ROCm {place} in {root}"),
            (_, Some(place)) => {
                format!("ROCm {}.{} in {root}", place.version().major, place.version().minor)
            }
            (_, None) => match layout::hip_version_of(&self.library) {
                Some(hip) => format!("HIP {hip} in {root}"),
                None => format!("the ROCm in {root}"),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How a folder with these files is described. Each holds what follows a space in its name.
    fn described(files: &[&str]) -> String {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let (name, text) = file.split_once(' ').unwrap_or((file, ""));
            fs::create_dir_all(folder_of(&root.path().join(name))).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        }
        let runtime = Runtime::open(root.path()).unwrap();
        runtime.to_string().replace(&format!(" in {}", runtime.root().display()), "")
    }

    #[test]
    fn rocms_version_is_not_taken_from_hips() {
        for (files, description) in [
            (&["lib/libamdhip64.so.6.4.60402"][..], "ROCm 6.4.2"),
            (&["a.libs/libamdhip64-f6ac0812.so.7.0.70000"], "ROCm 7.0.0"),
            (&["libamdhip64.so.7.2.53211"], "ROCm 7.2"),
            (&["lib/libamdhip64.so.7.15.26333"], "ROCm 10.0"),
            (&["lib/libamdhip64.so.7.40.1"], "HIP 7.40.1"),
            (&["lib/libamdhip64.so.7.2.26043", ".info/version 7.11.0-5\r\n"], "ROCm 7.11.0"),
            (
                &["lib/libamdhip64.so.6.3.42134-9a", "conda-meta/hip-runtime-amd-6.3.3-h_2.json"],
                "ROCm 6.3.3",
            ),
            (
                &[
                    "_rocm_sdk_core/lib/libamdhip64.so.7",
                    "rocm_sdk_core-7.13.0a20260430.dist-info/METADATA",
                ],
                "ROCm 7.13.0a20260430",
            ),
            (&["libamdhip64.so.7"], "the ROCm"),
            (&["libamdhip64.so.4000000000.1.1"], "the ROCm"),
        ] {
            assert_eq!(described(files), description);
        }
    }
}
