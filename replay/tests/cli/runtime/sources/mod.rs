//! The user's catalogue, and each kind of source. AMD's schemes are tried on a local server.

mod apt;
mod downloads;
mod own;
mod server;
mod wheels;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::runtime::on;
use crate::support::{Ran, Run};

/// A machine with an empty cache and no catalogue of its user's.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `hiptape`, with the words of `line` as its arguments.
    fn command(&self, line: &str) -> Command {
        let mut command = on(self.0.path(), &line.split(' ').collect::<Vec<_>>());
        command.current_dir(&self.0);
        command
    }

    fn hiptape(&self, line: &str) -> Ran {
        self.command(line).ran()
    }

    /// Runs a script in the machine's folder, and returns what it prints.
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.0).ran().exits(0).stdout.trim().to_owned()
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Makes `folder` a small stand-in for a ROCm install. It is only ever fetched, never run.
    fn install(&self, folder: &str, hip: &str) {
        self.sh(&format!(
            "mkdir -p {folder}; cd {folder}
             mkdir -p lib/rocm_sysdeps/lib include/hip bin
             library() {{ file=$1; shift; gcc -shared -nostdlib -xc /dev/null -xnone -o $file -Wl,-soname,${{file##*/}} \"$@\"; }}
             library lib/rocm_sysdeps/lib/librocm_sysdeps_z.so.1
             library lib/libamdhip64.so.{hip} -Wl,--no-as-needed lib/rocm_sysdeps/lib/*.1 '-Wl,-rpath,$ORIGIN/rocm_sysdeps/lib'
             library lib/librocrand.so.1
             ln -s libamdhip64.so.{hip} lib/libamdhip64.so.7
             touch include/hip/hip_runtime.h
             head -c 30000 /dev/urandom > bin/clang"
        ));
    }

    /// A tarball of such an install, and its SHA-256.
    fn tarball(&self, name: &str, hip: &str) -> String {
        self.install(&format!("tree-{hip}"), hip);
        self.sh(&format!(
            "mkdir -p $(dirname {name}); tar czf {name} -C tree-{hip} .; sha256sum {name} | cut -c-64"
        ))
    }

    fn folder_of(&self, name: &str) -> PathBuf {
        self.hiptape(&format!("runtime path {name}")).exits(0).stdout.trim_end().into()
    }

    /// The files and links of a fetched runtime.
    fn files_of(&self, name: &str) -> String {
        let folder = self.folder_of(name);
        self.sh(&format!("cd {folder:?}; find * ! -type d | LC_ALL=C sort | xargs"))
    }

    fn lists(&self, name: &str) -> bool {
        let listing = self.hiptape("runtime list").exits(0).stdout;
        listing.lines().any(|line| line.split(' ').next() == Some(name))
    }
}

fn name_of(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}

const CATALOGUE_FILE: &str = ".config/hiptape/catalogue.toml";
