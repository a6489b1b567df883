//! Creating and controlling queues.

use std::sync::atomic::Ordering;

use crate::driver::Driver;
use crate::ioctl::plain_structs;
use crate::os::{Errno, Result};
use crate::queue::{Engine, Layout};
use crate::report;
use crate::settings::Feature;

plain_structs! {
    struct Create {
        ring: u64,
        write_pointer: u64,
        read_pointer: u64,
        doorbell_offset: u64,
        ring_size: u32,
        gpu_id: u32,
        kind: u32,
        percentage: u32,
        priority: u32,
        queue_id: u32,
        end_of_pipe_buffer: [u64; 2],
        save_area: u64,
    }
    struct QueueId { id: u32 }
    struct Update { ring: u64, queue_id: u32, ring_size: u32, percentage: u32, priority: u32 }
    struct ComputeUnitMask { queue_id: u32, bits: u32 }
    struct GlobalWaveSync { queue_id: u32, count: u32, first: u32 }
}

const PM4: u32 = 0;
const SDMA: u32 = 1;
const AQL: u32 = 2;
const SDMA_OVER_XGMI: u32 = 3;
const SDMA_BY_ENGINE: u32 = 4;

/// A queue's share of the GPU is in the low byte, and a share of 0 suspends it.
fn is_suspended(percentage: u32) -> bool {
    percentage & 0xff == 0
}

pub(super) fn create(driver: &'static Driver, arguments: &mut Create) -> Result {
    let engine = match arguments.kind {
        AQL => Engine::Compute,
        SDMA | SDMA_BY_ENGINE => Engine::Copy,
        // A gfx1030 has no such engine.
        SDMA_OVER_XGMI => return Err(Errno::NO_MEMORY),
        PM4 => return Err(report::gap("PM4 queues")),
        kind => return Err(report::gap(format_args!("queues of type {kind}"))),
    };
    let Create { ring, write_pointer, read_pointer, save_area, .. } = *arguments;
    let ring_size = u64::from(arguments.ring_size);
    if !ring_size.is_power_of_two() {
        return Err(Errno::INVALID);
    }
    let layout = Layout { ring, ring_size, write_pointer, read_pointer, save_area };
    let queue = driver.queues.create(driver, driver.gpu(arguments.gpu_id)?, engine, layout)?;
    queue.set_suspended(is_suspended(arguments.percentage));
    arguments.queue_id = queue.id;
    arguments.doorbell_offset = driver.queues.doorbells.mmap_offset(&queue)?;
    Ok(())
}

pub(super) fn destroy(driver: &Driver, queue: &mut QueueId) -> Result {
    driver.queues.destroy(queue.id)
}

/// Priorities are accepted, and every queue progresses regardless.
pub(super) fn update(driver: &Driver, update: &mut Update) -> Result {
    let queue = driver.queues.get(update.queue_id)?;
    let suspended = is_suspended(update.percentage) || update.ring == 0;
    let same_ring =
        (update.ring, update.ring_size.into()) == (queue.layout.ring, queue.layout.ring_size);
    if !suspended && !same_ring {
        return Err(report::gap("moving a queue's ring"));
    }
    queue.set_suspended(suspended);
    Ok(())
}

/// A mask only decides where work-groups run, so it is checked and has no further effect.
pub(super) fn set_compute_unit_mask(driver: &Driver, mask: &mut ComputeUnitMask) -> Result {
    driver.queues.get(mask.queue_id)?;
    if mask.bits > 0 && mask.bits.is_multiple_of(32) { Ok(()) } else { Err(Errno::INVALID) }
}

/// Runtimes ask for the hardware's grid-wide barriers on the queue for cooperative launches.
pub(super) fn allocate_global_wave_sync(driver: &Driver, arguments: &mut GlobalWaveSync) -> Result {
    driver.settings.require(Feature::Cooperative)?;
    driver
        .queues
        .get(arguments.queue_id)?
        .cooperative
        .store(arguments.count > 0, Ordering::Release);
    arguments.first = 0;
    Ok(())
}
