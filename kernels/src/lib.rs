//! The scenarios' device code, and its build.
//!
//! Each `src/NAME.hip` is one module. It includes nothing: `src/prelude.h` is put before it. One
//! compiler, clang 19, builds it for every runtime, so that only the runtime varies. A GPU that it
//! does not know gets the compiler of the machine's ROCm. Results are kept in the cache folder under
//! a hash of what went into them.

mod clang;
mod error;
mod program;

use std::fs;
use std::path::Path;

use hiptape_codeobj::{CUDA_SOURCE_ID, Entry, write_bundle};

use crate::clang::Build;
pub use crate::error::Error;
pub use crate::program::program;

const PRELUDE: &str = include_str!("prelude.h");
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// The newest code object version that every catalogue runtime loads.
const CODE_OBJECT_VERSION: &str = "-mcode-object-version=4";

/// The names of the modules.
pub fn names() -> impl Iterator<Item = &'static str> {
    SOURCES.iter().map(|&(name, _)| name)
}

/// A module's whole source, with the prelude, as clang or NVRTC takes it.
pub fn source(name: &str) -> Result<String, Error> {
    let found = SOURCES.iter().find(|&&(known, _)| known == name);
    let (_, text) = found.ok_or_else(|| Error::UnknownModule(name.to_owned()))?;
    Ok(format!("{PRELUDE}#line 1 \"{name}.hip\"\n{text}"))
}

/// A module as an ELF code object for an architecture such as `gfx1030`.
pub fn code_object(name: &str, architecture: &str) -> Result<Vec<u8>, Error> {
    let build = Build::new(name, source(name)?.into_bytes())
        .args(["-std=c++20", "-O2", "-Wall", "-Wextra", "-Werror", CODE_OBJECT_VERSION])
        .args(["--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"])
        .args([format!("--offload-arch={architecture}")]);
    let path = build.run()?;
    fs::read(&path).map_err(error::at(&path))
}

/// A module as an offload bundle, which is what `__hipRegisterFatBinary` takes.
///
/// For `nvptx` it holds the source, which the CUDA bridge compiles, beside a gfx1030 code object from
/// which the recorder learns the kernels' arguments.
pub fn bundle(name: &str, architecture: &str) -> Result<Vec<u8>, Error> {
    let source = (architecture == "nvptx").then(|| source(name)).transpose()?;
    let architecture = if source.is_some() { "gfx1030" } else { architecture };
    let id = format!("hipv4-amdgcn-amd-amdhsa--{architecture}");
    let code = code_object(name, architecture)?;
    let mut entries = vec![
        Entry { id: "host-x86_64-unknown-linux--", bytes: &[] },
        Entry { id: &id, bytes: &code },
    ];
    entries.extend(source.iter().map(|text| Entry { id: CUDA_SOURCE_ID, bytes: text.as_bytes() }));
    Ok(write_bundle(&entries))
}

/// Writes every module's [`bundle`] to `NAME.bundle` in a folder, which is made if need be.
pub fn write_bundles(architecture: &str, folder: &Path) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(error::at(folder))?;
    names().try_for_each(|name| {
        let path = folder.join(format!("{name}.bundle"));
        fs::write(&path, bundle(name, architecture)?).map_err(error::at(&path))
    })
}
