//! Device memory at its recorded addresses, by the virtual memory API.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::{io, mem, ptr};

use hiptape_api::Hip;
use hiptape_api::model::{Effect, Function, HandleKind, MemoryKind, Property};
use hiptape_api::sys::*;
use hiptape_trace::{Call, Value};

use super::helper::{Helper, checked};
use super::storage::Pages;
use super::world::Counterparts;
use crate::recorded::{PAGE, Ranges, has_effect};

/// Keeps the tape's device addresses free of anything else, and maps device memory there.
pub(super) struct Placement {
    placed: BTreeMap<u64, Placed>,
    /// The starts of those that were freed in a stream's order. Work may use them until it is waited for.
    freed: BTreeSet<u64>,
    /// Whether any came from a pool, whose statistics then lack it.
    has_pooled: bool,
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
        Ok(Placement { placed: BTreeMap::new(), freed: BTreeSet::new(), has_pooled: false })
    }

    /// Whether a call asks about placed memory, and so would be told of the virtual memory API.
    fn is_described_by(&self, call: &Call, function: &Function) -> bool {
        let is_placed = |address: u64| {
            let before = self.placed.range(..=address).next_back();
            before.is_some_and(|(start, placed)| address - start < placed.size)
        };
        let takes_placed =
            || call.args.iter().any(|it| matches!(it.value, Value::Address(at) if is_placed(at)));
        let asks_pool = || {
            let is_pool = |it: &Value| matches!(it, Value::Handle { kind: HandleKind::Pool, .. });
            let is_number = |it: &Value| matches!(it, Value::Int { .. });
            call.args.iter().any(|it| is_pool(&it.value))
                && call.outputs.iter().any(|it| is_number(&it.value))
        };
        (function.has(Property::DescribesMemory) && takes_placed())
            || (self.has_pooled && asks_pool())
    }

    /// The placed memory that must go before a successful call, each with its device, on which all
    /// work must have finished first.
    pub(super) fn in_the_way(
        &self,
        call: &Call,
        function: &Function,
        device: i32,
    ) -> Vec<(u64, i32)> {
        let starts: Vec<u64> = if function.has(Property::ResetsDevice) {
            self.placed.values().filter(|it| it.device == device).map(|it| it.address).collect()
        } else if let Some((address, size)) = allocation(call, function) {
            let before = self.placed.range(..address.saturating_add(size)).rev();
            before.take_while(|(start, it)| *start + it.size > address).map(|it| *it.0).collect()
        } else if has_effect!(function, Effect::Enqueues(_)) {
            Vec::new()
        } else {
            freed(call, function).into_iter().collect()
        };
        starts.iter().filter_map(|start| Some((*start, self.placed.get(start)?.device))).collect()
    }

    /// All that is placed, each with its device. A runtime may crash at exit if any is left.
    pub(super) fn all(&self) -> Vec<(u64, i32)> {
        self.placed.values().map(|it| (it.address, it.device)).collect()
    }

    /// Unmaps memory that no work is using.
    pub(super) fn remove(&mut self, helper: &Helper, start: u64) -> Result<(), String> {
        self.freed.remove(&start);
        let Some(placed) = self.placed.remove(&start) else { return Ok(()) };
        helper.run(placed.device, move |hip| unmap(hip, placed)).map_err(cannot_place)
    }

    /// Whether a successful call frees placed memory.
    pub(super) fn is_freed_by(&self, call: &Call, function: &Function) -> bool {
        freed(call, function)
            .is_some_and(|it| self.placed.contains_key(&it) && !self.freed.contains(&it))
    }

    /// Does the work of a successful call that allocates or describes device memory, or frees it in a
    /// stream's order, and returns the addresses that it made. `None` for any other call.
    pub(super) fn substitute(
        &mut self,
        helper: &Helper,
        call: &Call,
        function: &Function,
        device: i32,
    ) -> Option<Result<Counterparts, String>> {
        if self.is_freed_by(call, function) {
            self.freed.extend(freed(call, function));
            return Some(Ok(Counterparts::default()));
        }
        if self.is_described_by(call, function) {
            return Some(Ok(Counterparts::default()));
        }
        let (address, size) = allocation(call, function)?;
        self.has_pooled |= has_effect!(function, Effect::Enqueues(_));
        let placed = helper.run(device, move |hip| map(hip, address, size, device));
        Some(placed.map_err(cannot_place).map(|placed| {
            self.placed.insert(address, placed);
            Counterparts { words: [(address, address)].into(), ..Default::default() }
        }))
    }
}

/// The pages of the device memory that a call allocates. A graph's are the graph's to place.
fn allocation(call: &Call, function: &Function) -> Option<(u64, u64)> {
    function.effects.iter().find_map(|effect| match effect {
        Effect::Allocates { kind: MemoryKind::Device, address, size: Some(size) }
            if !function.has(Property::AllocatesInGraph) =>
        {
            let size = call.eval(size, 0)?.checked_next_multiple_of(PAGE).filter(|&it| it != 0)?;
            Some((call.load(address, 0)?, size))
        }
        _ => None,
    })
}

fn freed(call: &Call, function: &Function) -> Option<u64> {
    function.effects.iter().find_map(|effect| match effect {
        Effect::Frees(address) => call.load(address, 0),
        _ => None,
    })
}

fn cannot_place(error: hipError_t) -> String {
    format!("this runtime cannot place memory at a given address ({error:?})")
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
        // The program may have given its peers access, or may yet.
        let mut devices = 0;
        checked(hip.hipGetDeviceCount(&mut devices))?;
        for id in (0..devices).filter(|&id| id != device) {
            let access = hipMemAccessDesc { location: hipMemLocation { id, ..location }, ..access };
            _ = hip.hipMemSetAccess(wanted, bytes, &access, 1);
        }
    }
    Ok(Placed { address, size, device, memory: memory as usize })
}

fn unmap(hip: &Hip, Placed { address, size, memory, .. }: Placed) -> Result<(), hipError_t> {
    // SAFETY: this undoes `map`, once.
    unsafe {
        checked(hip.hipMemUnmap(address as _, size as usize))?;
        checked(hip.hipMemRelease(memory as _))?;
        checked(hip.hipMemAddressFree(address as _, size as usize))?;
    }
    hold(address, size).map_err(|_| hipErrorAlreadyMapped)
}
