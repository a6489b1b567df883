//! The ioctls of sync objects, by which a runtime waits for a change to the page table.

use std::time::Duration;

use crate::os::{self, Errno, Result};
use crate::render_node::Syncobjs;
use crate::uapi::drm::*;

pub(super) fn create(syncobjs: &Syncobjs, arguments: &mut drm_syncobj_create) -> Result {
    if arguments.flags & !DRM_SYNCOBJ_CREATE_SIGNALED != 0 {
        return Err(Errno::INVAL);
    }
    arguments.handle = syncobjs.create(arguments.flags != 0);
    Ok(())
}

pub(super) fn destroy(syncobjs: &Syncobjs, arguments: &mut drm_syncobj_destroy) -> Result {
    syncobjs.destroy(arguments.handle)
}

pub(super) fn timeline_wait(syncobjs: &Syncobjs, wait: &mut drm_syncobj_timeline_wait) -> Result {
    let count = wait.count_handles as usize;
    if count == 0 {
        return Ok(());
    }
    // SAFETY: `count_handles` is the length of both arrays.
    let (handles, points) = unsafe { (wait.handles.get(count), wait.points.get(count)) };
    let point = |index| points.get(index).copied().unwrap_or(0);
    let points: Vec<_> = handles.iter().enumerate().map(|(at, it)| (*it, point(at))).collect();
    let all = wait.flags & DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL != 0;

    // Work is done as soon as it is submitted, so only a wait for the submission can take time.
    let for_submission =
        DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT | DRM_SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE;
    let first = if wait.flags & for_submission == 0 {
        let submitted = syncobjs.wait(&points, true, Duration::ZERO);
        submitted.map_err(|error| if error == Errno::TIME { Errno::INVAL } else { error })?
    } else {
        let deadline = Duration::from_nanos(wait.timeout_nsec.try_into().unwrap_or(0));
        let now = os::read_clock(libc::CLOCK_MONOTONIC).unwrap_or_default();
        syncobjs.wait(&points, all, deadline.saturating_sub(now))?
    };
    wait.first_signaled = first as u32;
    Ok(())
}
