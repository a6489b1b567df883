//! Works out which host memory belongs with a call, and when it can be read without waiting.
//!
//! It goes by the program's calls alone, never by what the device happens to have finished, so the
//! same program gets the same uploads and read-backs on every runtime. Only `samples` depend on timing.

mod blocks;
mod call;
mod dirty;
mod graphs;
mod host_functions;
mod mapped;
mod pending;
mod reach;
mod resources;
mod samples;
mod shared;
mod timeline;
mod watching;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hiptape_api::model::{Effect, HandleKind, MemoryKind, Path, Span};
use hiptape_trace::{AllocationMap, AttachmentKind, CallId, Contexts, Region};

pub(crate) use self::call::{Call, Caller, Outcome, Transfer};
use self::graphs::{Graphs, Work};
use self::host_functions::{HostFunctions, Position};
use self::mapped::Mapped;
use self::pending::{Pending, extent, is_dense};
use self::reach::Reach;
use self::resources::{ManagedVariable, Owner};
use self::samples::{Key, Sampler};
use self::shared::Shared;
use self::timeline::{Marks, Queue, Timeline};
use crate::callbacks::Enqueued;

/// An upload is searched for pointers this many bytes at a time.
const SEARCHED_AT_ONCE: usize = 256 << 10;

/// Tells apart things that may have the same handle or address.
fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// What was true when a call was entered. Other threads may add work and reuse addresses meanwhile.
#[derive(Default)]
pub(crate) struct Entered {
    /// The stream that gets its work.
    queue: Option<Queue>,
    work: Work,
    /// The shared allocations that its work can reach.
    held: Vec<u64>,
    /// The ranges that are sampled until its work is waited for.
    watched: Vec<Key>,
    /// The host callback that it puts on a stream.
    callback: Option<Enqueued>,
    /// Whether it launches a graph that may have host nodes.
    runs_host_nodes: bool,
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
    /// The bytes of each device variable, by its symbol.
    variable_sizes: BTreeMap<u64, u64>,
    streams: BTreeMap<u64, Queue>,
    timeline: Timeline,
    pending: Pending,
    shared: Shared,
    mapped: Mapped,
    reach: Reach,
    graphs: Graphs,
    contexts: Contexts,
    sampler: Sampler,
    host_functions: HostFunctions,
    callback_runs: u64,
    /// The samples of host callbacks, which go with the next call.
    undelivered: Vec<Transfer>,
}

impl Tracker {
    pub(crate) fn has_nothing_to_follow(&self) -> bool {
        self.is_idle() && self.shared.is_empty()
    }

    fn is_idle(&self) -> bool {
        self.timeline.is_idle()
            && self.mapped.is_empty()
            && self.unplaced.is_empty()
            && self.undelivered.is_empty()
    }

    /// Whether work that is given these bytes has nothing to do with host memory, or with work that has.
    #[inline]
    pub(crate) fn can_ignore(&self, handed_over: &[u8]) -> bool {
        self.is_idle()
            && (self.shared.is_empty()
                || (self.reach.is_empty()
                    && self.shared.targets(handed_over, |_| false).is_empty()))
    }

    /// Takes in a call that is about to run. `handed_over` has the bytes of its arguments, and of
    /// those that were staged for it.
    pub(crate) fn before(&mut self, call: &mut Call, handed_over: &mut Vec<u8>) -> Entered {
        self.deliver(call, false);
        if !self.unplaced.is_empty() && !call.plan.concerns_code {
            self.place_variables(call);
        }
        let mut entered = Entered::default();
        let effects = call.plan.function.effects;
        let may_read = |it: &Effect| matches!(it, Effect::Enqueues(_) | Effect::Reads(_));
        if !self.mapped.is_empty() && effects.iter().any(may_read) {
            self.mapped.before_work(call, self.timeline.is_idle());
            self.mapped.hand_over(handed_over);
        }
        if call.plan.hands_over_pointers && !effects.is_empty() {
            if !self.shared.is_empty() {
                entered.work.pointers = self.reached_by(call, handed_over);
            }
            handed_over.clear();
        }
        let mut runs_kernels = false;
        for effect in effects {
            match effect {
                Effect::Enqueues(stream) => entered.queue = Some(self.queue(call, stream.as_ref())),
                Effect::Launches => runs_kernels = true,
                Effect::LaunchesGraph(exec) => {
                    runs_kernels = true;
                    entered.runs_host_nodes = self.host_functions.are_in_graphs;
                    entered.work = self.graphs.work(call.frame.load(exec).unwrap_or(0));
                }
                Effect::Writes(span) if !self.shared.is_empty() => {
                    self.host_regions(call, span)
                        .iter()
                        .for_each(|it| self.pending.start(call.id, it));
                }
                Effect::Frees(address) => {
                    let found =
                        call.frame.load(address).and_then(|address| self.allocations.find(address));
                    entered.freed = found.map(|found| (found.start, found.data));
                    if let Some(range) = found.and_then(|found| self.shared.range(found.start)) {
                        self.sampler.end(range, call.frame.memory, call.transfers);
                    } else if let Some((start, _)) = entered.freed {
                        self.mapped.end(call, start..start + 1);
                    }
                }
                _ => {}
            }
        }
        match entered.queue {
            Some(queue) if self.graphs.capture(queue).is_none() => {
                self.prepare(call, &mut entered, queue, runs_kernels)
            }
            None if !self.timeline.is_idle() => {
                effects.iter().for_each(|it| self.note_waiting(call, it, &mut entered));
                if !(entered.awaited.is_empty() && entered.before_copy.is_empty()) {
                    self.sampler.glance(call.frame.memory, call.transfers);
                }
            }
            _ => {}
        }
        if call.plan.has_callbacks && entered.callback.is_none() {
            self.host_functions.are_in_graphs = true;
        }
        if call.plan.may_end_program {
            self.sampler.end(0..u64::MAX, call.frame.memory, call.transfers);
            self.mapped.end(call, 0..u64::MAX - 1);
        }
        // Once the runtime has ended a handle, another thread may be given the same.
        if let Some((kind, param)) = call.plan.destroys
            && let Some(handle) = call.frame.field(param)
        {
            self.destroy(kind, handle);
        }
        entered
    }

    /// The shared allocations that pointers in `bytes` lead into. Those that they only come near may
    /// as well be the program's other memory, and are followed like stored pointers.
    fn reached_by(&mut self, call: &Call, bytes: &[u8]) -> Vec<u64> {
        let is_free = |address| self.allocations.find(address).is_none();
        let (inside, near): (Vec<_>, Vec<_>) =
            self.shared.targets(bytes, is_free).into_iter().partition(|&(_, is_inside)| is_inside);
        near.into_iter().for_each(|(start, _)| self.reach.may_be_stored(start, call.caller.serial));
        inside.into_iter().map(|(start, _)| start).collect()
    }

    /// Attaches the host memory that work may overwrite as soon as it is started.
    fn prepare(
        &mut self,
        call: &mut Call,
        entered: &mut Entered,
        queue: Queue,
        runs_kernels: bool,
    ) {
        self.sampler.glance(call.frame.memory, call.transfers);
        entered.callback = Enqueued::by(call.plan, &mut call.frame);
        if entered.callback.is_some() || entered.runs_host_nodes {
            self.timeline.enqueue(queue);
            let before = self.timeline.own(queue);
            match entered.callback {
                Some(callback) => {
                    let position = Position { queue: Some(queue), before, origin: Some(call.id) };
                    self.host_functions.enqueue(callback, position);
                }
                None => self.host_functions.launch_graph((queue, u64::MAX), before),
            }
        }
        for (region, origin) in mem::take(&mut entered.work.reads) {
            self.watch_copy(call, entered, (region, true), true);
            self.upload(call, region, Some(origin));
        }
        self.watch_graph(call, entered);
        for effect in call.plan.function.effects {
            let (Effect::Reads(span) | Effect::Writes(span)) = effect else { continue };
            let is_source = matches!(effect, Effect::Reads(_));
            for region in self.host_regions(call, span) {
                self.watch_copy(call, entered, (region, is_source), false);
            }
        }
        for (region, _) in &entered.work.writes {
            self.unwatch_stored(region.address);
            self.pending.start(call.id, region);
        }

        let mut roots = mem::take(&mut entered.work.pointers);
        if runs_kernels {
            roots.extend(self.reach.for_launch());
        }
        if !roots.is_empty() {
            entered.held = self.shared.hold(call, roots, &self.pending);
            self.watch_held(call, entered, queue);
        }
        if runs_kernels {
            self.watch_stored(call, entered, queue);
            entered.held.iter().for_each(|&it| self.reach.may_be_stored(it, call.caller.serial));
        }
        self.sampler.copy_for_callbacks(&entered.watched, call.frame.memory, call.transfers);
    }

    fn note_waiting(&self, call: &mut Call, effect: &Effect, entered: &mut Entered) {
        match effect {
            Effect::Waits(None) => entered.awaited = self.timeline.up_to_device(call.caller.device),
            Effect::Waits(Some(handle)) | Effect::Polls(handle) => {
                let event =
                    call.frame.load(handle).and_then(|event| self.timeline.up_to_event(event));
                entered.awaited = event
                    .unwrap_or_else(|| self.timeline.up_to_stream(self.queue(call, Some(handle))));
            }
            Effect::Frees(_) => {
                if let Some((_, Owner { kind, device, .. })) = entered.freed
                    && matches!(kind, MemoryKind::Device | MemoryKind::Pinned | MemoryKind::Managed)
                {
                    entered.awaited = self.timeline.up_to_device(device);
                }
            }
            Effect::Reads(_) | Effect::Writes(_) => {
                let stream = call.handle(HandleKind::Stream).unwrap_or(0);
                entered.before_copy = self.timeline.up_to_stream(self.queue_of(call, stream));
            }
            _ => {}
        }
    }

    /// Takes in a call that has returned.
    pub(crate) fn after(&mut self, call: &mut Call, mut entered: Entered, outcome: Outcome) {
        self.deliver(call, true);
        self.pending.returned(call.id);
        let mut work = mem::take(&mut entered.work);
        let effects = call.plan.function.effects;
        if outcome != Outcome::Success {
            if let Some(callback) = entered.callback {
                self.host_functions.cancel(callback, call.id);
            }
            self.release(call, &mut entered, false);
            if let (Outcome::BrokenCapture, [Effect::EndsCapture { stream, .. }]) =
                (outcome, effects)
            {
                self.graphs.end_capture(self.queue(call, Some(stream)), None);
            }
            return;
        }

        if let Some((start, owner)) = entered.freed {
            self.free(start, owner.serial);
        }
        let mut node = None;
        for effect in effects {
            match effect {
                Effect::Reads(span) | Effect::Writes(span) => {
                    let is_read = matches!(effect, Effect::Reads(_));
                    let regions = if is_read { &mut work.reads } else { &mut work.writes };
                    for region in self.host_regions(call, span) {
                        regions.push((region, call.id));
                        if !is_read {
                            self.unwatch_stored(region.address);
                        }
                    }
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
        match (node, entered.queue) {
            (Some(node), _) => self.defer(call, node, work),
            (None, Some(queue)) => self.enqueue(call, queue, work, &mut entered),
            (None, None) => {
                if !(work.reads.is_empty() && work.writes.is_empty()) {
                    entered.awaited.extend(entered.before_copy.iter());
                }
                work.reads.into_iter().for_each(|(region, _)| self.upload(call, region, None));
                self.finish(call, &entered.awaited);
                for (region, _) in work.writes {
                    call.attach(AttachmentKind::ReadBack, region, None);
                }
            }
        }
        for effect in effects {
            self.apply(call, effect);
        }
        self.follow_device(call);
        self.add_stream(call);
        self.add_variable(call);
        if call.plan.resets_device {
            self.reset(call.caller.device);
        }
    }

    fn host_regions(&self, call: &mut Call, span: &Span) -> Vec<Region> {
        let regions = call.frame.regions(span, &self.arrays).into_iter();
        let mut regions: Vec<_> = regions
            .map(|it| Region { address: self.shared.host_address(it.address), ..it })
            .collect();
        // The CPU can read some GPUs' memory, so being readable does not make memory the host's.
        regions.retain(|region| {
            self.allocations.find(region.address).is_none_or(|it| it.data.kind.is_host_visible())
        });
        regions
    }

    fn is_being_written(&self, region: &Region) -> bool {
        self.shared.is_busy(region.address) || self.pending.is_writing(region)
    }

    /// Attaches what a copy reads, unless earlier work is still to put it there.
    fn upload(&mut self, call: &mut Call, region: Region, origin: Option<CallId>) {
        if self.is_being_written(&region) {
            return self.sample_source(call, &region);
        }
        call.attach(AttachmentKind::Upload, region, origin);
        if self.shared.is_empty() || !is_dense(&region) {
            return;
        }
        let (Range { start, end }, mut bytes, mut targets) =
            (extent(&region), Vec::new(), Vec::new());
        for address in (start..end).step_by(SEARCHED_AT_ONCE) {
            // The pieces overlap, for a pointer may lie across their border.
            bytes.resize(((end - address) as usize).min(SEARCHED_AT_ONCE + size_of::<u64>()), 0);
            if !call.frame.memory.read_shared(address, &mut bytes) {
                break;
            }
            targets.extend(self.reached_by(call, &bytes));
        }
        let mut seen = BTreeSet::new();
        targets.retain(|&target| seen.insert(target));
        let place = self.destination(call);
        self.reach.upload(place, targets, call.caller.serial);
    }

    /// Where a call copies to, if that is one run of bytes.
    fn destination(&self, call: &mut Call) -> Option<Range<u64>> {
        let span = call.plan.function.effects.iter().find_map(|effect| match effect {
            Effect::Writes(span) if span.each.is_none() => Some(span),
            _ => None,
        })?;
        call.frame.regions(span, &self.arrays).first().filter(|it| is_dense(it)).map(extent)
    }

    fn defer(&mut self, call: &mut Call, node: &Path, work: Work) {
        let Some(node) = call.frame.load(node) else { return };
        let exec = call.handle(HandleKind::Exec);
        if let (None, Some(graph)) = (exec, call.handle(HandleKind::Graph)) {
            self.graphs.adopt_node(node, graph);
        }
        self.graphs.set_node(node, exec, work);
    }

    fn enqueue(&mut self, call: &mut Call, queue: Queue, work: Work, entered: &mut Entered) {
        if let Some(capture) = self.graphs.capture(queue) {
            capture.add(&work);
            return self.release(call, entered, false);
        }
        if !self.timeline.is_idle() {
            self.timeline.enqueue(queue);
        }
        work.reads.into_iter().for_each(|(region, _)| self.upload(call, region, None));
        for (region, origin) in work.writes {
            self.pending.add(region, origin, self.timeline.mark(queue));
        }
        self.release(call, entered, true);
    }

    /// Hands what a call held over to its work, if it `has_started` any.
    fn release(&mut self, call: &Call, entered: &mut Entered, has_started: bool) {
        let Some(queue) = entered.queue else { return };
        let is_followed =
            !(entered.held.is_empty() && entered.watched.is_empty() && self.mapped.is_empty());
        let mark = (has_started && (is_followed || entered.runs_host_nodes))
            .then(|| self.timeline.mark(queue));
        if entered.runs_host_nodes && self.graphs.capture(queue).is_none() {
            let mark = mark.unwrap_or_else(|| self.timeline.mark(queue));
            self.host_functions.launch_graph(mark, Marks::default());
        }
        self.shared.release(call, mem::take(&mut entered.held), mark);
        self.started(call, entered, mark);
    }

    /// Attaches what the work that the program has waited for left in host memory.
    fn finish(&mut self, call: &mut Call, finished: &Marks) {
        if finished.is_empty() {
            return;
        }
        self.timeline.finish(finished);
        let downloads = self.pending.finish(finished);
        self.shared.finish(call, finished, &self.pending);
        for download in downloads.iter().filter(|it| !self.is_being_written(&it.region)) {
            call.attach(AttachmentKind::ReadBack, download.region, Some(download.origin));
        }
        self.finish_watches(call, finished);
    }
}
