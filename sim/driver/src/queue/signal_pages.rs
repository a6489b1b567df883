//! Stopping the program's threads when they touch the pages that hold signals.

use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};

use super::userfaultfd::Userfaultfd;

/// The pages that are blocked for the program. GPUs reach them through another mapping.
pub(super) struct SignalPages {
    userfaultfd: Userfaultfd,
    blocked: Mutex<Vec<Range<u64>>>,
    /// An eventfd that ends [`Self::next_stopped`].
    interrupted: OwnedFd,
}

impl SignalPages {
    /// `None` if the host allows no `userfaultfd`.
    pub(super) fn new() -> Option<Self> {
        let userfaultfd = Userfaultfd::open()?;
        let interrupted = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok()?;
        Some(Self { userfaultfd, blocked: Mutex::default(), interrupted })
    }

    /// Blocks the pages that `find` returns, and says whether there are any.
    pub(super) fn block(&self, find: impl FnOnce() -> Vec<Range<u64>>) -> bool {
        _ = rustix::io::read(&self.interrupted, &mut [0; 8]);
        // A queue that completes a signal meanwhile waits for the lock, and then unblocks them.
        let mut blocked = self.blocked.lock().unwrap();
        *blocked = find();
        blocked.sort_by_key(|pages| pages.start);
        blocked.dedup();
        blocked.retain(|pages| self.userfaultfd.stop_accesses(pages));
        !blocked.is_empty()
    }

    /// Says whether any pages were blocked.
    pub(super) fn unblock(&self) -> bool {
        let mut blocked = self.blocked.lock().unwrap();
        let any = !blocked.is_empty();
        blocked.drain(..).for_each(|pages| self.userfaultfd.allow_accesses(&pages));
        any
    }

    /// A signal has changed, so whoever waits should look.
    pub(super) fn interrupt(&self) {
        if self.unblock() {
            _ = rustix::io::write(&self.interrupted, &1_u64.to_ne_bytes());
        }
    }

    /// Sleeps until a thread is stopped, and returns its id, or until an interruption or `timeout`.
    pub(super) fn next_stopped(&self, timeout: Duration) -> Option<libc::pid_t> {
        self.userfaultfd.next_stopped(timeout, Some(self.interrupted.as_fd()))
    }
}
