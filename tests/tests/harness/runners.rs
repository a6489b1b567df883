//! What a CI farm relies on: lists, nextest and JUnit.

use std::fs;

use crate::lab::Lab;

crate::tests![
    skips_are_decided_while_listing,
    nextest_never_takes_a_skip_for_a_pass,
    several_runtimes_give_a_test_for_each,
    a_sample_changes_with_its_salt_and_repeats_with_it,
    junit_has_passes_failures_and_skips,
    a_filter_that_matches_nothing_is_an_error_only_for_xtask,
];

fn skips_are_decided_while_listing() {
    let lab = Lab::new();
    let list = "--list --format terse --ignored --runtime 5.7.1";
    let declared =
        "fixture::undefined: test\nfixture::random: test\nfixture::declares_new_function: test\n";
    assert_eq!(lab.fixture(list, 0).0, declared);
    // From now on the manifest knows of the skip that is not declared.
    lab.fixture("calls_new_function --runtime 5.7.1", 0);
    assert_eq!(lab.fixture(list, 0).0, format!("{declared}fixture::calls_new_function: test\n"));
}

fn nextest_never_takes_a_skip_for_a_pass() {
    Lab::new()
        .env("NEXTEST", "1")
        .fixture("--exact fixture::calls_new_function --runtime 5.7.1", 2);
}

fn several_runtimes_give_a_test_for_each() {
    let (lab, runtimes) = (Lab::new(), "--runtime 6.4.3 --runtime 7.2.4");
    let listed = lab.fixture(&format!("one_gpu --list --format terse {runtimes}"), 0);
    assert_eq!(listed.0, "fixture::sees_one_gpu@6.4.3: test\nfixture::sees_one_gpu@7.2.4: test\n");
    lab.fixture(&format!("--exact fixture::sees_one_gpu@6.4.3 --accept {runtimes}"), 0);
    assert_eq!(lab.snapshots(), ["rocm-6.4.3.snap"]);
}

fn a_sample_changes_with_its_salt_and_repeats_with_it() {
    let lab = Lab::new();
    let list = |options| lab.suite(&format!("event:: --list --format terse {options}"), 0).0;
    let [all, first, again, second] =
        ["--one-in 1", "--one-in 2 --salt a", "--one-in 2 --salt a", "--one-in 2 --salt b"]
            .map(list);
    assert!(first == again && first != second, "{first}\n{second}");
    assert!((1..all.lines().count()).contains(&first.lines().count()), "{first}");
}

fn junit_has_passes_failures_and_skips() {
    let lab = Lab::new();
    lab.fixture("ed --skip scripted --skip cured --accept --junit out/junit.xml", 1);
    let xml = fs::read_to_string(lab.path("out/junit.xml")).unwrap();
    for part in [
        r#"<testsuite name="7.2.4" tests="3""#,
        r#"<failure message="it crashed with SIGSEGV in hipGetDeviceCount""#,
        r#"<skipped message="undefined: it reads freed memory""#,
    ] {
        assert!(xml.contains(part), "{part} is not in {xml}");
    }
}

/// `cargo test` hands one filter to every package, and most of them have no such test.
fn a_filter_that_matches_nothing_is_an_error_only_for_xtask() {
    let lab = Lab::new();
    lab.suite("no_such_case", 0);
    lab.suite("no_such_case --require-match", 2).says("no case matches");
}
