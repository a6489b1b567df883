//! A scratch snapshot folder, and runs of a suite against it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use hiptape_drift::{Setup, Store};
use tempfile::TempDir;

use crate::fixture;

/// The releases that every machine can fetch.
pub(crate) const RELEASES: [&str; 6] = ["5.7.1", "6.0.2", "6.1.0", "6.3.3", "6.4.3", "7.2.4"];

pub(crate) struct Lab {
    folder: TempDir,
    environment: Vec<(&'static str, &'static str)>,
}

/// What a run printed, on both streams.
pub(crate) struct Printed(pub(crate) String);

impl Printed {
    #[track_caller]
    pub(crate) fn says(&self, text: &str) -> &Self {
        assert!(self.0.contains(text), "{text:?} is not in:\n{}", self.0);
        self
    }
}

impl Lab {
    /// An empty folder.
    pub(crate) fn new() -> Lab {
        let lab = Lab { folder: TempDir::with_prefix("a lab ").unwrap(), environment: Vec::new() };
        fs::create_dir(lab.path("snapshots")).unwrap();
        lab
    }

    /// A folder with the project's snapshots of one case, on those releases.
    pub(crate) fn with(id: &str) -> Lab {
        let (area, case) = id.split_once("::").unwrap();
        let project =
            Store::open(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("snapshots"));
        let mut stored = project.unwrap().cases(area).unwrap().remove(case).unwrap();
        let is_kept = |setup: &Setup| RELEASES.iter().any(|release| setup.to_string() == *release);
        stored.proposed = stored.accepted.within(is_kept);
        stored.accept();
        let lab = Lab::new();
        lab.store().edit_cases(area, |cases| drop(cases.insert(case.into(), stored))).unwrap();
        lab
    }

    pub(crate) fn env(mut self, name: &'static str, value: &'static str) -> Lab {
        self.environment.push((name, value));
        self
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub(crate) fn store(&self) -> Store {
        Store::open(self.path("snapshots")).unwrap()
    }

    /// The contents of every file in the snapshot folder, by name.
    pub(crate) fn files(&self) -> BTreeMap<String, String> {
        let list = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let read = |path: PathBuf| {
            (path.file_name().unwrap().display().to_string(), fs::read_to_string(path).unwrap())
        };
        list(self.path("snapshots")).flat_map(list).map(read).collect()
    }

    /// The names of the snapshots and the pending snapshots, from their `@` on.
    pub(crate) fn snapshots(&self) -> Vec<String> {
        self.files().keys().filter_map(|name| Some(name.split_once('@')?.1.to_owned())).collect()
    }

    /// Replaces some text in a file of the snapshot folder.
    pub(crate) fn spoil(&self, file: &str, old: &str, new: &str) {
        let path = self.path("snapshots").join(file);
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(old), "{old:?} is not in {file}");
        fs::write(path, text.replace(old, new)).unwrap();
    }

    /// Runs the project's suite in the lab's folder, and asserts its exit status.
    #[track_caller]
    pub(crate) fn suite(&self, arguments: &str, status: i32) -> Printed {
        self.run(&mut Command::new(env!("CARGO_BIN_EXE_hiptape-suite")), arguments, status)
    }

    /// Runs the suite of misbehaving cases, and asserts its exit status.
    #[track_caller]
    pub(crate) fn fixture(&self, arguments: &str, status: i32) -> Printed {
        self.run(
            Command::new(env::current_exe().unwrap()).env(fixture::SWITCH, "1"),
            arguments,
            status,
        )
    }

    #[track_caller]
    fn run(&self, command: &mut Command, arguments: &str, status: i32) -> Printed {
        let output = command
            .current_dir(self.folder.path())
            .args(arguments.split(' '))
            .args(["--snapshots", "snapshots", "--failed-tapes"])
            .arg(self.path("tapes"))
            .env("HIPTAPE_TEST_RUNTIME", "7.2.4")
            .env("HIPTAPE_TEST_DEVICE", "sim")
            .env_remove("CI")
            .env_remove("HIPTAPE_TEST_BUILDS")
            .env_remove("NEXTEST")
            .envs(self.environment.iter().copied())
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}:\n{printed}");
        Printed(printed)
    }
}
