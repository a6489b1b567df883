//! `hiptape record`

mod code;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use hiptape_trace::{DataMode, Ending, Tape, TapeSet};

use crate::support::{Run, hiptape, program, release};

const RECORD: [&str; 5] = ["record", "--runtime", "6.4.3", "--device", "sim"];

#[test]
fn the_tape_is_named_after_the_program() {
    let folder = tempfile::tempdir().unwrap();
    let program = program("version", &release("6.4.3"), &[]);
    let ran =
        hiptape(RECORD).args(["--data", "hashes", "--"]).arg(program).current_dir(&folder).ran();
    assert_eq!(ran.exits(0).stderr, "hiptape: wrote version.tape\n");

    let tape = Tape::open(folder.path().join("version.tape")).unwrap();
    assert_eq!((tape.header().data, tape.ending()), (DataMode::Hashes, Some(Ending::Exited(0))));
    assert!(tape.calls().any(|call| &*call.function == "hipRuntimeGetVersion"));
}

#[test]
fn a_program_without_hip_keeps_its_output_and_status_and_gets_no_tape() {
    let folder = tempfile::tempdir().unwrap();
    let ran =
        hiptape(RECORD).args(["--", "sh", "-c", "echo hello; exit 7"]).current_dir(&folder).ran();
    assert_eq!(ran.exits(7).says("no HIP call was seen").stdout, "hello\n");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_tape_replaces_no_file_that_the_command_names() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("job.sh"), "echo ran").unwrap();
    let ran = hiptape(RECORD).args(["-o", "./job.sh", "sh", "job.sh"]).current_dir(&folder).ran();
    assert_eq!(ran.exits(2).says("which the command names").stdout, "");
}

#[test]
fn an_output_that_cannot_be_written_stops_the_program_from_starting() {
    let folder = tempfile::tempdir().unwrap();
    for output in ["missing/app.tape", ".", "/dev/null", "/proc/app.tape", "app.tape/"] {
        let ran = hiptape(RECORD).args(["-o", output, "echo", "ran"]).current_dir(&folder).ran();
        assert_eq!(ran.exits(2).says("cannot write the tape").stdout, "", "{output}");
    }
}

/// `record -o OUTPUT` as rank `rank` of an MPI job.
fn as_rank(folder: &Path, output: &str, job: &str, rank: u32) -> Command {
    let mut command = hiptape(RECORD);
    command.args(["-o", output, "--"]).arg(program("version", &release("6.4.3"), &[]));
    command.env("PMIX_NAMESPACE", job).env("PMIX_RANK", rank.to_string()).current_dir(folder);
    command
}

fn ranks(tape: &Path) -> Vec<u32> {
    let set = TapeSet::open(tape).unwrap();
    set.tapes().iter().map(|tape| tape.membership().rank.unwrap()).collect()
}

#[test]
fn recordings_that_run_at_once_keep_all_their_tapes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("x.tape"), "old").unwrap();
    // Each waits for all the others before it calls HIP, and again before it ends.
    let script = r#"meet() { touch "$1$PPID"; until [ "$(ls "$1"* | wc -l)" = 4 ]; do sleep 0.05; done; }
        meet started; "$0"; meet called"#;
    let start = |_| {
        let mut command = hiptape(RECORD);
        command.args(["-o", "x.tape", "--", "sh", "-c", script]);
        command.arg(program("version", &release("6.4.3"), &[])).current_dir(&folder);
        std::thread::spawn(move || command.ran().exits(0).stderr)
    };
    let said = [0, 1, 2, 3].map(start).map(|thread| thread.join().unwrap());
    let names: BTreeSet<_> =
        said.iter().map(|it| it.trim().strip_prefix("hiptape: wrote ").unwrap()).collect();
    assert!(names.len() == 4 && names.contains("x.tape"), "{said:?}");
    let id = |name| Tape::open(folder.path().join(name)).unwrap().membership().recording.clone();
    assert_eq!(names.iter().map(id).collect::<BTreeSet<_>>().len(), 4);
}

#[test]
fn a_rank_spares_the_finished_tape_of_another_and_a_later_job_replaces_it() {
    let folder = tempfile::tempdir().unwrap();
    let tape = folder.path().join("x.tape");
    for rank in [1, 0] {
        as_rank(folder.path(), "x.tape", "first", rank).ran().exits(0);
    }
    assert_eq!(ranks(&tape), [0, 1]);
    as_rank(folder.path(), "x.tape", "second", 3).ran().exits(0).says("wrote x.tape");
    assert_eq!(ranks(&tape), [3]);
}

#[test]
fn a_rank_can_go_in_the_name() {
    let folder = tempfile::tempdir().unwrap();
    for rank in [1, 0, 1] {
        let ran = as_rank(folder.path(), "x.{rank}.tape", "job", rank).ran();
        ran.exits(0).says(&format!("wrote x.{rank}.tape"));
    }
    let first = folder.path().join("x.0.tape");
    assert_eq!(ranks(&first), [0, 1]);
    let info = hiptape(["info", "--all", "--json"]).arg(first).ran().exits(0);
    assert_eq!(info.stdout.lines().count(), 2);
}

#[test]
fn the_tape_holds_the_runtimes_switches_and_nothing_else_of_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = as_rank(folder.path(), "x.tape", "job", 0);
    command.env("HIP_LAUNCH_BLOCKING", "1").env("HIP_API_TOKEN", "1234").env("OTHER", "1");
    command.ran().exits(0);
    let switches = Tape::open(folder.path().join("x.tape")).unwrap().switches().unwrap();
    assert_eq!(switches.variables, [("HIP_LAUNCH_BLOCKING".into(), "1".into())]);
}
