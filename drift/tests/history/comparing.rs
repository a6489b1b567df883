//! Drift and coverage.

use hiptape_drift::{Absence, Category, CudaAnswer, Direction, Drift, Kind, Listing};

use crate::folder::*;

#[test]
fn the_projects_snapshots_show_the_batch_node_change() {
    let drift = Drift::between(project(), MID, NEW);
    let case = "graph::batch_node_update_invalid_params";
    let change = drift.changes.iter().find(|change| change.case == case).unwrap();
    assert_eq!(change.function, "hipGraphExecBatchMemOpNodeSetParams");
    assert_eq!(change.summary, "hipSuccess -> hipErrorInvalidValue");
}

#[test]
fn the_projects_snapshots_give_each_function_its_own_change() {
    let drift = Drift::between(project(), MID, NEW);
    let of =
        |function: &str| Vec::from_iter(drift.changes.iter().filter(|it| it.function == function));
    let [node] = of("hipDrvGraphAddMemsetNode")[..] else { panic!("{drift}") };
    assert_eq!(node.summary, "the struct memsetParams has another layout");
    assert_eq!(node.amd.as_ref().unwrap().listing, Listing::Listed);
    assert_eq!(of("hipPeekAtLastError")[0].summary, "hipSuccess -> hipErrorOutOfMemory");
    let batch = of("hipStreamBatchMemOp")[0].amd.clone().unwrap();
    assert_eq!((batch.listing, batch.commit.as_deref()), (Listing::Unlisted, Some("c460b0541")));
}

#[test]
fn a_change_of_value_shows_through_a_change_of_order() {
    let before = "hipFoo(p: {a: 1, b: 2}) -> hipSuccess, out: {x: 1, y: 2}";
    let after = "hipFoo(p: {b: 2, a: 1}) -> hipSuccess, out: {y: 3, x: 1}";
    let drift = Folder::new().change("memory::foo", before, after).drift();
    let summaries = Vec::from_iter(drift.changes.iter().map(|change| &*change.summary));
    assert_eq!(summaries, ["y: 2 -> y: 3", "the struct p has another layout"]);
}

#[test]
fn a_users_program_has_a_change_for_each_function_that_differs() {
    let text = |count, free, end| {
        format!(
            "hipGetDeviceCount() -> hipSuccess, count: {count}\n{free}\n{free}\nhipFree(ptr: null) -> {end}"
        )
    };
    let after = text(2, FREE_WORKS, "never returned\n! hung in hipFree");
    let drift =
        Folder::new().change("programs::app", &text(1, FREE_FAILS, "hipSuccess"), &after).drift();
    let found =
        drift.changes.iter().map(|change| format!("{}: {}", change.function, change.summary));
    let expected = [
        "hipFree: now hangs in hipFree",
        "hipFreeAsync: hipErrorInvalidValue -> hipSuccess",
        "hipGetDeviceCount: count: 1 -> count: 2",
    ];
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn totals_keep_crashes_twins_and_declarations_apart() {
    let folder = Folder::new();
    let ends = |how: &str| format!("hipFree(ptr: null) -> never returned\n! {how} in hipFree");
    let (works, varies) =
        ("hipFree(ptr: null) -> hipSuccess", "! undefined: it reads freed memory");
    let sections = |texts: [&str; 5]| {
        String::from_iter(
            texts.iter().zip('a'..).map(|(text, label)| format!("## {label}\n{text}\n")),
        )
    };
    let (crashes, hangs) = (ends("crashed with SIGSEGV"), ends("hung"));
    let before = sections([works, &crashes, &crashes, varies, works]);
    folder.change("probe::hipFree", &before, &sections([&crashes, works, &hangs, works, varies]));
    for function in ["hipStreamQuery", "hipStreamQuery_spt"] {
        let text = |result| {
            let section =
                |mode| format!("## in {mode} capture\n{function}(stream: null) -> {result}\n");
            ["global", "relaxed"].map(section).concat()
        };
        folder.change(&format!("probe::{function}"), &text("hipSuccess"), &text("hipErrorUnknown"));
    }
    let totals = folder.drift().totals;
    assert_eq!((totals.distinct, totals.twins, totals.declared), (4, 3, 2));
    assert_eq!((totals.new_crashes, totals.fixed_crashes), (1, 1));
    assert_eq!((totals.now_vary, totals.stopped_varying), (1, 1));
}

#[test]
fn a_change_has_cudas_answer_or_why_there_is_none() {
    let folder = Folder::new();
    folder.change("memory::ran", FREE_FAILS, FREE_WORKS).change(
        "memory::skipped",
        FREE_FAILS,
        FREE_WORKS,
    );
    folder.set(
        "memory::ran",
        &[CUDA],
        Ok(&format!("hipInit(flags: 0) -> hipSuccess\n{FREE_WORKS}")),
    );
    folder.set("memory::skipped", &[CUDA], Err(Absence::Skipped("it is ROCm's own".into())));
    let answers = Vec::from_iter(folder.drift().changes.into_iter().map(|it| it.on_cuda.unwrap()));
    let skipped = CudaAnswer::DidNotRun("skipped: it is ROCm's own".into());
    assert_eq!(answers, [CudaAnswer::Lines(vec![Some(FREE_WORKS.into())]), skipped]);
}

#[test]
fn any_two_gpus_compare_and_only_notices_are_no_drift() {
    let folder = Folder::new();
    folder.run("memory::free", "6.4.3 7.2.4 6.4.3+sim-gfx942", FREE_FAILS);
    folder.run("memory::free", "7.2.4+sim-gfx942", FREE_WORKS);
    folder.change(
        "cost::launch",
        "## hipLaunchKernel once\n# packets: 1",
        "## hipLaunchKernel once\n# packets: 2",
    );
    let drift = folder.drift();
    assert!(
        drift.is_empty()
            && drift.to_string().contains("hipLaunchKernel (notice)\n  packets: 1 -> packets: 2")
    );

    let [from, to] = ["7.2.4", "7.2.4+sim-gfx942"].map(|name| name.parse().unwrap());
    assert_eq!(Drift::compare(&folder.history(), &from, &to).changes[0].case, "memory::free");
    let drift = folder
        .change("footprint::leak", "## hipFree twice\n# lost: 0", "## hipFree twice\n# lost: 9")
        .drift();
    assert!(!drift.is_empty() && drift.changes.is_empty());
    assert_eq!(
        (&*drift.footprint[0].function, drift.footprint[0].category),
        ("hipFree", Category::Footprint)
    );
}

#[test]
fn a_snapshots_text_cannot_act_on_a_terminal_or_close_a_block() {
    let drift = Folder::new().change("memory::free", "# a", "# \u{1b}[2J ```").drift();
    let markdown = drift.markdown().to_string();
    assert!(!drift.to_string().contains('\u{1b}') && !markdown.contains('\u{1b}'));
    assert!(markdown.contains("````diff\n"), "{markdown}");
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

#[test]
fn a_measurement_in_other_words_is_headed_by_both() {
    let round = |kept| format!("## hipMemUnmap, and more\n# each round keeps {kept}");
    let drift =
        Folder::new().change("footprint::growth", &round("nothing"), &round("buffers: 1")).drift();
    let change = &drift.footprint[0];
    assert_eq!(change.function, "hipMemUnmap");
    assert_eq!(change.summary, "each round keeps nothing -> each round keeps buffers: 1");
}
