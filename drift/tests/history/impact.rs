//! Which changes a program is told of, and in what order.

use hiptape_drift::Likelihood::{self, Likely, Possible, Unlikely};
use hiptape_drift::{Impact, Usage};

use crate::folder::*;

const BEGIN: &str = "hipStreamBeginCapture(stream: stream#1) -> hipSuccess";
const END: &str = "hipStreamEndCapture(stream: stream#1) -> hipSuccess";
const SYNC: &str = "hipDeviceSynchronize() -> hipSuccess";
const FREE: &str = "hipFreeAsync(ptr: device#7, stream: stream#2) -> hipSuccess";

fn impact(program: &[&str]) -> Impact {
    let folder = Folder::new();
    folder.change("runtime::exports", "# hipFreeAsync\n# hipOld", "# hipFreeAsync\n# hipInit");
    folder.change("memory::free_null", FREE_FAILS, FREE_WORKS);
    let refused = SYNC.replace("hipSuccess", "hipErrorStreamCaptureUnsupported");
    folder.change("capture::sync", &format!("{BEGIN}\n{SYNC}"), &format!("{BEGIN}\n{refused}"));
    let mut usage = Usage::default();
    program.iter().for_each(|line| usage.add(line));
    Impact::assess(&folder.history(), &usage, MID, NEW)
}

#[track_caller]
fn assert_ranks(program: &[&str], expected: &[(&str, Likelihood)]) {
    let findings = impact(program).findings;
    let ranks = findings.iter().map(|finding| (finding.change.case.as_str(), finding.likelihood));
    assert_eq!(Vec::from_iter(ranks), expected);
}

#[test]
fn only_functions_that_the_program_calls_are_listed() {
    assert_ranks(&[FREE], &[("memory::free_null", Unlikely)]);
    assert_ranks(&[BEGIN, END], &[]);
}

#[test]
fn a_program_that_does_what_the_case_does_sees_it_first() {
    assert_ranks(
        &[BEGIN, END, SYNC, FREE, FREE_FAILS],
        &[("memory::free_null", Likely), ("capture::sync", Unlikely)],
    );
    assert_ranks(
        &[BEGIN, SYNC, END, FREE],
        &[("capture::sync", Likely), ("memory::free_null", Unlikely)],
    );
}

#[test]
fn a_variant_of_the_function_is_a_weaker_sign() {
    let folder = Folder::new();
    let query = "hipStreamQuery(stream: stream#1) -> hipSuccess";
    folder.change("stream::query", query, &query.replace("hipSuccess", "hipErrorNotReady"));
    let mut usage = Usage::default();
    usage.add(&query.replace("Query", "Query_spt"));
    assert_eq!(
        Impact::assess(&folder.history(), &usage, MID, NEW).findings[0].likelihood,
        Possible
    );
}

#[test]
fn removed_and_untested_functions_are_named() {
    let impact = impact(&["hipOld() -> hipSuccess", "hipInit(flags: 0) -> hipSuccess", FREE]);
    assert_eq!((impact.missing, impact.unknown), (vec!["hipOld".into()], vec!["hipInit".into()]));
}

#[test]
fn a_probes_label_says_what_its_change_takes() {
    const MALLOC: &str = "hipHostMalloc(size: 64, flags: hipHostMallocDefault) -> hipSuccess";
    let odd_flags = MALLOC.replace("hipHostMallocDefault", "0xffffffff");
    let before = format!("## flags all bits\n{odd_flags}\n## in global capture\n{MALLOC}");
    let folder = Folder::new();
    folder.change(
        "probe::hipHostMalloc",
        &before,
        &before.replace("hipSuccess", "hipErrorUnknown"),
    );
    let likely = |program: &[&str]| {
        let mut usage = Usage::default();
        program.iter().for_each(|line| usage.add(line));
        let findings = Impact::assess(&folder.history(), &usage, MID, NEW).findings.into_iter();
        let likely = findings.filter(|finding| finding.likelihood != Unlikely);
        Vec::from_iter(likely.filter_map(|finding| finding.change.section))
    };
    assert!(likely(&[MALLOC]).is_empty());
    assert_eq!(likely(&[BEGIN, MALLOC]), ["in global capture"]);
    assert_eq!(likely(&[&odd_flags]), ["flags all bits"]);
}
