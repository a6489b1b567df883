//! Each GPU as a PCI device under `/sys/class/drm`, where ROCm SMI and tinygrad look for it.

use super::tree::Tree;
use crate::settings::{Model, Settings};

/// The numbers by which the `ip_discovery` folder names hardware blocks.
const GC_HWID: u32 = 11;
const SDMA0_HWID: u32 = 42;
const NBIF_HWID: u32 = 108;

pub(super) fn add(tree: &mut Tree, settings: &Settings) {
    let Settings { chip, model, .. } = settings;
    for gpu in settings.each_gpu() {
        let address = format!("0000:{:02x}:00.0", gpu.pci_bus());
        let files = [
            ("vendor", format!("{:#06x}", Model::PCI_VENDOR)),
            ("device", format!("{:#06x}", settings.pci_device())),
            ("revision", format!("{:#04x}", Model::PCI_REVISION)),
            ("product_name", model.name.into()),
            ("unique_id", format!("{:016x}", settings.unique_id(gpu))),
            ("mem_info_vram_total", model.memory.to_string()),
            ("pp_dpm_sclk", format!("0: {}Mhz *", model.clock_mhz)),
            ("pp_dpm_mclk", format!("0: {}Mhz *", Model::MEMORY_CLOCK_MHZ)),
        ];
        let names = [format!("card{}", gpu.0), format!("renderD{}", gpu.render_minor())];
        for name in &names {
            let device = format!("drm/{name}/device");
            tree.add_link(
                &format!("drm/{name}"),
                format!("../../devices/pci0000:00/{address}/drm/{name}"),
            );
            tree.add_link(&device, format!("../../../{address}"));
            names.iter().for_each(|name| tree.add_folder(&format!("{device}/drm/{name}")));
            for (file, text) in &files {
                tree.add_file(&format!("{device}/{file}"), format!("{text}\n"));
            }
            for (block, version) in
                [(GC_HWID, chip.gc), (SDMA0_HWID, chip.sdma), (NBIF_HWID, chip.nbio)]
            {
                for (file, number) in ["major", "minor", "revision"].into_iter().zip(version) {
                    let path = format!("{device}/ip_discovery/die/0/{block}/0/{file}");
                    tree.add_file(&path, format!("{number}\n"));
                }
            }
        }
    }
}
