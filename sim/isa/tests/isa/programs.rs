//! Whole HIP programs, on a real runtime and the simulated GPU.

use std::path::Path;
use std::time::{Duration, Instant};

use hiptape_runtimes::{Device, Launch, Runtime, RuntimeSpec, Status};

use crate::{ROCRAND_LIBRARIES, ROCRAND_TESTS, rocrand};

fn runtime() -> Runtime {
    "6.4.3".parse::<RuntimeSpec>().unwrap().resolve().unwrap()
}

/// Runs a program that must succeed, and returns what it printed.
fn printed(launch: Launch) -> String {
    let outcome = launch.time_limit(Duration::from_secs(600)).output().unwrap();
    let [stdout, stderr] =
        [&outcome.stdout, &outcome.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(outcome.status.success(), "{:?}\n{stdout}\n{stderr}", outcome.status);
    assert_eq!(outcome.gaps, [""; 0]);
    stdout.into_owned()
}

#[test]
fn textures_and_surfaces_follow_the_programming_guide() {
    let runtime = runtime();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/isa/textures.hip");
    let program = hiptape_kernels::program(source, &runtime, "gfx1030", &[]).unwrap();
    assert_eq!(printed(Launch::new(&runtime, &Device::SIM, program)), "0 wrong\n");
}

/// One of rocRAND's test programs.
fn rocrand_test(name: impl AsRef<Path>) -> Launch {
    let root = rocrand();
    let launch = Launch::new(&runtime(), &Device::SIM, root.join(ROCRAND_TESTS).join(name));
    launch.env("LD_LIBRARY_PATH", root.join(ROCRAND_LIBRARIES))
}

#[test]
fn a_subset_of_rocrands_tests_passes() {
    for (name, tests) in [("basic", 44), ("kernel_philox4x32_10", 18), ("kernel_lfsr113", 20)] {
        let printed = printed(rocrand_test(format!("test_rocrand_{name}")));
        assert!(printed.contains(&format!("[  PASSED  ] {tests} tests")), "{printed}");
    }
}

#[test]
#[ignore = "takes up to an hour on two cores"]
fn none_of_rocrands_tests_fails() {
    /// The programs that generate too many numbers to finish in time. Any other time-out is a hang.
    const LONG: [&str; 7] = [
        "cpp_basic",
        "cpp_wrapper",
        "host",
        "lfsr113_prng",
        "mrg_prng",
        "mt19937_prng",
        "xorwow_prng",
    ];
    let folder = std::fs::read_dir(rocrand().join(ROCRAND_TESTS)).unwrap();
    let mut names: Vec<_> =
        folder.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| name.starts_with("test_"));
    names.sort();
    names.retain(|name| {
        let started = Instant::now();
        let outcome = rocrand_test(name).time_limit(Duration::from_secs(180)).output().unwrap();
        let printed = String::from_utf8_lossy(&outcome.stdout);
        let [passed, failed] =
            ["[       OK ]", "[  FAILED  ]"].map(|mark| printed.matches(mark).count());
        println!("{name}: {:?} after {:.0?}, {passed} passed", outcome.status, started.elapsed());
        let is_long = LONG.iter().any(|long| *name == format!("test_rocrand_{long}"));
        failed > 0 || !(outcome.status.success() || is_long && outcome.status == Status::TimedOut)
    });
    assert_eq!(names, [""; 0]);
}
