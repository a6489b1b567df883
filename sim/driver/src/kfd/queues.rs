//! Creating and controlling queues.

use std::sync::atomic::Ordering;

use crate::driver::Driver;
use crate::os::{Errno, Result};
use crate::queue::{Engine, Layout};
use crate::report;
use crate::settings::Feature;
use crate::uapi::kfd::*;

/// A queue's share of the GPU is in the low byte, and a share of 0 suspends it.
fn is_suspended(percentage: u32) -> bool {
    percentage & 0xff == 0
}

pub(super) fn create(
    driver: &'static Driver,
    arguments: &mut kfd_ioctl_create_queue_args,
) -> Result {
    let engine = match arguments.queue_type {
        KFD_IOC_QUEUE_TYPE_COMPUTE_AQL => Engine::Compute,
        KFD_IOC_QUEUE_TYPE_SDMA_XGMI if driver.settings.chip.sdma_xgmi_engines == 0 => {
            return Err(Errno::NOMEM);
        }
        KFD_IOC_QUEUE_TYPE_SDMA
        | KFD_IOC_QUEUE_TYPE_SDMA_XGMI
        | KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID => Engine::Sdma,
        KFD_IOC_QUEUE_TYPE_COMPUTE => return Err(report::gap("PM4 queues")),
        kind => return Err(report::gap(format_args!("queues of type {kind}"))),
    };
    let layout = Layout {
        ring: arguments.ring_base_address,
        ring_size: arguments.ring_size.into(),
        write_pointer: arguments.write_pointer_address,
        read_pointer: arguments.read_pointer_address,
        save_area: arguments.ctx_save_restore_address,
    };
    if !layout.ring_size.is_power_of_two() {
        return Err(Errno::INVAL);
    }
    let queue = driver.queues.create(driver.gpu(arguments.gpu_id)?, engine, layout)?;
    queue.set_suspended(is_suspended(arguments.queue_percentage));
    arguments.queue_id = queue.id;
    arguments.doorbell_offset = driver.queues.doorbells.mmap_offset(&queue)?;
    Ok(())
}

pub(super) fn destroy(driver: &Driver, queue: &mut kfd_ioctl_destroy_queue_args) -> Result {
    driver.queues.destroy(queue.queue_id)
}

/// Priorities are accepted, and every queue progresses regardless.
pub(super) fn update(driver: &Driver, update: &mut kfd_ioctl_update_queue_args) -> Result {
    let queue = driver.queues.get(update.queue_id)?;
    let suspended = is_suspended(update.queue_percentage) || update.ring_base_address == 0;
    let same_ring = (update.ring_base_address, update.ring_size.into())
        == (queue.layout.ring, queue.layout.ring_size);
    if !suspended && !same_ring {
        return Err(report::gap("moving a queue's ring"));
    }
    queue.set_suspended(suspended);
    Ok(())
}

/// A mask only decides where work-groups run, so it is checked and has no further effect.
pub(super) fn set_compute_unit_mask(
    driver: &Driver,
    mask: &mut kfd_ioctl_set_cu_mask_args,
) -> Result {
    driver.queues.get(mask.queue_id)?;
    if mask.num_cu_mask > 0 && mask.num_cu_mask.is_multiple_of(32) {
        Ok(())
    } else {
        Err(Errno::INVAL)
    }
}

/// Runtimes ask for the hardware's grid-wide barriers on the queue for cooperative launches.
pub(super) fn allocate_global_wave_sync(
    driver: &Driver,
    arguments: &mut kfd_ioctl_alloc_queue_gws_args,
) -> Result {
    driver.settings.require(Feature::Cooperative)?;
    driver
        .queues
        .get(arguments.queue_id)?
        .cooperative
        .store(arguments.num_gws > 0, Ordering::Release);
    arguments.first_gws = 0;
    Ok(())
}
