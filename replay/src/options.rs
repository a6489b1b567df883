//! How a tape is replayed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Which device code a replay runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Kernels {
    /// The code on the tape
    #[default]
    Recorded,
    /// Empty kernels with the same arguments; read-backs are then not compared
    Stub,
}

/// How a tape is replayed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// Which device code runs.
    pub kernels: Kernels,
    /// Places device allocations at their recorded addresses, by other calls than the recorded ones.
    pub same_addresses: bool,
    /// The index of the last call to replay.
    pub stop_at: Option<u64>,
    /// Goes on past differences, and past calls that cannot be replayed.
    pub keep_going: bool,
    /// Waits for the device after each launch, so that a fault is blamed on its kernel.
    pub sync_launches: bool,
    /// How much longer than ten times its recorded duration a call may take before it counts as hung.
    pub timeout: Duration,
}

impl Options {
    /// The default [`timeout`](Self::timeout), in seconds.
    pub const TIMEOUT_SECONDS: u64 = 30;

    pub(crate) fn reaches(&self, call: u64) -> bool {
        self.stop_at.is_none_or(|last| call <= last)
    }
}

impl Default for Options {
    fn default() -> Self {
        Options {
            kernels: Kernels::default(),
            same_addresses: false,
            stop_at: None,
            keep_going: false,
            sync_launches: false,
            timeout: Duration::from_secs(Self::TIMEOUT_SECONDS),
        }
    }
}
