//! The snapshots that `drift`, `report` and `impact` read.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hiptape_drift::{History, Store};

/// `--snapshots DIR`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Snapshots {
    /// Read this snapshot folder, such as one of `hiptape test` [default: the built-in snapshots]
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
}

impl Snapshots {
    pub(crate) fn history(&self) -> Result<History> {
        let Some(folder) = &self.snapshots else { return hiptape_snapshots::history() };
        let history = History::read(&Store::open(folder)?)?;
        ensure!(
            !history.setups().is_empty(),
            "there are no accepted snapshots in the folders of {}",
            folder.display()
        );
        Ok(history)
    }
}
