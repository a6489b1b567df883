//! Building and running the HIP program.

use std::sync::LazyLock;
use std::time::Duration;

use hiptape_runtimes::{Device, Launch, Runtime, SimArch, Status};

pub(crate) static RUNTIMES: LazyLock<Vec<Runtime>> =
    LazyLock::new(|| Runtime::catalogue().unwrap());

pub(crate) fn major(runtime: &Runtime) -> u32 {
    runtime.version().unwrap().major
}

pub(crate) fn newest() -> &'static Runtime {
    RUNTIMES.last().unwrap()
}

pub(crate) fn release(name: &str) -> &'static Runtime {
    RUNTIMES.iter().find(|runtime| runtime.name() == name).unwrap()
}

/// A launch of the checks whose names start with `prefix`.
pub(crate) fn checks(runtime: &Runtime, prefix: &str) -> Launch {
    checks_on(SimArch::DEFAULT, runtime, prefix)
}

/// The same on any of the simulated GPUs.
pub(crate) fn checks_on(gpu: SimArch, runtime: &Runtime, prefix: &str) -> Launch {
    // One build serves all releases of a major version.
    let linked = RUNTIMES.iter().rfind(|other| major(other) == major(runtime)).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sim/client/main.hip");
    let program = hiptape_kernels::program(source, linked, gpu.name(), &[]).unwrap();
    let launch = Launch::new(runtime, &Device::SIM, program).sim_arch(gpu);
    launch.arg(prefix).time_limit(Duration::from_secs(120))
}

/// How a launch ended, with its output as text.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) runtime: String,
    pub(crate) status: Status,
    pub(crate) gaps: Vec<String>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn run(launch: Launch) -> Run {
    let outcome = launch.output().unwrap();
    Run {
        runtime: launch.runtime().to_string(),
        status: outcome.status,
        gaps: outcome.gaps,
        stdout: String::from_utf8_lossy(&outcome.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&outcome.stderr).into_owned(),
    }
}

/// The output of a launch that must succeed without a gap.
pub(crate) fn pass(launch: Launch) -> String {
    let Run { runtime, status, gaps, stdout, stderr } = run(launch);
    assert!(status.success() && gaps.is_empty(), "{status:?} on {runtime}:\n{stderr}");
    stdout
}
