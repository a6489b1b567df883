//! Waiting for a value in memory.

use std::sync::atomic::{AtomicUsize, Ordering, fence};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

/// Wakes blocked queues when a signal may have changed. A plain store by the CPU or a kernel is
/// not announced, so they also look again, less often the longer they have waited.
#[derive(Default)]
pub(super) struct Progress {
    waiters: AtomicUsize,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Progress {
    pub(super) fn announce(&self) {
        // With the fence in `wait_until`: either the waiter sees the change, or we see the waiter.
        fence(Ordering::SeqCst);
        if self.waiters.load(Ordering::Relaxed) > 0 {
            drop(self.lock.lock().unwrap());
            self.changed.notify_all();
        }
    }

    pub(super) fn wait_until(&self, mut condition: impl FnMut() -> bool) {
        if condition() {
            return;
        }
        let start = Instant::now();
        self.waiters.fetch_add(1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        let mut guard = self.lock.lock().unwrap();
        while !condition() {
            let sleep = (start.elapsed() / 4).clamp(SHORTEST_SLEEP, LONGEST_SLEEP);
            guard = self.changed.wait_timeout(guard, sleep).unwrap().0;
        }
        self.waiters.fetch_sub(1, Ordering::Relaxed);
    }
}
