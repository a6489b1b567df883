//! What a process costs on each runtime, with the start-up cache and without.

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};

use hiptape_runtimes::{Device, Launch, Runtime};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/first_stream.hip");

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let runtimes = Runtime::catalogue()?;
    println!("A process that creates one stream, in ms:");
    println!("{:<8}{:>10}{:>10}{:>8}", "ROCm", "compiling", "cached", "ratio");
    for runtime in &runtimes {
        let program = hiptape_kernels::program(SOURCE, runtime, Device::SIM.architecture(), &[])?;
        let launch = Launch::new(runtime, &Device::SIM, program);
        let launch = launch.time_limit(Duration::from_secs(60));
        let with_cache = |setting| launch.clone().env("HIPTAPE_STARTUP_CACHE", setting);
        let compiling = median_ms(3, || Ok(with_cache("off").output()?.status.success()))?;
        let cached = median_ms(5, || Ok(with_cache("on").output()?.status.success()))?;
        println!(
            "{:<8}{compiling:>10.0}{cached:>10.0}{:>7.1}x",
            runtime.name(),
            compiling / cached
        );
    }

    let launch = Launch::new(&runtimes[0], &Device::SIM, "true");
    let plain = median_ms(101, || Ok(Command::new("true").status()?.success()))?;
    let launched = median_ms(101, || Ok(launch.run()?.status.success()))?;
    println!("`true` takes {plain:.1} ms alone and {launched:.1} ms through the launcher.");
    Ok(())
}

/// The median time of `run`, which says whether it succeeded.
fn median_ms(runs: usize, run: impl Fn() -> Result<bool>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let started = Instant::now();
        if !run()? {
            return Err("the program failed".into());
        }
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[runs / 2].as_secs_f64() * 1e3)
}
