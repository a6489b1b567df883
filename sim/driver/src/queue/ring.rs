//! A queue: a ring of packets, and the state of the engine that reads it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::Thread;

use super::hardware::Hardware;
use crate::memory::{AddressSpace, Pinned};
use crate::os::{Errno, Result};
use crate::settings::Gpu;

/// The value of `held_from` while nothing is held.
const NOWHERE: u64 = u64::MAX;

/// The hardware that reads a queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Engine {
    /// The command processor, which reads AQL packets and launches kernels.
    Compute,
    Sdma,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum PacketKind {
    Dispatch,
    Barrier,
    CacheFlush,
    SdmaCopy,
    SdmaFill,
    Other,
}

impl PacketKind {
    /// Whether it does something for the program, as opposed to ordering or reporting that.
    fn is_work(self) -> bool {
        matches!(self, Self::Dispatch | Self::SdmaCopy | Self::SdmaFill)
    }
}

/// Gives the kind of the packet at a position and the position of the next, or `None` if the packet
/// is still being written.
pub(super) type Peek = fn(&Queue, u64) -> Option<(PacketKind, u64)>;

/// What a queue's thread is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    BetweenPackets,
    Running,
    /// A packet waits for a value in memory.
    Blocked,
    /// A packet has failed, and no more will run.
    Stopped,
}

/// The queue was destroyed in the middle of a packet.
pub(super) struct Destroyed;

/// How far a queue's packets have been counted.
struct Counted {
    end: u64,
    /// The position after the newest packet that is work.
    work_end: u64,
}

pub(crate) struct Queue {
    /// Also the index of its doorbell.
    pub(crate) id: u32,
    pub(crate) layout: Layout,
    pub(crate) cooperative: AtomicBool,
    pub(super) hardware: &'static Hardware,
    pub(super) gpu: Gpu,
    pub(super) engine: Engine,
    pub(super) write_pointer: Pinned<AtomicU64>,
    pub(super) read_pointer: Pinned<AtomicU64>,
    pub(super) thread: OnceLock<Thread>,
    peek: Peek,
    activity: Mutex<Activity>,
    counted: Mutex<Counted>,
    /// Work at this position or after it does not start.
    held_from: AtomicU64,
    suspended: AtomicBool,
    destroyed: AtomicBool,
}

impl Queue {
    pub(super) fn new(
        id: u32,
        hardware: &'static Hardware,
        gpu: Gpu,
        engine: Engine,
        layout: Layout,
        peek: Peek,
    ) -> Result<Self> {
        let space = AddressSpace { memory: hardware.memory, gpu };
        let word =
            |address, write| space.word::<AtomicU64>(address, write).map_err(|_| Errno::FAULT);
        let read_pointer = word(layout.read_pointer, true)?;
        let counted = Counted { end: read_pointer.load(Ordering::Relaxed), work_end: 0 };
        Ok(Self {
            id,
            layout,
            cooperative: AtomicBool::new(false),
            hardware,
            gpu,
            engine,
            write_pointer: word(layout.write_pointer, false)?,
            read_pointer,
            thread: OnceLock::new(),
            peek,
            activity: Mutex::new(Activity::BetweenPackets),
            counted: Mutex::new(counted),
            held_from: AtomicU64::new(NOWHERE),
            suspended: AtomicBool::new(false),
            destroyed: AtomicBool::new(false),
        })
    }

    /// A suspended queue starts no further packet.
    pub(crate) fn set_suspended(&self, suspended: bool) {
        self.suspended.store(suspended, Ordering::Release);
        self.wake();
    }

    /// Holds back the work that is queued from now on, unless work is held already.
    pub(crate) fn hold(&self) {
        if !self.is_holding() {
            self.held_from.store(self.write_pointer.load(Ordering::Acquire), Ordering::Release);
        }
    }

    /// Lets all work run, including what is queued later.
    pub(crate) fn release(&self) {
        self.held_from.store(NOWHERE, Ordering::Release);
        self.wake();
    }

    pub(crate) fn is_holding(&self) -> bool {
        self.held_from.load(Ordering::Acquire) != NOWHERE
    }

    pub(crate) fn has_held_work(&self) -> bool {
        self.count_packets() > self.held_from.load(Ordering::Acquire)
    }

    /// Whether it is running a packet or is about to.
    pub(crate) fn is_busy(&self) -> bool {
        // In this order, since the read pointer moves before a packet's signal does.
        let ready = self.is_ready();
        match *self.activity.lock().unwrap() {
            Activity::BetweenPackets => ready,
            Activity::Running => true,
            Activity::Blocked | Activity::Stopped => false,
        }
    }

    /// A number that grows when a packet is queued or finished.
    pub(crate) fn progress(&self) -> u64 {
        let pointers = [&self.write_pointer, &self.read_pointer];
        pointers.iter().fold(0, |sum, pointer| sum.wrapping_add(pointer.load(Ordering::Acquire)))
    }

    /// Adds the packets that were queued since the last call to the hardware's totals. That must
    /// happen before a packet's slot is given back. Returns the position after the newest work.
    pub(super) fn count_packets(&self) -> u64 {
        let mut counted = self.counted.lock().unwrap();
        while counted.end < self.write_pointer.load(Ordering::Acquire)
            && let Some((kind, next)) = (self.peek)(self, counted.end)
        {
            let mut packets = self.hardware.packets.lock().unwrap();
            match kind {
                PacketKind::Dispatch => packets.dispatches += 1,
                PacketKind::Barrier => packets.barriers += 1,
                PacketKind::CacheFlush => packets.cache_flushes += 1,
                PacketKind::SdmaCopy => packets.sdma_copies += 1,
                PacketKind::SdmaFill => packets.sdma_fills += 1,
                PacketKind::Other => {}
            }
            counted.end = next;
            if kind.is_work() {
                counted.work_end = next;
            }
        }
        counted.work_end
    }

    pub(super) fn space(&self) -> AddressSpace<'static> {
        AddressSpace { memory: self.hardware.memory, gpu: self.gpu }
    }

    pub(super) fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    pub(super) fn set_activity(&self, activity: Activity) {
        *self.activity.lock().unwrap() = activity;
    }

    pub(super) fn has_packets(&self) -> bool {
        self.write_pointer.load(Ordering::Acquire) > self.read_pointer.load(Ordering::Relaxed)
    }

    /// Whether there is a whole packet at `position`, and it is not held.
    pub(super) fn may_start(&self, position: u64) -> bool {
        let is_held = || position >= self.held_from.load(Ordering::Acquire);
        position < self.write_pointer.load(Ordering::Acquire)
            && (self.peek)(self, position).is_some_and(|(kind, _)| !(kind.is_work() && is_held()))
    }

    /// Whether the next packet can run.
    pub(super) fn is_ready(&self) -> bool {
        !self.suspended.load(Ordering::Acquire)
            && self.may_start(self.read_pointer.load(Ordering::Relaxed))
    }

    pub(super) fn destroy(&self) {
        self.destroyed.store(true, Ordering::Release);
        self.wake();
        self.hardware.progress.announce();
    }

    pub(super) fn is_destroyed(&self) -> bool {
        self.destroyed.load(Ordering::Acquire)
    }

    /// Blocks the queue until `condition`, which reads memory, holds.
    pub(super) fn wait_until(
        &self,
        mut condition: impl FnMut() -> bool,
    ) -> std::result::Result<(), Destroyed> {
        self.set_activity(Activity::Blocked);
        self.hardware.progress.wait_until(|| self.is_destroyed() || condition());
        self.set_activity(Activity::Running);
        if self.is_destroyed() { Err(Destroyed) } else { Ok(()) }
    }
}
