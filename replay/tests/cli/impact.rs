//! `hiptape impact`

use serde_json::Value;

use crate::support::{Run, hiptape, program, release};

#[test]
fn impact_lists_the_changes_in_the_functions_that_a_program_calls() {
    let folder = tempfile::tempdir().unwrap();
    let tape = folder.path().join("app.tape");
    let app = program("const_size", &release("6.4.3"), &[]);
    let mut record = hiptape(["record", "--runtime", "6.4.3", "--device", "sim", "-o"]);
    record.arg(&tape).arg("--").arg(app).ran().exits(0);
    let impact = |options: &[&str]| hiptape(["impact"]).arg(&tape).args(options).ran();

    let report: Value =
        serde_json::from_str(&impact(&["--to", "7.2", "--json"]).exits(1).stdout).unwrap();
    assert_eq!((&report["from"], &report["to"]), (&"6.4.3".into(), &"7.2.4".into()));
    let first = &report["findings"][0];
    assert_eq!(
        (&first["function"], &first["likelihood"]),
        (&"hipFuncGetAttributes".into(), &"likely".into())
    );

    impact(&["--from", "6.4.1", "--to", "6.4.3"]).exits(2).says("cannot tell them apart");
    let text = impact(&["--from", "6.4.3", "--to", "7.2.4"]).exits(1).stdout;
    assert!(text.starts_with("Likely\n") && text.contains("constSizeBytes"), "{text}");
    assert!(!text.contains("hipGraphExecBatchMemOpNodeSetParams"), "{text}");

    assert!(
        impact(&["--from", "7.2.4", "--to", "7.2.4"]).exits(0).stdout.contains("0 known changes")
    );
    impact(&["--to", "9.9"]).exits(2).says("there are for 5.7.1, ");
}

#[test]
fn a_launch_on_another_gpus_stream_is_likely_to_change_whatever_its_kernel_takes() {
    let folder = tempfile::tempdir().unwrap();
    let tape = folder.path().join("app.tape");
    let mut record =
        hiptape(["record", "--runtime", "6.4.3", "--device", "sim", "--sim-gpus", "2", "-o"]);
    record.arg(&tape).arg("--").arg(&*crate::guarding::GUARDED).arg("other_gpu").ran().exits(0);
    let json = hiptape(["impact", "--to", "7.2.4", "--json"]).arg(&tape).ran().exits(1).stdout;
    let report: Value = serde_json::from_str(&json).unwrap();
    let likely =
        report["findings"].as_array().unwrap().iter().filter(|it| it["likelihood"] == "likely");
    assert_eq!(
        Vec::from_iter(likely.map(|it| &it["case"])),
        ["launch::on_a_stream_of_another_device"]
    );
}
