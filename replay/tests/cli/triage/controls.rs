//! What keeps a release from being blamed for chance, for the machine, or for its age.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::footprint::record_on;
use super::{Desk, HOME, mentions};
use crate::support::{Run, program, release};

#[test]
fn an_answer_with_two_outcomes_is_never_a_releases_fault() {
    let desk = record_on(HOME, "coin");
    for _ in 0..4 {
        let ran = desk.run("bisect app.tape --device sim --runtime 6.4.3 --runtime 7.2.4");
        assert!(matches!(ran.code, Some(0 | 2)), "{ran:?}");
    }
}

#[test]
fn what_the_tapes_own_release_does_too_is_not_blamed_on_another() {
    let desk = Desk::record("nudge").without("hipLaunchKernel");
    let report = desk.replay("7.2.4", "", 2);
    assert_eq!(report["findings"][0]["blame"], "control");
    assert!(mentions(&report["unchecked"], "read-backs that no replay repeats"));
}

#[test]
fn a_destroyed_handle_is_named() {
    let ran = record_on(HOME, "destroyed").run("replay app.tape --device sim --runtime 6.4.3");
    assert!(ran.stdout.contains("the stream was destroyed one call earlier"), "{ran:?}");
}

#[test]
fn a_replay_has_the_tapes_switches_and_core_limit() {
    let desk = Desk(tempfile::tempdir().unwrap());
    let mut record = desk.command("record --device sim --runtime 6.4.3 -o app.tape --");
    record.arg(program("triage", &release(HOME), &[])).arg("nudge");
    record.env("HIP_LAUNCH_BLOCKING", "1").ran().exits(0);
    let mut replay = desk.command("replay app.tape --device sim --runtime 6.4.3 -o replay.tape");
    replay.args(["--switch", "HSA_ENABLE_SDMA=0"]).env("GPU_MAX_HW_QUEUES", "2");
    assert!(replay.ran().exits(0).stdout.contains("--switch GPU_MAX_HW_QUEUES=2"));
    let switches = |tape| hiptape_trace::Tape::open(desk.path(tape)).unwrap().switches().unwrap();
    let replayed = switches("replay.tape");
    let names: Vec<_> = replayed.variables.iter().map(|(name, _)| name.as_str()).collect();
    assert!(
        names.contains(&"HIP_LAUNCH_BLOCKING") && names.contains(&"HSA_ENABLE_SDMA"),
        "{names:?}"
    );
    assert!(!names.contains(&"GPU_MAX_HW_QUEUES"));
    assert_eq!(replayed.core_limit == 0, switches("app.tape").core_limit == 0);
}

#[test]
fn the_simulated_gpu_follows_the_tape() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/programs/triage.hip");
    let program = hiptape_kernels::program(source, &release(HOME), "gfx1100", &[]).unwrap();
    let desk = Desk::record_on(HOME, "", &program, "nudge");
    assert_eq!(desk.replay(HOME, "", 0)["device"], "the simulated gfx1100");
    assert!(mentions(
        &desk.replay(HOME, "--sim-arch gfx1030", 2)["unsupported"],
        "`--sim-arch gfx1100`"
    ));
}

#[test]
fn bisect_passes_over_releases_that_predate_the_code_unless_they_are_named() {
    let newer = program("triage", &release(HOME), &["-mcode-object-version=6", "-nogpulib", "-w"]);
    let desk = Desk::record_on(HOME, "", &newer, "nudge");
    let report = desk.report("bisect app.tape", 0);
    let passed_over = report["passed_over"].as_array().unwrap().iter();
    assert_eq!(
        passed_over.map(|it| &it["runtime"]).collect::<Vec<_>>(),
        ["5.7.1", "6.0.2", "6.1.0"]
    );
    desk.report("bisect app.tape --runtime 6.1.0 --runtime 6.4.3", 2);
}

#[test]
fn a_long_list_is_halved() {
    let (desk, mut catalogue) = (record_on(HOME, "attribute"), String::new());
    let names: Vec<_> = (10..30).map(|day| format!("7.13.0a202604{day}")).collect();
    for (position, name) in names.iter().enumerate() {
        let root = release(if position < 13 { "6.1.0" } else { "6.3.3" }).root().to_owned();
        catalogue += &format!("[[runtime]]\nname = {name:?}\nsource.folder = {root:?}\n");
    }
    fs::write(desk.path("catalogue.toml"), catalogue).unwrap();
    let mut bisect = desk.command("bisect app.tape --device sim --json");
    bisect.args(names.iter().flat_map(|name| ["--runtime", name]));
    let ran = bisect.env("HIPTAPE_CATALOGUE", desk.path("catalogue.toml")).ran().exits(1);
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let change = &report["changes"][0];
    assert_eq!(json!([change["from"], change["to"]]), json!(names[12..14]));
    assert!(report["replays"].as_array().unwrap().len() <= 7, "{report}");
    assert!(mentions(&report["unchecked"], "--exhaustive"));
}
