//! The replay's counterpart of each recorded handle and address.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::{io, mem, ptr};

use hiptape_api::model::{Effect, Function, Life, MemoryKind};
use hiptape_trace::{Attachment, AttachmentKind, Call, Region, Value};

use super::journal::Obstacle;
use super::storage::{Pages, Storage};
use super::watchdog::Shared;
use crate::recorded::{
    Block, BlockInfo, Handle, Ledger, OWN_HANDLE_BYTES, Origin, PAGE, Place, Ranges, end_of,
    has_effect, pointer_argument, walk,
};

/// What a call returned in the replay, by what it returned on the tape.
#[derive(Default)]
pub(super) struct Counterparts {
    pub(super) words: HashMap<u64, u64>,
    /// Text and opaque bytes, such as a bus id or an IPC handle, which the program may hand back.
    pub(super) opaque: HashMap<Vec<u8>, Vec<u8>>,
}

/// Translates from the recorded process to this one. What the replay failed to make has no counterpart.
pub(super) struct World {
    /// Each block has the counterpart of its anchor.
    ledger: Ledger<Option<u64>>,
    handles: HashMap<Handle, Option<u64>>,
    /// The recorded handle that each of the replay's stands for.
    owners: HashMap<u64, Handle>,
    opaque: HashMap<Vec<u8>, Vec<u8>>,
    /// A stand-in for each run of the program's own memory, by its start.
    host: BTreeMap<u64, Pages>,
    host_ranges: Ranges,
    /// The addresses in pinned and managed memory that a copy has used.
    copied: HashSet<u64>,
    guard: Pages,
    own_handles: Storage,
}

impl World {
    pub(super) fn new(host_ranges: Ranges) -> io::Result<World> {
        let stand_ins =
            host_ranges.iter().map(|run| Ok((run.start, Pages::usable(run.end - run.start)?)));
        Ok(World {
            ledger: Ledger::default(),
            handles: HashMap::new(),
            owners: HashMap::new(),
            opaque: HashMap::new(),
            host: stand_ins.collect::<io::Result<_>>()?,
            host_ranges,
            copied: HashSet::new(),
            guard: Pages::guard(2 * PAGE)?,
            own_handles: Storage::default(),
        })
    }

    /// A handle that no call returned is an address in the program, and gets zeroed memory of its own.
    pub(super) fn handle(&mut self, handle: Handle) -> Result<u64, Obstacle> {
        let own = || Some(self.own_handles.zeroed(OWN_HANDLE_BYTES) as u64);
        self.handles.entry(handle).or_insert_with(own).ok_or(Obstacle::Orphaned)
    }

    pub(super) fn address(&self, address: u64) -> Result<u64, Obstacle> {
        match self.ledger.place(address) {
            Place::Literal => Ok(address),
            Place::Host => Ok(self.host_address(address, 1).unwrap_or(self.unreadable(address))),
            Place::Live(block, offset) => self.within(block, offset),
            Place::Stale(block, offset) => {
                let stale = self.within(block, offset)?;
                let holds_it = |live: &Block<_>| {
                    self.within(live, 0).is_ok_and(|it| stale.wrapping_sub(it) < live.info.size)
                };
                Ok(if self.ledger.blocks().any(holds_it) {
                    self.unreadable(address)
                } else {
                    stale
                })
            }
        }
    }

    /// Bytes that describe the machine or the moment: the replay's, if a call returned these.
    pub(super) fn opaque<'a>(&'a self, recorded: &'a [u8]) -> &'a [u8] {
        self.opaque.get(recorded).map_or(recorded, Vec::as_slice)
    }

    /// An address that cannot be read, aligned like `address`.
    pub(super) fn unreadable(&self, address: u64) -> u64 {
        self.guard.start() + address % PAGE
    }

    fn within(&self, block: &Block<Option<u64>>, offset: i64) -> Result<u64, Obstacle> {
        let anchor = match block.info.origin {
            Origin::Variable(symbol) => (self.handles.get(&symbol).copied().flatten())
                // SAFETY: a registered symbol is one of `own_handles`, where the runtime stores the address.
                .map(|slot| unsafe { (slot as *const u64).read_volatile() })
                .filter(|&address| address != 0),
            _ => block.data,
        };
        Ok(anchor.ok_or(Obstacle::Orphaned)?.wrapping_add_signed(offset))
    }

    fn host_address(&self, address: u64, size: u64) -> Option<u64> {
        let run = self.host_ranges.find(address).filter(|run| size <= run.end - address)?;
        Some(self.host[&run.start].start() + (address - run.start))
    }

    /// Translates what looks like addresses in `bytes`, and says whether there were any.
    pub(super) fn relocate(&self, bytes: &mut [u8], alignment: usize) -> Result<bool, Obstacle> {
        let found = self.ledger.pointers_in(bytes, alignment);
        let found: Vec<_> = (found
            .map(|(at, block, offset)| Ok((at, self.within(block, offset)?))))
        .collect::<Result<_, Obstacle>>()?;
        for (at, address) in &found {
            bytes[*at..][..size_of::<u64>()].copy_from_slice(&address.to_le_bytes());
        }
        Ok(!found.is_empty())
    }

    /// Puts the rows in `bytes` into a region, if that is memory which the CPU can write.
    pub(super) fn write(&self, region: &Region, bytes: &[u8]) {
        let Some(end) = end_of(region).filter(|_| region.size() == Some(bytes.len() as u64)) else {
            return;
        };
        let Some(start) = self.writable(region.address, end - region.address) else { return };
        for (number, row) in (0..).zip(bytes.chunks(region.width as usize)) {
            let row_start = region.address_at(number * region.width);
            if let Some(row_start) = row_start.filter(|it| it + region.width <= end) {
                let target = (start + (row_start - region.address)) as *mut u8;
                // SAFETY: the row lies in the range that `writable` vouched for.
                unsafe { ptr::copy_nonoverlapping(row.as_ptr(), target, row.len()) };
            }
        }
    }

    fn writable(&self, address: u64, size: u64) -> Option<u64> {
        let Some(block) = self.ledger.holder(address, size) else {
            return self.host_address(address, size);
        };
        let is_host_visible = match block.info.origin {
            Origin::Memory(kind) => kind.is_host_visible(),
            Origin::Variable(_) => true,
            Origin::Alias(_) | Origin::Object(_) => false,
        };
        self.address(address).ok().filter(|_| is_host_visible)
    }

    /// The first read-back of each place in pinned or managed memory that no copy brought.
    pub(super) fn shared_read_backs<'a>(
        &self,
        attachments: impl Iterator<Item = &'a Attachment>,
    ) -> Shared {
        let mut shared = Shared::new();
        for Attachment { kind, region, payload, .. } in attachments {
            if *kind == AttachmentKind::ReadBack
                && region.width == payload.size()
                && !self.copied.contains(&region.address)
                && self.ledger.holder(region.address, region.width).is_some()
                && let Some(address) = self.writable(region.address, region.width)
            {
                shared.entry(address).or_insert_with(|| payload.clone());
            }
        }
        shared
    }

    /// Whether a call gives a kernel a pointer to memory that the CPU can write.
    pub(super) fn shares_host_memory(&self, call: &Call) -> bool {
        let mut shares = false;
        walk(&call.args, |value| {
            if let Value::Arguments(arguments) = value {
                shares |=
                    arguments.iter().filter_map(pointer_argument).any(|it| self.is_shared(it));
            }
        });
        shares
    }

    fn is_shared(&self, address: u64) -> bool {
        self.ledger.holder(address, 1).is_some() && self.writable(address, 1).is_some()
    }

    pub(super) fn enter(&mut self, call: &Call, function: &Function) {
        self.ledger.enter(call, function, |_| None);
        if has_effect!(function, Effect::Writes(_)) {
            for (address, _) in self.ledger.extents(call, function) {
                if self.is_shared(address) {
                    self.copied.insert(address);
                }
            }
        }
    }

    /// Takes in what a call made. `made` is `None` if it did not succeed in the replay.
    pub(super) fn leave(&mut self, call: &Call, function: &Function, made: Option<&Counterparts>) {
        Handle::for_each_returned(call, |handle, life| self.bind(handle, life, made));
        self.opaque.extend(made.into_iter().flat_map(|made| made.opaque.clone()));
        let mut ledger = mem::take(&mut self.ledger);
        ledger.leave(call, function, |BlockInfo { origin, anchor, size }| match origin {
            Origin::Memory(MemoryKind::Registered) => self.host_address(anchor, size),
            _ => made?.words.get(&anchor).copied(),
        });
        self.ledger = ledger;
    }

    fn bind(&mut self, handle: Handle, life: Life, made: Option<&Counterparts>) {
        let counterpart = made.and_then(|made| made.words.get(&handle.value).copied());
        if life != Life::Create
            && let Some(&Some(known)) = self.handles.get(&handle)
        {
            // A list of known handles in another order, or no answer, is no reason to think again.
            let is_among = |made: &Counterparts| made.words.values().any(|&value| value == known);
            if counterpart.is_none_or(|it| it == known) || made.is_some_and(is_among) {
                return;
            }
        }
        // If a destroyed handle's value is reused here but was not on the tape, a stale use of the
        // old one must not reach the new object.
        if let Some(counterpart) = counterpart
            && let Some(previous) = self.owners.insert(counterpart, handle)
            && life == Life::Create
            && self.handles.get(&previous) == Some(&Some(counterpart))
        {
            self.handles.remove(&previous);
        }
        self.handles.insert(handle, counterpart);
    }
}
