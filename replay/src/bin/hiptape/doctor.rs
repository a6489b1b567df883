//! `hiptape doctor`

use std::fmt::Display;
use std::fs;

use hiptape_preloads::Preload;
use hiptape_runtimes::{CATALOGUE, Device, Runtime, cache_dir};

use crate::Exit;

const AFTER_HELP: &str = "\
Exits with 0 if hiptape can run programs on this machine, and with 2 if it cannot.

Example:
  HIPTAPE_CACHE=/scratch/hiptape hiptape doctor";

/// Show the GPUs, runtimes and fetch tools found, and what to do about what is missing
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args) -> anyhow::Result<Exit> {
    println!("GPUs");
    let describe =
        |device: Device| format!("{} x {}", device.gpus().unwrap_or(1), device.architecture());
    report("AMD", Device::amd().map(describe));
    report("NVIDIA", Device::nvidia().map(describe));
    let simulator =
        Preload::Simulator.path().map_err(|error| format!("{:#}", anyhow::anyhow!(error)));
    let can_preload = report("simulated", simulator.map(|_| Device::SIM.architecture()));

    println!("\nFolders");
    let can_fetch = report("cache", writable_cache());

    println!("\nRuntimes");
    let mut has_runtime = report("system", Runtime::system());
    for release in CATALOGUE {
        let state = match (release.fetched(), release.obstacle()) {
            (Some(folder), _) => Ok(format!("fetched, in {}", folder.display())),
            (None, Some(obstacle)) => Err(obstacle),
            (None, None) if can_fetch => {
                Ok(format!("{} can fetch it from {}", release.fetch_tool(), release.origin()))
            }
            (None, None) => Err("not fetched, and the cache is not writable".to_owned()),
        };
        has_runtime |= report(&release.version.to_string(), state);
    }

    if can_preload && has_runtime {
        println!("\nhiptape can run programs on this machine.");
        Ok(Exit::Success)
    } else {
        println!("\nhiptape cannot run programs on this machine yet.");
        Ok(Exit::Trouble)
    }
}

/// Prints one finding, and says whether it is good.
fn report(subject: &str, finding: Result<impl Display, impl Display>) -> bool {
    match &finding {
        Ok(found) => println!("  ok  {subject:<10} {found}"),
        Err(missing) => println!("  --  {subject:<10} {missing}"),
    }
    finding.is_ok()
}

fn writable_cache() -> Result<String, String> {
    let cache = cache_dir();
    match fs::create_dir_all(&cache).and_then(|()| tempfile::tempfile_in(&cache)) {
        Ok(_) => Ok(cache.display().to_string()),
        Err(error) => {
            Err(format!("{}: {error}; set HIPTAPE_CACHE to a writable folder", cache.display()))
        }
    }
}
