//! Gives addresses their names.

use std::sync::Arc;

use hiptape_api::model::MemoryKind;

use super::term::{Identity, Measure, Object, State, Unit};
use crate::{AddressSpace, Allocation, AllocationMap};

#[derive(Default)]
pub(super) struct Memory {
    space: AddressSpace<Block>,
    /// Changes whenever an address may have got another name.
    pub(super) version: u64,
}

#[derive(Clone)]
pub(super) struct Block {
    pub(super) identity: Arc<Identity>,
    pub(super) kind: MemoryKind,
    /// The pitch or the granularity that offsets are counted in.
    pub(super) unit: Option<Unit>,
}

impl Memory {
    /// The allocations, to change.
    pub(super) fn change(&mut self) -> &mut AddressSpace<Block> {
        self.version += 1;
        &mut self.space
    }

    pub(super) fn seen_in_use(&mut self, address: u64) {
        if self.space.freed().find(address).is_some() {
            self.change().seen_in_use(address);
        }
    }

    pub(super) fn live(&self) -> &AllocationMap<Block> {
        self.space.live()
    }

    /// The name of an address in freed memory. The system may have given that memory to the program
    /// since, so the address must be its very start unless HIP has `refused` it.
    pub(super) fn stale_name(&self, address: u64, refused: bool) -> Option<Object> {
        let found =
            self.space.freed().find(address).filter(|found| refused || found.start == address)?;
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
