//! `hiptape record`

use hiptape_trace::{DataMode, Ending, Tape};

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
