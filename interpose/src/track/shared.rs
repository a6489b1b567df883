//! Pinned, managed and registered memory, which the CPU and kernels write without any HIP call.
//!
//! An allocation is looked at only when work can reach it. What changed while no such work was running
//! is the CPU's; what changed until the program had waited for the work is attached as the
//! device's. The CPU may have had a part in that, which `samples` helps a replay to tell.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use hiptape_trace::{AllocationMap, AttachmentKind, CallId, EmbeddedPointer, Region};

use super::blocks::Blocks;
use super::dirty::DirtyTracking;
use super::pending::Pending;
use super::timeline::{Mark, Marks};
use super::{Call, next_serial};

/// A pointer this close to the next allocation may be a one-based pointer to that.
const ONE_ELEMENT: u64 = 64;

#[derive(Default)]
struct Allocation {
    serial: u64,
    /// `None` before the first look.
    blocks: Option<Blocks>,
    /// The allocations that it has held pointers to.
    links: Vec<u64>,
    /// The unfinished work that can reach it.
    users: Marks,
    /// The last call whose unfinished work may write to it.
    writer: Option<CallId>,
    /// The calls that are starting such work just now.
    holders: usize,
    /// Its address on the device, where that differs.
    alias: Option<u64>,
}

enum Entry {
    Host(Allocation),
    /// The device's view of the allocation that starts here.
    AliasOf(u64),
}

/// Allocations are named by their start.
#[derive(Default)]
pub(super) struct Shared {
    entries: AllocationMap<Entry>,
    dirty: DirtyTracking,
    /// Those with unfinished users.
    in_use: BTreeSet<u64>,
}

impl Shared {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.iter().next().is_none()
    }

    pub(super) fn add(&mut self, start: u64, size: u64) {
        self.entries.insert(
            start,
            size,
            Entry::Host(Allocation { serial: next_serial(), ..Allocation::default() }),
        );
    }

    pub(super) fn add_alias(&mut self, address: u64, of: u64) {
        let Some((start, size)) = self.entries.find(of).map(|found| (found.start, found.size))
        else {
            return;
        };
        let alias = address.wrapping_sub(of - start);
        if self.entries.find(alias).is_none()
            && let Some(allocation) = self.get(start)
        {
            allocation.alias = Some(alias);
            self.entries.insert(alias, size, Entry::AliasOf(start));
        }
    }

    pub(super) fn remove(&mut self, start: u64) {
        if let Some(Entry::Host(Allocation { alias: Some(alias), .. })) =
            self.entries.remove(start).map(|it| it.data)
        {
            self.entries.remove(alias);
        }
        self.in_use.remove(&start);
    }

    /// The host's address for one that may be the device's view of it.
    pub(super) fn host_address(&self, address: u64) -> u64 {
        match self.entries.find(address).map(|found| (&found.data, address - found.start)) {
            Some((Entry::AliasOf(start), offset)) => start + offset,
            _ => address,
        }
    }

    /// Whether unfinished work may be writing at an address.
    pub(super) fn is_busy(&self, address: u64) -> bool {
        let entry = self.entries.find(address).map(|found| &found.data);
        matches!(entry, Some(Entry::Host(Allocation { writer: Some(_), .. })))
    }

    /// The addresses of the allocation that holds one.
    pub(super) fn range(&self, address: u64) -> Option<Range<u64>> {
        self.entries.find(address).map(|found| found.start..found.start + found.size)
    }

    /// The addresses of an allocation that no work is known to reach.
    pub(super) fn idle_range(&mut self, start: u64) -> Option<Range<u64>> {
        self.get(start).filter(|it| it.holders == 0 && it.users.is_empty())?;
        self.range(start)
    }

    /// An allocation as it was last attached.
    pub(super) fn blocks(&mut self, start: u64) -> Option<&Blocks> {
        self.get(start)?.blocks.as_ref()
    }

    /// The allocations that pointers in `bytes` lead into or near, each with whether it is into it.
    /// A one-based pointer counts as that, if its address `is_free`.
    pub(super) fn targets(&self, bytes: &[u8], is_free: impl Fn(u64) -> bool) -> Vec<(u64, bool)> {
        let mut targets = Vec::new();
        for pointer in self.entries.embedded_pointers(bytes) {
            let EmbeddedPointer { offset, address, allocation, is_likely, .. } = pointer;
            let is_plain = bytes[offset + EmbeddedPointer::<()>::BYTES..].starts_with(&[0, 0]);
            if is_likely || is_plain {
                let is_inside = address.wrapping_sub(allocation.start) <= allocation.size;
                let is_one_based =
                    allocation.start.wrapping_sub(address) <= ONE_ELEMENT && is_free(address);
                targets.push((self.host_address(allocation.start), is_inside || is_one_based));
                let next = self.entries.find_next(address, ONE_ELEMENT).filter(|_| is_inside);
                targets.extend(next.map(|next| (self.host_address(next.start), false)));
            }
        }
        targets.dedup();
        targets
    }

    /// Attaches what the CPU wrote to all that new work can reach from `roots`. Returns those
    /// allocations, which are not looked at again before [`release`](Self::release).
    pub(super) fn hold(
        &mut self,
        call: &mut Call,
        mut roots: Vec<u64>,
        pending: &Pending,
    ) -> Vec<u64> {
        let (mut held, mut visited) = (Vec::new(), BTreeSet::new());
        while let Some(start) = roots.pop() {
            let Some(allocation) = self.get(start).filter(|_| visited.insert(start)) else {
                continue;
            };
            allocation.holders += 1;
            held.push(start);
            if allocation.holders == 1 && allocation.writer.is_none() {
                self.attach_changes(call, start, None, pending);
            }
            roots.extend(self.get(start).iter().flat_map(|allocation| &allocation.links));
        }
        held
    }

    /// `user` is the work that the call started, if it started any.
    pub(super) fn release(&mut self, call: &Call, held: Vec<u64>, user: Option<Mark>) {
        for start in held {
            let Some(allocation) = self.get(start) else { continue };
            allocation.holders = allocation.holders.saturating_sub(1);
            if user.is_some() {
                allocation.users.extend(user);
                allocation.writer =
                    if call.plan.only_watches { allocation.writer } else { Some(call.id) };
                self.in_use.insert(start);
            }
        }
    }

    /// Attaches what changed in the allocations whose users have all finished.
    pub(super) fn finish(&mut self, call: &mut Call, finished: &Marks, pending: &Pending) {
        let mut idle = Vec::new();
        for start in mem::take(&mut self.in_use) {
            let Some(allocation) = self.get(start) else { continue };
            allocation.users.subtract(finished);
            if allocation.users.is_empty() && allocation.holders == 0 {
                idle.push((allocation.serial, start, allocation.writer.take()));
            } else {
                self.in_use.insert(start);
            }
        }
        // Addresses differ from run to run, and the order on the tape must not.
        idle.sort_unstable();
        for (_, start, writer) in idle {
            self.attach_changes(call, start, writer, pending);
        }
    }

    fn get(&mut self, start: u64) -> Option<&mut Allocation> {
        self.entries.find(start).filter(|found| found.start == start)?;
        match self.entries.find_mut(start)? {
            Entry::Host(allocation) => Some(allocation),
            Entry::AliasOf(_) => None,
        }
    }

    /// The changes are the work of `writer`, or else the CPU's. What copies are still writing is left out.
    pub(super) fn attach_changes(
        &mut self,
        call: &mut Call,
        start: u64,
        writer: Option<CallId>,
        pending: &Pending,
    ) -> Option<()> {
        let range = self.range(start)?;
        let in_flight = pending.holes(range.clone(), call.id);
        let allocation = self.get(start)?;
        let (blocks, mut links) = (allocation.blocks.take(), mem::take(&mut allocation.links));
        let mut blocks =
            blocks.unwrap_or_else(|| Blocks::new(range.clone(), self.dirty.start(&range)));
        let mut known: BTreeSet<u64> = links.iter().copied().collect();
        let changes = blocks.changes(&in_flight, call.frame.memory, |block| {
            let inside =
                self.targets(block, |_| false).into_iter().filter(|&(_, is_inside)| is_inside);
            links.extend(inside.map(|(target, _)| target).filter(|&target| known.insert(target)));
        });
        let allocation = self.get(start)?;
        (allocation.blocks, allocation.links) = (Some(blocks), links);

        let kind =
            if writer.is_some() { AttachmentKind::ReadBack } else { AttachmentKind::HostWrite };
        for run in changes {
            call.attach(kind, Region::linear(run.start, run.end - run.start), writer);
        }
        Some(())
    }
}
