//! Which machine to simulate, from the environment.

use std::env;
use std::sync::OnceLock;

use crate::os::Result;
use crate::report;

/// The most GPUs that a simulated machine has.
const MAX_GPUS: usize = 16;

/// A kind of simulated GPU. Every model is a gfx1030.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Model {
    key: &'static str,
    pub(crate) name: &'static str,
    pub(crate) pci_device: u32,
    pub(crate) memory: u64,
    pub(crate) shader_engines: u32,
    pub(crate) clock_mhz: u32,
}

const MODELS: [Model; 2] = [
    Model {
        key: "default",
        name: "hiptape simulated GPU",
        pci_device: 0x73bf,
        memory: 8 << 30,
        shader_engines: 1,
        clock_mhz: 2000,
    },
    Model {
        key: "alternate",
        name: "hiptape alternate GPU",
        pci_device: 0x73a3,
        memory: 12 << 30,
        shader_engines: 2,
        clock_mhz: 1500,
    },
];

impl Model {
    pub(crate) const ARRAYS_PER_ENGINE: u32 = 2;
    pub(crate) const UNITS_PER_ARRAY: u32 = 2;
    pub(crate) const MEMORY_CLOCK_MHZ: u32 = 1000;
    pub(crate) const MEMORY_BUS_BITS: u32 = 256;
    /// The `GB_ADDR_CONFIG` register, from which runtimes derive the layout of images.
    pub(crate) const ADDRESS_CONFIG: u32 = 0x444;

    pub(crate) fn compute_units(&self) -> u32 {
        self.shader_engines * Self::ARRAYS_PER_ENGINE * Self::UNITS_PER_ARRAY
    }
}

/// Something that can be switched off. The GPU still offers it, and using it is a gap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Feature {
    Cooperative,
    Hostcall,
    Images,
    Ipc,
    Vmm,
}

impl Feature {
    const ALL: [Self; 5] = [Self::Cooperative, Self::Hostcall, Self::Images, Self::Ipc, Self::Vmm];

    fn key(self) -> &'static str {
        match self {
            Self::Cooperative => "cooperative",
            Self::Hostcall => "hostcall",
            Self::Images => "images",
            Self::Ipc => "ipc",
            Self::Vmm => "vmm",
        }
    }

    /// Completes "does not support ...".
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Cooperative => "cooperative launches",
            Self::Hostcall => "calls from a kernel to the host",
            Self::Images => "images",
            Self::Ipc => "sharing memory between processes",
            Self::Vmm => "virtual memory management",
        }
    }
}

/// The simulated machine.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Settings {
    pub(crate) gpus: usize,
    pub(crate) model: &'static Model,
    disabled: Vec<Feature>,
}

impl Settings {
    /// The settings of this process. A bad one is a gap, so that the runtime's "no device" is
    /// not taken for its behaviour.
    pub(crate) fn get() -> Result<&'static Self> {
        static SETTINGS: OnceLock<Result<Settings>> = OnceLock::new();
        let variable = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let read = || {
            let [gpus, model, disabled] =
                ["HIPTAPE_SIM_GPUS", "HIPTAPE_SIM_MODEL", "HIPTAPE_SIM_DISABLE"].map(variable);
            Self::parse(&gpus, &model, &disabled).map_err(report::gap)
        };
        SETTINGS.get_or_init(read).as_ref().map_err(|error| *error)
    }

    fn parse(gpus: &str, model: &str, disabled: &str) -> std::result::Result<Self, String> {
        let gpus = match gpus.trim() {
            "" => 1,
            text => (text.parse().ok().filter(|count| (1..=MAX_GPUS).contains(count)))
                .ok_or_else(|| format!("{text:?} in HIPTAPE_SIM_GPUS (use 1 to {MAX_GPUS})"))?,
        };
        let model = match model.trim() {
            "" => &MODELS[0],
            text => &MODELS[choose("HIPTAPE_SIM_MODEL", text, &MODELS.map(|model| model.key))?],
        };
        let features = Feature::ALL.map(Feature::key);
        let disabled = (disabled.split(',').map(str::trim).filter(|text| !text.is_empty()))
            .map(|text| choose("HIPTAPE_SIM_DISABLE", text, &features).map(|at| Feature::ALL[at]))
            .collect::<std::result::Result<_, _>>()?;
        Ok(Self { gpus, model, disabled })
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        !self.disabled.contains(&feature)
    }

    /// Reports a gap if `feature` is switched off.
    pub(crate) fn require(&self, feature: Feature) -> Result {
        if self.has(feature) { Ok(()) } else { Err(report::gap(feature.description())) }
    }

    /// The machine's GPUs, in order.
    pub(crate) fn each_gpu(&self) -> impl Iterator<Item = Gpu> + use<> {
        (0..self.gpus).map(Gpu)
    }
}

fn choose(variable: &str, text: &str, keys: &[&str]) -> std::result::Result<usize, String> {
    (keys.iter().position(|key| key.eq_ignore_ascii_case(text)))
        .ok_or_else(|| format!("{text:?} in {variable} (use one of: {})", keys.join(", ")))
}

/// One of the machine's GPUs, by its index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Gpu(pub(crate) usize);

impl Gpu {
    /// How KFD's ioctls name it.
    pub(crate) fn id(self) -> u32 {
        0x1000 + self.0 as u32
    }

    /// Its node in the topology. Node 0 is the CPU.
    pub(crate) fn node(self) -> u64 {
        self.0 as u64 + 1
    }

    /// The number in `/dev/dri/renderD128`.
    pub(crate) fn render_minor(self) -> u32 {
        128 + self.0 as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_ignore_case_and_spaces() {
        let settings = Settings::parse(" 2", "Alternate", "VMM, images,").unwrap();
        let disabled = vec![Feature::Vmm, Feature::Images];
        assert_eq!(settings, Settings { gpus: 2, model: &MODELS[1], disabled });
    }

    #[test]
    fn a_bad_setting_is_named_with_the_choices() {
        let error = |gpus, model, disabled| Settings::parse(gpus, model, disabled).unwrap_err();
        assert_eq!(error("17", "", ""), r#""17" in HIPTAPE_SIM_GPUS (use 1 to 16)"#);
        assert!(error("", "mi300", "").ends_with("(use one of: default, alternate)"));
        assert!(error("", "", "vmm,warp").starts_with(r#""warp" in HIPTAPE_SIM_DISABLE"#));
    }
}
