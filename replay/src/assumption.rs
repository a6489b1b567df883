//! What a replay may assume where a tape can be read in two ways.
//!
//! A replay first assumes nothing, and says which assumptions would have changed what it did. If it
//! differs from the tape, it is made again under each of those.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// One other reading of a tape. They are tried in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Assumption {
    /// Shared memory that changed on the tape while work ran, and that the replay's work leaves alone,
    /// was written by the CPU.
    CpuWrites,
    /// Work that was done on the tape is stuck behind another stream's callback, in a queue that they share.
    SharedQueue,
    /// Work that takes far longer than on the tape is still running, and not waiting for the CPU.
    SlowWork,
    /// Bytes that could be an address only by a somewhat likely chance are one.
    RarePointers,
    /// A pointer into freed memory leads to a graph's allocation, which each launch makes anew.
    GraphMemory,
    /// A pointer to the last bytes of one allocation is a one-based pointer to the next.
    OneBased,
    /// A pointer to the start of one allocation is the end of the one that the pointer before it leads to.
    EndPointers,
    /// After a pause, the program had seen a flag, read the results and overwritten them.
    Overwrites,
}

pub(crate) type Assumptions = BTreeSet<Assumption>;

/// What a player found open to doubt.
#[derive(Clone, Debug, Default)]
pub(crate) struct Doubts {
    /// The assumptions that would have changed what it did.
    pub(crate) open: Assumptions,
    /// How many 32-bit words it took for the CPU's.
    pub(crate) cpu_words: u64,
    /// The assumptions that read the tape best, even if they got no further than none.
    pub(crate) assumed: Assumptions,
    /// Whether the tape has samples that may hold the CPU's writes.
    pub(crate) may_have_cpu_writes: bool,
    /// Whether a kernel faulted, perhaps at an address that was not translated.
    pub(crate) has_faulted: bool,
    /// The first call at which the recorder left out a sample.
    pub(crate) skipped_sample: Option<u64>,
}
