//! Programs from other hands, checked against the runtime's own log.

use std::path::Path;
use std::process::Command;

use hiptape_runtimes::{Launch, Runtime, fetch_debian_packages};
use hiptape_trace::{Ending, Value};

use crate::support::{case, functions, launch, newest, python, record, release, stderr, stdout};

/// Records a program, and checks that the tape lists the calls that the runtime logs.
#[track_caller]
fn assert_agrees_with_log(launch: Launch) -> Vec<String> {
    let run = record(launch.env("AMD_LOG_LEVEL", "3").env("AMD_LOG_MASK", "1"));
    // An entry reads `... hipMalloc ( 0x7ffe, 16 )`, and a return `... hipMalloc: Returned ...`.
    let heads = stderr(&run.outcome).lines().filter_map(|line| line.split_once(" ( "));
    let names = heads.filter_map(|(head, _)| head.rsplit(' ').next());
    let logged: Vec<&str> =
        names.filter(|name| name.trim_start_matches('_').starts_with("hip")).collect();
    // The runtimes do not log these.
    let is_silent = |name: &str| {
        name.contains("egister") && name.starts_with("__") || name == "hipGetErrorString"
    };
    let recorded: Vec<String> = run
        .tape()
        .calls()
        .map(|call| call.function.to_string())
        .filter(|name| !is_silent(name))
        .collect();
    assert_eq!(recorded, logged);
    recorded
}

#[test]
fn a_linked_program() {
    for runtime in [release("5.7.1"), release("6.3.3"), newest()] {
        let launch = ["__hipPushCallConfiguration", "__hipPopCallConfiguration", "hipLaunchKernel"];
        let expected =
            [&["hipMalloc", "hipMemcpy"][..], &launch, &launch, &["hipMemcpy", "hipFree"]].concat();
        assert_eq!(
            assert_agrees_with_log(case(&runtime, "data.hip", "launch")),
            expected,
            "on {runtime}"
        );
    }
}

#[test]
fn a_rust_program_on_hip_sys() {
    let runtime = release("5.7.1");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip-sys-client");
    let status = Command::new(env!("CARGO"))
        .args(["rustc", "--quiet", "--locked", "--target-dir"])
        .arg(&target)
        .args(["--", "-Clink-arg=-Wl,--allow-shlib-undefined", "-L"])
        .arg(runtime.library_dir())
        .env("HIP_PATH", runtime.include_dir().unwrap().parent().unwrap())
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hip-sys-client"))
        .status();
    assert!(status.unwrap().success());
    let calls = assert_agrees_with_log(launch(&runtime, target.join("debug/hip-sys-client")));
    assert_eq!(calls, ["hipMalloc", "hipMemcpy", "hipMemcpy", "hipFree"]);
}

#[test]
fn debians_test_of_rocrand() {
    let root = fetch_debian_packages("sid", &["librocrand1", "librocrand1-tests"]).unwrap();
    let program = launch(
        &release("6.4.3"),
        root.join("usr/libexec/rocm/librocrand1-tests/test_rocrand_basic"),
    );
    let calls = assert_agrees_with_log(
        program.env("LD_LIBRARY_PATH", root.join("usr/lib/x86_64-linux-gnu")),
    );
    assert!(calls.iter().any(|name| name == "hipLaunchKernel"), "{calls:?}");
}

#[test]
fn python_through_ctypes_on_every_runtime() {
    let code = "
name = create_string_buffer(64)
hip.hipDeviceGetName(name, 64, 0)
print(name.value.decode(), end='')
hip.hipSetDevice(99)";
    for runtime in Runtime::catalogue().unwrap() {
        let run = record(python(&runtime, code));
        let tape = run.tape();
        assert_eq!(functions(tape), ["hipDeviceGetName", "hipSetDevice"]);
        let name = Value::Text(stdout(&run.outcome).into());
        assert_eq!(run.calls("hipDeviceGetName")[0].outputs.get("name"), Some(&name));
        assert!(run.calls("hipSetDevice")[0].failed());

        let (library, version) = (&tape.header().library, runtime.version().unwrap());
        assert_eq!(Path::new(&library.path), runtime.library().canonicalize().unwrap());
        assert!(
            library.version.starts_with(&format!("{}.{}.", version.major, version.minor)),
            "{library:?}"
        );
        assert_eq!(tape.header().hip_major, version.major);
        assert_eq!(
            (tape.architectures().next(), tape.ending()),
            (Some("gfx1030"), Some(Ending::Exited(0)))
        );
        assert_eq!(tape.unrecorded().next(), None);
    }
}
