//! The snapshot folder on disk: a folder per area, with insta files and manifests.
//!
//! Beside any of these files may lie a pending one, with `.new` added to its name.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::manifest::{self, is_manifest};
use crate::results::{Results, Stored};
use crate::review::StoredCase;
use crate::setup::Setup;
use crate::snapshot::Snapshot;

const PENDING: &str = ".new";

/// The cases of an area, by name.
pub type StoredCases = BTreeMap<String, StoredCase>;

/// The contents of an area's files, by name.
type Files = BTreeMap<String, String>;

/// A snapshot folder.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    source: &'static str,
}

impl Store {
    /// The folder at this path.
    pub fn open(root: impl Into<PathBuf>) -> Result<Store> {
        let root = root.into();
        ensure!(root.is_dir(), "there is no snapshot folder at {}", root.display());
        Ok(Store { root, source: "tests/src/main.rs" })
    }

    /// Sets what the header of each new file names as its source. The default is the suite.
    pub fn with_source(self, source: &'static str) -> Store {
        Store { source, ..self }
    }

    /// The folder's path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The path of a snapshot.
    pub fn snapshot_path(&self, area: &str, case: &str, setup: &Setup) -> PathBuf {
        self.root.join(area).join(file_name(case, setup))
    }

    /// The names of the areas, sorted.
    pub fn areas(&self) -> Result<Vec<String>> {
        let mut names = names_in(&self.root)?;
        names.retain(|name| self.root.join(name).is_dir());
        Ok(names)
    }

    /// The cases of an area.
    pub fn cases(&self, area: &str) -> Result<StoredCases> {
        let folder = self.root.join(area);
        parse_cases(&folder, &read_shared(&folder)?)
    }

    /// The reviewed results of an area's cases.
    pub fn accepted(&self, area: &str) -> Result<BTreeMap<String, Results>> {
        let folder = self.root.join(area);
        let files = read_shared(&folder)?;
        parse_accepted(&folder, files.iter().map(|(name, text)| (&**name, &**text)))
    }

    /// Changes the cases of an area, while no other process does. Only files that differ are written.
    pub fn edit_cases(&self, area: &str, change: impl FnOnce(&mut StoredCases)) -> Result<()> {
        let folder = self.root.join(area);
        let edit = || -> Result<()> {
            fs::create_dir_all(&folder)?;
            let lock = File::open(&folder)?;
            lock.lock()?;
            let found = read_files(&folder)?;
            let mut cases = parse_cases(&folder, &found)?;
            let before = self.files(&cases)?;
            change(&mut cases);
            let after = self.files(&cases)?;
            for (name, contents) in &after {
                // A merge may have left a manifest with a case twice.
                let is_tidy = found.get(name).is_some_and(|text| {
                    !is_manifest(name) || text.trim().lines().count() == contents.lines().count()
                });
                if before.get(name) != Some(contents) || !is_tidy {
                    write_atomically(&folder, name, contents)?;
                }
            }
            let mut needless = found.keys().filter(|&name| !after.contains_key(name));
            Ok(needless.try_for_each(|name| fs::remove_file(folder.join(name)))?)
        };
        edit().with_context(|| format!("cannot update {}", folder.display()))
    }

    /// The files that hold these cases.
    fn files(&self, cases: &StoredCases) -> Result<Files> {
        let mut files = Files::new();
        for (name, case) in cases {
            ensure!(!name.contains('/'), "{name:?} cannot be the name of a case");
            let StoredCase { accepted, proposed } = case;
            for (setup, snapshot) in &accepted.stored().files {
                files.insert(file_name(name, setup), snapshot.file(self.source)?);
            }
            if case.is_pending() {
                for (setup, snapshot) in accepted.pending(proposed) {
                    files.insert(file_name(name, &setup) + PENDING, snapshot.file(self.source)?);
                }
                let old = manifest::lines(name, &accepted.minimal().stored().statuses)?;
                for (manifest, line) in manifest::lines(name, &proposed.stored().statuses)? {
                    if old.get(&manifest) != Some(&line) {
                        *files.entry(manifest + PENDING).or_default() += &line;
                    }
                }
            }
            for (manifest, line) in manifest::lines(name, &accepted.stored().statuses)? {
                *files.entry(manifest).or_default() += &line;
            }
        }
        Ok(files)
    }
}

fn file_name(case: &str, setup: &Setup) -> String {
    format!("{case}@{}.snap", setup.file_key())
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

fn read_files(folder: &Path) -> Result<Files> {
    let read = |name: String| {
        let path = folder.join(&name);
        Ok((name, fs::read_to_string(&path).with_context(|| cannot_read(&path))?))
    };
    names_in(folder)?.into_iter().filter(|name| is_ours(name)).map(read).collect()
}

/// The files of an area, which need not exist, while no other process changes them.
fn read_shared(folder: &Path) -> Result<Files> {
    if !folder.exists() {
        return Ok(Files::new());
    }
    let lock = File::open(folder).with_context(|| cannot_read(folder))?;
    lock.lock_shared()?;
    read_files(folder)
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// The reviewed results in the files of the area at `folder`, given by name and contents.
pub(crate) fn parse_accepted<'a>(
    folder: &Path,
    files: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<BTreeMap<String, Results>> {
    let mut cases = BTreeMap::new();
    for (name, contents) in files {
        add_file(&mut cases, name, contents).with_context(|| cannot_read(&folder.join(name)))?;
    }
    cases.into_iter().map(|(case, stored)| decode(folder, case, stored)).collect()
}

fn decode(folder: &Path, case: String, stored: Stored) -> Result<(String, Results)> {
    let results = Results::decode(stored).with_context(|| cannot_read(&folder.join(&case)))?;
    Ok((case, results))
}

fn parse_cases(folder: &Path, files: &Files) -> Result<StoredCases> {
    let mut accepted = parse_accepted(folder, files.iter().map(|(name, text)| (&**name, &**text)))?;
    let mut proposed: BTreeMap<_, _> =
        accepted.iter().map(|(case, results)| (case.clone(), results.stored().clone())).collect();
    for (name, contents) in files {
        if let Some(reviewed) = name.strip_suffix(PENDING) {
            add_file(&mut proposed, reviewed, contents)
                .with_context(|| cannot_read(&folder.join(name)))?;
        }
    }
    let cases = proposed.into_iter().map(|(case, stored)| {
        let accepted = accepted.remove(&case).unwrap_or_default();
        let (case, proposed) = match stored == *accepted.stored() {
            true => (case, accepted.clone()),
            false => decode(folder, case, stored)?,
        };
        Ok((case, StoredCase { accepted, proposed: proposed.minimal() }))
    });
    cases.collect()
}

/// Adds what a file of an area says. A file that is neither a manifest nor a snapshot says nothing.
fn add_file(cases: &mut BTreeMap<String, Stored>, name: &str, contents: &str) -> Result<()> {
    if is_manifest(name) {
        for (case, setup, status) in manifest::parse(name, contents)? {
            cases.entry(case).or_default().statuses.insert(setup, status);
        }
    } else if let Some(stem) = name.strip_suffix(".snap") {
        let parsed = stem.rsplit_once('@').and_then(|(case, key)| Some((case, key.parse().ok()?)));
        let (case, setup) = parsed
            .filter(|(case, setup)| file_name(case, setup) == name)
            .context("it is stale or misnamed: a snapshot is named like CASE@rocm-7.2.4.snap")?;
        let snapshot = Arc::new(Snapshot::parse(contents)?);
        cases.entry(case.to_owned()).or_default().files.insert(setup, snapshot);
    }
    Ok(())
}

fn write_atomically(folder: &Path, name: &str, contents: &str) -> std::io::Result<()> {
    let permissions = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    file.write_all(contents.as_bytes())?;
    file.persist(folder.join(name))?;
    Ok(())
}
