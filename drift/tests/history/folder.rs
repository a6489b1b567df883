//! A made-up snapshot folder.

use std::fs;
use std::sync::LazyLock;

use hiptape_drift::{Absence, Column, Coverage, Drift, History, Snapshot, Store};
use tempfile::TempDir;

pub(crate) const OLD: Column = Column::Rocm(6, 3, 3);
pub(crate) const MID: Column = Column::Rocm(6, 4, 3);
pub(crate) const NEW: Column = Column::Rocm(7, 2, 4);
pub(crate) const CUDA: Column = Column::Cuda(13, 0);

pub(crate) const FREE_FAILS: &str =
    "hipFreeAsync(ptr: null, stream: stream#1) -> hipErrorInvalidValue";
pub(crate) const FREE_WORKS: &str = "hipFreeAsync(ptr: null, stream: stream#1) -> hipSuccess";

pub(crate) struct Folder {
    pub(crate) store: Store,
    _directory: TempDir,
}

pub(crate) fn snapshot(text: &str) -> Snapshot {
    Snapshot { text: text.to_owned(), description: None }
}

/// The project's own snapshots.
pub(crate) fn project() -> &'static History {
    static HISTORY: LazyLock<History> = LazyLock::new(|| {
        History::read(&Store::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../snapshots")).unwrap())
            .unwrap()
    });
    &HISTORY
}

impl Folder {
    pub(crate) fn new() -> Folder {
        let directory = TempDir::new().unwrap();
        Folder { store: Store::open(directory.path()).unwrap(), _directory: directory }
    }

    /// Accepts a case's result on some runtimes.
    pub(crate) fn set(&self, id: &str, columns: &[Column], result: Result<&str, Absence>) -> &Self {
        self.record(id, columns, result.map(snapshot))
    }

    /// Accepts a case's result on an NVIDIA GPU.
    pub(crate) fn set_on_gpu(&self, id: &str, gpu: &str, text: &str) -> &Self {
        self.record(id, &[CUDA], Ok(Snapshot { description: Some(gpu.into()), ..snapshot(text) }))
    }

    fn record(&self, id: &str, columns: &[Column], result: Result<Snapshot, Absence>) -> &Self {
        let (area, case) = id.split_once("::").unwrap();
        let edit = self.store.edit(area, |entries| {
            let entry = entries.entry(case.to_owned()).or_default();
            for &column in columns {
                entry.proposed.record(column, result.clone());
            }
            entry.accept();
        });
        edit.unwrap();
        self
    }

    /// Accepts a case's result on some setups, as in `6.4.3 7.2.4+sim-gfx942`.
    pub(crate) fn run(&self, id: &str, setups: &str, text: &str) -> &Self {
        let (area, case) = id.split_once("::").unwrap();
        let edit = self.store.edit_cases(area, |cases| {
            let case = cases.entry(case.to_owned()).or_default();
            for setup in setups.split(' ') {
                case.post(&setup.parse().unwrap(), Ok(snapshot(text)), true);
            }
        });
        edit.unwrap();
        self
    }

    /// Accepts a case that changes with the newest version.
    pub(crate) fn change(&self, id: &str, before: &str, after: &str) -> &Self {
        self.set(id, &[OLD, MID], Ok(before)).set(id, &[NEW], Ok(after))
    }

    pub(crate) fn history(&self) -> History {
        History::read(&self.store).unwrap()
    }

    pub(crate) fn drift(&self) -> Drift {
        Drift::between(&self.history(), MID, NEW)
    }

    pub(crate) fn coverage(&self, promises: &str) -> Coverage {
        fs::write(self.store.root().join("coverage.toml"), promises).unwrap();
        Coverage::measure(&self.history(), &self.store).unwrap()
    }
}
