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

/// The project's known changes that are likely for a program, by their places.
fn likely(mut usage: Usage, program: &[&str]) -> Vec<String> {
    program.iter().for_each(|line| usage.add(line));
    let findings = Impact::assess(project(), &usage, MID, NEW).findings.into_iter();
    findings.filter(|it| it.likelihood == Likely).map(|it| it.change.place()).collect()
}

#[test]
fn a_tape_from_either_side_of_a_change_meets_it() {
    let free = |result| format!("hipFreeAsync(dev_ptr: null, stream: null) -> {result}");
    let both = ["pool::free_of_null", "probe::hipFreeAsync, dev_ptr null"];
    assert_eq!(likely(Usage::recorded_on(NEW), &[&free("hipSuccess")]), both);
    assert_eq!(likely(Usage::recorded_on(MID), &[&free("hipErrorInvalidValue")]), both);
    assert_eq!(likely(Usage::default(), &[&free("hipSuccess")]), both);
    assert!(likely(Usage::recorded_on(MID), &[&free("hipSuccess")]).is_empty());
}

#[test]
fn a_launch_is_judged_by_its_streams_device_and_not_by_its_kernels_arguments() {
    let launch = "hipLaunchKernel(function_address: function#1 \"k\", numBlocks: {x: 4, y: 1, z: 1}, \
        dimBlocks: {x: 64, y: 1, z: 1}, args: [device#1, 7], sharedMemBytes: 256, stream: stream#1) -> hipSuccess";
    let select = |device| format!("hipSetDevice(deviceId: {device}) -> hipSuccess");
    let create =
        "hipStreamCreateWithFlags(flags: hipStreamNonBlocking) -> hipSuccess, stream: stream#1";
    let on =
        |device| likely(Usage::recorded_on(MID), &[&select(1), create, &select(device), launch]);
    assert_eq!(on(0), ["launch::on_a_stream_of_another_device"]);
    assert_eq!(on(1), [""; 0]);
}

#[test]
fn the_last_error_matters_only_while_one_is_waiting() {
    let fail = "hipSetDevice(deviceId: 99) -> hipErrorInvalidDevice";
    let (peek, get) = ("hipPeekAtLastError() -> hipSuccess", "hipGetLastError() -> hipSuccess");
    let taken = "hipGetLastError() -> hipErrorInvalidDevice";
    let on_old = |program: &[&str]| likely(Usage::recorded_on(MID), program);
    assert_eq!(on_old(&[fail, SYNC, peek]), ["error::last_outlives_a_success"]);
    assert_eq!(on_old(&[fail, taken, SYNC, get]), [""; 0]);
}

#[test]
fn an_attribute_that_is_known_to_be_unchanged_is_no_trigger() {
    let ask = |name| {
        format!(
            "hipDeviceGetAttribute(attr: hipDeviceAttribute{name}, deviceId: 0) -> hipSuccess, pi: <fact>"
        )
    };
    let has_it = |name| {
        likely(Usage::recorded_on(NEW), &[&ask(name)]).contains(&"device::attributes".into())
    };
    assert!(has_it("NumberOfXccs") && !has_it("WarpSize"));
}

#[test]
fn a_symbol_whose_meaning_changed_is_warned_of() {
    let warnings = |symbol: &str, from| {
        let mut usage = Usage::default();
        let name = symbol.trim_end_matches("R0600");
        usage.add_call(&format!("{name}() -> hipSuccess"), symbol, 0);
        let warnings = Impact::assess(&Folder::new().history(), &usage, from, NEW).warnings;
        Vec::from_iter(warnings.into_iter().map(|it| (it.message, it.changes)))
    };
    let five = hiptape_drift::Column::Rocm(5, 7, 1);
    assert!(
        matches!(&warnings("hipGetDeviceProperties", five)[..], [(text, true)] if text.contains("dlsym"))
    );
    assert!(matches!(&warnings("hipGetDeviceProperties", MID)[..], [(_, false)]));
    assert!(
        warnings("hipPointerGetAttributes", five)[0]
            .0
            .starts_with("hipMemoryTypeHost goes from 0 to 1")
    );
    assert!(warnings("hipDrvGraphAddMemsetNode", MID)[0].0.contains("of hipMemsetParams"));
    for symbol in ["hipGetDevicePropertiesR0600", "hipPointerGetAttributes", "hipMemcpy"] {
        assert_eq!(warnings(symbol, MID), []);
    }
}

#[test]
fn the_footprint_reaches_a_program_and_its_notices_are_no_failure() {
    let folder = Folder::new();
    let lost = |bytes| format!("## hipFreeAsync in rounds\n# lost: {bytes}");
    folder.change("footprint::leak", &lost(0), &lost(4096));
    let packets = |count| format!("## hipDeviceSynchronize once\n# packets: {count}");
    folder.change("cost::sync", &packets(1), &packets(2));
    let impact = |line| {
        let mut usage = Usage::default();
        usage.add(line);
        Impact::assess(&folder.history(), &usage, MID, NEW)
    };
    assert_eq!(impact(FREE).findings[0].change.case, "footprint::leak");
    assert!(
        impact(SYNC).is_empty() && impact(SYNC).text(false).to_string().starts_with("Notices\n")
    );
}
