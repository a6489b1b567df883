//! What a replay costs against the program that was recorded.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hiptape::{Options, Replayer, Target, Verdict};
use hiptape_record::Recording;
use hiptape_runtimes::{Device, Launch, RuntimeSpec};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/launches.hip");
const RUNS: usize = 3;

fn main() -> Result<()> {
    hiptape::play_if_asked();
    let target =
        Target { runtime: "7.2.4".parse::<RuntimeSpec>()?.resolve()?, device: Device::SIM };
    let program =
        hiptape_kernels::program(SOURCE, &target.runtime, target.device.architecture(), &[])?;
    let folder = tempfile::tempdir()?;
    let tape = folder.path().join("launches.tape");

    println!("{:>8}{:>12}{:>12}{:>8}", "calls", "program ms", "replay ms", "ratio");
    for rounds in [200, 2000] {
        let launch = Launch::new(&target.runtime, &target.device, &program).arg(rounds.to_string());
        ensure!(Recording::new(launch.clone(), &tape).output()?.outcome.status.success());
        let mut calls = 0;
        let original = median(|| Ok(launch.output()?.status.success()))?;
        let replayed = median(|| {
            let report =
                Replayer::open(&tape, Options::default())?.replay(&target, None, &|_| {})?;
            calls = report.compared;
            Ok(report.verdict == Verdict::Same)
        })?;
        let ratio = replayed.div_duration_f64(original);
        println!("{calls:>8}{:>12}{:>12}{ratio:>7.2}x", original.as_millis(), replayed.as_millis());
    }
    Ok(())
}

/// The median time of `run`, which says whether it went well.
fn median(mut run: impl FnMut() -> Result<bool>) -> Result<Duration> {
    let mut times = [Duration::ZERO; RUNS];
    for time in &mut times {
        let start = Instant::now();
        ensure!(run()?, "a run failed");
        *time = start.elapsed();
    }
    times.sort();
    Ok(times[RUNS / 2])
}
