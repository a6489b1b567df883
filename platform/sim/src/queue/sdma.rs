//! The copy engines: SDMA packets.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::Queue;
use super::failure::Stop;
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

/// Reads packets from the ring. Positions are in bytes and never wrap.
struct Reader<'a> {
    queue: &'a Queue,
    position: u64,
}

impl Reader<'_> {
    /// The next words. Runtimes pad the ring so that no packet crosses its end.
    fn take<const N: usize>(&mut self) -> Result<[u32; N], Stop> {
        let layout = &self.queue.layout;
        let words = self.queue.space().read(layout.ring + self.position % layout.ring_size)?;
        self.position += 4 * N as u64;
        Ok(words)
    }
}

/// Runs the next packet. The write pointer only ever covers whole packets.
pub(super) fn step(queue: &Queue) -> Result<(), Stop> {
    let space = queue.space();
    let mut reader = Reader { queue, position: queue.read_pointer.load(Ordering::Relaxed) };
    let [header] = reader.take()?;
    match (header as u8, (header >> 8) as u8) {
        (NOP, _) => reader.position += 4 * bits(header, 16, 14),
        (COPY, COPY_LINEAR) => {
            let [count, _, from_low, from_high, to_low, to_high] = reader.take()?;
            space.copy(join(to_low, to_high), join(from_low, from_high), bits(count, 0, 30) + 1)?;
        }
        (COPY, COPY_RECTANGLE) => copy_rectangle(&mut reader, header)?,
        (FENCE, 0) => {
            let [low, high, value] = reader.take()?;
            space.word::<AtomicU32>(join(low, high), true)?.store(value, Ordering::Release);
            queue.driver.queues.announce();
        }
        (TRAP, 0) => {
            let [context] = reader.take()?;
            // The runtime may have destroyed the event as soon as it saw the signal change.
            _ = queue.driver.events.set(bits(context, 0, 28) as u32);
        }
        (POLL, 0) => poll(&mut reader, header)?,
        (ATOMIC, 0) => atomic(&mut reader, header)?,
        (FILL, 0) => {
            let [low, high, value, count] = reader.take()?;
            let unit = 1 << bits(header, 30, 2);
            let pattern = std::array::from_fn(|byte| value.to_le_bytes()[byte % unit]);
            let len = (bits(count, 0, 30) / unit as u64 + 1) * unit as u64;
            space.fill(join(low, high), len, pattern)?;
        }
        (TIMESTAMP, TIMESTAMP_GLOBAL) => {
            let [low, high] = reader.take()?;
            space.word::<AtomicU64>(join(low, high), true)?.store(clock::now(), Ordering::Release);
        }
        // Simulated memory has no caches.
        (CACHE_CONTROL, _) => _ = reader.take::<4>()?,
        (opcode, variant) => report::fatal_gap(format_args!("SDMA packet {opcode}.{variant}")),
    }
    queue.read_pointer.store(reader.position, Ordering::Release);
    Ok(())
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

fn copy_rectangle(reader: &mut Reader, header: u32) -> Result<(), Stop> {
    let element = 1 << bits(header, 29, 3);
    let from = Surface::new(reader.take()?, element);
    let to = Surface::new(reader.take()?, element);
    let [width_and_height, depth] = reader.take()?;
    let row_len = (bits(width_and_height, 0, 14) + 1) * element;
    for z in 0..=bits(depth, 0, 13) {
        for y in 0..=bits(width_and_height, 16, 14) {
            reader.queue.space().copy(to.row(y, z), from.row(y, z), row_len)?;
        }
    }
    Ok(())
}

fn poll(reader: &mut Reader, header: u32) -> Result<(), Stop> {
    let [low, high, reference, mask, _retries] = reader.take()?;
    let holds = match bits(header, 28, 3) {
        // "Always", with which runtimes flush a cache through a register.
        0 => return Ok(()),
        _ if bits(header, 31, 1) == 0 => report::fatal_gap("polling a register"),
        1 => u32::lt,
        2 => u32::le,
        3 => u32::eq,
        4 => u32::ne,
        5 => u32::ge,
        6 => u32::gt,
        other => report::fatal_gap(format_args!("SDMA comparison {other}")),
    };
    let word = reader.queue.space().word::<AtomicU32>(join(low, high), false)?;
    reader.queue.wait_until(|| holds(&(word.load(Ordering::Acquire) & mask), &reference))
}

fn atomic(reader: &mut Reader, header: u32) -> Result<(), Stop> {
    const ADD_64: u64 = 47;

    let [low, high, value_low, value_high, ..] = reader.take::<7>()?;
    match bits(header, 25, 7) {
        ADD_64 => {
            let word = reader.queue.space().word::<AtomicU64>(join(low, high), true)?;
            word.fetch_add(join(value_low, value_high), Ordering::AcqRel);
        }
        other => report::fatal_gap(format_args!("SDMA atomic operation {other}")),
    }
    reader.queue.driver.queues.announce();
    Ok(())
}
