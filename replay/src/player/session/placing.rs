//! Replaces the calls on device memory where that is placed at its recorded addresses.

use std::collections::BTreeSet;
use std::time::Duration;

use hiptape_api::model::{Effect, Function};
use hiptape_trace::Call;

use super::Session;
use super::callbacks::STALL;
use crate::player::host::Carried;
use crate::player::world::Counterparts;
use crate::player::{Obstacle, helper};
use crate::recorded::has_effect;

impl Session {
    /// Gives an obstacle if the call's work is done by placing memory. A capture's is left to its graph.
    pub(super) fn substitute(&mut self, call: &Call, recorded: &Function) -> Result<(), Obstacle> {
        let is_enqueued = has_effect!(recorded, Effect::Enqueues(_));
        let Some((placement, _)) = &self.placement else { return Ok(()) };
        if !call.succeeded() || (is_enqueued && !self.captures.is_empty()) {
            return Ok(());
        }
        let device = self.device_of(call);
        let is_free = !is_enqueued && placement.is_freed_by(call, recorded);
        self.remove(placement.in_the_way(call, recorded, device), call.returned.unwrap_or(0))?;
        let Some((placement, helper)) = &mut self.placement else { return Ok(()) };
        let made = match placement.substitute(helper, call, recorded, device) {
            Some(made) => made?,
            None if is_free => Counterparts::default(),
            None => return Ok(()),
        };
        self.host.check(&Carried::results(call), false, &mut self.world);
        self.world.leave(call, recorded, Some(&made));
        Err(Obstacle::Substituted)
    }

    pub(super) fn remove_placed(&mut self) {
        let all = self.placement.as_ref().map(|(placement, _)| placement.all());
        // After a kernel's fault nothing can be unmapped, and the process ends as it may.
        _ = self.remove(all.unwrap_or_default(), 0);
    }

    /// Waits for the devices of placed memory, and unmaps it. The tape has come to `time`.
    fn remove(&mut self, placed: Vec<(u64, i32)>, time: u64) -> Result<(), String> {
        for device in BTreeSet::from_iter(placed.iter().map(|&(_, device)| device)) {
            let Some((_, helper)) = &self.placement else { break };
            let answer = helper.start(device, helper::synchronize);
            if let Some(Err(error)) = self.receive(&answer, Duration::MAX, (time, STALL)) {
                return Err(format!("the wait before placed memory is unmapped gave {error:?}"));
            }
        }
        let Some((placement, helper)) = &mut self.placement else { return Ok(()) };
        placed.into_iter().try_for_each(|(start, _)| placement.remove(helper, start))
    }
}
