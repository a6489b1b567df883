//! What all AQL packets share: their slots in the ring, their headers and their completion signals.

use std::ops::Range;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};

use super::ring::{PacketKind, Queue};
use crate::clock;
use crate::memory::{Fault, Pinned};

const PACKET_SIZE: u64 = 64;
/// Every kind of packet ends with its completion signal.
const COMPLETION_SIGNAL_OFFSET: u64 = 56;

pub(super) const HSA_PACKET_TYPE_VENDOR_SPECIFIC: u8 = 0;
const HSA_PACKET_TYPE_INVALID: u8 = 1;
pub(super) const HSA_PACKET_TYPE_KERNEL_DISPATCH: u8 = 2;
pub(super) const HSA_PACKET_TYPE_BARRIER_AND: u8 = 3;
pub(super) const HSA_PACKET_TYPE_BARRIER_OR: u8 = 5;

pub(super) const AMD_AQL_FORMAT_PM4_IB: u8 = 1;
pub(super) const HSA_AMD_PACKET_TYPE_BARRIER_VALUE: u8 = 2;

/// Offsets in `amd_signal_t`.
mod signal {
    pub(super) const VALUE: u64 = 8;
    pub(super) const EVENT_MAILBOX_PTR: u64 = 16;
    pub(super) const EVENT_ID: u64 = 24;
    pub(super) const START_TS: u64 = 32;
    pub(super) const END_TS: u64 = 40;
}

pub(super) fn packet_address(queue: &Queue, index: u64) -> u64 {
    queue.layout.ring + index.wrapping_mul(PACKET_SIZE) % queue.layout.ring_size
}

fn header(queue: &Queue, index: u64) -> Result<Pinned<AtomicU16>, Fault> {
    queue.space().word(packet_address(queue, index), true)
}

pub(super) fn packet_type(queue: &Queue, index: u64) -> Result<u8, Fault> {
    Ok(header(queue, index)?.load(Ordering::Acquire) as u8)
}

/// Which of AMD's packets a vendor-specific one is.
pub(super) fn vendor_format(queue: &Queue, index: u64) -> Result<u8, Fault> {
    queue.space().read(packet_address(queue, index) + 2)
}

/// See [`Peek`](super::ring::Peek). Runtimes move the write pointer first, and write a packet's
/// header last.
pub(super) fn peek(queue: &Queue, index: u64) -> Option<(PacketKind, u64)> {
    let kind = match packet_type(queue, index) {
        Ok(HSA_PACKET_TYPE_INVALID) => return None,
        Ok(HSA_PACKET_TYPE_KERNEL_DISPATCH) => PacketKind::Dispatch,
        Ok(HSA_PACKET_TYPE_BARRIER_AND | HSA_PACKET_TYPE_BARRIER_OR) => PacketKind::Barrier,
        Ok(HSA_PACKET_TYPE_VENDOR_SPECIFIC) => match vendor_format(queue, index) {
            Ok(AMD_AQL_FORMAT_PM4_IB) => PacketKind::CacheFlush,
            Ok(HSA_AMD_PACKET_TYPE_BARRIER_VALUE) => PacketKind::Barrier,
            _ => PacketKind::Other,
        },
        _ => PacketKind::Other,
    };
    Some((kind, index + 1))
}

/// The signals of a queue's newest packets, which a program that waits for it is likely to read.
pub(super) fn awaited_signals(queue: &Queue) -> Vec<u64> {
    const NEWEST: u64 = 8;

    let end = queue.write_pointer.load(Ordering::Acquire);
    let start = queue.read_pointer.load(Ordering::Acquire).max(end.saturating_sub(NEWEST));
    (start..end).filter_map(|index| completion_signal(queue, index).ok()).collect()
}

/// Whether the packet at `index` is a kernel that need not wait for the packets before it.
pub(super) fn may_overlap(queue: &Queue, index: u64) -> bool {
    const BARRIER_BIT: u16 = 1 << 8;
    queue.may_start(index)
        && header(queue, index).is_ok_and(|header| {
            let header = header.load(Ordering::Acquire);
            header as u8 == HSA_PACKET_TYPE_KERNEL_DISPATCH && header & BARRIER_BIT == 0
        })
}

pub(super) fn completion_signal(queue: &Queue, index: u64) -> Result<u64, Fault> {
    queue.space().read(packet_address(queue, index) + COMPLETION_SIGNAL_OFFSET)
}

/// Gives the slots of the oldest packets back to the runtime.
pub(super) fn retire(queue: &Queue, packets: Range<u64>) -> Result<(), Fault> {
    queue.count_packets();
    for index in packets {
        header(queue, index)?.store(HSA_PACKET_TYPE_INVALID.into(), Ordering::Release);
        queue.read_pointer.store(index + 1, Ordering::Release);
    }
    Ok(())
}

fn signal_word(queue: &Queue, signal: u64, offset: u64) -> Result<Pinned<AtomicU64>, Fault> {
    queue.space().word(signal.wrapping_add(offset), true)
}

pub(super) fn signal_value(queue: &Queue, signal: u64) -> Result<Pinned<AtomicU64>, Fault> {
    signal_word(queue, signal, signal::VALUE)
}

/// Signals, if it has a signal, that a packet which began at `start` is done.
pub(super) fn complete(queue: &Queue, signal: u64, start: u64) -> Result<(), Fault> {
    if signal == 0 {
        return Ok(());
    }
    signal_word(queue, signal, signal::START_TS)?.store(start, Ordering::Relaxed);
    signal_word(queue, signal, signal::END_TS)?.store(clock::now(), Ordering::Relaxed);
    // After the decrement the runtime is free to destroy the signal.
    let mailbox: u64 = queue.space().read(signal + signal::EVENT_MAILBOX_PTR)?;
    let event: u32 = queue.space().read(signal + signal::EVENT_ID)?;
    signal_value(queue, signal)?.fetch_sub(1, Ordering::AcqRel);
    queue.hardware.announce();
    if mailbox != 0 {
        _ = queue.hardware.events.set(event);
    }
    Ok(())
}
