//! The copy engines: SDMA packets.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::failure::Stop;
use super::ring::{PacketKind, Queue};
use crate::memory::Fault;
use crate::{clock, report};

const SDMA_OP_NOP: u8 = 0;
const SDMA_OP_COPY: u8 = 1;
const SDMA_OP_FENCE: u8 = 5;
const SDMA_OP_TRAP: u8 = 6;
const SDMA_OP_POLL_REGMEM: u8 = 8;
const SDMA_OP_ATOMIC: u8 = 10;
const SDMA_OP_CONST_FILL: u8 = 11;
const SDMA_OP_TIMESTAMP: u8 = 13;
const SDMA_OP_GCR: u8 = 17;

const SDMA_SUBOP_COPY_LINEAR: u8 = 0;
const SDMA_SUBOP_COPY_LINEAR_RECT: u8 = 4;
const SDMA_SUBOP_TIMESTAMP_GET_GLOBAL: u8 = 2;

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
        (SDMA_OP_NOP, _) => 1 + bits(header, 16, 14),
        (SDMA_OP_TRAP, 0) => 2,
        (SDMA_OP_TIMESTAMP, SDMA_SUBOP_TIMESTAMP_GET_GLOBAL) => 3,
        (SDMA_OP_FENCE, 0) => 4,
        (SDMA_OP_CONST_FILL, 0) | (SDMA_OP_GCR, _) => 5,
        (SDMA_OP_POLL_REGMEM, 0) => 6,
        (SDMA_OP_COPY, SDMA_SUBOP_COPY_LINEAR) => 7,
        (SDMA_OP_ATOMIC, 0) => 8,
        (SDMA_OP_COPY, SDMA_SUBOP_COPY_LINEAR_RECT) => 13,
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

    fn sub_opcode(&self) -> u8 {
        (self.header >> 8) as u8
    }

    /// What follows the header.
    fn body<const N: usize>(&self) -> Result<[u32; N], Fault> {
        self.queue.space().read(self.address + 4)
    }
}

/// See [`Peek`](super::ring::Peek). A packet that cannot be read fails when it is run.
pub(super) fn peek(queue: &Queue, position: u64) -> Option<(PacketKind, u64)> {
    let header = Packet::at(queue, position).map(|packet| packet.header).ok();
    let kind = match header.map(|header| header as u8) {
        Some(SDMA_OP_COPY) => PacketKind::SdmaCopy,
        Some(SDMA_OP_CONST_FILL) => PacketKind::SdmaFill,
        _ => PacketKind::Other,
    };
    Some((kind, header.and_then(length).map_or(u64::MAX, |len| position + len)))
}

/// The address of the signal value that the queue will change next.
pub(super) fn awaited_signal(queue: &Queue) -> Option<u64> {
    let mut position = queue.read_pointer.load(Ordering::Acquire);
    while position < queue.write_pointer.load(Ordering::Acquire) {
        let packet = Packet::at(queue, position).ok()?;
        if packet.opcode() == SDMA_OP_ATOMIC {
            return packet.body().ok().map(|[low, high]| join(low, high));
        }
        position += length(packet.header)?;
    }
    None
}

/// Runs the next packet. The write pointer only ever covers whole packets.
pub(super) fn step(queue: &Queue) -> Result<(), Stop> {
    queue.count_packets();
    let space = queue.space();
    let position = queue.read_pointer.load(Ordering::Relaxed);
    let packet = Packet::at(queue, position)?;
    let Some(len) = length(packet.header) else {
        report::fatal_gap(format_args!("SDMA packet {}.{}", packet.opcode(), packet.sub_opcode()));
    };
    match packet.opcode() {
        SDMA_OP_COPY if packet.sub_opcode() == SDMA_SUBOP_COPY_LINEAR_RECT => {
            copy_rectangle(&packet)?
        }
        SDMA_OP_COPY => {
            let [count, _, from_low, from_high, to_low, to_high] = packet.body()?;
            space.copy(join(to_low, to_high), join(from_low, from_high), bits(count, 0, 30) + 1)?;
        }
        SDMA_OP_FENCE => {
            let [low, high, value] = packet.body()?;
            space.word::<AtomicU32>(join(low, high), true)?.store(value, Ordering::Release);
            queue.hardware.announce();
        }
        // The runtime may have destroyed the event as soon as it saw the signal change.
        SDMA_OP_TRAP => _ = queue.hardware.events.set(bits(packet.body::<1>()?[0], 0, 28) as u32),
        SDMA_OP_POLL_REGMEM => poll(&packet)?,
        SDMA_OP_ATOMIC => atomic(&packet)?,
        SDMA_OP_CONST_FILL => {
            let [low, high, value, count] = packet.body()?;
            let unit = 1 << bits(packet.header, 30, 2);
            let pattern = std::array::from_fn(|byte| value.to_le_bytes()[byte % unit]);
            let len = (bits(count, 0, 30) / unit as u64 + 1) * unit as u64;
            space.fill(join(low, high), len, pattern)?;
        }
        SDMA_OP_TIMESTAMP => {
            let [low, high] = packet.body()?;
            space.word::<AtomicU64>(join(low, high), true)?.store(clock::now(), Ordering::Release);
        }
        // Padding, and control of caches, of which simulated memory has none.
        _ => {}
    }
    queue.read_pointer.store(position + len, Ordering::Release);
    Ok(())
}

/// The widths in bits of the fields of a rectangular copy.
struct RectangleFormat {
    x_and_y: u32,
    z: u32,
    /// It fills the top of its word.
    row_pitch: u32,
    slice_pitch: u32,
}

impl RectangleFormat {
    fn of(queue: &Queue) -> Self {
        match queue.hardware.settings.chip.sdma[0] {
            ..=4 => Self { x_and_y: 14, z: 11, row_pitch: 19, slice_pitch: 28 },
            5 | 6 => Self { x_and_y: 14, z: 13, row_pitch: 19, slice_pitch: 28 },
            7.. => Self { x_and_y: 16, z: 14, row_pitch: 16, slice_pitch: 32 },
        }
    }
}

/// One side of a rectangular copy, in bytes.
struct Surface {
    corner: u64,
    row_pitch: u64,
    slice_pitch: u64,
}

impl Surface {
    fn new(words: [u32; 5], element: u64, format: &RectangleFormat) -> Self {
        let [low, high, x_and_y, z_and_pitch, slice] = words;
        let row_pitch = (bits(z_and_pitch, 32 - format.row_pitch, format.row_pitch) + 1) * element;
        let slice_pitch = (bits(slice, 0, format.slice_pitch) + 1) * element;
        let offset = bits(x_and_y, 0, format.x_and_y) * element
            + bits(x_and_y, 16, format.x_and_y) * row_pitch
            + bits(z_and_pitch, 0, format.z) * slice_pitch;
        Self { corner: join(low, high).wrapping_add(offset), row_pitch, slice_pitch }
    }

    fn row(&self, y: u64, z: u64) -> u64 {
        self.corner.wrapping_add(y * self.row_pitch + z * self.slice_pitch)
    }
}

fn copy_rectangle(packet: &Packet) -> Result<(), Stop> {
    let format = RectangleFormat::of(packet.queue);
    let element = 1 << bits(packet.header, 29, 3);
    let [sides @ .., width_and_height, depth] = packet.body::<12>()?;
    let sides: [[u32; 5]; 2] = bytemuck::cast(sides);
    let [from, to] = sides.map(|side| Surface::new(side, element, &format));
    let row_len = (bits(width_and_height, 0, format.x_and_y) + 1) * element;
    for z in 0..=bits(depth, 0, format.z) {
        for y in 0..=bits(width_and_height, 16, format.x_and_y) {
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
    Ok(packet.queue.wait_until(|| holds(&(word.load(Ordering::Acquire) & mask), &reference))?)
}

fn atomic(packet: &Packet) -> Result<(), Stop> {
    const SDMA_ATOMIC_ADD64: u64 = 47;

    let [low, high, value_low, value_high] = packet.body()?;
    match bits(packet.header, 25, 7) {
        SDMA_ATOMIC_ADD64 => {
            let word = packet.queue.space().word::<AtomicU64>(join(low, high), true)?;
            word.fetch_add(join(value_low, value_high), Ordering::AcqRel);
        }
        other => report::fatal_gap(format_args!("SDMA atomic operation {other}")),
    }
    packet.queue.hardware.announce();
    Ok(())
}
