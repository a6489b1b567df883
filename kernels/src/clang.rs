//! Finds the compiler, and runs it once for each distinct input.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use hiptape_runtimes::{cache_dir, fetch_debian_packages};

use crate::error::{Error, at};

/// Debian trixie's clang and the libraries that it loads, for a machine that has none.
const PACKAGES: [&str; 18] = [
    "clang-19",
    "clang-tools-19",
    "lld-19",
    "llvm-19",
    "libclang-common-19-dev",
    "libclang-cpp19",
    "libllvm19",
    "libbsd0",
    "libedit2",
    "libffi8",
    "liblzma5",
    "libmd0",
    "libstdc++6",
    "libtinfo6",
    "libxml2",
    "libz3-4",
    "libzstd1",
    "zlib1g",
];

/// What clang runs, and Debian packages apart from it.
const TOOLS: [&str; 3] = ["lld", "clang-offload-bundler", "llvm-objcopy"];

const NEWER_GPU: &str = "For a GPU that is newer than the compiler, set ROCM_PATH to a ROCm that \
    has its own, or HIPTAPE_CLANG to a later clang.";

struct Clang {
    program: PathBuf,
    /// Where a fetched one finds its libraries.
    library_dir: Option<PathBuf>,
}

impl Clang {
    /// The one that `HIPTAPE_CLANG` names, else the machine's if it has its tools, else Debian's.
    fn find() -> Result<Self, Error> {
        let installed = |program| Ok(Self { program, library_dir: None });
        if let Some(named) = named_by_user() {
            return installed(which::which(&named).unwrap_or_else(|_| named.into()));
        }
        if let Some(program) = with_its_tools("clang-19") {
            return installed(program);
        }
        let root = fetch_debian_packages("trixie", &PACKAGES).map_err(Error::NoCompiler)?;
        Ok(Self {
            program: root.join("usr/lib/llvm-19/bin/clang"),
            library_dir: Some(root.join("usr/lib/x86_64-linux-gnu")),
        })
    }

    /// A compiler for the GPUs that came after clang 19, such as gfx950: that of the machine's ROCm,
    /// else a later clang.
    fn newer() -> Option<Self> {
        let rocm =
            env::var_os("ROCM_PATH").map(PathBuf::from).into_iter().chain(["/opt/rocm".into()]);
        let of_rocm =
            rocm.flat_map(|root| ["llvm", "lib/llvm"].map(|it| root.join(it).join("bin/clang")));
        let later = (20..30).rev().map(|version| format!("clang-{version}").into());
        Some(Self { program: of_rocm.chain(later).find_map(with_its_tools)?, library_dir: None })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // The caller may itself be running under the recorder and the simulator.
        command.env_remove("LD_PRELOAD").env_remove("LD_AUDIT").env_remove("LD_LIBRARY_PATH");
        command.envs(self.library_dir.iter().map(|folder| ("LD_LIBRARY_PATH", folder)));
        command
    }
}

fn named_by_user() -> Option<OsString> {
    env::var_os("HIPTAPE_CLANG").filter(|name| !name.is_empty())
}

/// Where a compiler is, if it is installed with the programs that it runs.
fn with_its_tools(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let program = fs::canonicalize(which::which(name).ok()?).ok()?;
    TOOLS.iter().all(|tool| program.with_file_name(tool).exists()).then_some(program)
}

/// One run of the compiler on HIP source. Its hash names the result.
#[derive(Hash)]
pub(crate) struct Build {
    name: String,
    source: Vec<u8>,
    args: Vec<OsString>,
    included: Vec<Vec<u8>>,
}

impl Build {
    pub(crate) fn new(name: &str, source: Vec<u8>) -> Self {
        Self { name: name.to_owned(), source, args: Vec::new(), included: Vec::new() }
    }

    /// Adds arguments, which follow the source file.
    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Makes the result depend on a file that the source may include.
    pub(crate) fn depend_on(&mut self, file: &Path) -> Result<(), Error> {
        self.included.push(fs::read(file).map_err(at(file))?);
        Ok(())
    }

    /// The path of the result, which is built unless the cache has it.
    pub(crate) fn run(&self) -> Result<PathBuf, Error> {
        match self.run_with(&Clang::find()?) {
            Err(Error::Compile { name, diagnostics })
                if diagnostics.contains("invalid target ID") =>
            {
                match Clang::newer().filter(|_| named_by_user().is_none()) {
                    Some(newer) => self.run_with(&newer),
                    None => Err(Error::Compile { name, diagnostics: diagnostics + NEWER_GPU }),
                }
            }
            result => result,
        }
    }

    fn run_with(&self, clang: &Clang) -> Result<PathBuf, Error> {
        let built = fs::metadata(&clang.program).and_then(|file| file.modified());
        let mut hasher = twox_hash::XxHash3_64::new();
        (self, &clang.program, built.map_err(at(&clang.program))?).hash(&mut hasher);
        let folder = cache_dir().join(format!("kernels/{:016x}", hasher.finish()));
        let result = folder.join(&self.name);
        if result.exists() {
            return Ok(result);
        }

        fs::create_dir_all(&folder).map_err(at(&folder))?;
        let lock = File::create(folder.join(".lock"));
        let _lock = lock.and_then(|file| file.lock().map(|()| file)).map_err(at(&folder))?;
        if !result.exists() {
            self.compile(clang, &folder)?;
        }
        Ok(result)
    }

    fn compile(&self, clang: &Clang, folder: &Path) -> Result<(), Error> {
        const PARTIAL: &str = ".partial";
        let source = format!("{}.hip", self.name);
        fs::write(folder.join(&source), &self.source).map_err(at(folder))?;
        let mut command = clang.command();
        command.current_dir(folder).args([&source, "-o", PARTIAL]).args(&self.args);
        let output = command.output().map_err(at(&clang.program))?;
        if !output.status.success() {
            let diagnostics = String::from_utf8_lossy(&output.stderr).into_owned();
            return Err(Error::Compile { name: self.name.clone(), diagnostics });
        }
        fs::rename(folder.join(PARTIAL), folder.join(&self.name)).map_err(at(folder))
    }
}
