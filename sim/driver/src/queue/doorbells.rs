//! Doorbells: how a sleeping queue learns of new packets.
//!
//! A runtime rings a doorbell with a plain store. One thread looks for such stores, often while
//! they keep coming. When they stop, it sets a [`WriteTrap`] and sleeps until the next. Where the
//! host allows no trap, it looks less and less often instead.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use super::ring::Queue;
use super::write_trap::WriteTrap;
use crate::memory::{Buffer, Buffers, Kind};
use crate::os::{self, Errno, Result};
use crate::settings::Gpu;

/// Doorbells in a GPU's page.
pub(super) const COUNT: u32 = 1024;
/// What a doorbell holds until it is rung. Runtimes store a position in the ring.
const SILENT: u64 = u64::MAX;

/// Any shorter, and the host's scheduler makes the thread wait for its share of a busy core.
const SHORTEST_SLEEP: Duration = Duration::from_micros(100);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);
/// How long doorbells are silent before the trap is set.
const QUIET: Duration = Duration::from_micros(400);
/// The trap does not see a kernel ring a doorbell, so even then the thread looks now and again.
const TRAPPED_SLEEP: Duration = Duration::from_millis(100);

#[derive(Default)]
struct State {
    pages: BTreeMap<Gpu, Arc<Buffer>>,
    queues: BTreeMap<u32, Arc<Queue>>,
    /// Counts the times that a doorbell was found rung.
    rings: u64,
    watching: bool,
}

impl State {
    fn doorbell(&self, queue: &Queue) -> &AtomicU64 {
        let page = self.pages[&queue.gpu].host as *mut u64;
        // SAFETY: the page has `COUNT` doorbells, ids are below that, and `self` holds the page.
        unsafe { AtomicU64::from_ptr(page.add(queue.id as usize)) }
    }
}

/// The doorbells of every queue.
pub(crate) struct Doorbells {
    state: Mutex<State>,
    trap: LazyLock<WriteTrap>,
}

impl Default for Doorbells {
    fn default() -> Self {
        Self { state: Mutex::default(), trap: LazyLock::new(WriteTrap::new) }
    }
}

impl Doorbells {
    /// The memory that holds a GPU's doorbells.
    pub(crate) fn page(&self, buffers: &Buffers, gpu: Gpu) -> Result<Arc<Buffer>> {
        let mut state = self.state.lock().unwrap();
        if let Some(page) = state.pages.get(&gpu) {
            return Ok(Arc::clone(page));
        }
        let page = buffers.create(Kind::Doorbells, u64::from(COUNT) * 8)?;
        state.pages.insert(gpu, Arc::clone(&page));
        Ok(page)
    }

    /// The offset of a queue's doorbell in `/dev/kfd`.
    pub(crate) fn mmap_offset(&self, queue: &Queue) -> Result<u64> {
        let state = self.state.lock().unwrap();
        let page = state.pages.get(&queue.gpu).ok_or(Errno::INVAL)?;
        Ok(page.mmap_offset()? + u64::from(queue.id) * 8)
    }

    /// The program has mapped a page of doorbells here.
    pub(crate) fn watch(&self, address: u64, len: u64) {
        self.trap.add(address..address + len);
    }

    /// Watches a queue's doorbell. From the first queue on, `on_work` is called while any has work.
    pub(super) fn attach(
        &'static self,
        queue: &Arc<Queue>,
        on_work: impl Fn() + Send + 'static,
    ) -> Result {
        self.page(&queue.hardware.memory.buffers, queue.gpu)?;
        let mut state = self.state.lock().unwrap();
        if !state.watching {
            os::spawn("bells", || self.keep_watch(on_work))?;
            state.watching = true;
        }
        state.doorbell(queue).store(SILENT, Ordering::Relaxed);
        state.queues.insert(queue.id, Arc::clone(queue));
        Ok(())
    }

    pub(super) fn detach(&self, id: u32) {
        let _freed_outside_the_lock = self.state.lock().unwrap().queues.remove(&id);
    }

    /// Wakes the queues whose doorbell was rung. Returns a number that changes when any was.
    pub(crate) fn collect(&self) -> u64 {
        let mut state = self.state.lock().unwrap();
        let mut rung = 0;
        for queue in state.queues.values() {
            if state.doorbell(queue).swap(SILENT, Ordering::AcqRel) != SILENT {
                queue.wake();
                rung += 1;
            }
        }
        state.rings += rung;
        state.rings
    }

    /// The queues that have packets to run.
    pub(super) fn busy_queues(&self) -> Vec<Arc<Queue>> {
        self.state
            .lock()
            .unwrap()
            .queues
            .values()
            .filter(|queue| queue.has_packets())
            .cloned()
            .collect()
    }

    fn keep_watch(&self, on_work: impl Fn()) {
        let (mut rings, mut last_ring) = (0, Instant::now());
        // A trapped thread repeats its store when it runs again. Setting the trap before then
        // would catch the same store over and over.
        let mut store_pending = false;
        loop {
            let quiet = last_ring.elapsed();
            let trapped =
                quiet >= QUIET && (!store_pending || quiet >= TRAPPED_SLEEP) && self.trap.set();
            let seen = self.collect();
            if seen != rings {
                (rings, last_ring, store_pending) = (seen, Instant::now(), false);
            }
            if !store_pending && !self.busy_queues().is_empty() {
                on_work();
            }
            let polling = (last_ring.elapsed() / 4).clamp(SHORTEST_SLEEP, LONGEST_SLEEP);
            if self.trap.wait(if trapped { TRAPPED_SLEEP } else { polling }) {
                // The packets are in place already, so their queue need not wait for the store.
                self.busy_queues().iter().for_each(|queue| queue.wake());
                rings = self.collect();
                self.trap.release();
                (last_ring, store_pending) = (Instant::now(), true);
            }
        }
    }
}
