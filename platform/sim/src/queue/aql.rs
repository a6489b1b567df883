//! The command processor: AQL packets.

use std::ops::Range;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};

use hiptape_gfx1030::{Device, Dispatch, Span};

use super::failure::{Exception, Stop};
use super::{Engine, Queue};
use crate::ioctl::plain_structs;
use crate::memory::{Kind, Pinned, Region};
use crate::settings::Feature;
use crate::{clock, report};

const PACKET_SIZE: u64 = 64;
/// Every kind of packet ends with its completion signal.
const COMPLETION_SIGNAL_OFFSET: u64 = 56;
/// Where the write pointer is in `amd_queue_t`.
const WRITE_POINTER_OFFSET: u64 = 56;

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

const VENDOR_PM4: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;

plain_structs! {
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
    struct Barrier { header: u64, signals: [u64; 5] }
    struct BarrierValue { header: u64, signal: u64, value: u64, mask: u64, condition: u32 }
    struct Pm4Jump { header: u32, command: u32, address: [u32; 2], control: u32 }
    /// The part of `amd_signal_t` that names its event.
    struct SignalEvent { mailbox: u64, id: u32 }
}

/// Offsets in `amd_signal_t`.
mod signal {
    pub(super) const VALUE: u64 = 8;
    pub(super) const EVENT: u64 = 16;
    pub(super) const START_TIME: u64 = 32;
    pub(super) const END_TIME: u64 = 40;
}

fn packet_address(queue: &Queue, index: u64) -> u64 {
    queue.layout.ring + index.wrapping_mul(PACKET_SIZE) % queue.layout.ring_size
}

/// The memory that holds the signals of a queue's newest packets, which a program that waits for
/// the queue is likely to be reading.
pub(super) fn awaited_pages(queue: &Queue) -> Vec<Range<u64>> {
    const NEWEST: u64 = 8;

    if queue.engine != Engine::Compute {
        return Vec::new();
    }
    let space = queue.space();
    let end = queue.write_pointer.load(Ordering::Acquire);
    let start = queue.read_pointer.load(Ordering::Acquire).max(end.saturating_sub(NEWEST));
    (start..end)
        .filter_map(|index| {
            space.read(packet_address(queue, index) + COMPLETION_SIGNAL_OFFSET).ok()
        })
        .filter_map(|signal| space.region(signal, true).ok())
        .filter(|region| region.kind() == Kind::Host)
        .map(|region| region.addresses)
        .collect()
}

/// Whether the next packet is only reserved. Runtimes move the write pointer first, and write the
/// packet's header last.
pub(super) fn is_being_written(queue: &Queue) -> bool {
    let packet = packet_address(queue, queue.read_pointer.load(Ordering::Relaxed));
    let header = queue.space().word::<AtomicU16>(packet, false);
    header.is_ok_and(|header| header.load(Ordering::Acquire) as u8 == INVALID)
}

/// Runs the next packet.
pub(super) fn step(queue: &Queue) -> Result<(), Stop> {
    let space = queue.space();
    let index = queue.read_pointer.load(Ordering::Relaxed);
    let packet = packet_address(queue, index);
    let header = space.word::<AtomicU16>(packet, true)?;
    let kind = header.load(Ordering::Acquire) as u8;
    let start = clock::now();
    match kind {
        KERNEL_DISPATCH => dispatch(queue, index)?,
        BARRIER_AND | BARRIER_OR => barrier(queue, &space.read(packet)?, kind == BARRIER_AND)?,
        VENDOR => match space.read(packet + 2)? {
            VENDOR_PM4 => pm4(queue, &space.read(packet)?)?,
            VENDOR_BARRIER_VALUE => barrier_value(queue, &space.read(packet)?)?,
            format => report::fatal_gap(format_args!("vendor AQL packets of format {format}")),
        },
        _ => return Err(Stop::Refused(Exception::BadPacket, format!("AQL packet of type {kind}"))),
    }

    // The slot is released only now, since a kernel may read its packet.
    let completion = space.read(packet + COMPLETION_SIGNAL_OFFSET)?;
    header.store(INVALID.into(), Ordering::Release);
    queue.read_pointer.store(index + 1, Ordering::Release);
    if completion != 0 {
        complete(queue, completion, start)?;
    }
    Ok(())
}

fn signal_word(queue: &Queue, signal: u64, offset: u64) -> Result<Pinned<AtomicU64>, Stop> {
    Ok(queue.space().word(signal.wrapping_add(offset), true)?)
}

fn complete(queue: &Queue, signal: u64, start: u64) -> Result<(), Stop> {
    signal_word(queue, signal, signal::START_TIME)?.store(start, Ordering::Relaxed);
    signal_word(queue, signal, signal::END_TIME)?.store(clock::now(), Ordering::Relaxed);
    // After the decrement the runtime is free to destroy the signal.
    let event: SignalEvent = queue.space().read(signal + signal::EVENT)?;
    signal_word(queue, signal, signal::VALUE)?.fetch_sub(1, Ordering::AcqRel);
    queue.driver.queues.announce();
    if event.mailbox != 0 {
        _ = queue.driver.events.set(event.id);
    }
    Ok(())
}

fn dispatch(queue: &Queue, dispatch_id: u64) -> Result<(), Stop> {
    let packet_address = packet_address(queue, dispatch_id);
    let packet: KernelDispatch = queue.space().read(packet_address)?;
    let mut dispatch = Dispatch {
        kernel_object: packet.kernel_object,
        kernarg_address: packet.kernarg_address,
        grid_size: packet.grid_size,
        workgroup_size: packet.workgroup_size,
        group_segment_size: packet.group_segment_size,
        private_segment_size: packet.private_segment_size,
        packet_address,
        queue_address: queue.layout.write_pointer - WRITE_POINTER_OFFSET,
        dispatch_id,
        cooperative: queue.cooperative.load(Ordering::Acquire),
    };
    let dimensions = usize::from(packet.dimensions & 3);
    if dimensions == 0 {
        return Err(Stop::Refused(Exception::BadDimensions, "dispatch of no dimensions".into()));
    }
    dispatch.grid_size[dimensions..].fill(1);
    dispatch.workgroup_size[dimensions..].fill(1);
    hiptape_gfx1030::run(queue, &dispatch)
        .map_err(|error| Stop::Kernel { kernel_object: packet.kernel_object, error })
}

fn barrier(queue: &Queue, packet: &Barrier, all: bool) -> Result<(), Stop> {
    let signals = packet.signals.iter().filter(|signal| **signal != 0);
    let values = signals.map(|signal| signal_word(queue, *signal, signal::VALUE));
    let mut pending = values.collect::<Result<Vec<_>, _>>()?;
    let count = pending.len();
    // A signal counts once it has been seen at zero, even if it is then used again.
    queue.wait_until(|| {
        pending.retain(|value| value.load(Ordering::Acquire) != 0);
        pending.is_empty() || (!all && pending.len() < count)
    })
}

fn barrier_value(queue: &Queue, packet: &BarrierValue) -> Result<(), Stop> {
    if packet.signal == 0 {
        return Ok(());
    }
    let holds = match packet.condition {
        0 => i64::eq,
        1 => i64::ne,
        2 => i64::lt,
        3 => i64::ge,
        other => {
            return Err(Stop::Refused(Exception::BadPacket, format!("barrier condition {other}")));
        }
    };
    let value = signal_word(queue, packet.signal, signal::VALUE)?;
    let masked = || (value.load(Ordering::Acquire) & packet.mask).cast_signed();
    queue.wait_until(|| holds(&masked(), &packet.value.cast_signed()))
}

/// Runs a buffer of PM4 commands. Runtimes use one to flush caches after loading code.
fn pm4(queue: &Queue, jump: &Pm4Jump) -> Result<(), Stop> {
    const NOP: u8 = 0x10;
    const ACQUIRE_MEM: u8 = 0x58;

    let mut at = u64::from(jump.address[1] & 0xffff) << 32 | u64::from(jump.address[0] & !3);
    let end = at + 4 * u64::from(jump.control & 0xf_ffff);
    while at < end {
        let header: u32 = queue.space().read(at)?;
        match (header >> 8) as u8 {
            NOP | ACQUIRE_MEM => {}
            opcode => report::fatal_gap(format_args!("PM4 command {opcode:#04x}")),
        }
        at += 4 * u64::from((header >> 16 & 0x3fff) + 2);
    }
    Ok(())
}

impl Device for Queue {
    fn translate(&self, address: u64) -> Option<Span> {
        self.space().region(address, false).ok().map(Region::into_span)
    }

    fn mapping_epoch(&self) -> u64 {
        self.driver.memory.epoch()
    }

    fn clock(&self) -> u64 {
        clock::now()
    }

    fn interrupt(&self, _payload: u32) {
        if !self.driver.settings.has(Feature::Hostcall) {
            report::fatal_gap(Feature::Hostcall.description());
        }
        self.driver.queues.announce();
        self.driver.events.deliver_mail();
    }

    fn has_images(&self) -> bool {
        self.driver.settings.has(Feature::Images)
    }

    fn shader_clock_mhz(&self) -> u32 {
        self.driver.settings.model.clock_mhz
    }

    fn doorbell_id(&self) -> u32 {
        self.id
    }

    fn cancelled(&self) -> bool {
        self.is_destroyed()
    }
}
