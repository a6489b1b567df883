//! Creating, setting and awaiting events.

use std::time::{Duration, Instant};

use crate::driver::Driver;
use crate::os::Result;
use crate::uapi::kfd::*;

pub(super) fn create(driver: &Driver, event: &mut kfd_ioctl_create_event_args) -> Result {
    if event.event_page_offset != 0 {
        driver.events.set_mailboxes(driver.allocations.get(event.event_page_offset)?.buffer)?;
    }
    let (id, has_mailbox) = driver.events.create(event.event_type, event.auto_reset != 0)?;
    event.event_page_offset = has_mailbox.into();
    [event.event_trigger_data, event.event_id, event.event_slot_index] = [id; 3];
    Ok(())
}

pub(super) fn destroy(driver: &Driver, event: &mut kfd_ioctl_destroy_event_args) -> Result {
    driver.events.destroy(event.event_id)
}

pub(super) fn set(driver: &Driver, event: &mut kfd_ioctl_set_event_args) -> Result {
    // The runtime has just changed a signal, for which a queue may be waiting.
    driver.queues.announce();
    driver.events.set(event.event_id)
}

pub(super) fn reset(driver: &Driver, event: &mut kfd_ioctl_reset_event_args) -> Result {
    driver.events.reset(event.event_id)
}

pub(super) fn wait(driver: &Driver, wait: &mut kfd_ioctl_wait_events_args) -> Result {
    const FOREVER: u32 = u32::MAX;

    driver.queues.doorbells.collect();
    let deadline = (wait.timeout != FOREVER)
        .then(|| Instant::now() + Duration::from_millis(wait.timeout.into()));
    // SAFETY: `num_events` is the array's length.
    let awaited = unsafe { wait.events_ptr.get(wait.num_events as usize) };
    let outcome = driver.events.wait(awaited, wait.wait_for_all != 0, deadline);
    wait.wait_result = match outcome {
        Ok(true) => KFD_IOC_WAIT_RESULT_COMPLETE,
        Ok(false) => KFD_IOC_WAIT_RESULT_TIMEOUT,
        Err(_) => KFD_IOC_WAIT_RESULT_FAIL,
    };
    outcome.map(drop)
}
