//! The interpreter against independent oracles: LLVM's disassembler, the host's arithmetic, and
//! other people's programs.

mod assembly;
mod decoder;
mod differential;
mod generations;
mod machine;
mod matrix;
mod opcodes;
mod programs;
mod scheduling;

use hiptape_gfx1030::HostVectors;

/// The sets of vector instructions that this host can run.
fn host_vectors() -> impl Iterator<Item = HostVectors> {
    let all = [HostVectors::Portable, HostVectors::Avx2, HostVectors::Avx512];
    all.into_iter().filter(|&vectors| vectors <= HostVectors::detect())
}

/// Debian's rocRAND and its tests, unpacked.
fn rocrand() -> std::path::PathBuf {
    hiptape_runtimes::fetch_debian_packages("sid", &["librocrand1", "librocrand1-tests"]).unwrap()
}

/// The same for ROCm 7.2, which has code for every instruction set.
fn newest_rocrand() -> std::path::PathBuf {
    let packages = ["librocrand1", "librocrand1-tests"];
    hiptape_runtimes::fetch_debian_packages("experimental", &packages).unwrap()
}

const ROCRAND_TESTS: &str = "usr/libexec/rocm/librocrand1-tests";
const ROCRAND_LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
