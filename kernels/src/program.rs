//! Whole HIP programs, for tests that need a linked client.

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};

use hiptape_runtimes::{CATALOGUE, Runtime, fetch_debian_packages};

use crate::CODE_OBJECT_VERSION;
use crate::clang::Build;
use crate::error::{Error, at};

/// AMD's device libraries, in bitcode old enough for clang 19 to read.
const DEVICE_LIBRARIES: &str = "rocm-device-libs-17";
const BITCODE: &str = "usr/lib/llvm-17/lib/clang/17/amdgcn/bitcode";

/// Builds a C++ HIP source file as `hipcc` would, and returns the program's path in the cache.
///
/// It is compiled against `runtime`'s headers, or else those of the catalogue release with the same
/// major version, and linked to `runtime` by soname. It may include the `.h` files beside it.
/// `flags` go last, so `["-shared", "-fPIC"]` makes a library.
pub fn program(
    source: impl AsRef<Path>,
    runtime: &Runtime,
    architecture: &str,
    flags: &[&str],
) -> Result<PathBuf, Error> {
    let source = path::absolute(&source).map_err(at(source.as_ref()))?;
    let name = source.file_stem().unwrap_or_default().to_string_lossy();
    let folder = source.parent().unwrap_or(&source);
    let headers = headers(runtime)?;
    let bitcode = fetch_debian_packages("trixie", &[DEVICE_LIBRARIES])?.join(BITCODE);

    let mut build = Build::new(&name, fs::read(&source).map_err(at(&source))?)
        .args([
            "--driver-mode=g++",
            "-std=c++17",
            "-O2",
            "-Wall",
            "-Wextra",
            "-Werror",
            CODE_OBJECT_VERSION,
        ])
        .args([format!("--offload-arch={architecture}")])
        .args([option("--rocm-path=", headers.parent().unwrap_or(&headers))])
        .args([option("--rocm-device-lib-path=", &bitcode), option("-idirafter", &headers)])
        // Without a version file, clang takes the headers for ROCm 3.5's.
        .args(["--hip-version=6.0.0", "-D__HIP_PLATFORM_AMD__", "-no-hip-rt"])
        .args(["-fuse-ld=lld", "-Wl,--allow-shlib-undefined", "-pthread", "-ldl"])
        .args([option("-Wl,", runtime.library())]);
    let mut local_headers: Vec<_> = (fs::read_dir(folder).map_err(at(folder))?.flatten())
        .map(|entry| entry.path())
        .filter(|file| file.extension().is_some_and(|extension| extension == "h"))
        .collect();
    if !local_headers.is_empty() {
        local_headers.sort();
        local_headers.iter().try_for_each(|header| build.depend_on(header))?;
        build = build.args([option("-iquote", folder)]);
    }
    build.args(flags).run()
}

fn headers(runtime: &Runtime) -> Result<PathBuf, Error> {
    if let Some(own) = runtime.include_dir() {
        return Ok(own);
    }
    let major = runtime.hip_major();
    let mut with_headers = CATALOGUE.iter().rev().filter(|release| release.has_headers());
    let release = with_headers.find(|release| major.is_none_or(|m| m == release.version.major));
    let sibling = release.map(Runtime::fetch).transpose()?;
    sibling.and_then(|r| r.include_dir()).ok_or_else(|| Error::NoHeaders(runtime.to_string()))
}

fn option(name: &str, path: &Path) -> OsString {
    let mut option = OsString::from(name);
    option.push(path);
    option
}
