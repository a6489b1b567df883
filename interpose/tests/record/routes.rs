//! Every way to reach HIP leads through the recorder, or the user is told.

use std::fs;
use std::path::PathBuf;

use hiptape_record::{DataMode, Recording};
use hiptape_runtimes::{Error, Launch, Runtime};
use hiptape_trace::Tape;

use crate::support::*;

/// A plugin that finds its runtime by its own RPATH, as those in PyTorch's wheels do.
fn plugin(runtime: &Runtime) -> PathBuf {
    plugin_from("plugin.hip", runtime)
}

fn plugin_from(source: &str, runtime: &Runtime) -> PathBuf {
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", runtime.library_dir().display());
    build(source, runtime, &["-shared", "-fPIC", "--offload-host-only", &rpath])
}

/// Python that has opened no runtime itself, and may load any.
fn python_host(code: &str) -> Launch {
    let start = "import os, sys\nfrom ctypes import *\nnumber = c_int()\n";
    launch(&Runtime::preferred().unwrap(), "python3").args(["-c", &format!("{start}{code}")])
}

#[test]
fn look_ups_find_the_export_and_fail_as_they_would_have() {
    let run = record(case(&release("6.4.3"), "routes.hip", "loader"));
    assert_eq!(
        Vec::from_iter(run.calls("hipSetDevice").iter().map(first_argument)),
        Vec::from_iter(0..8)
    );
}

#[test]
fn the_runtimes_own_look_ups_lead_to_the_exports() {
    // With RTLD_DEEPBIND the runtime's own `dlsym` is out of the recorder's reach. The layer
    // below it is opened first, to stay within the simulator's.
    for mode in ["0", "os.RTLD_DEEPBIND"] {
        let code = format!(
            "
CDLL('libhsa-runtime64.so.1')
hip = CDLL(os.environ['HIPTAPE_LIBRARY'], {mode})
found = CFUNCTYPE(c_int, c_void_p, c_int)()
assert hip.hipGetProcAddress(b'hipGetDeviceProperties', byref(found), 600, c_uint64(0), None) == 0
found(None, 0)
for look_up in hip.hipGetDriverEntryPoint, hip.hipGetDriverEntryPoint_spt:
    assert look_up(b'hipStreamQuery', byref(found), c_uint64(0), None) == 0
    found(None, 0)
assert hip.hipGetProcAddress(b'hipNoSuchFunction', byref(found), 600, c_uint64(0), None) != 0"
        );
        let expected = [
            "hipGetProcAddress",
            "hipGetDevicePropertiesR0600",
            "hipGetDriverEntryPoint",
            "hipStreamQuery",
            "hipGetDriverEntryPoint_spt",
            "hipStreamQuery_spt",
            "hipGetProcAddress",
        ];
        assert_eq!(functions(record(python_host(&code)).tape()), expected);
    }
}

#[test]
fn a_local_plugin_brings_its_own_runtime() {
    let code = "
plugin = CDLL(sys.argv[1])
assert not hasattr(CDLL(None), 'hipMalloc')
plugin.version(byref(number))
plugin.version_by_look_up(byref(number))";
    let run = record(python_host(code).arg(plugin(&release("6.3.3"))));
    assert_eq!(
        functions(run.tape()),
        ["hipGetDeviceCount", "hipRuntimeGetVersion", "hipDriverGetVersion"]
    );
    assert!(run.tape().header().library.version.starts_with("6.3."));
}

#[test]
fn a_plugin_can_use_the_gpu_while_it_loads() {
    let code = "
import ctypes, sys
print(hex(ctypes.c_int.in_dll(ctypes.CDLL(sys.argv[1]), 'word_read').value))";
    for runtime in Runtime::catalogue().unwrap() {
        let host = launch(&runtime, "python3").args(["-c", code]);
        let run = record(host.arg(plugin_from("busy_plugin.hip", &runtime)));
        assert_eq!(stdout(&run.outcome), "0x1010101\n", "{runtime}");
        assert_eq!(functions(run.tape()), ["hipMalloc", "hipMemset", "hipMemcpy"]);
    }
}

#[test]
fn two_runtimes_get_their_own_calls_and_tapes() {
    let code = "
plugins = [CDLL(path) for path in sys.argv[1:]]
for plugin in plugins * 2:
    plugin.version(byref(number))
    print(number.value // 10**7, end='')";
    let run = record(python_host(code).args([plugin(&newest()), plugin(&release("6.4.3"))]));
    assert_eq!(stdout(&run.outcome), "7676");
    assert_eq!(Vec::from_iter(run.tapes.iter().map(|tape| tape.header().hip_major)), [7, 6]);
    for tape in &run.tapes {
        assert_eq!(
            functions(tape),
            ["hipGetDeviceCount", "hipRuntimeGetVersion", "hipRuntimeGetVersion"]
        );
    }
}

#[test]
fn a_deeply_bound_plugin_is_reported_and_then_recorded() {
    let code = "CDLL(sys.argv[1], os.RTLD_DEEPBIND).version(byref(number))";
    let run = Run::of(python_host(code).arg(plugin(&newest())), DataMode::Full);
    assert_success(&run.outcome);
    assert_eq!(stderr(&run.outcome).matches("RTLD_DEEPBIND").count(), 1);
    assert!(run.tape().recorder_failures().any(|failure| failure.contains("RTLD_DEEPBIND")));
    assert_eq!(functions(run.tape()), ["hipRuntimeGetVersion"]);
}

#[test]
fn the_run_time_compiler_is_on_its_runtimes_tape() {
    let call = "assert library.hiprtcVersion(byref(c_int()), byref(c_int())) == 0\nhip.hipPeekAtLastError()";
    for (runtime, library) in [
        (release("5.7.1"), "hip"),
        (newest(), "CDLL('libhiprtc.so.7')"),
        (newest(), "CDLL('libhiprtc.so.7', RTLD_GLOBAL) and CDLL(None)"),
    ] {
        let launch = || python(&runtime, &format!("library = {library}\n{call}"));
        assert_eq!(functions(record(launch()).tape()), ["hiprtcVersion", "hipPeekAtLastError"]);
        let without_source = Run::of(launch(), DataMode::Hashes);
        assert_eq!(functions(without_source.tape()), ["hipPeekAtLastError"]);
    }
}

#[test]
fn a_function_that_the_model_lacks_is_listed() {
    let (runtime, folder) = (newest(), tempfile::tempdir().unwrap());
    let mut library = fs::read(runtime.library()).unwrap();
    let name = library.windows(16).position(|bytes| bytes == b"hipProfilerStop\0").unwrap();
    library[name..name + 15].copy_from_slice(b"hipFromTomorrow");
    let newer = folder.path().join("libamdhip64.so");
    fs::write(&newer, library).unwrap();

    let run =
        record(python_host("CDLL(sys.argv[1]).hipRuntimeGetVersion(byref(number))").arg(newer));
    assert_eq!(Vec::from_iter(run.tape().unrecorded()), ["hipFromTomorrow"]);
}

#[test]
fn a_named_runtime_must_be_the_one_that_runs() {
    let (folder, other) = (tempfile::tempdir().unwrap(), plugin(&release("6.3.3")));
    let program = launch(&release("6.4.3"), "python3")
        .args(["-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])"]);
    let error =
        Recording::new(program.arg(other), folder.path().join("test.tape")).output().unwrap_err();
    assert!(matches!(error, Error::WrongRuntime { .. }), "{error}");
}

#[test]
fn a_bare_preload_needs_no_launcher() {
    let folder = tempfile::tempdir().unwrap();
    let run =
        |code| bare(python(&newest(), code), "bare.tape").current_dir(&folder).output().unwrap();
    assert_eq!(stderr(&run("pass")), "hiptape: no HIP call was seen, so no tape was written\n");
    assert_eq!(stderr(&run("os.chdir('/'); hip.hipSetDevice(0)")), "");
    assert!(stderr(&run("hip.hipInit(0)")).contains("bare.tape\" is taken; this process writes"));

    let tape = Tape::open(folder.path().join("bare.tape")).unwrap();
    assert_eq!(functions(&tape), ["hipSetDevice"]);
    assert_eq!((tape.architectures().next(), tape.doubts().len()), (Some("gfx1030"), 0));
    assert_eq!(tape.header().library.build_id.len(), 40);
}

#[test]
fn a_call_of_a_function_newer_than_the_model_works_and_marks_the_tape() {
    let runtime = newest();
    let library =
        build("newer.hip", &runtime, &["-shared", "-fPIC", "--offload-host-only", "-DLIBRARY"]);
    for binding in ["-Wl,-z,lazy", "-Wl,-z,now"] {
        let flags = ["--offload-host-only", binding, &format!("-Wl,{}", library.display())];
        for (route, marks) in [("import", 1), ("dlsym", 1), ("neither", 0)] {
            let program = launch(&runtime, build("newer.hip", &runtime, &flags)).arg(route);
            let run = Run::of(program, DataMode::Full);
            assert_success(&run.outcome);
            let failures: Vec<_> = run.tape().recorder_failures().collect();
            assert_eq!(failures.len(), marks, "{route}, {binding}");
            assert!(failures.iter().all(|it| it.contains("called hipFutureSum")));
        }
    }
}
