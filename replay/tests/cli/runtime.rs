//! `hiptape runtime` and `hiptape doctor`.

mod sources;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use hiptape_runtimes::{CATALOGUE, Runtime, RuntimeSpec};

use crate::support::{Run, hiptape, release};

/// Makes the library folder of the prefix that micromamba is asked for, and goes there.
pub(crate) const INTO_PREFIX: &str =
    "while [ \"$1\" != --prefix ]; do shift; done; mkdir -p \"$2/lib\"; cd \"$2/lib\"";

/// `hiptape` on a machine with an empty cache, and no tools but those in `machine`.
pub(crate) fn on(machine: &Path, args: &[&str]) -> Command {
    let mut command = hiptape(args);
    command.env_clear().env("HIPTAPE_CACHE", machine.join("cache")).env("PATH", machine);
    // Whatever is asked for, AMD's hosts are not: nothing listens on this port.
    command.env("HIPTAPE_AMD_MIRROR", "http://127.0.0.1:0").env("HOME", machine);
    command
}

pub(crate) fn install_micromamba(machine: &Path, script: &str) {
    let tool = machine.join("micromamba");
    fs::write(&tool, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")).unwrap();
    fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn path_prints_the_folder_alone_and_a_debian_runtime_has_headers() {
    let root = release("6.4.3").root().to_owned();
    assert_eq!(
        hiptape(["runtime", "path", "6.4"]).ran().exits(0).stdout,
        format!("{}\n", root.display())
    );
    assert!(root.join("usr/include/hip/hip_runtime_api.h").is_file());
}

#[test]
fn list_shows_every_release_and_fetches_none() {
    let machine = tempfile::tempdir().unwrap();
    let listing = on(machine.path(), &["runtime", "list"]).ran().exits(0).stdout;
    for entry in CATALOGUE {
        let line = listing.lines().find(|line| line.starts_with(&entry.version.to_string()));
        assert!(line.is_some_and(|line| line.ends_with("(not fetched)")), "{listing}");
    }
}

#[test]
fn what_is_no_runtime_is_refused_with_the_choices() {
    let empty = tempfile::tempdir().unwrap();
    hiptape(["runtime", "fetch", "9.9.9"]).ran().exits(2).says("9.9.9").says("7.2.4");
    hiptape(["runtime", "path"]).arg(empty.path()).ran().exits(2).says("no libamdhip64");
    hiptape(["run", "--runtime", "all", "true"]).ran().exits(2).says("one runtime");
    hiptape(["run", "--runtime", "cuda", "--device", "sim", "true"]).ran().exits(2).says("NVIDIA");
}

#[test]
fn without_an_nvidia_gpu_cuda_is_refused_and_all_leaves_it_out() {
    let ran = hiptape(["run", "--runtime", "cuda", "true"]).env("CUDA_VISIBLE_DEVICES", "-1").ran();
    ran.exits(2).says("this machine shows no NVIDIA GPU");
    let all = RuntimeSpec::resolve_all(&[RuntimeSpec::All]).unwrap();
    let names: Vec<_> = all.iter().map(Runtime::name).collect();
    assert!(names.ends_with(&["6.4.3", "7.0.0", "7.2.4", "7.14.0"]), "{names:?}");
    assert!(!all.iter().any(Runtime::is_cuda));
}

#[test]
fn system_is_what_the_environment_names() {
    let (root, machine) = (release("6.1.0").root().to_owned(), tempfile::tempdir().unwrap());
    let ran = on(machine.path(), &["runtime", "path", "system"]).env("ROCM_PATH", &root).ran();
    assert_eq!(Path::new(ran.exits(0).stdout.trim_end()), root);
}

#[test]
fn a_missing_tool_is_named_with_its_remedy() {
    let machine = tempfile::tempdir().unwrap();
    for (version, tool) in [("7.2.4", "apt-get"), ("6.3.3", "micromamba")] {
        let fetch = on(machine.path(), &["runtime", "fetch", version]).ran();
        fetch.exits(2).says(&format!("{tool} is not on PATH")).says("--runtime FOLDER");
        let diagnosis = on(machine.path(), &["doctor"]).ran().stdout;
        assert!(diagnosis.contains(&format!("{tool} is not on PATH; install")), "{diagnosis}");
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_named_with_its_remedy() {
    let machine = tempfile::tempdir().unwrap();
    fs::write(machine.path().join("cache"), "a file, not a folder").unwrap();
    on(machine.path(), &["runtime", "fetch", "7.2.4"]).ran().exits(2).says("set HIPTAPE_CACHE");
}

#[test]
fn a_failed_or_wrong_fetch_says_why_and_does_not_count() {
    let machine = tempfile::tempdir().unwrap();
    for (ending, cause) in [
        ("touch libamdhip64.so.6.3.42134; echo the disk is full; exit 1", "the disk is full"),
        ("touch libamdhip64.so.6.3.99999", "libamdhip64.so.6.3.99999"),
    ] {
        install_micromamba(machine.path(), &format!("{INTO_PREFIX}; {ending}"));
        on(machine.path(), &["runtime", "fetch", "6.3.3"]).ran().exits(2).says(cause);
        let listing = on(machine.path(), &["runtime", "list"]).ran().stdout;
        assert!(listing.lines().skip(1).all(|line| line.ends_with("(not fetched)")), "{listing}");
    }
}

#[test]
fn a_conda_runtime_keeps_only_the_libraries_that_rocm_loads() {
    let (real, machine) = (release("6.3.3"), tempfile::tempdir().unwrap());
    let script = format!(
        "{INTO_PREFIX}; cp '{}' .; touch libnuma.so.1 libssl.so.3; ln -s libssl.so.3 libssl.so",
        real.library().display()
    );
    install_micromamba(machine.path(), &script);
    let root = on(machine.path(), &["runtime", "path", "6.3.3"]).ran().exits(0).stdout;
    let kept = Command::new("ls").arg(Path::new(root.trim_end()).join("lib")).ran().stdout;
    assert_eq!(kept, "libamdhip64.so.6.3.42134-9a63ab0\nlibnuma.so.1\n");
}

#[test]
fn micromamba_reads_the_users_settings_and_leaves_their_list_alone() {
    let machine = tempfile::tempdir().unwrap();
    fs::write(machine.path().join(".condarc"), "").unwrap();
    let register = "mkdir -p ~/.conda; pwd >> ~/.conda/environments.txt";
    let script = format!("{INTO_PREFIX}; {register}; cp ~/.condarc libamdhip64.so.6.1.40091");
    install_micromamba(machine.path(), &script);
    on(machine.path(), &["runtime", "fetch", "6.1.0"]).ran().exits(0);
    assert!(!machine.path().join(".conda").exists());
}

#[test]
fn the_default_is_the_newest_release_that_can_be_fetched() {
    let machine = tempfile::tempdir().unwrap();
    let only_6_1 = format!("{INTO_PREFIX}; touch libamdhip64.so.6.1.40091");
    install_micromamba(machine.path(), &only_6_1);
    let mut run = on(machine.path(), &["run", "/usr/bin/printenv", "HIPTAPE_LIBRARY"]);
    let library = run.ran().exits(0).stdout;
    assert!(library.contains("/6.1.0/"), "{library}");
}

#[test]
fn a_mirror_without_the_release_gets_advice() {
    let folder = tempfile::tempdir().unwrap();
    let mut fetch = hiptape(["runtime", "fetch", "7.2.4"]);
    fetch.env("HIPTAPE_CACHE", folder.path().join("cache"));
    fetch.env("HIPTAPE_DEBIAN_MIRROR", format!("file:{}", folder.path().display()));
    fetch.ran().exits(2).says("experimental").says("HIPTAPE_DEBIAN_MIRROR");
}

#[test]
fn doctor_names_each_runtimes_builds_and_those_that_cannot_compile() {
    let machine = tempfile::tempdir().unwrap();
    for version in ["6.0.2", "7.2.4"] {
        let mut add = on(machine.path(), &["runtime", "add", &format!("my-{version}")]);
        add.arg(release(version).root()).ran().exits(0);
    }
    let diagnosis = on(machine.path(), &["doctor"]).ran().exits(0).stdout;
    let rocr = release("7.2.4").builds().remove(1);
    assert!(diagnosis.contains(&format!("libhsa-runtime64.so.1.18.0 {}", rocr.id)), "{diagnosis}");
    assert!(diagnosis.contains("my-6.0.2 cannot compile with hiprtc: "), "{diagnosis}");
    assert_eq!(diagnosis.matches("hiprtc compiles").count(), 1, "{diagnosis}");
}
