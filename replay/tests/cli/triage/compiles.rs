//! Tapes of programs that compile their kernels with hiprtc.

use tempfile::TempDir;

use super::{Desk, HOME, mentions};
use crate::support::{program, release};

fn record(options: &str) -> Desk {
    let runtime = release(HOME);
    let compiler = format!("-Wl,{}/libhiprtc.so.6", runtime.library_dir().display());
    Desk::record_on(HOME, "", &program("compile", &runtime, &[&compiler]), options)
}

#[test]
fn a_compile_that_now_fails_is_a_difference() {
    let desk = record("");
    let same = desk.replay(HOME, "", 0);
    assert_eq!(same["compared"], same["calls"]);
    let finding = &desk.replay("7.2.4", "", 1)["findings"][0];
    assert_eq!(finding["function"], "hiprtcCompileProgram");
    assert_eq!(finding["replayed"], "HIPRTC_ERROR_COMPILATION");
    assert!(mentions(&finding["context"], "int64_t"), "{finding}");
    let changes = &desk.report("bisect app.tape --runtime 6.4.3 --runtime 7.2.4", 1)["changes"];
    assert!(mentions(&changes[0]["differences"][0]["context"], "int64_t"), "{changes}");
}

#[test]
fn a_build_that_cannot_compile_at_all_is_unsupported() {
    assert!(mentions(&record("").replay("6.0.2", "", 2)["unsupported"], "even an empty kernel"));
}

#[test]
fn headers_that_stayed_on_the_tapes_machine_are_unsupported() {
    let headers = TempDir::new().unwrap();
    let desk = record(&format!("-I{}", headers.path().display()));
    drop(headers);
    assert!(mentions(&desk.replay(HOME, "", 2)["unsupported"], "which is not here"));
}
