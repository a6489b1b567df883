//! The snapshot folder on disk: a folder per area, with insta files and manifests.
//!
//! Beside any of these files may lie a pending one, with `.new` added to its name.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::{Key, Snapshot, Timeline, manifest};

const PENDING: &str = ".new";

/// One case in the folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// What has been reviewed.
    pub accepted: Timeline,
    /// What accepting its pending files would leave.
    pub proposed: Timeline,
}

impl Entry {
    /// Whether something waits for review.
    pub fn is_pending(&self) -> bool {
        self.proposed != self.accepted.minimal()
    }

    /// Makes the proposal the reviewed state.
    pub fn accept(&mut self) {
        self.accepted = self.proposed.clone();
    }

    /// Drops the proposal.
    pub fn reject(&mut self) {
        self.proposed = self.accepted.minimal();
    }
}

/// The cases of an area, by name.
pub type Entries = BTreeMap<String, Entry>;

/// A snapshot folder.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// The folder at this path.
    pub fn open(root: impl Into<PathBuf>) -> Result<Store> {
        let root = root.into();
        ensure!(root.is_dir(), "there is no snapshot folder at {}", root.display());
        Ok(Store { root })
    }

    /// The folder's path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The path of a snapshot.
    pub fn path(&self, area: &str, case: &str, key: &Key) -> PathBuf {
        self.root.join(area).join(file_name(case, key))
    }

    /// The names of the areas, sorted.
    pub fn areas(&self) -> Result<Vec<String>> {
        let mut names = names_in(&self.root)?;
        names.retain(|name| self.root.join(name).is_dir());
        Ok(names)
    }

    /// The cases of an area.
    pub fn read(&self, area: &str) -> Result<Entries> {
        let folder = self.root.join(area);
        if !folder.exists() {
            return Ok(Entries::new());
        }
        let lock = File::open(&folder)?;
        lock.lock_shared()?;
        read_entries(&folder)
    }

    /// Changes the cases of an area, while no other process does. Only files that differ are written.
    pub fn edit(&self, area: &str, change: impl FnOnce(&mut Entries)) -> Result<()> {
        let folder = self.root.join(area);
        let edit = || -> Result<()> {
            fs::create_dir_all(&folder)?;
            let lock = File::open(&folder)?;
            lock.lock()?;
            let mut entries = read_entries(&folder)?;
            let before = files(&entries)?;
            change(&mut entries);
            let after = files(&entries)?;
            for (name, contents) in &after {
                // A merge may have left a manifest with a case twice.
                let is_untidy = || {
                    is_manifest(name)
                        && fs::read_to_string(folder.join(name)).is_ok_and(|text| {
                            text.trim().lines().count() != contents.lines().count()
                        })
                };
                if before.get(name) != Some(contents) || !folder.join(name).exists() || is_untidy()
                {
                    write_atomically(&folder, name, contents)?;
                }
            }
            for name in names_in(&folder)? {
                if is_ours(&name) && !after.contains_key(&name) {
                    fs::remove_file(folder.join(name))?;
                }
            }
            Ok(())
        };
        edit().with_context(|| format!("cannot update {}", folder.display()))
    }
}

fn file_name(case: &str, key: &Key) -> String {
    format!("{case}@{key}.snap")
}

fn is_manifest(name: &str) -> bool {
    manifest::PLATFORMS.iter().any(|platform| name == manifest::file_name(platform))
}

fn is_ours(name: &str) -> bool {
    let name = name.strip_suffix(PENDING).unwrap_or(name);
    name.ends_with(".snap") || is_manifest(name)
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let listing =
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let name = |entry: std::io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
    let mut names = listing.map(name).collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

fn read_entries(folder: &Path) -> Result<Entries> {
    let read = |timelines: &mut BTreeMap<String, Timeline>, name: &str| {
        let path = folder.join(name);
        let name = name.strip_suffix(PENDING).unwrap_or(name);
        add_file(timelines, name, || fs::read_to_string(&path), || read_snapshot(&path))
            .with_context(|| format!("cannot read {}", path.display()))
    };
    let (pending, reviewed): (Vec<_>, Vec<_>) =
        names_in(folder)?.into_iter().partition(|name| name.ends_with(PENDING));
    let mut accepted = BTreeMap::new();
    reviewed.iter().try_for_each(|name| read(&mut accepted, name))?;
    let mut proposed = accepted.clone();
    pending.iter().try_for_each(|name| read(&mut proposed, name))?;
    let entries = proposed.into_iter().map(|(case, proposed)| {
        let accepted = accepted.remove(&case).unwrap_or_default();
        (case, Entry { accepted, proposed: proposed.minimal() })
    });
    Ok(entries.collect())
}

/// Adds what a file of an area says. A file that is neither a manifest nor a snapshot says nothing.
pub(crate) fn add_file(
    timelines: &mut BTreeMap<String, Timeline>,
    name: &str,
    text: impl FnOnce() -> std::io::Result<String>,
    snapshot: impl FnOnce() -> Result<Snapshot>,
) -> Result<()> {
    if is_manifest(name) {
        for (case, column, status) in manifest::parse(&text()?)? {
            timelines.entry(case).or_default().statuses.insert(column, status);
        }
    } else if let Some(stem) = name.strip_suffix(".snap") {
        let parsed = stem.split_once('@').and_then(|(case, key)| Some((case, key.parse().ok()?)));
        let (case, key) = parsed
            .filter(|(case, key)| file_name(case, key) == name)
            .context("it is stale or misnamed: a snapshot is named like CASE@rocm-7.2.4.snap")?;
        timelines.entry(case.to_owned()).or_default().snapshots.insert(key, snapshot()?);
    }
    Ok(())
}

fn read_snapshot(path: &Path) -> Result<Snapshot> {
    let mut start = Vec::new();
    File::open(path)?.take(3).read_to_end(&mut start)?;
    ensure!(start == b"---", "it does not start with `---` (is there a byte order mark?)");
    let snapshot = insta::Snapshot::from_file(path).map_err(|error| anyhow!("{error}"))?;
    Ok(Snapshot {
        text: snapshot.as_text().context("it is not a text snapshot")?.to_string(),
        description: snapshot.metadata().description().map(str::to_owned),
    })
}

fn insta_file(snapshot: &Snapshot) -> Result<String> {
    let description = match &snapshot.description {
        Some(description) => format!("description: {}\n", serde_json::to_string(description)?),
        None => String::new(),
    };
    Ok(format!("---\nsource: tests/src/main.rs\n{description}---\n{}\n", snapshot.text))
}

/// The files that hold these entries, by name.
fn files(entries: &Entries) -> Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::<String, String>::new();
    for (case, Entry { accepted, proposed }) in entries {
        for (key, snapshot) in &accepted.snapshots {
            files.insert(file_name(case, key), insta_file(snapshot)?);
        }
        if *proposed != accepted.minimal() {
            for (key, snapshot) in accepted.pending(proposed) {
                files.insert(file_name(case, &key) + PENDING, insta_file(&snapshot)?);
            }
        }
        for platform in manifest::PLATFORMS {
            let of = |timeline: &Timeline| {
                let statuses = timeline.statuses.iter();
                manifest::line(case, statuses.filter(|(column, _)| column.platform() == platform))
            };
            let (old, new) = (of(accepted)?, of(proposed)?);
            if new != of(&accepted.minimal())? {
                *files.entry(manifest::file_name(platform) + PENDING).or_default() += &new;
            }
            *files.entry(manifest::file_name(platform)).or_default() += &old;
        }
    }
    files.retain(|_, contents| !contents.is_empty());
    Ok(files)
}

fn write_atomically(folder: &Path, name: &str, contents: &str) -> std::io::Result<()> {
    let permissions = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    file.write_all(contents.as_bytes())?;
    file.persist(folder.join(name))?;
    Ok(())
}
