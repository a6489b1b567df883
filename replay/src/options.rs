//! How a tape is replayed.

use std::num::NonZeroUsize;
use std::time::Duration;

use hiptape_runtimes::SimArch;
use hiptape_trace::Tape;
use serde::{Deserialize, Serialize};

use crate::accept::Acceptance;
use crate::assumption::Assumptions;

/// Which device code a replay runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Kernels {
    /// The code on the tape
    #[default]
    Recorded,
    /// Empty kernels with the same arguments; read-backs are then not compared
    Stub,
}

impl Kernels {
    /// A tape that was recorded with stubs has their results, and so is replayed with stubs.
    pub(crate) fn for_tape(self, tape: &Tape) -> Kernels {
        if tape.fact("kernels") == Some("stub") { Kernels::Stub } else { self }
    }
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
    /// How the tape is read where it could be read in two ways.
    pub(crate) assumptions: Assumptions,
    /// Which GPU the simulator is. By default it is the tape's, or else one that the tape has code for.
    #[serde(skip)]
    pub sim_arch: Option<SimArch>,
    /// Environment variables for the runtime, on top of the switches that the tape holds.
    #[serde(skip)]
    pub switches: Vec<(String, String)>,
    /// Makes notices count as differences.
    #[serde(skip)]
    pub strict: bool,
    /// The differences that do not bear on a verdict.
    #[serde(skip)]
    pub accept: Vec<Acceptance>,
    /// How many replays may run at once. By default, as many as the processors and the memory allow.
    #[serde(skip)]
    pub jobs: Option<NonZeroUsize>,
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
            assumptions: Assumptions::new(),
            keep_going: false,
            sync_launches: false,
            timeout: Duration::from_secs(Self::TIMEOUT_SECONDS),
            sim_arch: None,
            switches: Vec::new(),
            strict: false,
            accept: Vec::new(),
            jobs: None,
        }
    }
}
