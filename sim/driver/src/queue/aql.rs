//! The command processor: AQL packets.

use std::ops::Range;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};

use super::failure::{Exception, Stop};
use super::{Queue, kernels};
use crate::ioctl::plain_structs;
use crate::memory::{Fault, Pinned};
use crate::{clock, report};

const PACKET_SIZE: u64 = 64;
/// Every kind of packet ends with its completion signal.
const COMPLETION_SIGNAL_OFFSET: u64 = 56;

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

const VENDOR_PM4: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;

plain_structs! {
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

pub(super) fn packet_address(queue: &Queue, index: u64) -> u64 {
    queue.layout.ring + index.wrapping_mul(PACKET_SIZE) % queue.layout.ring_size
}

/// The signals of a queue's newest packets, which a program that waits for it is likely to read.
pub(super) fn awaited_signals(queue: &Queue) -> Vec<u64> {
    const NEWEST: u64 = 8;

    let end = queue.write_pointer.load(Ordering::Acquire);
    let start = queue.read_pointer.load(Ordering::Acquire).max(end.saturating_sub(NEWEST));
    (start..end).filter_map(|index| completion_signal(queue, index).ok()).collect()
}

/// Whether the next packet is only reserved. Runtimes move the write pointer first, and write the
/// packet's header last.
pub(super) fn is_being_written(queue: &Queue) -> bool {
    let header = header(queue, queue.read_pointer.load(Ordering::Relaxed));
    header.is_ok_and(|header| header.load(Ordering::Acquire) as u8 == INVALID)
}

/// Whether the packet at `index` is a kernel that need not wait for the packets before it.
pub(super) fn may_overlap(queue: &Queue, index: u64) -> bool {
    const BARRIER_BIT: u16 = 1 << 8;
    index < queue.write_pointer.load(Ordering::Acquire)
        && header(queue, index).is_ok_and(|header| {
            let header = header.load(Ordering::Acquire);
            header as u8 == KERNEL_DISPATCH && header & BARRIER_BIT == 0
        })
}

/// Runs the next packet.
pub(super) fn step(queue: &Queue) -> Result<(), Stop> {
    let space = queue.space();
    let index = queue.read_pointer.load(Ordering::Relaxed);
    let packet = packet_address(queue, index);
    let start = clock::now();
    match header(queue, index)?.load(Ordering::Acquire) as u8 {
        KERNEL_DISPATCH => return kernels::run(queue, index),
        BARRIER_AND => barrier(queue, &space.read(packet)?, true)?,
        BARRIER_OR => barrier(queue, &space.read(packet)?, false)?,
        VENDOR => match space.read(packet + 2)? {
            VENDOR_PM4 => pm4(queue, &space.read(packet)?)?,
            VENDOR_BARRIER_VALUE => barrier_value(queue, &space.read(packet)?)?,
            format => report::fatal_gap(format_args!("vendor AQL packets of format {format}")),
        },
        kind => {
            return Err(Stop::Refused(Exception::BadPacket, format!("AQL packet of type {kind}")));
        }
    }
    let signal = completion_signal(queue, index)?;
    release(queue, index..index + 1)?;
    complete(queue, signal, start)
}

fn header(queue: &Queue, index: u64) -> Result<Pinned<AtomicU16>, Fault> {
    queue.space().word(packet_address(queue, index), true)
}

pub(super) fn completion_signal(queue: &Queue, index: u64) -> Result<u64, Fault> {
    queue.space().read(packet_address(queue, index) + COMPLETION_SIGNAL_OFFSET)
}

/// Gives the slots of the oldest packets back to the runtime.
pub(super) fn release(queue: &Queue, packets: Range<u64>) -> Result<(), Fault> {
    for index in packets {
        header(queue, index)?.store(INVALID.into(), Ordering::Release);
        queue.read_pointer.store(index + 1, Ordering::Release);
    }
    Ok(())
}

fn signal_word(queue: &Queue, signal: u64, offset: u64) -> Result<Pinned<AtomicU64>, Stop> {
    Ok(queue.space().word(signal.wrapping_add(offset), true)?)
}

/// Signals, if it has a signal, that a packet which began at `start` is done.
pub(super) fn complete(queue: &Queue, signal: u64, start: u64) -> Result<(), Stop> {
    if signal == 0 {
        return Ok(());
    }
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
