//! What the simulated driver costs when idle, per launch, and over many allocations.

use std::time::Duration;

use anyhow::{Result, ensure};
use hiptape_runtimes::{Device, Launch, Runtime};

fn main() -> Result<()> {
    let runtime = Runtime::preferred()?;
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/driver.hip");
    let program = hiptape_kernels::program(source, &runtime, "gfx1030", &[])?;
    println!("simulated driver under {runtime}");
    let launch = Launch::new(&runtime, &Device::SIM, program).time_limit(Duration::from_secs(60));
    let outcome = launch.run()?;
    ensure!(outcome.status.success() && outcome.gaps.is_empty(), "a target was missed");
    Ok(())
}
