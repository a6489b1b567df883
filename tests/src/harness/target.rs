//! A runtime on a device: what it can run, what it is held to, and what it may write.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use hiptape_drift::{Absence, Column, Key};
use hiptape_runtimes::{CATALOGUE, Device, Launch, Runtime};
use tempfile::TempDir;

use super::child::{self, Job, Message, Order};
use super::machine::Machine;
use super::options::Options;
use crate::case::{Case, On};

/// The ROCm releases that snapshots are kept for, oldest first.
pub(super) fn catalogue() -> Vec<Column> {
    let versions = CATALOGUE.iter().map(|release| release.version);
    versions.map(|version| Column::Rocm(version.major, version.minor, version.patch)).collect()
}

pub(super) struct Target {
    /// The runtime's version, or more where that does not tell it from the run's other runtimes.
    pub(super) label: String,
    /// The release that the runtime says it is.
    pub(super) column: Column,
    /// The snapshots that it may match: its own release's, or its neighbours'.
    pub(super) held_to: Vec<Key>,
    /// The snapshot that a difference may replace, if its results belong in the folder.
    pub(super) writes: Option<Key>,
    /// The GPU and driver, unless they are simulated.
    pub(super) hardware: Option<String>,
    pub(super) starter: Starter,
    machine: Machine,
}

impl Target {
    /// Starts the runtime once, to learn what it is and what it offers.
    pub(super) fn probe(runtime: Runtime, options: &Options) -> Result<Target> {
        let device = options.device.resolve(&runtime)?;
        let time_limit = Duration::from_secs(options.time_limit.get().into());
        let starter = Starter { runtime, device, sim_model: options.sim_model.clone(), time_limit };
        let machine = starter.describe().with_context(|| {
            format!("cannot start {} on {}", starter.runtime.name(), starter.device)
        })?;

        let version = machine.version;
        let (column, neighbours) = if starter.runtime.is_cuda() {
            let column = Column::Cuda(version / 1000, version % 1000 / 10);
            (column, vec![column])
        } else {
            let reported = Column::Rocm(version / 10_000_000, version / 100_000 % 100, 0);
            match reported.neighbours(&catalogue()) {
                same if same[0].release() == reported.release() => (same[0], same),
                others => (reported, others),
            }
        };
        let on_amd_gpu = matches!(starter.device, Device::Amd { .. });
        let architecture = machine.architecture.clone().filter(|_| on_amd_gpu);
        ensure!(architecture.is_some() == on_amd_gpu, "the GPU does not name its architecture");
        let key = |column| Key { column, architecture: architecture.clone() };
        let simulated = starter.device.is_simulated();
        // Another patch of a release is held to its snapshots, but does not speak for it.
        let is_other_patch = (starter.runtime.version())
            .is_some_and(|it| Column::Rocm(it.major, it.minor, it.patch) != column);
        let standard = neighbours == [column]
            && (!simulated || options.has_standard_simulator() && !is_other_patch);
        Ok(Target {
            label: match column {
                Column::Rocm(major, minor, _) if neighbours != [column] => {
                    format!("{major}.{minor}")
                }
                _ => column.to_string(),
            },
            column,
            held_to: neighbours.into_iter().map(key).collect(),
            writes: standard.then(|| key(column)),
            hardware: (!simulated)
                .then(|| format!("{}, driver {}", machine.name, driver(&machine))),
            starter,
            machine,
        })
    }

    /// The column of the base snapshots and the manifest, if this target's results go there.
    pub(super) fn base(&self) -> Option<Column> {
        self.writes.as_ref().filter(|key| key.architecture.is_none()).map(|key| key.column)
    }

    /// The reason of a statement that holds here or, between two releases, on either.
    pub(super) fn reason(&self, statements: &[(On, &'static str)]) -> Option<&'static str> {
        let columns = || self.held_to.iter().map(|key| key.column).chain([self.column]);
        let found = statements.iter().find(|(on, _)| columns().any(|column| on.contains(column)));
        found.map(|&(_, reason)| reason)
    }

    /// Why a case is not to run here, as far as its declaration tells.
    pub(super) fn rules_out(&self, case: &Case) -> Option<Absence> {
        let traits = &case.traits;
        let absent = traits.functions.iter().find(|&&name| self.machine.absent.contains(name));
        let lacking = traits.features.iter().find(|feature| self.machine.lacks.contains(feature));
        let gpus = match self.starter.device {
            Device::Sim { gpus } => gpus.unwrap_or(u32::MAX),
            _ => self.machine.gpus,
        };
        if let Some(reason) = self.reason(&traits.skips) {
            Some(Absence::Skipped(reason.to_owned()))
        } else if let Some(function) = absent {
            Some(self.lacks(function))
        } else if let Some(reason) = self.reason(&traits.undefined) {
            Some(Absence::Undefined(reason.to_owned()))
        } else if traits.gpus() > gpus {
            Some(Absence::Skipped(format!("it needs {} GPUs", traits.gpus())))
        } else {
            lacking.map(|feature| Absence::Skipped(format!("the device lacks {feature:?}")))
        }
    }

    /// What a function that is not exported means: under CUDA it is a gap of ours.
    pub(super) fn lacks(&self, function: &str) -> Absence {
        if self.column.is_rocm() {
            Absence::Skipped(format!("the runtime lacks {function}"))
        } else {
            Absence::Unsupported(format!("the bridge lacks {function}"))
        }
    }

    /// The folder of the kernels for this device: in `prebuilt`, or built now below `scratch`.
    pub(super) fn kernels(&self, prebuilt: Option<&Path>, scratch: &Path) -> Result<PathBuf> {
        let reported = self.machine.architecture.as_deref().filter(|_| self.column.is_rocm());
        let architecture = reported.unwrap_or(self.starter.device.architecture());
        let folder = path::absolute(prebuilt.unwrap_or(scratch))?.join(architecture);
        if !folder.is_dir() {
            ensure!(prebuilt.is_none(), "there are no kernels at {}", folder.display());
            hiptape_kernels::write_bundles(architecture, &folder)?;
        }
        Ok(folder)
    }
}

/// The version of NVIDIA's driver where there is one, else what HIP calls the driver's version.
fn driver(machine: &Machine) -> String {
    let query = ["--query-gpu=driver_version", "--format=csv,noheader", "--id=0"];
    match Command::new("nvidia-smi").args(query).output() {
        Ok(output) if output.status.success() && machine.architecture.is_none() => {
            String::from_utf8_lossy(&output.stdout).trim().to_owned()
        }
        _ => machine.driver.to_string(),
    }
}

/// Starts children on a runtime and a device.
pub(super) struct Starter {
    pub(super) runtime: Runtime,
    pub(super) device: Device,
    sim_model: String,
    pub(super) time_limit: Duration,
}

impl Starter {
    /// The launch of a child that writes its messages to this file.
    pub(super) fn launch(&self, messages: &Path, job: Option<Job>) -> Result<Launch> {
        let order = serde_json::to_string(&Order { messages: messages.to_owned(), job })?;
        Ok(Launch::new(&self.runtime, &self.device, env::current_exe()?)
            .args([child::FLAG, &order])
            .env("HIPTAPE_SIM_MODEL", &self.sim_model)
            // Loading a kernel on first use waits for the device, which a case may be holding.
            .env("CUDA_MODULE_LOADING", "EAGER")
            .time_limit(self.time_limit))
    }

    fn describe(&self) -> Result<Machine> {
        let scratch = TempDir::with_prefix("hiptape-machine-")?;
        let messages = scratch.path().join("messages");
        let launch = self.launch(&messages, None)?.gpus(2);
        // A feature that was switched off is a gap for a case to meet, not a reason to skip it.
        let outcome = launch.env_remove("HIPTAPE_SIM_DISABLE").output()?;
        match read_messages(&messages)?.into_iter().next() {
            Some(Message::Machine(machine)) => Ok(machine),
            _ => bail!("{}\n{}", outcome.status, String::from_utf8_lossy(&outcome.stderr).trim()),
        }
    }
}

/// What a child has said: nothing, if it never got as far as creating the file.
pub(super) fn read_messages(path: &Path) -> Result<Vec<Message>> {
    let text = if path.exists() { fs::read_to_string(path)? } else { String::new() };
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}
