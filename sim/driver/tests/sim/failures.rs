//! Kernels that go wrong reach the runtime, and the simulator says where.

use hiptape_runtimes::{Runtime, Status};

use crate::client::{RUNTIMES, checks, newest, run};

/// What a failing check printed as errors.
fn failure(runtime: &Runtime, prefix: &str) -> String {
    let run = run(checks(runtime, prefix));
    let aborted = run.status == Status::Signalled(libc::SIGABRT);
    let returned_an_error = run.stderr.contains("synchronised: hipError");
    assert!((aborted || returned_an_error) && run.gaps.is_empty(), "{run:?}");
    run.stdout + &run.stderr
}

fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn an_overrun_is_a_memory_fault_that_names_its_place() {
    for runtime in RUNTIMES.iter() {
        let text = failure(runtime, "failure_overrun");
        let by_the_runtime = ["Memory access fault by GPU node-1", "hipErrorIllegalAddress"];
        assert!(by_the_runtime.iter().any(|words| text.contains(words)), "{text}");
        assert_mentions(
            &text,
            &[
                "hiptape: memory fault on GPU 0 writing 0x",
                "in kernel overrun(int*, unsigned long), work-group [2, 0, 0], work-item [5, 0, 0]",
                "16 bytes past the end of the nearest allocation: 4194304 bytes of device memory",
            ],
        );
    }
}

#[test]
fn managed_memory_faults_once_it_is_freed() {
    let text = failure(newest(), "failure_freed_managed_memory");
    assert_mentions(&text, &["memory fault on GPU 0 reading", "in kernel increment(int*)"]);
}

#[test]
fn memory_that_the_cpu_may_only_read_faults_on_a_write() {
    let text = failure(newest(), "failure_read_only_memory");
    assert_mentions(&text, &["writing", "16 bytes into the nearest", "of read-only host memory"]);
}

#[test]
fn an_impossible_address_is_an_aperture_violation() {
    let text = failure(&RUNTIMES[0], "failure_wild_pointer");
    assert_mentions(&text, &["reading 0xdeadbeefdeadbee0", "MEMORY_APERTURE_VIOLATION"]);
}

#[test]
fn a_failed_assertion_prints_and_stops_the_queue() {
    for runtime in RUNTIMES.iter() {
        let text = failure(runtime, "failure_assertion");
        assert_mentions(&text, &["value == 42", "trap 2 on GPU 0", "in kernel insist(int)"]);
    }
}
