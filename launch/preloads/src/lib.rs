//! The libraries that hiptape loads into other programs, carried inside its own binary.
//!
//! The build script builds them, always optimised. A library in the folder that
//! `HIPTAPE_PREBUILT` names at build time is embedded in place of building it.

mod folder;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use folder::cache_dir;

/// One of the embedded libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preload {
    /// The simulated kernel driver and GPU.
    Simulator,
    /// The recorder.
    Recorder,
    /// The HIP ABI over CUDA.
    CudaBridge,
    /// The `LD_AUDIT` library that checks which runtime is loaded and caches its start-up compile.
    Auditor,
}

/// No folder would take a library.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {file_name} to {}; set HIPTAPE_CACHE to a writable folder", folder.display())]
pub struct Error {
    file_name: &'static str,
    folder: PathBuf,
    source: io::Error,
}

struct Embedded {
    file_name: &'static str,
    hash: &'static str,
    bytes: &'static [u8],
}

macro_rules! embed {
    ($file_name:literal) => {{
        static LIBRARY: Embedded = Embedded {
            file_name: $file_name,
            hash: env!(concat!("HASH_OF_", $file_name)),
            bytes: include_bytes!(concat!(env!("OUT_DIR"), "/", $file_name)),
        };
        &LIBRARY
    }};
}

impl Preload {
    /// The library as a file, at a path that `LD_PRELOAD` can hold.
    ///
    /// The file is written on first use, and again if it is damaged, under a name that includes a
    /// hash of its content. It goes in the cache folder if that will do, else in a private temporary folder.
    pub fn path(self) -> Result<PathBuf, Error> {
        let library = self.embedded();
        let cache = cache_dir().join("preloads");
        if folder::loader_accepts(&cache)
            && let Ok(path) = library.extract(&cache)
        {
            return Ok(path);
        }
        let folder = folder::temporary();
        folder::make_private(&folder)
            .and_then(|()| library.extract(&folder))
            .map_err(|source| Error { file_name: library.file_name, folder, source })
    }

    fn embedded(self) -> &'static Embedded {
        match self {
            Self::Simulator => embed!("libhiptape_sim.so"),
            Self::Recorder => embed!("libhiptape_interpose.so"),
            Self::CudaBridge => embed!("libhiptape_cuda.so"),
            Self::Auditor => embed!("libhiptape_audit.so"),
        }
    }
}

impl Embedded {
    fn extract(&self, parent: &Path) -> io::Result<PathBuf> {
        let folder = parent.join(self.hash);
        let path = folder.join(self.file_name);
        if !self.is_at(&path) {
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(self.bytes)?;
            file.as_file().set_permissions(Permissions::from_mode(0o755))?;
            file.persist(&path)?;
        }
        folder::check_executable(&path)?;
        Ok(path)
    }

    fn is_at(&self, path: &Path) -> bool {
        let is_like = |file: fs::Metadata| {
            file.len() == self.bytes.len() as u64 && file.permissions().mode() & 0o100 != 0
        };
        fs::metadata(path).is_ok_and(is_like) && fs::read(path).is_ok_and(|it| it == self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_library_is_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let library = Preload::Auditor.embedded();
        let path = library.extract(folder.path()).unwrap();
        let mut changed = library.bytes.to_vec();
        changed[library.bytes.len() / 2] ^= 1;
        for damaged in [&library.bytes[..100], &changed] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(library.extract(folder.path()).unwrap(), path);
            assert!(fs::read(&path).unwrap() == library.bytes);
        }
    }
}
