//! The replay's counterpart of each recorded handle and address.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::{io, mem, ptr};

use hiptape_api::model::{Effect, Function, Life, MemoryKind, Property};
use hiptape_trace::{AllocationMap, Attachment, AttachmentKind, Call, Region, Value};

use super::assumed::Assumed;
use super::journal::Obstacle;
use super::lookahead::is_unawaited;
use super::storage::{Pages, Storage, is_readable};
use super::watchdog::Shared;
use crate::recorded::{
    Block, BlockInfo, Handle, Ledger, OWN_HANDLE_BYTES, Origin, PAGE, Place, Ranges, end_of,
    has_effect, walk,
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
    pub(super) ledger: Ledger<Option<u64>>,
    /// Pages that no call returned, with the counterpart that a read-back showed for each.
    pub(super) learnt: AllocationMap<u64>,
    pub(super) has_learnt: bool,
    /// The block that the call's last pointer led to.
    pub(super) last_target: Cell<Option<u64>>,
    pub(super) assumed: Rc<Assumed>,
    /// Whether device memory is at its recorded addresses.
    pub(super) is_placed: bool,
    /// Every handle that a call has returned or adopted.
    returned: HashSet<Handle>,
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
    pub(super) fn new(
        host_ranges: Ranges,
        assumed: Rc<Assumed>,
        is_placed: bool,
    ) -> io::Result<World> {
        let stand_ins =
            host_ranges.iter().map(|run| Ok((run.start, Pages::usable(run.end - run.start)?)));
        Ok(World {
            ledger: Ledger::default(),
            learnt: AllocationMap::default(),
            has_learnt: false,
            last_target: Cell::new(None),
            assumed,
            is_placed,
            returned: HashSet::new(),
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

    /// Whether a call has returned or adopted a handle.
    pub(super) fn knows(&self, handle: Handle) -> bool {
        self.returned.contains(&handle)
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

    pub(super) fn within(&self, block: &Block<Option<u64>>, offset: i64) -> Result<u64, Obstacle> {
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

    /// Puts the rows in `bytes` into a region, if that is memory which the CPU can write.
    pub(super) fn write(&self, region: &Region, bytes: &[u8]) {
        let rows = self.rows(region).filter(|_| region.size() == Some(bytes.len() as u64));
        for (target, row) in
            rows.into_iter().flatten().zip(bytes.chunks(region.width.max(1) as usize))
        {
            // SAFETY: the row lies in the range that `writable` vouched for.
            unsafe { ptr::copy_nonoverlapping(row.as_ptr(), target, row.len()) };
        }
    }

    /// The rows of a region, if that is memory which the CPU can read.
    pub(super) fn read(&self, region: &Region) -> Option<Vec<u8>> {
        let rows = self.rows(region)?;
        let mut bytes = vec![0; region.size()? as usize];
        for (source, row) in rows.zip(bytes.chunks_mut(region.width as usize)) {
            // SAFETY: as in `write`. If the device is writing there, any bytes may be read.
            unsafe { ptr::copy_nonoverlapping(source, row.as_mut_ptr(), row.len()) };
        }
        Some(bytes)
    }

    /// Where the replay has each row of a region. They end before any that lies past the last.
    fn rows(&self, region: &Region) -> Option<impl Iterator<Item = *mut u8>> {
        let (region, end) = (*region, end_of(region)?);
        let size = end.checked_sub(region.address)?;
        let start =
            self.writable(region.address, size).or_else(|| self.mapped(region.address, size))?;
        Some((0..region.size()?).step_by(region.width as usize).map_while(move |offset| {
            let row =
                region.address_at(offset).filter(|row| row.saturating_add(region.width) <= end)?;
            Some((start + (row - region.address)) as *mut u8)
        }))
    }

    /// Device memory, if the CPU can reach that of this GPU.
    fn mapped(&self, address: u64, size: u64) -> Option<u64> {
        let start = self.address(address).ok().filter(|_| self.is_on_device(address, size))?;
        is_readable(start).then_some(start)
    }

    fn is_on_device(&self, address: u64, size: u64) -> bool {
        let block = self.ledger.holder(address, size);
        block.is_some_and(|block| block.info.origin == Origin::Memory(MemoryKind::Device))
    }

    /// Whether a region is device memory that the CPU cannot reach here.
    pub(super) fn is_out_of_reach(&self, region: &Region) -> bool {
        self.is_on_device(region.address, 1) && self.rows(region).is_none()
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

    /// The first result in each place in pinned or managed memory that no copy brought.
    pub(super) fn shared_read_backs<'a>(
        &self,
        attachments: impl Iterator<Item = &'a Attachment>,
    ) -> Shared {
        let mut shared = Shared::new();
        for attachment @ Attachment { kind, region, payload, .. } in attachments {
            if (*kind == AttachmentKind::ReadBack || is_unawaited(attachment))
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
                let bytes = arguments.iter().filter_map(|it| it.value.as_ref()?.inline());
                let mut pointers = bytes.flat_map(|bytes| self.ledger.live().pointers_in(bytes, 1));
                shares |= pointers.any(|(_, address, _)| self.is_shared(address));
            }
        });
        shares
    }

    /// Whether an address is in pinned, managed or registered memory.
    pub(super) fn is_shared(&self, address: u64) -> bool {
        self.ledger.holder(address, 1).is_some() && self.writable(address, 1).is_some()
    }

    pub(super) fn enter(&mut self, call: &Call, function: &Function) {
        self.ledger.enter(call, function, |_| None);
        self.last_target.set(None);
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
        if function.has(Property::Registration) {
            walk(&call.args, |value| self.returned.extend(Handle::of(value).map(|it| it.0)));
        }
        self.opaque.extend(made.into_iter().flat_map(|made| made.opaque.clone()));
        let mut ledger = mem::take(&mut self.ledger);
        ledger.leave(call, function, |BlockInfo { origin, anchor, size }| match origin {
            Origin::Memory(MemoryKind::Registered) => self.host_address(anchor, size),
            _ => made?.words.get(&anchor).copied(),
        });
        self.ledger = ledger;
    }

    fn bind(&mut self, handle: Handle, life: Life, made: Option<&Counterparts>) {
        self.returned.insert(handle);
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
