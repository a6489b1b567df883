//! Drift and coverage.

use std::path::Path;

use hiptape_drift::{Absence, Direction, Drift, History, Kind, Store};

use crate::folder::*;

#[test]
fn the_projects_snapshots_show_the_batch_node_change() {
    let store = Store::open(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("snapshots"));
    let drift = Drift::between(&History::read(&store.unwrap()).unwrap(), MID, NEW);
    let case = "graph::batch_node_update_invalid_params";
    let change = drift.changes.iter().find(|change| change.case == case).unwrap();
    assert_eq!(change.function, "hipGraphExecBatchMemOpNodeSetParams");
    assert_eq!(change.summary, "hipSuccess -> hipErrorInvalidValue");
}

#[test]
fn a_case_that_did_not_run_on_both_is_not_compared() {
    let folder = Folder::new();
    folder.set("memory::same", &[MID, NEW], Ok(FREE_WORKS));
    folder.set("memory::never_run", &[MID], Ok(FREE_WORKS));
    folder.set("memory::gap", &[MID], Ok(FREE_WORKS));
    folder.set("memory::gap", &[NEW], Err(Absence::Unsupported("no images".into())));
    let drift = folder.drift();
    assert!(drift.is_empty());
    assert_eq!(drift.compared, 1);
    assert_eq!(drift.not_compared["memory::never_run"], "never run on 7.2.4");
    assert_eq!(drift.not_compared["memory::gap"], "on 7.2.4 unsupported: no images");
}

#[test]
fn a_fault_of_the_gpu_counts_as_a_crash() {
    let faults = "hipFreeAsync(ptr: null, stream: stream#1)\n! faults the GPU";
    let summary = |before, after| {
        let change = Folder::new().change("memory::free", before, after).drift().changes.remove(0);
        (change.kind, change.summary)
    };
    assert_eq!(summary(FREE_WORKS, faults), (Kind::Crash, "now faults the GPU".into()));
    assert_eq!(summary(faults, FREE_FAILS), (Kind::Fixed, "no longer faults the GPU".into()));
}

#[test]
fn a_section_is_lost_only_if_it_had_a_result() {
    let held = format!("## a\n{FREE_WORKS}\n## b\n! skipped: x");
    let new = "## a\n! unsupported: y\n## b\n! unsupported: z";
    assert_eq!(hiptape_drift::text::lost(&held, new), [("a", "! unsupported: y")]);
}

#[test]
fn sections_are_compared_by_label_and_a_gap_is_no_change() {
    let before =
        format!("# about: hipFree\n## a\n{FREE_FAILS}\n## b\n{FREE_FAILS}\n## c\n{FREE_WORKS}");
    let after = format!(
        "# about: hipFree\n## new\n{FREE_WORKS}\n## a\n! unsupported: x\n## b\n{FREE_WORKS}\n\
         ## c\n! crashed with SIGSEGV in hipFreeAsync"
    );
    let drift = Folder::new().change("probe::hipFree", &before, &after).drift();
    let found = drift.changes.iter().map(|c| (&*c.function, c.section.as_deref(), c.kind));
    let expected = [("hipFree", Some("c"), Kind::Crash), ("hipFree", Some("b"), Kind::Result)];
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn becoming_undefined_is_a_change() {
    let folder = Folder::new();
    folder.set("memory::gone", &[MID], Ok(FREE_FAILS));
    folder.set("memory::gone", &[NEW], Err(Absence::Undefined("it reads freed memory".into())));
    let change = &folder.drift().changes[0];
    assert_eq!((&*change.function, change.kind), ("hipFreeAsync", Kind::Undefined));
}

#[test]
fn a_change_moves_toward_cuda_or_away() {
    let third = FREE_FAILS.replace("InvalidValue", "Unknown");
    for (on_cuda, direction) in [
        (FREE_WORKS, Direction::Toward),
        (FREE_FAILS, Direction::Away),
        (&third, Direction::Neither),
    ] {
        let folder = Folder::new();
        assert_eq!(
            folder.change("memory::free", FREE_FAILS, FREE_WORKS).drift().changes[0].cuda,
            None
        );
        folder.set("memory::free", &[CUDA], Ok(on_cuda));
        assert_eq!(folder.drift().changes[0].cuda, Some(direction));
    }
}

#[test]
fn text_and_markdown_group_by_function_and_list_exports() {
    let folder = Folder::new();
    folder.change("runtime::exports", "# hipOld", "# hipNew");
    let drift = folder.change("memory::free", FREE_FAILS, FREE_WORKS).drift();
    let summary = "hipErrorInvalidValue -> hipSuccess";
    let text = format!(
        "hipFreeAsync\n  {summary}\n    in memory::free\n      - {FREE_FAILS}\n      + {FREE_WORKS}\n\n\
         Functions added\n  hipNew\n\nFunctions removed\n  hipOld\n"
    );
    assert!(drift.to_string().starts_with(&text), "{drift}");
    let markdown = format!(
        "## `hipFreeAsync`\n\n`memory::free`: `{summary}`\n\n```diff\n- {FREE_FAILS}\n+ {FREE_WORKS}\n```\n"
    );
    assert!(drift.markdown().to_string().contains(&markdown), "{}", drift.markdown());
}

#[test]
fn versions_are_named_as_people_name_them() {
    let history = Folder::new().set("memory::free", &[MID, NEW, CUDA], Ok(FREE_WORKS)).history();
    for (name, column) in [("6.4", MID), ("ROCm-7.2.4", NEW), ("CUDA", CUDA), ("cuda-13.0", CUDA)] {
        assert_eq!(history.column(name).unwrap(), column);
    }
    let message = history.column("7.0").unwrap_err().to_string();
    assert!(message.ends_with("there are for 6.4.3, 7.2.4, cuda-13.0"), "{message}");
}

#[test]
fn coverage_keeps_its_floors_and_wants_reasons() {
    let folder = Folder::new();
    folder.set("runtime::exports", &[NEW], Ok("# hipFree\n# hipFreeAsync\n# hipInit"));
    folder.set(
        "memory::free",
        &[NEW],
        Ok(&format!("hipInit(flags: 0) -> hipSuccess\n{FREE_FAILS}")),
    );
    let reasons = "[unreached]\nhipFree = 'a'\n[unreplayed]\nhipFreeAsync = 'b'\n";
    let mut coverage = folder.coverage(&format!("[floors]\nreached = 2\nreplayed = 1\n{reasons}"));
    assert!(coverage.problems().is_empty(), "{:?}", coverage.problems());

    coverage.confirm(&[].into());
    let unconfirmed = [
        "0 functions are replayed, below the floor of 1",
        "hipInit needs a reason in [unreplayed]",
    ];
    assert_eq!(coverage.problems(), unconfirmed);
    assert_eq!(
        folder.coverage("[floors]\nreached = 3\n[unreached]\nhipInit = 'a'").problems(),
        [
            "2 functions are reached, below the floor of 3",
            "hipFree needs a reason in [unreached]",
            "hipInit does not belong in [unreached]",
            "hipFreeAsync needs a reason in [unreplayed]",
        ]
    );
}
