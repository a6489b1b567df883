//! A small project's life under `hiptape test`, for any `hiptape` that can run a command line.

use std::fs;
use std::path::Path;

/// Up to ROCm 6.4 a call that succeeds clears the last error. From 7.0 it does not.
pub(crate) const PROGRAM: &str = "
import ctypes
hip = ctypes.CDLL('libamdhip64.so')
device = ctypes.c_int()
hip.hipGetDeviceCount(ctypes.byref(device))
hip.hipSetDevice(99)
hip.hipGetDevice(ctypes.byref(device))
print(hip.hipGetLastError())
";

/// Takes a project in `folder` through accept, pass, a changed runtime, review and accept again.
/// `hiptape` runs a line there, checks its exit status, and gives what it printed.
pub(crate) fn guard_a_project(folder: &Path, hiptape: impl Fn(&str, i32) -> String) {
    fs::write(folder.join("app.py"), PROGRAM).unwrap();
    let test = |options: &str, code| {
        hiptape(&format!("test --device sim {options} -- python3 app.py"), code)
    };
    let snapshots = || {
        let files = fs::read_dir(folder.join("hiptape-snapshots/programs")).unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> =
            names.filter_map(|it| Some(it.strip_prefix("python3-app.py@")?.to_owned())).collect();
        names.sort();
        names
    };

    test("--runtime 6.4.3 --accept", 0);
    assert!(test("--runtime 6.4.3", 0).starts_with("6.4.3: same\n"));

    let changed = test("--runtime 7.2.4 --junit results/hiptape.xml", 1);
    let diff = "-hipGetLastError() -> hipSuccess\n  +hipGetLastError() -> hipErrorInvalidDevice\n";
    assert!(changed.starts_with("7.2.4: different\n") && changed.contains(diff), "{changed}");
    let junit = fs::read_to_string(folder.join("results/hiptape.xml")).unwrap();
    assert!(
        junit.contains("failures=\"1\"") && junit.contains("<testcase name=\"7.2.4\""),
        "{junit}"
    );
    assert_eq!(snapshots(), ["rocm-6.4.3.snap", "rocm-7.2.4.snap.new"]);

    assert!(hiptape("test --review", 1).contains("+hipGetLastError() -> hipErrorInvalidDevice\n"));
    hiptape("test --review --accept", 0);
    assert_eq!(snapshots(), ["rocm-6.4.3.snap", "rocm-7.2.4.snap"]);
    assert!(test("--runtime 6.4.3 --runtime 7.2.4", 0).ends_with("python3-app.py: 2 same\n"));

    let own = hiptape("drift 6.4.3 7.2.4 --snapshots hiptape-snapshots", 1);
    assert!(own.starts_with("hipGetLastError\n  hipSuccess -> hipErrorInvalidDevice\n"), "{own}");
    hiptape("report --snapshots hiptape-snapshots -o own.html", 0);
    assert!(
        fs::read_to_string(folder.join("own.html")).unwrap().contains("programs::python3-app.py")
    );
}
