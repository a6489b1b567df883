//! The report: its data, and the page in headless Chromium and Firefox.
//!
//! `tests/browser` has the steps that a reader takes. `CHROMIUM` and `FIREFOX` may name the browsers.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use hiptape_drift::cli::write_report;
use hiptape_drift::{Absence, Column, Drift, History, Setup};
use serde_json::Value;

use crate::folder::*;

const MARKUP: &str = "</script><img src=x onerror=document.body.remove()>";

fn page(history: &History) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    write_report(history, file.path()).unwrap();
    fs::read_to_string(file).unwrap()
}

fn data(page: &str) -> Value {
    let (_, rest) = page.split_once("<script id=\"data\" type=\"application/json\">").unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

static PROJECTS_PAGE: LazyLock<String> = LazyLock::new(|| page(project()));

/// A history with one change of each sort. Some cases have the names of the suite's, for AMD's notes.
fn sample() -> History {
    let folder = Folder::new();
    let (old, all) = ("5.7.1 6.0.2 6.3.3 6.4.3", "5.7.1 6.0.2 6.3.3 6.4.3 7.2.4 cuda-13.0");
    let change =
        |id, before: &str, after: &str| folder.run(id, old, before).run(id, "7.2.4", after);
    let exports = "hipDrvGraphAddMemsetNode hipEventRecord hipFree hipFreeAsync hipGetLastError hipInit \
        hipMalloc hipMallocAsync hipPeekAtLastError hipStreamBatchMemOp hipStreamDestroy hipStreamWaitEvent";
    let exports =
        |more| String::from_iter(exports.split(' ').chain([more]).map(|it| format!("# {it}\n")));
    change("runtime::exports", &exports("hipOld"), &exports("hipNew"));
    folder.run("memory::plain", all, "hipMalloc(size: 4) -> hipSuccess, ptr: device#1");

    change("pool::free_of_null", FREE_FAILS, &format!("{FREE_WORKS}\n# {MARKUP}"));
    folder.set_on_gpu("pool::free_of_null", "an H100", FREE_WORKS);
    folder.run("pool::free_of_null", "6.4.3+sim-gfx942 7.2.4+sim-gfx942", FREE_FAILS);
    let allocate = |result| format!("hipMallocAsync(size: 0, stream: null) -> {result}");
    change("pool::empty", &allocate("hipErrorInvalidValue"), &allocate("hipSuccess"));
    folder.run("pool::empty", "6.4.3+sim-gfx942", &allocate("hipSuccess"));
    folder.run("pool::empty", "7.2.4+sim-gfx942", &allocate("hipErrorOutOfMemory"));
    folder.set("pool::empty", &[CUDA], Err(Absence::Skipped("it is ROCm's own".into())));
    folder.run("pool::plain", all, "hipMallocAsync(size: 4, stream: null) -> hipSuccess");

    let batch = |result| {
        let section = |label| format!("## {label}\nhipStreamBatchMemOp(count: 1) -> {result}\n");
        ["valid", "in global capture", "in relaxed capture"].map(section).concat()
    };
    change("probe::hipStreamBatchMemOp", &batch("hipSuccess"), &batch("hipErrorInvalidValue"));
    let node = |members| {
        let section = |label| {
            format!(
                "## {label}\nhipDrvGraphAddMemsetNode(memsetParams: {{{members}}}) -> hipSuccess\n"
            )
        };
        ["valid", "ctx null"].map(section).concat()
    };
    change(
        "probe::hipDrvGraphAddMemsetNode",
        &node("pitch: 256, height: 1"),
        &node("height: 1, pitch: 256"),
    );
    let last = |it| {
        format!("# about: hipGetLastError\nhipPeekAtLastError() -> {it}\nhipGetLastError() -> {it}")
    };
    change("error::last_outlives_a_success", &last("hipSuccess"), &last("hipErrorOutOfMemory"));

    let works = |function| format!("{function}(stream: null) -> hipSuccess");
    let crash =
        |it| format!("{it}(stream: null) -> never returned\n! crashed with SIGSEGV in {it}");
    change("stream::destroy", &works("hipStreamDestroy"), &crash("hipStreamDestroy"));
    change(
        "stream::destroy_twice",
        &works("hipStreamDestroy"),
        "hipStreamDestroy(stream: null) -> hipErrorUnknown",
    );
    change("memory::free", &crash("hipFree"), &works("hipFree"));
    change(
        "probe::hipFree",
        "## a\n! undefined: it reads freed memory",
        &format!("## a\n{}", works("hipFree")),
    );
    // A crash in a later call than the first that differs.
    folder.run("stream::wait", "5.7.1 6.0.2", "hipEventRecord(stream: null) -> hipErrorUnknown");
    let crashes_later = format!("{}\n{}", works("hipEventRecord"), crash("hipStreamWaitEvent"));
    folder.run("stream::wait", "6.3.3 6.4.3 7.2.4", &crashes_later);

    change(
        "footprint::leak",
        "## hipFree in rounds\n# lost: 0",
        "## hipFree in rounds\n# lost: 4096",
    );
    change("cost::free", "## hipFree once\n# ioctls: 1", "## hipFree once\n# ioctls: 2");
    fs::write(folder.store.root().join("coverage.toml"), "[unreached]\nhipInit = 'a reason'")
        .unwrap();
    folder.history()
}

fn browse(browser: &str) {
    static INSTALLED: LazyLock<bool> = LazyLock::new(|| {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut install = Command::new("npm");
        install.args(["ci", "--no-audit", "--no-fund"]).current_dir(root);
        root.join("node_modules/puppeteer-core").exists() || install.status().unwrap().success()
    });
    assert!(*INSTALLED, "`npm ci` failed");
    let pages = tempfile::tempdir().unwrap();
    fs::write(pages.path().join("sample.html"), page(&sample())).unwrap();
    fs::write(pages.path().join("project.html"), &*PROJECTS_PAGE).unwrap();
    let drift = serde_json::to_string(&Drift::between(project(), MID, NEW)).unwrap();
    fs::write(pages.path().join("drift.json"), drift).unwrap();

    let mut node = Command::new("node");
    node.args(["--test", "tests/browser/report.test.js"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output = node
        .env("PAGES", pages.path())
        .env("ENGINE", browser)
        .output()
        .expect("this test needs Node.js");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn a_reader_can_use_the_page_in_chromium() {
    browse("chromium");
}

#[test]
fn a_reader_can_use_the_page_in_firefox() {
    browse("firefox");
}

#[test]
fn the_page_holds_the_changes_that_drift_finds() {
    let (data, setups) = (data(&PROJECTS_PAGE), project().setups());
    let has = |set: &Value, setup: usize| {
        data["sets"][set.as_u64().unwrap() as usize].as_array().unwrap().contains(&setup.into())
    };
    let at = |column: Column| setups.iter().position(|it| *it == Setup::from(column)).unwrap();
    let steps = (1..setups.len())
        .map(|to| (to - 1, to))
        .filter(|&(a, b)| setups[a].gpu() == setups[b].gpu());
    for (from, to) in steps.chain([(0, at(NEW)), (at(MID), at(NEW)), (at(MID), at(CUDA))]) {
        let Drift { changes, footprint, notices, .. } =
            Drift::compare(project(), &setups[from], &setups[to]);
        let found = changes.into_iter().chain(footprint).chain(notices);
        let mut found =
            Vec::from_iter(found.map(|it| (it.function, it.summary, it.amd.map(|it| it.text))));
        let shown = data["changes"].as_array().unwrap().iter().filter_map(|change| {
            let span = change["spans"]
                .as_array()?
                .iter()
                .find(|it| has(&it[0], from) && has(&it[1], to))?;
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let note = span[2].as_u64().map(|note| text(&data["notes"][note as usize]["text"]));
            Some((text(&change["function"]), text(&change["summary"]), note))
        });
        let mut shown = Vec::from_iter(shown);
        found.sort();
        shown.sort();
        let [a, b] = [&found, &shown].map(BTreeSet::from_iter);
        let odd = Vec::from_iter(a.symmetric_difference(&b));
        assert!(found == shown, "from {} to {}: {odd:#?}", setups[from], setups[to]);
    }
}

#[test]
fn the_page_grows_with_behaviours_and_not_with_pairs_of_setups() {
    let changes = |gpus: &[&str], [old, new]: [&str; 2]| {
        let folder = Folder::new();
        for (releases, text) in [(old, FREE_FAILS), (new, FREE_WORKS)] {
            let setups = gpus
                .iter()
                .flat_map(|gpu| releases.split(' ').map(move |it| format!("{it}+sim-{gpu}")));
            folder.run("memory::free", &Vec::from_iter(setups).join(" "), text);
        }
        data(&page(&folder.history()))["changes"].clone()
    };
    let gpus = ["gfx1030", "gfx90a", "gfx942", "gfx1100", "gfx1151", "gfx1201"];
    let many = changes(&gpus, ["5.7.1 6.0.2 6.1.0 6.3.3 6.4.3", "7.0.0 7.2.4 7.14.0"]);
    assert_eq!(many.as_array().unwrap().len(), 1);
    assert_eq!(many, changes(&gpus[..1], ["6.4.3", "7.2.4"]));
}
