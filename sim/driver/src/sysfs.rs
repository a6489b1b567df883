//! The files through which the driver describes the machine, generated when they are opened.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::os::{self, Errno, Result};
use crate::settings::{Gpu, Model, Settings};

/// The folders that the simulator replaces, and their names in [`Tree`].
const ROOTS: [(&str, &str); 3] = [
    ("/sys/devices/virtual/kfd/kfd", "kfd"),
    ("/sys/class/kfd/kfd", "kfd"),
    ("/sys/module/amdgpu", "module"),
];

const CAP_WATCH_POINTS: u64 = 0x280;
const CAP_64_BIT_DOORBELLS: u64 = 0x2000;
const CAP_SVM: u64 = 0x0800_0000;
const CAP_QUEUE_EXCEPTIONS: u64 = 0x2000_0000;

const HEAP_SYSTEM: u64 = 0;
/// Device memory that the CPU cannot reach.
const HEAP_PRIVATE: u64 = 2;

const CACHE_CPU_DATA: u64 = 0b0101;
const CACHE_GPU_DATA: u64 = 0b1001;

/// The text of a file, or `None` if the path is not the simulator's.
pub(crate) fn read(path: &str) -> Option<Result<&'static str>> {
    let name = name_in_tree(path)?;
    Some(Tree::get().and_then(|tree| tree.0.get(&name).map(String::as_str).ok_or(Errno::NOT_FOUND)))
}

/// The entries of a folder, or `None` if the path is not the simulator's.
pub(crate) fn list(path: &str) -> Option<Result<Vec<&'static str>>> {
    let prefix = name_in_tree(path)? + "/";
    Some(Tree::get().and_then(|tree| {
        let below = tree.0.keys().filter_map(|name| name.strip_prefix(&prefix));
        let mut entries: Vec<_> = below.filter_map(|rest| rest.split('/').next()).collect();
        entries.dedup();
        if entries.is_empty() { Err(Errno::NOT_FOUND) } else { Ok(entries) }
    }))
}

fn name_in_tree(path: &str) -> Option<String> {
    ROOTS.iter().find_map(|(root, name)| {
        let rest =
            path.strip_prefix(root).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        let parts = rest.split('/').filter(|part| !part.is_empty());
        Some([*name].into_iter().chain(parts).collect::<Vec<_>>().join("/"))
    })
}

/// The text of every file, by its path.
#[derive(Default)]
struct Tree(BTreeMap<String, String>);

impl Tree {
    fn get() -> Result<&'static Self> {
        static TREE: OnceLock<Tree> = OnceLock::new();
        let settings = Settings::get()?;
        Ok(TREE.get_or_init(|| Self::new(settings)))
    }

    fn new(settings: &Settings) -> Self {
        let mut tree = Self::default();
        tree.0.insert("module/initstate".into(), "live\n".into());
        tree.0.insert("kfd/topology/generation_id".into(), "1\n".into());
        let platform = [("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)];
        tree.0.insert("kfd/topology/system_properties".into(), lines(&platform));
        tree.add_cpu();
        for gpu in settings.each_gpu() {
            tree.add_gpu(settings, gpu);
        }
        tree
    }

    fn add(&mut self, node: u64, file: &str, text: String) {
        self.0.insert(format!("kfd/topology/nodes/{node}/{file}"), text);
    }

    /// The CPU has no link to any GPU. From that, runtimes know that it cannot reach device memory.
    fn add_cpu(&mut self) {
        let properties = [
            ("cpu_cores_count", os::configured(libc::_SC_NPROCESSORS_ONLN)),
            ("simd_count", 0),
            ("mem_banks_count", 1),
            ("caches_count", 1),
            ("io_links_count", 0),
            ("p2p_links_count", 0),
            ("cpu_core_id_base", 0),
            ("simd_id_base", 0),
        ];
        self.add(0, "gpu_id", "0\n".into());
        self.add(0, "properties", lines(&properties));
        self.add(0, "mem_banks/0/properties", bank(HEAP_SYSTEM, os::host_memory(), 64));
        // With no cache listed, the runtime walks sysfs for every processor's.
        let size = os::configured(libc::_SC_LEVEL1_DCACHE_SIZE) >> 10;
        self.add(0, "caches/0/properties", cache(0, 1, size, CACHE_CPU_DATA));
    }

    fn add_gpu(&mut self, settings: &Settings, gpu: Gpu) {
        let (model, node) = (settings.model, gpu.node());
        let first_simd = 0x8000_0000 + 0x1000 * node;
        let properties = [
            ("cpu_cores_count", 0),
            ("simd_count", u64::from(model.compute_units()) * 2),
            ("mem_banks_count", 1),
            ("caches_count", 2),
            ("io_links_count", 1),
            ("p2p_links_count", settings.gpus as u64 - 1),
            ("cpu_core_id_base", 0),
            ("simd_id_base", first_simd),
            ("max_waves_per_simd", 16),
            ("lds_size_in_kb", 64),
            ("gds_size_in_kb", 0),
            ("num_gws", 64),
            ("wave_front_size", 32),
            ("array_count", (model.shader_engines * Model::ARRAYS_PER_ENGINE).into()),
            ("simd_arrays_per_engine", Model::ARRAYS_PER_ENGINE.into()),
            ("cu_per_simd_array", Model::UNITS_PER_ARRAY.into()),
            ("simd_per_cu", 2),
            ("max_slots_scratch_cu", 32),
            ("gfx_target_version", 100_300),
            ("vendor_id", 0x1002),
            ("device_id", model.pci_device.into()),
            ("location_id", node << 8),
            ("domain", 0),
            ("drm_render_minor", gpu.render_minor().into()),
            ("hive_id", 0),
            ("num_sdma_engines", 2),
            ("num_sdma_xgmi_engines", 0),
            ("num_sdma_queues_per_engine", 8),
            ("num_cp_queues", 8),
            ("max_engine_clk_fcompute", model.clock_mhz.into()),
            ("local_mem_size", 0),
            ("fw_version", 118),
            (
                "capability",
                CAP_WATCH_POINTS | CAP_64_BIT_DOORBELLS | CAP_SVM | CAP_QUEUE_EXCEPTIONS,
            ),
            ("debug_prop", 0),
            ("sdma_fw_version", 83),
            ("unique_id", u64::from(model.pci_device) << 48 | node),
            ("num_xcc", 1),
        ];
        self.add(node, "gpu_id", format!("{}\n", gpu.id()));
        self.add(node, "properties", lines(&properties));
        let memory = bank(HEAP_PRIVATE, model.memory, Model::MEMORY_BUS_BITS);
        self.add(node, "mem_banks/0/properties", memory);
        self.add(node, "caches/0/properties", cache(first_simd, 1, 16, CACHE_GPU_DATA));
        self.add(node, "caches/1/properties", cache(first_simd, 2, 4096, CACHE_GPU_DATA));
        self.add(node, "io_links/0/properties", pcie_link(node, 0, 20));
        for (index, peer) in settings.each_gpu().filter(|peer| *peer != gpu).enumerate() {
            let file = format!("p2p_links/{index}/properties");
            self.add(node, &file, pcie_link(node, peer.node(), 40));
        }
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

fn cache(first_processor: u64, level: u64, size_kb: u64, kind: u64) -> String {
    lines(&[
        ("processor_id_low", first_processor),
        ("level", level),
        ("size", size_kb),
        ("cache_line_size", 128),
        ("type", kind),
    ])
}

fn pcie_link(from: u64, to: u64, weight: u64) -> String {
    lines(&[("type", 2), ("node_from", from), ("node_to", to), ("weight", weight), ("flags", 1)])
}
