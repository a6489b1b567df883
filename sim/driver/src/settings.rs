//! Which machine to simulate, from the environment.

use std::borrow::Borrow;
use std::env;
use std::sync::OnceLock;

use hiptape_protocol::topology;

use crate::chip::{Attachment, CHIPS, Chip};
use crate::os::Result;
use crate::report;

/// The most GPUs that a simulated machine has.
const MAX_GPUS: usize = 16;

/// The size and the name of a simulated GPU, whichever chip it is.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Model {
    key: &'static str,
    pub(crate) name: &'static str,
    /// Which of a chip's PCI devices it is.
    variant: usize,
    pub(crate) memory: u64,
    pub(crate) shader_engines: u32,
    pub(crate) clock_mhz: u32,
}

const MODELS: [Model; 2] = [
    Model {
        key: "default",
        name: "hiptape simulated GPU",
        variant: 0,
        memory: 8 << 30,
        shader_engines: 1,
        clock_mhz: 2000,
    },
    Model {
        key: "alternate",
        name: "hiptape alternate GPU",
        variant: 1,
        memory: 12 << 30,
        shader_engines: 2,
        clock_mhz: 1500,
    },
];

impl Model {
    pub(crate) const UNITS_PER_ENGINE: u32 = 4;
    pub(crate) const MEMORY_CLOCK_MHZ: u32 = 1000;
    pub(crate) const PCI_VENDOR: u32 = 0x1002;
    pub(crate) const PCI_REVISION: u32 = 0xc1;

    pub(crate) fn compute_units(&self) -> u32 {
        self.shader_engines * Self::UNITS_PER_ENGINE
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
    pub(crate) chip: &'static Chip,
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
            report::report_panics();
            let [gpus, chip, model, disabled] = [
                "HIPTAPE_SIM_GPUS",
                "HIPTAPE_SIM_ARCH",
                "HIPTAPE_SIM_MODEL",
                "HIPTAPE_SIM_DISABLE",
            ]
            .map(variable);
            Self::parse(&gpus, &chip, &model, &disabled).map_err(report::gap)
        };
        SETTINGS.get_or_init(read).as_ref().map_err(|error| *error)
    }

    fn parse(
        gpus: &str,
        chip: &str,
        model: &str,
        disabled: &str,
    ) -> std::result::Result<Self, String> {
        let gpus = match gpus.trim() {
            "" => 1,
            text => (text.parse().ok().filter(|count| (1..=MAX_GPUS).contains(count)))
                .ok_or_else(|| format!("{text:?} in HIPTAPE_SIM_GPUS (use 1 to {MAX_GPUS})"))?,
        };
        let chip = match chip.trim() {
            "" => &CHIPS[0],
            text => &CHIPS[choose("HIPTAPE_SIM_ARCH", text, &CHIPS.each_ref().map(Chip::name))?],
        };
        if chip.attachment == Attachment::Integrated && gpus > 1 {
            return Err(format!("more than one {}, which is an APU", chip.name()));
        }
        let model = match model.trim() {
            "" => &MODELS[0],
            text => &MODELS[choose("HIPTAPE_SIM_MODEL", text, &MODELS.map(|model| model.key))?],
        };
        let features = Feature::ALL.map(Feature::key);
        let disabled = (disabled.split(',').map(str::trim).filter(|text| !text.is_empty()))
            .map(|text| choose("HIPTAPE_SIM_DISABLE", text, &features).map(|at| Feature::ALL[at]))
            .collect::<std::result::Result<_, _>>()?;
        Ok(Self { gpus, chip, model, disabled })
    }

    /// Refuses an `HSA_OVERRIDE_GFX_VERSION` under which the runtime would load code of another
    /// generation. The interpreter would take that code for the chip's own.
    pub(crate) fn check_overrides(&self) -> Result {
        const VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

        for gpu in self.each_gpu() {
            let set = |name: String| Some((env::var(&name).ok()?, name));
            let Some((text, name)) =
                set(format!("{VARIABLE}_{}", gpu.node())).or_else(|| set(VARIABLE.into()))
            else {
                continue;
            };
            // The runtime itself refuses a value that is not a version.
            if let Some(target) = target_version(&text).filter(|it| !self.chip.runs_code_for(*it)) {
                return Err(report::gap(format_args!(
                    "running {} code on a {}, as {name} asks (unset it, and choose the GPU with \
                     --sim-arch)",
                    topology::architecture(target),
                    self.chip.name(),
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn pci_device(&self) -> u32 {
        self.chip.pci_devices[self.model.variant]
    }

    pub(crate) fn unique_id(&self, gpu: Gpu) -> u64 {
        u64::from(self.pci_device()) << 48 | gpu.node()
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

/// The `gfx_target_version` of a version such as `9.4.2`.
fn target_version(text: &str) -> Option<u32> {
    let parts: Vec<u8> =
        text.split('.').map(|part| part.trim().parse().ok()).collect::<Option<_>>()?;
    let [major, minor, stepping] = <[u8; 3]>::try_from(parts).ok()?.map(u32::from);
    Some(major * 10_000 + minor * 100 + stepping)
}

fn choose<K: Borrow<str>>(
    variable: &str,
    text: &str,
    keys: &[K],
) -> std::result::Result<usize, String> {
    (keys.iter().position(|key| key.borrow().eq_ignore_ascii_case(text)))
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

    pub(crate) fn pci_bus(self) -> u64 {
        self.node()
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
        let settings = Settings::parse(" 2", "GFX90A ", "Alternate", "VMM, images,").unwrap();
        let disabled = vec![Feature::Vmm, Feature::Images];
        assert_eq!(settings, Settings { gpus: 2, chip: &CHIPS[1], model: &MODELS[1], disabled });
    }

    #[test]
    fn a_bad_setting_is_named_with_the_choices() {
        let error = |gpus, model, disabled| Settings::parse(gpus, "", model, disabled).unwrap_err();
        assert_eq!(error("17", "", ""), r#""17" in HIPTAPE_SIM_GPUS (use 1 to 16)"#);
        assert!(error("", "mi300", "").ends_with("(use one of: default, alternate)"));
        assert!(error("", "", "vmm,warp").starts_with(r#""warp" in HIPTAPE_SIM_DISABLE"#));
        assert!(Settings::parse("", "gfx906", "", "").unwrap_err().contains("gfx90a, gfx942"));
        assert!(Settings::parse("2", "gfx1151", "", "").unwrap_err().ends_with("is an APU"));
    }
}
