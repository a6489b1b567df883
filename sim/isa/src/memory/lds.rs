//! The LDS as an address space.

use super::access::{Size, load, store};
use super::space::{Place, Request, Space, Window, as_dwords};
use crate::bits::Bits;
use crate::engine::{Builder, ComputeUnit, Host, LANES, Lanes, Op, Sgpr, Source, Wave};

/// The LDS, at the first source plus the immediate.
pub(super) struct Lds;

impl Space for Lds {
    const STREAMS: bool = false;

    #[inline(always)]
    fn private_row<'a, H: Host>(
        wave: &Wave,
        op: &Op,
        unit: &'a mut ComputeUnit,
        request: Request,
    ) -> Option<&'a mut [u32; LANES]> {
        let (addresses, lane) = (op.vector(wave, 0), request.first_lane());
        let start = addresses[lane].wrapping_sub(4 * lane as u32);
        let in_a_row = Lanes::from_fn(|lane| start.wrapping_add(4 * lane as u32));
        let start = start.wrapping_add(op.immediate) as usize;
        let row = as_dwords(&mut unit.lds).get_mut(start / 4..)?.first_chunk_mut()?;
        (start.is_multiple_of(4) && request.all(H::equal(addresses, &in_a_row))).then_some(row)
    }

    #[inline(always)]
    fn window<H: Host>(
        wave: &mut Wave,
        op: &Op,
        unit: &mut ComputeUnit,
        request: Request,
    ) -> Option<Window> {
        Window::lds::<H>(unit, op.immediate, op.vector(wave, 0), request)
    }

    fn place(wave: &Wave, op: &Op, lane: usize) -> Place {
        Place::Lds(op.vector(wave, 0)[lane].wrapping_add(op.immediate))
    }
}

/// The addresses of an `addtid` access: a dword per lane, from the low 16 bits of `base` on.
pub(super) fn lane_offsets(builder: &mut Builder, base: Sgpr) -> Source {
    let (offsets, first_lane) = (builder.temporary(), builder.half * LANES);
    builder.call(move |wave, _, _| {
        let base = wave[base].field(0, 16);
        wave[offsets] = Lanes::from_fn(|lane| base + 4 * (first_lane + lane) as u32);
        Ok(())
    });
    offsets.into()
}

/// Adds a load that goes straight to the LDS: to a dword per lane, from M0 plus `offset` on.
pub(super) fn load_to_lds<S: Space>(
    builder: &mut Builder,
    size: Size,
    offset: u32,
    address: impl FnOnce(&mut Op),
) {
    let loaded = builder.temporary();
    load::<S>(builder, size, None, loaded, address);
    let places = lane_offsets(builder, Sgpr::M0);
    store::<Lds>(builder, Size::Dwords(1), None, loaded.into(), |op| {
        (op.sources[0], op.immediate) = (places, offset);
    });
}
