//! Follows the making and ending of allocations, arrays, streams, events and graphs.

use hiptape_api::model::{Effect, HandleKind, MemoryKind, Path, Type};
use hiptape_api::sys;
use hiptape_trace::{AttachmentKind, CallId, Region};

use super::timeline::{Queue, QueueKind};
use super::{Call, Caller, Tracker, next_serial};
use crate::memory::mappings;

const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub(super) kind: MemoryKind,
    pub(super) device: u32,
    pub(super) serial: u64,
}

/// A `__managed__` variable. Newer runtimes give it memory only when they start.
pub(super) struct ManagedVariable {
    fat_binary: u64,
    /// Where the program holds its address.
    pointer: u64,
    size: u64,
    registration: CallId,
}

impl Tracker {
    /// Takes in an effect of a successful call that moves no bytes.
    pub(super) fn apply(&mut self, call: &mut Call, effect: &Effect) -> Option<()> {
        match effect {
            Effect::Allocates { kind, address, size } => {
                let size = match size {
                    Some(size) => call.frame.eval(size, &self.arrays).filter(|&it| it != 0)?,
                    None => self.unstated_size(call, address),
                };
                if let Some(fat_binary) = call.handle(HandleKind::FatBinary) {
                    let pointer = call.frame.locate(address, 0)?;
                    self.unplaced.push(ManagedVariable {
                        fat_binary,
                        pointer,
                        size,
                        registration: call.id,
                    });
                } else {
                    let start = call.frame.load(address).filter(|&start| start != 0)?;
                    self.allocate(call, *kind, start, size);
                }
            }
            Effect::Aliases { address, of } => {
                self.shared.add_alias(call.frame.load(address)?, call.frame.load(of)?)
            }
            Effect::MakesArray { array, element_size } => {
                self.arrays
                    .insert(call.frame.load(array)?, call.frame.eval(element_size, &self.arrays)?);
            }
            Effect::Records { event, stream } => {
                let event = call.frame.load(event).filter(|&event| event != 0)?;
                let queue = self.queue(call, Some(stream));
                self.graphs.record_event(event, queue);
                self.timeline.record(event, queue);
            }
            Effect::Awaits { stream, event } => {
                let (queue, event) = (self.queue(call, Some(stream)), call.frame.load(event)?);
                self.graphs.wait_for_event(queue, event);
                self.timeline.wait_for_event(queue, event);
            }
            Effect::BeginsCapture { stream, .. } => {
                self.graphs.begin_capture(self.queue(call, Some(stream)))
            }
            Effect::EndsCapture { stream, graph } => {
                self.graphs.end_capture(self.queue(call, Some(stream)), call.frame.load(graph));
            }
            Effect::CopiesGraph { into, from } => {
                self.graphs.copy(call.frame.load(into)?, call.frame.load(from)?)
            }
            _ => {}
        }
        Some(())
    }

    /// The size of a device variable, or of another process's memory. It matters where the CPU can read
    /// them, or they would pass for the host's.
    fn unstated_size(&self, call: &mut Call, address: &Path) -> u64 {
        if let Some(symbol) = call.handle(HandleKind::Symbol) {
            return self.variable_sizes.get(&symbol).map_or(1, |&size| size.max(1));
        }
        let start = call.frame.load(address).unwrap_or(0);
        let mapping = mappings(&(start..start.saturating_add(1))).pop().filter(|it| it.is_readable);
        let end = mapping.map_or(start + 1, |mapping| mapping.range.end);
        self.allocations.find_next(start, end - start).map_or(end, |next| next.start) - start
    }

    pub(super) fn add_variable(&mut self, call: &mut Call) -> Option<()> {
        let size = call.frame.field(call.plan.variable_size?)?;
        self.variable_sizes.insert(call.handle(HandleKind::Symbol)?, size);
        Some(())
    }

    fn allocate(&mut self, call: &Call, kind: MemoryKind, start: u64, size: u64) {
        // A variable may be named again, with less known about it, or lie in managed memory.
        if kind == MemoryKind::Global
            && self.allocations.find(start).is_some_and(|known| known.size >= size)
        {
            return;
        }
        self.allocations.insert(
            start,
            size,
            Owner { kind, device: call.caller.device, serial: next_serial() },
        );
        if kind.is_host_visible() {
            self.shared.add(start, size);
        } else if kind == MemoryKind::Device {
            self.mapped.add(start, size);
        }
    }

    /// Attaches each managed variable that has got its memory, so that the tape has its address.
    pub(super) fn place_variables(&mut self, call: &mut Call) {
        for variable in std::mem::take(&mut self.unplaced) {
            let Some(start @ 1..) = call.frame.memory.integer(variable.pointer, size_of::<usize>())
            else {
                self.unplaced.push(variable);
                continue;
            };
            self.allocate(call, MemoryKind::Managed, start, variable.size);
            self.reach.add_variable(start);
            let region = Region::linear(start, variable.size);
            call.attach(AttachmentKind::HostWrite, region, Some(variable.registration));
        }
    }

    /// Ends an allocation, unless another thread has been given its address already.
    pub(super) fn free(&mut self, start: u64, serial: u64) {
        if self.allocations.find(start).is_some_and(|found| found.data.serial == serial)
            && let Some(allocation) = self.allocations.remove(start)
        {
            let range = start..start.saturating_add(allocation.size);
            self.shared.remove(start);
            self.reach.forget(start);
            self.reach.overwrite(&range);
            if allocation.data.kind != MemoryKind::Registered {
                self.pending.forget(range);
            }
        }
    }

    /// Forgets a device's memory, whose addresses may become the host's.
    pub(super) fn reset(&mut self, device: u32) {
        let own = self
            .allocations
            .iter()
            .filter(|it| (it.data.kind, it.data.device) == (MemoryKind::Device, device));
        for start in own.map(|allocation| allocation.start).collect::<Vec<_>>() {
            self.allocations.remove(start);
        }
    }

    pub(super) fn follow_device(&mut self, call: &mut Call) {
        let frame = &mut call.frame;
        self.contexts.follow(call.plan.function, &mut call.caller.device, |param| {
            let value = frame.field(param)?;
            match param.ty {
                Type::Pointer { to, .. } => frame.memory.integer(value, to.size()),
                _ => Some(value),
            }
        });
    }

    pub(super) fn add_stream(&mut self, call: &mut Call) -> Option<()> {
        let place = call.frame.field(call.plan.new_stream?)?;
        let handle = call.frame.memory.integer(place, size_of::<usize>())?;
        let flags =
            call.plan.function.params.field("flags").and_then(|param| call.frame.field(param));
        let is_blocking = flags.unwrap_or(0) & u64::from(sys::hipStreamNonBlocking) == 0;
        let kind = if is_blocking { QueueKind::Blocking } else { QueueKind::NonBlocking };
        self.streams
            .insert(handle, Queue { device: call.caller.device, kind: kind(next_serial()) });
        Some(())
    }

    pub(super) fn destroy(&mut self, kind: HandleKind, handle: u64) {
        match kind {
            HandleKind::Array | HandleKind::Mipmap => _ = self.arrays.remove(&handle),
            HandleKind::Event => self.timeline.forget_event(handle),
            HandleKind::Exec | HandleKind::Graph => self.graphs.destroy(handle),
            HandleKind::FatBinary => self.unplaced.retain(|variable| variable.fat_binary != handle),
            HandleKind::Node => self.graphs.destroy_node(handle),
            HandleKind::Stream => {
                if let Some(queue) = self.streams.remove(&handle) {
                    self.graphs.end_capture(queue, None);
                }
            }
            _ => {}
        }
    }

    pub(super) fn queue(&self, call: &mut Call, stream: Option<&Path>) -> Queue {
        let handle = stream.and_then(|stream| call.frame.load(stream));
        self.queue_of(call, handle.unwrap_or(0))
    }

    pub(super) fn queue_of(&self, call: &Call, handle: u64) -> Queue {
        let Caller { device, serial, .. } = *call.caller;
        let kind = match handle {
            0 if call.plan.has_per_thread_stream => QueueKind::Blocking(serial),
            PER_THREAD_STREAM => QueueKind::Blocking(serial),
            0 | LEGACY_STREAM => QueueKind::Null,
            _ => match self.streams.get(&handle) {
                Some(&queue) => return queue,
                // An event that was never recorded, or a bad handle: nothing is waited for.
                None => QueueKind::NonBlocking(serial),
            },
        };
        Queue { device, kind }
    }
}
