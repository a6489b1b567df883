//! Device memory at its recorded addresses, by the virtual memory API.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::{io, mem, ptr};

use hiptape_api::Hip;
use hiptape_api::model::{Effect, Function, MemoryKind, Property};
use hiptape_api::sys::*;
use hiptape_trace::{Call, Value};

use super::helper::{Helper, checked, synchronize};
use super::storage::Pages;
use super::world::Counterparts;
use crate::recorded::{PAGE, Ranges};

/// Keeps the tape's device addresses free of anything else, and maps device memory there.
pub(super) struct Placement {
    placed: BTreeMap<u64, Placed>,
}

#[derive(Clone, Copy)]
struct Placed {
    address: u64,
    size: u64,
    device: i32,
    memory: usize,
}

impl Placement {
    /// Fails if this process already has something at one of the addresses.
    pub(super) fn reserve(addresses: &Ranges) -> io::Result<Placement> {
        addresses.iter().try_for_each(|run| hold(run.start, run.end - run.start))?;
        Ok(Placement { placed: BTreeMap::new() })
    }

    /// Whether a call asks about placed memory, and so would be told of the virtual memory API.
    fn is_described_by(&self, call: &Call, function: &Function) -> bool {
        let is_placed = |address: u64| {
            let before = self.placed.range(..=address).next_back();
            before.is_some_and(|(start, placed)| address - start < placed.size)
        };
        function.has(Property::DescribesMemory)
            && call.args.iter().any(|it| matches!(it.value, Value::Address(at) if is_placed(at)))
    }

    /// Does the work of a successful call that allocates, describes or frees device memory, and returns
    /// the addresses that it made. `None` for any other call. A graph's allocations are the graph's to place.
    pub(super) fn substitute(
        &mut self,
        helper: &Helper,
        call: &Call,
        function: &Function,
        device: i32,
    ) -> Option<Result<Counterparts, String>> {
        if self.is_described_by(call, function) {
            return Some(Ok(Counterparts::default()));
        }
        let done = function.effects.iter().find_map(|effect| match effect {
            Effect::Allocates { kind: MemoryKind::Device, address, size: Some(size) }
                if !function.has(Property::AllocatesInGraph) =>
            {
                let size =
                    call.eval(size, 0)?.checked_next_multiple_of(PAGE).filter(|&it| it != 0)?;
                let address = call.load(address, 0)?;
                let placed = helper.run(device, move |hip| map(hip, address, size, device));
                Some(placed.map(|placed| {
                    self.placed.insert(address, placed);
                    Counterparts { words: [(address, address)].into(), ..Default::default() }
                }))
            }
            Effect::Frees(address) => {
                let placed = self.placed.remove(&call.load(address, 0)?)?;
                Some(
                    helper
                        .run(placed.device, move |hip| unmap(hip, placed))
                        .map(|()| Counterparts::default()),
                )
            }
            _ => None,
        })?;
        Some(done.map_err(|error| {
            format!("this runtime cannot place memory at a given address ({error:?})")
        }))
    }
}

fn hold(address: u64, size: u64) -> io::Result<()> {
    Pages::guard_at(address, size).map(mem::forget)
}

fn map(hip: &Hip, address: u64, size: u64, device: i32) -> Result<Placed, hipError_t> {
    let location = hipMemLocation { type_: hipMemLocationTypeDevice, id: device };
    let kind =
        hipMemAllocationProp { type_: hipMemAllocationTypePinned, location, ..Default::default() };
    let access = hipMemAccessDesc { location, flags: hipMemAccessFlagsProtReadWrite };
    let (wanted, bytes) = (address as *mut c_void, size as usize);
    let (mut reserved, mut memory) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the survey counted these pages as device memory, so `reserve` or `unmap` holds them.
    // The calls get locals, and what the calls before them made.
    unsafe {
        checked(hip.hipMemCreate(&mut memory, bytes, &kind, 0))?;
        libc::munmap(wanted, bytes);
        checked(hip.hipMemAddressReserve(&mut reserved, bytes, 0, wanted, 0))?;
        checked(if reserved == wanted { hipSuccess } else { hipErrorNotSupported })?;
        checked(hip.hipMemMap(wanted, bytes, 0, memory, 0))?;
        checked(hip.hipMemSetAccess(wanted, bytes, &access, 1))?;
    }
    Ok(Placed { address, size, device, memory: memory as usize })
}

fn unmap(hip: &Hip, Placed { address, size, memory, .. }: Placed) -> Result<(), hipError_t> {
    synchronize(hip)?;
    // SAFETY: this undoes `map`, once.
    unsafe {
        checked(hip.hipMemUnmap(address as _, size as usize))?;
        checked(hip.hipMemRelease(memory as _))?;
        checked(hip.hipMemAddressFree(address as _, size as usize))?;
    }
    hold(address, size).map_err(|_| hipErrorAlreadyMapped)
}
