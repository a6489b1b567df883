//! The footprint: what a runtime asks of the driver, and what it says of the device.
//!
//! None of it is on a tape, so it is measured in one replay and compared with another's. This module
//! holds what the player measures and the rules of comparison. It starts no replay.

pub(crate) mod costs;
mod excess;
mod hold_plan;
pub(crate) mod leaks;
mod readings;
mod shape;

use serde::{Deserialize, Serialize};

pub(crate) use self::costs::{CostTally, TypicalCost};
pub(crate) use self::hold_plan::{HoldPlan, Outstanding};
pub(crate) use self::readings::{Place, Readings};

/// What a player measures besides making the calls. It takes the simulated driver.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Probing {
    #[default]
    Nothing,
    /// Reads the driver's counters round each call.
    Count,
    /// Also asks the runtime, after the last call, to give up its caches.
    CountAndReclaim,
    /// Holds queued work, to see which calls wait for it.
    Hold(HoldPlan),
}

/// What a player measured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Measurements {
    /// In the order of the tape.
    pub(crate) steps: Vec<Step>,
    pub(crate) costs: Vec<TypicalCost>,
    pub(crate) held: Vec<HeldCall>,
}

/// A call that changed what the driver holds, or that asked how much memory is free.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Step {
    /// [`Step::RECLAIM`] for what the runtime gave up when asked.
    pub(crate) call: u64,
    /// The function's index in the model.
    pub(crate) function: usize,
    pub(crate) has_failed: bool,
    /// Device bytes, pinned bytes and descriptors.
    pub(crate) change: [i64; 3],
}

impl Step {
    pub(crate) const RECLAIM: u64 = u64::MAX;
}

/// A call that was made while earlier work was held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HeldCall {
    pub(crate) call: u64,
    /// The function's index in the model.
    pub(crate) function: usize,
    /// The call since which the work was held. Two replays had the same work pending only if this agrees.
    pub(crate) since: u64,
    /// Whether it returned only after that work had run; `None` if the simulator could not see.
    pub(crate) has_waited: Option<bool>,
    /// The name of its first result.
    pub(crate) result: Option<String>,
}
