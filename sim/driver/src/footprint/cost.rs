//! Running totals of what the runtime has asked of the driver.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use hiptape_protocol::footprint::Cost;

use crate::driver::Driver;
use crate::ioctl::Request;
use crate::uapi::kfd::*;

static IOCTLS_OF_ALL_THREADS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static OF_THIS_THREAD: Cell<Cost> = Cell::default();
}

fn add(more: Cost) {
    OF_THIS_THREAD.set(OF_THIS_THREAD.get() + more);
}

/// Counts an ioctl, unless it is of a kind that a runtime makes more or less often with timing.
pub(crate) fn count_ioctl(request: &Request) {
    let timed = matches!(
        request.number(),
        AMDKFD_IOC_SET_EVENT
            | AMDKFD_IOC_RESET_EVENT
            | AMDKFD_IOC_WAIT_EVENTS
            | AMDKFD_IOC_GET_CLOCK_COUNTERS
    );
    if !(timed && request.base() == AMDKFD_IOCTL_BASE) {
        IOCTLS_OF_ALL_THREADS.fetch_add(1, Ordering::Relaxed);
        add(Cost { ioctls: 1, ..Cost::default() });
    }
}

pub(crate) fn count_pin(bytes: u64) {
    add(Cost { pins: 1, pinned_bytes: bytes.cast_signed(), ..Cost::default() });
}

pub(super) fn ioctls_of_all_threads() -> u64 {
    IOCTLS_OF_ALL_THREADS.load(Ordering::Relaxed)
}

pub(super) extern "C" fn cost() -> Cost {
    OF_THIS_THREAD.get()
        + Driver::running().map(|driver| driver.queues.packets()).unwrap_or_default()
}
