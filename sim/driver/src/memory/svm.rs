//! Shared virtual memory: pages of the program's that GPUs see at the same address.
//!
//! Managed and registered memory are made of it. Pages never move, but their attributes are kept,
//! because runtimes answer queries from them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::settings::Gpu;
use crate::uapi::kfd::*;

/// How a GPU may use a range.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Denied,
    Migrating,
    InPlace,
}

/// What the program has said about a range.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct SvmAttributes {
    pub(crate) preferred_location: u32,
    pub(crate) prefetch_location: u32,
    pub(crate) flags: u32,
    pub(crate) granularity: u32,
    pub(crate) writable_by_cpu: bool,
    /// A bit for each GPU.
    migrating: u32,
    in_place: u32,
}

impl SvmAttributes {
    /// The attributes of pages about which nothing was said.
    const DEFAULT: Self = Self {
        preferred_location: KFD_IOCTL_SVM_LOCATION_UNDEFINED,
        prefetch_location: KFD_IOCTL_SVM_LOCATION_UNDEFINED,
        flags: KFD_IOCTL_SVM_FLAG_HOST_ACCESS | KFD_IOCTL_SVM_FLAG_COHERENT,
        granularity: 9,
        writable_by_cpu: true,
        migrating: 0,
        in_place: 0,
    };

    pub(crate) fn access(&self, gpu: Gpu) -> Access {
        match (self.migrating >> gpu.0 & 1, self.in_place >> gpu.0 & 1) {
            (1, _) => Access::Migrating,
            (_, 1) => Access::InPlace,
            _ => Access::Denied,
        }
    }

    pub(crate) fn set_access(&mut self, gpu: Gpu, access: Access) {
        let assign = |mask: u32, on: bool| mask & !(1 << gpu.0) | u32::from(on) << gpu.0;
        self.migrating = assign(self.migrating, access == Access::Migrating);
        self.in_place = assign(self.in_place, access == Access::InPlace);
    }
}

/// Disjoint ranges by their start, each with its end. Neighbours differ in their attributes.
#[derive(Default)]
pub(crate) struct SvmRanges(BTreeMap<u64, (u64, SvmAttributes)>);

impl SvmRanges {
    fn containing(&self, address: u64) -> Option<(Range<u64>, SvmAttributes)> {
        let (&start, &(end, attributes)) = self.0.range(..=address).next_back()?;
        (address < end).then_some((start..end, attributes))
    }

    /// The size of the ranges that may migrate to a GPU, which is how managed memory is set up.
    pub(crate) fn managed_bytes(&self) -> u64 {
        let managed = self.0.iter().filter(|(_, (_, attributes))| attributes.migrating != 0);
        managed.map(|(start, (end, _))| end - start).sum()
    }

    /// `pages` in pieces of equal attributes, with the defaults in the gaps between ranges.
    pub(crate) fn pieces(&self, pages: Range<u64>) -> Vec<(Range<u64>, SvmAttributes)> {
        let mut pieces = Vec::new();
        let mut at = pages.start;
        while at < pages.end {
            let (end, attributes) = match self.containing(at) {
                Some((range, attributes)) => (range.end, attributes),
                None => {
                    let next = self.0.range(at..).next();
                    (next.map_or(pages.end, |(start, _)| *start), SvmAttributes::DEFAULT)
                }
            };
            pieces.push((at..end.min(pages.end), attributes));
            at = end;
        }
        pieces
    }

    pub(super) fn update(&mut self, pages: Range<u64>, change: impl Fn(&mut SvmAttributes)) {
        let pieces = self.pieces(pages.clone());
        self.remove(pages.clone());
        for (piece, mut attributes) in pieces {
            change(&mut attributes);
            self.0.insert(piece.start, (piece.end, attributes));
            self.join_at(piece.start);
        }
        self.join_at(pages.end);
    }

    /// Forgets `pages`, and says whether any of them were known.
    pub(super) fn remove(&mut self, pages: Range<u64>) -> bool {
        self.split_at(pages.start);
        self.split_at(pages.end);
        self.0.extract_if(pages, |_, _| true).count() > 0
    }

    fn split_at(&mut self, address: u64) {
        if let Some((range, attributes)) = self.containing(address) {
            self.0.insert(range.start, (address, attributes));
            self.0.insert(address, (range.end, attributes));
        }
    }

    fn join_at(&mut self, address: u64) {
        let before = address.checked_sub(1).and_then(|last| self.containing(last));
        if let (Some((range, attributes)), Some(&after)) = (before, self.0.get(&address))
            && attributes == after.1
        {
            self.0.remove(&address);
            self.0.insert(range.start, after);
        }
    }

    /// The range around `address` if `gpu` may read it, and whether it may write it too.
    pub(super) fn accessible(&self, gpu: Gpu, address: u64) -> Option<(Range<u64>, bool)> {
        let (range, attributes) = self.containing(address)?;
        let writable =
            attributes.writable_by_cpu && attributes.flags & KFD_IOCTL_SVM_FLAG_GPU_RO == 0;
        (attributes.access(gpu) != Access::Denied).then_some((range, writable))
    }

    /// The closest ranges on either side of `address` that `gpu` may read.
    pub(super) fn neighbours(&self, gpu: Gpu, address: u64) -> [Option<(Range<u64>, bool)>; 2] {
        let readable = |(start, _): (&u64, _)| self.accessible(gpu, *start);
        [
            self.0.range(..=address).rev().find_map(readable),
            self.0.range(address..).find_map(readable),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GPU: Gpu = Gpu(1);

    fn shared(pages: Range<u64>) -> SvmRanges {
        let mut ranges = SvmRanges::default();
        ranges.update(pages, |attributes| attributes.set_access(GPU, Access::InPlace));
        ranges
    }

    #[test]
    fn a_change_splits_a_range_and_undoing_it_joins_the_parts() {
        let mut ranges = shared(10..40);
        ranges.update(20..30, |attributes| attributes.flags |= KFD_IOCTL_SVM_FLAG_GPU_RO);
        assert_eq!(ranges.accessible(GPU, 19), Some((10..20, true)));
        assert_eq!(ranges.accessible(GPU, 20), Some((20..30, false)));
        ranges.update(20..30, |attributes| attributes.flags &= !KFD_IOCTL_SVM_FLAG_GPU_RO);
        assert_eq!(ranges.accessible(GPU, 20), Some((10..40, true)));
        assert_eq!(ranges.accessible(Gpu(0), 20), None);
    }

    #[test]
    fn removed_pages_have_the_defaults_again() {
        let mut ranges = shared(10..40);
        assert!(!ranges.remove(40..50));
        assert!(ranges.remove(20..30));
        let pieces = ranges.pieces(0..35).into_iter();
        let defaults: Vec<_> = pieces.map(|(at, is)| (at, is == SvmAttributes::DEFAULT)).collect();
        assert_eq!(defaults, [(0..10, true), (10..20, false), (20..30, true), (30..35, false)]);
        assert_eq!(ranges.neighbours(GPU, 25), [Some((10..20, true)), Some((30..40, true))]);
    }
}
