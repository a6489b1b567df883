//! Counting what runtimes ask of the driver, and seeing them wait.

use crate::client::{RUNTIMES, checks, newest, pass, release};

#[test]
fn waits_are_seen_on_every_runtime() {
    for runtime in RUNTIMES.iter() {
        pass(checks(runtime, "footprint_waits"));
    }
}

#[test]
fn waits_are_seen_without_userfaultfd() {
    pass(checks(newest(), "footprint_waits").env("FORBID_USERFAULTFD", "1"));
}

#[test]
fn costs_and_memory_are_counted() {
    for runtime in RUNTIMES.iter() {
        pass(checks(runtime, "footprint_costs"));
        pass(checks(runtime, "footprint_memory"));
    }
}

#[test]
fn a_buffer_lives_while_a_dma_buf_or_a_mapping_refers_to_it() {
    pass(checks(newest(), "footprint_of_a_dma_buf"));
}

#[test]
fn the_known_leaks_and_the_known_wait_of_rocm_7_2_4_show() {
    let report = |name| pass(checks(release(name), "footprint_report"));
    assert_eq!(report("6.4.3"), "shared 0, unmapped 0, hipEventDestroy returns\npassed 1\n");
    assert_eq!(report("7.2.4"), "shared 32, unmapped 32, hipEventDestroy waits\npassed 1\n");
}
