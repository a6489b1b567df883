//! Creating, setting and awaiting events.

use std::time::{Duration, Instant};

use crate::driver::Driver;
use crate::events::Awaited;
use crate::ioctl::{UserArray, plain_structs};
use crate::os::Result;

plain_structs! {
    /// `mailboxes` brings the handle of the mailbox page, once, and returns nonzero if the event
    /// has a slot in it.
    struct Create {
        mailboxes: u64,
        trigger_data: u32,
        kind: u32,
        auto_reset: u32,
        node: u32,
        event_id: u32,
        slot: u32,
    }
    struct EventId { id: u32 }
    struct Wait { events: UserArray<Awaited>, count: u32, all: u32, timeout_ms: u32, result: u32 }
}

pub(super) fn create(driver: &Driver, event: &mut Create) -> Result {
    if event.mailboxes != 0 {
        driver.events.set_mailboxes(driver.allocations.get(event.mailboxes)?.buffer)?;
    }
    let (id, has_mailbox) = driver.events.create(event.kind, event.auto_reset != 0)?;
    *event = Create {
        mailboxes: has_mailbox.into(),
        trigger_data: id,
        event_id: id,
        slot: id,
        ..*event
    };
    Ok(())
}

pub(super) fn destroy(driver: &Driver, event: &mut EventId) -> Result {
    driver.events.destroy(event.id)
}

pub(super) fn set(driver: &Driver, event: &mut EventId) -> Result {
    // The runtime has just changed a signal, for which a queue may be waiting.
    driver.queues.announce();
    driver.events.set(event.id)
}

pub(super) fn reset(driver: &Driver, event: &mut EventId) -> Result {
    driver.events.reset(event.id)
}

pub(super) fn wait(driver: &Driver, wait: &mut Wait) -> Result {
    const FOREVER: u32 = u32::MAX;
    const COMPLETE: u32 = 0;
    const TIMED_OUT: u32 = 1;
    const FAILED: u32 = 2;

    driver.queues.doorbells.collect();
    let deadline = (wait.timeout_ms != FOREVER)
        .then(|| Instant::now() + Duration::from_millis(wait.timeout_ms.into()));
    // SAFETY: `count` is the array's length.
    let awaited = unsafe { wait.events.get(wait.count as usize) };
    let outcome = driver.events.wait(awaited, wait.all != 0, deadline);
    wait.result = outcome.map_or(FAILED, |fired| if fired { COMPLETE } else { TIMED_OUT });
    outcome.map(drop)
}
