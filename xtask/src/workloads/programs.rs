//! The programs: where each comes from, how it is started, and what its right answer is.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use hiptape_runtimes::fetch_debian_packages;

use crate::workspace;

const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
const NEWER_GPUS: &[&str] = &["gfx90a", "gfx942", "gfx1100", "gfx1151", "gfx1201"];

pub(super) struct Workload {
    pub(super) name: &'static str,
    /// The release that it was built for.
    pub(super) runtime: &'static str,
    pub(super) gpus: &'static [&'static str],
    /// What differs between ROCm 6.4.3 and 7.2.4 for a known reason, as `--accept` takes it.
    pub(super) accepted: &'static [&'static str],
    pub(super) fetch: fn() -> Result<Program>,
    /// Judges what it printed, once it has exited with 0.
    pub(super) is_right: fn(&str) -> bool,
}

pub(super) struct Program {
    pub(super) command_line: Vec<OsString>,
    pub(super) environment: Vec<(&'static str, OsString)>,
    pub(super) folder: PathBuf,
}

pub(super) const WORKLOADS: &[Workload] = &[
    rocrand_test("rocrand-basic", || rocrand("basic")),
    rocrand_test("rocrand-hipgraphs", || rocrand("hipgraphs")),
    rocrand_test("rocrand-generate-uniform", || rocrand("generate_uniform")),
    rocrand_test("rocrand-philox", || rocrand("kernel_philox4x32_10")),
    Workload {
        name: "rocblas-gemm",
        runtime: "7.2.4",
        gpus: &["gfx942", "gfx1100"],
        accepted: &[],
        fetch: rocblas_gemm,
        is_right: has_a_small_error,
    },
    Workload {
        name: "llama.cpp",
        runtime: "6.4.3",
        gpus: &["gfx1030", "gfx90a", "gfx1100"],
        accepted: &[],
        fetch: llama_cpp,
        // These are the tokens that it gives on the CPU, with `-dev none`.
        is_right: |printed| printed.trim() == "The capital of France is Paris. Paris is",
    },
    Workload {
        name: "triton",
        runtime: "7.2.4",
        gpus: &["gfx942"],
        // It looks up a function that 6.4.3 does not give.
        accepted: &["hipGetProcAddress"],
        fetch: || python_program("triton_kernels.py", "triton", "TRITON_CACHE_DIR", &[]),
        is_right: agrees_with_numpy,
    },
    Workload {
        name: "tinygrad",
        runtime: "7.2.4",
        gpus: &["gfx1030", "gfx1100", "gfx942"],
        accepted: &[],
        fetch: || python_program("tinygrad_layer.py", "tinygrad", "CACHEDB", &[]),
        is_right: agrees_with_numpy,
    },
    Workload {
        name: "cupy",
        runtime: "7.2.4",
        gpus: &["gfx1030"],
        accepted: &[],
        fetch: cupy,
        is_right: agrees_with_numpy,
    },
];

const fn rocrand_test(name: &'static str, fetch: fn() -> Result<Program>) -> Workload {
    let is_right =
        |printed: &str| printed.contains("[  PASSED  ]") && !printed.contains("] 0 tests.");
    Workload { name, runtime: "7.2.4", gpus: NEWER_GPUS, accepted: &[], fetch, is_right }
}

impl Program {
    fn new(program: impl AsRef<Path>, arguments: &str, libraries: &[PathBuf]) -> Result<Self> {
        let arguments = arguments.split_whitespace().map(OsString::from);
        Ok(Self {
            command_line: [program.as_ref().into()].into_iter().chain(arguments).collect(),
            environment: vec![("LD_LIBRARY_PATH", env::join_paths(libraries)?)],
            folder: workspace::root().into(),
        })
    }
}

fn rocrand(test: &str) -> Result<Program> {
    let root = fetch_debian_packages("experimental", &["librocrand1", "librocrand1-tests"])?;
    let program = root.join(format!("usr/libexec/rocm/librocrand1-tests/test_rocrand_{test}"));
    Program::new(program, "", &[root.join(LIBRARIES)])
}

/// A product of half-precision matrices with single-precision sums, checked against the CPU's.
fn rocblas_gemm() -> Result<Program> {
    let packages = ["librocblas5", "librocblas5-bench", "libroctx64-4", "librocm-smi64-7"];
    let root = fetch_debian_packages("experimental", &packages)?;
    let blas = fetch_debian_packages("forky", &["libblas3", "libgfortran5", "libquadmath0"])?;
    let mut program = Program::new(
        root.join("usr/libexec/rocm/librocblas5-bench/rocblas-bench"),
        "-f gemm_ex -m 192 -n 160 -k 128 --a_type f16_r --b_type f16_r --c_type f16_r \
         --d_type f16_r --compute_type f32_r --initialization rand_int -v 1 -i 1 -j 0",
        &[root.join(LIBRARIES), blas.join(LIBRARIES), blas.join(LIBRARIES).join("blas")],
    )?;
    let kernels = root.join(LIBRARIES).join("rocblas/5/library");
    program.environment.push(("ROCBLAS_TENSILE_LIBPATH", kernels.into()));
    Ok(program)
}

/// rocblas-bench prints a line of column names and a line of values.
fn has_a_small_error(printed: &str) -> bool {
    let mut lines = printed.lines().skip_while(|line| !line.contains("norm_error"));
    let (Some(names), Some(values)) = (lines.next(), lines.next()) else { return false };
    let columns = names.split(',').zip(values.split(','));
    let mut errors = columns.filter(|(name, _)| name.contains("norm_error")).peekable();
    errors.peek().is_some()
        && errors.all(|(_, it)| it.trim().parse().is_ok_and(|it: f64| it < 1e-3))
}

fn llama_cpp() -> Result<Program> {
    let packages = [
        "llama.cpp-tools",
        "libllama0",
        "libggml0",
        "libggml0-backend-hip",
        "libhipblas2",
        "librocblas4",
        "libroctx64-4",
        "libssl3t64",
        "libgomp1",
    ];
    let root = fetch_debian_packages("forky", &packages)?;
    let model = folder().join("smollm2-135m-q8_0.gguf");
    if !model.exists() {
        let partial = model.with_extension("partial");
        let python = python(&["gguf", "huggingface_hub"])?;
        succeed(Command::new(python).arg(script("smollm2_to_gguf.py")).arg(&partial))?;
        fs::rename(partial, &model)?;
    }
    let libraries = root.join(LIBRARIES);
    // With its device named, it fails if there is none, and does not fall back to the CPU.
    let mut program = Program::new(
        root.join("usr/bin/llama-completion"),
        "-dev ROCm0 -ngl 99 -n 4 --temp 0 -no-cnv -c 256 -t 1 --no-warmup",
        &[libraries.clone(), libraries.join("llama")],
    )?;
    program.command_line.extend([
        "-p".into(),
        "The capital of France is".into(),
        "-m".into(),
        model.into(),
    ]);
    // It looks for its plugins in the current folder.
    program.folder = libraries.join("ggml/backends0");
    Ok(program)
}

fn cupy() -> Result<Program> {
    let packages = ["libhipblas3", "librocblas5", "librocfft0", "librocsolver0", "libroctx64-4"];
    let libraries = fetch_debian_packages("experimental", &packages)?.join(LIBRARIES);
    let others = fetch_debian_packages("sid", &["libfmt11", "libsqlite3-0"])?.join(LIBRARIES);
    // CuPy is linked to ROCm's profiler, which Debian lacks. It would call it only to start a profile.
    let empty = folder().join("empty");
    fs::create_dir_all(&empty)?;
    fs::write(
        empty.join("tracer.c"),
        "void roctracer_start(void) {} void roctracer_stop(void) {}",
    )?;
    fs::write(empty.join("tracer.map"), "ROCTRACER_4.0 { global: roctracer_*; };")?;
    let link = ["-shared", "tracer.c", "-Wl,--version-script=tracer.map", "-olibroctracer64.so.4"];
    succeed(Command::new("cc").args(link).current_dir(&empty))?;
    let mut program = python_program(
        "cupy_product.py",
        "cupy-rocm-7-0",
        "CUPY_CACHE_DIR",
        &[libraries.clone(), others, empty],
    )?;
    let kernels = libraries.join("rocblas/5/library");
    program.environment.push(("ROCBLAS_TENSILE_LIBPATH", kernels.into()));
    Ok(program)
}

/// A script that uses `package`, which keeps its compiled kernels where the variable `cache` says.
fn python_program(
    name: &str,
    package: &str,
    cache: &'static str,
    libraries: &[PathBuf],
) -> Result<Program> {
    let mut program = Program::new(python(&[package])?, "", libraries)?;
    program.command_line.push(script(name).into());
    program.environment.push((cache, folder().join(cache).into()));
    Ok(program)
}

fn agrees_with_numpy(printed: &str) -> bool {
    printed.contains("agree with NumPy")
}

/// Where the model and the Python packages are kept.
fn folder() -> PathBuf {
    workspace::root().join("target/workloads")
}

fn script(name: &str) -> PathBuf {
    workspace::root().join("xtask/workloads").join(name)
}

/// A Python that has NumPy and these packages.
fn python(packages: &[&str]) -> Result<PathBuf> {
    let environment = folder().join("venv");
    let python = environment.join("bin/python");
    if !python.exists() {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    }
    let install = ["-m", "pip", "install", "--quiet", "numpy", "--constraint"];
    succeed(Command::new(&python).args(install).arg(script("constraints.txt")).args(packages))?;
    Ok(python)
}

fn succeed(command: &mut Command) -> Result<()> {
    ensure!(workspace::succeeds(command)?, "{} failed", workspace::command_line(command));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rocblas_is_right_only_if_it_prints_small_errors() {
        let table = |values| format!("M,norm_error_1,norm_error_2\n{values}\n");
        assert!(has_a_small_error(&table("64, 0, 2e-05")));
        assert!(!has_a_small_error(&table("64, 0, 0.7")));
        assert!(!has_a_small_error(&table("64, nan, 0")));
        assert!(!has_a_small_error("M,us\n64,3\n"));
    }
}
