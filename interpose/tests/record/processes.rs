//! Threads, processes, callbacks, and calls outside `main`.

use std::collections::BTreeMap;
use std::fs;

use hiptape_record::Recording;
use hiptape_runtimes::Runtime;
use hiptape_trace::{Ending, Tape, Value};

use crate::support::*;

fn marks(tape: &Tape) -> Vec<u64> {
    tape.calls()
        .filter(|call| &*call.function == "hipSetDevice")
        .map(|call| first_argument(&call))
        .collect()
}

fn record_case(name: &str) -> Run {
    record(case(&newest(), "processes.hip", name))
}

#[test]
fn calls_before_main_and_after_atexit() {
    let run = record_case("lifetime");
    assert_eq!(marks(run.tape()), [1, 2, 3, 4]);
    assert_eq!(functions(run.tape()).last().unwrap(), "hipGetErrorName");
}

#[test]
fn each_thread_keeps_its_order() {
    let mut threads = BTreeMap::<u32, Vec<u64>>::new();
    for call in record_case("threads").calls("hipSetDevice") {
        threads.entry(call.id.thread).or_default().push(first_argument(&call));
    }
    let mut threads = Vec::from_iter(threads.into_values());
    threads.sort();
    assert_eq!((threads.len(), threads.concat()), (8, Vec::from_iter(0..40_000)));
}

#[test]
fn a_forked_child_has_its_own_tape_with_its_parents_kernels() {
    let run = record_case("forks");
    let [parent, child] = &run.tapes[..] else { panic!("{} tapes", run.tapes.len()) };
    assert_eq!((marks(parent), parent.ending()), (vec![1], Some(Ending::Exited(0))));
    assert_eq!((child.header().parent_pid, child.ending()), (parent.header().pid, None));
    assert_eq!(functions(child), ["hipLaunchKernel", "hipDeviceSynchronize"]);
    assert_eq!(&*child.calls().next().unwrap().function, "__hipRegisterFatBinary");
    assert!(child.calls().any(
        |call| matches!(call.args.get("args"), Some(Value::Arguments(list)) if list.len() == 1)
    ));
}

#[test]
fn scripts_subprocesses_and_exec_on_every_runtime() {
    let subprocess = "
import subprocess
hip.hipSetDevice(3)
subprocess.run(sys.argv[1:], check=True)";
    for runtime in Runtime::catalogue().unwrap() {
        let script = ["sh", "-c", "\"$0\" execs; exit $?"];
        let run = record(python(&runtime, subprocess).args(script).arg(build(
            "processes.hip",
            &runtime,
            &[],
        )));
        let mut marks = Vec::from_iter(run.tapes.iter().map(marks));
        marks[1..].sort();
        assert_eq!(marks, [[3], [1], [2]], "on {runtime}");
    }
}

#[test]
fn a_callbacks_calls_are_the_programs_and_the_runtimes_are_not() {
    for runtime in [release("5.7.1"), newest()] {
        let run = record(case(&runtime, "processes.hip", "callbacks"));
        let marks = run.calls("hipSetDevice");
        assert_eq!(Vec::from_iter(marks.iter().map(first_argument)), [1, 2, 2]);
        assert_eq!((marks[0].depth, run.calls("hipUserObjectRelease").len()), (1, 1));
        let given = run.calls("hipLaunchHostFunc")[0].args.get("fn").unwrap().bits();
        assert!(
            marks[1..].iter().all(|call| call.callback.map(|callback| callback.function) == given)
        );
    }
}

#[test]
fn an_old_tape_is_replaced_only_by_a_new_one() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "old").unwrap();
    let recorded = Recording::new(launch(&newest(), "true"), &file).output().unwrap();
    assert_eq!(
        (recorded.called_hip, recorded.tapes.len(), fs::read(&file).unwrap()),
        (false, 0, b"old".to_vec())
    );

    let recorded =
        Recording::new(python(&newest(), "hip.hipSetDevice(0)"), &file).output().unwrap();
    assert_eq!(recorded.tapes, [file.path()]);
    assert_eq!(marks(&Tape::open(&file).unwrap()), [0]);
}

#[test]
fn a_gap_of_the_simulator_marks_the_tape() {
    let program = case(&newest(), "data.hip", "shapes").env("HIPTAPE_SIM_DISABLE", "images");
    let run = Run::of(program, hiptape_record::DataMode::Full);
    assert!(run.tape().gaps().any(|gap| gap.contains("images")), "{}", stderr(&run.outcome));
}
