//! Device memory that the program reads or writes from the CPU, as a large BAR or an APU allows.
//!
//! Reading all such memory would take far too long, so the page tables are asked which allocations
//! the CPU has touched. They tell only on the simulated GPU: Linux does not show a real one's mappings.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use hiptape_trace::{AllocationMap, AttachmentKind, Moment, Region, Sample};

use super::Call;
use super::blocks::{BLOCK, Blocks};
use super::samples::{changed, marker, samples};
use crate::memory::{is_simulated, mappings};

/// How many of the latest allocations are asked about, and how much of each.
const MAX_UNTOUCHED: usize = 64;
const MAX_BYTES: u64 = 16 << 20;
/// How often the page tables are asked for each allocation that is made.
const QUESTIONS: u64 = 256;
/// The bit of an entry in `/proc/self/pagemap` that says that the page is mapped.
const PRESENT: u64 = 1 << 63;

struct Touched {
    at_call: Blocks,
    at_rest: Blocks,
}

#[derive(Default)]
pub(super) struct Mapped {
    /// Whether the CPU can reach device memory; `None` before there is any.
    is_visible: Option<bool>,
    /// Each with whether work was ever given its address.
    untouched: AllocationMap<bool>,
    /// Their starts, the latest last.
    order: VecDeque<u64>,
    touched: BTreeMap<u64, Touched>,
    questions: u64,
}

impl Mapped {
    /// Whether there is nothing to follow.
    pub(super) fn is_empty(&self) -> bool {
        self.touched.is_empty() && (self.order.is_empty() || self.questions == 0)
    }

    pub(super) fn add(&mut self, start: u64, size: u64) {
        // Trying to read it would count as a touch.
        let is_visible = || mappings(&(start..start + 1)).iter().any(|it| it.is_readable);
        if !(is_simulated() && *self.is_visible.get_or_insert_with(is_visible)) {
            return;
        }
        self.untouched.insert(start, size.min(MAX_BYTES), false);
        self.order.push_back(start);
        self.questions += QUESTIONS;
        if self.order.len() > MAX_UNTOUCHED {
            self.order.pop_front().and_then(|oldest| self.untouched.remove(oldest));
        }
    }

    /// Takes in the arguments of work.
    pub(super) fn hand_over(&mut self, bytes: &[u8]) {
        let given: Vec<u64> =
            self.untouched.pointers_in(bytes, 1).map(|found| found.2.start).collect();
        for start in given {
            self.untouched.find_mut(start).into_iter().for_each(|was_given| *was_given = true);
        }
    }

    /// Attaches what the CPU has written, before work that may read it.
    pub(super) fn before_work(&mut self, call: &mut Call, is_idle: bool) {
        for Touched { at_call, at_rest } in self.touched.values_mut() {
            if is_idle {
                attach_changes(at_rest, call);
                *at_call = at_rest.clone();
            } else {
                let runs = changed(at_call, call.frame.memory);
                call.transfers.extend(samples(runs, Sample::new(Moment::Call, false)));
            }
        }
        for (range, was_given) in self.take_touched(call, 0..u64::MAX) {
            // The CPU may have read results there, or written over them.
            if was_given {
                sample_results(range.clone(), call);
                call.transfers.extend((!is_idle).then(|| marker(Moment::Skipped, None)));
            }
            let mut at_rest = Blocks::new(range.clone(), None);
            attach_changes(&mut at_rest, call);
            self.touched.insert(range.start, Touched { at_call: at_rest.clone(), at_rest });
        }
    }

    /// Attaches what work has written, once all of it has been waited for.
    pub(super) fn after_work(&mut self, call: &mut Call) {
        let mut sample = Sample::new(Moment::Call, true);
        sample.is_during_call = true;
        for Touched { at_rest, .. } in self.touched.values_mut() {
            call.transfers.extend(samples(changed(at_rest, call.frame.memory), sample));
        }
    }

    /// Attaches the results that the CPU may have read in memory that is about to go.
    pub(super) fn end(&mut self, call: &mut Call, range: Range<u64>) {
        let read = self.take_touched(call, range.clone()).into_iter().filter(|it| it.1);
        read.for_each(|(range, _)| sample_results(range, call));
        self.touched.retain(|start, _| !range.contains(start));
        for start in self.order.iter().filter(|start| range.contains(start)) {
            self.untouched.remove(*start);
        }
        self.order.retain(|start| !range.contains(start));
    }

    /// Takes out the allocations in a range that the CPU has touched by now.
    fn take_touched(&mut self, call: &mut Call, within: Range<u64>) -> Vec<(Range<u64>, bool)> {
        // A first touch is a page fault, and counting those is far cheaper than asking.
        let mut has_faulted = || {
            let now = page_faults();
            within.end != u64::MAX || std::mem::replace(&mut call.caller.page_faults, now) != now
        };
        let starts: Vec<u64> =
            self.order.iter().copied().filter(|it| within.contains(it)).collect();
        if starts.is_empty() || self.questions == 0 || !has_faulted() {
            return Vec::new();
        }
        let Ok(pagemap) = File::open("/proc/self/pagemap") else { return Vec::new() };
        self.questions = self.questions.saturating_sub(starts.len() as u64);
        let mut touched = Vec::new();
        for start in starts {
            let size = self.untouched.find(start).map_or(0, |found| found.size);
            if is_touched(&pagemap, start..start + size)
                && let Some(allocation) = self.untouched.remove(start)
            {
                self.order.retain(|&other| other != start);
                touched.push((start..start + size, allocation.data));
            }
        }
        touched
    }
}

fn attach_changes(blocks: &mut Blocks, call: &mut Call) {
    for run in blocks.changes(&[], call.frame.memory, |_| {}) {
        call.attach(
            AttachmentKind::HostWrite,
            Region::linear(run.start, run.end - run.start),
            None,
        );
    }
}

fn sample_results(range: Range<u64>, call: &mut Call) {
    let runs = changed(&mut Blocks::new(range, None), call.frame.memory);
    call.transfers.extend(samples(runs, Sample::new(Moment::End, false)));
}

fn is_touched(pagemap: &File, range: Range<u64>) -> bool {
    let (first, end) = (range.start / BLOCK as u64, range.end.div_ceil(BLOCK as u64));
    let mut entries = vec![0; (end - first) as usize * size_of::<u64>()];
    pagemap.read_exact_at(&mut entries, first * size_of::<u64>() as u64).is_ok()
        && entries.as_chunks().0.iter().any(|&entry| u64::from_ne_bytes(entry) & PRESENT != 0)
}

/// The page faults of this thread so far.
fn page_faults() -> i64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the call fills the struct, and any bits are one.
    unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init().ru_minflt
    }
}
