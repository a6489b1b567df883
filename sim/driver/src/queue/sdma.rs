//! The copy engines: SDMA packets.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::Queue;
use super::failure::Stop;
use crate::ioctl::plain_structs;
use crate::memory::Fault;
use crate::{clock, report};

const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL: u8 = 8;
const ATOMIC: u8 = 10;
const FILL: u8 = 11;
const TIMESTAMP: u8 = 13;
const CACHE_CONTROL: u8 = 17;

const COPY_LINEAR: u8 = 0;
const COPY_RECTANGLE: u8 = 4;
const TIMESTAMP_GLOBAL: u8 = 2;

/// `width` bits of `word`, from bit `low` up.
fn bits(word: u32, low: u32, width: u32) -> u64 {
    u64::from(word >> low) & ((1 << width) - 1)
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The length in bytes of the packet with this header, or `None` if it is not known.
fn length(header: u32) -> Option<u64> {
    let words = match (header as u8, (header >> 8) as u8) {
        (NOP, _) => 1 + bits(header, 16, 14),
        (TRAP, 0) => 2,
        (TIMESTAMP, TIMESTAMP_GLOBAL) => 3,
        (FENCE, 0) => 4,
        (FILL, 0) | (CACHE_CONTROL, _) => 5,
        (POLL, 0) => 6,
        (COPY, COPY_LINEAR) => 7,
        (ATOMIC, 0) => 8,
        (COPY, COPY_RECTANGLE) => 13,
        _ => return None,
    };
    Some(4 * words)
}

/// A packet in a queue's ring. Runtimes pad the ring so that none crosses its end.
struct Packet<'a> {
    queue: &'a Queue,
    address: u64,
    header: u32,
}

impl<'a> Packet<'a> {
    /// Positions are in bytes and never wrap.
    fn at(queue: &'a Queue, position: u64) -> Result<Self, Fault> {
        let address = queue.layout.ring + position % queue.layout.ring_size;
        Ok(Self { queue, address, header: queue.space().read(address)? })
    }

    fn opcode(&self) -> u8 {
        self.header as u8
    }

    fn variant(&self) -> u8 {
        (self.header >> 8) as u8
    }

    /// What follows the header.
    fn body<const N: usize>(&self) -> Result<[u32; N], Fault> {
        self.queue.space().read(self.address + 4)
    }
}

/// The address of the signal value that the queue will change next.
pub(super) fn awaited_signal(queue: &Queue) -> Option<u64> {
    let mut position = queue.read_pointer.load(Ordering::Acquire);
    while position < queue.write_pointer.load(Ordering::Acquire) {
        let packet = Packet::at(queue, position).ok()?;
        if packet.opcode() == ATOMIC {
            return packet.body().ok().map(|[low, high]| join(low, high));
        }
        position += length(packet.header)?;
    }
    None
}

/// Runs the next packet. The write pointer only ever covers whole packets.
pub(super) fn step(queue: &Queue) -> Result<(), Stop> {
    let space = queue.space();
    let position = queue.read_pointer.load(Ordering::Relaxed);
    let packet = Packet::at(queue, position)?;
    let Some(len) = length(packet.header) else {
        report::fatal_gap(format_args!("SDMA packet {}.{}", packet.opcode(), packet.variant()));
    };
    match packet.opcode() {
        COPY if packet.variant() == COPY_RECTANGLE => copy_rectangle(&packet)?,
        COPY => {
            let [count, _, from_low, from_high, to_low, to_high] = packet.body()?;
            space.copy(join(to_low, to_high), join(from_low, from_high), bits(count, 0, 30) + 1)?;
        }
        FENCE => {
            let [low, high, value] = packet.body()?;
            space.word::<AtomicU32>(join(low, high), true)?.store(value, Ordering::Release);
            queue.driver.queues.announce();
        }
        // The runtime may have destroyed the event as soon as it saw the signal change.
        TRAP => _ = queue.driver.events.set(bits(packet.body::<1>()?[0], 0, 28) as u32),
        POLL => poll(&packet)?,
        ATOMIC => atomic(&packet)?,
        FILL => {
            let [low, high, value, count] = packet.body()?;
            let unit = 1 << bits(packet.header, 30, 2);
            let pattern = std::array::from_fn(|byte| value.to_le_bytes()[byte % unit]);
            let len = (bits(count, 0, 30) / unit as u64 + 1) * unit as u64;
            space.fill(join(low, high), len, pattern)?;
        }
        TIMESTAMP => {
            let [low, high] = packet.body()?;
            space.word::<AtomicU64>(join(low, high), true)?.store(clock::now(), Ordering::Release);
        }
        // Padding, and control of caches, of which simulated memory has none.
        _ => {}
    }
    queue.read_pointer.store(position + len, Ordering::Release);
    Ok(())
}

plain_structs! {
    struct Rectangle {
        header: u32,
        from: [u32; 5],
        to: [u32; 5],
        width_and_height: u32,
        depth: u32,
    }
}

/// One side of a rectangular copy, in bytes.
struct Surface {
    corner: u64,
    row_pitch: u64,
    slice_pitch: u64,
}

impl Surface {
    fn new([low, high, x_and_y, z_and_pitch, slice]: [u32; 5], element: u64) -> Self {
        let row_pitch = (bits(z_and_pitch, 13, 19) + 1) * element;
        let slice_pitch = (bits(slice, 0, 28) + 1) * element;
        let offset = bits(x_and_y, 0, 14) * element
            + bits(x_and_y, 16, 14) * row_pitch
            + bits(z_and_pitch, 0, 13) * slice_pitch;
        Self { corner: join(low, high).wrapping_add(offset), row_pitch, slice_pitch }
    }

    fn row(&self, y: u64, z: u64) -> u64 {
        self.corner.wrapping_add(y * self.row_pitch + z * self.slice_pitch)
    }
}

fn copy_rectangle(packet: &Packet) -> Result<(), Stop> {
    let Rectangle { header, from, to, width_and_height, depth } =
        packet.queue.space().read(packet.address)?;
    let element = 1 << bits(header, 29, 3);
    let [from, to] = [from, to].map(|side| Surface::new(side, element));
    let row_len = (bits(width_and_height, 0, 14) + 1) * element;
    for z in 0..=bits(depth, 0, 13) {
        for y in 0..=bits(width_and_height, 16, 14) {
            packet.queue.space().copy(to.row(y, z), from.row(y, z), row_len)?;
        }
    }
    Ok(())
}

fn poll(packet: &Packet) -> Result<(), Stop> {
    let [low, high, reference, mask] = packet.body()?;
    let holds = match bits(packet.header, 28, 3) {
        // "Always", with which runtimes flush a cache through a register.
        0 => return Ok(()),
        _ if bits(packet.header, 31, 1) == 0 => report::fatal_gap("polling a register"),
        1 => u32::lt,
        2 => u32::le,
        3 => u32::eq,
        4 => u32::ne,
        5 => u32::ge,
        6 => u32::gt,
        other => report::fatal_gap(format_args!("SDMA comparison {other}")),
    };
    let word = packet.queue.space().word::<AtomicU32>(join(low, high), false)?;
    packet.queue.wait_until(|| holds(&(word.load(Ordering::Acquire) & mask), &reference))
}

fn atomic(packet: &Packet) -> Result<(), Stop> {
    const ADD_64: u64 = 47;

    let [low, high, value_low, value_high] = packet.body()?;
    match bits(packet.header, 25, 7) {
        ADD_64 => {
            let word = packet.queue.space().word::<AtomicU64>(join(low, high), true)?;
            word.fetch_add(join(value_low, value_high), Ordering::AcqRel);
        }
        other => report::fatal_gap(format_args!("SDMA atomic operation {other}")),
    }
    packet.queue.driver.queues.announce();
    Ok(())
}
