//! Finds what changed in a range of memory, by a hash of each block.

use std::ops::Range;

use twox_hash::XxHash3_64;

use crate::memory::Memory;

const BLOCK: usize = 4096;
/// The blocks that are read at a time, which fit in a core's cache.
const BATCH: usize = 64;

/// The hash of each block as it was last seen. It takes no memory until the first look.
#[derive(Default)]
pub(super) struct Blocks(Vec<Option<u64>>);

impl Blocks {
    /// The runs of blocks that changed since the last look, less the `holes`, which are sorted by their
    /// start. `inspect` sees each such block. One that a hole touches counts as changed next time too.
    pub(super) fn changes(
        &mut self,
        range: Range<u64>,
        holes: &[Range<u64>],
        memory: &mut Memory,
        mut inspect: impl FnMut(&[u8]),
    ) -> Vec<Range<u64>> {
        let size = (range.end - range.start) as usize;
        self.0.resize(size.div_ceil(BLOCK), None);
        self.forget(&range, holes);
        let mut buffer = vec![0; size.min(BATCH * BLOCK)];
        let mut runs = Vec::<Range<u64>>::new();
        for (start, hashes) in range.clone().step_by(BATCH * BLOCK).zip(self.0.chunks_mut(BATCH)) {
            buffer.truncate((range.end - start) as usize);
            if !memory.read_shared(start, &mut buffer) {
                continue;
            }
            for ((block, hash), address) in
                buffer.chunks(BLOCK).zip(hashes).zip((start..).step_by(BLOCK))
            {
                let now = XxHash3_64::oneshot(block);
                if hash.replace(now) == Some(now) {
                    continue;
                }
                inspect(block);
                let end = address + block.len() as u64;
                match runs.last_mut() {
                    Some(run) if run.end == address => run.end = end,
                    _ => runs.push(address..end),
                }
            }
        }
        self.forget(&range, holes);
        without(runs, holes)
    }

    fn forget(&mut self, range: &Range<u64>, holes: &[Range<u64>]) {
        let offset = |address: u64| (address.clamp(range.start, range.end) - range.start) as usize;
        for hole in holes {
            self.0[offset(hole.start) / BLOCK..offset(hole.end).div_ceil(BLOCK)].fill(None);
        }
    }
}

fn without(runs: Vec<Range<u64>>, holes: &[Range<u64>]) -> Vec<Range<u64>> {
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
