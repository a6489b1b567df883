//! The GPU that a program runs on.

use std::fs::File;
use std::path::Path;
use std::sync::Once;
use std::{env, fmt};

use hiptape_protocol::topology;

use crate::error::{Error, Result};
use crate::runtime::Runtime;

const KFD: &str = "dev/kfd";

/// How WSL reaches the GPUs of Windows. It has no KFD, and no topology to read.
pub(crate) const DXG: &str = "dev/dxg";

/// What `--device` accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DeviceChoice {
    /// The machine's GPU if it has one, else the simulator
    #[default]
    Auto,
    /// The machine's GPU
    Gpu,
    /// The simulated GPU
    Sim,
}

/// The GPUs that a program is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Device {
    /// The simulator. It is a gfx1030, unless a [`Gpu`](crate::Gpu) says otherwise.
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
                // An emulator in LD_PRELOAD, and WSL, show their GPU to the runtime alone.
                let emulated = setting("LD_PRELOAD").is_some_and(|list| !list.is_empty());
                let architecture = setting(topology::OVERRIDE)
                    .and_then(|version| topology::overridden(&version))
                    .unwrap_or(Device::UNKNOWN_ARCHITECTURE.to_owned());
                let is_unseen = emulated || Path::new("/").join(DXG).exists();
                if is_unseen { Ok(Device::Amd { architecture, gpus: 1 }) } else { Err(absent) }
            }),
            Self::Auto => Ok(Device::amd().unwrap_or_else(|absent| {
                static NOTICE: Once = Once::new();
                NOTICE.call_once(|| {
                    eprintln!("hiptape: no usable AMD GPU; using the simulated GPU");
                    if absent.to_string() != NO_GPU {
                        eprintln!("hiptape: {absent}");
                    }
                });
                sim
            })),
        }
    }
}

const NO_GPU: &str = "this machine shows no AMD GPU; --device sim runs on the simulated one";

impl Device {
    /// The simulator with its default number of GPUs.
    pub const SIM: Self = Self::Sim { gpus: None };

    /// The architecture of a GPU that only the runtime can see, as under WSL or an emulator.
    pub const UNKNOWN_ARCHITECTURE: &str = "unknown";

    /// The machine's AMD GPUs, or why there are none to use.
    pub fn amd() -> Result<Self> {
        Self::amd_in("/".as_ref(), &setting).map_err(Error::NoDevice)
    }

    fn amd_in(root: &Path, setting: Settings<'_>) -> Result<Self, String> {
        let open = |node: &str| {
            File::options().read(true).write(true).open(root.join(node)).map_err(|error| {
                format!(
                    "cannot open /{node}: {error}; join the group that owns it or give it to the \
                     container, or pass --device sim"
                )
            })
        };
        let mut found = topology::gpus(&root.join(&topology::NODES[1..]), setting);
        if found.is_empty() && root.join(DXG).exists() {
            return Err("under WSL hiptape cannot see the GPU; --device gpu leaves it to the \
                        runtime, which must be AMD's build for WSL"
                .to_owned());
        }
        if !found.is_empty() {
            open(KFD)?;
        }
        // ROCr passes over a GPU whose render node it cannot open.
        let mut refusal = None;
        found.retain(|gpu| {
            let node = gpu.render_minor.map(|minor| open(&format!("dev/dri/renderD{minor}")));
            node.transpose().map_err(|error| refusal = Some(error)).is_ok()
        });
        // ROCr's list picks from the machine's GPUs, and HIP's from those that ROCr leaves.
        let (of_hip, of_rocr) = AMD_VISIBLE.split_at(2);
        let mut visible: Vec<_> = found.iter().collect();
        for names in [of_rocr, of_hip] {
            let ids = visible_ids(names, visible.len(), setting);
            // A UUID names a GPU that we cannot tell from the others.
            visible =
                ids.iter().map_while(|id| visible.get(id.parse().unwrap_or(0))).copied().collect();
        }
        let first = visible.first().ok_or_else(|| refusal.unwrap_or(NO_GPU.to_owned()))?;
        Ok(Self::Amd { architecture: first.architecture.clone(), gpus: visible.len() as u32 })
    }

    /// The machine's NVIDIA GPUs, or why there are none to use.
    pub fn nvidia() -> Result<Self> {
        let nodes = (0..64).filter(|index| Path::new(&format!("/dev/nvidia{index}")).exists());
        match visible_ids(&NVIDIA_VISIBLE, nodes.count(), &setting).len() as u32 {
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
        let name = settings.iter().find(|name| env::var_os(name).is_some());
        let mut gpus = visible_ids(settings, present as usize, &setting);
        gpus.truncate(count as usize);
        let list = if gpus.is_empty() { "-1".to_owned() } else { gpus.join(",") };
        (name.unwrap_or(&settings[0]), list)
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

/// Reads an environment variable.
type Settings<'a> = &'a dyn Fn(&str) -> Option<String>;

fn setting(name: &str) -> Option<String> {
    env::var(name).ok()
}

/// The indices or ids of the GPUs that the first of these variables leaves visible.
fn visible_ids(names: &[&str], present: usize, setting: Settings<'_>) -> Vec<String> {
    let Some(list) = names.iter().find_map(|name| setting(name)) else {
        return (0..present).map(|index| index.to_string()).collect();
    };
    let entries = list.split(',').map(str::trim);
    entries.take_while(|id| !id.is_empty() && *id != "-1").take(present).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    /// A machine with a CPU and these GPUs. `None` is one whose properties cannot be read.
    fn machine(gpus: &[Option<u32>]) -> TempDir {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("dev/dri")).unwrap();
        fs::write(root.path().join(KFD), "").unwrap();
        for (index, version) in [&[Some(0)], gpus].concat().into_iter().enumerate() {
            let node = root.path().join(&topology::NODES[1..]).join(index.to_string());
            fs::create_dir_all(&node).unwrap();
            if let Some(version) = version {
                let properties =
                    format!("gfx_target_version {version}\ndrm_render_minor {index}\n");
                fs::write(node.join("properties"), properties).unwrap();
                fs::write(root.path().join(format!("dev/dri/renderD{index}")), "").unwrap();
            }
        }
        root
    }

    fn found(root: &TempDir, settings: &[(&str, &str)]) -> String {
        let setting = |name: &str| Some(settings.iter().find(|it| it.0 == name)?.1.to_owned());
        Device::amd_in(root.path(), &setting).map_or_else(
            |error| error,
            |it| format!("{} {}", it.gpus().unwrap(), it.architecture()),
        )
    }

    #[test]
    fn gpus_that_a_container_hides_are_passed_over() {
        let root = machine(&[None, Some(90402), None, Some(110000)]);
        assert_eq!(found(&root, &[]), "2 gfx942");
        fs::remove_file(root.path().join("dev/dri/renderD2")).unwrap();
        assert_eq!(found(&root, &[]), "1 gfx1100");
        fs::remove_file(root.path().join("dev/dri/renderD4")).unwrap();
        assert!(found(&root, &[]).starts_with("cannot open /dev/dri/renderD4"));
    }

    #[test]
    fn hips_list_picks_from_what_rocrs_leaves() {
        let root = machine(&[Some(100300), Some(90402), Some(110000)]);
        let settings = [("ROCR_VISIBLE_DEVICES", "2,1"), ("HIP_VISIBLE_DEVICES", "0")];
        assert_eq!(found(&root, &settings), "1 gfx1100");
        assert_eq!(found(&root, &[("HIP_VISIBLE_DEVICES", "-1")]), NO_GPU);
    }

    #[test]
    fn the_override_names_the_architecture() {
        let root = machine(&[Some(100301)]);
        assert_eq!(found(&root, &[]), "1 gfx1031");
        let all = ("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
        assert_eq!(found(&root, &[all]), "1 gfx1030");
        assert_eq!(found(&root, &[all, ("HSA_OVERRIDE_GFX_VERSION_1", "11.0.0")]), "1 gfx1100");
    }

    #[test]
    fn wsl_is_named() {
        let root = machine(&[]);
        assert_eq!(found(&root, &[]), NO_GPU);
        fs::write(root.path().join(DXG), "").unwrap();
        assert!(found(&root, &[]).contains("WSL"));
    }
}
