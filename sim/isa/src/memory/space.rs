//! Address spaces. Each has a fast way to reach all lanes at once, and a general way for one lane.

use crate::device::SCRATCH_APERTURE;
use crate::engine::{ComputeUnit, Fault, Host, LANES, Lanes, Op, Wave};
use crate::error::ErrorKind;

/// The most scratch memory that the hardware gives a work-item, in bytes.
const SCRATCH_LIMIT: usize = 256 << 10;

/// How an instruction's operands become addresses.
pub(super) trait Space {
    /// Whether it is larger than the host's caches.
    const STREAMS: bool = true;

    /// 32 dwords that no other thread uses, of which each active lane accesses its own.
    #[inline(always)]
    fn private_row<'a, H: Host>(
        _: &Wave,
        _: &Op,
        _: &'a mut ComputeUnit,
        _: Request,
    ) -> Option<&'a mut [u32; LANES]> {
        None
    }

    /// The memory of all active lanes, if it is in one piece of host memory and all of it is valid.
    fn window<H: Host>(
        wave: &mut Wave,
        op: &Op,
        unit: &mut ComputeUnit,
        request: Request,
    ) -> Option<Window>;

    fn place(wave: &Wave, op: &Op, lane: usize) -> Place;
}

/// An access by at least one lane.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub exec: u32,
    pub bytes: u32,
    pub write: bool,
}

impl Request {
    #[inline(always)]
    pub(super) fn first_lane(self) -> usize {
        self.exec.trailing_zeros() as usize % LANES
    }

    /// Whether every active lane is in `lanes`.
    #[inline(always)]
    pub(super) fn all(self, lanes: u32) -> bool {
        self.exec & !lanes == 0
    }
}

/// Host memory that the active lanes of a request may access, each at its offset from `base`.
pub(super) struct Window {
    pub base: *mut u8,
    /// Not `Lanes`: a handler with an over-aligned local cannot jump to the next.
    pub offsets: [u32; LANES],
    /// The offset of the first active lane.
    pub first: u32,
    /// Whether a lane's consecutive dwords are a row of lanes apart, as in scratch memory.
    pub interleaved: bool,
}

impl Window {
    /// Global memory at `base` plus `offsets`.
    #[inline(always)]
    pub(super) fn global<H: Host>(
        op: &Op,
        unit: &ComputeUnit,
        base: u64,
        offsets: &Lanes,
        request: Request,
    ) -> Option<Self> {
        let first = offsets[request.first_lane()];
        let address = base.wrapping_add(first.into());
        let span = unit.memory.hinted(&op.span_hint, address)?;
        let host = span.host_range(address, request.bytes as usize, request.write)?;
        // How far an offset may be below and above the first lane's.
        let below = (address - span.start).min(first.into()) as u32;
        let above = span.len - (address - span.start) - u64::from(request.bytes);
        let above = above.min((!first).into()) as u32;
        let offsets = Lanes::from_fn(|lane| offsets[lane].wrapping_sub(first - below));
        let base = host.wrapping_sub(below as usize);
        let inside = request.all(H::at_most(&offsets, below + above));
        inside.then_some(Self { base, offsets: offsets.0, first: below, interleaved: false })
    }

    /// LDS at `base` plus `offsets`.
    #[inline(always)]
    pub(super) fn lds<H: Host>(
        unit: &mut ComputeUnit,
        base: u32,
        offsets: &Lanes,
        request: Request,
    ) -> Option<Self> {
        let limit = (size_of_val(&unit.lds[..]) as u32).checked_sub(request.bytes)?;
        let first = offsets[request.first_lane()].wrapping_add(base);
        let offsets = Lanes::from_fn(|lane| offsets[lane].wrapping_add(base));
        let inside = request.all(H::at_most(&offsets, limit));
        inside.then_some(Self {
            base: unit.lds.as_mut_ptr().cast(),
            offsets: offsets.0,
            first,
            interleaved: false,
        })
    }

    /// Each lane's scratch memory at `base` plus its offset.
    #[inline(always)]
    pub(super) fn scratch<H: Host>(
        wave: &mut Wave,
        op: &Op,
        base: u32,
        request: Request,
    ) -> Option<Self> {
        let offsets = op.vector(wave, 0);
        let first =
            interleave(offsets[request.first_lane()].wrapping_add(base), request.first_lane());
        let private = Lanes::from_fn(|lane| offsets[lane].wrapping_add(base));
        let rows = &mut wave.scratch[usize::from(op.half) % 2];
        let limit = (4 * rows.len() as u32).checked_sub(request.bytes)?;
        let misalignment = Lanes::from_fn(|lane| private[lane] % request.bytes.min(4));
        let valid = H::at_most(&private, limit) & H::at_most(&misalignment, 0);
        let offsets = Lanes::from_fn(|lane| interleave(private[lane], lane));
        let base = rows.as_mut_ptr().cast();
        request.all(valid).then_some(Self { base, offsets: offsets.0, first, interleaved: true })
    }
}

/// Where a byte of a lane's scratch memory is among the rows.
#[inline(always)]
fn interleave(private: u32, lane: usize) -> u32 {
    (private & !3) << LANES.ilog2() | (lane as u32) << 2 | private & 3
}

/// Where one lane's access starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Global(u64),
    /// Global memory, of which only this many bytes are in range.
    Clipped(u64, usize),
    Lds(u32),
    Scratch(u32),
    /// Somewhere that only an addressing mode which is not modelled can tell.
    Unsupported(&'static str),
}

impl Place {
    pub(crate) const NOWHERE: Self = Self::Clipped(0, 0);
}

/// One lane of a wave, about to access memory. Out of range, reads give zero and writes are lost.
pub(crate) struct Lane<'a, 'b> {
    pub wave: &'a mut Wave,
    pub unit: &'a mut ComputeUnit<'b>,
    pub half: usize,
    pub lane: usize,
}

impl<'a, 'b> Lane<'a, 'b> {
    pub(crate) fn new(
        wave: &'a mut Wave,
        op: &Op,
        unit: &'a mut ComputeUnit<'b>,
        lane: usize,
    ) -> Self {
        Self { wave, unit, half: op.half.into(), lane }
    }

    fn fault(&self, kind: ErrorKind) -> Fault {
        Fault { kind, lane: self.lane }
    }

    /// As much of a range of the LDS as exists.
    fn lds(&mut self, offset: u32, bytes: usize) -> &mut [u8] {
        let rest = as_bytes(&mut self.unit.lds).get_mut(offset as usize..).unwrap_or_default();
        let bytes = bytes.min(rest.len());
        &mut rest[..bytes]
    }

    /// Reads up to 16 bytes, as a little-endian number.
    pub(crate) fn read(&mut self, place: Place, bytes: usize) -> Result<u128, Fault> {
        let mut buffer = [0; 16];
        match place {
            Place::Unsupported(what) => return Err(self.fault(ErrorKind::Unsupported(what.into()))),
            Place::Global(address) => {
                self.unit.memory.read(address, &mut buffer[..bytes]).map_err(|e| self.fault(e))?;
            }
            Place::Clipped(address, valid) => {
                return self.read(Place::Global(address), whole_dwords(bytes, valid));
            }
            Place::Lds(offset) => {
                let lds = self.lds(offset, bytes);
                buffer[..lds.len()].copy_from_slice(lds);
            }
            Place::Scratch(offset) => {
                let rows = as_bytes(&mut self.wave.scratch[self.half]);
                for (byte, offset) in buffer[..bytes].iter_mut().zip(offset as usize..SCRATCH_LIMIT)
                {
                    *byte = *rows.get(interleave(offset as u32, self.lane) as usize).unwrap_or(&0);
                }
            }
        }
        Ok(u128::from_le_bytes(buffer))
    }

    /// Writes up to 16 bytes.
    pub(crate) fn write(&mut self, place: Place, bytes: usize, value: u128) -> Result<(), Fault> {
        let data = &value.to_le_bytes()[..bytes];
        match place {
            Place::Unsupported(what) => return Err(self.fault(ErrorKind::Unsupported(what.into()))),
            Place::Global(address) => {
                self.unit.memory.write(address, data).map_err(|kind| self.fault(kind))?;
            }
            Place::Clipped(address, valid) => {
                self.write(Place::Global(address), whole_dwords(bytes, valid), value)?;
            }
            Place::Lds(offset) => {
                let lds = self.lds(offset, bytes);
                lds.copy_from_slice(&data[..lds.len()]);
            }
            Place::Scratch(offset) => {
                let end = offset as usize + bytes;
                if end > SCRATCH_LIMIT {
                    let address = SCRATCH_APERTURE + u64::from(offset);
                    return Err(self.fault(ErrorKind::MemoryFault { address, write: true }));
                }
                let rows = &mut self.wave.scratch[self.half];
                rows.resize(rows.len().max(end.next_multiple_of(256) / 4), Lanes::ZERO);
                for (byte, offset) in data.iter().zip(offset..) {
                    as_bytes(rows)[interleave(offset, self.lane) as usize] = *byte;
                }
            }
        }
        Ok(())
    }

    /// Atomically replaces 4 or 8 bytes, and returns what they were.
    pub(crate) fn update(
        &mut self,
        place: Place,
        bytes: usize,
        mut new: impl FnMut(u64) -> u64,
    ) -> Result<u64, Fault> {
        match place {
            Place::Clipped(_, valid) if valid < bytes => Ok(0),
            Place::Global(address) | Place::Clipped(address, _) => {
                self.unit.memory.update(address, bytes, new).map_err(|kind| self.fault(kind))
            }
            // A group's waves share one host thread, so nothing can come between the two steps.
            _ => {
                let old = self.read(place, bytes)? as u64;
                self.write(place, bytes, new(old).into())?;
                Ok(old)
            }
        }
    }
}

/// How much of an access is made when only `valid` bytes are in range. Each dword is checked alone.
fn whole_dwords(bytes: usize, valid: usize) -> usize {
    if valid >= bytes { bytes } else { valid & !3 }
}

#[inline(always)]
pub(super) fn as_dwords(rows: &mut [Lanes]) -> &mut [u32] {
    // SAFETY: `Lanes` is dwords without padding.
    unsafe { std::slice::from_raw_parts_mut(rows.as_mut_ptr().cast(), rows.len() * LANES) }
}

fn as_bytes(rows: &mut [Lanes]) -> &mut [u8] {
    // SAFETY: `Lanes` is plain integers without padding.
    unsafe { std::slice::from_raw_parts_mut(rows.as_mut_ptr().cast(), size_of_val(rows)) }
}
