//! `cargo install --git` gives a `hiptape` that does the whole triage with no checkout, for a user
//! who is not root, with spaces in every path.
//!
//! It builds hiptape again and fetches two runtimes, so `cargo test` leaves it to `cargo xtask ci`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use hiptape_preloads::Preload;

const NOBODY: u32 = 65534;

/// Up to ROCm 6.4 a call that succeeds clears the last error. From 7.0 it does not.
const PROGRAM: &str = "
import ctypes
hip = ctypes.CDLL('libamdhip64.so')
device = ctypes.c_int()
hip.hipGetDeviceCount(ctypes.byref(device))
hip.hipSetDevice(99)
hip.hipGetDevice(ctypes.byref(device))
print(hip.hipGetLastError())
";

#[test]
fn an_install_from_git_records_bisects_reduces_and_exports() {
    let top = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(&top, Permissions::from_mode(0o755)).unwrap();
    let (prefix, home) = (top.path().join("a prefix"), top.path().join("a home"));
    install_from_git(&prefix);

    fs::create_dir(&home).unwrap();
    let is_root = fs::metadata(&home).unwrap().uid() == 0;
    if is_root {
        chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let hiptape = |line: &str, code| {
        let mut command = Command::new(prefix.join("bin/hiptape"));
        command.args(line.split(' ')).current_dir(&home).env("HOME", &home);
        command.env("PATH", "/usr/bin:/bin").env_remove("LD_LIBRARY_PATH");
        command.env_remove("HIPTAPE_CACHE").env_remove("XDG_CACHE_HOME").env_remove("TMPDIR");
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        stdout_of(&mut command, code)
    };

    fs::write(home.join("app.py"), PROGRAM).unwrap();
    let both = "--device sim --runtime 6.4.3 --runtime 7.2.4";
    assert_eq!(
        hiptape("record --device sim --runtime 6.4.3 -o app.tape -- python3 app.py", 0),
        "0\n"
    );
    assert!(hiptape(&format!("bisect app.tape {both}"), 1).contains("hipGetLastError"));
    hiptape(&format!("reduce app.tape {both} -o small.tape"), 1);
    hiptape("export small.tape --format cpp -o small.cpp", 0);
    let reproducer = fs::read_to_string(home.join("small.cpp")).unwrap();
    assert!(reproducer.contains("hipSetDevice(") && reproducer.contains("hipGetLastError("));
}

fn install_from_git(prefix: &Path) {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    let repository = commit_working_tree(&scratch);

    // The two large libraries have been built once already. The others test the nested build.
    let prebuilt = scratch.join("prebuilt");
    fs::create_dir_all(&prebuilt).unwrap();
    for library in [Preload::Simulator, Preload::Recorder].map(|library| library.path().unwrap()) {
        fs::copy(&library, prebuilt.join(library.file_name().unwrap())).unwrap();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "hiptape", "--debug", "--locked", "--root"]).arg(prefix);
    cargo.arg("--git").arg(format!("file://{}", repository.display()));
    cargo.arg("--target-dir").arg(scratch.join("a target")).env("HIPTAPE_PREBUILT", prebuilt);
    stdout_of(&mut cargo, 0);
}

/// A repository whose one branch holds the workspace as it is now, committed or not.
fn commit_working_tree(scratch: &Path) -> PathBuf {
    let repository = scratch.join("hiptape.git");
    fs::create_dir_all(&repository).unwrap();
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    for line in ["init", "add --all", "commit --allow-empty --no-verify --message=Snapshot"] {
        let mut git = Command::new("git");
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", workspace).current_dir(workspace);
        git.args(["-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false"]);
        stdout_of(git.args(line.split(' ')), 0);
    }
    repository
}

#[track_caller]
fn stdout_of(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{command:?}\n{stderr}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
