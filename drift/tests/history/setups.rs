//! Patch releases, nightlies, named builds and other GPUs in one folder.

use std::fs;

use hiptape_drift::{
    Column, Drift, History, Impact, Judgement, Key, Setup, Store, StoredCase, StoredCases, Usage,
};

use crate::folder::*;

fn on(name: &str) -> Setup {
    name.parse().unwrap()
}

/// Accepts what `memory::free` did on each of some setups.
fn file(folder: &Folder, runs: &[(&str, &str)]) -> StoredCase {
    let edit = folder.store.edit_cases("memory", |cases| {
        for (setup, text) in runs {
            cases.entry("free".into()).or_default().post(&on(setup), Ok(snapshot(text)), true);
        }
    });
    edit.unwrap();
    folder.store.cases("memory").unwrap().remove("free").unwrap()
}

fn names(folder: &Folder) -> Vec<String> {
    let files = fs::read_dir(folder.store.root().join("memory")).unwrap();
    let mut names: Vec<_> = files.map(|it| it.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

#[test]
fn a_folder_from_the_first_release_is_read_whole() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/history/fixtures/first-layout");
    let (store, copy) = (Store::open(path).unwrap(), Folder::new());
    store.export(&copy.store).unwrap();
    for store in [&store, &copy.store] {
        let history = History::read(store).unwrap();
        assert_eq!(history.columns().len(), 7);
        let changes = Drift::between(&history, MID, NEW).changes;
        let places = changes.iter().map(|change| change.place());
        assert_eq!(
            Vec::from_iter(places),
            ["probe::hipFreeAsync, dev_ptr null", "graph::batch_node_update_invalid_params"]
        );
        let probe = &store.read("probe").unwrap()["hipFreeAsync"].accepted;
        let gpu = probe.snapshots[&CUDA.into()].description.as_deref();
        assert_eq!(gpu, Some("NVIDIA H100 80GB HBM3, driver 580.178.04"));
    }
    assert_eq!(store.read("probe").unwrap(), copy.store.read("probe").unwrap());
    let size = |store: &Store| {
        store.snapshot_path("probe", "hipFreeAsync", &NEW.into()).metadata().unwrap().len()
    };
    assert!(size(&copy.store) < size(&store) / 3, "the copy holds only the changed section");
}

#[test]
fn an_override_that_no_manifest_lists_holds_for_its_release_alone() {
    let folder = Folder::new();
    folder.set("memory::free", &[MID, NEW], Ok(FREE_FAILS));
    let path = folder.store.root().join("memory/free@rocm-6.4.3+gfx942.snap");
    fs::write(path, format!("---\nsource: tests/src/main.rs\n---\n{FREE_WORKS}\n")).unwrap();
    let held = |case: &StoredCase| case.accepted.held(&on("7.2.4+gfx942")).unwrap().snapshot;
    let case = file(&folder, &[("6.3.3", FREE_FAILS)]);
    assert_eq!(case.accepted.result(on("6.4.3+gfx942")), Some(Ok(&snapshot(FREE_WORKS))));
    assert_eq!(held(&case).text, FREE_FAILS);
    assert_eq!(held(&file(&folder, &[("6.4.3+gfx942", FREE_WORKS)])).text, FREE_WORKS);
}

#[test]
fn a_lab_run_on_a_new_gpu_and_patch_reaches_drift_report_and_impact() {
    const ON_PATCH: &str = "hipErrorInvalidDevicePointer";
    const ON_GPU: &str = "hipErrorNotSupported";
    let (home, lab) = (Folder::new(), Folder::new());
    home.set("runtime::exports", &[MID, NEW], Ok("# hipFreeAsync"));
    home.set("memory::free", &[MID, NEW], Ok(FREE_FAILS));
    home.store.export(&lab.store).unwrap();
    let [patched, gpu] =
        [ON_PATCH, ON_GPU].map(|it| FREE_FAILS.replace("hipErrorInvalidValue", it));
    file(&lab, &[("7.2.5", &patched), ("6.4.3+gfx9999", FREE_FAILS), ("7.2.4+gfx9999", &gpu)]);
    home.store.import(&lab.store).unwrap();
    let accept = |cases: &mut StoredCases| cases.values_mut().for_each(StoredCase::accept);
    home.store.edit_cases("memory", accept).unwrap();
    home.set("runtime::exports", &[Column::Rocm(7, 2, 5)], Ok("# hipFreeAsync"));

    let history = home.history();
    let page = hiptape_drift::report(&history, &home.coverage("")).unwrap();
    let mut usage = Usage::default();
    usage.add(FREE_FAILS);
    assert!(home.drift().is_empty());
    for (names, result) in
        [(["7.2.4", "7.2.5"], ON_PATCH), (["6.4+gfx9999", "7.2.4+gfx9999"], ON_GPU)]
    {
        let [from, to] = history.find_pair(names).unwrap();
        let summary = format!("hipErrorInvalidValue -> {result}");
        assert_eq!(Drift::compare(&history, &from, &to).changes[0].summary, summary);
        assert_eq!(
            Impact::compare(&history, &usage, &from, &to).findings[0].change.summary,
            summary
        );
        assert!(page.contains(&summary), "{summary}");
    }
    assert!(page.contains("gfx9999") && page.contains("7.2.5"));
}

#[test]
fn the_manifest_tells_the_same_from_never_run() {
    let folder = Folder::new();
    let case = file(&folder, &[("7.2.4", FREE_WORKS), ("7.2.4+sim-gfx942", FREE_WORKS)]);
    assert_eq!(
        names(&folder),
        ["free@rocm-7.2.4.snap", "manifest.rocm+sim-gfx942.jsonl", "manifest.rocm.jsonl"]
    );
    assert_eq!(case.accepted.result(on("7.2.4+sim-gfx942")), Some(Ok(&snapshot(FREE_WORKS))));
    assert_eq!(case.accepted.result(on("7.2.4+gfx942")), None);
}

#[test]
fn names_find_patches_builds_and_gpus() {
    let folder = Folder::new();
    let setups = "6.4.1 6.4.3 7.2.4 7.2.4-amd 7.13.0a20260430 7.2.4+sim-gfx942 7.2.4+sim-gfx90a \
                  7.2.4+gfx90a cuda-13.0";
    file(&folder, &Vec::from_iter(setups.split(' ').map(|setup| (setup, FREE_WORKS))));
    let history = folder.history();
    for (name, found) in [
        ("6.4", "6.4.3"),
        ("6.4.0", "6.4.1"),
        ("6.4.2", "6.4.1"),
        ("AMD", "7.2.4-amd"),
        ("7.13.0a20260430", "7.13.0a20260430"),
        ("7.2+gfx942", "7.2.4+sim-gfx942"),
        ("7.2+gfx90a", "7.2.4+gfx90a"),
        ("7.2+gfx1030", "7.2.4"),
        ("cuda", "cuda-13.0"),
    ] {
        assert_eq!(history.find(name).unwrap(), on(found), "{name}");
    }
    for name in ["7.13.0", "6.4.3+gfx942", "7.2.4-other", "8.0"] {
        assert!(history.find(name).unwrap_err().to_string().contains("7.2.4-amd"), "{name}");
    }
    assert!(history.find_pair(["6.4.1", "6.4.3"]).is_ok());
    assert!(history.find_pair(["7.2.0", "7.2.4"]).is_err());
    assert_eq!(history.nearest(&on("6.4.2+gfx942")), Some(on("6.4.1")));
    assert_eq!(history.latest().unwrap(), NEW);
}

#[test]
fn a_runtime_with_no_result_may_match_either_neighbour() {
    let runs = [("6.4.3", FREE_FAILS), ("7.2.4", FREE_WORKS)];
    let results = file(&Folder::new(), &runs).accepted;
    let judge = |setup, text| results.judge(&on(setup), text);
    assert_eq!(judge("7.1.1", FREE_WORKS), Judgement::Same { like: Some(on("7.2.4")) });
    assert_eq!(judge("7.2.0+gfx950", FREE_WORKS), Judgement::Same { like: None });
    for setup in ["6.4.3", "6.4.4", "6.4.3-mine", "6.4.3+gfx942", "5.7.1"] {
        assert!(matches!(judge(setup, FREE_WORKS), Judgement::Differs(held) if held.len() == 1));
    }
    assert_eq!(judge("cuda-13.0", FREE_WORKS), Judgement::New);
}

#[test]
fn an_edit_by_keys_keeps_what_keys_cannot_name() {
    let folder = Folder::new();
    let others = ["7.2.4a1", "7.2.4-amd", "7.2.4+sim-gfx942", "7.2.4+gfx90a"];
    file(&folder, &[("6.4.3", FREE_FAILS), ("7.2.4", FREE_WORKS)]);
    file(&folder, &others.map(|setup| (setup, FREE_WORKS)));
    let timeline = folder.store.read("memory").unwrap().remove("free").unwrap().accepted;
    assert_eq!(Vec::from_iter(timeline.snapshots.into_keys()), [MID, NEW].map(Key::from));
    folder.set("memory::free", &[NEW], Ok(FREE_FAILS));
    let results = file(&folder, &[]).accepted;
    assert_eq!(results.result(NEW), Some(Ok(&snapshot(FREE_FAILS))));
    for setup in others {
        assert_eq!(results.result(on(setup)), Some(Ok(&snapshot(FREE_WORKS))), "{setup}");
    }
}

#[test]
fn a_partial_file_whose_base_has_gone_is_named() {
    let folder = Folder::new();
    file(&folder, &[("6.4.3", "## a\n1\n## b\n2"), ("7.2.4", "## a\n1\n## b\n3")]);
    fs::remove_file(folder.store.snapshot_path("memory", "free", &MID.into())).unwrap();
    let message = format!("{:#}", History::read(&folder.store).unwrap_err());
    assert!(message.contains("memory/free: its snapshot for rocm-7.2.4"), "{message}");
}
