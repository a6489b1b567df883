//! `hiptape test`

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::story;
use crate::support::{Run, hiptape, program, release};

/// Linked to ROCm 6.
pub(crate) static GUARDED: LazyLock<PathBuf> =
    LazyLock::new(|| program("guarded", &release("6.4.3"), &[]));

struct Project(TempDir);

impl Project {
    fn new() -> Project {
        Project(TempDir::new().unwrap())
    }

    fn hiptape(&self, line: &str) -> Command {
        let mut command = hiptape(line.split(' '));
        command.current_dir(&self.0);
        command
    }

    /// Tests the guarded program, which does `what`, under the name `app`.
    fn test(&self, options: &str, what: &str) -> Command {
        let mut command = self.hiptape(&format!("test --device sim --name app {options} --"));
        command.arg(&*GUARDED).arg(what);
        command
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join("hiptape-snapshots/programs").join(name)
    }

    /// The text of each snapshot, pending or not, in the order of their names.
    fn snapshots(&self) -> Vec<String> {
        let files = fs::read_dir(self.file("")).into_iter().flatten();
        let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        paths.retain(|path| path.to_string_lossy().contains(".snap"));
        paths.sort();
        paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }
}

#[test]
fn a_project_goes_through_accept_pass_a_changed_runtime_review_and_accept() {
    let project = Project::new();
    story::guard_a_project(project.0.path(), |line, code| {
        project.hiptape(line).ran().exits(code).stdout
    });
}

#[test]
fn one_small_snapshot_holds_wherever_nothing_changes_and_catches_other_data() {
    let project = Project::new();
    assert!(
        project.test("--runtime 6.4.3", "loop").ran().exits(1).stdout.starts_with("6.4.3: new\n")
    );
    project.test("--runtime 6.4.3 --runtime 7.2.4 --accept", "loop").ran().exits(0);
    let [snapshot] = &project.snapshots()[..] else { panic!("{:?}", project.snapshots()) };
    assert!(snapshot.contains("# 300 times:") && snapshot.lines().count() < 20, "{snapshot}");

    for name in ["app@rocm-6.4.3.snap", "manifest.rocm.jsonl"] {
        let text = fs::read_to_string(project.file(name)).unwrap();
        fs::write(project.file(name), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")))
            .unwrap();
    }
    let as_saved = project.snapshots();
    project.test("--runtime 6.3.3", "loop").ran().exits(0);
    assert_eq!(project.snapshots(), as_saved, "a run that passes writes nothing");

    let changed = project.test("--runtime 6.4.3", "loop").env("AMOUNT", "2").ran().exits(1).stdout;
    assert!(changed.contains("read_back: [600]"), "{changed}");
    project.hiptape("test --review --reject").ran().exits(0);
    assert_eq!(project.snapshots(), as_saved);
}

#[test]
fn a_program_is_replayed_on_the_major_versions_that_it_cannot_load() {
    let project = Project::new();
    project.test("--runtime 6.4.3 --accept", "null").ran().exits(0);
    let json = project.test("--runtime 6.4.3 --runtime 7.2.4 --json", "null").ran().exits(1).stdout;
    let json: Value = serde_json::from_str(&json).unwrap();
    let [old, new] = &json["runs"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!(
        [&old["outcome"], &new["outcome"], &new["recorded_on"]],
        ["same", "different", "6.4.3"]
    );
    let added = "\n+hipFreeAsync(dev_ptr: null, stream: null) -> hipSuccess\n";
    assert!(new["detail"].as_str().unwrap().contains(added), "{json}");

    let project = Project::new();
    project.test("--runtime 6.4.3 --runtime 7.2.4 --accept", "crash").ran().exits(0);
    let ending = "-> never returned\n! crashed with SIGSEGV in hipStreamQuery\n";
    assert!(project.snapshots()[1].ends_with(ending), "{:?}", project.snapshots());
}

#[test]
fn processes_read_the_same_whichever_starts_first() {
    let project = Project::new();
    project.test("--runtime 6.4.3 --accept", "workers").ran().exits(0);
    project.test("--runtime 6.4.3", "workers").ran().exits(0);
    let snapshot = &project.snapshots()[0];
    let places = ["read_back: [1]", "read_back: [2]"].map(|part| snapshot.find(part).unwrap());
    assert!(snapshot.contains("## process 2\n") && places.is_sorted(), "{snapshot}");
}

#[test]
fn each_gpu_is_a_run_of_its_own() {
    let project = Project::new();
    fs::write(project.0.path().join("app.py"), story::PROGRAM).unwrap();
    let line = "test --runtime 6.0.2 --sim-arch gfx1030,gfx942,gfx1201 --accept -- python3 app.py";
    let text = project.hiptape(line).ran().exits(0).stdout;
    assert!(text.contains("6.0.2+sim-gfx942: same\n6.0.2+sim-gfx1201: skipped\n"), "{text}");
    assert_eq!(project.snapshots().len(), 1);
    project.hiptape("test --runtime 6.0.2 --sim-arch gfx1201 -- python3 app.py").ran().exits(2);
}

#[test]
fn what_cannot_be_told_is_neither_a_pass_nor_accepted() {
    let project = Project::new();
    let says = |command: &mut Command, why: &str| {
        let text = command.ran().exits(2).stdout;
        assert!(text.starts_with("6.4.3: could not tell\n") && text.contains(why), "{text}");
        assert_eq!(project.snapshots(), [""; 0]);
    };
    let options = "--runtime 6.4.3 --accept";
    says(&mut project.test(options, "random"), "it varies from run to run");
    says(project.test(options, "share").env("HIPTAPE_SIM_DISABLE", "ipc"), "unsupported: ");
    says(&mut project.hiptape("test --device sim --runtime 6.4.3 -- false"), "it made no HIP call");
    says(
        &mut project.hiptape("test --device sim --runtime 6.4.3 --time-limit 1 -- sleep 600"),
        "--time-limit",
    );
    project.test(&format!("{options} --ignore-data"), "random").ran().exits(0);
}

#[test]
fn bad_input_is_named() {
    let project = Project::new();
    let refuses = |line, why| drop(project.hiptape(line).ran().exits(2).says(why));
    refuses("test --review", "there is no snapshot folder at hiptape-snapshots");
    refuses("test --runtime 6.4.3 -- ./absent", "cannot start \"./absent\"");
    refuses("test --name ../up -- true", "letters, digits");
    refuses("test --ignore hipNothing -- true", "HIP has no such function");
    refuses("drift 6.4.3 7.2.4 --snapshots hiptape-snapshots", "there are no accepted snapshots");
    fs::create_dir(project.file("")).unwrap();
    fs::write(project.file("app@rocm-6.4.3.snap"), "<<<<<<< HEAD").unwrap();
    refuses("test --runtime 6.4.3 -- true", "app@rocm-6.4.3.snap");
}
