//! The state of a GPU's render node: its handles to buffers, and its sync objects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::memory::Buffer;
use crate::os::{Errno, Result};

#[derive(Default)]
pub(crate) struct RenderNode {
    /// A buffer's handle is its descriptor, so importing it again gives the same one, as libdrm
    /// expects.
    pub(crate) objects: Mutex<BTreeMap<u32, GemObject>>,
    pub(crate) syncobjs: Syncobjs,
}

pub(crate) struct GemObject {
    pub(crate) buffer: Arc<Buffer>,
    pub(crate) mapped_at: BTreeSet<u64>,
}

/// Sync objects. Each is a timeline, on which a change to the page table can mark a point.
#[derive(Default)]
pub(crate) struct Syncobjs {
    /// The latest point of each, by its handle.
    timelines: Mutex<BTreeMap<u32, Option<u64>>>,
    changed: Condvar,
}

impl Syncobjs {
    /// Returns the handle of a new one.
    pub(crate) fn create(&self, signalled: bool) -> u32 {
        let mut timelines = self.timelines.lock().unwrap();
        let handle = timelines.last_key_value().map_or(1, |(last, _)| last + 1);
        timelines.insert(handle, signalled.then_some(0));
        handle
    }

    pub(crate) fn destroy(&self, handle: u32) -> Result {
        self.timelines.lock().unwrap().remove(&handle).map(drop).ok_or(Errno::INVAL)
    }

    pub(crate) fn signal(&self, handle: u32, point: u64) -> Result {
        let mut timelines = self.timelines.lock().unwrap();
        let latest = timelines.get_mut(&handle).ok_or(Errno::NOENT)?;
        *latest = (*latest).max(Some(point));
        self.changed.notify_all();
        Ok(())
    }

    /// Waits until one or all of the timelines have reached their points, for at most `timeout`.
    /// Returns the index of the first that has.
    pub(crate) fn wait(
        &self,
        points: &[(u32, u64)],
        all: bool,
        timeout: Duration,
    ) -> Result<usize> {
        let first_reached = |timelines: &BTreeMap<u32, Option<u64>>| {
            let mut reached = Vec::new();
            for (handle, point) in points {
                reached.push(*timelines.get(handle).ok_or(Errno::NOENT)? >= Some(*point));
            }
            let first = reached.iter().position(|reached| *reached);
            first.filter(|_| !all || !reached.contains(&false)).ok_or(Errno::TIME)
        };
        let timelines = self.timelines.lock().unwrap();
        let pending = |timelines: &mut _| first_reached(timelines) == Err(Errno::TIME);
        first_reached(&self.changed.wait_timeout_while(timelines, timeout, pending).unwrap().0)
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_wait_ends_when_its_points_are_reached() {
        let syncobjs = Syncobjs::default();
        let [first, second] = [false; 2].map(|signalled| syncobjs.create(signalled));
        let points = [(first, 1), (second, 2)];
        assert_eq!(syncobjs.wait(&points, false, Duration::ZERO), Err(Errno::TIME));
        syncobjs.signal(second, 3).unwrap();
        assert_eq!(syncobjs.wait(&points, false, Duration::ZERO), Ok(1));
        assert_eq!(syncobjs.wait(&points, true, Duration::ZERO), Err(Errno::TIME));
        thread::scope(|scope| {
            scope.spawn(|| syncobjs.signal(first, 1).unwrap());
            assert_eq!(syncobjs.wait(&points, true, Duration::MAX), Ok(0));
        });
        syncobjs.destroy(first).unwrap();
        assert_eq!(syncobjs.wait(&points, true, Duration::MAX), Err(Errno::NOENT));
    }
}
