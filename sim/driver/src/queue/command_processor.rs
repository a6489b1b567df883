//! The command processor, which runs AQL packets.

use std::sync::atomic::Ordering;

use super::aql::*;
use super::failure::Stop;
use super::kernels;
use super::ring::Queue;
use crate::uapi::kfd::EC_QUEUE_PACKET_UNSUPPORTED;
use crate::{clock, report};

/// Runs the next packet.
pub(super) fn step(queue: &Queue) -> Result<(), Stop> {
    let index = queue.read_pointer.load(Ordering::Relaxed);
    let packet = packet_address(queue, index);
    let start = clock::now();
    match packet_type(queue, index)? {
        HSA_PACKET_TYPE_KERNEL_DISPATCH => return kernels::run(queue, index),
        HSA_PACKET_TYPE_BARRIER_AND => barrier(queue, packet, true)?,
        HSA_PACKET_TYPE_BARRIER_OR => barrier(queue, packet, false)?,
        HSA_PACKET_TYPE_VENDOR_SPECIFIC => match vendor_format(queue, index)? {
            AMD_AQL_FORMAT_PM4_IB => pm4(queue, packet)?,
            HSA_AMD_PACKET_TYPE_BARRIER_VALUE => barrier_value(queue, packet)?,
            format => report::fatal_gap(format_args!("vendor AQL packets of format {format}")),
        },
        kind => return Err(refused(format!("AQL packet of type {kind}"))),
    }
    let signal = completion_signal(queue, index)?;
    retire(queue, index..index + 1)?;
    Ok(complete(queue, signal, start)?)
}

fn refused(description: String) -> Stop {
    Stop::Refused { exception: EC_QUEUE_PACKET_UNSUPPORTED, description }
}

fn barrier(queue: &Queue, packet: u64, all: bool) -> Result<(), Stop> {
    let [_header, signals @ ..]: [u64; 6] = queue.space().read(packet)?;
    let values = signals.into_iter().filter(|&it| it != 0).map(|it| signal_value(queue, it));
    let mut pending = values.collect::<Result<Vec<_>, _>>()?;
    let count = pending.len();
    // A signal counts once it has been seen at zero, even if it is then used again.
    Ok(queue.wait_until(|| {
        pending.retain(|value| value.load(Ordering::Acquire) != 0);
        pending.is_empty() || (!all && pending.len() < count)
    })?)
}

fn barrier_value(queue: &Queue, packet: u64) -> Result<(), Stop> {
    let [_header, signal, reference, mask, condition]: [u64; 5] = queue.space().read(packet)?;
    if signal == 0 {
        return Ok(());
    }
    let holds = match condition as u32 {
        0 => i64::eq,
        1 => i64::ne,
        2 => i64::lt,
        3 => i64::ge,
        other => return Err(refused(format!("barrier condition {other}"))),
    };
    let value = signal_value(queue, signal)?;
    let masked = || (value.load(Ordering::Acquire) & mask).cast_signed();
    Ok(queue.wait_until(|| holds(&masked(), &reference.cast_signed()))?)
}

/// Runs an indirect buffer of PM4 commands. Runtimes use one to flush caches after loading code.
fn pm4(queue: &Queue, packet: u64) -> Result<(), Stop> {
    const NOP: u8 = 0x10;
    const ACQUIRE_MEM: u8 = 0x58;

    let [_header, _command, low, high, control]: [u32; 5] = queue.space().read(packet)?;
    let mut at = u64::from(high & 0xffff) << 32 | u64::from(low & !3);
    let end = at + 4 * u64::from(control & 0xf_ffff);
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
