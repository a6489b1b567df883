//! Sleeping until another thread writes to a page.

use std::ops::Range;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use super::userfaultfd::Userfaultfd;

/// Pages whose next write can be caught, if the host allows it.
pub(super) struct WriteTrap {
    userfaultfd: Option<Userfaultfd>,
    /// `None` if writes could go unseen.
    ranges: Mutex<Option<Vec<Range<u64>>>>,
}

impl WriteTrap {
    pub(super) fn new() -> Self {
        let userfaultfd = Userfaultfd::open();
        Self { ranges: Mutex::new(userfaultfd.as_ref().map(|_| Vec::new())), userfaultfd }
    }

    /// Adds pages, with the trap set on them.
    pub(super) fn add(&self, pages: Range<u64>) {
        let mut ranges = self.ranges.lock().unwrap();
        let (Some(userfaultfd), Some(known)) = (&self.userfaultfd, &mut *ranges) else { return };
        if userfaultfd.register_for_writes(&pages) && self.stop(&pages, true) {
            known.push(pages);
        } else {
            ranges.take().iter().flatten().for_each(|pages| _ = self.stop(pages, false));
        }
    }

    /// Makes the next write stop its thread. Returns false if that is not possible.
    pub(super) fn set(&self) -> bool {
        let mut ranges = self.ranges.lock().unwrap();
        // It fails for pages that the program has unmapped.
        ranges.as_mut().map(|ranges| ranges.retain(|pages| self.stop(pages, true))).is_some()
    }

    /// Lets writes through again, the stopped ones included.
    pub(super) fn release(&self) {
        for pages in self.ranges.lock().unwrap().iter().flatten() {
            self.stop(pages, false);
        }
    }

    fn stop(&self, pages: &Range<u64>, stop: bool) -> bool {
        self.userfaultfd.as_ref().is_some_and(|userfaultfd| userfaultfd.stop_writes(pages, stop))
    }

    /// Sleeps for `timeout`, or until a write is caught. Returns whether one was.
    pub(super) fn wait(&self, timeout: Duration) -> bool {
        let Some(userfaultfd) = &self.userfaultfd else {
            thread::sleep(timeout);
            return false;
        };
        userfaultfd.next_stopped(timeout, None).is_some()
    }
}
