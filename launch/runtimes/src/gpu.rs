//! A device together with the architecture that the simulator gives it.

use std::fmt;
use std::str::FromStr;

use clap::builder::PossibleValue;

use crate::device::Device;
use crate::version::Version;

/// An architecture that the simulator has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SimArch {
    name: &'static str,
    /// The first ROCm whose HIP and ROCr both know it.
    since: Version,
}

impl SimArch {
    /// All of them. Of several that would do, the first is chosen.
    pub const ALL: &[Self] = &[
        Self::DEFAULT,
        Self { name: "gfx90a", since: Version::new(4, 2, 0) },
        Self { name: "gfx942", since: Version::new(5, 7, 0) },
        Self { name: "gfx1100", since: Version::new(5, 5, 0) },
        Self { name: "gfx1151", since: Version::new(6, 1, 0) },
        Self { name: "gfx1201", since: Version::new(6, 2, 0) },
    ];

    /// gfx1030, which [`Device::Sim`] means by itself.
    pub const DEFAULT: Self = Self { name: "gfx1030", since: Version::new(4, 0, 0) };

    /// The variable that tells the simulator.
    pub(crate) const VARIABLE: &str = "HIPTAPE_SIM_ARCH";

    /// The one with a name such as `gfx942` or `gfx942:sramecc+:xnack-`, if the simulator has it.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.split(':').next()?.trim();
        Self::ALL.iter().copied().find(|it| it.name.eq_ignore_ascii_case(name))
    }

    /// Such as `gfx942`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether a ROCm of this version knows the GPU. One that does not finds no device.
    pub fn is_known_to(self, rocm: Version) -> bool {
        self.since <= rocm
    }

    /// The names of all, for a message.
    pub fn names() -> String {
        Self::ALL.iter().map(|it| it.name).collect::<Vec<_>>().join(", ")
    }
}

impl Default for SimArch {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl fmt::Display for SimArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl FromStr for SimArch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::named(text)
            .ok_or_else(|| format!("the simulator has no {text:?}; it has {}", Self::names()))
    }
}

impl clap::ValueEnum for SimArch {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name))
    }
}

/// The GPUs that a program is given: a [`Device`], and which architecture it is if simulated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    device: Device,
    sim_arch: Option<SimArch>,
}

impl Gpu {
    /// `device`, with this architecture if it is the simulator.
    pub fn new(device: Device, sim_arch: SimArch) -> Self {
        Self { sim_arch: device.is_simulated().then_some(sim_arch), device }
    }

    /// The simulator, with its default number of GPUs.
    pub fn simulated(sim_arch: SimArch) -> Self {
        Self::new(Device::SIM, sim_arch)
    }

    /// Which kind of GPU it is, and how many there are.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The simulator's architecture. `None` for a real GPU.
    pub fn sim_arch(&self) -> Option<SimArch> {
        self.sim_arch
    }

    /// What to compile kernels for: a `gfx` name, `nvptx`, or [`Device::UNKNOWN_ARCHITECTURE`].
    pub fn architecture(&self) -> &str {
        self.sim_arch.map_or(self.device.architecture(), |it| it.name)
    }
}

impl From<Device> for Gpu {
    fn from(device: Device) -> Self {
        Self::new(device, SimArch::DEFAULT)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.sim_arch {
            Some(architecture) => write!(f, "the simulated {architecture}"),
            None => self.device.fmt(f),
        }
    }
}
