//! Copies into host memory that the program has not waited for yet.

use std::collections::BTreeMap;
use std::ops::Range;

use hiptape_trace::{CallId, Region};

use super::timeline::{Mark, Marks};

pub(super) struct Download {
    pub(super) region: Region,
    pub(super) origin: CallId,
    mark: Mark,
}

#[derive(Default)]
pub(super) struct Pending {
    /// By the start and end of their extent. A copy replaces an earlier one into the same place.
    by_extent: BTreeMap<(u64, u64), Download>,
    by_mark: BTreeMap<Mark, (u64, u64)>,
    /// No extent is longer.
    longest: u64,
    /// The extents that calls which have not returned may be writing.
    starting: Vec<(CallId, Range<u64>)>,
}

/// The addresses from a region's first byte to its last.
pub(super) fn extent(region: &Region) -> Range<u64> {
    let last = region.size().and_then(|size| region.address_at(size.checked_sub(1)?));
    region.address..last.map_or(region.address, |last| last.saturating_add(1))
}

pub(super) fn is_dense(region: &Region) -> bool {
    let Range { start, end } = extent(region);
    region.size() == Some(end - start)
}

impl Pending {
    pub(super) fn add(&mut self, region: Region, origin: CallId, mark: Mark) {
        let Range { start, end } = extent(&region);
        self.longest = self.longest.max(end - start);
        self.by_mark.insert(mark, (start, end));
        if let Some(replaced) =
            self.by_extent.insert((start, end), Download { region, origin, mark })
        {
            self.by_mark.remove(&replaced.mark);
        }
    }

    /// Takes in that a call is about to copy into a region, perhaps before it returns.
    pub(super) fn start(&mut self, call: CallId, region: &Region) {
        self.starting.push((call, extent(region)));
    }

    pub(super) fn returned(&mut self, call: CallId) {
        self.starting.retain(|it| it.0 != call);
    }

    /// What a call must leave out of a range, since a copy may or may not have got there. By their start.
    pub(super) fn holes(&self, range: Range<u64>, call: CallId) -> Vec<Range<u64>> {
        let others = self.starting.iter().filter(|it| it.0 != call).map(|it| it.1.clone());
        let mut holes: Vec<_> =
            others.filter(|it| it.start < range.end && range.start < it.end).collect();
        holes.extend(self.overlapping(range));
        holes.sort_by_key(|hole| hole.start);
        holes
    }

    /// The extents that overlap a range, by their start.
    pub(super) fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let near =
            self.by_extent.range((range.start.saturating_sub(self.longest), 0)..(range.end, 0));
        near.map(|(&(start, end), _)| start..end).filter(move |extent| extent.end > range.start)
    }

    /// Whether a copy is known to be writing in a region. Pitched ones may interleave without touching.
    pub(super) fn is_writing(&self, region: &Region) -> bool {
        self.overlapping(extent(region)).any(|found| {
            let other = &self.by_extent[&(found.start, found.end)].region;
            other.address == region.address || is_dense(other) || is_dense(region)
        })
    }

    /// Drops the copies into memory that has been freed.
    pub(super) fn forget(&mut self, range: Range<u64>) {
        for extent in self.overlapping(range).collect::<Vec<_>>() {
            if let Some(download) = self.by_extent.remove(&(extent.start, extent.end)) {
                self.by_mark.remove(&download.mark);
            }
        }
    }

    /// Takes out the copies that have finished, in the order in which they were asked for.
    pub(super) fn finish(&mut self, finished: &Marks) -> Vec<Download> {
        let mut downloads = Vec::new();
        for (queue, number) in finished.iter() {
            let done = self.by_mark.extract_if((queue, 0)..=(queue, number), |_, _| true);
            downloads.extend(done.filter_map(|(_, extent)| self.by_extent.remove(&extent)));
        }
        if self.by_extent.is_empty() {
            self.longest = 0;
        }
        downloads.sort_by_key(|download| download.mark.1);
        downloads
    }
}
