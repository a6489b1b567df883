//! The files through which the driver describes the machine, made when one is first used.

mod pci;
mod topology;
mod tree;

use std::sync::OnceLock;

pub(crate) use self::tree::Entry;
use self::tree::Tree;
use crate::os::{Errno, Result};
use crate::settings::Settings;

/// The folders that the simulator replaces, and their names in the [`Tree`].
const ROOTS: [(&str, &str); 4] = [
    ("/sys/devices/virtual/kfd/kfd", "kfd"),
    ("/sys/class/kfd/kfd", "kfd"),
    ("/sys/class/drm", "drm"),
    ("/sys/module/amdgpu", "module"),
];

// Each of these gives `None` if the path is not the simulator's.

pub(crate) fn find(path: &str) -> Option<Result<Entry<'static>>> {
    look_up(path, |tree, name| tree.find(name).ok_or(Errno::NOENT))
}

/// The names in a folder.
pub(crate) fn list(path: &str) -> Option<Result<Vec<&'static str>>> {
    look_up(path, |tree, name| match tree.find(name).ok_or(Errno::NOENT)? {
        Entry::Folder => Ok(tree.list(name)),
        Entry::File(_) => Err(Errno::NOTDIR),
    })
}

pub(crate) fn read_link(path: &str) -> Option<Result<&'static str>> {
    look_up(path, |tree, name| {
        tree.find(name).ok_or(Errno::NOENT)?;
        tree.link_target(name).ok_or(Errno::INVAL)
    })
}

fn look_up<T>(
    path: &str,
    action: impl FnOnce(&'static Tree, &str) -> Result<T>,
) -> Option<Result<T>> {
    let name = ROOTS.iter().find_map(|(root, name)| {
        let rest =
            path.strip_prefix(root).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        let parts = rest.split('/').filter(|part| !matches!(*part, "" | "."));
        Some([*name].into_iter().chain(parts).collect::<Vec<_>>().join("/"))
    })?;
    Some(tree().and_then(|tree| action(tree, &name)))
}

fn tree() -> Result<&'static Tree> {
    static TREE: OnceLock<Tree> = OnceLock::new();
    let settings = Settings::get()?;
    Ok(TREE.get_or_init(|| {
        let mut tree = Tree::default();
        tree.add_file("module/initstate", "live\n");
        topology::add(&mut tree, settings);
        pci::add(&mut tree, settings);
        tree
    }))
}
