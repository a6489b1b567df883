//! Pinned, managed and registered memory, which the CPU and kernels write without any HIP call.
//!
//! An allocation is looked at only when work can reach it. What changed while no such work was running
//! is the CPU's; what changed until the program had waited for the work is taken for the device's.

use std::collections::BTreeSet;
use std::mem;

use hiptape_trace::{AllocationMap, AttachmentKind, CallId, Region};

use super::blocks::Blocks;
use super::pending::Pending;
use super::timeline::{Mark, Marks};
use super::{Call, Transfer, next_serial};

#[derive(Default)]
struct Allocation {
    serial: u64,
    blocks: Blocks,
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
    /// Those that any kernel can reach, through a pointer in device memory.
    exposed: BTreeSet<u64>,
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
        self.exposed.remove(&start);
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

    /// The allocations that pointers in `bytes` lead to.
    pub(super) fn targets<'a>(
        &'a self,
        bytes: &'a [u8],
        alignment: usize,
    ) -> impl Iterator<Item = u64> {
        self.entries
            .pointers_in(bytes, alignment)
            .map(|(_, _, found)| self.host_address(found.start))
    }

    /// Takes in that the device holds these bytes from now on, and so any pointers among them.
    pub(super) fn expose(&mut self, bytes: &[u8]) {
        let targets: Vec<u64> = self.targets(bytes, size_of::<u64>()).collect();
        self.exposed.extend(targets);
    }

    pub(super) fn exposed(&self) -> impl Iterator<Item = u64> {
        self.exposed.iter().copied()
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
    fn attach_changes(
        &mut self,
        call: &mut Call,
        start: u64,
        writer: Option<CallId>,
        pending: &Pending,
    ) -> Option<()> {
        let range = start..start + self.entries.find(start)?.size;
        let in_flight: Vec<_> = pending.overlapping(range.clone()).collect();
        let allocation = self.get(start)?;
        let (mut blocks, mut links) =
            (mem::take(&mut allocation.blocks), mem::take(&mut allocation.links));
        let mut known: BTreeSet<u64> = links.iter().copied().collect();
        let changes = blocks.changes(range, &in_flight, call.frame.memory, |block| {
            links.extend(
                self.targets(block, size_of::<u64>()).filter(|&target| known.insert(target)),
            );
        });
        let allocation = self.get(start)?;
        (allocation.blocks, allocation.links) = (blocks, links);

        let kind =
            if writer.is_some() { AttachmentKind::ReadBack } else { AttachmentKind::HostWrite };
        let regions = changes.into_iter().map(|run| Region::linear(run.start, run.end - run.start));
        call.transfers.extend(regions.map(|region| Transfer { kind, region, origin: writer }));
        Some(())
    }
}
