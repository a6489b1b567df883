//! The program's own mappings of buffers, each of which keeps its buffer alive.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::buffer::Buffer;

/// Disjoint ranges by their start, each with its end.
#[derive(Default)]
pub(super) struct CpuMappings(BTreeMap<u64, (u64, Arc<Buffer>)>);

impl CpuMappings {
    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    /// Notes what `pages` now map. Returns the buffers that they mapped before.
    pub(super) fn replace(
        &mut self,
        pages: Range<u64>,
        buffer: Option<Arc<Buffer>>,
    ) -> Vec<Arc<Buffer>> {
        self.split_at(pages.start);
        self.split_at(pages.end);
        let removed = self.0.extract_if(pages.clone(), |_, _| true);
        let removed = removed.map(|(_, (_, buffer))| buffer).collect();
        self.0.extend(buffer.map(|buffer| (pages.start, (pages.end, buffer))));
        removed
    }

    fn split_at(&mut self, address: u64) {
        if let Some((_, (end, buffer))) = self.0.range_mut(..address).next_back()
            && *end > address
        {
            let rest = (std::mem::replace(end, address), Arc::clone(buffer));
            self.0.insert(address, rest);
        }
    }
}
