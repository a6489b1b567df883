//! The tape survives the program, and the program survives the tape.

use hiptape_record::{DataMode, Recording};
use hiptape_trace::{Call, Ending, Tape};

use crate::support::*;

#[test]
fn a_hundred_kills_lose_no_call_that_returned() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = bare(case(&newest(), "processes.hip", "kills"), folder.path().join("test.tape"))
        .output()
        .unwrap();
    assert_success(&outcome);
    let mut in_flight = 0;
    assert_eq!(stdout(&outcome).lines().count(), 100);
    for (pid, returned) in stdout(&outcome).lines().map(|line| line.split_once(' ').unwrap()) {
        let tape = Tape::open(folder.path().join(format!("test.{pid}.tape"))).unwrap();
        let (mut entered, mut finished) = (0, 0);
        for call in tape.calls().filter(|call| &*call.function == "hipGetErrorName") {
            assert_eq!((first_argument(&call), finished), (entered, entered));
            entered += 1;
            finished += u64::from(call.result.is_some());
        }
        let returned: u64 = returned.parse().unwrap();
        assert!(
            returned <= finished && entered <= returned + 1,
            "{returned}, {finished}, {entered}"
        );
        assert_eq!(tape.doubts(), [""; 0]);
        in_flight += entered - finished;
    }
    assert!(in_flight > 0);
}

#[test]
fn the_call_in_flight_is_the_last_on_the_tape() {
    for (name, ending) in [("segfault", Ending::Signalled(11)), ("exits", Ending::Exited(3))] {
        let run = Run::of(case(&newest(), "processes.hip", name), DataMode::Full);
        let calls: Vec<Call> = run.tape().calls().collect();
        let [.., before, last] = &calls[..] else { panic!("{calls:?}") };
        assert!(before.succeeded());
        assert_eq!((&*last.function, last.result()), ("hipUserObjectRelease", None));
        assert_eq!(run.tape().ending(), Some(ending));
    }
}

#[test]
fn a_tape_that_cannot_grow_says_so_and_keeps_its_start() {
    // The limit on file size stands in for a full disk, which only root could make. It is set once the
    // simulator has its own files.
    let code = "
import resource
hip.hipSetDevice(0)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
for device in range(1, 100_000):
    hip.hipSetDevice(device)
print('done')";
    let run = Run::of(python(&newest(), code), DataMode::Full);
    assert_success(&run.outcome);
    assert_eq!(stdout(&run.outcome), "done\n");
    assert_eq!(stderr(&run.outcome).matches("later calls are not recorded").count(), 1);
    let kept: Vec<u64> = run.calls("hipSetDevice").iter().map(first_argument).collect();
    assert!((1..100_000).contains(&kept.len()) && kept.iter().copied().eq(0..kept.len() as u64));
    assert_ne!(run.tape().doubts(), [""; 0]);
}

#[test]
fn a_tape_that_cannot_be_made_does_not_stop_the_program() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().join("missing/test.tape"), folder.path().to_owned()] {
        let recorded =
            Recording::new(case(&newest(), "data.hip", "launch"), path).output().unwrap();
        assert_success(&recorded.outcome);
        assert_eq!((recorded.called_hip, recorded.tapes.len()), (true, 0));
        assert_eq!(stderr(&recorded.outcome).matches("no call is recorded").count(), 1);
    }
}
