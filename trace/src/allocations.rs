//! The map from addresses to the allocations that hold them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A range of addresses, with whatever its user keeps about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation<T> {
    /// The first address.
    pub start: u64,
    /// The size in bytes. An allocation of unknown size has 0, and holds only its start.
    pub size: u64,
    /// The user's data.
    pub data: T,
}

impl<T> Allocation<T> {
    fn end(&self) -> u64 {
        self.start.saturating_add(self.size.max(1))
    }
}

/// Allocations that do not overlap.
#[derive(Clone, Debug)]
pub struct AllocationMap<T> {
    by_start: BTreeMap<u64, Allocation<T>>,
    /// The sum of their sizes.
    bytes: u128,
}

impl<T> Default for AllocationMap<T> {
    fn default() -> Self {
        AllocationMap { by_start: BTreeMap::new(), bytes: 0 }
    }
}

impl<T> AllocationMap<T> {
    /// Adds an allocation. Those that it overlaps must have ended unseen, and are dropped.
    pub fn insert(&mut self, start: u64, size: u64, data: T) {
        self.evict(start, size);
        self.bytes += u128::from(size);
        self.by_start.insert(start, Allocation { start, size, data });
    }

    /// Drops the allocations that overlap a range.
    pub fn evict(&mut self, start: u64, size: u64) {
        let end = start.saturating_add(size.max(1));
        while let Some((&key, last)) = self.by_start.range(..end).next_back()
            && last.end() > start
        {
            self.remove(key);
        }
    }

    /// Removes the allocation that starts at `start`.
    pub fn remove(&mut self, start: u64) -> Option<Allocation<T>> {
        self.by_start.remove(&start).inspect(|removed| self.bytes -= u128::from(removed.size))
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<&Allocation<T>> {
        self.last_from(address).filter(|found| address < found.end())
    }

    /// The allocation that holds `address`, to change its data.
    pub fn find_mut(&mut self, address: u64) -> Option<&mut T> {
        let start = self.find(address)?.start;
        self.by_start.get_mut(&start).map(|found| &mut found.data)
    }

    /// The allocation that holds `address`, or else ends there, as an end pointer does.
    pub fn find_or_end(&self, address: u64) -> Option<&Allocation<T>> {
        self.last_from(address).filter(|found| address - found.start <= found.size)
    }

    /// The allocation that starts next after `address`, if it is at most `slack` bytes away.
    pub fn find_next(&self, address: u64, slack: u64) -> Option<&Allocation<T>> {
        let (&start, next) = self.by_start.range(address.checked_add(1)?..).next()?;
        (start - address <= slack).then_some(next)
    }

    /// The allocation that holds `address` or ends there, or else the nearest within `slack` bytes. A
    /// pointer to a one-based array lies just before its allocation.
    pub fn find_near(&self, address: u64, slack: u64) -> Option<&Allocation<T>> {
        let before = self.last_from(address).map(|it| (address.saturating_sub(it.end()), it));
        let after = self.find_next(address, slack).map(|it| (it.start - address, it));
        let nearest = before.into_iter().chain(after).min_by_key(|(distance, _)| *distance);
        nearest.filter(|(distance, _)| *distance <= slack).map(|(_, found)| found)
    }

    /// The addresses from the first allocation's start to the last one's end, and the bytes in use.
    pub(crate) fn extent(&self) -> Option<(RangeInclusive<u64>, u128)> {
        let (first, last) = (self.by_start.first_key_value()?, self.by_start.last_key_value()?);
        Some((*first.0..=last.1.end(), self.bytes))
    }

    /// The pointers in `bytes` that lead into an allocation or to its end, each with its offset in
    /// `bytes`. They are sought at multiples of `alignment`, and do not overlap.
    pub fn pointers_in<'a>(
        &'a self,
        bytes: &'a [u8],
        alignment: usize,
    ) -> impl Iterator<Item = (usize, u64, &'a Allocation<T>)> {
        let lowest = self.by_start.first_key_value().map_or(u64::MAX, |(&start, _)| start);
        let highest = self.by_start.last_key_value().map_or(0, |(_, last)| last.end());
        let mut next = 0;
        std::iter::from_fn(move || {
            loop {
                let offset = next;
                let address = u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?);
                if (lowest..=highest).contains(&address)
                    && let Some(found) = self.find_or_end(address)
                {
                    next += size_of::<u64>();
                    return Some((offset, address, found));
                }
                next += alignment.max(1);
            }
        })
    }

    /// The allocations, by address.
    pub fn iter(&self) -> impl Iterator<Item = &Allocation<T>> {
        self.by_start.values()
    }

    fn last_from(&self, address: u64) -> Option<&Allocation<T>> {
        self.by_start.range(..=address).next_back().map(|(_, found)| found)
    }
}
