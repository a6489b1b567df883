//! Translates the pointers inside kernel arguments and data, whose layout the tape does not give.

use hiptape_trace::{Allocation, EmbeddedPointer};

use super::journal::Obstacle;
use super::world::World;
use crate::assumption::Assumption;
use crate::recorded::{Block, PAGE, Place};

const ADDRESS_BYTES: usize = EmbeddedPointer::<()>::BYTES;
/// A pointer this close to the next allocation may be a one-based pointer to that.
const ONE_ELEMENT: u64 = 256;
/// How far outside its allocation an argument that is declared as a pointer may lie.
const MAX_BIAS: u64 = 1 << 20;
/// How many bytes of any data are searched for pointers to a graph's memory.
const GRAPH_TABLE: usize = 64 << 10;
/// Where Linux puts mappings, at random.
const MAPPINGS: std::ops::Range<u64> = 0x7000_0000_0000..0x8000_0000_0000;

type Found<'a> = &'a Allocation<Block<Option<u64>>>;

impl World {
    /// The replay's value of a kernel argument that is declared as a pointer.
    pub(super) fn pointer(&self, address: u64) -> Result<u64, Obstacle> {
        let mut bytes = address.to_le_bytes();
        let place = self.ledger.place(address);
        if !matches!(place, Place::Stale(_, 0)) && self.relocate(&mut bytes)? {
            return Ok(u64::from_le_bytes(bytes));
        }
        let is_stray = matches!(place, Place::Host | Place::Stale(_, 1..));
        match self.ledger.live().find_near(address, MAX_BIAS).filter(|_| is_stray) {
            Some(near) if self.assumed.assumes(Assumption::RarePointers) => {
                self.translate(address, near)
            }
            // It may be the base of an index that leads into an allocation, however far away.
            _ if is_stray && self.is_placed => Ok(address),
            _ => self.address(address),
        }
    }

    /// Translates what looks like addresses in `bytes`, and says whether there were any.
    pub(super) fn relocate(&self, bytes: &mut [u8]) -> Result<bool, Obstacle> {
        let mut found = Vec::new();
        for EmbeddedPointer { offset, address, allocation, is_likely, .. } in
            self.ledger.live().embedded_pointers(bytes)
        {
            if !is_likely && !self.assumed.assumes(Assumption::RarePointers) {
                continue;
            }
            let is_inside = address.wrapping_sub(allocation.start) <= allocation.size;
            match self.translate(address, self.owner(address, allocation)) {
                Ok(translated) => found.push((offset, translated)),
                Err(obstacle) if is_inside => return Err(obstacle),
                Err(_) => {}
            }
        }
        for EmbeddedPointer { offset, address, allocation, is_likely, .. } in
            self.ledger.freed().embedded_pointers(&bytes[..bytes.len().min(GRAPH_TABLE)])
        {
            if is_likely
                && self.ledger.live().find(address).is_none()
                && self.assumed.assumes(Assumption::GraphMemory)
            {
                found.extend(self.translate(address, allocation).ok().map(|it| (offset, it)));
            }
        }
        for EmbeddedPointer { offset, address, allocation, .. } in
            self.learnt.embedded_pointers(bytes)
        {
            if address / PAGE * PAGE == allocation.start
                && self.ledger.live().find(address).is_none()
            {
                found.push((offset, allocation.data + address % PAGE));
            }
        }
        found.iter().for_each(|&(offset, address)| put(bytes, offset, address));
        Ok(!found.is_empty())
    }

    /// The allocation that a pointer at the border of two belongs to. That matters only if the replay
    /// has them further apart.
    fn owner<'a>(&'a self, address: u64, found: Found<'a>) -> Found<'a> {
        let [before, after] = self.neighbours(address, found);
        let before = before.filter(|it| self.last_target.get() == Some(it.start));
        let choices = [(before, Assumption::EndPointers), (after, Assumption::OneBased)];
        let chosen = choices.into_iter().find_map(|(other, assumption)| {
            other.filter(|other| {
                self.translate(address, other) != self.translate(address, found)
                    && self.assumed.assumes(assumption)
            })
        });
        let owner = chosen.unwrap_or(found);
        self.last_target.set(Some(owner.start));
        owner
    }

    /// The other allocation that ends at an address, and the one that starts just after it.
    fn neighbours<'a>(&'a self, address: u64, found: Found<'a>) -> [Option<Found<'a>>; 2] {
        let live = self.ledger.live();
        let before = (address == found.start).then(|| live.find(address - 1)).flatten();
        [before, live.find_next(address, ONE_ELEMENT).filter(|next| next.start != found.start)]
    }

    fn translate(
        &self,
        address: u64,
        Allocation { data: block, .. }: Found,
    ) -> Result<u64, Obstacle> {
        self.within(block, address.wrapping_sub(block.info.anchor) as i64)
    }

    /// The `recorded` bytes as they should be in the replay, which has `now`. Where a pointer could be
    /// read in several ways, any that agrees with `now` is right.
    pub(super) fn reconcile(&mut self, recorded: &[u8], now: &[u8]) -> Vec<u8> {
        let mut expected = recorded.to_vec();
        let has = |offset: usize, address: u64| {
            now[offset..].starts_with(&address.to_le_bytes()[..ADDRESS_BYTES])
        };
        for map in [self.ledger.freed(), self.ledger.live()] {
            for EmbeddedPointer { offset, address, allocation, is_likely, .. } in
                map.embedded_pointers(recorded)
            {
                let owners =
                    [Some(allocation)].into_iter().chain(self.neighbours(address, allocation));
                let readings: Vec<u64> =
                    owners.flatten().filter_map(|it| self.translate(address, it).ok()).collect();
                let is_live = is_likely && std::ptr::eq(map, self.ledger.live());
                let agreed = readings.iter().chain([&address]).find(|&&it| has(offset, it));
                if let Some(&reading) = agreed.or(readings.first().filter(|_| is_live)) {
                    put(&mut expected, offset, reading);
                }
            }
        }
        self.learn(recorded, &mut expected, now);
        expected
    }

    /// Takes words for addresses if both sides have one, at the same place in a page that no call
    /// returned. Such are those of device functions, vtables and the device's heap.
    fn learn(&mut self, recorded: &[u8], expected: &mut [u8], now: &[u8]) {
        let words = recorded.as_chunks::<8>().0.iter().zip(now.as_chunks().0);
        for ((recorded, now), expected) in words.zip(expected.as_chunks_mut().0) {
            let [recorded, replayed] = [recorded, now].map(|word| u64::from_le_bytes(*word));
            if expected == now
                || !MAPPINGS.contains(&recorded)
                || self.ledger.live().find(recorded).is_some()
            {
                continue;
            }
            if MAPPINGS.contains(&replayed) && recorded % PAGE == replayed % PAGE {
                self.has_learnt |= self.learnt.find(recorded).is_none();
                self.learnt.insert(recorded / PAGE * PAGE, PAGE, replayed / PAGE * PAGE);
                *expected = *now;
            } else if let Some(page) = self.learnt.find(recorded) {
                *expected = (page.data + recorded % PAGE).to_le_bytes();
            }
        }
    }

    /// Whether an address was learnt since this was last asked.
    pub(super) fn take_learnt(&mut self) -> bool {
        std::mem::take(&mut self.has_learnt)
    }

    /// Whether two words are the same half of a recorded address and of its translation.
    pub(super) fn are_address_halves(&self, recorded: &[u8], now: &[u8]) -> bool {
        let (Ok(recorded), Ok(now)) = (recorded.try_into(), now.try_into()) else { return false };
        let (recorded, now) = (u32::from_le_bytes(recorded), u32::from_le_bytes(now));
        self.ledger.live().iter().chain(self.ledger.freed().iter()).any(|block| {
            self.translate(block.start, block).is_ok_and(|start| {
                let offset = recorded.wrapping_sub(block.start as u32);
                (recorded, now) == ((block.start >> 32) as u32, (start >> 32) as u32)
                    || (u64::from(offset) <= block.size && now.wrapping_sub(start as u32) == offset)
            })
        })
    }
}

/// Writes an address, and keeps any tag beside it.
fn put(bytes: &mut [u8], offset: usize, address: u64) {
    bytes[offset..][..ADDRESS_BYTES].copy_from_slice(&address.to_le_bytes()[..ADDRESS_BYTES]);
}
