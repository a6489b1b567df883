//! A runtime on a GPU: its name in the snapshot folder, and how far its results count there.

use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use hiptape_drift::{Column, Gpu, RuntimeId, Setup};
use hiptape_runtimes::{CATALOGUE, Catalogue, Release, Runtime, Version};

use super::machine::Machine;
use super::options::{Options, in_bundle};
use super::starter::Starter;

/// The catalogue's runtimes, each with what its `hipRuntimeGetVersion` answers.
fn catalogue() -> Result<Vec<(RuntimeId, u32)>> {
    let entry = |it: &Release| (RuntimeId::identify(it.name(), column(it.version)), it.hip_version);
    Ok(Catalogue::get()?.releases().iter().map(entry).collect())
}

fn column(version: Version) -> Column {
    Column::Rocm(version.major, version.minor, version.patch)
}

/// How far a target's results count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// The declarations were made from runs like this one: a catalogue release on a standard
    /// simulator, or CUDA. They and the manifest must be exactly right.
    Declared,
    /// Its results belong in the folder, but no declaration was made for it: a real AMD GPU, a
    /// nightly, a named build, or a runtime that the catalogue lacks.
    Lab,
    /// It is held to the snapshots, and writes none.
    ReadOnly,
}

pub(super) struct Target {
    /// The runtime's name, or more where that does not tell it from the run's other runtimes.
    pub(super) label: String,
    pub(super) setup: Setup,
    pub(super) standing: Standing,
    /// The releases whose declarations hold for it: its own, and else its neighbours' too.
    pub(super) releases: Vec<Column>,
    /// Whether it is on the simulator, set up as for the snapshots.
    pub(super) is_standard_simulator: bool,
    /// The GPU and driver, unless they are simulated.
    pub(super) hardware: Option<String>,
    pub(super) starter: Starter,
    pub(super) machine: Machine,
}

impl Target {
    /// Starts the runtime once, to learn what it is and what it offers.
    pub(super) fn probe(runtime: Runtime, options: &Options) -> Result<Target> {
        let starter = Starter::new(runtime, options)?;
        let (machine, catalogue) = (starter.describe()?, catalogue()?);
        let setup = identify(&starter, &machine, &catalogue)?;

        let is_known = catalogue.iter().any(|(runtime, _)| runtime == setup.runtime());
        let is_standard_simulator = setup.is_simulated() && options.has_standard_simulator();
        let is_declared = is_known && setup.runtime().is_release() && !in_bundle();
        let standing = match (setup.is_simulated(), is_standard_simulator) {
            _ if !setup.is_rocm() => Standing::Declared,
            (false, _) => Standing::Lab,
            (_, true) if is_declared => Standing::Declared,
            (_, true) if is_known || options.accept || in_bundle() => Standing::Lab,
            _ => Standing::ReadOnly,
        };
        let known: Vec<_> = catalogue.iter().map(|(runtime, _)| runtime.column()).collect();
        Ok(Target {
            label: setup.runtime().to_string(),
            standing,
            releases: [setup.column().neighbours(&known), vec![setup.column()]].concat(),
            is_standard_simulator,
            hardware: (!setup.is_simulated())
                .then(|| format!("{}, driver {}", machine.name, driver(&machine))),
            setup,
            starter,
            machine,
        })
    }

    /// The folder of the kernels for this device: in `prebuilt`, or else built now below `scratch`.
    pub(super) fn kernels(&self, prebuilt: Option<&Path>, scratch: &Path) -> Result<PathBuf> {
        let architecture = self.architecture();
        let prebuilt = prebuilt.map(|folder| folder.join(architecture)).filter(|it| it.is_dir());
        let folder = path::absolute(prebuilt.unwrap_or_else(|| scratch.join(architecture)))?;
        if !folder.is_dir() {
            hiptape_kernels::write_bundles(architecture, &folder).with_context(|| {
                format!(
                    "cannot build the kernels for {architecture}; HIPTAPE_CLANG can name a compiler \
                     that knows it, such as /opt/rocm/llvm/bin/clang"
                )
            })?;
        }
        Ok(folder)
    }

    /// Whether every case has a manifest entry for it: it is one of the releases that any machine
    /// can fetch, on the reference GPU, or CUDA.
    pub(super) fn is_always_kept(&self) -> bool {
        !self.setup.is_rocm() || CATALOGUE.iter().any(|it| self.setup == column(it.version).into())
    }

    /// What its kernels are compiled for.
    pub(super) fn architecture(&self) -> &str {
        let reported = self.machine.architecture.as_deref().filter(|_| self.setup.is_rocm());
        reported.unwrap_or(self.starter.gpu.architecture())
    }
}

/// The launcher says what a runtime is. Only where it cannot is the runtime's own report taken.
fn identify(starter: &Starter, machine: &Machine, known: &[(RuntimeId, u32)]) -> Result<Setup> {
    let (runtime, reported) = (&starter.runtime, machine.version);
    if runtime.is_cuda() {
        return Ok(Column::Cuda(reported / 1000, reported % 1000 / 10).into());
    }
    let alike = known.iter().find(|(_, version)| *version == reported).map(|(it, _)| it.column());
    let version = (runtime.version().map(column).or(alike)).unwrap_or(Column::Rocm(
        reported / 10_000_000,
        reported / 100_000 % 100,
        0,
    ));
    let architecture =
        machine.architecture.as_deref().context("the GPU does not name its architecture")?;
    let gpu = Gpu::new(architecture, starter.gpu.device().is_simulated())?;
    Ok(Setup::new(RuntimeId::identify(runtime.name(), version), Some(gpu)))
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
