//! Reads the driver's counters round each call.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, mem, ptr};

use hiptape_api::Hip;
use hiptape_api::model::{Function, HandleKind, Life, Property};
use hiptape_api::sys::{hipError_t, hipMemPool_t};
use hiptape_protocol::footprint::{Resources, Simulator};
use hiptape_trace::Call;

use crate::footprint::{CostTally, Measurements, Step};
use crate::player::helper::{Helper, checked};
use crate::player::invocation::Invocation;
use crate::player::world::World;
use crate::recorded::{Handle, walk};

/// A request for this much more than is free makes ROCr give up the blocks that it has cached.
const PRESSURE_BYTES: usize = 4 << 20;

pub(in crate::player) struct Counters {
    tally: Arc<Mutex<Tally>>,
    simulator: Simulator,
    /// The runtime, if it is to be asked for its caches in the end.
    reclaim: Option<&'static Hip>,
    /// The pools that the program has named and not destroyed.
    pools: HashSet<Handle>,
}

#[derive(Default)]
struct Tally {
    held: Resources,
    steps: Vec<Step>,
    costs: CostTally,
}

/// A call that is to be counted.
pub(in crate::player) struct Counted {
    tally: Arc<Mutex<Tally>>,
    simulator: Simulator,
    call: u64,
    function: usize,
    /// Its kind, if its cost is wanted.
    kind: Option<usize>,
}

impl Counters {
    pub(super) fn new(simulator: Simulator, reclaim: Option<&'static Hip>) -> Counters {
        Counters { tally: Arc::default(), simulator, reclaim, pools: HashSet::new() }
    }

    pub(super) fn prepare(&mut self, call: &Call, function: &Function) -> Counted {
        for fields in [&call.args, &call.outputs].into_iter().filter(|_| self.reclaim.is_some()) {
            walk(fields, |value| {
                match Handle::of(value)
                    .filter(|(it, _)| it.kind == HandleKind::Pool && call.succeeded())
                {
                    Some((pool, Life::Destroy)) => _ = self.pools.remove(&pool),
                    Some((pool, _)) => _ = self.pools.insert(pool),
                    None => {}
                }
            });
        }
        Counted {
            tally: Arc::clone(&self.tally),
            simulator: self.simulator,
            call: call.index,
            function: function.index,
            kind: lock(&self.tally).costs.kind_of(call),
        }
    }

    pub(super) fn finish(&mut self, world: &mut World) -> io::Result<Measurements> {
        if let Some(hip) = self.reclaim {
            let pools = self.pools.iter().filter_map(|&pool| world.handle(pool).ok());
            reclaim(hip, pools.collect())?;
            self.simulator.settle();
            lock(&self.tally).step(self.simulator, Step::RECLAIM, 0, false, false);
        }
        let Tally { mut steps, costs, .. } = mem::take(&mut *lock(&self.tally));
        steps.sort_by_key(|step| step.call);
        Ok(Measurements { steps, costs: costs.medians(), ..Measurements::default() })
    }
}

impl Counted {
    pub(super) fn run(self, invocation: &Invocation, patience: Option<Duration>) -> u64 {
        let before = self.kind.map(|kind| (kind, self.simulator.cost()));
        let retries = invocation.run(patience);
        let cost = before.map(|(kind, before)| (kind, self.simulator.cost() - before));
        let has_failed = invocation.status().is_some_and(|status| status != 0);
        let asks = invocation.function.has(Property::GivesFreeMemory);
        let mut tally = lock(&self.tally);
        if let Some((kind, cost)) = cost {
            tally.costs.add(kind, cost);
        }
        tally.step(self.simulator, self.call, self.function, has_failed, asks);
        retries
    }
}

impl Tally {
    /// Puts down to a call all that has changed since the last.
    fn step(
        &mut self,
        simulator: Simulator,
        call: u64,
        function: usize,
        has_failed: bool,
        asks: bool,
    ) {
        let now = simulator.resources();
        let change = now - mem::replace(&mut self.held, now);
        let change = [change.device_bytes, change.pinned_bytes, change.descriptors];
        if asks || change != [0; 3] {
            self.steps.push(Step { call, function, has_failed, change });
        }
    }
}

fn lock(tally: &Mutex<Tally>) -> MutexGuard<'_, Tally> {
    tally.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does on each device what a program does that is short of memory. What a runtime refuses of this
/// stays held, which is what is to be seen.
fn reclaim(hip: &'static Hip, pools: Vec<u64>) -> io::Result<()> {
    let helper = Helper::unrecorded(hip)?;
    let mut device = 0;
    loop {
        let pools = pools.clone();
        if helper.run(device, move |hip| reclaim_device(hip, device, &pools)).is_err() {
            return Ok(());
        }
        device += 1;
    }
}

fn reclaim_device(hip: &Hip, device: i32, pools: &[u64]) -> Result<(), hipError_t> {
    let (mut default, mut block): (hipMemPool_t, _) = (ptr::null_mut(), ptr::null_mut());
    let (mut free, mut total) = (0, 0);
    // SAFETY: the outputs are locals, and the pools are ones that the runtime returned and that live.
    unsafe {
        checked(hip.hipDeviceSynchronize())?;
        _ = hip.hipDeviceGetDefaultMemPool(&mut default, device);
        for pool in pools.iter().map(|&pool| pool as hipMemPool_t).chain([default]) {
            _ = hip.hipMemPoolTrimTo(pool, 0);
        }
        _ = hip.hipDeviceGraphMemTrim(device);
        checked(hip.hipMemGetInfo(&mut free, &mut total))?;
        if checked(hip.hipMalloc(&mut block, total.min(free + PRESSURE_BYTES))).is_ok() {
            _ = hip.hipFree(block);
        }
    }
    Ok(())
}
