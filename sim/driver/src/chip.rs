//! The chips that can be simulated. Adding one of a known kind is adding a record here.
//!
//! A record has what a real product reports about its design. How much of it there is, in memory
//! and compute units, is the model's choice.

use hiptape_protocol::topology;

use crate::uapi::drm::*;

/// How a GPU and its memory are attached to the machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attachment {
    /// A PCIe card whose memory the CPU cannot reach.
    SmallBar,
    /// A PCIe card whose memory the CPU and other cards can reach.
    LargeBar,
    /// As `LargeBar`, and the GPUs form a hive with XGMI links between each pair.
    Xgmi,
    /// An APU. Its device memory is a part of the machine's, and a machine has one.
    Integrated,
}

/// The version of a hardware block: major, minor and revision.
pub(crate) type IpVersion = [u32; 3];

/// A kind of GPU.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Chip {
    /// The architecture, as KFD reports it: 90402 is gfx942.
    pub(crate) gfx_target_version: u32,
    /// The PCI device of the default and of the alternate model.
    pub(crate) pci_devices: [u32; 2],
    pub(crate) attachment: Attachment,
    pub(crate) family: u32,
    pub(crate) external_revision: u32,
    /// The graphics and compute block.
    pub(crate) gc: IpVersion,
    pub(crate) sdma: IpVersion,
    /// The bus interface.
    pub(crate) nbio: IpVersion,
    /// The firmware versions of the command processor and of the SDMA engines.
    pub(crate) firmware: [u32; 2],
    pub(crate) sdma_engines: u32,
    /// Further engines, for copies over XGMI.
    pub(crate) sdma_xgmi_engines: u32,
    pub(crate) sdma_queues_per_engine: u32,
    pub(crate) vram_type: u32,
    pub(crate) vram_bit_width: u32,
    /// The sizes of the L1 and L2 caches, in KiB.
    pub(crate) caches: [u32; 2],
    /// The `GB_ADDR_CONFIG` register, from which runtimes derive the layout of images.
    pub(crate) gb_addr_config: u32,
    pub(crate) compute_unit: ComputeUnit,
}

/// What differs between the Instinct (CDNA) and the Radeon (RDNA) designs.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ComputeUnit {
    pub(crate) wavefront_size: u32,
    pub(crate) simds: u32,
    pub(crate) waves_per_simd: u32,
    /// The shader arrays among which a shader engine's compute units are divided.
    pub(crate) arrays_per_engine: u32,
    pub(crate) has_ecc: bool,
    /// Whether it can retry an access that faults.
    pub(crate) has_xnack: bool,
}

const CDNA: ComputeUnit = ComputeUnit {
    wavefront_size: 64,
    simds: 4,
    waves_per_simd: 8,
    arrays_per_engine: 1,
    has_ecc: true,
    has_xnack: true,
};

const RDNA: ComputeUnit = ComputeUnit {
    wavefront_size: 32,
    simds: 2,
    waves_per_simd: 16,
    arrays_per_engine: 2,
    has_ecc: false,
    has_xnack: false,
};

/// Every chip. The first is the default.
pub(crate) static CHIPS: [Chip; 6] = [
    // Radeon RX 6800 and Radeon Pro W6800.
    Chip {
        gfx_target_version: 100_300,
        pci_devices: [0x73bf, 0x73a3],
        attachment: Attachment::SmallBar,
        family: AMDGPU_FAMILY_NV,
        external_revision: 0x29,
        gc: [10, 3, 0],
        sdma: [5, 2, 0],
        nbio: [3, 3, 0],
        firmware: [118, 83],
        sdma_engines: 2,
        sdma_xgmi_engines: 0,
        sdma_queues_per_engine: 8,
        vram_type: AMDGPU_VRAM_TYPE_GDDR6,
        vram_bit_width: 256,
        caches: [16, 4096],
        gb_addr_config: 0x444,
        compute_unit: RDNA,
    },
    // One die of an Instinct MI250X and of an MI250.
    Chip {
        gfx_target_version: 90_010,
        pci_devices: [0x7408, 0x740c],
        attachment: Attachment::Xgmi,
        family: AMDGPU_FAMILY_AI,
        external_revision: 0x3d,
        gc: [9, 4, 2],
        sdma: [4, 4, 0],
        nbio: [7, 4, 4],
        firmware: [92, 9],
        sdma_engines: 2,
        sdma_xgmi_engines: 3,
        sdma_queues_per_engine: 8,
        vram_type: AMDGPU_VRAM_TYPE_HBM,
        vram_bit_width: 4096,
        caches: [16, 8192],
        gb_addr_config: 0x2a11_4042,
        compute_unit: CDNA,
    },
    // Instinct MI300X and MI325X.
    Chip {
        gfx_target_version: 90_402,
        pci_devices: [0x74a1, 0x74a5],
        attachment: Attachment::Xgmi,
        family: AMDGPU_FAMILY_AI,
        external_revision: 0x47,
        gc: [9, 4, 3],
        sdma: [4, 4, 2],
        nbio: [7, 9, 0],
        firmware: [165, 22],
        sdma_engines: 2,
        sdma_xgmi_engines: 14,
        sdma_queues_per_engine: 8,
        vram_type: AMDGPU_VRAM_TYPE_HBM,
        vram_bit_width: 8192,
        caches: [32, 4096],
        gb_addr_config: 0x2a11_4042,
        compute_unit: CDNA,
    },
    // Radeon RX 7900 and Radeon Pro W7900.
    Chip {
        gfx_target_version: 110_000,
        pci_devices: [0x744c, 0x7448],
        attachment: Attachment::LargeBar,
        family: AMDGPU_FAMILY_GC_11_0_0,
        external_revision: 0x01,
        gc: [11, 0, 0],
        sdma: [6, 0, 0],
        nbio: [4, 3, 0],
        firmware: [2450, 24],
        sdma_engines: 2,
        sdma_xgmi_engines: 0,
        sdma_queues_per_engine: 6,
        vram_type: AMDGPU_VRAM_TYPE_GDDR6,
        vram_bit_width: 384,
        caches: [32, 6144],
        gb_addr_config: 0x545,
        compute_unit: RDNA,
    },
    // Ryzen AI Max, known as Strix Halo.
    Chip {
        gfx_target_version: 110_501,
        pci_devices: [0x1586, 0x1586],
        attachment: Attachment::Integrated,
        family: AMDGPU_FAMILY_GC_11_5_0,
        external_revision: 0xc1,
        gc: [11, 5, 1],
        sdma: [6, 1, 1],
        nbio: [7, 11, 1],
        firmware: [31, 14],
        sdma_engines: 1,
        sdma_xgmi_engines: 0,
        sdma_queues_per_engine: 6,
        vram_type: AMDGPU_VRAM_TYPE_LPDDR5,
        vram_bit_width: 256,
        caches: [32, 2048],
        gb_addr_config: 0x343,
        compute_unit: RDNA,
    },
    // Radeon RX 9070 and Radeon AI Pro R9700.
    Chip {
        gfx_target_version: 120_001,
        pci_devices: [0x7550, 0x7551],
        attachment: Attachment::LargeBar,
        family: AMDGPU_FAMILY_GC_12_0_0,
        external_revision: 0x51,
        gc: [12, 0, 1],
        sdma: [7, 0, 1],
        nbio: [6, 3, 1],
        firmware: [2870, 838],
        sdma_engines: 2,
        sdma_xgmi_engines: 0,
        sdma_queues_per_engine: 6,
        vram_type: AMDGPU_VRAM_TYPE_GDDR6,
        vram_bit_width: 256,
        caches: [32, 8192],
        gb_addr_config: 0x0820_0545,
        compute_unit: RDNA,
    },
];

impl Chip {
    /// The name of its architecture, such as `gfx942`.
    pub(crate) fn name(&self) -> String {
        topology::architecture(self.gfx_target_version)
    }

    pub(crate) fn cpu_reaches_device_memory(&self) -> bool {
        self.attachment != Attachment::SmallBar
    }

    /// Whether code for that target is in the same instruction set as the chip's own.
    pub(crate) fn runs_code_for(&self, gfx_target_version: u32) -> bool {
        let generation = |version: u32| match version / 10_000 {
            // Each Instinct generation is a stepping of gfx9, and RDNA 3.5 only adds to RDNA 3.
            9 => version,
            11 => 110_000,
            _ => version / 100 * 100,
        };
        generation(gfx_target_version) == generation(self.gfx_target_version)
    }
}
