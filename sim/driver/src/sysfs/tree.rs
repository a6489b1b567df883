//! A file system in memory.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entry<'a> {
    File(&'a str),
    Folder,
}

#[derive(Default)]
pub(super) struct Tree {
    /// The text of each file, and `None` for each folder, by path.
    entries: BTreeMap<String, Option<String>>,
    /// Folders that are symbolic links in sysfs, where tools read the target for its name.
    links: BTreeMap<String, String>,
}

impl Tree {
    pub(super) fn add_file(&mut self, path: &str, text: impl Into<String>) {
        self.add(path, Some(text.into()));
    }

    pub(super) fn add_folder(&mut self, path: &str) {
        self.add(path, None);
    }

    pub(super) fn add_link(&mut self, path: &str, target: String) {
        self.add_folder(path);
        self.links.insert(path.into(), target);
    }

    fn add(&mut self, path: &str, text: Option<String>) {
        self.entries.insert(path.into(), text);
        if let Some((parent, _)) = path.rsplit_once('/')
            && !self.entries.contains_key(parent)
        {
            self.add_folder(parent);
        }
    }

    pub(super) fn find(&self, path: &str) -> Option<Entry<'_>> {
        Some(self.entries.get(path)?.as_deref().map_or(Entry::Folder, Entry::File))
    }

    pub(super) fn list(&self, folder: &str) -> Vec<&str> {
        let below = self.entries.keys().filter_map(|it| it.strip_prefix(folder)?.strip_prefix('/'));
        below.filter(|name| !name.contains('/')).collect()
    }

    pub(super) fn link_target(&self, path: &str) -> Option<&str> {
        self.links.get(path).map(String::as_str)
    }
}
