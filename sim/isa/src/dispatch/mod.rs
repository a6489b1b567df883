//! Running a grid of work-groups.

mod group;
mod kernel;
mod program;
mod worker;

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::thread;

use kernel::Kernel;

use crate::device::Device;
use crate::engine::{GridBarriers, HostVectors, Memory};
use crate::error::Error;
use crate::isa::Isa;

/// One kernel launch: the fields of its AQL packet, and what the queue adds.
///
/// The interpreter provides LDS and scratch memory itself and ignores the queue's scratch.
#[derive(Debug, Clone, Default)]
pub struct Dispatch {
    /// The address of the kernel descriptor.
    pub kernel_object: u64,
    /// The address of the kernel's arguments.
    pub kernarg_address: u64,
    /// Work-items in the grid. Unused dimensions are 1.
    pub grid_size: [u32; 3],
    /// Work-items in a group. Unused dimensions are 1.
    pub workgroup_size: [u16; 3],
    /// Bytes of LDS per group, static and dynamic.
    pub group_segment_size: u32,
    /// Bytes of scratch per work-item.
    pub private_segment_size: u32,
    /// The GPU address of the packet, which the kernel may read.
    pub packet_address: u64,
    /// The GPU address of the `amd_queue_t`, which the kernel may read.
    pub queue_address: u64,
    /// The packet's index in its queue.
    pub dispatch_id: u64,
    /// Whether all groups must be resident at once, as for a grid-wide barrier.
    pub cooperative: bool,
}

/// How much of the host a dispatch may use. The default is all of it.
#[derive(Debug, Clone, Copy)]
pub struct Resources {
    /// The most threads, the caller's included.
    pub threads: NonZero<usize>,
    /// The widest vector instructions. Those that the host lacks are never used.
    pub vectors: HostVectors,
}

impl Default for Resources {
    fn default() -> Self {
        static WHOLE_HOST: LazyLock<Resources> = LazyLock::new(|| Resources {
            threads: thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
            vectors: HostVectors::detect(),
        });
        *WHOLE_HOST
    }
}

/// Runs a gfx1030 dispatch to its end, on the calling thread and, if it lasts, on all other cores.
///
/// Concurrent calls progress independently of each other.
pub fn run(device: &dyn Device, dispatch: &Dispatch) -> Result<(), Error> {
    run_with(device, dispatch, Resources::default())
}

/// Like [`run`], on a part of the host.
pub fn run_with(
    device: &dyn Device,
    dispatch: &Dispatch,
    resources: Resources,
) -> Result<(), Error> {
    Isa::GFX1030.run_with(device, dispatch, resources)
}

impl Isa {
    /// Runs a dispatch of code in this instruction set, as [`run`] does for gfx1030.
    pub fn run(&'static self, device: &dyn Device, dispatch: &Dispatch) -> Result<(), Error> {
        self.run_with(device, dispatch, Resources::default())
    }

    /// Like [`Isa::run`], on a part of the host.
    pub fn run_with(
        &'static self,
        device: &dyn Device,
        dispatch: &Dispatch,
        resources: Resources,
    ) -> Result<(), Error> {
        let mut memory = Memory::new(device);
        let grid = &Grid {
            kernel: Kernel::load(self, dispatch, &mut memory)?,
            resources,
            next_group: AtomicU64::new(0),
            has_polled: AtomicBool::new(false),
            barriers: GridBarriers::default(),
            error: OnceLock::new(),
        };
        thread::scope(|scope| {
            worker::work(grid, memory, &mut || {
                let helpers = (resources.threads.get() as u64 - 1).min(grid.unclaimed());
                for _ in 0..helpers {
                    let work = || worker::work(grid, Memory::new(device), &mut || ());
                    // A thread that cannot start only makes the dispatch slower.
                    drop(thread::Builder::new().name(self.name().into()).spawn_scoped(scope, work));
                }
            });
        });
        grid.error.get().cloned().map_or(Ok(()), Err)
    }
}

/// What the threads of one dispatch share.
struct Grid {
    kernel: Kernel,
    resources: Resources,
    next_group: AtomicU64,
    /// Whether any group has seemed to wait.
    has_polled: AtomicBool,
    barriers: GridBarriers,
    /// The first error, which stops all threads.
    error: OnceLock<Error>,
}

impl Grid {
    fn unclaimed(&self) -> u64 {
        self.kernel.groups.saturating_sub(self.next_group.load(Relaxed))
    }

    /// Takes the next groups. Several at once save traffic between cores, but would keep a group
    /// that waits for its predecessor waiting longer.
    fn claim(&self) -> std::ops::Range<u64> {
        let share = self.unclaimed() / (64 * self.resources.threads.get() as u64);
        let count = if self.has_polled.load(Relaxed) { 1 } else { share.clamp(1, 32) };
        let first = self.next_group.fetch_add(count, Relaxed).min(self.kernel.groups);
        first..(first + count).min(self.kernel.groups)
    }
}
