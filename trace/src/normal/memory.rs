//! Gives addresses their names.

use std::sync::Arc;

use hiptape_api::model::MemoryKind;

use super::term::{Identity, Measure, Object, State, Unit};
use crate::{Allocation, AllocationMap};

#[derive(Default)]
pub(super) struct Memory {
    live: AllocationMap<Block>,
    freed: AllocationMap<Block>,
}

#[derive(Clone)]
pub(super) struct Block {
    pub(super) identity: Arc<Identity>,
    pub(super) kind: MemoryKind,
    /// The pitch or the granularity that offsets are counted in.
    pub(super) unit: Option<Unit>,
    /// Where the device sees it, if that is elsewhere.
    pub(super) alias: Option<u64>,
}

impl Memory {
    pub(super) fn allocate(&mut self, start: u64, size: u64, block: Block) {
        self.freed.evict(start, size);
        self.live.insert(start, size, block);
    }

    pub(super) fn free(&mut self, start: u64) {
        let Some(Allocation { size, data: block, .. }) = self.live.remove(start) else { return };
        if let Some(alias) = block.alias {
            self.live.remove(alias);
        }
        // Registered memory is the program's again.
        if block.kind != MemoryKind::Registered {
            self.freed.insert(start, size, block);
        }
    }

    /// Gives the device's address of host memory the same name. On many machines they are equal.
    pub(super) fn alias(&mut self, device: u64, host: u64) {
        let Some(Allocation { start, size, data: block }) = self.live.find(host).cloned() else {
            return;
        };
        if let (None, Some(alias)) = (self.live.find(device), device.checked_sub(host - start)) {
            if let Some(original) = self.live.find_mut(host) {
                original.alias = Some(alias);
            }
            self.allocate(alias, size, block);
        }
    }

    /// Learns that the program has been using `address`, so no freed allocation lies there any more.
    pub(super) fn seen_in_use(&mut self, address: u64) {
        self.freed.evict(address, 1);
    }

    pub(super) fn live(&self) -> &AllocationMap<Block> {
        &self.live
    }

    /// The name of an address in or at the end of an allocation, in the call with this index.
    pub(super) fn name(&self, address: u64, call: u64) -> Option<Object> {
        self.live.find_or_end(address).map(|found| object(found, address, call))
    }

    /// The name of an address in freed memory. The system may have given that memory to the program
    /// since, so the address must be its very start unless HIP has `refused` it.
    pub(super) fn stale_name(&self, address: u64, refused: bool) -> Option<Object> {
        let found = self.freed.find(address).filter(|found| refused || found.start == address)?;
        Some(Object { state: State::Ended, ..object(found, address, u64::MAX) })
    }
}

pub(super) fn object(allocation: &Allocation<Block>, address: u64, call: u64) -> Object {
    let Block { identity, unit, .. } = &allocation.data;
    Object {
        identity: identity.clone(),
        offset: Measure { value: address - allocation.start, unit: *unit },
        state: if identity.made_by == call { State::New } else { State::Live },
    }
}
