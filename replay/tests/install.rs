//! `cargo install --git` and the archive each give a `hiptape` that guards a project and does the whole
//! triage with no checkout, for a user who is not root, with spaces in every path.
//!
//! It builds hiptape twice and fetches two runtimes, so `cargo test` leaves it to `cargo xtask ci`.

mod story;

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use hiptape_preloads::Preload;

const NOBODY: u32 = 65534;

#[test]
fn an_installed_hiptape_does_the_whole_job_with_no_checkout() {
    let top = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(&top, Permissions::from_mode(0o755)).unwrap();
    let home = top.path().join("a home");
    let is_root = fs::metadata(&top).unwrap().uid() == 0;
    let make_folder = |folder: &Path| {
        fs::create_dir(folder).unwrap();
        if is_root {
            chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    };
    make_folder(&home);

    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    let prefixes = ["from git", "from the archive"].map(|name| top.path().join(name));
    install_from_git(&scratch, &prefixes[0]);
    install_from_archive(&scratch, &prefixes[1]);
    for prefix in &prefixes {
        let project = home.join(prefix.file_name().unwrap());
        make_folder(&project);
        let hiptape = |line: &str, code| {
            let mut command = Command::new(prefix.join("bin/hiptape"));
            command.args(line.split(' ')).current_dir(&project).env("HOME", &home);
            command.env("PATH", "/usr/bin:/bin").env_remove("LD_LIBRARY_PATH");
            command.env_remove("HIPTAPE_CACHE").env_remove("XDG_CACHE_HOME").env_remove("TMPDIR");
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            stdout_of(&mut command, code)
        };
        story::guard_a_project(&project, hiptape);
        triage(&project, hiptape);
        // Only a release build carries the snapshots, and the archive's is the one here.
        if *prefix == prefixes[1] {
            assert!(hiptape("drift 6.4.3 7.2.4", 1).contains("Listed by AMD"));
            assert!(
                hiptape("impact app.tape --to 7.2.4", 1).starts_with("Likely\n  hipGetLastError")
            );
            hiptape("report -o map.html", 0);
            assert!(fs::read_to_string(project.join("map.html")).unwrap().contains("NVIDIA H100"));
        }
    }
}

fn triage(project: &Path, hiptape: impl Fn(&str, i32) -> String) {
    let both = "--device sim --runtime 6.4.3 --runtime 7.2.4";
    assert_eq!(
        hiptape("record --device sim --runtime 6.4.3 -o app.tape -- python3 app.py", 0),
        "0\n"
    );
    assert!(hiptape(&format!("bisect app.tape {both}"), 1).contains("hipGetLastError"));
    hiptape(&format!("reduce app.tape {both} -o small.tape"), 1);
    hiptape("export small.tape --format cpp -o small.cpp", 0);
    let reproducer = fs::read_to_string(project.join("small.cpp")).unwrap();
    assert!(reproducer.contains("hipSetDevice(") && reproducer.contains("hipGetLastError("));
}

/// A folder with the two large libraries, which have been built once already. The others test the
/// nested build.
fn prebuilt(scratch: &Path) -> PathBuf {
    let prebuilt = scratch.join("prebuilt");
    fs::create_dir_all(&prebuilt).unwrap();
    for library in [Preload::Simulator, Preload::Recorder].map(|library| library.path().unwrap()) {
        fs::copy(&library, prebuilt.join(library.file_name().unwrap())).unwrap();
    }
    prebuilt
}

fn install_from_archive(scratch: &Path, prefix: &Path) {
    let mut dist = Command::new(env!("CARGO"));
    dist.args(["xtask", "dist", "--output"]).arg(scratch.join("dist")).current_dir(workspace());
    // The test is of what the archive holds, not of its speed.
    dist.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("HIPTAPE_PREBUILT", prebuilt(scratch));
    let archive = stdout_of(&mut dist, 0);
    fs::create_dir(prefix).unwrap();
    let mut tar = Command::new("tar");
    stdout_of(tar.args(["--strip-components=1", "-xzf", archive.trim_end(), "-C"]).arg(prefix), 0);
}

fn install_from_git(scratch: &Path, prefix: &Path) {
    let repository = commit_working_tree(scratch);
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "hiptape", "--debug", "--locked", "--root"]).arg(prefix);
    cargo.arg("--git").arg(format!("file://{}", repository.display()));
    // The workspace's own build has most of the dependencies.
    cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(""));
    stdout_of(cargo.env("HIPTAPE_PREBUILT", prebuilt(scratch)), 0);
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A repository whose one branch holds the workspace as it is now, committed or not.
fn commit_working_tree(scratch: &Path) -> PathBuf {
    let repository = scratch.join("hiptape.git");
    fs::create_dir_all(&repository).unwrap();
    let workspace = workspace();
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
