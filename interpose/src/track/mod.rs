//! Works out which host memory belongs with a call, and when it can be read without waiting.
//!
//! It goes by the program's calls alone, never by what the device happens to have finished, so the
//! same program gets the same attachments on every runtime.

mod blocks;
mod call;
mod graphs;
mod pending;
mod resources;
mod shared;
mod timeline;

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hiptape_api::model::{Effect, HandleKind, MemoryKind, Path, Span};
use hiptape_trace::{AllocationMap, AttachmentKind, CallId, Region};

pub(crate) use self::call::{Call, Caller, Outcome, Transfer};
use self::graphs::{Graphs, Work};
use self::pending::Pending;
use self::resources::{ManagedVariable, Owner};
use self::shared::Shared;
use self::timeline::{Marks, Queue, Timeline};

/// Uploads up to this size are searched for pointers to shared memory.
const MAX_POINTER_TABLE: u64 = 64 << 10;

/// Tells apart things that may have the same handle or address.
fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// What was true when a call was entered. Other threads may add work and reuse addresses meanwhile.
#[derive(Default)]
pub(crate) struct Underway {
    /// The stream that gets its work.
    queue: Option<Queue>,
    work: Work,
    /// The shared allocations that its work can reach.
    held: Vec<u64>,
    /// The work that has finished if it succeeds.
    awaited: Marks,
    /// The work that has finished if it turns out to copy to or from the host before it returns.
    before_copy: Marks,
    /// The allocation that it frees.
    freed: Option<(u64, Owner)>,
}

#[derive(Default)]
pub(crate) struct Tracker {
    allocations: AllocationMap<Owner>,
    unplaced: Vec<ManagedVariable>,
    /// The bytes per element of each array.
    arrays: BTreeMap<u64, u64>,
    streams: BTreeMap<u64, Queue>,
    timeline: Timeline,
    pending: Pending,
    shared: Shared,
    graphs: Graphs,
}

impl Tracker {
    pub(crate) fn has_nothing_to_follow(&self) -> bool {
        self.timeline.is_idle() && self.unplaced.is_empty() && self.shared.is_empty()
    }

    /// Whether work that is given these bytes has nothing to do with host memory, or with work that has.
    #[inline]
    pub(crate) fn can_ignore(&self, handed_over: &[u8]) -> bool {
        let reaches_shared =
            || self.shared.exposed().next().or_else(|| self.shared.targets(handed_over, 1).next());
        self.timeline.is_idle()
            && self.unplaced.is_empty()
            && (self.shared.is_empty() || reaches_shared().is_none())
    }

    /// Takes in a call that is about to run. `handed_over` has the bytes of its arguments, and of
    /// those that were staged for it.
    pub(crate) fn before(&mut self, call: &mut Call, handed_over: &mut Vec<u8>) -> Underway {
        if !self.unplaced.is_empty() && !call.plan.concerns_code {
            self.place_variables(call);
        }
        let mut underway = Underway::default();
        let effects = call.plan.function.effects;
        if call.plan.hands_over_pointers && !effects.is_empty() {
            if !self.shared.is_empty() {
                underway.work.pointers.extend(self.shared.targets(handed_over, 1));
            }
            handed_over.clear();
        }
        let mut runs_kernels = false;
        for effect in effects {
            match effect {
                Effect::Enqueues(stream) => {
                    underway.queue = Some(self.queue(call, stream.as_ref()))
                }
                Effect::Launches => runs_kernels = true,
                Effect::LaunchesGraph(exec) => {
                    runs_kernels = true;
                    underway.work = self.graphs.work(call.frame.load(exec).unwrap_or(0));
                }
                Effect::Frees(address) => {
                    let found =
                        call.frame.load(address).and_then(|address| self.allocations.find(address));
                    underway.freed = found.map(|found| (found.start, found.data));
                }
                _ => {}
            }
        }
        match underway.queue {
            Some(queue) if self.graphs.capture(queue).is_none() => {
                self.prepare(call, &mut underway, runs_kernels)
            }
            None if !self.timeline.is_idle() => {
                effects.iter().for_each(|it| self.note_waiting(call, it, &mut underway))
            }
            _ => {}
        }
        // Once the runtime has ended a handle, another thread may be given the same.
        if let Some((kind, param)) = call.plan.destroys
            && let Some(handle) = call.frame.field(param)
        {
            self.destroy(kind, handle);
        }
        underway
    }

    /// Attaches the host memory that work may overwrite as soon as it is started.
    fn prepare(&mut self, call: &mut Call, underway: &mut Underway, runs_kernels: bool) {
        for (region, origin) in mem::take(&mut underway.work.reads) {
            self.upload(call, region, Some(origin));
        }
        let mut roots = mem::take(&mut underway.work.pointers);
        if runs_kernels {
            roots.extend(self.shared.exposed());
        }
        if !roots.is_empty() {
            underway.held = self.shared.hold(call, roots, &self.pending);
        }
    }

    fn note_waiting(&self, call: &mut Call, effect: &Effect, underway: &mut Underway) {
        match effect {
            Effect::Waits(None) => {
                underway.awaited = self.timeline.up_to_device(call.caller.device)
            }
            Effect::Waits(Some(handle)) | Effect::Polls(handle) => {
                let event =
                    call.frame.load(handle).and_then(|event| self.timeline.up_to_event(event));
                underway.awaited = event
                    .unwrap_or_else(|| self.timeline.up_to_stream(self.queue(call, Some(handle))));
            }
            Effect::Frees(_) => {
                if let Some((_, Owner { kind, device, .. })) = underway.freed
                    && matches!(kind, MemoryKind::Device | MemoryKind::Pinned | MemoryKind::Managed)
                {
                    underway.awaited = self.timeline.up_to_device(device);
                }
            }
            Effect::Reads(_) | Effect::Writes(_) => {
                let stream = call.handle(HandleKind::Stream).unwrap_or(0);
                underway.before_copy = self.timeline.up_to_stream(self.queue_of(call, stream));
            }
            _ => {}
        }
    }

    /// Takes in a call that has returned.
    pub(crate) fn after(&mut self, call: &mut Call, underway: Underway, outcome: Outcome) {
        let Underway { queue, mut work, held, mut awaited, before_copy, freed } = underway;
        let effects = call.plan.function.effects;
        if outcome != Outcome::Success {
            self.shared.release(call, held, None);
            if let (Outcome::BrokenCapture, [Effect::EndsCapture { stream, .. }]) =
                (outcome, effects)
            {
                self.graphs.end_capture(self.queue(call, Some(stream)), None);
            }
            return;
        }

        if let Some((start, owner)) = freed {
            self.free(start, owner.serial);
        }
        let mut node = None;
        for effect in effects {
            match effect {
                Effect::Reads(span) | Effect::Writes(span) => {
                    let is_read = matches!(effect, Effect::Reads(_));
                    let regions = if is_read { &mut work.reads } else { &mut work.writes };
                    self.add_host_regions(call, span, regions);
                    // A copy node touches its spans, and no more of the memory around them.
                    if !regions.is_empty() {
                        work.pointers.clear();
                    }
                }
                Effect::Defers { node: path, .. } => node = Some(path),
                Effect::EmbedsGraph { node: path, child } => {
                    node = Some(path);
                    work = self.graphs.work(call.frame.load(child).unwrap_or(0));
                }
                _ => {}
            }
        }
        match (node, queue) {
            (Some(node), _) => self.defer(call, node, work),
            (None, Some(queue)) => self.enqueue(call, queue, work, held),
            (None, None) => {
                if !(work.reads.is_empty() && work.writes.is_empty()) {
                    awaited.extend(before_copy.iter());
                }
                work.reads.into_iter().for_each(|(region, _)| self.upload(call, region, None));
                self.finish(call, &awaited);
                let kind = AttachmentKind::ReadBack;
                call.transfers.extend(work.writes.into_iter().map(|(region, _)| Transfer {
                    kind,
                    region,
                    origin: None,
                }));
            }
        }
        for effect in effects {
            self.apply(call, effect);
        }
        self.add_stream(call);
        if call.plan.resets_device {
            self.reset(call.caller.device);
        }
    }

    fn add_host_regions(&self, call: &mut Call, span: &Span, found: &mut Vec<(Region, CallId)>) {
        for region in call.frame.regions(span, &self.arrays) {
            let address = self.shared.host_address(region.address);
            // The CPU can read some GPUs' memory, so being readable does not make memory the host's.
            if self.allocations.find(address).is_none_or(|found| found.data.kind.is_host_visible())
            {
                found.push((Region { address, ..region }, call.id));
            }
        }
    }

    fn is_being_written(&self, region: &Region) -> bool {
        self.shared.is_busy(region.address) || self.pending.is_writing(region)
    }

    /// Attaches what a copy reads, unless earlier work is still to put it there.
    fn upload(&mut self, call: &mut Call, region: Region, origin: Option<CallId>) {
        if self.is_being_written(&region) {
            return;
        }
        call.transfers.push(Transfer { kind: AttachmentKind::Upload, region, origin });
        if !self.shared.is_empty()
            && region.size() == Some(region.width)
            && region.width <= MAX_POINTER_TABLE
            && let Some(bytes) = call.frame.memory.bytes(region.address, region.width as usize)
        {
            self.shared.expose(&bytes);
        }
    }

    fn defer(&mut self, call: &mut Call, node: &Path, work: Work) {
        let Some(node) = call.frame.load(node) else { return };
        let exec = call.handle(HandleKind::Exec);
        if let (None, Some(graph)) = (exec, call.handle(HandleKind::Graph)) {
            self.graphs.adopt_node(node, graph);
        }
        self.graphs.set_node(node, exec, work);
    }

    fn enqueue(&mut self, call: &mut Call, queue: Queue, work: Work, held: Vec<u64>) {
        if let Some(capture) = self.graphs.capture(queue) {
            capture.add(&work);
            return self.shared.release(call, held, None);
        }
        if !self.timeline.is_idle() {
            self.timeline.enqueue(queue);
        }
        work.reads.into_iter().for_each(|(region, _)| self.upload(call, region, None));
        for (region, origin) in work.writes {
            self.pending.add(region, origin, self.timeline.mark(queue));
        }
        if !held.is_empty() {
            self.shared.release(call, held, Some(self.timeline.mark(queue)));
        }
    }

    /// Attaches what the work that the program has waited for left in host memory.
    fn finish(&mut self, call: &mut Call, finished: &Marks) {
        if finished.is_empty() {
            return;
        }
        self.timeline.finish(finished);
        let downloads = self.pending.finish(finished);
        self.shared.finish(call, finished, &self.pending);
        let settled = downloads.iter().filter(|download| !self.is_being_written(&download.region));
        let kind = AttachmentKind::ReadBack;
        call.transfers.extend(settled.map(|it| Transfer {
            kind,
            region: it.region,
            origin: Some(it.origin),
        }));
    }
}
