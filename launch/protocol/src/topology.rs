//! The AMD GPUs that KFD lists in sysfs, and the names of their architectures.

use std::fs;
use std::path::Path;

/// The folder in which KFD has a numbered folder for each CPU and GPU.
pub const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// The name of the architecture that KFD reports as this `gfx_target_version`.
pub fn architecture(target_version: u32) -> String {
    let [major, minor, stepping] =
        [target_version / 10_000, target_version / 100 % 100, target_version % 100];
    format!("gfx{major}{minor:x}{stepping:x}")
}

/// The architecture of each GPU in a folder like [`NODES`], in the driver's order.
///
/// A node that cannot be read is passed over: that is how a container or a Slurm job hides a GPU.
pub fn architectures(nodes: &Path) -> Vec<String> {
    let entries = fs::read_dir(nodes).into_iter().flatten().flatten();
    let mut numbers: Vec<u32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    let target_version = |number| {
        let properties = fs::read_to_string(nodes.join(format!("{number}/properties"))).ok()?;
        let version = properties.lines().find_map(|it| it.strip_prefix("gfx_target_version "))?;
        version.trim().parse().ok().filter(|&version| version != 0)
    };
    numbers.into_iter().filter_map(target_version).map(architecture).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_version_names_its_architecture() {
        assert_eq!([90010, 90402, 120001].map(architecture), ["gfx90a", "gfx942", "gfx1201"]);
    }
}
