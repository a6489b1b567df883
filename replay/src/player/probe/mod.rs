//! Measures the footprint of a replay through the simulated driver.

mod counters;
mod hold;

use std::io;
use std::time::Duration;

use hiptape_api::model::Function;
use hiptape_protocol::footprint::Simulator;
use hiptape_trace::Call;

use self::counters::{Counted, Counters};
use self::hold::{Held, Holder};
use super::invocation::Invocation;
use super::world::World;
use super::{Event, Job};
use crate::footprint::Probing;

/// What is measured throughout a replay.
pub(super) enum Probe {
    Nothing,
    Counters(Counters),
    Holder(Holder),
}

/// What is measured round one call, on the thread that makes it.
pub(super) enum Measured {
    Nothing,
    Counted(Counted),
    Held(Held),
}

impl Probe {
    pub(super) fn new(job: &Job) -> io::Result<Probe> {
        Ok(match (Simulator::find(), &job.order.probing) {
            (None, _) | (_, Probing::Nothing) => Probe::Nothing,
            (Some(simulator), Probing::Count) => Probe::Counters(Counters::new(simulator, None)),
            (Some(simulator), Probing::CountAndReclaim) => {
                Probe::Counters(Counters::new(simulator, Some(job.hip)))
            }
            (Some(simulator), Probing::Hold(plan)) => {
                Probe::Holder(Holder::start(simulator, job.hip, plan.clone())?)
            }
        })
    }

    /// Gets ready for a call that is about to be made.
    pub(super) fn prepare(
        &mut self,
        call: &Call,
        function: &Function,
        world: &mut World,
    ) -> Measured {
        match self {
            Probe::Nothing => Measured::Nothing,
            Probe::Counters(counters) => Measured::Counted(counters.prepare(call, function)),
            Probe::Holder(holder) => {
                holder.prepare(call, function, world).map_or(Measured::Nothing, Measured::Held)
            }
        }
    }

    /// Lets any held work go, and tells the parent what was measured.
    pub(super) fn finish(&mut self, job: &Job, world: &mut World) -> io::Result<()> {
        let measurements = match self {
            Probe::Nothing => return Ok(()),
            Probe::Counters(counters) => counters.finish(world)?,
            Probe::Holder(holder) => holder.finish(),
        };
        job.journal.write(&Event::Measured(measurements));
        Ok(())
    }
}

impl Measured {
    /// Does [`Invocation::run`].
    pub(super) fn run(self, invocation: &Invocation, patience: Option<Duration>) -> u64 {
        match self {
            Measured::Nothing => invocation.run(patience),
            Measured::Counted(counted) => counted.run(invocation, patience),
            Measured::Held(held) => held.run(invocation, patience),
        }
    }
}
