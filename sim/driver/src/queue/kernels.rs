//! Launching kernels on the interpreter.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Scope};

use bytemuck::{Pod, Zeroable};
use hiptape_gfx1030::{Device, Dispatch, Isa, Span};

use super::aql;
use super::failure::Stop;
use super::ring::Queue;
use crate::memory::Region;
use crate::settings::Feature;
use crate::uapi::kfd::EC_QUEUE_PACKET_DISPATCH_DIM_INVALID;
use crate::{clock, report};

/// Where the write pointer is in `amd_queue_t`.
const WRITE_POINTER_OFFSET: u64 = 56;
/// The most kernels of one queue that run at a time.
const MOST_OVERLAPPING: usize = 64;

/// The start of `hsa_kernel_dispatch_packet_t`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct KernelDispatch {
    header: u16,
    dimensions: u16,
    workgroup_size: [u16; 3],
    reserved: u16,
    grid_size: [u32; 3],
    private_segment_size: u32,
    group_segment_size: u32,
    kernel_object: u64,
    kernarg_address: u64,
}

/// Runs the kernel at `index` in the queue.
///
/// If it lasts, the kernels after it that need not wait for it start on threads of their own. It
/// may be waiting for one of them.
pub(super) fn run(queue: &Queue, index: u64) -> Result<(), Stop> {
    let progress = Mutex::new(Progress { started: index + 1, running: 1, stop: None });
    let batch = Batch { queue, first: index, progress, failed: AtomicBool::new(false) };
    thread::scope(|scope| Launcher { batch: &batch, scope }.launch(index));
    let Progress { started, stop, .. } = batch.progress.into_inner().unwrap();
    match stop {
        Some(stop) => Err(stop),
        None => Ok(aql::retire(queue, queue.read_pointer.load(Ordering::Relaxed)..started)?),
    }
}

/// Consecutive kernels of a queue that may run at the same time.
struct Batch<'a> {
    queue: &'a Queue,
    first: u64,
    progress: Mutex<Progress>,
    failed: AtomicBool,
}

struct Progress {
    /// The index after the last kernel that was started.
    started: u64,
    running: usize,
    /// The first failure.
    stop: Option<Stop>,
}

#[derive(Clone, Copy)]
struct Launcher<'scope, 'env> {
    batch: &'env Batch<'env>,
    scope: &'scope Scope<'scope, 'env>,
}

impl Launcher<'_, '_> {
    fn launch(self, index: u64) {
        let result = self.run_to_completion(index);
        let mut progress = self.batch.progress.lock().unwrap();
        progress.running -= 1;
        if let Err(stop) = result {
            progress.stop.get_or_insert(stop);
            self.batch.failed.store(true, Ordering::Release);
        }
    }

    fn run_to_completion(self, index: u64) -> Result<(), Stop> {
        let queue = self.batch.queue;
        let (dispatch, signal) =
            (read_dispatch(queue, index)?, aql::completion_signal(queue, index)?);
        let start = clock::now();
        isa(queue)
            .run(&self, &dispatch)
            .map_err(|error| Stop::Kernel { kernel_object: dispatch.kernel_object, error })?;
        // Slots go back in order, and only now, since a kernel may read its packet.
        if index == self.batch.first {
            aql::retire(queue, index..index + 1)?;
        }
        Ok(aql::complete(queue, signal, start)?)
    }

    fn start_next_if_allowed(self) {
        let Ok(mut progress) = self.batch.progress.try_lock() else { return };
        let index = progress.started;
        if progress.running < MOST_OVERLAPPING
            && aql::may_overlap(self.batch.queue, index)
            && thread::Builder::new().spawn_scoped(self.scope, move || self.launch(index)).is_ok()
        {
            progress.started += 1;
            progress.running += 1;
        }
    }
}

/// The instruction set of the process's GPUs.
fn isa(queue: &Queue) -> &'static Isa {
    static ISA: OnceLock<&Isa> = OnceLock::new();
    ISA.get_or_init(|| {
        let name = queue.hardware.settings.chip.name();
        Isa::named(&name).unwrap_or_else(|| report::fatal_gap(format_args!("{name} kernels")))
    })
}

fn read_dispatch(queue: &Queue, index: u64) -> Result<Dispatch, Stop> {
    let packet_address = aql::packet_address(queue, index);
    let mut packet: KernelDispatch = queue.space().read(packet_address)?;
    let dimensions = usize::from(packet.dimensions & 3);
    if dimensions == 0 {
        return Err(Stop::Refused {
            exception: EC_QUEUE_PACKET_DISPATCH_DIM_INVALID,
            description: "dispatch of no dimensions".into(),
        });
    }
    packet.grid_size[dimensions..].fill(1);
    packet.workgroup_size[dimensions..].fill(1);
    Ok(Dispatch {
        kernel_object: packet.kernel_object,
        kernarg_address: packet.kernarg_address,
        grid_size: packet.grid_size,
        workgroup_size: packet.workgroup_size,
        group_segment_size: packet.group_segment_size,
        private_segment_size: packet.private_segment_size,
        packet_address,
        queue_address: queue.layout.write_pointer - WRITE_POINTER_OFFSET,
        dispatch_id: index,
        cooperative: queue.cooperative.load(Ordering::Acquire),
    })
}

impl Device for Launcher<'_, '_> {
    fn translate(&self, address: u64) -> Option<Span> {
        self.batch.queue.space().region(address, false).ok().map(Region::into_span)
    }

    fn mapping_epoch(&self) -> u64 {
        self.batch.queue.hardware.memory.epoch()
    }

    fn clock(&self) -> u64 {
        clock::now()
    }

    fn shader_clock_mhz(&self) -> u32 {
        self.batch.queue.hardware.settings.model.clock_mhz
    }

    fn has_images(&self) -> bool {
        self.batch.queue.hardware.settings.has(Feature::Images)
    }

    fn interrupt(&self, _payload: u32) {
        let hardware = self.batch.queue.hardware;
        if !hardware.settings.has(Feature::Hostcall) {
            report::fatal_gap(Feature::Hostcall.description());
        }
        hardware.announce();
        hardware.events.deliver_mail();
    }

    fn doorbell_id(&self) -> u32 {
        self.batch.queue.id
    }

    fn while_running(&self) {
        if !self.cancelled() {
            self.start_next_if_allowed();
        }
    }

    fn cancelled(&self) -> bool {
        self.batch.queue.is_destroyed() || self.batch.failed.load(Ordering::Acquire)
    }
}
