//! KFD's topology: a node for the CPU and one for each GPU, and the links between them.

use super::tree::Tree;
use crate::chip::Attachment;
use crate::os;
use crate::settings::{Gpu, Model, Settings};
use crate::uapi::kfd::*;

const CPU_NODE: u64 = 0;
const HIVE_ID: u64 = u64::from_be_bytes(*b"\0hiptape");

/// A link's type, its weight, and its bandwidth in MB/s.
type Link = [u64; 3];
const PCIE: Link = [HSA_IOLINK_TYPE_PCIEXPRESS, 20, 32_000];
/// From one card to another, through the CPU's root complex.
const PCIE_PEER: Link = [HSA_IOLINK_TYPE_PCIEXPRESS, 40, 32_000];
const XGMI: Link = [HSA_IOLINK_TYPE_XGMI, 15, 50_000];

/// A node's name and properties, and the text of each item in its numbered folders.
struct Node {
    number: u64,
    gpu_id: u32,
    name: &'static str,
    properties: Vec<(&'static str, u64)>,
    mem_banks: Vec<String>,
    caches: Vec<String>,
    io_links: Vec<String>,
    p2p_links: Vec<String>,
}

pub(super) fn add(tree: &mut Tree, settings: &Settings) {
    tree.add_folder("kfd/proc");
    tree.add_file("kfd/topology/generation_id", "1\n");
    let platform = [("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)];
    tree.add_file("kfd/topology/system_properties", lines(&platform));
    add_node(tree, cpu(settings));
    settings.each_gpu().for_each(|it| add_node(tree, gpu(settings, it)));
}

fn add_node(tree: &mut Tree, node: Node) {
    let root = format!("kfd/topology/nodes/{}", node.number);
    let mut counts = String::new();
    for (folder, items) in [
        ("mem_banks", node.mem_banks),
        ("caches", node.caches),
        ("io_links", node.io_links),
        ("p2p_links", node.p2p_links),
    ] {
        counts += &format!("{folder}_count {}\n", items.len());
        tree.add_folder(&format!("{root}/{folder}"));
        for (index, text) in items.into_iter().enumerate() {
            tree.add_file(&format!("{root}/{folder}/{index}/properties"), text);
        }
    }
    tree.add_file(&format!("{root}/gpu_id"), format!("{}\n", node.gpu_id));
    tree.add_file(&format!("{root}/name"), format!("{}\n", node.name));
    let (first, rest) = node.properties.split_at(2);
    tree.add_file(&format!("{root}/properties"), lines(first) + &counts + &lines(rest));
}

/// Runtimes know from the CPU's link to a GPU that it can reach that GPU's memory.
fn cpu(settings: &Settings) -> Node {
    let reached = settings.each_gpu().filter(|_| settings.chip.cpu_reaches_device_memory());
    // With no cache listed, the runtime walks sysfs for every processor's.
    let cache_size = os::configured(libc::_SC_LEVEL1_DCACHE_SIZE) >> 10;
    Node {
        number: CPU_NODE,
        gpu_id: 0,
        name: "",
        properties: vec![
            ("cpu_cores_count", os::configured(libc::_SC_NPROCESSORS_ONLN)),
            ("simd_count", 0),
            ("cpu_core_id_base", 0),
            ("simd_id_base", 0),
            ("gfx_target_version", 0),
            ("vendor_id", 0),
            ("device_id", 0),
            ("location_id", 0),
            ("domain", 0),
            ("drm_render_minor", 0),
            ("hive_id", 0),
        ],
        mem_banks: vec![bank(HSA_MEM_HEAP_TYPE_SYSTEM, os::host_memory(), 64)],
        caches: vec![cache(0, 1, cache_size, HSA_CACHE_TYPE_CPU)],
        io_links: reached.map(|gpu| link(CPU_NODE, gpu.node(), PCIE)).collect(),
        p2p_links: Vec::new(),
    }
}

fn gpu(settings: &Settings, gpu: Gpu) -> Node {
    let Settings { chip, model, .. } = settings;
    let (number, unit) = (gpu.node(), &chip.compute_unit);
    let first_simd = 0x8000_0000 + 0x1000 * number;
    let in_hive = chip.attachment == Attachment::Xgmi;
    let capability = HSA_CAP_WATCH_POINTS_SUPPORTED
        | 2 << HSA_CAP_WATCH_POINTS_TOTALBITS_SHIFT
        | HSA_CAP_DOORBELL_TYPE_2_0 << HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT
        | HSA_CAP_SVMAPI_SUPPORTED
        | HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED
        | if unit.has_ecc { HSA_CAP_MEM_EDCSUPPORTED | HSA_CAP_SRAM_EDCSUPPORTED } else { 0 };
    let properties = vec![
        ("cpu_cores_count", 0),
        ("simd_count", (model.compute_units() * unit.simds).into()),
        ("cpu_core_id_base", 0),
        ("simd_id_base", first_simd),
        ("max_waves_per_simd", unit.waves_per_simd.into()),
        ("lds_size_in_kb", 64),
        ("gds_size_in_kb", 0),
        ("num_gws", 64),
        ("wave_front_size", unit.wavefront_size.into()),
        ("array_count", (model.shader_engines * unit.arrays_per_engine).into()),
        ("simd_arrays_per_engine", unit.arrays_per_engine.into()),
        ("cu_per_simd_array", (Model::UNITS_PER_ENGINE / unit.arrays_per_engine).into()),
        ("simd_per_cu", unit.simds.into()),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", chip.gfx_target_version.into()),
        ("vendor_id", Model::PCI_VENDOR.into()),
        ("device_id", settings.pci_device().into()),
        ("location_id", gpu.pci_bus() << 8),
        ("domain", 0),
        ("drm_render_minor", gpu.render_minor().into()),
        ("hive_id", if in_hive { HIVE_ID } else { 0 }),
        ("num_sdma_engines", chip.sdma_engines.into()),
        ("num_sdma_xgmi_engines", chip.sdma_xgmi_engines.into()),
        ("num_sdma_queues_per_engine", chip.sdma_queues_per_engine.into()),
        ("num_cp_queues", 8),
        ("max_engine_clk_fcompute", model.clock_mhz.into()),
        ("local_mem_size", 0),
        ("fw_version", chip.firmware[0].into()),
        ("capability", capability),
        ("debug_prop", 0),
        ("sdma_fw_version", chip.firmware[1].into()),
        ("unique_id", settings.unique_id(gpu)),
        ("num_xcc", 1),
    ];
    let public = chip.cpu_reaches_device_memory();
    let heap = if public { HSA_MEM_HEAP_TYPE_FB_PUBLIC } else { HSA_MEM_HEAP_TYPE_FB_PRIVATE };
    let caches = (1..).zip(chip.caches);
    let to_peers = |kind| {
        let peers = settings.each_gpu().filter(|peer| *peer != gpu);
        peers.map(|peer| link(number, peer.node(), kind)).collect()
    };
    let (direct, p2p_links) =
        if in_hive { (to_peers(XGMI), Vec::new()) } else { (Vec::new(), to_peers(PCIE_PEER)) };
    Node {
        number,
        gpu_id: gpu.id(),
        name: "ip discovery",
        properties,
        mem_banks: vec![bank(heap, model.memory, chip.vram_bit_width)],
        caches: (caches
            .map(|(level, size)| cache(first_simd, level, size.into(), HSA_CACHE_TYPE_HSACU)))
        .collect(),
        io_links: [vec![link(number, CPU_NODE, PCIE)], direct].concat(),
        p2p_links,
    }
}

fn lines(properties: &[(&str, u64)]) -> String {
    properties.iter().map(|(name, value)| format!("{name} {value}\n")).collect()
}

fn bank(heap: u64, size: u64, bus_bits: u32) -> String {
    lines(&[
        ("heap_type", heap),
        ("size_in_bytes", size),
        ("flags", 0),
        ("width", bus_bits.into()),
        ("mem_clk_max", Model::MEMORY_CLOCK_MHZ.into()),
    ])
}

fn cache(first_processor: u64, level: u64, size_kb: u64, user: u64) -> String {
    lines(&[
        ("processor_id_low", first_processor),
        ("level", level),
        ("size", size_kb),
        ("cache_line_size", 128),
        ("type", HSA_CACHE_TYPE_DATA | user),
    ])
}

fn link(from: u64, to: u64, [kind, weight, bandwidth]: Link) -> String {
    lines(&[
        ("type", kind),
        ("node_from", from),
        ("node_to", to),
        ("weight", weight),
        ("min_bandwidth", bandwidth),
        ("max_bandwidth", bandwidth),
        ("flags", HSA_IOLINK_FLAGS_ENABLED),
    ])
}
