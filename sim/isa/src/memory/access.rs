//! Loads and stores, for any address space.
//!
//! An op's first and third sources belong to the address, and its second is the data to store.

use std::marker::PhantomData;

use super::space::{Lane, Place, Request, Space, Window};
use crate::engine::{
    Action, Builder, ComputeUnit, Fault, Flow, Handlers, Host, LANES, Lanes, Op, Source, Vgpr,
    Wave, active, read_pair, write_pair,
};
use crate::vector::{self, Part, Rest};

const PREFETCH_DWORDS: usize = 512;

/// How much each lane moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Size {
    U8,
    I8,
    U16,
    I16,
    /// From 1 to 4.
    Dwords(u8),
}

impl Size {
    pub(super) fn dwords(self) -> u8 {
        if let Self::Dwords(count) = self { count } else { 1 }
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::Dwords(count) => 4 * usize::from(count),
        }
    }
}

/// Adds a load into `to`, or into one of its words. `address` fills in the op's address.
pub(super) fn load<S: Space>(
    builder: &mut Builder,
    size: Size,
    word: Option<Part>,
    to: Vgpr,
    address: impl FnOnce(&mut Op),
) {
    let handlers = match size {
        Size::U8 => Handlers::vectorised::<Load<S, 1, false>>(),
        Size::I8 => Handlers::vectorised::<Load<S, 1, true>>(),
        Size::U16 => Handlers::vectorised::<Load<S, 2, false>>(),
        Size::I16 => Handlers::vectorised::<Load<S, 2, true>>(),
        Size::Dwords(1) => Handlers::vectorised::<Load<S, 4, false>>(),
        Size::Dwords(2) => Handlers::vectorised::<Load<S, 8, false>>(),
        Size::Dwords(3) => Handlers::vectorised::<Load<S, 12, false>>(),
        Size::Dwords(_) => Handlers::vectorised::<Load<S, 16, false>>(),
    };
    let loaded = if word.is_some() { builder.temporary() } else { to };
    let op = builder.emit(handlers);
    op.destination = loaded;
    address(op);
    if let Some(word) = word {
        // The Instinct chips protect their registers with ECC, and so write only whole dwords.
        let rest = if builder.generation.is_cdna() { Rest::Zero } else { Rest::Preserve };
        vector::insert(builder, to, loaded.into(), word, rest);
    }
}

/// Adds a store from `from`, or from one of its words.
pub(super) fn store<S: Space>(
    builder: &mut Builder,
    size: Size,
    word: Option<Part>,
    from: Source,
    address: impl FnOnce(&mut Op),
) {
    let handlers = match size {
        Size::U8 | Size::I8 => Handlers::vectorised::<Store<S, 1>>(),
        Size::U16 | Size::I16 => Handlers::vectorised::<Store<S, 2>>(),
        Size::Dwords(1) => Handlers::vectorised::<Store<S, 4>>(),
        Size::Dwords(2) => Handlers::vectorised::<Store<S, 8>>(),
        Size::Dwords(3) => Handlers::vectorised::<Store<S, 12>>(),
        Size::Dwords(_) => Handlers::vectorised::<Store<S, 16>>(),
    };
    let data = word.map_or(from, |word| vector::extract(builder, from, word, false));
    let op = builder.emit(handlers);
    op.sources[1] = data;
    address(op);
}

impl Window {
    /// The distance between a lane's dwords.
    #[inline(always)]
    fn step(&self) -> usize {
        if self.interleaved { size_of::<Lanes>() } else { 4 }
    }

    /// Where lane 0's dword would be, if each of the lanes' dwords forms a row in memory.
    #[inline(always)]
    fn row<H: Host>(&self, request: Request) -> Option<*mut u32> {
        if request.bytes != 4 && !(self.interleaved && request.bytes > 4) {
            return None;
        }
        let lane = request.first_lane();
        let start = self.first.wrapping_sub(4 * lane as u32);
        let expected = Lanes::from_fn(|lane| start.wrapping_add(4 * lane as u32));
        let row = self.base.wrapping_add(self.first as usize).wrapping_sub(4 * lane);
        let no_wrap = self.first < 1 << 31;
        (no_wrap && request.all(H::equal(&Lanes(self.offsets), &expected))).then_some(row.cast())
    }

    /// Reads what one lane loads, without sign extension.
    ///
    /// # Safety
    ///
    /// `offset` must be that of a lane which was active in a request for `BYTES`.
    #[inline(always)]
    unsafe fn read<const BYTES: usize>(&self, offset: u32) -> [u32; 4] {
        let mut dwords = [0; 4];
        // SAFETY: the window was checked for these bytes.
        unsafe {
            let from = self.base.add(offset as usize);
            match BYTES {
                1 => dwords[0] = from.read().into(),
                2 => dwords[0] = from.cast::<u16>().read_unaligned().into(),
                8 | 16 if !self.interleaved => {
                    for pair in 0..BYTES / 8 {
                        let value = read_pair(from.add(8 * pair));
                        (dwords[2 * pair], dwords[2 * pair + 1]) =
                            (value as u32, (value >> 32) as u32);
                    }
                }
                _ => {
                    for (index, dword) in dwords[..BYTES / 4].iter_mut().enumerate() {
                        *dword = from.add(index * self.step()).cast::<u32>().read_unaligned();
                    }
                }
            }
        }
        dwords
    }

    /// Writes what one lane stores.
    ///
    /// # Safety
    ///
    /// `lane` must have been active in a request to write `BYTES`.
    #[inline(always)]
    unsafe fn write<const BYTES: usize>(&self, lane: usize, data: &[Lanes; 4]) {
        // SAFETY: the window was checked for these bytes.
        unsafe {
            let to = self.base.add(self.offsets[lane] as usize);
            match BYTES {
                1 => to.write(data[0][lane] as u8),
                2 => to.cast::<u16>().write_unaligned(data[0][lane] as u16),
                8 | 16 if !self.interleaved => {
                    for pair in 0..BYTES / 8 {
                        let (low, high) = (data[2 * pair][lane], data[2 * pair + 1][lane]);
                        write_pair(to.add(8 * pair), u64::from(low) | u64::from(high) << 32);
                    }
                }
                _ => {
                    for (index, register) in data[..BYTES / 4].iter().enumerate() {
                        to.add(index * self.step()).cast::<u32>().write_unaligned(register[lane]);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn extend(value: u32, bytes: usize, signed: bool) -> u32 {
    match (bytes, signed) {
        (1, true) => value as i8 as u32,
        (2, true) => value as i16 as u32,
        _ => value,
    }
}

struct Load<S, const BYTES: usize, const SIGNED: bool>(PhantomData<S>);

impl<S: Space, const BYTES: usize, const SIGNED: bool> Action for Load<S, BYTES, SIGNED> {
    #[inline(always)]
    fn run<H: Host>(wave: &mut Wave, op: &Op, unit: &mut ComputeUnit) -> Flow {
        let exec = wave[op.exec];
        if exec == 0 {
            return Flow::Next;
        }
        let request = Request { exec, bytes: BYTES as u32, write: false };
        if BYTES == 4
            && let Some(row) = S::private_row::<H>(wave, op, unit, request)
        {
            H::merge(&mut wave[op.destination], &Lanes(*row), exec);
            return Flow::Next;
        }
        let Some(window) = S::window::<H>(wave, op, unit, request) else {
            return load_by_lane(wave, op, unit, S::place, BYTES, SIGNED);
        };
        let registers = &mut wave.run_mut(op.destination)[..BYTES.div_ceil(4)];
        let first = window.first;
        if let Some(row) = window.row::<H>(request) {
            if S::STREAMS {
                // Later groups are likely to read what follows.
                H::prefetch(row.wrapping_add(PREFETCH_DWORDS));
                H::prefetch(row.wrapping_add(PREFETCH_DWORDS + LANES / 2));
            }
            for (index, register) in registers.iter_mut().enumerate() {
                // SAFETY: these are the dwords of the active lanes, which the window holds.
                let values = unsafe { H::load(row.wrapping_add(index * LANES), exec) };
                H::merge(register, &values, exec);
            }
        } else if request.all(H::equal(&Lanes(window.offsets), &Lanes::splat(first))) {
            // SAFETY: the offset is that of an active lane.
            let dwords = unsafe { window.read::<BYTES>(first) };
            for (register, value) in registers.iter_mut().zip(dwords) {
                H::merge(register, &Lanes::splat(extend(value, BYTES, SIGNED)), exec);
            }
        } else {
            for_each_active(
                exec,
                #[inline(always)]
                |lane| {
                    // SAFETY: the lane is active.
                    let dwords = unsafe { window.read::<BYTES>(window.offsets[lane]) };
                    for (register, value) in registers.iter_mut().zip(dwords) {
                        register[lane] = extend(value, BYTES, SIGNED);
                    }
                },
            );
        }
        Flow::Next
    }
}

struct Store<S, const BYTES: usize>(PhantomData<S>);

impl<S: Space, const BYTES: usize> Action for Store<S, BYTES> {
    #[inline(always)]
    fn run<H: Host>(wave: &mut Wave, op: &Op, unit: &mut ComputeUnit) -> Flow {
        let exec = wave[op.exec];
        if exec == 0 {
            return Flow::Next;
        }
        wave.activity.stored = true;
        let request = Request { exec, bytes: BYTES as u32, write: true };
        if BYTES == 4
            && let Some(row) = S::private_row::<H>(wave, op, unit, request)
        {
            let data = op.vector(wave, 1);
            if exec == u32::MAX {
                *row = data.0;
            } else {
                // A blend in place compiles to masked stores, which are slow on AMD's processors.
                let mut merged = Lanes(*row);
                H::merge(&mut merged, data, exec);
                *row = merged.0;
            }
            return Flow::Next;
        }
        let Some(window) = S::window::<H>(wave, op, unit, request) else {
            return store_by_lane(wave, op, unit, S::place, BYTES);
        };
        let data = op.vectors(wave, 1);
        if let Some(row) = window.row::<H>(request) {
            for (index, values) in data[..BYTES / 4].iter().enumerate() {
                // SAFETY: these are the dwords of the active lanes, which the window holds.
                unsafe { H::store(row.wrapping_add(index * LANES), values, exec) };
            }
        } else {
            // SAFETY: the lane is active.
            for_each_active(
                exec,
                #[inline(always)]
                |lane| unsafe { window.write::<BYTES>(lane, data) },
            );
        }
        Flow::Next
    }
}

#[inline(always)]
fn for_each_active(exec: u32, mut visit: impl FnMut(usize)) {
    if exec == u32::MAX {
        for lane in 0..LANES {
            visit(lane);
        }
    } else {
        for lane in active(exec) {
            visit(lane % LANES);
        }
    }
}

pub(super) type Locate = fn(&Wave, &Op, usize) -> Place;

/// Runs `access` for each active lane, unless the fast path failed only for want of a span hint.
fn by_lane(
    wave: &mut Wave,
    op: &Op,
    unit: &mut ComputeUnit,
    locate: Locate,
    access: impl Fn(Lane, Place) -> Result<(), Fault>,
) -> Flow {
    let exec = wave[op.exec];
    if let Place::Global(address) | Place::Clipped(address, 1..) =
        locate(wave, op, exec.trailing_zeros() as usize)
        && unit.memory.aim(&op.span_hint, address)
    {
        return Flow::Again;
    }
    let result = active(exec).try_for_each(|lane| {
        let place = locate(wave, op, lane);
        access(Lane::new(wave, op, unit, lane), place)
    });
    unit.flow(result)
}

#[inline(never)]
fn load_by_lane(
    wave: &mut Wave,
    op: &Op,
    unit: &mut ComputeUnit,
    locate: Locate,
    bytes: usize,
    signed: bool,
) -> Flow {
    by_lane(wave, op, unit, locate, |mut lane, place| {
        let value = lane.read(place, bytes)?;
        let registers = &mut lane.wave.run_mut(op.destination)[..bytes.div_ceil(4)];
        for (index, register) in registers.iter_mut().enumerate() {
            register[lane.lane] = extend((value >> (32 * index)) as u32, bytes, signed);
        }
        Ok(())
    })
}

#[inline(never)]
fn store_by_lane(
    wave: &mut Wave,
    op: &Op,
    unit: &mut ComputeUnit,
    locate: Locate,
    bytes: usize,
) -> Flow {
    by_lane(wave, op, unit, locate, |mut lane, place| {
        let data = op.vectors(lane.wave, 1).iter().rev();
        let value = data.fold(0, |value, register| value << 32 | u128::from(register[lane.lane]));
        lane.write(place, bytes, value)
    })
}
