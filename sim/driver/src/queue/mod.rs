//! Queues. Each has a thread of its own, so one that waits never holds up another.

mod adaptive_spin;
mod aql;
mod command_processor;
mod doorbells;
mod failure;
mod hardware;
mod kernel_name;
mod kernels;
mod progress;
mod ring;
mod sdma;
mod signal_pages;
mod throttle;
mod userfaultfd;
mod write_trap;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use hiptape_protocol::footprint::Cost;

use self::adaptive_spin::AdaptiveSpin;
use self::doorbells::Doorbells;
use self::hardware::Hardware;
use self::progress::Progress;
use self::ring::{Activity, Peek};
pub(crate) use self::ring::{Engine, Layout, Queue};
use self::throttle::Throttle;
use crate::events::Events;
use crate::memory::Memory;
use crate::os::{self, Errno, Result};
use crate::settings::{Gpu, Settings};

/// Whether a new queue starts with its work held. A hold can begin before there is a driver.
pub(crate) static HOLD_NEW_QUEUES: AtomicBool = AtomicBool::new(false);

/// The queues of this process.
pub(crate) struct Queues {
    pub(crate) doorbells: Doorbells,
    hardware: Hardware,
    throttle: Throttle,
    running: Mutex<BTreeMap<u32, Running>>,
}

struct Running {
    queue: Arc<Queue>,
    thread: JoinHandle<()>,
}

impl Queues {
    pub(crate) fn new(
        settings: &'static Settings,
        memory: &'static Memory,
        events: &'static Events,
    ) -> Self {
        Self {
            doorbells: Doorbells::default(),
            hardware: Hardware {
                settings,
                memory,
                events,
                progress: Progress::default(),
                signal_pages: OnceLock::new(),
                packets: Mutex::default(),
            },
            throttle: Throttle::default(),
            running: Mutex::default(),
        }
    }

    /// A signal may have changed: wakes the queues and the threads that could be waiting for it.
    pub(crate) fn announce(&self) {
        self.hardware.announce();
    }

    pub(crate) fn create(
        &'static self,
        gpu: Gpu,
        engine: Engine,
        layout: Layout,
    ) -> Result<Arc<Queue>> {
        let mut running = self.running.lock().unwrap();
        let id = (0..doorbells::COUNT).find(|id| !running.contains_key(id)).ok_or(Errno::NOMEM)?;
        let peek: Peek = match engine {
            Engine::Compute => aql::peek,
            Engine::Sdma => sdma::peek,
        };
        let queue = Arc::new(Queue::new(id, &self.hardware, gpu, engine, layout, peek)?);
        if HOLD_NEW_QUEUES.load(Ordering::Acquire) {
            queue.hold();
        }
        self.doorbells.attach(&queue, || self.throttle.start(&self.hardware, &self.doorbells))?;
        let served = Arc::clone(&queue);
        let thread = os::spawn("queue", move || serve(&served))
            .inspect_err(|_| self.doorbells.detach(id))?;
        queue.thread.get_or_init(|| thread.thread().clone());
        running.insert(id, Running { queue: Arc::clone(&queue), thread });
        Ok(queue)
    }

    pub(crate) fn get(&self, id: u32) -> Result<Arc<Queue>> {
        let running = self.running.lock().unwrap();
        running.get(&id).map(|running| Arc::clone(&running.queue)).ok_or(Errno::INVAL)
    }

    pub(crate) fn all(&self) -> Vec<Arc<Queue>> {
        self.running.lock().unwrap().values().map(|running| Arc::clone(&running.queue)).collect()
    }

    /// The packets that have been queued so far, whether or not they have run.
    pub(crate) fn packets(&self) -> Cost {
        self.all().iter().for_each(|queue| _ = queue.count_packets());
        *self.hardware.packets.lock().unwrap()
    }

    /// Stops a queue, in the middle of a kernel if need be. Afterwards it touches no memory.
    pub(crate) fn destroy(&self, id: u32) -> Result {
        let mut running = self.running.lock().unwrap();
        let Running { queue, thread } = running.remove(&id).ok_or(Errno::INVAL)?;
        self.doorbells.detach(id);
        drop(running);
        queue.count_packets();
        queue.destroy();
        thread.join().map_err(|_| Errno::IO)
    }
}

/// Runs a queue's packets until it is destroyed or one of them fails.
fn serve(queue: &Queue) {
    let step = match queue.engine {
        Engine::Compute => command_processor::step,
        Engine::Sdma => sdma::step,
    };
    let mut spin = AdaptiveSpin::default();
    while !queue.is_destroyed() {
        if queue.is_ready() || spin.until(|| queue.is_ready()) {
            queue.set_activity(Activity::Running);
            if let Err(stop) = step(queue) {
                stop.deliver(queue);
                return queue.set_activity(Activity::Stopped);
            }
            queue.set_activity(Activity::BetweenPackets);
        } else {
            thread::park();
        }
    }
}
