//! The GPU that a program runs on.

use std::fs::File;
use std::path::Path;
use std::sync::Once;
use std::{env, fmt};

use hiptape_protocol::topology;

use crate::{Error, Result, Runtime};

const KFD: &str = "/dev/kfd";

/// What `--device` accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DeviceChoice {
    /// The machine's GPU if it has one, else the simulator
    #[default]
    Auto,
    /// The machine's GPU
    Gpu,
    /// The simulated gfx1030
    Sim,
}

/// The GPUs that a program is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Device {
    /// The simulator.
    Sim {
        /// How many GPUs it has, if not its default.
        gpus: Option<u32>,
    },
    /// The machine's AMD GPUs.
    Amd {
        /// The first one's architecture, such as `gfx942`.
        architecture: String,
        /// How many there are.
        gpus: u32,
    },
    /// The machine's NVIDIA GPUs.
    Nvidia {
        /// How many there are.
        gpus: u32,
    },
}

impl DeviceChoice {
    /// The device that this choice means for `runtime` on this machine.
    ///
    /// When `auto` falls back on the simulator it says so on stderr, once.
    pub fn resolve(self, runtime: &Runtime, sim_gpus: Option<u32>) -> Result<Device> {
        let sim = Device::Sim { gpus: sim_gpus };
        match self {
            Self::Sim if runtime.is_cuda() => Err(Error::NoDevice(
                "--runtime cuda needs an NVIDIA GPU, and the simulated GPU is AMD's".to_owned(),
            )),
            Self::Sim => Ok(sim),
            _ if runtime.is_cuda() => Device::nvidia(),
            Self::Gpu => Device::amd().or_else(|absent| {
                // An emulator in LD_PRELOAD may show its GPU to the runtime alone.
                let emulated = env::var_os("LD_PRELOAD").is_some_and(|list| !list.is_empty());
                let unseen = Device::Amd { architecture: "unknown".to_owned(), gpus: 1 };
                if emulated { Ok(unseen) } else { Err(absent) }
            }),
            Self::Auto => Ok(Device::amd().unwrap_or_else(|_| {
                static NOTICE: Once = Once::new();
                NOTICE
                    .call_once(|| eprintln!("hiptape: no usable AMD GPU; using the simulated GPU"));
                sim
            })),
        }
    }
}

impl Device {
    /// The simulator with its default number of GPUs.
    pub const SIM: Self = Self::Sim { gpus: None };

    /// The machine's AMD GPUs, or why there are none to use.
    pub fn amd() -> Result<Self> {
        let found = topology::architectures(topology::NODES.as_ref());
        let visible = visible(&AMD_VISIBLE, found.len());
        let first = visible.first().and_then(|index| found.get(index.parse().unwrap_or(0)));
        let Some(architecture) = first else {
            return Err(Error::NoDevice(
                "this machine shows no AMD GPU; --device sim runs on the simulated one".to_owned(),
            ));
        };
        File::options().read(true).write(true).open(KFD).map_err(|error| {
            Error::NoDevice(format!(
                "cannot open {KFD}: {error}; join the group that owns it, or pass --device sim"
            ))
        })?;
        Ok(Self::Amd { architecture: architecture.clone(), gpus: visible.len() as u32 })
    }

    /// The machine's NVIDIA GPUs, or why there are none to use.
    pub fn nvidia() -> Result<Self> {
        let nodes = (0..64).filter(|index| Path::new(&format!("/dev/nvidia{index}")).exists());
        match visible(&NVIDIA_VISIBLE, nodes.count()).len() as u32 {
            0 => Err(Error::NoDevice("this machine shows no NVIDIA GPU".to_owned())),
            gpus => Ok(Self::Nvidia { gpus }),
        }
    }

    /// What to compile kernels for: `gfx1030`, another `gfx` name, or `nvptx`.
    pub fn architecture(&self) -> &str {
        match self {
            Self::Sim { .. } => "gfx1030",
            Self::Amd { architecture, .. } => architecture,
            Self::Nvidia { .. } => "nvptx",
        }
    }

    /// How many GPUs there are. `None` for a simulator that makes as many as a launch asks for.
    pub fn gpus(&self) -> Option<u32> {
        match *self {
            Self::Sim { gpus } => gpus,
            Self::Amd { gpus, .. } | Self::Nvidia { gpus } => Some(gpus),
        }
    }

    /// Whether this is the simulator.
    pub fn is_simulated(&self) -> bool {
        matches!(self, Self::Sim { .. })
    }

    /// The environment variable, and its value, that shows a program `count` of these GPUs.
    pub(crate) fn limit(&self, count: u32) -> (&'static str, String) {
        let (settings, present): (&[_], _) = match *self {
            Self::Sim { .. } => return ("HIPTAPE_SIM_GPUS", count.to_string()),
            Self::Amd { gpus, .. } => (&AMD_VISIBLE, gpus),
            Self::Nvidia { gpus } => (&NVIDIA_VISIBLE, gpus),
        };
        let setting = settings.iter().find(|name| env::var_os(name).is_some());
        let mut gpus = visible(settings, present as usize);
        gpus.truncate(count as usize);
        let list = if gpus.is_empty() { "-1".to_owned() } else { gpus.join(",") };
        (setting.unwrap_or(&settings[0]), list)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sim { .. } => f.write_str("the simulated gfx1030"),
            Self::Amd { architecture, .. } => write!(f, "an AMD GPU ({architecture})"),
            Self::Nvidia { .. } => f.write_str("an NVIDIA GPU"),
        }
    }
}

/// The variables that hide GPUs from a program. The first that is set has the last word.
pub(crate) const AMD_VISIBLE: [&str; 3] =
    ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"];
const NVIDIA_VISIBLE: [&str; 1] = ["CUDA_VISIBLE_DEVICES"];

/// The indices or ids of the GPUs that the user's environment leaves visible.
fn visible(settings: &[&str], present: usize) -> Vec<String> {
    let Some(list) = settings.iter().find_map(|name| env::var(name).ok()) else {
        return (0..present).map(|index| index.to_string()).collect();
    };
    let entries = list.split(',').map(str::trim);
    entries.take_while(|id| !id.is_empty() && *id != "-1").take(present).map(Into::into).collect()
}
