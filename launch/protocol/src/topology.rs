//! The AMD GPUs that KFD lists in sysfs, and the names of their architectures.

use std::path::Path;
use std::{env, fs};

/// The folder in which KFD has a numbered folder for each CPU and GPU.
pub const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// The variable that makes ROCr take every GPU for another. With `_N` after it, it is for node N.
pub const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// A GPU as the runtime sees it.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// Such as `gfx942`, after any [`OVERRIDE`].
    pub architecture: String,
    /// The N of its `/dev/dri/renderDN`.
    pub render_minor: Option<u32>,
}

/// The name of the architecture that KFD reports as this `gfx_target_version`.
pub fn architecture(target_version: u32) -> String {
    let [major, minor, stepping] =
        [target_version / 10_000, target_version / 100 % 100, target_version % 100];
    format!("gfx{major}{minor:x}{stepping:x}")
}

/// The architecture that a value of [`OVERRIDE`] names: `10.3.0` is gfx1030.
pub fn overridden(version: &str) -> Option<String> {
    let numbers: Option<Vec<u8>> = version.split('.').map(|it| it.trim().parse().ok()).collect();
    let &[major, minor, stepping] = numbers?.as_slice() else { return None };
    Some(format!("gfx{major}{minor:x}{stepping:x}"))
}

/// The architecture of each GPU in a folder like [`NODES`], as this process's runtime sees it.
pub fn architectures(nodes: &Path) -> Vec<String> {
    gpus(nodes, |name| env::var(name).ok()).into_iter().map(|gpu| gpu.architecture).collect()
}

/// The GPUs in a folder like [`NODES`], in the driver's order. `setting` reads the environment.
///
/// A node that cannot be read is passed over: that is how a container or a Slurm job hides a GPU.
pub fn gpus(nodes: &Path, setting: impl Fn(&str) -> Option<String>) -> Vec<Node> {
    let entries = fs::read_dir(nodes).into_iter().flatten().flatten();
    let mut numbers: Vec<u32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    let read = |number| fs::read_to_string(nodes.join(format!("{number}/properties"))).ok();
    // ROCr numbers the nodes that it can read, the CPUs among them.
    let gpu = |(index, properties): (usize, String)| {
        let property = |name: &str| -> Option<u32> {
            let mut lines = properties.lines().filter_map(|line| line.split_once(' '));
            lines.find(|&(key, _)| key == name)?.1.trim().parse().ok()
        };
        let own = property("gfx_target_version").filter(|&version| version != 0)?;
        let wanted = setting(&format!("{OVERRIDE}_{index}")).or_else(|| setting(OVERRIDE));
        Some(Node {
            architecture: wanted.and_then(|it| overridden(&it)).unwrap_or(architecture(own)),
            render_minor: property("drm_render_minor"),
        })
    };
    numbers.into_iter().filter_map(read).enumerate().filter_map(gpu).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_version_names_its_architecture() {
        assert_eq!([90010, 90402, 120001].map(architecture), ["gfx90a", "gfx942", "gfx1201"]);
        assert_eq!(overridden("9.0.10").unwrap(), "gfx90a");
        assert_eq!(overridden("10.3"), None);
    }
}
