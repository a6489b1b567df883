//! Starts the harness's children on a runtime and a GPU.

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use hiptape_runtimes::{Gpu, Launch, Runtime};
use tempfile::TempDir;

use super::child::{self, Job, Message, Order};
use super::machine::Machine;
use super::options::Options;

/// The simulated GPUs that are APUs, of which a machine has one.
const APUS: [&str; 1] = ["gfx1151"];

pub(super) struct Starter {
    pub(super) runtime: Runtime,
    pub(super) gpu: Gpu,
    sim_model: String,
    pub(super) time_limit: Duration,
}

impl Starter {
    pub(super) fn new(runtime: Runtime, options: &Options) -> Result<Starter> {
        Ok(Starter {
            gpu: options.gpu.resolve(&runtime)?,
            runtime,
            sim_model: options.sim_model.clone(),
            time_limit: Duration::from_secs(options.time_limit.get().into()),
        })
    }

    /// The most GPUs that a case can be given, if it is the simulator that decides.
    pub(super) fn simulated_gpus(&self) -> Option<u32> {
        let most = if APUS.contains(&self.gpu.sim_arch()?.name()) { 1 } else { u32::MAX };
        Some(self.gpu.device().gpus().unwrap_or(most))
    }

    /// The launch of a child that writes its messages to this file.
    pub(super) fn launch(&self, messages: &Path, job: Option<Job>) -> Result<Launch> {
        let order = serde_json::to_string(&Order { messages: messages.to_owned(), job })?;
        Ok(Launch::on(&self.runtime, &self.gpu, env::current_exe()?)
            .args([child::FLAG, &order])
            // What a machine's own switches change would be filed as the release's or the GPU's.
            .clear_switches()
            .env("HIPTAPE_SIM_MODEL", &self.sim_model)
            // Loading a kernel on first use waits for the device, which a case may be holding.
            .env("CUDA_MODULE_LOADING", "EAGER")
            .time_limit(self.time_limit))
    }

    /// Starts the runtime once, to learn what it is and what it offers.
    pub(super) fn describe(&self) -> Result<Machine> {
        let describe = || {
            let scratch = TempDir::with_prefix("hiptape-machine-")?;
            let messages = scratch.path().join("messages");
            let gpus = self.simulated_gpus().map_or(2, |most| most.min(2));
            let launch = self.launch(&messages, None)?.gpus(gpus);
            // A feature that was switched off is a gap for a case to meet, not a reason to skip it.
            let outcome = launch.env_remove("HIPTAPE_SIM_DISABLE").output()?;
            let stderr = String::from_utf8_lossy(&outcome.stderr);
            match read_messages(&messages)?.into_iter().next() {
                Some(Message::Machine(machine)) => Ok(machine),
                _ => bail!("{}\n{}", outcome.status, stderr.trim()),
            }
        };
        describe().with_context(|| format!("cannot start {} on {}", self.runtime.name(), self.gpu))
    }
}

/// What a child has said: nothing, if it never got as far as creating the file.
pub(super) fn read_messages(path: &Path) -> Result<Vec<Message>> {
    let text = if path.exists() { fs::read_to_string(path)? } else { String::new() };
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}
