//! Vector memory instructions, and the address spaces that they reach.

mod access;
mod atomic;
mod buffer;
mod data_share;
mod flat;
mod global;
mod space;
mod table;

pub(crate) use atomic::Atomic;
pub(crate) use buffer::{Buffer, BufferResource};
pub(crate) use data_share::{DataShare, GridBarriers};
pub(crate) use flat::Flat;
pub(crate) use global::Memory;
pub(crate) use space::{Lane, Place};

use crate::bits::Bits;
use crate::engine::{Builder, Flow, Handlers, LANES, Lanes, Sgpr, Source};

/// Marks an access that can see another wave's writes, and so may be part of a wait.
pub(crate) fn poll(builder: &mut Builder) {
    builder.emit(Handlers::of(|wave, _, _| {
        wave.poll();
        fence();
        Flow::Next
    }));
}

/// The addresses of an `addtid` access: a dword per lane, from the low 16 bits of `base` on.
fn lane_offsets(builder: &mut Builder, base: Sgpr) -> Source {
    let (offsets, first_lane) = (builder.temporary(), builder.half * LANES);
    builder.call(move |wave, _, _| {
        let base = wave[base].field(0, 16);
        wave[offsets] = Lanes::from_fn(|lane| base + 4 * (first_lane + lane) as u32);
        Ok(())
    });
    offsets.into()
}

/// Orders a wave's earlier stores before its later loads. An x86 host keeps every other order.
fn fence() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}
