//! Finds what changed in a range of memory, by a hash of each block.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use twox_hash::XxHash3_64;

use super::dirty::DirtyPages;
use crate::memory::Memory;

pub(super) const BLOCK: usize = 4096;
/// The blocks that are read at a time, which fit in a core's cache.
const BATCH: usize = 64;

/// The hash of each block as it was last seen. It takes no memory until the first look, and a clone
/// takes none until it finds a change.
#[derive(Clone)]
pub(super) struct Blocks {
    range: Range<u64>,
    hashes: Arc<Vec<Option<u64>>>,
    dirty: Option<Arc<Mutex<DirtyPages>>>,
    /// The scan of `dirty` that the hashes are as new as.
    scan: u32,
    /// Whether every block has a hash.
    is_whole: bool,
}

/// The blocks that must be read to find all changes.
pub(super) struct Candidates {
    runs: Vec<Range<usize>>,
    scan: u32,
}

impl Candidates {
    /// The bytes of their blocks.
    pub(super) fn cost(&self) -> u64 {
        self.runs.iter().map(|run| (run.len() * BLOCK) as u64).sum()
    }
}

impl Blocks {
    pub(super) fn new(range: Range<u64>, dirty: Option<DirtyPages>) -> Blocks {
        let dirty = dirty.map(|pages| Arc::new(Mutex::new(pages)));
        Blocks { range, hashes: Arc::default(), dirty, scan: 0, is_whole: false }
    }

    pub(super) fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    fn count(&self) -> usize {
        ((self.range.end - self.range.start) as usize).div_ceil(BLOCK)
    }

    fn addresses(&self, blocks: Range<usize>) -> Range<u64> {
        let address = |block: usize| self.range.end.min(self.range.start + (block * BLOCK) as u64);
        address(blocks.start)..address(blocks.end)
    }

    pub(super) fn candidates(&self) -> Candidates {
        let all = 0..self.count();
        let Some(dirty) = &self.dirty else { return Candidates { runs: vec![all], scan: 0 } };
        let mut dirty = dirty.lock().unwrap_or_else(PoisonError::into_inner);
        let (scan, mut runs) = (dirty.scan(), Vec::new());
        let is_written = |blocks| dirty.is_written(self.addresses(blocks), self.scan);
        let batches = all.clone().step_by(BATCH).map(|first| first..all.end.min(first + BATCH));
        for block in batches.filter(|it| !self.is_whole || is_written(it.clone())).flatten() {
            let is_known = matches!(self.hashes.get(block), Some(Some(_)));
            if !is_known || is_written(block..block + 1) {
                add_run(&mut runs, block..block + 1);
            }
        }
        Candidates { runs, scan }
    }

    /// Calls `changed` with the address and the bytes of each candidate that changed since the last look.
    pub(super) fn read(
        &mut self,
        candidates: Candidates,
        memory: &mut Memory,
        mut changed: impl FnMut(u64, &[u8]),
    ) {
        self.allocate();
        (self.scan, self.is_whole) = (candidates.scan, true);
        let mut buffer = Vec::new();
        for run in candidates.runs {
            for first in run.clone().step_by(BATCH) {
                let Range { start, end } = self.addresses(first..run.end.min(first + BATCH));
                buffer.resize((end - start) as usize, 0);
                if !memory.read_shared(start, &mut buffer) {
                    self.is_whole = false;
                    continue;
                }
                for (number, bytes) in buffer.chunks(BLOCK).enumerate() {
                    let hash = Some(XxHash3_64::oneshot(bytes));
                    if self.hashes[first + number] != hash {
                        Arc::make_mut(&mut self.hashes)[first + number] = hash;
                        changed(start + (number * BLOCK) as u64, bytes);
                    }
                }
            }
        }
    }

    /// The runs of candidates that changed since the last look, less the `holes`, which are sorted by
    /// their start. `inspect` sees each such block. One that a hole touches counts as changed next time too.
    pub(super) fn changes(
        &mut self,
        holes: &[Range<u64>],
        memory: &mut Memory,
        mut inspect: impl FnMut(&[u8]),
    ) -> Vec<Range<u64>> {
        self.forget(holes);
        let mut runs = Vec::new();
        self.read(self.candidates(), memory, |address, bytes| {
            inspect(bytes);
            add_run(&mut runs, address..address + bytes.len() as u64);
        });
        self.forget(holes);
        without(runs, holes)
    }

    fn allocate(&mut self) {
        if self.hashes.is_empty() {
            self.hashes = Arc::new(vec![None; self.count()]);
        }
    }

    fn forget(&mut self, holes: &[Range<u64>]) {
        self.allocate();
        self.is_whole &= holes.is_empty();
        let Range { start, end } = self.range;
        let offset = |address: u64| (address.clamp(start, end) - start) as usize;
        for hole in holes {
            let blocks = offset(hole.start) / BLOCK..offset(hole.end).div_ceil(BLOCK);
            Arc::make_mut(&mut self.hashes)[blocks].fill(None);
        }
    }
}

fn add_run<T: PartialEq>(runs: &mut Vec<Range<T>>, next: Range<T>) {
    match runs.last_mut() {
        Some(run) if run.end == next.start => run.end = next.end,
        _ => runs.push(next),
    }
}

/// The parts of `runs` outside the `holes`. Both are sorted by their start.
pub(super) fn without(
    runs: impl IntoIterator<Item = Range<u64>>,
    holes: &[Range<u64>],
) -> Vec<Range<u64>> {
    let mut holes = holes.iter().peekable();
    let (mut parts, mut covered) = (Vec::new(), 0);
    for run in runs {
        while let Some(hole) = holes.next_if(|hole| hole.start < run.end) {
            parts.push(run.start.max(covered)..hole.start);
            covered = covered.max(hole.end);
        }
        parts.push(run.start.max(covered)..run.end);
    }
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use super::without;

    #[test]
    fn holes_may_nest_and_span_runs() {
        let parts = without(vec![0..10, 20..30, 40..50], &[2..4, 3..3, 8..25, 9..12, 45..60]);
        assert_eq!(parts, [0..2, 4..8, 25..30, 40..45]);
    }
}
