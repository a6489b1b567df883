//! What each address of the recorded process leads to, call by call.

use std::collections::HashMap;

use hiptape_api::model::{
    Effect, Function, HandleKind, Life, MemoryKind, Path, Property, Scope, Span,
};
use hiptape_trace::{AddressSpace, AllocationMap, Call, CallId, Region, Value};

use super::{Handle, is_literal, walk};

/// How a block came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A call allocated or registered it.
    Memory(MemoryKind),
    /// It is the device's view of the host block that starts here.
    Alias(u64),
    /// It is a texture or a surface, whose handle kernels take as if it were a pointer.
    Object(HandleKind),
    /// It is a managed variable, whose address the runtime stored behind this symbol.
    Variable(Handle),
}

/// A block, as a call makes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockInfo {
    pub(crate) origin: Origin,
    /// The address that the program got. Offsets count from here.
    pub(crate) anchor: u64,
    pub(crate) size: u64,
}

/// Addresses that the runtime knows, with whatever the ledger's user keeps about them.
#[derive(Clone, Debug)]
pub(crate) struct Block<T> {
    pub(crate) info: BlockInfo,
    pub(crate) data: T,
}

/// What an address leads to.
pub(crate) enum Place<'a, T> {
    /// A block, at this offset.
    Live(&'a Block<T>, i64),
    /// A block that was freed, at this offset.
    Stale(&'a Block<T>, i64),
    /// The program's own memory.
    Host,
    /// Nothing, in any process.
    Literal,
}

/// The blocks of a process. [`enter`](Self::enter) and [`leave`](Self::leave) take it through a tape.
pub(crate) struct Ledger<T> {
    space: AddressSpace<Block<T>>,
    /// The bytes per element of each array, and the bytes of each device variable, by handle.
    sizes: HashMap<u64, u64>,
    /// The symbols of the managed variables whose address has not shown yet.
    variables: HashMap<CallId, Handle>,
}

impl<T> Default for Ledger<T> {
    fn default() -> Self {
        Ledger { space: AddressSpace::default(), sizes: HashMap::new(), variables: HashMap::new() }
    }
}

impl<T> Ledger<T> {
    pub(crate) fn place(&self, address: u64) -> Place<'_, T> {
        let offset = |block: &Block<T>| address.wrapping_sub(block.info.anchor) as i64;
        if is_literal(address) {
            Place::Literal
        } else if let Some(found) = self.live().find(address) {
            Place::Live(&found.data, offset(&found.data))
        } else if let Some(found) = self.freed().find(address) {
            Place::Stale(&found.data, offset(&found.data))
        } else if let Some(found) = self.live().find_or_end(address) {
            Place::Live(&found.data, offset(&found.data))
        } else {
            Place::Host
        }
    }

    /// The live block that holds all of `size` bytes at `address`.
    pub(crate) fn holder(&self, address: u64, size: u64) -> Option<&Block<T>> {
        let found = self.live().find(address)?;
        (size <= found.size - (address - found.start)).then_some(&found.data)
    }

    /// What looks like pointers to live blocks in `bytes`, at multiples of `alignment`: for each its
    /// position, its block and the offset there.
    pub(crate) fn pointers_in<'a>(
        &'a self,
        bytes: &'a [u8],
        alignment: usize,
    ) -> impl Iterator<Item = (usize, &'a Block<T>, i64)> {
        // Smaller numbers are far more often counts than addresses.
        let found = self.live().pointers_in(bytes, alignment).filter(|found| found.1 >= 1 << 32);
        found.map(|(position, address, found)| {
            (position, &found.data, address.wrapping_sub(found.data.info.anchor) as i64)
        })
    }

    pub(crate) fn live(&self) -> &AllocationMap<Block<T>> {
        self.space.live()
    }

    pub(crate) fn freed(&self) -> &AllocationMap<Block<T>> {
        self.space.freed()
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block<T>> {
        self.live().iter().map(|found| &found.data)
    }

    /// Learns what must be known before a call's arguments are looked up. `make` gives the data of
    /// each new block.
    pub(crate) fn enter(
        &mut self,
        call: &Call,
        function: &Function,
        mut make: impl FnMut(BlockInfo) -> T,
    ) {
        for attachment in &call.attachments {
            if let Some(symbol) = attachment.origin.and_then(|id| self.variables.remove(&id)) {
                let Region { address: anchor, width: size, .. } = attachment.region;
                self.add(
                    anchor,
                    BlockInfo { origin: Origin::Variable(symbol), anchor, size },
                    &mut make,
                );
            }
        }
        // A copy that worked shows that a freed block's addresses are the program's own by now.
        if call.succeeded() {
            for (address, _) in self.extents(call, function) {
                self.space.seen_in_use(address);
            }
        }
    }

    /// Learns what a call did. `make` gives the data of each new block.
    pub(crate) fn leave(
        &mut self,
        call: &Call,
        function: &Function,
        mut make: impl FnMut(BlockInfo) -> T,
    ) {
        if !call.succeeded() {
            return;
        }
        let mut symbol = None;
        walk(&call.args, |value| match Handle::of(value) {
            Some((handle, _)) if handle.kind == HandleKind::Symbol => symbol = Some(handle),
            Some((handle, Life::Destroy)) if is_object(handle) => {
                self.space.free(handle.value, |_| true)
            }
            _ => {}
        });
        Handle::for_each_returned(call, |handle, life| {
            if life == Life::Create && is_object(handle) {
                let origin = Origin::Object(handle.kind);
                self.add(
                    handle.value,
                    BlockInfo { origin, anchor: handle.value, size: 0 },
                    &mut make,
                );
            }
        });
        if function.has(Property::RegistersVariable) {
            let size = call.args.get("size").and_then(Value::bits);
            self.sizes.extend(symbol.map(|symbol| symbol.value).zip(size));
        }
        for effect in function.effects {
            self.apply(call, effect, symbol, &mut make);
        }
    }

    fn apply(
        &mut self,
        call: &Call,
        effect: &Effect,
        symbol: Option<Handle>,
        make: &mut impl FnMut(BlockInfo) -> T,
    ) -> Option<()> {
        let mut values = Values { call, index: 0, sizes: &self.sizes };
        match effect {
            Effect::Allocates { kind, address, size } => {
                let &Value::Address(anchor) = call.at(address, 0)? else {
                    self.variables.insert(call.id, symbol?);
                    return None;
                };
                let size = match size {
                    Some(size) => size.eval(&mut values).filter(|&size| size != 0)?,
                    None => symbol.and_then(|it| self.sizes.get(&it.value).copied()).unwrap_or(0),
                };
                let is_known = *kind == MemoryKind::Global && self.holder(anchor, size).is_some();
                if !is_known {
                    self.add(
                        anchor,
                        BlockInfo { origin: Origin::Memory(*kind), anchor, size },
                        make,
                    );
                }
            }
            Effect::Aliases { address, of } => {
                let (anchor, of) = (call.load(address, 0)?, call.load(of, 0)?);
                if !is_literal(anchor) {
                    self.space.alias(anchor, of, |host| {
                        let info = BlockInfo {
                            origin: Origin::Alias(host.start),
                            anchor,
                            size: host.size,
                        };
                        Block { info, data: make(info) }
                    });
                }
            }
            Effect::Frees(address) => self.space.free(call.load(address, 0)?, |block| {
                block.info.origin == Origin::Memory(MemoryKind::Registered)
            }),
            Effect::MakesArray { array, element_size } => {
                let size = element_size.eval(&mut values)?;
                self.sizes.insert(call.load(array, 0)?, size);
            }
            _ => {}
        }
        Some(())
    }

    fn add(&mut self, start: u64, info: BlockInfo, make: &mut impl FnMut(BlockInfo) -> T) {
        if !is_literal(start) {
            self.space.allocate(start, info.size, Block { info, data: make(info) });
        }
    }

    /// The memory that a call copies or registers, or would if it succeeded: each address that it
    /// was given, and the bytes from there to the last that it touches.
    pub(crate) fn extents(&self, call: &Call, function: &Function) -> Vec<(u64, u64)> {
        let mut extents = Vec::new();
        let values = |index| Values { call, index, sizes: &self.sizes };
        for effect in function.effects {
            match effect {
                Effect::Reads(span) | Effect::Writes(span) => {
                    let count = span.each.map_or(Some(1), |each| each.eval(&mut values(0)));
                    // A count may claim more than the array behind it held.
                    let indices = (0..count.unwrap_or(0) as usize)
                        .take_while(|&index| index == 0 || has_element(call, &span.address, index));
                    extents.extend(indices.filter_map(|index| extent(span, &mut values(index))));
                }
                Effect::Allocates { kind: MemoryKind::Registered, address, size: Some(size) } => {
                    extents.extend(call.load(address, 0).zip(size.eval(&mut values(0))));
                }
                _ => {}
            }
        }
        extents
    }
}

fn is_object(handle: Handle) -> bool {
    matches!(handle.kind, HandleKind::Texture | HandleKind::Surface)
}

/// Whether the list that a path starts at has an element at `index`.
fn has_element(call: &Call, path: &Path, index: usize) -> bool {
    let list = Path { steps: &path.steps[..1], bytes: path.bytes };
    matches!(call.at(&list, 0), Some(Value::List(items)) if index < items.len())
}

fn extent(span: &Span, values: &mut Values<'_>) -> Option<(u64, u64)> {
    if span.when.is_some_and(|when| when.eval(values).is_none_or(|test| test == 0)) {
        return None;
    }
    let region = Region {
        address: span.offset.eval(values)?,
        width: span.width.eval(values)?,
        rows: span.rows.eval(values)?,
        pitch: span.pitch.eval(values)?,
        slices: span.slices.eval(values)?,
        slice_pitch: span.slice_pitch.eval(values)?,
    };
    Some((values.load(&span.address)?, end_of(&region)?))
}

/// The address after a region's last byte, unless it is empty or runs past all addresses.
pub(crate) fn end_of(region: &Region) -> Option<u64> {
    region.address_at(region.size()?.checked_sub(1)?)?.checked_add(1)
}

struct Values<'a> {
    call: &'a Call,
    index: usize,
    sizes: &'a HashMap<u64, u64>,
}

impl Scope for Values<'_> {
    fn load(&mut self, path: &Path) -> Option<u64> {
        self.call.load(path, self.index)
    }

    fn element_size(&mut self, array: u64) -> Option<u64> {
        self.sizes.get(&array).copied()
    }
}
