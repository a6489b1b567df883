//! Recording changes nothing that the program can see.

use hiptape_trace::Value;

use crate::support::*;

#[track_caller]
fn record_unchanged(version: &str, name: &str) -> Run {
    let program = case(&release(version), "invisible.hip", name);
    let plain = program.output().unwrap();
    assert_success(&plain);
    let run = record(program);
    assert_eq!((stdout(&run.outcome), stderr(&run.outcome)), (stdout(&plain), stderr(&plain)));
    run
}

#[test]
fn bad_pointers_handles_and_counts() {
    let run = record_unchanged("6.4.3", "pointers");
    let calls = run.calls("hipGraphAddEmptyNode");
    assert_eq!(calls.len(), 6);
    for call in calls {
        let Some(Value::List(nodes)) = call.args.get("pDependencies") else { panic!("{call:?}") };
        assert!(
            matches!(nodes[..], [Value::Handle { .. }, Value::Handle { .. }, Value::Unreadable(_)]),
            "{nodes:?}"
        );
    }
}

#[test]
fn stream_capture() {
    for version in ["6.4.3", "7.2.4"] {
        let run = record_unchanged(version, "capture");
        assert!(run.calls("hipMalloc")[1].failed());
        assert!(run.tape().calls().all(|call| call.attachments.is_empty()));
    }
}
