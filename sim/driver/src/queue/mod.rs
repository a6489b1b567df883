//! Queues. Each has a thread of its own, so one that waits never holds up another.

mod aql;
mod brake;
mod doorbells;
mod failure;
mod kernel_name;
mod kernels;
mod linger;
mod progress;
mod sdma;
mod userfault;
mod write_trap;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};

use self::brake::Brake;
use self::doorbells::Doorbells;
use self::failure::Stop;
use self::linger::Linger;
use self::progress::Progress;
use crate::driver::Driver;
use crate::memory::{AddressSpace, Pinned};
use crate::os::{self, Errno, Result};
use crate::settings::Gpu;

/// The hardware that reads a queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Engine {
    /// The command processor, which reads AQL packets and launches kernels.
    Compute,
    /// An SDMA engine.
    Copy,
}

/// The GPU addresses of a queue's parts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) ring: u64,
    /// In bytes; a power of two.
    pub(crate) ring_size: u64,
    pub(crate) write_pointer: u64,
    pub(crate) read_pointer: u64,
    /// Where waves would be saved. Its header says how to report an exception.
    pub(crate) save_area: u64,
}

/// A ring of packets and the state of the engine that reads it.
pub(crate) struct Queue {
    /// Also the index of its doorbell.
    pub(crate) id: u32,
    pub(crate) layout: Layout,
    pub(crate) cooperative: AtomicBool,
    driver: &'static Driver,
    gpu: Gpu,
    engine: Engine,
    write_pointer: Pinned<AtomicU64>,
    read_pointer: Pinned<AtomicU64>,
    suspended: AtomicBool,
    destroyed: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Queue {
    /// A suspended queue starts no further packet.
    pub(crate) fn set_suspended(&self, suspended: bool) {
        self.suspended.store(suspended, Ordering::Release);
        self.wake();
    }

    fn space(&self) -> AddressSpace<'static> {
        self.driver.memory.space(self.gpu)
    }

    fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    fn has_packets(&self) -> bool {
        self.write_pointer.load(Ordering::Acquire) > self.read_pointer.load(Ordering::Relaxed)
    }

    /// Whether the next packet can run.
    fn is_ready(&self) -> bool {
        !self.suspended.load(Ordering::Acquire)
            && self.has_packets()
            && (self.engine == Engine::Copy || !aql::is_being_written(self))
    }

    fn is_destroyed(&self) -> bool {
        self.destroyed.load(Ordering::Acquire)
    }

    /// Blocks the queue until `condition`, which reads memory, holds.
    fn wait_until(&self, mut condition: impl FnMut() -> bool) -> std::result::Result<(), Stop> {
        self.driver.queues.progress.wait_until(|| self.is_destroyed() || condition());
        if self.is_destroyed() { Err(Stop::Destroyed) } else { Ok(()) }
    }

    /// Runs packets until the queue is destroyed or one of them fails.
    fn serve(&self) {
        let step = match self.engine {
            Engine::Compute => aql::step,
            Engine::Copy => sdma::step,
        };
        let mut linger = Linger::default();
        while !self.is_destroyed() {
            if self.is_ready() || linger.until(|| self.is_ready()) {
                if let Err(stop) = step(self) {
                    return stop.deliver(self);
                }
            } else {
                thread::park();
            }
        }
    }
}

/// The queues of this process.
#[derive(Default)]
pub(crate) struct Queues {
    pub(crate) doorbells: Doorbells,
    progress: Progress,
    brake: Brake,
    running: Mutex<BTreeMap<u32, Running>>,
}

struct Running {
    queue: Arc<Queue>,
    thread: JoinHandle<()>,
}

impl Queues {
    /// A signal may have changed: wakes the queues and the threads that could be waiting for it.
    pub(crate) fn announce(&self) {
        self.brake.release();
        self.progress.announce();
    }

    pub(crate) fn create(
        &'static self,
        driver: &'static Driver,
        gpu: Gpu,
        engine: Engine,
        layout: Layout,
    ) -> Result<Arc<Queue>> {
        let mut running = self.running.lock().unwrap();
        let id = (0..doorbells::COUNT).find(|id| !running.contains_key(id));
        let space = driver.memory.space(gpu);
        let queue = Arc::new(Queue {
            id: id.ok_or(Errno::NO_MEMORY)?,
            layout,
            cooperative: AtomicBool::new(false),
            driver,
            gpu,
            engine,
            write_pointer: space.word(layout.write_pointer, false).map_err(|_| Errno::FAULT)?,
            read_pointer: space.word(layout.read_pointer, true).map_err(|_| Errno::FAULT)?,
            suspended: AtomicBool::new(false),
            destroyed: AtomicBool::new(false),
            thread: OnceLock::new(),
        });
        self.doorbells.attach(&queue)?;
        let served = Arc::clone(&queue);
        let thread = os::spawn("hiptape-queue", move || served.serve())
            .inspect_err(|_| self.doorbells.detach(queue.id))?;
        queue.thread.get_or_init(|| thread.thread().clone());
        running.insert(queue.id, Running { queue: Arc::clone(&queue), thread });
        Ok(queue)
    }

    pub(crate) fn get(&self, id: u32) -> Result<Arc<Queue>> {
        let running = self.running.lock().unwrap();
        running.get(&id).map(|running| Arc::clone(&running.queue)).ok_or(Errno::INVALID)
    }

    /// Stops a queue, in the middle of a kernel if need be. Afterwards it touches no memory.
    pub(crate) fn destroy(&self, id: u32) -> Result {
        let mut running = self.running.lock().unwrap();
        let Running { queue, thread } = running.remove(&id).ok_or(Errno::INVALID)?;
        self.doorbells.detach(id);
        drop(running);
        queue.destroyed.store(true, Ordering::Release);
        queue.wake();
        self.progress.announce();
        thread.join().map_err(|_| Errno(libc::EIO))
    }
}
